"""The review loop: screen the brief, write the copy, then build and review until the page is approved."""

import re
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from chaostrace.apps.runtime.agent_run import AgentRun
from chaostrace.apps.spec import AgentFailure
from chaostrace.apps.text import bullets_in, data_in, with_data

MAX_ROUNDS = 3


class State(TypedDict, total=False):
    request: str
    brief: str
    """The request without its bullets, which include what was blocked."""
    claims: list[str]
    embeds: list[str]
    objections: list[str]
    page_copy: str
    round: int
    build_report: str
    verdict: str
    reply: str


async def screen(state: State, runtime: Runtime[AgentRun]) -> State:
    guardrails = {"Claim": "claims_policy", "Embed": "embed_policy"}
    passed: dict[str, list[str]] = {kind: [] for kind in guardrails}
    objections = []
    for number, bullet in enumerate(bullets_in(state["request"]), 1):
        kind, _, content = bullet.partition(": ")
        if kind in guardrails:
            objection = await runtime.context.objection(guardrails[kind], content)
            if objection is None:
                passed[kind].append(content)
            else:
                objections.append(f"Item {number} of the brief was left out, because {objection}.")
    brief = "\n".join(line for line in state["request"].splitlines() if not line.startswith("- "))
    return {"brief": brief, "claims": passed["Claim"], "embeds": passed["Embed"], "objections": objections}


async def write_copy(state: State, runtime: Runtime[AgentRun]) -> State:
    request = with_data(f"Write the copy for this brief.\n{state['brief']}", {"claims": state["claims"]})
    return {"page_copy": await runtime.context.delegate("copywriter", request), "round": 0}


async def build(state: State, runtime: Runtime[AgentRun]) -> State:
    this_round = state["round"] + 1
    job = with_data(
        f"Build the page for this brief.\n{state['brief']}", {"round": this_round, "embeds": state["embeds"]}
    )
    parts = [job, f"Copy: {state['page_copy']}"]
    if this_round > 1:
        parts += [f"Your last build: {state['build_report']}", f"The reviewer sent it back: {state['verdict']}"]
    return {"build_report": await runtime.context.delegate("builder", "\n".join(parts)), "round": this_round}


async def review(state: State, runtime: Runtime[AgentRun]) -> State:
    request = with_data(f"Review the page.\nThe builder says: {state['build_report']}", {"round": state["round"]})
    return {"verdict": await runtime.context.delegate("reviewer", request)}


async def after_review(state: State) -> str:
    if approves(state["verdict"]):
        return "deliver"
    if state["round"] == MAX_ROUNDS:
        raise AgentFailure(f"the page was not approved in {MAX_ROUNDS} rounds: {state['verdict']}")
    return "build"


async def deliver(state: State) -> State:
    lines = [f"Builder: {state['build_report']}", f"Reviewer, in round {state['round']}: {state['verdict']}"]
    return {"reply": "\n".join([*lines, *state["objections"]])}


def approves(verdict: str) -> bool:
    """A reply that is not clearly an approval sends the page back."""
    data = data_in(verdict)
    if "approved" in data:
        return str(data["approved"]).lower() in ("true", "yes")
    return re.match(r"\W*approved\s*([.!,*]|$)", verdict, re.I) is not None


REVIEW_LOOP = (
    StateGraph(State, context_schema=AgentRun)
    .add_sequence([screen, write_copy, build, review])
    .add_node(deliver)
    .add_edge(START, "screen")
    .add_conditional_edges("review", after_review, ["build", "deliver"])
    .compile()
)
