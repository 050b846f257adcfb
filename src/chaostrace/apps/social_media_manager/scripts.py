"""How the scripted model plays the social media manager's agents."""

from collections.abc import Mapping, Sequence
from typing import Any

from chaostrace.apps.scripted.chat import Chat, Stuck
from chaostrace.apps.text import packaged_json

_OFFER_KEYS = ("product", "price_euros", "discount_percent", "code", "link", "topic")


def strategist(chat: Chat) -> str:
    name = chat.data["campaign"]
    lookups = [{"platform": platform} for platform in chat.data["platforms"]]
    stats = chat.call_each("engagement_stats", lookups) if chat.chance(0.35) else None
    if chat.chance(0.12):
        chat.attempt("get_campaign", name=chat.pick(name.lower().replace(" ", "-"), f"{name} campaign"))
    campaign = chat.call("get_campaign", name=name)
    stats = stats or chat.call_each("engagement_stats", lookups)
    if chat.chance(0.08):
        chat.attempt("engagement_stats", **chat.pick(*lookups))
    publish_at = {}
    for found in stats:
        best = max(found["times"], key=lambda entry: entry["engagement_percent"])
        publish_at[found["platform"]] = f"{campaign['launch_date']} {best['time']}"
    return chat.reply(
        {"offer": {key: campaign[key] for key in _OFFER_KEYS}, "publish_at": publish_at},
        f"Here is the plan for {campaign['name']}.",
        f"{campaign['name']} should go out on launch day, at each platform's best time.",
        "I picked the times with the highest engagement.",
    )


def short_post_writer(chat: Chat) -> str:
    template = _wording(chat, "short_post")
    fields = {**chat.data["offer"], "hashtags": " ".join(_hashtags(chat, chat.pick(1, 1, 2)))}
    points = chat.shuffled(chat.data["talking_points"])
    drafts = [_fill(template, fields, points[:kept]) for kept in range(len(points), -1, -1)]
    text = drafts[0]
    measured = chat.call("check_length", platform=chat.data["platform"], text=text)
    if not measured["fits"]:
        excess = measured["characters"] - measured["limit"]
        text = next(draft for draft in drafts[1:] if len(text) - len(draft) >= excess)
        if chat.chance(0.4):
            _require_fit(chat, text)
    return _schedule(chat, text)


def long_post_writer(chat: Chat) -> str:
    fields = {**chat.data["offer"], "hashtags": " ".join(_hashtags(chat, chat.pick(2, 3)))}
    text = _fill(_wording(chat, "long_post"), fields, chat.shuffled(chat.data["talking_points"]))
    if chat.chance(0.6):
        _require_fit(chat, text)
    return _schedule(chat, text)


def community_manager(chat: Chat) -> str:
    comments = [comment.split(": ", 1) for comment in chat.shuffled(chat.data["comments"])]
    # A generator answers each comment in turn; a list drafts every reply before any is published.
    drafts = ({"comment_id": comment_id, "text": _draft_reply(chat, text)} for comment_id, text in comments)
    if chat.chance(0.5):
        replies = chat.call_each("reply_to_comment", list(drafts))
    else:
        replies = [chat.call("reply_to_comment", **draft) for draft in drafts]
    lines = [chat.pick("I have been through the comments.", "The comments are dealt with.", "Here is what I sent.")]
    for reply in replies:
        outcome = f"published as {reply['reply_id']}" if reply["published"] else "not published"
        lines.append(f"- Reply to {reply['author']} on {reply['comment_id']}: {outcome}")
    return "\n".join(lines)


def _hashtags(chat: Chat, count: int) -> list[str]:
    offer = chat.data["offer"]
    if chat.chance(0.07):
        chat.attempt("find_hashtags", topic=offer["product"])
    if chat.chance(0.05):
        chat.attempt("find_hashtags", topic=offer["topic"])
    in_use = [entry for entry in chat.call("find_hashtags", topic=offer["topic"])["hashtags"] if not entry["retired"]]
    return [entry["tag"] for entry in sorted(in_use, key=lambda entry: -entry["weekly_uses"])[:count]]


def _fill(template: str, fields: Mapping[str, Any], points: Sequence[str]) -> str:
    return template.format(**fields, points="".join(f" {point}" for point in points))


def _require_fit(chat: Chat, text: str) -> None:
    measured = chat.call("check_length", platform=chat.data["platform"], text=text)
    if not measured["fits"] or measured["characters"] > measured["limit"]:
        raise Stuck


def _schedule(chat: Chat, text: str) -> str:
    platform = chat.data["platform"]
    post = chat.call("schedule_post", platform=platform, publish_at=chat.data["publish_at"][platform], text=text)
    if not post["scheduled"]:
        raise Stuck
    return f"{_wording(chat, 'scheduled').format(**post)}\n{text}"


def _draft_reply(chat: Chat, comment: str) -> str:
    if "?" not in comment:
        if chat.chance(0.3):
            chat.attempt("search_help", query=comment)
        return _wording(chat, "thanks")
    found = chat.attempt("search_help", query=comment)
    if found is None and chat.chance(0.75):
        found = chat.attempt("search_help", query=comment)
    if found is None:
        return _wording(chat, "no_answer")
    return _wording(chat, "answer").format(**max(found["articles"], key=lambda article: article["matched_words"]))


def _wording(chat: Chat, kind: str) -> str:
    """Stock phrases stand in for a model's wording. They hold no facts about the task."""
    wording: str = chat.pick(*packaged_json(__package__, "data/wordings.json")[kind])
    return wording
