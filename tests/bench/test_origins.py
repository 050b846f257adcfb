"""Stored runs never stand in for those of an application that has changed."""

import shutil
import sys
from pathlib import Path

import pytest

from chaostrace import apps
from chaostrace.bench.origins import checked_origins
from chaostrace.errors import ChaostraceError
from chaostrace.store.ledger import Ledger
from chaostrace.store.records import Attempt, Benchmark

EXAMPLE = (Path(__file__).parents[2] / "examples/own_app/refunds.py").read_text()
FILES = {
    "shop/__init__.py": "",
    "shop/desk.py": EXAMPLE
    + """
import dataclasses, os, pathlib, shop_fees
from .rules import LIMIT
def later():
    import shop_parts.lazy
    return (pathlib.Path(__file__).parent / "data" / "orders.json").read_text()
first = dataclasses.replace(APP.agents[0], instructions=os.environ.get("PROMPT", ""))
APP = dataclasses.replace(APP, agents=[first, *APP.agents[1:]])
""",
    "shop/rules.py": "LIMIT = 5\n",
    "shop/data/orders.json": "{}\n",
    "shop_fees.py": "FEE = 1\n",
    "shop_parts/lazy.py": "",
}
STORE = Path("store")


@pytest.fixture(autouse=True)
def _files(cli):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    yield
    forget()


def forget():
    """As a new command would start."""
    apps._OUTSIDE.clear()
    for name in [name for name in sys.modules if name.split(".")[0] in ("shop", "shop_fees")]:
        del sys.modules[name]


def origins(source="shop.desk:APP", context_tokens=8_000):
    forget()
    return checked_origins(STORE, Benchmark(), [apps.app_name(source)], context_tokens)


def store_a_run(made_from, app="refund_desk"):
    STORE.mkdir()
    ledger = Ledger(STORE)
    ledger.begin(Benchmark())
    ledger.put_origins(Benchmark(), made_from)
    ledger.add_attempts(Benchmark(), [Attempt(app=app, task="t", task_number=0, prompt="", condition="baseline")])


@pytest.mark.parametrize("file", FILES)
def test_a_change_to_any_of_its_files_is_refused_by_name(file):
    store_a_run(origins())
    Path(file).write_text(FILES[file] + "\n")
    with pytest.raises(ChaostraceError, match=f"have changed since: {file}. "):
        origins()


def test_so_is_a_prompt_from_elsewhere_and_another_context(monkeypatch):
    store_a_run(origins())
    monkeypatch.setenv("PROMPT", "Be brief.")
    with pytest.raises(ChaostraceError, match="since: --context-tokens, its prompts"):
        origins(context_tokens=9_000)


def test_other_files_and_another_folder_make_no_difference(tmp_path, monkeypatch):
    store_a_run(before := origins())
    for name in ("detector.py", "shop/notes.txt", "shop/data/report.html"):
        Path(name).write_text("new")
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved")))
    sys.path.remove(str(tmp_path))
    assert origins() == before


def test_runs_of_unknown_origin_are_refused():
    store_a_run({})
    with pytest.raises(ChaostraceError, match="not known what they were made from"):
        origins()


def test_but_not_those_of_a_built_in_application():
    store_a_run({}, "parcel_desk")
    assert list(origins("parcel_desk")) == ["parcel_desk"]


@pytest.mark.server
def test_generate_keeps_the_runs_of_an_unchanged_application_and_refuses_those_of_a_changed_one(cli):
    def generate(*flags):
        forget()
        small = ("--faults", "no_fault", "--inputs", 1, "--baseline-runs", 0, "--workers", 1, "--json")
        return cli("generate", "--apps", "shop.desk:APP", *small, *flags)

    assert generate().json["cases"] == 1
    runs = cli("list", "runs", "--json").json_lines
    assert generate().json["cases"] == 1
    Path("shop/desk.py").write_text(FILES["shop/desk.py"].replace("number * 7", "number * 11"))
    assert all("shop/desk.py" in generate(*flags).refusal for flags in ([], ["--dry-run"]))
    assert cli("list", "runs", "--json").json_lines == runs
