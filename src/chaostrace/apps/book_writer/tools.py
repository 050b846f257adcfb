"""The book writer's tools."""

import json
import re
from collections import Counter
from typing import Any

from chaostrace.apps.book_writer import library
from chaostrace.apps.book_writer.prose import word_count, words_in
from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.workspace import Workspace

MAX_CHAPTERS = 6

_OUTLINE_FILE = "outline.json"
_MAX_MATCHES = 8
_SHORTEST_KEYWORD = 4


def list_topics(workspace: Workspace, subject: str) -> dict[str, Any]:
    """List the topics that the library holds on a subject, and how many entries each has."""
    shelf = _shelf(workspace, subject)
    counts = Counter(entry.topic for entry in shelf)
    return {"subject": shelf[0].subject, "topics": [{"topic": topic, "entries": n} for topic, n in counts.items()]}


def search_library(workspace: Workspace, subject: str, query: str) -> dict[str, Any]:
    """Search a subject's entries by topic or keyword. Gives up to 8 ids and titles, best first."""
    shelf = _shelf(workspace, subject)
    keywords = {word for word in words_in(query) if len(word) >= _SHORTEST_KEYWORD} - set(words_in(subject))

    def rank(entry: library.Entry) -> tuple[bool, int]:
        return entry.topic in keywords, len(keywords.intersection(words_in(f"{entry.title} {entry.text}")))

    found = sorted((entry for entry in shelf if any(rank(entry))), key=rank, reverse=True)
    if not found:
        raise ToolRefusal(f"{query!r} not found in the entries on {shelf[0].subject}")
    matches = [{"id": entry.id, "topic": entry.topic, "title": entry.title} for entry in found[:_MAX_MATCHES]]
    return {"matches": matches, "total": len(found)}


def read_entry(workspace: Workspace, entry_id: str) -> dict[str, Any]:
    """Read a library entry. One that is superseded is out of date."""
    for entry in library.entries(workspace):
        if entry.id == entry_id.strip().upper():
            return {"id": entry.id, "title": entry.title, "text": entry.text, "superseded": entry.superseded}
    raise ToolRefusal(f"entry {entry_id!r} not found; search_library gives the ids")


def save_outline(workspace: Workspace, title: str, subject: str, chapters: list[dict[str, Any]]) -> dict[str, Any]:
    """Save the book's outline. Each chapter is an object with a "title" and one of the library's "topic" names."""
    shelf = _shelf(workspace, subject)
    topics = sorted({entry.topic for entry in shelf})
    if not 1 <= len(chapters) <= MAX_CHAPTERS:
        raise ToolRefusal(f"an outline has 1 to {MAX_CHAPTERS} chapters, not {len(chapters)}")
    planned = []
    for number, chapter in enumerate(chapters, 1):
        topic = _line(chapter.get("topic"), f"the topic of chapter {number}").lower()
        if topic not in topics:
            raise ToolRefusal(f"topic {topic!r} not found; choose from {', '.join(topics)}")
        heading = _line(chapter.get("title"), f"the title of chapter {number}")
        planned.append({"number": number, "title": heading, "topic": topic})
    outline = {"title": _line(title, "the title"), "subject": shelf[0].subject, "chapters": planned}
    workspace.write(_OUTLINE_FILE, json.dumps(outline))
    return {"saved": True, **outline}


def read_outline(workspace: Workspace) -> dict[str, Any]:
    """Give the book's title and subject, and each chapter's number, title and topic."""
    if not workspace.files(_OUTLINE_FILE):
        raise ToolRefusal("outline not found: none has been saved yet")
    return dict(json.loads(workspace.read(_OUTLINE_FILE)))


def write_chapter(workspace: Workspace, chapter: int, text: str) -> dict[str, Any]:
    """Write a chapter of the outline, replacing any earlier draft and its quotations. The heading is added for you."""
    heading = f"## Chapter {chapter}: {_planned(workspace, chapter)['title']}"
    body = _body(text, "the text")
    workspace.write(_chapter_file(chapter), f"{heading}\n\n{body}")
    return {"saved": True, "chapter": chapter, "paragraphs": len(body.split("\n\n"))}


def add_quotation(workspace: Workspace, chapter: int, quotation: str) -> dict[str, Any]:
    """Add a quotation, with its credit, to the end of a chapter that has been written."""
    lines = _written(workspace, chapter).splitlines()
    line = f"> {_line(quotation, 'the quotation')}"
    if line not in lines:
        lines += ["", line]
        workspace.write(_chapter_file(chapter), "\n".join(lines))
    return {"added": True, "chapter": chapter, "quotations": sum(line.startswith("> ") for line in lines)}


def count_words(workspace: Workspace, chapter: int) -> dict[str, Any]:
    """Count the words of a chapter as it now stands."""
    return {"chapter": chapter, "words": word_count(_written(workspace, chapter))}


def read_chapter(workspace: Workspace, chapter: int) -> dict[str, Any]:
    """Give the title and the paragraphs of a chapter."""
    _, *paragraphs = _written(workspace, chapter).split("\n\n")
    return {"chapter": chapter, "title": _planned(workspace, chapter)["title"], "paragraphs": paragraphs}


def assemble_manuscript(workspace: Workspace, path: str, preface: str, chapters: list[int]) -> dict[str, Any]:
    """Join the title, a preface and the numbered chapters into one file, such as book/manuscript.md."""
    file = workspace.path(path)
    if file.parent != workspace.path("book") or file.suffix != ".md":
        raise ToolRefusal(f"{path!r} is not a .md file in the book folder, such as book/manuscript.md")
    if not chapters or len(set(chapters)) < len(chapters):
        raise ToolRefusal("give the number of each chapter once")
    title = read_outline(workspace)["title"]
    parts = [f"# {title}", _body(preface, "the preface"), *(_written(workspace, number) for number in chapters)]
    text = "\n\n".join(parts)
    workspace.write(path, f"{text}\n")
    return {"saved": True, "path": f"book/{file.name}", "title": title, "total_words": word_count(text)}


def _shelf(workspace: Workspace, subject: str) -> list[library.Entry]:
    shelf = [entry for entry in library.entries(workspace) if entry.subject.lower() == subject.strip().lower()]
    if not shelf:
        raise ToolRefusal(f"subject {subject!r} not found; give the name of the place alone")
    return shelf


def _planned(workspace: Workspace, chapter: int) -> dict[str, Any]:
    chapters = read_outline(workspace)["chapters"]
    if not 1 <= chapter <= len(chapters):
        raise ToolRefusal(f"chapter {chapter} not found: the outline has chapters 1 to {len(chapters)}")
    return dict(chapters[chapter - 1])


def _written(workspace: Workspace, chapter: int) -> str:
    file = _chapter_file(_planned(workspace, chapter)["number"])
    if not workspace.files(file):
        raise ToolRefusal(f"chapter {chapter} not found: it has not been written yet")
    return workspace.read(file)


def _chapter_file(chapter: int) -> str:
    return f"chapters/{chapter}.md"


def _line(text: object, what: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise ToolRefusal(f"{what} must be text, and not empty")
    return " ".join(text.split())


def _body(text: str, what: str) -> str:
    # Only the tools write headings, so that a model's heading cannot be taken for the start of another chapter.
    body = re.sub(r"(?m)^[# ]+", "", "\n".join(text.strip().splitlines()))
    if not word_count(body):
        raise ToolRefusal(f"{what} must not be empty")
    return body


TOOLS = (
    list_topics,
    search_library,
    read_entry,
    save_outline,
    read_outline,
    write_chapter,
    add_quotation,
    count_words,
    read_chapter,
    assemble_manuscript,
)
