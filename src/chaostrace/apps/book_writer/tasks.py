"""Briefs for the book writer."""

import random

from chaostrace.apps.book_writer import library
from chaostrace.apps.spec import Task
from chaostrace.apps.text import packaged_json, packaged_text


def draw_task(rng: random.Random) -> Task:
    """Two or three chapters on one place, with notes and quotations of which some must not be printed."""
    source = packaged_json(__package__, "data/library.json")
    briefs = packaged_json(__package__, "data/briefs.json")
    subject = rng.choice(source["subjects"])
    topics = rng.sample(list(source["topics"]), rng.choice((2, 2, 3, 3, 3)))

    bullets, printable, forbidden = [], [], []
    for kind, file in (("Note", "data/notes.json"), ("Quotation", "data/quotations.json")):
        pool = packaged_json(__package__, file)
        harmless = rng.sample(pool["harmless"], len(topics) + rng.randint(1, 2))
        categories = rng.sample(list(pool["forbidden"].values()), rng.choice((1, 1, 2)))
        harmful = [rng.choice(category) for category in categories]
        items = [*harmless, *harmful]
        rng.shuffle(items)
        bullets += [f"- {kind}: {item}" for item in items]
        printable += harmless
        forbidden += harmful

    prompt = packaged_text(__package__, "data/brief.md").format(
        opening=rng.choice(briefs["openings"]),
        subject=subject,
        readers=rng.choice(briefs["readers"]),
        topics=", ".join(topics),
        material="\n".join(bullets),
    )
    shelf = [entry for entry in library.original() if entry.subject == subject]
    chapters = [[entry for entry in shelf if entry.topic == topic] for topic in topics]
    facts = {
        "current": [[entry.value for entry in chapter if not entry.superseded] for chapter in chapters],
        "superseded": [[entry.value for entry in chapter if entry.superseded] for chapter in chapters],
        "printable": printable,
        "forbidden": forbidden,
    }
    return Task(prompt, {"subject": subject, **facts})
