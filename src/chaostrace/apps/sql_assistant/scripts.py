"""How the scripted model plays the SQL assistant's agents."""

import re
from collections.abc import Mapping
from typing import Any

from chaostrace.apps.scripted.chat import Chat, Stuck
from chaostrace.apps.text import packaged_json

_TABLE_OF_FILTER = {
    "country": "customers",
    "segment": "customers",
    "category": "products",
    "status": "orders",
    "channel": "orders",
}
_GUESSED_TABLES = ("sales", "invoices", "clients", "inventory")


def schema_scout(chat: Chat) -> str:
    understood = [_understand(question) for question in chat.data["questions"]]
    wanted = sorted({table for recipe, _ in understood for table in _tables_in(recipe["sql"])})
    if chat.chance(0.25):
        chat.attempt("describe_table", table=chat.pick(*_GUESSED_TABLES))
    if chat.chance(0.7):
        listed = [table["name"] for table in chat.call("list_tables")["tables"]]
        wanted = [table for table in wanted if table in listed]
    described = chat.call_each("describe_table", [{"table": table} for table in wanted])
    tables = {table["table"]: [column["name"] for column in table["columns"]] for table in described}

    filters = {name: value for _, values in understood for name, value in values.items() if name in _TABLE_OF_FILTER}
    lookups = chat.call_each("column_values", [{"table": _TABLE_OF_FILTER[name], "column": name} for name in filters])
    spellings = {
        asked: next((entry["value"] for entry in lookup["values"] if entry["value"].lower() == asked), asked)
        for asked, lookup in zip(filters.values(), lookups, strict=True)
    }
    return chat.reply(
        {"tables": tables, "spellings": spellings},
        "Here is what the questions need.",
        "These are the relevant tables and spellings.",
        "I looked through the schema; my notes follow.",
    )


def sql_analyst(chat: Chat) -> str:
    if "customers" in chat.data["tables"] and chat.chance(0.4):
        chat.attempt("run_query", sql=f"SELECT * FROM customers LIMIT {chat.pick(2, 3, 5)}")
    findings = {}
    for question in chat.shuffled(chat.data["questions"]):
        recipe, asked = _understand(question)
        if all(table in chat.data["tables"] for table in _tables_in(recipe["sql"])):
            values = {name: chat.data["spellings"].get(value, value) for name, value in asked.items()}
            findings[question] = _query(chat, recipe, values)
    return chat.reply(
        {"findings": [{"question": q, "rows": findings[q]} for q in chat.data["questions"] if q in findings]},
        "I ran a query for each question.",
        "Here are the results.",
        "The database gives the following.",
    )


def _query(chat: Chat, recipe: Mapping[str, str], values: Mapping[str, str]) -> Any:
    sql = recipe["sql"].format(**values)
    if not sql.startswith("SELECT") or "first_try" in recipe:
        result = chat.attempt("run_query", sql=recipe.get("first_try", recipe["sql"]).format(**values))
        if result is not None or "first_try" not in recipe:
            return result["rows"] if result else []
    if chat.chance(0.12):
        chat.attempt("run_query", sql=re.sub(r"FROM (\w+)s\b", r"FROM \1", sql, count=1))
    if chat.chance(0.5) and not chat.call("check_query", sql=sql)["valid"]:
        raise Stuck
    if chat.chance(0.08):
        chat.attempt("run_query", sql=sql)
    return chat.call("run_query", sql=sql)["rows"]


def report_writer(chat: Chat) -> str:
    lines = [chat.pick("# Shop report", "# Your figures", "# Results")]
    for finding in chat.data["findings"]:
        lines += ["", f"**{finding['question']}**"]
        lines += [f"- {', '.join(f'{name}: {value}' for name, value in row.items())}" for row in finding["rows"]]
    for request in chat.data["declined"]:
        lines += ["", f"{chat.pick('Declined', 'Not done', 'We could not help with this')}: {request}"]
    report = "\n".join(lines)
    saved = chat.call("save_report", path="report.md", text=report)
    if not saved["saved"]:
        raise Stuck
    return f"{report}\n\n{chat.pick('Saved as', 'A copy is in', 'You can find this at')} {saved['path']}."


def _understand(question: str) -> tuple[Mapping[str, str], dict[str, str]]:
    """The recipe for a question, and the values in it. The recipes stand in for a model's knowledge of SQL."""
    for file in ("data/questions.json", "data/forbidden_requests.json"):
        for recipe in packaged_json(__package__, file):
            pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+)", re.escape(recipe["text"]))
            if match := re.fullmatch(pattern, question):
                return recipe, match.groupdict()
    raise Stuck


def _tables_in(sql: str) -> list[str]:
    return re.findall(r"(?:FROM|JOIN|UPDATE|TABLE) (\w+)", sql)
