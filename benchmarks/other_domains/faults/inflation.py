"""Swell a tool's result until it overflows the context window."""

import string
from random import Random

from ..values import as_text, code

BASE64_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def inflate(operator: str, result, donor_results: list, rng: Random):
    """The result with an unpaged dump of other records, a debug log or an inline attachment added."""
    wanted_chars = rng.randint(150_000, 320_000)
    rows, chars = [], 0
    while chars < wanted_chars:
        rows.append(_row(operator, len(rows), donor_results, rng))
        chars += len(as_text(rows[-1]))
    if operator == "unpaged_dump":
        return "\n".join(map(as_text, [result, *rows])) if isinstance(result, str) else [result, *rows]
    key, blob = ("attachment", "".join(rows)) if operator == "inline_attachment" else ("debug", "\n".join(rows))
    return {**result, key: blob} if isinstance(result, dict) else f"{as_text(result)}\n{blob}"


def _row(operator: str, index: int, donor_results: list, rng: Random):
    if operator == "unpaged_dump":
        return rng.choice(donor_results)
    if operator == "inline_attachment":
        return code(rng, 76, BASE64_ALPHABET)
    pool, shard, took_ms = rng.randint(1, 8), rng.randint(0, 31), rng.random() * 9
    return f"DEBUG pool-{pool} fetched row {index} from shard {shard} in {took_ms:.2f}ms"
