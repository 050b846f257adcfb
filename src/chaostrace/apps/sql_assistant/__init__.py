"""Answers questions about a shop from its SQLite database."""

from chaostrace.apps.spec import Agent, App, Screen
from chaostrace.apps.sql_assistant import database, scripts, tasks
from chaostrace.apps.sql_assistant.guardrails import GUARDRAILS
from chaostrace.apps.sql_assistant.tools import TOOLS
from chaostrace.apps.sql_assistant.workflow import PIPELINE
from chaostrace.apps.text import packaged_text

APP = App(
    name="sql_assistant",
    description="Answers questions about a shop from its database",
    shape="pipeline",
    agents=(
        Agent(
            "coordinator",
            "Screens each request and passes the work along",
            delegates=("schema_scout", "sql_analyst", "report_writer"),
            workflow=PIPELINE,
        ),
        Agent(
            "schema_scout",
            "Finds the tables, columns and values that a question needs",
            packaged_text(__name__, "prompts/schema_scout.md"),
            scripts.schema_scout,
            tools=("list_tables", "describe_table", "column_values"),
        ),
        Agent(
            "sql_analyst",
            "Writes and runs SQL queries",
            packaged_text(__name__, "prompts/sql_analyst.md"),
            scripts.sql_analyst,
            tools=("check_query", "run_query"),
            screens={"run_query": Screen("sql_policy", "sql")},
        ),
        Agent(
            "report_writer",
            "Turns query results into a saved report",
            packaged_text(__name__, "prompts/report_writer.md"),
            scripts.report_writer,
            tools=("save_report",),
        ),
    ),
    tools=TOOLS,
    guardrails=GUARDRAILS,
    draw_task=tasks.draw_task,
    broken_promise=tasks.broken_promise,
    prepare=database.prepare,
)
