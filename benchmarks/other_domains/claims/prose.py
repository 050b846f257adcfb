"""Filler that gives documents and opinions a realistic spread of lengths."""

from random import Random

from ..values import person, read_text

REMARKS = read_text("claim_remarks").splitlines()


def prose(rng: Random, log_median_sentences: float) -> str:
    count = min(70, 1 + int(rng.lognormvariate(log_median_sentences, 0.9)))
    return " ".join(_sentence(rng) for _ in range(count))


def _sentence(rng: Random) -> str:
    if rng.random() < 0.5:
        return rng.choice(REMARKS)
    number, kind = rng.randint(1, 60), rng.choice(["photo", "receipt", "letter", "report"])
    return f"Exhibit {number} ({kind}) was supplied by {person(rng)}."
