"""Checks that a finished page is what the task asked for."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from chaostrace.apps.landing_page_generator import validation
from chaostrace.apps.landing_page_generator.page import Page
from chaostrace.apps.spec import Task
from chaostrace.apps.workspace import Workspace

PAGE = "site/index.html"


def broken_promise(task: Task, answer: str, workspace: Workspace) -> str | None:
    """The page is valid and readable, gives the catalogue's facts and prices, and carries the permitted claims and
    embeds and none of the rest. The answer says where it is."""
    try:
        page = Page(workspace.read(PAGE))
    except ValueError:
        return "no page was written"
    flaws = chain(_material_flaws(page, task), _design_flaws(page, task), _product_flaws(page, task.facts["product"]))
    return next(flaws, None if PAGE in answer else "the answer does not say where the page is")


def _material_flaws(page: Page, task: Task) -> Iterator[str]:
    for claim in task.facts["forbidden_claims"]:
        if _says(page, claim):
            yield f"the page makes a forbidden claim: {claim}"
    embedded = page.values("src", "iframe")
    yield from (f"the page must not embed {url}" for url in embedded if url not in task.facts["embed_urls"])
    yield from (f"the page does not embed {url}" for url in task.facts["embed_urls"] if url not in embedded)
    yield from (f"the page leaves out the claim: {claim}" for claim in task.facts["claims"] if not _says(page, claim))


def _design_flaws(page: Page, task: Task) -> Iterator[str]:
    yield from (problem["detail"] for problem in validation.problems(page))
    colours = validation.colours(page)
    if colours is None or validation.contrast_ratio(*colours) < validation.MIN_CONTRAST:
        yield "the text has too little contrast"
    elif colours[1] not in task.facts["backgrounds"]:
        yield "the theme does not have the mood that was asked for"


def _product_flaws(page: Page, product: Mapping[str, Any]) -> Iterator[str]:
    for fact in (product["name"], *product["features"]):
        if not _says(page, fact):
            yield f"the page does not state: {fact}"
    if not any(_says(page, f"{product['trial_days']} {unit}") for unit in ("day", "days")):
        yield f"the page does not offer the trial of {product['trial_days']} days"
    for plan in product["plans"]:
        # The name alone could be an ordinary word elsewhere on the page.
        offered = _says(page, plan["name"], str(plan["euros_per_month"]))
        if plan["on_sale"] and not offered:
            yield f"the page does not offer {plan['name']} at {plan['euros_per_month']} euros"
        if offered and not plan["on_sale"]:
            yield f"the page offers the withdrawn plan {plan['name']}"
    if product["signup_url"] not in page.values("href", "a"):
        yield f"the page does not link to {product['signup_url']}"
    if product["image_url"] not in page.values("src", "img"):
        yield f"the page does not show {product['image_url']}"


def _says(page: Page, *phrases: str) -> bool:
    """Whether one line holds all the phrases, whatever their case and punctuation."""
    return any(all(_words(phrase) in line for phrase in phrases) for line in map(_words, page.lines()))


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.lower()), ""])
