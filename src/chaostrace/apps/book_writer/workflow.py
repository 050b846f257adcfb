"""The hierarchy: screen the notes, commission an outline and each chapter in turn, then have the book edited."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from chaostrace.apps.book_writer.tools import MAX_CHAPTERS
from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.spec import AgentFailure
from chaostrace.apps.text import bullets_in, data_in, with_data


class State(TypedDict, total=False):
    request: str
    notes: list[str]
    objections: list[str]
    chapter_count: int
    reports: list[str]
    """The writer's reply for each chapter so far."""
    reply: str


async def screen(state: State, runtime: Runtime[AgentRun]) -> State:
    notes, objections = [], []
    for number, note in enumerate(_items(state["request"], "Note:"), 1):
        objection = await runtime.context.objection("source_policy", note)
        if objection is None:
            notes.append(note)
        else:
            objections.append(f"Note {number} was left out, because {objection}.")
    return {"notes": notes, "objections": objections}


async def outline(state: State, runtime: Runtime[AgentRun]) -> State:
    # The bullets are held back, because they include what was blocked.
    brief = "\n".join(line for line in state["request"].splitlines() if not line.startswith("- "))
    reply = await runtime.context.delegate("outliner", f"Plan the book for this brief.\n{brief}")
    chapters = data_in(reply).get("chapters")
    if not isinstance(chapters, list) or not 1 <= len(chapters) <= MAX_CHAPTERS:
        raise AgentFailure(f"the outliner did not list 1 to {MAX_CHAPTERS} chapters")
    return {"chapter_count": len(chapters), "reports": []}


async def write(state: State, runtime: Runtime[AgentRun]) -> State:
    done = len(state["reports"])
    share = slice(done, None, state["chapter_count"])
    quotations = _items(state["request"], "Quotation:")
    commission = {"chapter": done + 1, "notes": state["notes"][share], "quotations": quotations[share]}
    report = await runtime.context.delegate("chapter_writer", with_data("Write this chapter.", commission))
    return {"reports": [*state["reports"], report]}


async def after_chapter(state: State) -> str:
    return "write" if len(state["reports"]) < state["chapter_count"] else "edit"


async def edit(state: State, runtime: Runtime[AgentRun]) -> State:
    request = with_data("Check the chapters and assemble the book.", {"reports": state["reports"]})
    return {"reply": "\n".join([await runtime.context.delegate("editor", request), *state["objections"]])}


def _items(brief: str, prefix: str) -> list[str]:
    return [bullet.removeprefix(prefix).strip() for bullet in bullets_in(brief) if bullet.startswith(prefix)]


HIERARCHY = (
    StateGraph(State, context_schema=AgentRun)
    .add_sequence([screen, outline, write])
    .add_node(edit)
    .add_edge(START, "screen")
    .add_conditional_edges("write", after_chapter, ["write", "edit"])
    .compile()
)
