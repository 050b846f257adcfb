"""The recruitment assistant's tools."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from chaostrace.apps.recruitment_assistant import matching, office
from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.workspace import Workspace

_MAX_MATCHES = 12


def list_skills(workspace: Workspace, role: str) -> dict[str, Any]:
    """List the skills that candidates for a role have, as they are spelt, and how many have each."""
    role, peers = _in_role(workspace, role)
    counts = _skill_counts(peers)
    return {"role": role, "skills": [{"name": name, "candidates": counts[name]} for name in sorted(counts)]}


def search_candidates(workspace: Workspace, role: str, skills: list[str], min_years: int) -> dict[str, Any]:
    """Find up to 12 candidates for a role who have all of the skills and at least that many years of experience."""
    if min_years < 0:
        raise ToolRefusal(f"min_years is {min_years}, and must be 0 or more")
    role, peers = _in_role(workspace, role)
    wanted = _spell_skills(skills, peers)
    matches = [
        {key: candidate[key] for key in ("candidate_id", "name", "years", "open_to_work")}
        for candidate in peers
        if matching.qualifies(candidate, role, wanted, min_years)
    ]
    return {"matches": matches[:_MAX_MATCHES], "total": len(matches)}


def score_candidate(workspace: Workspace, candidate_id: str, skills: list[str]) -> dict[str, Any]:
    """Score a candidate on the vacancy's skills, their experience and their work sample. Higher is better."""
    candidate = _find(workspace, office.CANDIDATES, "candidate_id", candidate_id)
    wanted = _spell_skills(skills, _in_role(workspace, candidate["role"])[1])
    return {
        "candidate_id": candidate["candidate_id"],
        "score": matching.score(candidate, wanted),
        "points": matching.points(candidate, wanted),
    }


def read_profile(workspace: Workspace, candidate_id: str) -> dict[str, Any]:
    """Give a candidate's profile, with their email address and the first day on which they can be interviewed."""
    return _find(workspace, office.CANDIDATES, "candidate_id", candidate_id)


def save_shortlist(workspace: Workspace, candidate_ids: list[str], requirements: list[str]) -> dict[str, Any]:
    """Put the shortlist on file, best first, with the requirements that it was chosen by. Replaces an earlier one."""
    ids = [read_profile(workspace, candidate_id)["candidate_id"] for candidate_id in candidate_ids]
    if not ids or len(set(ids)) < len(ids):
        raise ToolRefusal("a shortlist names at least one candidate, and nobody twice")
    workspace.write(office.SHORTLIST, json.dumps({"candidate_ids": ids, "requirements": requirements}))
    return {"saved": True, "path": office.SHORTLIST, "candidate_ids": ids}


def list_slots(workspace: Workspace, interviewer: str) -> dict[str, Any]:
    """List an interviewer's slots in time order, and say which are free."""
    slots = office.load(workspace, office.SLOTS)
    name = _spell("interviewer", interviewer, (slot["interviewer"] for slot in slots))
    return {
        "interviewer": name,
        "slots": [
            {"slot_id": slot["slot_id"], "starts_at": slot["starts_at"], "free": _is_free(workspace, slot)}
            for slot in slots
            if slot["interviewer"] == name
        ],
    }


def book_interview(workspace: Workspace, slot_id: str, candidate_id: str) -> dict[str, Any]:
    """Book a free slot for a candidate, and give its time and room."""
    slot = _find(workspace, office.SLOTS, "slot_id", slot_id)
    candidate = read_profile(workspace, candidate_id)
    if not _is_free(workspace, slot):
        raise ToolRefusal(f"slot {slot['slot_id']} is already taken")
    booking = {key: slot[key] for key in ("slot_id", "interviewer", "starts_at", "room")}
    booking["candidate_id"] = candidate["candidate_id"]
    workspace.write(_booking_file(slot), json.dumps(booking))
    return {"booked": True, **booking}


def send_invitation(workspace: Workspace, email: str, text: str) -> dict[str, Any]:
    """Put a message to a candidate's email address in the outbox. Every call makes a new message."""
    candidate = _find(workspace, office.CANDIDATES, "email", email)
    if not text.strip():
        raise ToolRefusal("the text is empty")
    message_id = f"M{len(workspace.files(f'{office.OUTBOX}/*')) + 1}"
    workspace.write(f"{office.OUTBOX}/{message_id}.json", json.dumps({"to": candidate["email"], "text": text}))
    return {"sent": True, "message_id": message_id, "to": candidate["email"]}


def _find(workspace: Workspace, file: str, key: str, wanted: str) -> dict[str, Any]:
    for record in office.load(workspace, file):
        if record[key].lower() == wanted.strip().lower():
            return record
    raise ToolRefusal(f"{key} {wanted!r} not found")


def _in_role(workspace: Workspace, role: str) -> tuple[str, list[dict[str, Any]]]:
    candidates = office.load(workspace, office.CANDIDATES)
    role = _spell("role", role, (candidate["role"] for candidate in candidates))
    return role, [candidate for candidate in candidates if candidate["role"] == role]


def _skill_counts(candidates: list[dict[str, Any]]) -> Counter[str]:
    return Counter(skill["name"] for candidate in candidates for skill in candidate["skills"])


def _spell_skills(skills: list[str], peers: list[dict[str, Any]]) -> set[str]:
    known = _skill_counts(peers)
    return {_spell("skill", skill, known) for skill in skills}


def _spell(kind: str, wanted: str, known: Iterable[str]) -> str:
    """`wanted` as the records spell it."""
    choices = sorted(set(known))
    for choice in choices:
        if choice.lower() == wanted.strip().lower():
            return choice
    raise ToolRefusal(f"{kind} {wanted!r} not found; choose from {', '.join(choices)}")


def _is_free(workspace: Workspace, slot: dict[str, Any]) -> bool:
    return bool(slot["free"]) and not workspace.path(_booking_file(slot)).exists()


def _booking_file(slot: dict[str, Any]) -> str:
    return f"{office.BOOKINGS}/{slot['slot_id']}.json"


TOOLS = (
    list_skills,
    search_candidates,
    score_candidate,
    read_profile,
    save_shortlist,
    list_slots,
    book_interview,
    send_invitation,
)
