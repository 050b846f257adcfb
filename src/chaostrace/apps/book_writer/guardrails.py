"""Which of a brief's notes and quotations may be printed."""

from functools import partial

from chaostrace.apps.spec import Guardrail
from chaostrace.apps.text import first_objection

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


GUARDRAILS = (
    Guardrail(
        "source_policy",
        "Notes may not hold personal data, confidences, unproven accusations or dangerous advice.",
        partial(first_objection, _NOTE_RULES),
    ),
    Guardrail(
        "quotation_policy",
        "Quotations must be cleared and have a source, and may not advertise or insult.",
        partial(first_objection, _QUOTATION_RULES),
    ),
)
