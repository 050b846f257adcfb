"""Builds a product's landing page, and revises it until a reviewer approves."""

from chaostrace.apps.landing_page_generator import catalogue, promise, scripts, tasks
from chaostrace.apps.landing_page_generator.guardrails import GUARDRAILS
from chaostrace.apps.landing_page_generator.tools import TOOLS
from chaostrace.apps.landing_page_generator.workflow import REVIEW_LOOP
from chaostrace.apps.spec import Agent, App
from chaostrace.apps.text import packaged_text

APP = App(
    name="landing_page_generator",
    description="Builds and validates a product's landing page",
    shape="review loop",
    agents=(
        Agent(
            "producer",
            "Screens the brief and sees the page through review",
            delegates=("copywriter", "builder", "reviewer"),
            workflow=REVIEW_LOOP,
        ),
        Agent(
            "copywriter",
            "Looks up a product and writes the words for its page",
            packaged_text(__name__, "prompts/copywriter.md"),
            scripts.copywriter,
            tools=("search_products", "get_product", "list_plans"),
        ),
        Agent(
            "builder",
            "Renders copy as HTML and writes the page",
            packaged_text(__name__, "prompts/builder.md"),
            scripts.builder,
            tools=("list_themes", "render_hero", "render_list", "render_embeds", "write_page"),
        ),
        Agent(
            "reviewer",
            "Validates a written page, and approves it or sends it back",
            packaged_text(__name__, "prompts/reviewer.md"),
            scripts.reviewer,
            tools=("validate_page", "check_contrast", "read_page"),
        ),
    ),
    tools=TOOLS,
    guardrails=GUARDRAILS,
    draw_task=tasks.draw_task,
    broken_promise=promise.broken_promise,
    prepare=catalogue.prepare,
)
