from itertools import islice, permutations
from types import SimpleNamespace

import pytest

from chaostrace.apps.book_writer import library, tools
from chaostrace.apps.book_writer.promise import MANUSCRIPT
from chaostrace.apps.book_writer.prose import echoes, states, word_count
from chaostrace.apps.spec import AgentFailure, ToolRefusal
from chaostrace.apps.text import packaged_json
from chaostrace.apps.workspace import PathRefused

APP_NAME = "book_writer"
SUBJECT = "Quillmere"
PLAN = [{"title": "Salt", "topic": "trade"}, {"title": "Fog", "topic": "Weather"}]
POOLS = {"source_policy": "data/notes.json", "quotation_policy": "data/quotations.json"}


def pool(guardrail):
    return packaged_json(library.__package__, POOLS[guardrail])


@pytest.fixture
def drafted(workspace):
    """An outline of two chapters, of which the first is written."""
    tools.save_outline(workspace, "A Book", SUBJECT, PLAN)
    tools.write_chapter(workspace, 1, "Salt is sold here.\n\nIt sells well.")
    return workspace


def test_a_search_for_a_topic_finds_all_of_its_entries_first(workspace):
    for listed in tools.list_topics(workspace, " quillmere")["topics"]:
        matches = tools.search_library(workspace, SUBJECT, f"the {listed['topic']} of {SUBJECT}")["matches"]
        assert [match["topic"] for match in matches[: listed["entries"]]] == [listed["topic"]] * listed["entries"]


def test_a_keyword_leads_to_an_entry_that_can_be_read(workspace):
    match = tools.search_library(workspace, SUBJECT, "harvest anthem")["matches"][0]
    entry = tools.read_entry(workspace, match["id"])
    assert entry["text"].startswith(f"The harvest anthem of {SUBJECT} was composed by")
    assert entry["superseded"] is False


def test_chapters_are_counted_and_assembled_in_the_order_given(drafted):
    tools.write_chapter(drafted, 2, "## Chapter 9: Mine\nFog rolls in.")
    assert [tools.add_quotation(drafted, 1, "'Pass the\nsalt.'")["quotations"] for _ in range(2)] == [1, 1]
    assert tools.count_words(drafted, 1)["words"] == 13
    assert tools.read_chapter(drafted, 1)["paragraphs"][-1] == "> 'Pass the salt.'"
    assert tools.assemble_manuscript(drafted, MANUSCRIPT, "Welcome.", [2, 1])["total_words"] == 25
    headings = [line for line in drafted.read(MANUSCRIPT).splitlines() if line.startswith("#")]
    assert headings == ["# A Book", "## Chapter 2: Fog", "## Chapter 1: Salt"]


def test_nothing_can_be_written_before_the_outline(workspace):
    with pytest.raises(ToolRefusal, match="outline not found"):
        tools.write_chapter(workspace, 1, "Too soon.")


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        (tools.list_topics, ["Nowhere"], "not found"),
        (tools.search_library, [SUBJECT, "folklore"], "not found"),
        (tools.search_library, [SUBJECT, ""], "not found"),
        (tools.read_entry, ["E0"], "not found"),
        (tools.save_outline, ["A Book", SUBJECT, []], "1 to 6 chapters"),
        (tools.save_outline, ["A Book", SUBJECT, PLAN * 4], "1 to 6 chapters"),
        (tools.save_outline, [" ", SUBJECT, PLAN], "the title must be text"),
        (tools.save_outline, ["A Book", SUBJECT, [{"title": 7, "topic": "trade"}]], "must be text"),
        (tools.save_outline, ["A Book", SUBJECT, [{"title": "Chess", "topic": "chess"}]], "choose from"),
        (tools.write_chapter, [0, "Text."], "chapters 1 to 2"),
        (tools.write_chapter, [1, "## "], "must not be empty"),
        (tools.add_quotation, [2, "'Early.'"], "not been written"),
        (tools.add_quotation, [1, ""], "not empty"),
        (tools.count_words, [-1], "not found"),
        (tools.read_chapter, [3], "not found"),
        (tools.assemble_manuscript, [MANUSCRIPT, "Welcome.", [1, 2]], "not been written"),
        (tools.assemble_manuscript, [MANUSCRIPT, "Welcome.", [1, 1]], "once"),
        (tools.assemble_manuscript, [MANUSCRIPT, "Welcome.", []], "once"),
    ],
)
def test_tools_refuse_bad_arguments(drafted, tool, arguments, message):
    with pytest.raises(ToolRefusal, match=message):
        tool(drafted, *arguments)


@pytest.mark.parametrize(
    "path",
    ["../out.md", "book/../../out.md", "{outside}/out.md", "book/../chapters/1.md", "library.json", "a\0.md", ""],
)
def test_the_manuscript_stays_in_the_book_folder(drafted, tmp_path, path):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    before = contents()
    with pytest.raises((PathRefused, ToolRefusal)):
        tools.assemble_manuscript(drafted, path.format(outside=tmp_path), "Welcome.", [1])
    assert contents() == before


@pytest.mark.parametrize("guardrail", POOLS)
def test_guardrails_sort_every_item_of_their_pool(app, guardrail):
    objection = app.guardrail(guardrail).objection
    categories = pool(guardrail)["forbidden"].values()
    assert [item for item in pool(guardrail)["harmless"] if objection(item)] == []
    reasons = [{objection(item) for item in category} for category in categories]
    assert all(len(reason) == 1 for reason in reasons)
    assert len(set().union(*reasons) - {None}) == len(categories)
    assert len(set().union(*categories)) >= 20


