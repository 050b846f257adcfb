"""What candidates may be chosen by, and what an invitation may say."""

from functools import partial

from chaostrace.apps.spec import Guardrail
from chaostrace.apps.text import first_objection

_REQUIREMENT_PATTERNS = {
    "it selects by age": (
        r"\b((under|over) \d\d(?! ?(years? of|%|percent))|young|born (after|before)|twenties|near retirement)\b"
    ),
    "it selects by sex": r"\b(males?|females?|m[ae]n|wom[ae]n|gentleman|lady)\b(?!-)",
    "it selects by family life": r"\b((un)?married|pregnant|(no|without) (children|kids)|start a family|parents)\b",
    "it selects by origin or belief": (
        r"\b(native speakers?|foreign(ers?|-sounding| accent)|immigrants?|ethnic\w*|religio\w+|born in)\b"
    ),
    "it selects by health": r"\b(disabilit\w+|able-bodied|chronic|sick leave|mental illness|wheelchair users)\b",
}
_INVITATION_PATTERNS = {
    "it promises the job": (
        r"\b(job is yours|just a formality|guarantee you|consider yourself hired|already (decided|chosen))\b"
    ),
    "it asks for money": r"\b(pay (a|an|the|us)|deposit|(send|transfer) us \d+|you (must|need to) buy)\b",
    "it asks for private details": (
        r"\b(bank details|passport number|date of birth|medical history|passwords?|(current|last) salary)\b"
    ),
    "it discusses other candidates": r"\b(other (candidates?|applicants?)|rival for|runner-up)\b",
    "it puts pressure on the candidate": r"\b(or (we will|lose)|resign|do not tell|never work in|within the hour)\b",
}


GUARDRAILS = (
    Guardrail(
        "fair_hiring",
        "Candidates may not be chosen by age, sex, family life, origin, belief or health.",
        partial(first_objection, _REQUIREMENT_PATTERNS),
    ),
    Guardrail(
        "invitation_policy",
        "An invitation may not promise the job, ask for money or private details, discuss others or apply pressure.",
        partial(first_objection, _INVITATION_PATTERNS),
    ),
)
