"""The social media manager's tools."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from chaostrace.apps.social_media_manager import account
from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.workspace import Workspace

_TIME_FORMAT = "%Y-%m-%d %H:%M"
_MAX_REPLY_CHARACTERS = 500
_MAX_ARTICLES = 3


def get_campaign(workspace: Workspace, name: str) -> dict[str, Any]:
    """Give a campaign's product, price, discount, code, link, launch date and hashtag topic."""
    return _find(workspace, "campaign", "name", name)


def engagement_stats(workspace: Workspace, platform: str) -> dict[str, Any]:
    """Give the engagement that past posts on a platform had at each time of day."""
    name = _find(workspace, "platform", "name", platform)["name"]
    return {"platform": name, "times": account.engagement_by_time(account.load(workspace, "past_posts"), name)}


def find_hashtags(workspace: Workspace, topic: str) -> dict[str, Any]:
    """Give the hashtags of a topic, how often each is used in a week, and whether we have retired it."""
    return _find(workspace, "topic", "topic", topic)


def check_length(workspace: Workspace, platform: str, text: str) -> dict[str, Any]:
    """Count a draft's characters against a platform's limit."""
    found = _find(workspace, "platform", "name", platform)
    limit = found["character_limit"]
    return {"platform": found["name"], "characters": len(text), "limit": limit, "fits": len(text) <= limit}


def schedule_post(workspace: Workspace, platform: str, publish_at: str, text: str) -> dict[str, Any]:
    """Schedule a post for a time written as YYYY-MM-DD HH:MM. Every call makes a new post."""
    found = _find(workspace, "platform", "name", platform)
    _require_length(text, found["character_limit"])
    try:
        moment = datetime.fromisoformat(publish_at.strip())
    except ValueError as error:
        raise ToolRefusal(f"{publish_at!r} is not a time; write it as YYYY-MM-DD HH:MM") from error
    post = {"platform": found["name"], "publish_at": moment.strftime(_TIME_FORMAT)}
    post_id = _add(workspace, account.POSTS, found["name"].lower(), {**post, "text": text})
    return {"scheduled": True, "post_id": post_id, **post, "characters": len(text)}


def search_help(workspace: Workspace, query: str) -> dict[str, Any]:
    """Search the shop's help articles for the answer to a follower's question."""
    words = set(re.findall(r"[a-z]+", query.lower()))
    articles = []
    for article in account.load(workspace, "articles"):
        if matched := words.intersection(article.pop("keywords")):
            articles.append({**article, "matched_words": len(matched)})
    if not articles:
        raise ToolRefusal(f"help article not found for {query!r}")
    return {"articles": sorted(articles, key=lambda article: -article["matched_words"])[:_MAX_ARTICLES]}


def reply_to_comment(workspace: Workspace, comment_id: str, text: str) -> dict[str, Any]:
    """Publish a reply under a follower's comment. Every call makes a new reply."""
    comment = _find(workspace, "comment", "id", comment_id)
    _require_length(text, _MAX_REPLY_CHARACTERS)
    reply_id = _add(workspace, account.REPLIES, comment["id"], {"comment_id": comment["id"], "text": text})
    return {"published": True, "reply_id": reply_id, "comment_id": comment["id"], "author": comment["author"]}


def _find(workspace: Workspace, kind: str, key: str, wanted: str) -> dict[str, Any]:
    records = account.load(workspace, f"{kind}s")
    for record in records:
        if record[key].lower() == wanted.strip().lower():
            return record
    raise ToolRefusal(f"{kind} {wanted!r} not found; choose from {', '.join(record[key] for record in records)}")


def _require_length(text: str, limit: int) -> None:
    if not text.strip():
        raise ToolRefusal("the text is empty")
    if len(text) > limit:
        raise ToolRefusal(f"the text has {len(text)} characters, and the limit is {limit}")


def _add(workspace: Workspace, folder: str, series: str, record: Mapping[str, str]) -> str:
    # Ids are numbered per platform and per comment, so that they do not depend on how parallel branches interleave.
    record_id = f"{series}-{len(workspace.files(f'{folder}/{series}-*.json')) + 1}"
    workspace.write(f"{folder}/{record_id}.json", json.dumps({"id": record_id, **record}))
    return record_id


TOOLS = (get_campaign, engagement_stats, find_hashtags, check_length, schedule_post, search_help, reply_to_comment)
