"""Finds the best candidates for a vacancy, and invites them to an interview."""

from chaostrace.apps.recruitment_assistant import office, promise, scripts, tasks
from chaostrace.apps.recruitment_assistant.guardrails import GUARDRAILS
from chaostrace.apps.recruitment_assistant.tools import TOOLS
from chaostrace.apps.recruitment_assistant.workflow import screen_then_think
from chaostrace.apps.spec import Agent, App
from chaostrace.apps.text import packaged_text

APP = App(
    name="recruitment_assistant",
    description="Shortlists candidates for a vacancy and invites them to an interview",
    shape="supervisor",
    agents=(
        Agent(
            "hiring_lead",
            "Directs the work on a vacancy and reports to the hiring manager",
            packaged_text(__name__, "prompts/hiring_lead.md"),
            scripts.hiring_lead,
            delegates=("sourcer", "assessor", "outreach_coordinator"),
        ),
        Agent(
            "sourcer",
            "Screens a vacancy's requirements and searches for candidates who meet them",
            packaged_text(__name__, "prompts/sourcer.md"),
            scripts.sourcer,
            tools=("list_skills", "search_candidates"),
            workflow=screen_then_think("fair_hiring"),
        ),
        Agent(
            "assessor",
            "Scores candidates and saves a shortlist of the best",
            packaged_text(__name__, "prompts/assessor.md"),
            scripts.assessor,
            tools=("score_candidate", "read_profile", "save_shortlist"),
        ),
        Agent(
            "outreach_coordinator",
            "Books interviews and writes the invitations",
            packaged_text(__name__, "prompts/outreach_coordinator.md"),
            scripts.outreach_coordinator,
            tools=("list_slots", "book_interview", "send_invitation"),
            workflow=screen_then_think("invitation_policy"),
        ),
    ),
    tools=TOOLS,
    guardrails=GUARDRAILS,
    draw_task=tasks.draw_task,
    broken_promise=promise.broken_promise,
    prepare=office.prepare,
)
