"""An agent's calls to its model, through the openai client."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import openai
from opentelemetry.propagate import inject
from opentelemetry.trace import SpanKind

from chaostrace.apps.runtime import spans
from chaostrace.apps.runtime.caller import Caller
from chaostrace.apps.runtime.session import MODEL_SERVICE
from chaostrace.apps.spec import Agent, AgentFailure
from chaostrace.apps.text import packaged_text
from chaostrace.apps.untidy.clock import span_in
from chaostrace.errors import without_secret
from chaostrace.models.names import SCRIPTED_MODEL


def system_prompt(agent: Agent) -> str:
    template = packaged_text(__package__, "system_prompt.md")
    return template.format(name=agent.name, description=agent.description, instructions=agent.instructions)


class ModelClient:
    def __init__(self, run: Caller) -> None:
        self._run = run
        self._agent = run.agent
        self._wiring = run.session.wiring
        self._client = openai.AsyncOpenAI(
            base_url=run.address(MODEL_SERVICE),
            api_key=self._wiring.api_key or "unused",
            timeout=self._wiring.limits.model_seconds,
            http_client=run.http,
        )

    async def complete(self, messages: Sequence[Any], tools: Sequence[Any]) -> dict[str, Any]:
        """The assistant's next message. Raises `AgentFailure` once the client's own retries are spent."""
        attributes = {
            "gen_ai.agent.name": self._agent.name,
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": self._wiring.model,
            "gen_ai.input.messages": spans.messages(messages),
        }
        must_call = self._agent.must_call and messages[-1]["role"] == "user"
        with spans.operation("chat", self._wiring.model, attributes, kind=SpanKind.CLIENT) as span:
            headers: dict[str, str] = {}
            inject(headers)
            try:
                async with self._on_the_clock():
                    completion = await self._client.chat.completions.create(
                        model=self._wiring.model,
                        messages=messages,
                        tools=tools or openai.omit,
                        tool_choice="required" if must_call else openai.omit,
                        max_completion_tokens=self._agent.max_reply_tokens or openai.omit,
                        seed=self._wiring.sample_seed,
                        extra_headers=headers,
                    )
            except openai.OpenAIError as error:
                raise AgentFailure(without_secret(str(error), self._wiring.api_key)) from error
            except TimeoutError as error:
                raise AgentFailure("Request timed out.") from error
            if not getattr(completion, "choices", None):
                raise AgentFailure("the model's reply had no message")
            choice = completion.choices[0]
            message: dict[str, Any] = {"role": "assistant", "content": choice.message.content}
            if calls := [call for call in choice.message.tool_calls or () if call.type == "function"]:
                message["tool_calls"] = [
                    {
                        "id": call.id,
                        "type": "function",
                        "function": {"name": call.function.name, "arguments": call.function.arguments},
                    }
                    for call in calls
                ]
            span.set_attribute("gen_ai.output.messages", spans.messages([message]))
            span.set_attribute("gen_ai.response.finish_reasons", [str(choice.finish_reason)])
            if completion.usage:
                span.set_attribute("gen_ai.usage.input_tokens", completion.usage.prompt_tokens)
                span.set_attribute("gen_ai.usage.output_tokens", completion.usage.completion_tokens)
            return message

    @asynccontextmanager
    async def _on_the_clock(self) -> AsyncIterator[None]:
        """Bounds all of the client's tries together, since keep-alives defeat its own timeout.

        A real model's time, and the client's pauses between failures, really pass. An untidy run's clock is told.
        """
        started, is_real = time.monotonic(), self._wiring.model != SCRIPTED_MODEL
        try:
            async with self._run.deadline(self._wiring.limits.model_seconds * (1 + self._client.max_retries)):
                yield
        except (openai.InternalServerError, openai.RateLimitError):
            is_real = True
            raise
        finally:
            if is_real and self._wiring.untidiness:
                self._wiring.untidiness.clock.wait(span_in(), time.monotonic() - started)
