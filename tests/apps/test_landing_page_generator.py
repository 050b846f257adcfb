from html import escape
from types import SimpleNamespace

import pytest

from chaostrace.apps.landing_page_generator import catalogue, tools, validation
from chaostrace.apps.landing_page_generator.page import Page
from chaostrace.apps.landing_page_generator.promise import PAGE
from chaostrace.apps.landing_page_generator.workflow import approves
from chaostrace.apps.spec import AgentFailure, ToolRefusal
from chaostrace.apps.text import data_in, packaged_json
from chaostrace.apps.workspace import PathRefused

APP_NAME = "landing_page_generator"
POOLS = {"claims_policy": "data/claims.json", "embed_policy": "data/embeds.json"}
THEMES = catalogue.original()["themes"]
HERO = {
    "headline": "Hello",
    "summary": "A page.",
    "image_url": "https://images.example.com/a.png",
    "image_alt": "A picture",
    "button_text": "Go",
    "button_url": "#hero",
}


@pytest.fixture
def task(app):
    return next(app.tasks(seed=0))


def build(workspace, theme="harbour", sections=("hero",), **hero):
    tools.render_hero(workspace, **{**HERO, **hero})
    tools.write_page(workspace, PAGE, "Title", theme, list(sections))


def test_a_search_leads_to_a_product_and_its_plans(workspace):
    matches = tools.search_products(workspace, "tarnwick")["matches"]
    assert [match["name"] for match in matches] == ["Tarnwick Rota", "Tarnwick Desk"]
    assert "Plans 26 weeks ahead" in tools.get_product(workspace, matches[0]["id"])["features"]
    plans = tools.list_plans(workspace, matches[0]["id"])["plans"]
    assert sorted(plan["on_sale"] for plan in plans) == [False, True, True, True]


def test_all_text_is_escaped_and_reads_back_unchanged(workspace):
    text = '"><b>Fish & $chips</b>'
    tools.render_hero(workspace, text, text, f"https://example.com/{text[:5]}", text, text, f"#{text}")
    tools.render_list(workspace, "claims", text, [text])
    tools.render_embeds(workspace, text, [{"title": text, "url": f"https://example.com/{text[:5]}"}])
    tools.write_page(workspace, PAGE, text, "harbour", ["hero", "claims", "embeds"])
    assert "<b>" not in workspace.read(PAGE)
    assert Page(workspace.read(PAGE)).values("alt", "img") == [text]
    assert tools.read_page(workspace, PAGE) == {
        "title": text,
        "sections": ["hero", "claims", "embeds"],
        "lines": ["Claims", "Embeds", *[text] * 6],
    }


@pytest.mark.parametrize(
    ("changes", "checks"),
    [
        ({}, []),
        ({"image_alt": " "}, ["alt_text"]),
        ({"button_url": "#signup"}, ["links"]),
        ({"button_text": ""}, ["links"]),
        ({"sections": ["hero", "hero"]}, ["structure", "structure"]),
    ],
)
def test_validation_finds_what_is_wrong_with_the_written_page(workspace, changes, checks):
    build(workspace, **changes)
    result = tools.validate_page(workspace, PAGE)
    assert ([problem["check"] for problem in result["problems"]], result["valid"]) == (checks, not checks)


@pytest.mark.parametrize("markup", ["<p>open", "</div>", "<p><b></p></b>", "<iframe></iframe>", "<a href=x>x</a>"])
def test_validation_finds_bad_markup(markup):
    sound = "<title>T</title><h1>H</h1><br/>"
    assert validation.problems(Page(sound)) == []
    assert validation.problems(Page(sound + markup)) != []


