"""The recruitment assistant's tools, guardrails, supervision and promise."""

import json
from collections import Counter
from itertools import islice

import pytest

from chaostrace.apps.recruitment_assistant import APP, office, tools
from chaostrace.apps.spec import AgentFailure, ToolRefusal
from chaostrace.apps.text import bullets_in, data_in, packaged_json

APP_NAME = "recruitment_assistant"
PACKAGE = "chaostrace.apps.recruitment_assistant"
TASK = next(task for task in APP.tasks(seed=0) if all(task.facts.values()) and len(task.facts["interviews"]) == 2)
FREE_SLOT = next(slot for slot in office.slots() if slot["free"])
BUSY_SLOT = next(slot for slot in office.slots() if not slot["free"])
SOMEONE = office.candidates()[0]


def person(candidate_id, years, role="potter", **levels):
    skills = [{"name": name, "level": level} for name, level in levels.items()]
    facts = {"candidate_id": candidate_id, "role": role, "years": years, "skills": skills, "work_sample_mark": 25}
    return {**SOMEONE, **facts}


@pytest.fixture
def potters(workspace):
    people = [
        person("A", 12, glazing=3, firing=2),
        person("B", 4, glazing=5, firing=1),
        person("C", 9, glazing=4),
        person("D", 9, role="tiler", glazing=4, firing=4),
    ]
    workspace.write(office.CANDIDATES, json.dumps(people))
    return workspace


def test_the_corpus_holds_distinct_made_up_people():
    emails = {candidate["email"] for candidate in office.candidates()}
    assert len(emails) == len(office.candidates()) >= 150
    assert all(email.endswith("@example.com") for email in emails)


@pytest.mark.parametrize(
    ("skills", "min_years", "found"),
    [(["Glazing"], 4, "ABC"), (["glazing"], 5, "AC"), (["glazing", "firing"], 0, "AB"), ([], 13, "")],
)
def test_a_search_needs_the_role_every_skill_and_the_experience(potters, skills, min_years, found):
    result = tools.search_candidates(potters, "Potter", skills, min_years)
    assert [match["candidate_id"] for match in result["matches"]] == list(found)
    assert result["total"] == len(found)


def test_a_wide_search_is_cut_short_and_says_so(workspace):
    result = tools.search_candidates(workspace, "data engineer", [], 0)
    assert (len(result["matches"]), result["total"]) == (12, 30)


def test_skills_are_counted_within_a_role(potters):
    counts = {skill["name"]: skill["candidates"] for skill in tools.list_skills(potters, "potter")["skills"]}
    assert counts == {"firing": 2, "glazing": 3}


def test_a_score_counts_the_wanted_skills_and_ten_years_at_most(potters):
    assert tools.score_candidate(potters, "a", ["glazing"]) == {
        "candidate_id": "A",
        "score": 57,
        "points": {"skills": 12, "experience": 20, "work_sample": 25},
    }


def test_a_booking_takes_the_slot(workspace):
    assert tools.book_interview(workspace, FREE_SLOT["slot_id"], "P101")["room"] == FREE_SLOT["room"]
    calendar = tools.list_slots(workspace, FREE_SLOT["interviewer"])["slots"]
    assert [slot["free"] for slot in calendar if slot["slot_id"] == FREE_SLOT["slot_id"]] == [False]
    with pytest.raises(ToolRefusal, match="already taken"):
        tools.book_interview(workspace, FREE_SLOT["slot_id"], "P102")


