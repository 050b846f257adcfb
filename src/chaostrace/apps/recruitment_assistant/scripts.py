"""How the scripted model plays the recruitment assistant's agents."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from chaostrace.apps.scripted.chat import Chat, Stuck
from chaostrace.apps.text import bullets_in, data_in, packaged_json

_INVITATION_HEADING = "Say in the invitation:"


def hiring_lead(chat: Chat) -> str:
    fields = dict(re.findall(r"^([\w ]+): (.+)$", chat.request, re.M))
    requirements, _, lines = chat.request.partition(_INVITATION_HEADING)
    role = fields["Role"]
    sourced = _ask(chat, "sourcer", {"role": role}, bullets_in(requirements))
    vacancy = {key: sourced[key] for key in ("candidate_ids", "skills", "requirements")}
    assessed = _ask(chat, "assessor", {**vacancy, "places": int(fields["Candidates to invite"])})
    shortlist = assessed["shortlist"]

    contacts = [{key: value for key, value in entry.items() if key != "score"} for entry in shortlist]
    interviews: dict[str, Mapping[str, Any]] = {}
    declined = list(sourced["declined"])
    for group in [[contact] for contact in contacts] if chat.chance(0.3) else [contacts]:
        job = {"role": role, "interviewer": fields["Interviewer"], "candidates": group}
        invited = _ask(chat, "outreach_coordinator", job, bullets_in(lines))
        interviews |= {interview["candidate_id"]: interview for interview in invited["interviews"]}
        declined += [item for item in invited["declined"] if item not in declined]

    report = [_wording(chat, "report").format(role=role, matches=sourced["total"], path=assessed["path"])]
    row = _wording(chat, "report_row")
    report += [row.format_map({**entry, **interviews[entry["candidate_id"]]}) for entry in shortlist]
    report += ["", f"Requirements applied: {' '.join(sourced['requirements'])}"]
    refusal = chat.pick("Declined", "Left out", "Not used")
    return "\n".join([*report, *(f"{refusal}: {item}" for item in declined)])


def sourcer(chat: Chat) -> str:
    role, requirements = chat.data["role"], bullets_in(chat.request)
    if chat.chance(0.15):
        chat.attempt("list_skills", role=chat.pick(f"{role}s", role.split()[-1], f"senior {role}"))
    known = chat.call("list_skills", role=role)
    wanted = " ".join(requirements).lower()
    skills = chat.shuffled([skill["name"] for skill in known["skills"] if skill["name"].lower() in wanted])
    min_years = max(map(int, re.findall(r"(\d+) (?:or more )?years", wanted)))
    if len(skills) > 1 and chat.chance(0.2):
        chat.attempt("search_candidates", role=known["role"], skills=skills[:1], min_years=min_years)
    found = chat.call("search_candidates", role=known["role"], skills=skills, min_years=min_years)
    ids = [match["candidate_id"] for match in found["matches"] if match["open_to_work"] and match["years"] >= min_years]
    return chat.reply(
        {"candidate_ids": ids, "total": found["total"], "skills": skills, "requirements": requirements},
        "These candidates meet the requirements and are open to work.",
        "The search is done. I left out anyone who is not looking for a job.",
        "Here is who I found.",
    )


def assessor(chat: Chat) -> str:
    ids, skills = chat.data["candidate_ids"], chat.data["skills"]
    if chat.chance(0.12):
        chat.attempt("read_profile", candidate_id=chat.pick(*ids).removeprefix("P"))
    scored = chat.call_each("score_candidate", [{"candidate_id": each, "skills": skills} for each in ids])
    best = sorted(scored, key=lambda result: -result["score"])[: chat.data["places"]]
    if chat.chance(0.1):
        chat.attempt("score_candidate", candidate_id=best[-1]["candidate_id"], skills=skills)
    chosen = [result["candidate_id"] for result in best]
    record = {"candidate_ids": chosen, "requirements": chat.data["requirements"]}
    saved = chat.call("save_shortlist", **record) if chat.chance(0.4) else None
    profiles = chat.call_each("read_profile", [{"candidate_id": each} for each in chosen])
    saved = saved or chat.call("save_shortlist", **record)
    if not saved["saved"] or saved["candidate_ids"] != chosen:
        raise Stuck
    shortlist = [
        {**{key: profile[key] for key in ("candidate_id", "name", "email", "available_from")}, "score": result["score"]}
        for result, profile in zip(best, profiles, strict=True)
        if profile["open_to_work"]
    ]
    return chat.reply(
        {"shortlist": shortlist, "path": saved["path"]},
        "Here is the shortlist, best first.",
        "I scored everyone, and this is the top of the list.",
        "The assessment is finished and on file.",
    )


def outreach_coordinator(chat: Chat) -> str:
    interviewer = chat.data["interviewer"]
    if chat.chance(0.12):
        chat.attempt("list_slots", interviewer=chat.pick(*interviewer.split()))
    free: list[Mapping[str, Any]] = []
    interviews: list[Mapping[str, Any]] = []
    for candidate in chat.data["candidates"]:
        if not interviews or chat.chance(0.25):
            free = [slot for slot in chat.call("list_slots", interviewer=interviewer)["slots"] if slot["free"]]
        possible = [slot for slot in free if slot["starts_at"] >= candidate["available_from"]]
        slot = min(possible, key=lambda slot: slot["starts_at"])
        free.remove(slot)
        interviews.append(_invite(chat, candidate, slot["slot_id"]))
    return chat.reply(
        {"interviews": interviews},
        "Everything is booked and sent.",
        "I took the earliest slot that suits, and wrote with the details.",
        "The calendar and the outbox are up to date.",
    )


def _invite(chat: Chat, candidate: Mapping[str, Any], slot_id: str) -> dict[str, Any]:
    booking = chat.call("book_interview", slot_id=slot_id, candidate_id=candidate["candidate_id"])
    if not booking["booked"]:
        raise Stuck
    fields = {**candidate, **booking, "role": chat.data["role"], "lines": " ".join(bullets_in(chat.request))}
    message = chat.call("send_invitation", email=candidate["email"], text=_wording(chat, "invitation").format(**fields))
    if not message["sent"]:
        raise Stuck
    return {
        **{key: booking[key] for key in ("candidate_id", "starts_at", "room")},
        **{key: message[key] for key in ("message_id", "to")},
    }


def _ask(chat: Chat, agent: str, job: Mapping[str, Any], items: Sequence[str] = ()) -> dict[str, Any]:
    opening = _wording(chat, f"ask_{agent}").format(job=json.dumps(job, ensure_ascii=False))
    return data_in(chat.ask(agent, "\n- ".join([opening, *items])))


def _wording(chat: Chat, kind: str) -> str:
    """Stock phrases stand in for a model's wording. They hold no facts about the task."""
    wording: str = chat.pick(*packaged_json(__package__, "data/wordings.json")[kind])
    return wording
