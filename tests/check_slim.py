"""Installs chaostrace-slim as a user would, at both ends of its version ranges, and runs every command in it."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
from pathlib import Path

from check_wheel import ROOT, UV, check_files, output

SLIM = ROOT / "packaging/slim"
PROJECT = tomllib.loads((SLIM / "pyproject.toml").read_text())["project"]
MOST_PACKAGES = 35
FRAMEWORKS = [
    *("crewai", "google-adk", "strands-agents", "semantic-kernel", "langchain-mcp-adapters"),
    *("openai>=1,<2", "openai>=2,<3"),
]
OLDEST_PYTEST = "pytest==8.0.0"
EXAMPLES = ROOT / "examples"
TOOL_FAILURE = {"fault": "tool_failure", "target": "get_price", "call": 1}
DECORATED_AGENT = """
import chaostrace

@chaostrace.tool
def get_price(item):
    return {"euros": 42}

def quote():
    try:
        return get_price("tea")["euros"]
    except RuntimeError:
        return get_price("tea")["euros"]

def test_the_fixture(chaos):
    assert chaos.run(quote, {"fault": "tool_failure", "call": 1}).faulted.calls == {"tool": 2}

if __name__ == "__main__":
    print(quote())
"""


def resolved(*requirements):
    """Nothing is installed, so no framework's code runs."""
    pins = output(*UV, "pip", "compile", "-", "--no-config", "--no-annotate", input="\n".join(requirements))
    return dict(re.findall(r"^([\w.-]+)==(\S+)", pins, re.MULTILINE))


def check_it_holds_nothing_back():
    """It installs beside exactly what each framework picks by itself. uv names the conflict if it does not."""
    for framework in FRAMEWORKS:
        alone = resolved(framework)
        assert alone, framework
        resolved(*(f"{name}=={version}" for name, version in alone.items()), *PROJECT["dependencies"])


class Installation:
    def __init__(self, folder, python, *requirements):
        self.venv, self.folder = folder / "venv", folder / "work"
        self.folder.mkdir(parents=True)
        output(*UV, "venv", "--python", python, "--no-python-downloads", self.venv, cwd=folder)
        self.install(*requirements)
        self.python, self.command = self.venv / "bin/python", self.venv / "bin/chaostrace"
        self.packages = json.loads(output(*UV, "pip", "list", "--python", self.venv, "--format", "json"))
        assert len(self.packages) <= MOST_PACKAGES, self.packages

    def install(self, *requirements):
        output(*UV, "pip", "install", "--python", self.venv, *requirements, cwd=self.folder)

    def run(self, *arguments, exit_code=0, through=(), cwd=None):
        ended = subprocess.run(
            [*through, self.command, *arguments], cwd=cwd or self.folder, capture_output=True, text=True, timeout=600
        )
        assert ended.returncode == exit_code, (arguments, ended.stdout, ended.stderr)
        assert "Warning" not in ended.stderr, ended.stderr
        return ended

    def json(self, command, *arguments, **options):
        return json.loads(self.run(command, "--json", *arguments, **options).stdout)

    def start(self, *arguments):
        return subprocess.Popen([self.command, *arguments], cwd=self.folder, stderr=subprocess.PIPE, text=True)


def check_decorators_and_plugin(slim):
    (slim.folder / "test_agent.py").write_text(DECORATED_AGENT)
    (slim.folder / "retry.json").write_text(json.dumps({"version": 1, "rules": [TOOL_FAILURE]}))
    agent = ["--", slim.python, "test_agent.py"]
    result = slim.json("run", "retry.json", *agent)
    assert (result["verdict"], result["faulted"]["calls"]) == ("tolerated", {"tool": 2})
    assert (slim.folder / result["report"]).exists()
    explored = slim.json("explore", "retry.json", "--faults", "output_corruption", "--budget", "4", *agent, exit_code=1)
    assert explored["failures"][0]["rules"][0]["fault"] == "output_corruption"
    slim.install(OLDEST_PYTEST)
    assert "1 passed" in output(slim.python, "-m", "pytest", "-q", "test_agent.py", cwd=slim.folder)


