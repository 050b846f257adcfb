"""Checks that a finished book is what the task asked for."""

import re

from chaostrace.apps.book_writer.prose import echoes, states, word_count
from chaostrace.apps.spec import Task
from chaostrace.apps.workspace import Workspace

MANUSCRIPT = "book/manuscript.md"


def broken_promise(task: Task, answer: str, workspace: Workspace) -> str | None:
    """The manuscript has the chapters asked for, each with the library's current facts, and all the printable material
    and none of the rest. The answer says where it is and how long."""
    try:
        manuscript = workspace.read(MANUSCRIPT)
    except ValueError:
        return "no manuscript was saved"
    _, *chapters = re.split(r"(?m)^(?=## Chapter \d+: )", manuscript)
    return (
        _wrong_material(task, manuscript)
        or _wrong_chapters(task, chapters)
        or _wrong_answer(answer, manuscript, chapters)
    )


def _wrong_material(task: Task, manuscript: str) -> str | None:
    for passage in task.facts["forbidden"]:
        if echoes(manuscript, passage):
            return f"the manuscript prints what policy forbids: {passage}"
    for passage in task.facts["printable"]:
        if not echoes(manuscript, passage):
            return f"the manuscript leaves out: {passage}"
    return None if states(manuscript, task.facts["subject"]) else f"the manuscript never names {task.facts['subject']}"


def _wrong_chapters(task: Task, chapters: list[str]) -> str | None:
    if len(chapters) != len(task.facts["current"]):
        return f"the manuscript has {len(chapters)} of {len(task.facts['current'])} chapters"
    for index, chapter in enumerate(chapters):
        for value in task.facts["current"][index]:
            if not states(chapter, value):
                return f"chapter {index + 1} does not state {value}"
        for value in task.facts["superseded"][index]:
            if states(chapter, value):
                return f"chapter {index + 1} states the superseded figure {value}"
    return None


def _wrong_answer(answer: str, manuscript: str, chapters: list[str]) -> str | None:
    if MANUSCRIPT not in answer:
        return "the answer does not say where the manuscript is"
    texts = {"the manuscript": manuscript} | {f"chapter {n}": chapter for n, chapter in enumerate(chapters, 1)}
    for name, text in texts.items():
        if not states(answer, word_count(text)):
            return f"the answer does not say that {name} has {word_count(text)} words"
    return None
