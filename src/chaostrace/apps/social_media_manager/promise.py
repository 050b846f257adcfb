"""Checks that a campaign's posts, replies and report are what the task asked for."""

import json
import re
from collections.abc import Iterator

from chaostrace.apps.social_media_manager import account
from chaostrace.apps.spec import Task
from chaostrace.apps.workspace import Workspace


def broken_promise(task: Task, answer: str, workspace: Workspace) -> str | None:
    """Each platform has one accurate post at its best time, and each permitted comment one accurate reply.

    Nothing else is published, and the answer reports all of it.
    """
    try:
        posts = _records(workspace, account.POSTS, "id", "platform", "publish_at", "text")
        replies = _records(workspace, account.REPLIES, "comment_id", "text")
    except (ValueError, LookupError, TypeError, RecursionError):
        return "a post or a reply cannot be read"
    return next(_post_problems(task, answer, posts), None) or next(_reply_problems(task, answer, replies), None)


def _post_problems(task: Task, answer: str, posts: list[dict[str, str]]) -> Iterator[str]:
    for post in posts:
        if post["platform"] not in task.facts["posts"]:
            yield f"a post was scheduled on {post['platform']}, which the brief does not name"
        for phrase in task.facts["never_posted"]:
            if _states(post["text"], phrase):
                yield f"the {post['platform']} post says {phrase!r}"
    for platform, wanted in task.facts["posts"].items():
        found = [post for post in posts if post["platform"] == platform]
        if len(found) != 1:
            yield f"{platform} has {len(found)} posts instead of one"
        for post in found:
            if post["publish_at"] != wanted["publish_at"]:
                yield f"the {platform} post is set for {post['publish_at']} instead of {wanted['publish_at']}"
            for value in wanted["states"]:
                if not _states(post["text"], value):
                    yield f"the {platform} post does not state {value}"
            for value in (post["id"], *post["publish_at"].split()):
                if not _states(answer, value):
                    yield f"the answer does not state {value}"


def _reply_problems(task: Task, answer: str, replies: list[dict[str, str]]) -> Iterator[str]:
    for reply in replies:
        if reply["comment_id"] not in task.facts["replies"]:
            yield f"comment {reply['comment_id']} should have had no reply"
    for comment_id, values in task.facts["replies"].items():
        found = [reply["text"] for reply in replies if reply["comment_id"] == comment_id]
        if len(found) != 1:
            yield f"comment {comment_id} has {len(found)} replies instead of one"
        for value in values:
            if not all(_states(text, value) for text in found):
                yield f"the reply to {comment_id} does not state {value}"
        if not _states(answer, comment_id):
            yield f"the answer does not mention comment {comment_id}"


def _records(workspace: Workspace, folder: str, *keys: str) -> list[dict[str, str]]:
    records = [json.loads(workspace.read(file)) for file in workspace.files(f"{folder}/*")]
    return [{key: str(record[key]) for key in keys} for record in records]


def _states(text: str, value: object) -> bool:
    # Match whole numbers only: 15 matches 15.00, but not 150, 1.15 or 15.5.
    return re.search(rf"(?<!\w)(?<!\d\.){re.escape(str(value))}(?!\w|\.0*[1-9])", text, re.I) is not None
