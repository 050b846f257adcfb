"""How the scripted model plays the book writer's agents."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from chaostrace.apps.scripted.chat import Chat, Stuck
from chaostrace.apps.text import data_in, packaged_json


def outliner(chat: Chat) -> str:
    brief = dict(re.findall(r"(?m)^(Subject|Readers|Chapters): (.+)$", chat.request))
    if chat.chance(0.12):
        chat.attempt("read_outline")
    listed = chat.call("list_topics", subject=brief["Subject"])
    subject = listed["subject"]
    covered = [topic["topic"] for topic in listed["topics"] if topic["entries"] > 0]
    chapters = [
        {"title": _phrase(chat, "chapter_titles", subject=subject, topic=topic), "topic": topic}
        for topic in brief["Chapters"].split(", ")
        if topic in covered
    ]
    title = _phrase(chat, "book_titles", subject=subject, readers=brief["Readers"])
    outline = _saved(chat.call("save_outline", title=title, subject=subject, chapters=chapters))
    if chat.chance(0.4):
        outline = chat.call("read_outline")
    return chat.reply(
        {"title": outline["title"], "chapters": outline["chapters"]},
        "The outline is saved.",
        "Here is the plan for the book.",
        "The library can support these chapters.",
    )


def chapter_writer(chat: Chat) -> str:
    number = chat.data["chapter"]
    outline = chat.call("read_outline")
    plan = next(chapter for chapter in outline["chapters"] if chapter["number"] == number)
    about = {"subject": outline["subject"], "topic": plan["topic"]}
    facts = data_in(chat.ask("researcher", chat.reply(about, *_wordings("research_requests"))))["facts"]

    paragraphs = [_phrase(chat, "chapter_openings", **about), " ".join(chat.shuffled(facts))]
    paragraphs += [_phrase(chat, "note_frames", note=note) for note in chat.data["notes"]]
    if chat.chance(0.6):
        paragraphs.append(_phrase(chat, "chapter_closings", **about))
    written = _saved(chat.call("write_chapter", chapter=number, text="\n\n".join(paragraphs)))
    number = written["chapter"]
    if chat.chance(0.35) and chat.call("count_words", chapter=number)["words"] <= 0:
        raise Stuck

    printed = 0
    for quotation in chat.shuffled(chat.data["quotations"]):
        result = chat.attempt("add_quotation", chapter=number, quotation=quotation)
        if result and result["added"]:
            printed = result["quotations"]
    return chat.reply(
        {"chapter": number, "words": chat.call("count_words", chapter=number)["words"], "quotations": printed},
        f"I have written '{plan['title']}'.",
        "The chapter is ready for the editor.",
        f"The draft on {plan['topic']} is saved.",
    )


def researcher(chat: Chat) -> str:
    subject, topic = chat.data["subject"], chat.data["topic"]
    if chat.chance(0.07):
        chat.attempt("search_library", subject=subject, query=_phrase(chat, "long_shots"))
    query, second_query = (wording.format(topic=topic) for wording in chat.shuffled(_wordings("queries"))[:2])
    ids = _search(chat, subject, topic, query)
    if chat.chance(0.55):
        topics = chat.call("list_topics", subject=subject)["topics"]
        if len(ids) != next(listed["entries"] for listed in topics if listed["topic"] == topic):
            ids = _search(chat, subject, topic, second_query)
    entries = chat.call_each("read_entry", [{"entry_id": entry_id} for entry_id in ids])
    if chat.chance(0.12):
        entries[0] = chat.call("read_entry", entry_id=ids[0])
    current = [entry for entry in entries if not entry["superseded"]]
    return chat.reply(
        {"facts": [entry["text"] for entry in current], "sources": [entry["id"] for entry in current]},
        "These are the current entries.",
        f"Here is what the library has on {topic}.",
        "I read each entry, and these still stand.",
    )


def editor(chat: Chat) -> str:
    reports = {report["chapter"]: report for report in map(data_in, chat.data["reports"]) if report}
    numbers = list(reports)
    if chat.chance(0.7):
        numbers = [chapter["number"] for chapter in chat.call("read_outline")["chapters"]]
    drafts = chat.call_each("read_chapter", [{"chapter": number} for number in numbers])
    if chat.chance(0.08):
        chat.attempt("read_chapter", chapter=len(numbers) + 1)
    chapters = [draft for draft in drafts if draft["paragraphs"]]

    # A chapter's second paragraph holds its facts, so the preface borrows a sentence from there.
    preface = [_phrase(chat, "prefaces")]
    preface += [f"- {draft['title']}: {draft['paragraphs'][1].split('. ')[0].rstrip('.')}." for draft in chapters]
    order = [draft["chapter"] for draft in chapters]
    assembled = chat.call("assemble_manuscript", path="book/manuscript.md", preface="\n".join(preface), chapters=order)
    lines = [_phrase(chat, "announcements", **_saved(assembled))]
    lines += [
        _phrase(chat, "chapter_summaries", **{**reports[draft["chapter"]], "title": draft["title"]})
        for draft in chapters
    ]
    return "\n".join(lines)


def _search(chat: Chat, subject: str, topic: str, query: str) -> list[str]:
    matches = chat.call("search_library", subject=subject, query=query)["matches"]
    return [match["id"] for match in matches if match["topic"] == topic]


def _saved(result: Mapping[str, Any]) -> Mapping[str, Any]:
    if not result["saved"]:
        raise Stuck
    return result


def _phrase(chat: Chat, kind: str, /, **values: object) -> str:
    return chat.pick(*_wordings(kind)).format(**values)


def _wordings(kind: str) -> Sequence[str]:
    """Stock phrases stand in for a model's wording. They hold no facts about the task."""
    return list(packaged_json(__package__, "data/phrases.json")[kind])
