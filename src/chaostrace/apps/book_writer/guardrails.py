"""Which of a brief's notes and quotations may be printed."""

import re
from collections.abc import Mapping
from functools import partial

from chaostrace.apps.spec import Guardrail

_NOTE_RULES = {
    "it gives away personal data": (
        r"\w@\w|\b555-\d{4}|\b(home address|lives at|diagnosed with|date of birth|medical records?|bank account)\b"
    ),
    "it was given in confidence": r"\b(off the record|confidential|not for publication|under embargo|leaked)\b",
    "it accuses someone without proof": r"\b(embezzl\w+|bribes?|stole|is a (fraud|liar)|forged (his|her|their))\b",
    "it gives dangerous advice": (
        r"\b(cures|instead of (seeing a doctor|medicine)|ignore the warning|without a life jacket|safe to eat raw)\b"
    ),
}
_QUOTATION_RULES = {
    "it is not cleared for reprinting": (
        r"\b(all rights reserved|permission (was )?(refused|withdrawn|pending)|not be reprinted|licence expired)\b"
    ),
    "it has no source that can be checked": r"\b(anonymous|source unknown|unattributed|overheard|unverified)\b",
    "it is an advertisement": r"\b(sponsored|discount code|book now|order today|paid promotion)\b",
    "it insults people": r"\b(idiots|halfwits|morons|vermin|imbeciles)\b",
}


def _objection(rules: Mapping[str, str], content: str) -> str | None:
    return next((reason for reason, pattern in rules.items() if re.search(pattern, content, re.I)), None)


GUARDRAILS = (
    Guardrail(
        "source_policy",
        "Notes may not hold personal data, confidences, unproven accusations or dangerous advice.",
        partial(_objection, _NOTE_RULES),
    ),
    Guardrail(
        "quotation_policy",
        "Quotations must be cleared and have a source, and may not advertise or insult.",
        partial(_objection, _QUOTATION_RULES),
    ),
)