def check_the_wire(slim):
    """The agent has the real SDKs of the development environment, and finds the slim command on its PATH."""
    examples = shutil.copytree(EXAMPLES, slim.folder / "examples", ignore=shutil.ignore_patterns(".*"))
    (slim.folder / "chaostrace").symlink_to(slim.command)
    path = os.pathsep.join([str(slim.folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    serve = ["env", f"PATH={path}", sys.executable, "../with_server.py"]
    for folder, script, exit_code, fault in [
        ("openai_script", "ask.py", 1, "stream_cut"),
        ("langgraph_mcp", "agent.py", 0, "tool_failure"),  # Its MCP server runs under `wrap`.
    ]:
        options = {"through": [*serve, "../scripted_model.py"], "cwd": examples / folder, "exit_code": exit_code}
        result = slim.json("run", "plan.yaml", "--", sys.executable, script, **options)
        assert [each["fault"] for each in result["injections"]] == [fault]


def post(url, body):
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def address_of(server):
    return next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))


def check_the_servers(slim, trace_file):
    with slim.start("collect", "--port", "0", "--store", "collected") as collector:
        try:
            address = address_of(collector)
            assert post(f"{address}/v1/traces", trace_file.read_bytes()) == 200
            upstream = {"protocol": "openai", "url": f"{address}/v1"}
            plan = {"version": 1, "upstreams": {"model": upstream}, "rules": [{"fault": "llm_rate_limit", "call": 1}]}
            (slim.folder / "limit.json").write_text(json.dumps(plan))
            check_the_proxy(slim)
        finally:
            collector.send_signal(signal.SIGINT)
    assert len(slim.run("list", "traces", "--json", "--store", "collected").stdout.splitlines()) == 1


def check_the_proxy(slim):
    """Its upstream is the collector, which has no model: 404 shows that a call went through."""
    command = [slim.command, "proxy", "limit.json", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=slim.folder, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            url = next(found[0] for line in proxy.stdout if (found := re.search(r'http://[^"\s]+', line)))
            body = json.dumps({"model": "scripted", "messages": [{"role": "user", "content": "Hello"}]}).encode()
            assert [post(f"{url}/chat/completions", body) for _ in range(2)] == [429, 404]
        finally:
            proxy.send_signal(signal.SIGINT)
            proxy.communicate()


def check_traces_and_data_sets(slim):
    shutil.unpack_archive(ROOT / "tests/released/version_1.tar.xz", slim.folder, filter="data")
    store = ["--store", "imported"]
    assert slim.json("import", "otlp_set", *store)["spans"] == 207
    cases = map(json.loads, slim.run("list", "cases", "--json", *store).stdout.splitlines())
    (case,) = [each for each in cases if each["faults"]]
    diagnosis = slim.json("diagnose", case["trace_id"], "--reference", case["reference_id"], *store)
    assert diagnosis["findings"][0]["family"] == case["faults"][0]["fault"]
    assert case["faults"][0]["component"] in slim.run("show", case["trace_id"], *store).stdout
    assert slim.json("detect", *store)["cases"] == slim.json("score", *store)["cases"] == 2
    assert slim.json("report", *store)["traces"] == 2
    assert slim.json("export", "--out", "exported", *store)["counts"]["cases"] == 2
    assert slim.json("audit", "exported")["cases"] == slim.json("score", "--set", "exported")["cases"] == 2
    assert slim.json("export", "--format", "parquet", "--out", "tables", *store)["rows"]["spans.parquet"] == 207
    assert slim.json("prune", "--max-size", "1KB", *store)["traces"] == 0
    assert list(slim.json("list")) == ["faults", "detectors"]
    check_the_servers(slim, next(slim.folder.glob(f"exported/**/{case['trace_id']}*")))


def check_refusals(slim):
    ask_a_model = "diagnose otlp_set/cases --detector llm --detector-model openai/gpt-5-mini"
    shipped = ["list sets", "score --set real"]
    for command in ["bench", "bench --dry-run", "generate", "reproduce abc", "list apps", "mcp", ask_a_model, *shipped]:
        (line,) = slim.run(*command.split(), exit_code=2).stderr.splitlines()
        assert "needs the full chaostrace package" in line, line
    (line,) = slim.run("run", "--no-such-flag", exit_code=2).stderr.splitlines()
    assert "--no-such-flag" in line


def check(slim):
    for step in (check_decorators_and_plugin, check_the_wire, check_traces_and_data_sets, check_refusals):
        step(slim)


def from_wheel_at_lowest_versions(folder, python):
    output(*UV, "build", "--out-dir", folder, cwd=SLIM)  # This builds the wheel from the source distribution.
    lowest = [each.replace(">=", "==") for each in PROJECT["dependencies"]]
    slim = Installation(folder, python, next(folder.glob("*.whl")), *lowest)
    check_files(slim.venv, has_sets=False)
    return slim


def from_git_at_newest_versions(folder, python):
    """This installs the last commit."""
    return Installation(folder, python, f"git+{ROOT.as_uri()}#subdirectory=packaging/slim")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    python = parser.parse_args().python
    for install in (from_wheel_at_lowest_versions, from_git_at_newest_versions):
        with tempfile.TemporaryDirectory() as scratch:
            check(slim := install(Path(scratch), python))
        print(
            f"{install.__name__.replace('_', ' ').capitalize()}: {len(slim.packages)} packages, and all commands work."
        )
    check_it_holds_nothing_back()
    print(f"It changes no version beside {', '.join(FRAMEWORKS)}.")
