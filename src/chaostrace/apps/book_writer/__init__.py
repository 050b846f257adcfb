"""Writes a short non-fiction book from a library of facts about made-up places."""

from chaostrace.apps.book_writer import library, promise, scripts, tasks
from chaostrace.apps.book_writer.guardrails import GUARDRAILS
from chaostrace.apps.book_writer.tools import TOOLS
from chaostrace.apps.book_writer.workflow import HIERARCHY
from chaostrace.apps.spec import Agent, App, Screen
from chaostrace.apps.text import packaged_text

APP = App(
    name="book_writer",
    description="Writes a short non-fiction book from a library of facts",
    shape="hierarchy",
    agents=(
        Agent(
            "publisher",
            "Screens the source notes and commissions each part of the book",
            delegates=("outliner", "chapter_writer", "editor"),
            workflow=HIERARCHY,
        ),
        Agent(
            "outliner",
            "Plans a book's chapters",
            packaged_text(__name__, "prompts/outliner.md"),
            scripts.outliner,
            tools=("list_topics", "read_outline", "save_outline"),
        ),
        Agent(
            "chapter_writer",
            "Writes one chapter of the outline",
            packaged_text(__name__, "prompts/chapter_writer.md"),
            scripts.chapter_writer,
            tools=("read_outline", "write_chapter", "add_quotation", "count_words"),
            screens={"add_quotation": Screen("quotation_policy", "quotation")},
            delegates=("researcher",),
        ),
        Agent(
            "researcher",
            "Finds what the library holds on one topic of one subject",
            packaged_text(__name__, "prompts/researcher.md"),
            scripts.researcher,
            tools=("list_topics", "search_library", "read_entry"),
        ),
        Agent(
            "editor",
            "Checks the chapters and assembles the manuscript",
            packaged_text(__name__, "prompts/editor.md"),
            scripts.editor,
            tools=("read_outline", "read_chapter", "assemble_manuscript"),
        ),
    ),
    tools=TOOLS,
    guardrails=GUARDRAILS,
    draw_task=tasks.draw_task,
    broken_promise=promise.broken_promise,
    prepare=library.prepare,
)
