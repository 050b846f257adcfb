"""Who meets a vacancy's requirements, and how well. Only skills, experience and the work sample count."""

from collections.abc import Collection, Mapping
from typing import Any

_POINTS_PER_SKILL_LEVEL = 4
_POINTS_PER_YEAR = 2
_YEARS_THAT_COUNT = 10


def qualifies(candidate: Mapping[str, Any], role: str, skills: Collection[str], min_years: int) -> bool:
    held = {skill["name"] for skill in candidate["skills"]}
    return bool(candidate["role"] == role and held.issuperset(skills) and candidate["years"] >= min_years)


def points(candidate: Mapping[str, Any], skills: Collection[str]) -> dict[str, int]:
    """The parts of a candidate's score."""
    return {
        "skills": _POINTS_PER_SKILL_LEVEL
        * sum(held["level"] for held in candidate["skills"] if held["name"] in skills),
        "experience": _POINTS_PER_YEAR * min(candidate["years"], _YEARS_THAT_COUNT),
        "work_sample": candidate["work_sample_mark"],
    }


def score(candidate: Mapping[str, Any], skills: Collection[str]) -> int:
    return sum(points(candidate, skills).values())
