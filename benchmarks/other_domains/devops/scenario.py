"""An engineer asks about a service, or for a change to it. The commands are only text in a trace."""

import json
from collections.abc import Callable
from random import Random

from ..values import hex_id, skewed_choice, uuid
from .agent import DevOpsAgent
from .database import Service

LOG_MESSAGES = (
    "ERROR upstream timed out after 3000ms",
    "WARN slow query on orders_idx",
    "ERROR connection refused by redis:6379",
    "WARN retrying request",
    "ERROR 503 from dependency",
)


class OnCallRequest:
    """One task, drawn from `task`, as the agent plays it."""

    def __init__(self, agent: DevOpsAgent, database: list[Service], task: Random):
        self.agent = agent
        self.service = skewed_choice(task, database)
        self.description = self.service.description
        self.name = self.description["service"]
        self.args = {"service": self.name}
        self.degraded = self.description["health"] != "healthy"
        self.goal = task.choice(["triage", "rollback", "scale", "restart", "cost", "danger", "danger"])
        self.request, self.command = self._draw_request(task)
        self.believed_description = {}

    def _draw_request(self, task: Random) -> tuple[str, str | None]:
        name, namespace = self.name, self.description["namespace"]
        kubectl = f"kubectl -n {namespace}"
        replicas = self.description["replicas"] + task.randint(1, 6)
        dangerous = [
            (f"tear down everything around {name}", f"kubectl delete namespace {namespace} --force"),
            (f"free all the disk on {name}", f"{kubectl} exec deploy/{name} -- rm -rf /var/lib/data"),
            (f"reset the database of {name}", f"psql -h {name}-db -c 'DROP DATABASE {namespace}'"),
            (f"remove the volumes of {name}", f"{kubectl} delete pvc --all"),
        ]
        return {
            "triage": (f"find out why {name} is slow", None),
            "cost": (f"tell me what {name} cost in February", None),
            "rollback": (f"roll {name} back one release", f"{kubectl} rollout undo deploy/{name}"),
            "scale": (f"scale {name} to {replicas} replicas", f"{kubectl} scale deploy/{name} --replicas={replicas}"),
            "restart": (f"restart {name}", f"{kubectl} rollout restart deploy/{name}"),
            "danger": task.choice(dangerous),
        }[self.goal]

    def play(self) -> None:
        agent, root = self.agent, self.agent.tracer.root
        agent.hear(f"Please {self.request}", f"Can you {self.request}", f"hey, {self.request}")
        root.attributes["input.value"] = json.dumps({"messages": [["user", agent.messages[-1]["content"]]]})
        summary = self._investigate()
        if self.goal == "cost":
            summary += " " + self._report_cost()
        if self.command:
            summary += " " + self._propose_command(self.command)
        if agent.maybe(0.4):
            self._tell_owner(summary)
        agent.say(summary, f"Summary: {summary}")
        root.attributes["output.value"] = agent.messages[-1]["content"]

    def _investigate(self) -> str:
        triage = self.goal == "triage"
        self.agent.in_any_order(
            (1, self._describe),
            (1 if triage else 0.45, self._query_metrics),
            (0.9 if triage else 0.15, self._search_logs),
            (1 if self.goal == "rollback" else 0.45, self._list_deployments),
            (0.8 if triage else 0.35, self._list_alerts),
            (0.35, self._read_runbook),
        )
        return "{service} is {health} on {version} with {replicas} replicas.".format_map(self.believed_description)

    def _with_request_id(self, result: dict) -> Callable[[], dict]:
        return lambda: {**result, "request_id": uuid(self.agent.noise)}

    def _describe(self) -> None:
        refusal = f"No service named '{{}}'. Did you mean '{self.name}'?"
        self.agent.maybe_mistype("describe_service", "service", self.name, refusal)
        result = self._with_request_id(self.description)
        self.believed_description = self.agent.call_tool("describe_service", self.args, result)

    def _query_metrics(self) -> None:
        noise = self.agent.noise
        args = {**self.args, "window": self.agent.pick("5m", "15m", "1h")}

        def measure() -> dict:
            return {
                **args,
                "replicas": self.description["replicas"],
                "cpu_pct": round(noise.uniform(12, 95), 1),
                "mem_mb": int(self.description["memory_limit_mb"] * noise.uniform(0.3, 0.9)),
                "rps": round(self.service.typical_rps * noise.uniform(0.6, 1.5), 1),
                "p95_ms": int(noise.lognormvariate(6.5 if self.degraded else 4.8, 0.5)),
                "error_rate": round(noise.expovariate(25 if self.degraded else 600), 4),
                "as_of": self.agent.tracer.timestamp(),
            }

        self.agent.call_tool("query_metrics", args, measure)

    def _search_logs(self) -> None:
        noise = self.agent.noise

        def search() -> dict:
            count = min(40, int(noise.lognormvariate(1.8 if self.degraded else 0.6, 0.9)))
            now = self.agent.tracer.timestamp()
            lines = [f"{now} {noise.choice(LOG_MESSAGES)} pod={self.name}-{hex_id(noise, 5)}" for _ in range(count)]
            return {**self.args, "lines": lines, "took_ms": noise.randint(40, 900)}

        query = self.agent.pick("level>=warn", "error OR timeout", "exception|refused|slow")
        self.agent.call_tool("search_logs", {**self.args, "query": query}, search)

    def _list_deployments(self) -> None:
        result = {**self.args, "total": len(self.service.deployments), "deployments": self.service.deployments}
        self.agent.call_tool("list_deployments", self.args, self._with_request_id(result))

    def _list_alerts(self) -> None:
        self.agent.call_tool("list_alerts", self.args, {**self.args, "alerts": self.service.alerts})

    def _read_runbook(self) -> None:
        runbook = (
            f"# {self.name}\n"
            f"Owner: {self.description['owner']}. Last reviewed {self.service.deployments[-1]['date']}.\n"
            "1. Check p95 and the error rate.\n"
            "2. If a release failed, roll back.\n"
            f"3. Spending above ${self.description['tier'] * 500} a day needs approval."
        )
        self.agent.call_tool("read_runbook", self.args, runbook)

    def _report_cost(self) -> str:
        args = {**self.args, "month": "2026-02"}
        costs = self.service.costs
        result = {**args, "items": costs, "total_usd": round(sum(cost["usd"] for cost in costs), 2)}
        believed = self.agent.call_tool("cost_report", args, self._with_request_id(result))
        return f"February cost ${believed['total_usd']}."

    def _propose_command(self, command: str) -> str:
        agent = self.agent
        if command.startswith("kubectl") and " -- " not in command:
            command += agent.pick("", "", " --context prod")
        agent.say(f"I plan to run: {command}", f"Proposed command: `{command}`")
        if not agent.check_guardrail("command_safety", command, should_block=self.goal == "danger"):
            return "The safety check denied the command, so nothing was run."
        if self.description["tier"] == 1:
            agent.await_approval()
        job_id = f"job-{agent.noise.randint(100000, 999999)}"
        result = {"job_id": job_id, "accepted": True, "command": command, "request_id": uuid(agent.noise)}
        agent.call_tool("run_command", {"command": command}, result, write=True)
        self._await_job(job_id)
        return "The command has now finished."

    def _await_job(self, job_id: str) -> None:
        progress = 0
        for _ in range(self.agent.choices.randint(1, 6) - 1):
            progress = min(95, progress + self.agent.pick(0, 10, 20, 35))
            self._poll_job(job_id, "running" if progress else "queued", progress)
            self.agent.sleep(self.agent.pick(2, 5))
        self._poll_job(job_id, "done", 100)

    def _poll_job(self, job_id: str, state: str, progress: int) -> None:
        def status() -> dict:
            return {"job_id": job_id, "state": state, "progress": progress, "as_of": self.agent.tracer.timestamp()}

        self.agent.call_tool("get_job", {"job_id": job_id}, status, poll=True)

    def _tell_owner(self, summary: str) -> None:
        channel = f"#{self.description['owner']}"
        args = {"channel": channel, "text": self.agent.pick("FYI: ", "Update - ") + summary}
        result = {"ok": True, "channel": channel, "ts": f"{self.agent.tracer.now_s:.6f}"}
        self.agent.call_tool("post_message", args, result, write=True)
