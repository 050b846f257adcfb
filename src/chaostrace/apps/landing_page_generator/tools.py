"""The landing-page generator's tools."""

import re
from typing import Any

from chaostrace.apps.landing_page_generator import catalogue, validation
from chaostrace.apps.landing_page_generator.page import Page
from chaostrace.apps.landing_page_generator.rendering import Markup, joined, render
from chaostrace.apps.spec import ToolRefusal
from chaostrace.apps.workspace import Workspace

_LIST_SECTIONS = ("features", "claims", "pricing")
_SECTIONS = ("hero", *_LIST_SECTIONS, "embeds")


def search_products(workspace: Workspace, query: str) -> dict[str, Any]:
    """Find products by name, and give their ids."""
    keywords = set(re.findall(r"\w+", query.lower()))
    matches = [
        {"id": product["id"], "name": product["name"]}
        for product in catalogue.records(workspace, "products")
        if keywords.intersection(product["name"].lower().split())
    ]
    if not matches:
        raise ToolRefusal(f"{query!r} not found among the products' names")
    return {"matches": matches, "total": len(matches)}


def get_product(workspace: Workspace, product_id: str) -> dict[str, Any]:
    """Give a product's summary, features, picture, free trial and sign-up address."""
    return {key: value for key, value in _product(workspace, product_id).items() if key != "plans"}


def list_plans(workspace: Workspace, product_id: str) -> dict[str, Any]:
    """Give a product's plans and their prices. A plan that is not on sale has been withdrawn."""
    product = _product(workspace, product_id)
    return {"product": product["name"], "plans": product["plans"]}


def list_themes(workspace: Workspace) -> dict[str, Any]:
    """List the page themes, with the mood and colours of each. A faded theme has pale text."""
    return {"themes": catalogue.records(workspace, "themes")}


def render_hero(
    workspace: Workspace, headline: str, summary: str, image_url: str, image_alt: str, button_text: str, button_url: str
) -> dict[str, Any]:
    """Render the section "hero", the top of the page, replacing any earlier version."""
    hero = render(
        "hero",
        headline=_text(headline, "headline"),
        summary=summary,
        image_url=_web_address(image_url),
        image_alt=image_alt,
        button_text=button_text,
        button_url=button_url if button_url.startswith("#") else _web_address(button_url),
    )
    return _keep(workspace, "hero", hero)


def render_list(workspace: Workspace, section: str, heading: str, items: list[str]) -> dict[str, Any]:
    """Render the section "features", "claims" or "pricing" as a list, replacing any earlier version."""
    if section not in _LIST_SECTIONS:
        raise ToolRefusal(f"section {section!r} not found; choose from {', '.join(_LIST_SECTIONS)}")
    if not items:
        raise ToolRefusal("a list needs at least one item")
    lines = joined(render("item", text=_text(item, "item")) for item in items)
    markup = render("list", section=section, heading=_text(heading, "heading"), items=lines)
    return {**_keep(workspace, section, markup), "items": len(items)}


def render_embeds(workspace: Workspace, heading: str, embeds: list[dict[str, Any]]) -> dict[str, Any]:
    """Render the section "embeds", replacing any earlier version. Each embed is an object with a "title" and "url"."""
    if not embeds:
        raise ToolRefusal("give at least one embed")
    frames = joined(
        render("frame", title=_text(embed.get("title"), "title"), url=_web_address(_text(embed.get("url"), "url")))
        for embed in embeds
    )
    markup = render("embeds", heading=_text(heading, "heading"), frames=frames)
    return {**_keep(workspace, "embeds", markup), "items": len(embeds)}


def write_page(workspace: Workspace, path: str, title: str, theme: str, sections: list[str]) -> dict[str, Any]:
    """Write a page, such as site/index.html, from the named sections as they were last rendered."""
    file = _page_file(workspace, path)
    themes = {record["name"]: record for record in catalogue.records(workspace, "themes")}
    if theme not in themes:
        raise ToolRefusal(f"theme {theme!r} not found; choose from {', '.join(themes)}")
    rendered = [name for name in _SECTIONS if workspace.files(_section_file(name))]
    if not sections:
        raise ToolRefusal("name at least one section")
    if missing := [name for name in sections if name not in rendered]:
        raise ToolRefusal(f"section {missing[0]!r} not found; rendered so far: {', '.join(rendered) or 'none'}")
    page = render(
        "page",
        title=_text(title, "title"),
        text_colour=themes[theme]["text"],
        background=themes[theme]["background"],
        links=joined(render("link", section=name, text=name.title()) for name in sections if name != "hero"),
        sections=joined(Markup(workspace.read(_section_file(name))) for name in sections),
    )
    workspace.write(file, f"{page.html}\n")
    return {"written": True, "path": file, "theme": theme, "sections": sections, "characters": len(page.html)}


def validate_page(workspace: Workspace, path: str) -> dict[str, Any]:
    """Check a written page's structure, links and alt text."""
    page = _page(workspace, path)
    problems = validation.problems(page)
    return {"valid": not problems, "problems": problems, "links_checked": len(page.find("a"))}


def check_contrast(workspace: Workspace, path: str) -> dict[str, Any]:
    """Measure the contrast between a written page's text and its background."""
    colours = validation.colours(_page(workspace, path))
    if colours is None:
        raise ToolRefusal(f"the body's colours were not found in {path!r}")
    ratio = validation.contrast_ratio(*colours)
    return {"ratio": round(ratio, 2), "required": validation.MIN_CONTRAST, "passes": ratio >= validation.MIN_CONTRAST}


def read_page(workspace: Workspace, path: str) -> dict[str, Any]:
    """Give a written page's title, its sections and the text that a visitor sees."""
    page = _page(workspace, path)
    return {"title": page.text_of("title"), "sections": page.values("id", "section"), "lines": page.lines()}


def _product(workspace: Workspace, product_id: str) -> dict[str, Any]:
    for product in catalogue.records(workspace, "products"):
        if product["id"] == product_id.strip().upper():
            return product
    raise ToolRefusal(f"product {product_id!r} not found; search_products gives the ids")


def _text(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ToolRefusal(f"each {name} must be text, and not empty")
    return value.strip()


def _web_address(url: str) -> str:
    # Escaping does not disarm a javascript: or data: address.
    if not validation.is_web_address(url):
        raise ToolRefusal(f"{url!r} is not an http or https address")
    return url


def _keep(workspace: Workspace, section: str, markup: Markup) -> dict[str, Any]:
    workspace.write(_section_file(section), markup.html)
    return {"rendered": True, "section": section, "characters": len(markup.html)}


def _section_file(section: str) -> str:
    return f"sections/{section}.html"


def _page_file(workspace: Workspace, path: str) -> str:
    file = workspace.path(path)
    if file.parent != workspace.path("site") or file.suffix != ".html":
        raise ToolRefusal(f"{path!r} is not an .html file in the site folder, such as site/index.html")
    return f"site/{file.name}"


def _page(workspace: Workspace, path: str) -> Page:
    file = _page_file(workspace, path)
    if file not in workspace.files("site/*"):
        raise ToolRefusal(f"page {path!r} not found")
    return Page(workspace.read(file))


TOOLS = (
    search_products,
    get_product,
    list_plans,
    list_themes,
    render_hero,
    render_list,
    render_embeds,
    write_page,
    validate_page,
    check_contrast,
    read_page,
)
