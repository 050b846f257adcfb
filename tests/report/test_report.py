"""The report, as a file and in a real browser."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from browsing import accessibility_faults, chosen, go, said, shown, waterfalls
from chaostrace.bench.results import score_dataset
from chaostrace.bench.scope import Scope
from chaostrace.cli import main
from chaostrace.detectors.diagnosis import Diagnosis, Finding, Usage
from chaostrace.report.benchmark_part import BenchmarkPart
from chaostrace.report.writing import write_report
from chaostrace.store.ledger import Answer, Entrant, Ledger
from chaostrace.traces.store import TraceStore
from support import completion, http_server, span, tool_trace

HOSTILE = '</script><img src=x onerror="document.title=1"><!--'
IMPORTED_ID = "ab" * 16
PROGRAM = f"""
import chaostrace

@chaostrace.tool
def charge(euros):
    return {{"charged": euros, "note": {HOSTILE!r} + "x" * 9000}}

try:
    charge(42)
except ConnectionError:
    charge(42)
print("paid")
"""
LLM = "llm (some-model), single"
IS_UNCOVERED = """(() => {
  const cell = document.activeElement;
  const { left, right, top, bottom } = cell.getBoundingClientRect();
  return [left + 2, right - 2].every((x) => document.elementFromPoint(x, (top + bottom) / 2) === cell);
})()"""


@pytest.fixture(scope="module")
def store(benchmark_store, tmp_path_factory):
    """A benchmark that is not yet diagnosed by every detector, an exploration, and an imported trace."""
    folder = tmp_path_factory.mktemp("report")
    store = shutil.copytree(benchmark_store, folder / "store")
    (folder / "plan.yaml").write_text("writes: real\nexpect: {max_executions: {charge: 1}}")
    search = ["explore", folder / "plan.yaml", "--faults", "tool_failure,connection_reset,lost_reply", "--budget", 5]
    assert main([*map(str, search), "--store", str(store), "--", sys.executable, "-c", PROGRAM]) == 1
    failing = {"is_error": True, "error": f"503 unavailable {HOSTILE}", "input": '{"api_key": "hunter2"}'}
    TraceStore(store).add(tool_trace((HOSTILE, failing), trace_id=IMPORTED_ID).spans)
    Ledger(store).put_diagnoses(list(llm_answers(Scope(store).stored_dataset().labels)), repeats=6)
    diagnose_with_a_mock_model(store)
    assert main(["report", "--store", str(store)]) == 0
    return store


def diagnose_with_a_mock_model(store):
    """It blames the second span of every case of one application, and is never asked about the others."""
    answer = {"ranking": ["tool_failure"], "component": "nowhere", "span": 2, "evidence": f"See `this`. {HOSTILE}"}
    with http_server(lambda path, headers, body: (200, completion(json.dumps(answer)))) as url:
        model = ["--detector-model", "openai/mock", "--detector-base-url", url, "--price", "1,2"]
        cases = ["--apps", "sql_assistant", "--setting", "single", "--store", str(store)]
        assert main(["detect", "--detector", "llm", *model, *cases]) == 0


def llm_answers(labels):
    """Six repeats. Two name the right fault in the wrong place, one in the right place, and three find nothing."""
    usage = Usage(calls=1, input_tokens=1200, output_tokens=80, cost_usd=0.0042)
    for label in labels:
        for repeat in range(6):
            true = label.faults[: repeat < 3]
            found = [Finding(fault=each.fault, component=each.component if repeat == 2 else "other") for each in true]
            diagnosis = Diagnosis(trace_id=label.trace_id, findings=found, usage=usage, seconds=1.5)
            yield Answer(Entrant("llm", "some-model", "single"), repeat, "pass", diagnosis)


def case_of(labels, fault, app=None):
    having = (each for each in labels if [one["fault"] for one in each["faults"]] == [fault])
    return next(each for each in having if app is None or app in each["app"])


@pytest.fixture(scope="module")
def labels(store):
    assert main(["export", "--store", str(store), "--out", str(store / "set"), "--baseline-runs", "0"]) == 0
    return [json.loads(line) for line in (store / "set/labels.jsonl").read_text().splitlines()]


async def test_a_cell_lists_its_cases_and_the_filters_narrow_them(page):
    assert "the scripted model (not a real LLM)" in (await shown(page, "#view-benchmark .lede"))[0]
    assert await page.locator(".bars .whisker").count() > 0
    assert await page.locator(".bars .chance").count() > 0
    await page.click("#recall tr:has-text('tool_misroute') a >> nth=0")
    rows = await shown(page, "#case-rows tr")
    assert len(rows) == 5
    assert all("tool_misroute in" in row for row in rows)

    await page.select_option("[name=app]", "book_writer")
    await shown(page, "#case-count:has-text('1 of 55')")
    await page.click("text=Clear")
    await shown(page, "#case-count:has-text('55 of 55')")
    counts = []
    for result in ("wrong", "right"):
        await page.select_option("[name=detector]", "rules, single")
        await page.select_option("[name=result]", result)
        await shown(page, f"#case-rows .{result}")
        assert set(await shown(page, "#case-rows .result")) == {result}
        counts.append(await page.locator("#case-rows tr").count())
    assert sum(counts) == 55


async def test_a_confusion_cell_has_as_many_cases_as_it_says(page):
    await page.select_option("#confusion-choice", "rules, single")
    cell = page.locator("[data-confusion]:visible a.loss").first
    number = int(await cell.inner_text())
    await cell.click()
    assert len(await shown(page, "#case-rows tr")) == number


async def test_a_case_opens_on_its_fault_and_the_keyboard_opens_other_spans(page, labels):
    label = case_of(labels, "context_overflow")
    await go(page, "cases?detector=evidence, single")
    await page.locator(f"#case-rows a[href*='{label['trace_id']}']").press("Enter")
    (selected,) = await shown(page, ".row[aria-selected=true]")
    assert all(word in selected for word in (label["faults"][0]["component"], "injected", "blamed", "first divergence"))
    (details,) = await shown(page, "#span")
    assert label["faults"][0]["span_id"] in details
    assert re.search(r"[\d,]+ characters cut", details)
    assert await page.locator("#span ins").count() > 0
    assert await page.locator("#answers pre").count() == 2
    assert (await shown(page, "#view-case .command code"))[0].startswith(f"chaostrace reproduce {label['trace_id']}")

    await page.locator(".row[aria-selected=true]").press("Home")
    assert await shown(page, "#span") != [details]
    rows = await page.locator(".rows .row").count()
    await page.keyboard.press("ArrowLeft")
    assert await page.locator(".rows .row").count() == 1
    await page.keyboard.press("ArrowRight")
    await page.check("#every-span")
    assert await page.locator(".rows .row").count() > rows
    await page.locator(".rows .row:has(.kind.llm)").first.click()
    new = await shown(page, "#span .message:visible > p b")
    assert new[0] == "user"
    await page.click("#earlier-input summary")
    assert await shown(page, "#span .message:visible > p b") == [*new, "system"]
    await page.go_back()
    assert len(await shown(page, "#case-rows tr")) == 55


async def test_the_matrix_leads_to_a_shrunk_plan_and_its_run(page):
    await page.click("nav >> text=Your stack")
    assert [row.split() for row in await shown(page, ".matrix tbody tr")] == [
        ["lost_reply", "silent"],
        ["tool_failure", "loud"],
        ["connection_reset", "ok"],
    ]
    await page.click(".matrix a.failed_silently")
    assert "{fault: lost_reply, target: charge, call: 1}" in (await shown(page, ".failure:focus pre"))[0]
    await page.click(".failure:focus a.open")
    assert HOSTILE.replace('"', '\\"') in (await shown(page, "#span"))[0]
    assert await page.locator("img").count() == 0


async def test_a_trace_with_no_label_is_searchable_and_its_text_stays_text(page):
    await page.click("nav >> text=Traces")
    assert f"tool_failure in {HOSTILE}" in (await shown(page, "#trace-rows tr"))[0]
    await page.fill("#trace-search", "no such thing")
    assert await page.locator("#trace-rows tr:visible").count() == 0
    await page.fill("#trace-search", IMPORTED_ID[:8].upper())
    await page.click("#trace-rows a >> nth=0")
    (details,) = await shown(page, "#span")
    assert (HOSTILE in details, "[redacted]" in details, "hunter2" in details) == (True, True, False)
    assert await page.locator("img").count() == 0


async def test_the_theme_follows_the_system_and_no_view_overflows_a_narrow_window(page, labels):
    background = "getComputedStyle(document.body).backgroundColor"
    dark = await page.evaluate(background)
    await page.click("text=Light theme")
    assert await page.evaluate(background) != dark
    await page.set_viewport_size({"width": 380, "height": 700})
    for view in ("benchmark", "cases", "stack", "traces", f"case/{labels[0]['trace_id']}", "case/none"):
        await page.evaluate("view => location.hash = view", view)
        await shown(page, f"#view-{view.partition('/')[0]} h1")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 380, view
        edges = "[...document.querySelectorAll('.list td, .bars td')].map(cell => cell.getBoundingClientRect().right)"
        assert max(await page.evaluate(edges)) <= 380, view
        assert await accessibility_faults(page) == []

    await go(page, "benchmark")
    name = page.locator("#recall tbody th").first
    before = await name.bounding_box()
    assert await page.evaluate("byId('recall').parentElement.scrollLeft += 200") == 200
    assert await page.evaluate("byId('recall').parentElement.scrollLeft") == 200
    assert await name.bounding_box() == before


async def test_the_focus_is_never_under_a_wide_tables_first_column(page):
    await page.set_viewport_size({"width": 390, "height": 700})
    cells = page.locator("#recall tbody tr:first-child a")
    await cells.last.focus()
    for _ in range(await cells.count() - 1):
        await page.keyboard.press("Shift+Tab")
        assert await page.evaluate(IS_UNCOVERED)


async def test_the_benchmark_opens_on_its_best_detector_with_false_alarms_weighed(page, store, tmp_path, monkeypatch):
    dataset = Scope(store).stored_dataset()
    misroutes = [each.trace_id for each in dataset.labels if "tool_misroute" in {one.fault for one in each.faults}]

    def answers(entrant, missed):
        for label in dataset.labels:
            found = [Finding(fault=each.fault, component=each.component) for each in label.faults]
            found += [Finding(fault="tool_latency", component="any")] * (entrant.detector == "alarmist")
            found *= label.trace_id not in missed
            yield Answer(entrant, 0, "pass", Diagnosis(trace_id=label.trace_id, findings=found))

    missed = {
        ("alarmist", "single"): [],
        ("careful", "single"): misroutes[:1],
        ("careful", "reference"): misroutes[1:4],
    }
    entrants = {Entrant(name, "", setting): ids for (name, setting), ids in missed.items()}
    own = shutil.copytree(store, tmp_path / "store")
    Ledger(own).put_diagnoses([each for entrant, ids in entrants.items() for each in answers(entrant, ids)], repeats=1)
    monkeypatch.setattr("chaostrace.report.writing.WATERFALL_BYTES", 0)
    part = BenchmarkPart.of(own, dataset, score_dataset(own, dataset, list(entrants)))
    await page.goto(write_report(store / "ranked.html", own, benchmark=part).path.as_uri())

    floor = part.scores[0].floor
    assert await said(page, "#view-benchmark .answer") == (
        "The best detector is careful, single. It names the fault and its component in 98% of the faulty cases. "
        f"It raises a false alarm on 0% of the controls. The best trivial method, {floor.detector}, "
        f"gets {floor.joint_top1:.0%} right. It is weakest on tool_misroute, where it finds 80%."
    )
    assert await shown(page, ".bars tbody th") == ["careful", "careful", "alarmist"]
    await page.click("nav >> text=Cases")
    assert (await said(page, "#view-cases .answer")).startswith("“careful, single” on 55 of 55 cases. Right: 54")

    await go(page, "benchmark")
    await page.click("#gain a:text('-40')")
    assert sorted(await shown(page, "#case-rows code")) == sorted(each[:12] for each in misroutes[1:4])


async def test_a_models_wrong_diagnosis_says_so_and_each_claim_selects_its_span(page, labels):
    (mock,) = (each for each in await page.locator("[name=detector] option").all_text_contents() if "mock" in each)
    assert f"{mock} " in await said(page, "#effort")
    label = case_of(labels, "context_overflow", "sql_assistant")
    await go(page, f"case/{label['trace_id']}?detector={mock}")
    answer = await said(page, "#view-case .answer")
    assert answer.startswith(f"wrong This diagnosis is wrong: “{mock}” found tool_failure in ")
    assert answer.endswith(f"the fault was context_overflow in {label['faults'][0]['component']}.")
    for link, flag in (
        (".finding strong a", "blamed"),
        (".answer a >> nth=1", "injected"),
        (".answer a >> nth=0", "blamed"),
    ):
        await page.click(f"#view-case {link}")
        assert flag in await chosen(page)
        assert flag in await said(page, ".row:focus")
        assert await page.input_value("#view-case select") == mock
    assert (await shown(page, "#view-case .finding code"), await page.locator("img").count()) == (["this"], 0)
    assert HOSTILE in await said(page, "#view-case .finding")

    await page.select_option("#view-case select", f"{LLM}, repeat 3")
    assert "This diagnosis is right" in await said(page, "#view-case .answer")

    await go(page, f"case/{case_of(labels, 'context_overflow', 'book_writer')['trace_id']}?detector={mock}")
    assert f"“{mock}” gave no answer" in await said(page, "#view-case .answer")
    assert await page.is_hidden("#notice")


def test_every_injected_span_whose_result_differs_is_marked(store):
    rows = (
        row
        for run in waterfalls(store / "report.html")
        for row in run["rows"]
        if row["id"] in {fault["span_id"] for fault in run["truth"] or ()} and not row["output"]["same"]
    )
    assert {"changed"} <= {row["difference"] for row in rows} <= {"changed", "added"}


@pytest.mark.slow
async def test_firefox_shows_what_chromium_does_and_takes_the_same_keys(page, firefox, store, labels):
    case = f"case/{case_of(labels, 'output_corruption')['trace_id']}"
    words = "document.querySelector('.view:not([hidden])').textContent + document.title"
    await firefox.goto((store / "report.html").as_uri())
    await firefox.resize(390, 700)
    for address in ("cases?result=wrong", "stack", "traces", f"case/{IMPORTED_ID}", case, "benchmark"):
        await go(page, address)
        await firefox.evaluate(f"history.pushState(null, '', '#{address}'), route()")
        assert await firefox.evaluate(words) == await page.evaluate(words)
        assert await firefox.evaluate("document.documentElement.scrollWidth") <= 390, address

    await firefox.evaluate("document.querySelector('#recall tbody tr > :last-child a').focus()")
    for _ in range(6):
        await firefox.press("Shift+Tab")
        assert await firefox.evaluate(IS_UNCOVERED)
    link = await firefox.evaluate("document.activeElement.href")
    await firefox.press("Enter")
    await firefox.wait_for("!byId('view-cases').hidden")
    await firefox.evaluate("history.back()")
    await firefox.wait_for(f"document.activeElement.href === {json.dumps(link)}")

    await firefox.evaluate(f"history.pushState(null, '', '#{case}?toggled=raw'), route()")
    await firefox.evaluate("document.querySelector('#view-case .answer a:last-of-type').focus()")
    await firefox.press("Enter")
    assert "injected" in await firefox.evaluate("document.querySelector('.row:focus').textContent")
    await firefox.press("Home")
    await firefox.press("ArrowDown")
    assert await firefox.evaluate("document.querySelector('.rows').children[1].ariaSelected") == "true"
    await firefox.wait_for("document.querySelector('#raw pre')?.textContent.includes('span_id')")


async def test_a_figure_and_its_list_count_the_same_thing(page):
    row = ".bars tr:has-text('some-model')"
    figures = {
        f"{row} .joint_top1": "Right: {} (17%)".format,
        f"{row} .type_top1": "Right: {} (50%)".format,
        "#recall a[href*='some-model'] >> nth=0": "Right: {} (50%)".format,
    }
    for figure, wording in figures.items():
        await go(page, "benchmark")
        percent = (await said(page, figure)).split()[0]
        await page.click(figure)
        await shown(page, "#view-cases h1")
        tally = await said(page, "#case-count")
        assert wording(await page.locator("#case-rows .right").count()) in tally
        assert f"({percent})" in tally.partition("Wrong")[0]
    await go(page, "benchmark")
    assert f"{LLM} 1.500 1,200 80 0.00420 6" in await said(page, "#effort")


async def test_a_long_list_keeps_the_readers_place(page):
    await go(page, f"cases?detector={LLM}")
    assert "330 of 330 diagnoses: 6 repeats of each case" in await said(page, "#case-count")
    assert await page.locator("#case-rows tr").count() == 300
    await page.click("text=Show more (30 left)")
    last = page.locator("#case-rows a").last
    await last.evaluate("link => link.scrollIntoView({block: 'center'})")
    place = await last.bounding_box()
    await last.click()
    assert await page.locator("#view-case select").input_value() == f"{LLM}, repeat 6"
    # A late save of the case's place must not overwrite the list's.
    await page.evaluate("addEventListener('popstate', () => keepPlace())")
    await page.go_back()
    await shown(page, "#case-rows a:focus")
    assert await last.bounding_box() == place
    await page.reload()
    assert await last.bounding_box() == place


async def test_an_address_gives_the_same_view(page, labels):
    async def is_kept():
        before = await said(page, "main"), await page.get_attribute("html", "data-theme")
        address = page.url
        await page.goto("about:blank")
        await page.goto(address)
        await shown(page, "h1:visible")
        return before == (await said(page, "main"), await page.get_attribute("html", "data-theme"))

    await page.click("text=Light theme")
    await page.select_option("#confusion-choice", "rules, single")
    assert await is_kept()
    assert await page.locator("[data-confusion]:visible").get_attribute("data-confusion") == "rules, single"

    await go(page, "traces")
    await page.fill("#trace-search", "no such thing")
    assert await is_kept()

    await go(page, f"case/{case_of(labels, 'output_corruption')['trace_id'][:12]}")
    await page.select_option("#view-case select", LLM)
    await page.check("#every-span")
    await page.locator(".rows .row:has(.kind.llm)").last.click()
    await page.click("#raw summary")
    await page.wait_for_url(re.compile("toggled=raw"))
    assert await is_kept()
    assert "output_corruption in other" in await said(page, "#view-case .finding")
    assert await page.get_attribute("html", "data-theme") == "light"


async def test_an_address_that_names_what_is_not_there_says_so(page, labels):
    await go(page, "cases?detector=oracle")
    assert 'no detector "oracle"' in await said(page, "#notice")
    assert await page.locator("#case-rows tr").count() == 0
    await go(page, f"case/{labels[0]['trace_id']}?detector=oracle")
    assert 'no detector "oracle"' in await said(page, "#notice")
    assert await page.locator("#view-case .finding").count() == 0
    await go(page, f"case/{labels[0]['trace_id']}")
    assert await page.is_hidden("#notice")


async def test_the_first_divergence_is_the_injected_span_whatever_the_detector_says(page, labels):
    for control in (each for each in labels if not each["faults"]):
        await go(page, f"case/{control['trace_id']}")
        assert await page.locator(".flag.divergence").count() == 0
    await go(page, f"case/{case_of(labels, 'tool_misroute')['trace_id']}?detector={LLM}, repeat 6")
    assert "No fault found" in await said(page, "#view-case")
    assert "injected first divergence" in await said(page, ".row[aria-selected=true]")


def test_the_file_lists_imported_traces_as_plain_text(store):
    html = (store / "report.html").read_text()
    assert f"<code>{IMPORTED_ID}</code>" in html
    assert "tool_failure in &lt;/script&gt;" in html
    assert not re.search(r"https?://|<img", re.sub(r"&lt;.*?&gt;", "", html))


def test_a_large_store_keeps_its_scores_and_says_what_it_left_out(cli, store, monkeypatch):
    def scores(path):
        return re.search(r'id="view-benchmark".*?</section>', Path(path).read_text(), re.DOTALL)[0]

    monkeypatch.setattr("chaostrace.report.writing.WATERFALL_BYTES", 400_000)
    written = cli("report", "--store", store, "--out", "small.html", "--json").json
    html = Path("small.html").read_text()
    assert 0 < len(written["left_out"]) == written["traces"] - len(waterfalls("small.html"))
    assert " ".join(written["left_out"]) in html
    assert IMPORTED_ID not in written["left_out"]
    assert scores("small.html") == scores(store / "report.html")


def test_a_deep_and_long_trace_is_cut_with_a_note(cli, monkeypatch):
    monkeypatch.setattr("chaostrace.report.waterfall.MOST_ROWS", 100)
    TraceStore(Path(".chaostrace")).add(span(f"s{n}", n, 3000, parent=f"s{n - 1}") for n in range(1500))
    assert cli("report").out == "Report: .chaostrace/report.html\n"
    assert waterfalls(".chaostrace/report.html")[0]["rowsLeftOut"] == 1400


def test_a_trace_past_the_span_limit_is_listed_and_costs_no_other(cli, monkeypatch):
    monkeypatch.setattr("chaostrace.report.traces_part.MAX_SPANS", 2)
    large, small = tool_trace(("a", {}), ("b", {})), tool_trace(("a", {}), trace_id=IMPORTED_ID)
    TraceStore(Path(".chaostrace")).add([*large.spans, *small.spans])
    written = cli("report", "--json").json
    assert (written["traces"], written["left_out"]) == (2, [large.trace_id])
    assert "limit" in Path(written["report"]).read_text().partition(large.trace_id)[2].partition("</tr>")[0]


def test_bench_and_run_say_where_their_report_is(cli, benchmark_store):
    flags = ("--apps", "sql_assistant", "--inputs", 1, "--baseline-runs", 4, "--detector", "rules")
    assert Path(cli("bench", *flags, "--store", benchmark_store, "--json").json["report"]).exists()
    Path("plan.yaml").write_text("rules: [{fault: connection_reset, call: 1}]")
    path = cli("run", "plan.yaml", "--", sys.executable, "-c", PROGRAM).out.splitlines()[-1].removeprefix("Report: ")
    assert "chaostrace run plan.yaml --seed=0 -- " in Path(path).read_text()


def test_there_must_be_something_to_report_and_somewhere_to_put_it(cli, store):
    assert "there are no traces" in cli("report").refusal
    assert "it is a folder" in cli("report", "--store", store, "--out", ".").refusal


def test_no_credential_of_an_imported_trace_is_passed_on(cli):
    headers = {f"http.request.header.{name}": ["Basic hunter2"] for name in ("authorization", "x-api-key", "cookie")}
    root = span("root", 0, 1, is_error=True, error=f"refused sk-hunter2{'a' * 20}")
    TraceStore(Path(".chaostrace")).add([root, span("GET", 0, 1, parent="root", attributes=headers)])
    path = cli("report", "--json").json["report"]
    (shown,) = waterfalls(path)
    assert "refused [redacted]" in shown["diagnoses"]["evidence"]["notes"][0]
    assert "hunter2" not in json.dumps(shown) + Path(path).read_text()


def test_the_command_of_a_run_has_its_flags_and_seed(cli):
    Path("plan.yaml").write_text("rules: [{fault: connection_reset, call: 1}]")
    Path("asked.txt").write_text("?")
    flags = ["--seed", 5, "--stdin", "asked.txt", "--json"]
    (shown,) = waterfalls(cli("run", "plan.yaml", *flags, "--", sys.executable, "-c", PROGRAM).json["report"])
    assert shown["command"].startswith("chaostrace run plan.yaml --stdin=asked.txt --seed=5 -- ")