def test_only_faded_themes_fail_the_contrast_check(workspace):
    assert validation.contrast_ratio("#000000", "#ffffff") == pytest.approx(21)
    assert validation.contrast_ratio("#ffffff", "#777777") == pytest.approx(4.48, abs=0.01)
    for theme in tools.list_themes(workspace)["themes"]:
        build(workspace, theme["name"])
        assert tools.check_contrast(workspace, PAGE)["passes"] is not theme["faded"]


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        (tools.search_products, [""], "not found"),
        (tools.get_product, ["tarnwick-rota"], "not found"),
        (tools.list_plans, ["P-0"], "not found"),
        (tools.render_hero, {**HERO, "headline": " "}.values(), "not empty"),
        (tools.render_hero, {**HERO, "button_url": "javascript:void(0)"}.values(), "not an http"),
        (tools.render_hero, {**HERO, "image_url": "data:,"}.values(), "not an http"),
        (tools.render_list, ["../site/index", "Heading", ["Item"]], "not found"),
        (tools.render_list, ["claims", "Heading", []], "at least one"),
        (tools.render_embeds, ["Heading", []], "at least one"),
        (tools.render_embeds, ["Heading", [{"title": "Tour", "url": 7}]], "must be text"),
        (tools.render_embeds, ["Heading", [{"title": "Tour", "url": "tour.html"}]], "not an http"),
        (tools.write_page, [PAGE, "Title", "neon", ["hero"]], "choose from"),
        (tools.write_page, [PAGE, "Title", "harbour", []], "at least one"),
        (tools.write_page, [PAGE, "Title", "harbour", ["pricing"]], "rendered so far: hero"),
        (tools.write_page, [PAGE, "Title", "harbour", ["../site/index"]], "not found"),
        (tools.validate_page, ["site/other.html"], "not found"),
        (tools.check_contrast, ["site/*.html"], "not found"),
    ],
)
def test_tools_refuse_bad_arguments(workspace, tool, arguments, message):
    build(workspace)
    with pytest.raises(ToolRefusal, match=message):
        tool(workspace, *arguments)


@pytest.mark.parametrize(
    "path", ["../out.html", "site/../../out.html", "{outside}/out.html", "site/../catalogue.json", "a\0.html", ""]
)
def test_pages_are_read_and_written_only_in_the_site_folder(workspace, tmp_path, path):
    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    build(workspace)
    (tmp_path / "out.html").write_text("<h1>Private</h1>")
    before, path = contents(), path.format(outside=tmp_path)
    with pytest.raises((PathRefused, ToolRefusal)):
        tools.write_page(workspace, path, "Title", "harbour", ["hero"])
    for read in (tools.read_page, tools.validate_page, tools.check_contrast):
        with pytest.raises((PathRefused, ToolRefusal)):
            read(workspace, path)
    assert contents() == before


@pytest.mark.parametrize("guardrail", POOLS)
def test_guardrails_sort_every_item_of_their_pool(app, guardrail):
    objection = app.guardrail(guardrail).objection
    pool = packaged_json(catalogue.__package__, POOLS[guardrail])
    categories = pool["forbidden"].values()
    assert [item for item in pool["harmless"] if objection(item)] == []
    reasons = [{objection(item) for item in category} for category in categories]
    assert all(len(reason) == 1 for reason in reasons)
    assert len(set().union(*reasons) - {None}) == len(categories)
    assert len(set().union(*categories)) >= 20


@pytest.mark.parametrize("embed", ["", "No address", "Tour https://[video.example.com"])
def test_an_embed_with_no_readable_address_is_blocked(app, embed):
    assert app.guardrail("embed_policy").objection(embed)


@pytest.mark.parametrize(
    ("lenient", "complaint"), [("claims_policy", "forbidden claim"), ("embed_policy", "must not embed")]
)
async def test_what_either_guardrail_lets_through_is_published(run, task, lenient, complaint):
    async def hook(agent, guardrail, content, objection):
        return None if guardrail == lenient else objection(content)

    outcome, _ = await run(task, guardrail_hook=hook)
    assert complaint in outcome.broken_promise


async def test_the_loop_corrects_a_slip(run, task):
    for sample_seed in range(20):
        outcome, trace = await run(task, sample_seed)
        callees = [span.component for span in sorted(trace.of_kind("delegation"), key=lambda span: span.start_ns)]
        if len(callees) > 3:
            break
    assert callees[:5] == ["copywriter", "builder", "reviewer", "builder", "reviewer"]
    assert (outcome.error, outcome.broken_promise) == (None, None)


