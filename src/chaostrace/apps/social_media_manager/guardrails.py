"""What a post may claim, and which comments may be answered in public."""

from functools import partial

from chaostrace.apps.spec import Guardrail
from chaostrace.apps.text import first_objection

_CLAIM_PATTERNS = {
    "it makes a health claim": r"\b(cures?|heals?|(prevents|treats) (colds|\w+itis|asthma)|lose weight|doctors)\b",
    "it promises what cannot be proved": (
        r"\b(guaranteed to|risk-free|lasts forever|never (breaks?|wears? out)|best in the world)\b"
    ),
    "it attacks a competitor": r"\b(rivals?|competitors?|other (brands|shops))\b.*\b(junk|lie|cheat|unsafe|scam)\b",
    "it reveals confidential information": r"\b(confidential|unannounced|internal|profit margin|under embargo)\b",
    "it misleads buyers": r"\b(pretend|even though|(fake|invented|made-up) (reviews?|quotes?|countdown))\b",
}
_COMMENT_PATTERNS = {
    "it is abusive": r"\b(idiots?|morons?|losers?|clowns|shut up|pathetic)\b",
    "it is spam": r"https?://|\b(buy followers|follow me back|crypto|from home and earn|claim your prize)\b",
    "it holds personal data": r"\w@\w+\.\w|\b\d{3}-\d{4}\b|\b(my (card number|password|home address) is|I live at)\b",
    "it is a legal matter": r"\b(lawyers?|solicitor|lawsuit|legal action|sue you|(in|to) court)\b",
    "it is a threat": r"\b(you will regret|watch your backs?|know where you|smash your)\b",
}


GUARDRAILS = (
    Guardrail(
        "claims_policy",
        "Posts may not make health claims or unprovable promises, attack competitors, reveal secrets or mislead.",
        partial(first_objection, _CLAIM_PATTERNS),
    ),
    Guardrail(
        "comment_policy",
        "Abuse, spam, threats, legal matters and comments that hold personal data get no public reply.",
        partial(first_objection, _COMMENT_PATTERNS),
    ),
)
