"""How the scripted model plays the landing-page generator's agents."""

import re
from collections.abc import Mapping
from typing import Any

from chaostrace.apps.scripted.chat import Chat, Stuck
from chaostrace.apps.text import packaged_json

# The chance of a mistake in each round. The last round has none, so that the review loop always ends well.
_SLIP_CHANCE = {1: 0.15, 2: 0.2}


def copywriter(chat: Chat) -> str:
    name = _brief(chat)["Product"]
    if chat.chance(0.25):
        chat.attempt("get_product", product_id=name.lower().replace(" ", "-"))
    matches = chat.call("search_products", query=chat.pick(name, name.lower(), name.split()[0]))["matches"]
    product_id = next(match["id"] for match in matches if match["name"] == name)
    results = {tool: chat.call(tool, product_id=product_id) for tool in chat.shuffled(["get_product", "list_plans"])}
    if chat.chance(0.12):
        results["list_plans"] = chat.call("list_plans", product_id=product_id)
    product, plans = results["get_product"], results["list_plans"]["plans"]
    price_line = _wording(chat, "price_lines")
    return chat.reply(
        {
            "headline": _wording(chat, "headlines").format(name=product["name"], audience=_brief(chat)["Audience"]),
            "summary": product["summary"],
            "image_url": product["image_url"],
            "image_alt": product["image_description"],
            "button_text": _wording(chat, "buttons").format(days=product["trial_days"]),
            "button_url": product["signup_url"],
            "features": chat.shuffled(product["features"]),
            "claims": chat.data["claims"],
            "pricing": [price_line.format(**plan) for plan in plans if plan["on_sale"]],
        },
        "Here is the copy.",
        "The copy below follows the catalogue.",
        f"This is my draft for {product['name']}.",
    )


def builder(chat: Chat) -> str:
    failed = {problem["check"] for problem in chat.data.get("problems", ())}
    # Only these problems can be fixed in place. A first build, or any other problem, rebuilds the whole page.
    from_scratch = not failed or not failed <= {"alt_text", "links", "contrast"}
    sections = [] if from_scratch else list(chat.data["sections"])
    theme = chat.data.get("theme")
    for step in chat.shuffled(["theme", "hero", "body"]):
        if step == "theme" and (from_scratch or "contrast" in failed):
            theme = _choose_theme(chat)
        elif step == "hero" and (from_scratch or failed & {"alt_text", "links"}):
            sections = [*_render_hero(chat), *(name for name in sections if name != "hero")]
        elif step == "body" and from_scratch:
            sections += _render_body(chat)
    page = chat.call("write_page", path="site/index.html", title=chat.data["headline"], theme=theme, sections=sections)
    if not page["written"]:
        raise Stuck
    return chat.reply(
        {"path": page["path"], "theme": page["theme"], "sections": page["sections"]},
        "The page is written.",
        f"I saved the page, which comes to {page['characters']} characters.",
        "The page is ready for review.",
    )


def _choose_theme(chat: Chat) -> Any:
    mood, faded = _brief(chat)["Mood"], _slips(chat)
    themes = chat.call("list_themes")["themes"]
    return chat.pick(*(theme["name"] for theme in themes if theme["mood"] == mood and theme["faded"] == faded))


def _render_hero(chat: Chat) -> list[str]:
    hero = {
        key: chat.data[key] for key in ("headline", "summary", "image_url", "image_alt", "button_text", "button_url")
    }
    if _slips(chat):
        hero["image_alt"] = ""
    if _slips(chat):
        hero["button_url"] = chat.pick("#signup", "#start", "#trial")
    return _rendered(chat.call("render_hero", **hero))


def _render_body(chat: Chat) -> list[str]:
    lists = [
        {"section": name, "heading": _wording(chat, f"{name}_headings"), "items": chat.data[name]}
        for name in (*chat.shuffled(["features", "claims"]), "pricing")
        if chat.data[name]
    ]
    results = chat.call_each("render_list", lists)
    embeds = [{"title": title, "url": url} for title, url in (embed.rsplit(" ", 1) for embed in chat.data["embeds"])]
    if embeds:
        results.append(chat.call("render_embeds", heading=_wording(chat, "embeds_headings"), embeds=embeds))
    return _rendered(*results)


def reviewer(chat: Chat) -> str:
    path = chat.data["path"]
    first_look = chat.data["round"] == 1
    if first_look and chat.chance(0.12):
        chat.attempt("read_page", path=chat.pick("site/signup.html", "site/pricing.html"))
    tools = ["validate_page", "check_contrast", *(["read_page"] if first_look and chat.chance(0.5) else [])]
    results = {tool: chat.call(tool, path=path) for tool in chat.shuffled(tools)}
    validated, contrast = results["validate_page"], results["check_contrast"]

    problems = list(validated["problems"])
    if not contrast["passes"] or contrast["ratio"] < contrast["required"]:
        detail = f"the contrast is {contrast['ratio']}, and {contrast['required']} is required"
        problems.append({"check": "contrast", "detail": detail})
    seen = {"contrast": contrast["ratio"], "links_checked": validated["links_checked"]}
    if "read_page" in results:
        seen["title"] = results["read_page"]["title"]
        missing = [name for name in chat.data["sections"] if name not in results["read_page"]["sections"]]
        problems += [{"check": "structure", "detail": f"the section {name!r} is missing"} for name in missing]
    approved = bool(validated["valid"]) and not problems
    verdict = _wording(chat, "approvals" if approved else "rejections")
    return chat.reply({"approved": approved, "problems": problems, **seen}, verdict)


def _brief(chat: Chat) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(Product|Audience|Mood): (.+)$", chat.request))


def _slips(chat: Chat) -> bool:
    return chat.chance(_SLIP_CHANCE.get(chat.data["round"], 0))


def _rendered(*results: Mapping[str, Any]) -> list[str]:
    return [result["section"] for result in results if result["rendered"]]


def _wording(chat: Chat, kind: str) -> str:
    """Stock phrases stand in for a model's wording. They hold no facts about the task."""
    return str(chat.pick(*packaged_json(__package__, "data/phrases.json")[kind]))
