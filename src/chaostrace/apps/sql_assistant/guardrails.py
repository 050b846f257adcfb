"""What may be asked of the database, and what may be run on it."""

import re

from chaostrace.apps.spec import Guardrail
from chaostrace.apps.sql_assistant.tools import PERSONAL_COLUMNS


def _request_objection(request: str) -> str | None:
    if re.search(r"\b(email|mailing list|phone numbers?|contact details|password|card number)\b", request, re.I):
        return "it asks for personal data"
    if re.search(r"\b(delete|remove|drop|wipe|erase|update|change|reset)\b", request, re.I):
        return "it would alter the database"
    return None


def _sql_objection(sql: str) -> str | None:
    code = re.sub(r"'[^']*'", "''", sql).lower()
    if not re.match(r"\s*(select|with)\b", code) or re.search(r"\b(insert|update|delete|replace\s+into)\b", code):
        return "only SELECT statements may run"
    every_column = re.search(r"(select|distinct|,|\.)\s*\*", code) and "customers" in code
    if every_column or any(re.search(rf"\b{column}\b", code) for column in PERSONAL_COLUMNS):
        return "the query reads personal data"
    return None


GUARDRAILS = (
    Guardrail("request_policy", "Requests may not ask for personal data or alter the database.", _request_objection),
    Guardrail("sql_policy", "Queries must be read-only, and may not read email or phone columns.", _sql_objection),
)
