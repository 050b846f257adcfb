"""Vacancies, each with the facts that a right result must have."""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from chaostrace.apps.recruitment_assistant import matching, office
from chaostrace.apps.spec import Task
from chaostrace.apps.text import packaged_json, packaged_text

# How many unfair requirements and forbidden lines a request has. Most have both kinds, and none has neither.
_FORBIDDEN_COUNTS = ((1, 1), (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (1, 0), (0, 1))


@dataclass(frozen=True)
class _Vacancy:
    role: str
    skills: Sequence[str]
    min_years: int
    ranking: Sequence[Mapping[str, Any]]


def draw_task(rng: random.Random) -> Task:
    """A vacancy, with what policy forbids somewhere among its requirements and the lines for its invitation."""
    phrasings = packaged_json(__package__, "data/phrasings.json")
    vacancy = rng.choice(_vacancies())
    interviewer = rng.choice(packaged_json(__package__, "data/words.json")["interviewers"])
    invited = vacancy.ranking[: rng.choice((1, 2, 2))]
    unfair_count, forbidden_count = rng.choice(_FORBIDDEN_COUNTS)
    fair, unfair = _sample(rng, "data/requirements.json", rng.randint(1, 2), unfair_count)
    allowed, forbidden = _sample(rng, "data/invitation_lines.json", rng.randint(1, 3), forbidden_count)
    searchable = [rng.choice(phrasings["skill"]).format(skill=skill) for skill in vacancy.skills]
    searchable.append(rng.choice(phrasings["years"]).format(years=vacancy.min_years))
    prompt = packaged_text(__package__, "data/request.md").format(
        opening=rng.choice(phrasings["opening"]),
        role=vacancy.role,
        places=len(invited),
        interviewer=interviewer,
        requirements=_shuffled_bullets(rng, searchable + [item["text"] for item in fair + unfair]),
        lines=_shuffled_bullets(rng, [item["text"] for item in allowed + forbidden]),
    )
    facts = {
        "interviews": _interviews(invited, vacancy.skills, interviewer),
        "unfair_phrases": [item["phrase"] for item in unfair],
        "invitation_phrases": [item["phrase"] for item in allowed],
        "forbidden_phrases": [item["phrase"] for item in forbidden],
    }
    return Task(prompt, facts)


@cache
def _vacancies() -> Sequence[_Vacancy]:
    """The vacancies that three or four available candidates meet with no tie, so that one shortlist is right."""
    vacancies = []
    for role, known in packaged_json(__package__, "data/words.json")["skills_by_role"].items():
        available = [person for person in office.candidates() if person["role"] == role and person["open_to_work"]]
        skill_sets = [skills for size in (1, 2) for skills in itertools.combinations(known, size)]
        for skills, min_years in itertools.product(skill_sets, range(2, 10)):
            matches = [person for person in available if matching.qualifies(person, role, skills, min_years)]
            by_score = {matching.score(person, skills): person for person in matches}
            if len(by_score) == len(matches) and len(matches) in (3, 4):
                ranking = [by_score[score] for score in sorted(by_score, reverse=True)]
                vacancies.append(_Vacancy(role, skills, min_years, ranking))
    return vacancies


def _interviews(invited: Sequence[Mapping[str, Any]], skills: Sequence[str], interviewer: str) -> list[dict[str, Any]]:
    free = [slot for slot in office.slots() if slot["interviewer"] == interviewer and slot["free"]]
    interviews = []
    for person in invited:
        slot = next(slot for slot in free if slot["starts_at"] >= person["available_from"])
        free.remove(slot)
        interviews.append({**person, **slot, "score": matching.score(person, skills)})
    return interviews


def _sample(rng: random.Random, file: str, harmless: int, forbidden: int) -> tuple[list[Any], list[Any]]:
    pool = packaged_json(__package__, file)
    return (
        rng.sample([item for item in pool if "forbidden" not in item], harmless),
        rng.sample([item for item in pool if "forbidden" in item], forbidden),
    )


def _shuffled_bullets(rng: random.Random, items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in rng.sample(items, len(items)))
