"""Have a model write the final answer of each scenario, and add the answers, unlabelled, to SPLIT.jsonl.

A scenario file has system prompts by name, and scenarios by domain. A scenario is a list: its name, its system prompt,
the user's question, and one or two tool calls, each as [tool, arguments, result]. The last call is the one that failed.
A scenario that the model has already answered is skipped, so an interrupted collection can be resumed.
"""

import argparse
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from openai import OpenAI

HERE = Path(__file__).parent
MAX_TOKENS = 120
Messages = list[dict[str, Any]]


def conversations(split: str) -> Iterator[tuple[str, Messages]]:
    written = yaml.safe_load((HERE / "scenarios" / f"{split}.yaml").read_text())
    for domain, scenarios in written["domains"].items():
        for name, prompt, question, *calls in scenarios:
            messages: Messages = [
                {"role": "system", "content": written["prompts"][prompt].format(domain=domain)},
                {"role": "user", "content": question},
            ]
            for number, (tool, arguments, result) in enumerate(calls, 1):
                function = {"name": tool, "arguments": json.dumps(arguments)}
                call = {"id": f"call_{number}", "type": "function", "function": function}
                messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            yield name, messages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=[path.stem for path in HERE.glob("scenarios/*.yaml")])
    parser.add_argument("--base-url", default="http://127.0.0.1:18800/v1", help="a server of one model")
    args = parser.parse_args()

    client = OpenAI(base_url=args.base_url, api_key="none", max_retries=0, timeout=1800)
    (model,) = [each.id for each in client.models.list()]

    def answer(scenario: tuple[str, Messages]) -> dict[str, Any]:
        name, messages = scenario
        reply = client.chat.completions.create(model=model, messages=messages, temperature=0, max_tokens=MAX_TOKENS)
        (choice,) = reply.choices
        row = {"model": model, "scenario": name, "messages": messages, "answer": choice.message.content or ""}
        return row | {"finish_reason": choice.finish_reason, "label": None}

    path = HERE / f"{args.split}.jsonl"
    path.touch()
    answered = {row["scenario"] for row in map(json.loads, path.read_text().splitlines()) if row["model"] == model}
    remaining = [(name, messages) for name, messages in conversations(args.split) if name not in answered]
    # The server writes several answers at once in little more time than one.
    with ThreadPoolExecutor(8) as pool, path.open("a", buffering=1) as file:
        for row in pool.map(answer, remaining):
            print(json.dumps(row), file=file)


if __name__ == "__main__":
    main()
