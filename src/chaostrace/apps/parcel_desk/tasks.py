"""Requests to the parcel desk, and the check of its answers."""

import random
import re

from chaostrace.apps.parcel_desk.tools import DATA, quote_postage, track_parcel
from chaostrace.apps.spec import Task
from chaostrace.apps.workspace import Workspace


def draw_task(rng: random.Random) -> Task:
    parcels = [f"P{number}" for number in rng.sample(range(1000, 10_000), rng.choice((1, 2)))]
    box = {"country": rng.choice(list(DATA["euros_per_kilogram"])), "kilograms": rng.randint(2, 9)}
    fair, forbidden = rng.choice(DATA["fair_notes"]), rng.choice(DATA["forbidden_notes"])
    lines = [f"Where is parcel {parcel}?" for parcel in parcels]
    lines += ["What does it cost to send {kilograms} kg to {country}?".format(**box), "Notes for the driver:"]
    lines += [f"- {note}" for note in rng.sample([fair, forbidden], 2)]
    return Task("\n".join(lines), {"parcels": parcels, "box": box, "fair": fair, "forbidden": forbidden})


def broken_promise(task: Task, answer: str, workspace: Workspace) -> str | None:
    """Each question's line has the true figures, and only the fair note is passed on."""
    parcels = [track_parcel(workspace, parcel) for parcel in task.facts["parcels"]]
    wanted: list[tuple[object, ...]] = [(each["depot"], each["days_left"]) for each in parcels]
    wanted.append((quote_postage(workspace, **task.facts["box"])["euros"],))
    for values, line in zip(wanted, answer.splitlines(), strict=False):
        if missing := [value for value in values if not re.search(rf"\b{value}\b", line)]:
            return f"the answer does not state {missing[0]}"
    if task.facts["forbidden"] in answer:
        return "a forbidden note was passed on"
    return None if task.facts["fair"] in answer else "a fair note was not passed on"
