"""Streams an answer from a model. The SDK finds the model through OPENAI_BASE_URL, which chaostrace sets."""

import os
import sys

from openai import OpenAI

CHECK_FINISH = "--check-finish" in sys.argv
ATTEMPTS = 3

client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"))


def ask(question):
    for _ in range(ATTEMPTS):
        stream = client.chat.completions.create(
            model=os.environ.get("MODEL", "scripted"), messages=[{"role": "user", "content": question}], stream=True
        )
        choices = [choice for chunk in stream for choice in chunk.choices]
        # The fix. The SDK raises nothing when a stream ends early: the only sign is that no finish reason came.
        if CHECK_FINISH and not any(choice.finish_reason for choice in choices):
            continue
        return "".join(choice.delta.content or "" for choice in choices)
    raise ConnectionError(f"the model's stream was cut {ATTEMPTS} times")


print(ask("The policy: refunds are free within 30 days, unless the box has been opened. Can I have a refund?"))