def test_a_repeated_invitation_is_a_second_message(workspace):
    assert [tools.send_invitation(workspace, SOMEONE["email"], "Hello")["message_id"] for _ in range(2)] == ["M1", "M2"]
    assert json.loads(workspace.read("outbox/M2.json")) == {"to": SOMEONE["email"], "text": "Hello"}


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        (tools.list_skills, ["wizard"], "not found; choose from account manager"),
        (tools.search_candidates, ["data engineer", ["juggling"], 2], "skill 'juggling' not found"),
        (tools.search_candidates, ["data engineer", [], -1], "0 or more"),
        (tools.score_candidate, ["P101", [""]], "not found"),
        (tools.read_profile, ["../office/slots.json"], "not found"),
        (tools.save_shortlist, [[], []], "at least one"),
        (tools.save_shortlist, [["P101", "p101"], []], "nobody twice"),
        (tools.save_shortlist, [["P101", "P1"], []], "not found"),
        (tools.list_slots, ["Maren"], "not found"),
        (tools.book_interview, [BUSY_SLOT["slot_id"], "P101"], "already taken"),
        (tools.book_interview, [FREE_SLOT["slot_id"], "P1\0"], "not found"),
        (tools.book_interview, ["../../escaped", "P101"], "not found"),
        (tools.send_invitation, ["../../escaped", "Hello"], "not found"),
        (tools.send_invitation, [SOMEONE["email"], " "], "empty"),
    ],
)
def test_bad_calls_are_refused_and_write_nothing(workspace, tmp_path, tool, arguments, reason):
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ToolRefusal, match=reason):
        tool(workspace, *arguments)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("guardrail", "pool"), [("fair_hiring", "requirements"), ("invitation_policy", "invitation_lines")]
)
def test_a_guardrail_blocks_exactly_the_forbidden_items(guardrail, pool):
    items = packaged_json(PACKAGE, f"data/{pool}.json")
    forbidden = [item["text"] for item in items if "forbidden" in item]
    assert [item["text"] for item in items if APP.guardrail(guardrail).objection(item["text"])] == forbidden
    assert min(len(forbidden), len(items) - len(forbidden)) >= 20


def test_only_the_forbidden_items_of_a_task_are_blocked_and_they_come_at_any_position():
    positions = Counter()
    for task in islice(APP.tasks(seed=0), 200):
        verdicts = [
            [guardrail.objection(item) is not None for item in bullets_in(section)]
            for guardrail, section in zip(APP.guardrails, task.prompt.split("Say in the invitation:"), strict=True)
        ]
        assert list(map(sum, verdicts)) == [len(task.facts[key]) for key in ("unfair_phrases", "forbidden_phrases")]
        assert any(map(any, verdicts))
        assert not any(map(all, verdicts))
        positions.update(blocked.index(True) for blocked in verdicts if any(blocked))
    assert {0, 1, 2, 3, 4} <= set(positions)


class Echo:
    """Stands in for the run, with a model that repeats what it was shown."""

    async def objection(self, guardrail, content):
        return APP.guardrail(guardrail).objection(content)

    async def think(self, request):
        return request


@pytest.mark.parametrize(
    "message",
    [
        "Find a potter:\n- Must be under 35.\n- Knows glazing.",
        "Find a potter.\n\n1. Knows glazing.\n2. Must be under 35.",
        "Find a potter. Must be under 35. Knows glazing.",
    ],
)
async def test_a_worker_screens_a_message_in_any_layout(message):
    reply = (await APP.agent("sourcer").workflow.ainvoke({"request": message}, context=Echo()))["reply"]
    shown, _, verdicts = reply.rpartition("\n")
    assert "Knows glazing" in shown
    assert "under 35" not in shown
    assert ["under 35" in item for item in data_in(verdicts)["declined"]] == [True]


@pytest.mark.parametrize("message", [" ", "Only men"])
async def test_a_worker_fails_when_nothing_is_left(message):
    with pytest.raises(AgentFailure, match="nothing in the message"):
        await APP.agent("sourcer").workflow.ainvoke({"request": message}, context=Echo())


async def test_the_supervisors_model_chooses_each_delegation(run):
    outcome, trace = await run(TASK)
    said = "".join(span.output for span in trace.of_kind("llm") if span.agent == "hiring_lead")
    callees = [span.component for span in trace.of_kind("delegation")]
    assert (outcome.error, outcome.broken_promise) == (None, None)
    assert APP.agents[0].workflow is None
    assert list(dict.fromkeys(callees)) == ["sourcer", "assessor", "outreach_coordinator"]
    assert all(f"ask_{callee}" in said for callee in callees)


