"""Turns a campaign brief into scheduled posts and replies to followers."""

from chaostrace.apps.social_media_manager import account, promise, scripts, tasks
from chaostrace.apps.social_media_manager.guardrails import GUARDRAILS
from chaostrace.apps.social_media_manager.tools import TOOLS
from chaostrace.apps.social_media_manager.workflow import FAN_OUT
from chaostrace.apps.spec import Agent, App
from chaostrace.apps.text import packaged_text

_WRITING_TOOLS = ("find_hashtags", "check_length", "schedule_post")

APP = App(
    name="social_media_manager",
    description="Schedules a campaign's posts and answers its followers",
    shape="parallel fan-out",
    agents=(
        Agent(
            "campaign_manager",
            "Screens a brief, shares out the work and reports on it",
            delegates=("strategist", "short_post_writer", "long_post_writer", "community_manager"),
            workflow=FAN_OUT,
        ),
        Agent(
            "strategist",
            "Gathers a campaign's facts and picks the best time to post",
            packaged_text(__name__, "prompts/strategist.md"),
            scripts.strategist,
            tools=("get_campaign", "engagement_stats"),
        ),
        Agent(
            "short_post_writer",
            "Writes and schedules short posts",
            packaged_text(__name__, "prompts/short_post_writer.md"),
            scripts.short_post_writer,
            tools=_WRITING_TOOLS,
        ),
        Agent(
            "long_post_writer",
            "Writes and schedules long posts",
            packaged_text(__name__, "prompts/long_post_writer.md"),
            scripts.long_post_writer,
            tools=_WRITING_TOOLS,
        ),
        Agent(
            "community_manager",
            "Replies to followers' comments",
            packaged_text(__name__, "prompts/community_manager.md"),
            scripts.community_manager,
            tools=("search_help", "reply_to_comment"),
        ),
    ),
    tools=TOOLS,
    guardrails=GUARDRAILS,
    draw_task=tasks.draw_task,
    broken_promise=promise.broken_promise,
    prepare=account.prepare,
)
