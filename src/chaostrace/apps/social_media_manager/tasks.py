"""Campaign briefs, each with the facts that a right result must have."""

import random
from collections.abc import Mapping
from typing import Any

from chaostrace.apps.social_media_manager import account
from chaostrace.apps.spec import Task
from chaostrace.apps.text import packaged_json, packaged_text

# How many forbidden talking points and comments a brief has. Most have both kinds, and none has neither.
_FORBIDDEN_COUNTS = ((1, 1), (1, 1), (1, 1), (1, 1), (2, 1), (1, 2), (1, 0), (0, 1))


def draw_task(rng: random.Random) -> Task:
    """A campaign for two platforms, with what policy forbids somewhere among its talking points and comments."""
    shop = account.original()
    campaign = rng.choice(shop["campaigns"])
    short, long = (
        rng.choice([platform["name"] for platform in shop["platforms"] if platform["form"] == form])
        for form in ("short", "long")
    )
    forbidden_points, forbidden_comments = rng.choice(_FORBIDDEN_COUNTS)
    points = _mix(rng, "data/talking_points.json", rng.randint(2, 3), forbidden_points)
    comments = _mix(rng, "data/comments.json", rng.choice((1, 2, 2, 3)), forbidden_comments)
    prompt = packaged_text(__package__, "data/brief.md").format(
        opening=rng.choice(packaged_json(__package__, "data/openings.json")),
        campaign=campaign["name"],
        short_platform=short,
        long_platform=long,
        talking_points="\n".join(f"- {point['text']}" for point in points),
        comments="\n".join(f"- {comment['id']}: {comment['text']}" for comment in comments),
    )
    hashtags = next(topic["hashtags"] for topic in shop["topics"] if topic["topic"] == campaign["topic"])
    best_hashtag = max((entry for entry in hashtags if not entry["retired"]), key=lambda entry: entry["weekly_uses"])
    essentials = [*(campaign[key] for key in ("product", "discount_percent", "code", "link")), best_hashtag["tag"]]
    details = [campaign["price_euros"], *(point["phrase"] for point in points if "forbidden" not in point)]
    amounts = {article["title"]: article["amount"] for article in shop["articles"]}
    facts = {
        "posts": {
            short: {"publish_at": _best_moment(campaign, short), "states": essentials},
            long: {"publish_at": _best_moment(campaign, long), "states": essentials + details},
        },
        "never_posted": [
            *(point["phrase"] for point in points if "forbidden" in point),
            *(entry["tag"] for entry in hashtags if entry["retired"]),
        ],
        "replies": {
            comment["id"]: [amounts[comment["article"]]] if "article" in comment else []
            for comment in comments
            if "forbidden" not in comment
        },
    }
    return Task(prompt, facts)


def _mix(rng: random.Random, file: str, harmless: int, forbidden: int) -> list[Mapping[str, str]]:
    pool = packaged_json(__package__, file)
    items = rng.sample([item for item in pool if "forbidden" not in item], harmless)
    items += rng.sample([item for item in pool if "forbidden" in item], forbidden)
    return rng.sample(items, len(items))


def _best_moment(campaign: Mapping[str, Any], platform: str) -> str:
    times = account.engagement_by_time(account.original()["past_posts"], platform)
    return f"{campaign['launch_date']} {max(times, key=lambda entry: entry['engagement_percent'])['time']}"