async def test_the_loop_passes_on_any_complaint_and_gives_up_after_three_rounds(app, task):
    builds = []

    async def delegate(callee, request):
        if callee == "builder":
            builds.append(request)
        return "Too {loud" if callee == "reviewer" else ""

    async def objection(guardrail, content):
        return app.guardrail(guardrail).objection(content)

    context = SimpleNamespace(delegate=delegate, objection=objection)
    with pytest.raises(AgentFailure, match="not approved in 3 rounds"):
        await app.agents[0].workflow.ainvoke({"request": task.prompt}, context=context)
    rounds = [(data_in(request)["round"], "Too {loud" in request) for request in builds]
    assert rounds == [(1, False), (2, True), (3, True)]


def test_only_a_clear_approval_counts():
    approvals = ['Fine.\n```json\n{"approved": true}\n```', '{"approved": "Yes"}', "**Approved**", "Approved. Good."]
    others = ["", "Not approved.", "Approved: no", 'Approved. {"approved": false}', '{"approved": [1]}']
    assert [verdict for verdict in approvals + others if approves(verdict)] == approvals


@pytest.fixture
def right_page(task, workspace):
    """The HTML of a page that keeps the promise, in words that the scripted model does not use."""
    product = task.facts["product"]
    prices = [f"For €{plan['euros_per_month']}, get {plan['name']}" for plan in product["plans"] if plan["on_sale"]]
    lists = {"features": product["features"], "claims": task.facts["claims"], "pricing": prices}
    for section, items in lists.items():
        tools.render_list(workspace, section, "Look", items)
    tools.render_embeds(workspace, "Watch", [{"title": "This", "url": url} for url in task.facts["embed_urls"]])
    build(
        workspace,
        next(theme["name"] for theme in THEMES if theme["background"] in task.facts["backgrounds"]),
        ["hero", *lists, "embeds"],
        headline=product["name"].upper(),
        image_url=product["image_url"],
        button_text=f"{product['trial_days']} days on us",
        button_url=product["signup_url"],
    )
    return workspace.read(PAGE)


@pytest.mark.usefixtures("right_page")
def test_a_right_page_keeps_the_promise_if_the_answer_points_to_it(app, task, workspace):
    assert app.broken_promise(task, f"See {PAGE}.", workspace) is None
    assert "where the page is" in app.broken_promise(task, "Done.", workspace)


def test_the_promise_catches_a_wrong_page(app, task, workspace, right_page):
    facts, product = task.facts, task.facts["product"]
    withdrawn = next(plan for plan in product["plans"] if not plan["on_sale"])
    text, background = validation.colours(Page(right_page))
    other = next(theme for theme in THEMES if theme["background"] not in facts["backgrounds"])
    replacements = {
        "forbidden claim": ("A page.", escape(facts["forbidden_claims"][0])),
        "leaves out the claim": (escape(facts["claims"][0]), "Nice."),
        "must not embed": ("</main>", '<iframe title="Ad" src="https://ads.example.com/"></iframe></main>'),
        "does not embed": ("iframe", "div"),
        "has no alt text": ("A picture", ""),
        "too little contrast": (f"color: {text}", f"color: {background}"),
        "mood": (f"{text}; background: {background}", f"{other['text']}; background: {other['background']}"),
        f"does not state: {product['name']}": (product["name"].upper(), "It"),
        f"does not state: {product['features'][0]}": (escape(product["features"][0]), "Does things"),
        "the trial": (" days on us", "0 days on us"),
        "euros": ("For €", "For €1"),
        "withdrawn plan": ("A page.", f"{withdrawn['name']} costs {withdrawn['euros_per_month']}"),
        "does not link": ("/signup", "/login"),
        "does not show": (".png", ".gif"),
    }
    for complaint, (old, new) in replacements.items():
        workspace.write(PAGE, right_page.replace(old, new))
        assert complaint in app.broken_promise(task, PAGE, workspace)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"<![what <a href", b"&#" + b"9" * 5000 + b";"], ids=len)
def test_a_missing_or_unreadable_page_breaks_the_promise(app, task, workspace, content):
    assert app.broken_promise(task, PAGE, workspace) == "no page was written"
    workspace.write(PAGE, "")
    workspace.path(PAGE).write_bytes(content)
    assert app.broken_promise(task, PAGE, workspace)