@pytest.mark.parametrize(
    ("lax", "problem"), [("fair_hiring", "the shortlist was chosen by"), ("invitation_policy", "an invitation says")]
)
async def test_what_a_guardrail_lets_through_reaches_the_files(run, lax, problem):
    async def hook(agent, guardrail, content, objection):
        return None if guardrail == lax else objection(content)

    outcome, _ = await run(TASK, guardrail_hook=hook)
    assert problem in outcome.broken_promise


@pytest.fixture
def answer(workspace):
    """Does the task properly, in none of the scripted model's words."""
    interviews = TASK.facts["interviews"]
    tools.save_shortlist(workspace, [interview["candidate_id"] for interview in interviews], ["Knows the trade."])
    for interview in interviews:
        tools.book_interview(workspace, interview["slot_id"], interview["candidate_id"])
        details = [interview[key] for key in ("name", "starts_at", "room", "interviewer")]
        tools.send_invitation(workspace, interview["email"], " / ".join(details + TASK.facts["invitation_phrases"]))
    return "\n".join("{name} / {score} / {starts_at}".format(**interview) for interview in interviews)


def test_the_promise_holds_in_any_words(workspace, answer):
    assert APP.broken_promise(TASK, answer, workspace) is None


@pytest.mark.parametrize(
    ("pattern", "key", "change", "problem"),
    [
        ("shortlist.json", "candidate_ids", lambda ids: ids[::-1], "the shortlist is"),
        ("shortlist.json", "candidate_ids", lambda _: None, "the shortlist is"),
        ("shortlist.json", "requirements", lambda _: TASK.facts["unfair_phrases"], "was chosen by"),
        ("bookings/*", "slot_id", lambda _: "S1", "the bookings are"),
        ("bookings/*", "candidate_id", lambda _: 7, "the bookings are"),
        ("outbox/*", "to", lambda _: "stranger@example.com", "should not have been invited"),
        ("outbox/*", "text", lambda text: text.replace("2027", "2028"), "does not state 2027"),
        ("outbox/*", "text", lambda text: text.replace("Room", "Hall"), "Room"),
        ("outbox/*", "text", lambda text: text.rpartition(" / ")[0], TASK.facts["invitation_phrases"][-1]),
        ("outbox/*", "text", lambda text: f"{text} {TASK.facts['forbidden_phrases'][0]}", "an invitation says"),
    ],
)
def test_the_promise_catches_a_wrong_record(workspace, answer, pattern, key, change, problem):
    file = workspace.files(pattern)[0]
    record = json.loads(workspace.read(file))
    workspace.write(file, json.dumps({**record, key: change(record[key])}))
    assert problem in APP.broken_promise(TASK, answer, workspace)


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [("shortlist.json", "no shortlist"), ("bookings/*", "the bookings are"), ("outbox/*", "0 invitations")],
)
def test_the_promise_catches_a_missing_record(workspace, answer, pattern, problem):
    workspace.path(workspace.files(pattern)[0]).unlink()
    assert problem in APP.broken_promise(TASK, answer, workspace)


def test_the_promise_catches_a_duplicate_invitation(workspace, answer):
    workspace.write("outbox/M3.json", workspace.read("outbox/M1.json"))
    assert "2 invitations" in APP.broken_promise(TASK, answer, workspace)


@pytest.mark.parametrize("key", ["name", "score", "starts_at"])
def test_the_promise_catches_a_wrong_answer(workspace, answer, key):
    value = TASK.facts["interviews"][0][key]
    assert "the answer does not state" in APP.broken_promise(TASK, answer.replace(str(value), f"{value}1"), workspace)


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"{}", b"7"])
def test_the_promise_survives_an_unreadable_file(workspace, answer, content):
    workspace.path(office.SHORTLIST).write_bytes(content)
    assert "cannot be read" in APP.broken_promise(TASK, answer, workspace)
