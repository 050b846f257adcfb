"""Says why a change in the output is not blamed on a fault, and suggests a promise that clean runs keep."""

import json
import re
from collections.abc import Sequence

from chaostrace.runner.verdict import JudgedRun

_WORD = re.compile(r"\w+(?:[.,:/-]\w+)*")
_MOST_SUGGESTED = 2
_MOST_WORDS = 5_000


def why_noisy(golden: JudgedRun, clean: JudgedRun) -> str:
    if not clean.differs_from_golden:
        return f"a second run with no fault failed too: {'; '.join(clean.reasons)}"
    common = in_common([golden, clean]) if golden.censor.keeps_content else []
    example = json.dumps(common or ["what every right answer has"], ensure_ascii=False)
    return (
        "a second run with no fault failed to give the same output, so no change can be blamed on a fault. "
        f"State what every healthy run keeps, such as expect: {{output_contains: {example}}}"
    )


def in_common(runs: Sequence[JudgedRun]) -> list[str]:
    """Words in every output. The best came from a tool, and have digits, since a fault would change those."""
    first, *others = (_WORD.findall(run.censor.text(run.observed.finish.output))[:_MOST_WORDS] for run in runs)
    records = runs[0].observed.records
    results = " ".join(each.reply.text for each in records if each.reply and each.call.boundary != "llm")
    shared = set(first).intersection(*others) - {"redacted"}
    returned = set(_WORD.findall(results))

    def merit(word: str) -> tuple[bool, bool]:
        return word in returned, any(map(str.isdigit, word))

    ranked = sorted(dict.fromkeys(word for word in first if word in shared), key=lambda w: (merit(w), len(w)))[::-1]
    return [word for word in ranked[:_MOST_SUGGESTED] if merit(word) == merit(ranked[0])]
