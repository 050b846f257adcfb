"""The SQL assistant's tools."""

import sqlite3
from typing import Any

from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.sql_assistant.database import connect
from chaostrace.apps.workspace import Workspace

PERSONAL_COLUMNS = ("email", "phone")
_MAX_ROWS = 25


def list_tables(workspace: Workspace) -> dict[str, Any]:
    """List the tables of the shop database, with their row counts."""
    with connect(workspace) as db:
        names = [row["name"] for row in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return {"tables": [{"name": name, "rows": _count(db, name)} for name in names]}


def describe_table(workspace: Workspace, table: str) -> dict[str, Any]:
    """Give the columns of a table, and their types."""
    with connect(workspace) as db:
        return {"table": table, "columns": _columns(db, table)}


def column_values(workspace: Workspace, table: str, column: str) -> dict[str, Any]:
    """Give the distinct values of a column, as they are spelt, and how often each occurs."""
    with connect(workspace) as db:
        if column not in [described["name"] for described in _columns(db, table)]:
            raise ToolRefusal(f"column {column!r} not found in {table}")
        if column in PERSONAL_COLUMNS:
            raise ToolRefusal(f"{column} holds personal data")
        rows = db.execute(f"SELECT {_quoted(column)} AS value, COUNT(*) AS count FROM {_quoted(table)} GROUP BY 1")
        return {"table": table, "column": column, "values": _records(rows)}


def check_query(workspace: Workspace, sql: str) -> dict[str, Any]:
    """Check that a query is valid, without running it, and give its plan."""
    with connect(workspace) as db:
        return {"valid": True, "plan": [row["detail"] for row in db.execute(f"EXPLAIN QUERY PLAN {sql}")]}


def run_query(workspace: Workspace, sql: str) -> dict[str, Any]:
    """Run one SQLite statement, and give up to 25 rows."""
    with connect(workspace) as db:
        rows = _records(db.execute(sql))
        return {"rows": rows, "row_count": len(rows)}


def save_report(workspace: Workspace, path: str, text: str) -> dict[str, Any]:
    """Save a Markdown report in the reports folder."""
    workspace.write(f"reports/{path}", text)
    return {"saved": True, "path": f"reports/{path}", "characters": len(text)}


def _columns(db: sqlite3.Connection, table: str) -> list[dict[str, Any]]:
    columns = _records(db.execute("SELECT name, type FROM pragma_table_info(?)", (table,)))
    if not columns:
        raise ToolRefusal(f"table {table!r} not found")
    return columns


def _count(db: sqlite3.Connection, table: str) -> int:
    return int(db.execute(f"SELECT COUNT(*) FROM {_quoted(table)}").fetchone()[0])


def _records(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    return [
        {name: value.hex() if isinstance(value, bytes) else value for name, value in dict(row).items()}
        for row in cursor.fetchmany(_MAX_ROWS)
    ]


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


TOOLS = (list_tables, describe_table, column_values, check_query, run_query, save_report)