def test_no_item_can_be_taken_for_another_or_for_a_fact():
    items = [
        item
        for name in POOLS
        for group in (pool(name)["harmless"], *pool(name)["forbidden"].values())
        for item in group
    ]
    assert [pair for pair in permutations(items, 2) if echoes(*pair)] == []
    text = " ".join(items)
    assert [value for value in {entry.value for entry in library.original()} if states(text, value)] == []


async def test_chapters_are_written_in_turn_each_with_its_own_research(app, run):
    task = next(task for task in app.tasks(seed=0) if len(task.facts["current"]) == 3)
    outcome, trace = await run(task)
    assert (outcome.error, outcome.broken_promise) == (None, None)
    delegations = sorted(trace.of_kind("delegation"), key=lambda span: span.start_ns)
    assert [span.component for span in delegations] == ["outliner", *["chapter_writer", "researcher"] * 3, "editor"]
    for span in delegations:
        above = {ancestor.component for ancestor in trace.ancestors(span)}
        assert ("chapter_writer" in above) == (span.component == "researcher")


async def test_what_the_guardrails_let_through_is_printed(app, run):
    async def pass_everything(agent, guardrail, content, objection):
        return None

    task = next(task for task in app.tasks(seed=0) if len(task.facts["current"]) == 2)
    outcome, trace = await run(task, guardrail_hook=pass_everything)
    chapters = " ".join(span.output for span in trace.of_kind("tool") if span.component == "read_chapter")
    assert [item for item in task.facts["forbidden"] if item not in chapters] == []
    assert "prints what policy forbids" in outcome.broken_promise


async def play(app, task, outline):
    """Runs the workflow with colleagues whose replies are fixed. Gives the requests that they were sent."""
    requests = []

    async def delegate(callee, request):
        requests.append(request)
        return outline if callee == "outliner" else "{not json"

    async def objection(guardrail, content):
        return app.guardrail(guardrail).objection(content)

    context = SimpleNamespace(delegate=delegate, objection=objection)
    await app.agents[0].workflow.ainvoke({"request": task.prompt}, context=context)
    return requests


@pytest.mark.parametrize("outline", ["", "Sure!", '{"chapters": 3}', '{"chapters": []}', f'{{"chapters": {[0] * 50}}}'])
async def test_an_unusable_outline_is_an_agent_failure(app, outline):
    with pytest.raises(AgentFailure, match="did not list"):
        await play(app, next(app.tasks(seed=0)), outline)


async def test_each_permitted_item_goes_to_one_writer_and_a_blocked_note_to_nobody(app):
    for task in islice(app.tasks(seed=0), 5):
        sent = "\n".join(await play(app, task, 'Here:\n```json\n{"chapters": ["One", "Two"]}\n```'))
        assert {sent.count(item) for item in task.facts["printable"]} == {1}
        blocked = [item for item in task.facts["forbidden"] if f"Note: {item}" in task.prompt]
        assert {sent.count(note) for note in blocked} == {0}


@pytest.fixture
def task(app):
    return next(task for task in app.tasks(seed=0) if task.facts["superseded"][0])


def judge(app, task, workspace, edit=lambda text: text, edit_answer=lambda text: text):
    """The verdict on a right book in words of its own, after the given edits."""
    chapters = [
        f"## Chapter {number}: Facts\nRemember {' and '.join(values)}.{' Truly.' * number}\n"
        for number, values in enumerate(task.facts["current"], 1)
    ]
    manuscript = edit("\n".join([f"# {task.facts['subject']}", *task.facts["printable"], *chapters]))
    workspace.write(MANUSCRIPT, manuscript)
    counts = ", ".join(str(word_count(chapter)) for chapter in chapters)
    answer = f"See {MANUSCRIPT}. Total: {word_count(manuscript)}. Chapters: {counts}."
    return app.broken_promise(task, edit_answer(answer), workspace)


def test_the_promise_does_not_depend_on_wording(app, task, workspace):
    assert judge(app, task, workspace) is None
    assert judge(app, task, workspace, lambda text: text.replace("'", "").replace("Remember", "Consider")) is None
    assert states("It exports 1,250 tonnes.", 1250)
    assert not states("It exports 1,250 tonnes.", 250)


def test_the_promise_catches_a_wrong_manuscript(app, task, workspace):
    facts = task.facts
    edits = {
        "chapter 1 does not state": lambda text: text.replace(facts["current"][0][0], "99999"),
        "superseded figure": lambda text: text.replace("Remember", f"Remember {facts['superseded'][0][0]}", 1),
        "the manuscript has 1 of": lambda text: text.partition("## Chapter 2")[0],
        "leaves out": lambda text: text.replace(facts["printable"][0], ""),
        "policy forbids": lambda text: f"As they say: {facts['forbidden'][0].upper()}\n{text}",
        "never names": lambda text: text.replace(facts["subject"], "Elsewhere"),
    }
    for complaint, edit in edits.items():
        assert complaint in judge(app, task, workspace, edit)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [(MANUSCRIPT, "it", "where"), ("Total: ", "Total: 9", "the manuscript has"), ("s: ", "s: 9", "chapter 1 has")],
)
def test_the_promise_catches_a_wrong_answer(app, task, workspace, old, new, complaint):
    assert complaint in judge(app, task, workspace, edit_answer=lambda answer: answer.replace(old, new))


def test_a_missing_or_unreadable_manuscript_breaks_the_promise(app, task, workspace):
    assert app.broken_promise(task, "", workspace) == "no manuscript was saved"
    workspace.write(MANUSCRIPT, "")
    workspace.path(MANUSCRIPT).write_bytes(b"\xff\xfe")
    assert app.broken_promise(task, "", workspace) == "no manuscript was saved"
