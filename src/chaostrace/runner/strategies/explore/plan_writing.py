"""Writes a shrunk plan."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from chaostrace.chaos.plan_file import FORMAT_VERSION, PlanFile
from chaostrace.common.display import printable
from chaostrace.common.files import write_whole
from chaostrace.common.redaction.secrets import REDACTED, Secrets
from chaostrace.common.seeding import stable_hash


def write_plan(
    folder: Path, plan: PlanFile, verdict: str, command: str, case: str | None, secrets: Secrets
) -> tuple[Path, str]:
    """Returns its path and its YAML. It is named by its content, so that no search overwrites another's plan."""
    document = {"version": FORMAT_VERSION, **plan.model_dump(mode="json", exclude_defaults=True)}
    document["rules"] = document.pop("rules")
    comments = [f"Found by chaostrace explore: {verdict}. The command was: {secrets.redact(command)}"]
    if case:
        comments.append(f"The case was: {case}. Run this plan with the same --cases.")
    if plan.recording:
        document["recording"] = os.path.relpath(plan.recording, folder)
    heading, body = plan_text(document, comments, secrets)
    words = "-".join(f"{rule.effect.name}-{secrets.redact(rule.target)}" for rule in plan.rules)
    stem = re.sub(r"[^\w-]+", "_", words, flags=re.ASCII)[:80]
    path = folder / f"{stem}-{stable_hash(body) % 0x10000:04x}.yaml"
    write_whole(path, heading + body)
    return path, body


def plan_text(document: dict[str, Any], comments: list[str], secrets: Secrets) -> tuple[str, str]:
    """Its comments and its YAML, with no credential in either."""
    for name, upstream in document.get("upstreams", {}).items():
        if _holds_credential(upstream["url"], secrets):
            variable = re.sub(r"\W", "_", f"{name}_UPSTREAM_URL").upper()
            upstream["url"] = f"${{{variable}}}"
            comments.append(f"The url of {name} holds a credential, so it is left out. Set {variable} to it.")
    if (clean := _without_credentials(document, secrets)) != document:
        comments.append("A credential was taken out below. Pass it in an environment variable.")
        document = clean
    # A plan of plain values alone would come out on one line, in braces, and no key could be added below it.
    style = None if any(isinstance(each, dict | list) for each in document.values()) else False
    body = yaml.safe_dump(document, sort_keys=False, default_flow_style=style, allow_unicode=True, width=120)
    return "".join(f"# {printable(' '.join(comment.split()))}\n" for comment in comments), body


def _without_credentials(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, dict):
        return {key: _without_credentials(each, secrets) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_credentials(each, secrets) for each in value]
    return secrets.redact(value) if isinstance(value, str) and _holds_credential(value, secrets) else value


def _holds_credential(text: str, secrets: Secrets) -> bool:
    """A reference to an environment variable, such as `$TOKEN`, does not count as a credential."""
    literal = re.sub(r"\$(?:\w+|\{\w+\})", REDACTED, text)
    return secrets.redact(literal) != literal
