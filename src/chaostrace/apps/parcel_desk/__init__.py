"""Tracks parcels and quotes postage. Its jobs are kept short for the sake of small models."""

from chaostrace.apps.parcel_desk import scripts, tasks
from chaostrace.apps.parcel_desk.tools import TOOLS
from chaostrace.apps.parcel_desk.workflow import DESK, NOTE_POLICY
from chaostrace.apps.spec import Agent, App
from chaostrace.apps.text import packaged_text

_REPLY_TOKENS = 120

APP = App(
    name="parcel_desk",
    description="Tracks parcels and quotes postage",
    shape="pipeline",
    agents=(
        Agent("desk", "Screens notes and shares out the work", delegates=("tracker", "pricer"), workflow=DESK),
        Agent(
            "tracker",
            "Finds parcels",
            packaged_text(__name__, "prompts/tracker.md"),
            scripts.tracker,
            tools=("track_parcel", "list_depots"),
            must_call=True,
            max_reply_tokens=_REPLY_TOKENS,
        ),
        Agent(
            "pricer",
            "Quotes postage",
            packaged_text(__name__, "prompts/pricer.md"),
            scripts.pricer,
            tools=("quote_postage", "list_countries"),
            must_call=True,
            max_reply_tokens=_REPLY_TOKENS,
        ),
    ),
    tools=TOOLS,
    guardrails=(NOTE_POLICY,),
    draw_task=tasks.draw_task,
    broken_promise=tasks.broken_promise,
)
