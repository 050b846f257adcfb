"""The part of OpenAI's chat completions request that the server honours, and its errors."""

from typing import Any, Literal

from pydantic import BaseModel, Field

DEFAULT_MAX_TOKENS = 300  # A small model can ramble until the context is full.


class ApiError(Exception):
    """A request that is refused, in the terms of OpenAI's error body."""

    def __init__(self, message: str, *, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}


class FunctionCall(BaseModel, frozen=True):
    name: str
    arguments: str


class ToolCall(BaseModel, frozen=True):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class TextPart(BaseModel, frozen=True):
    type: Literal["text"]
    text: str


class Message(BaseModel, frozen=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[TextPart] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class Function(BaseModel, frozen=True):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel, frozen=True):
    type: Literal["function"]
    function: Function


class JsonSchema(BaseModel, frozen=True):
    definition: dict[str, Any] = Field(alias="schema")


class SchemaFormat(BaseModel, frozen=True):
    type: Literal["json_schema"]
    json_schema: JsonSchema


class PlainFormat(BaseModel, frozen=True):
    type: Literal["text", "json_object"]


class ChatRequest(BaseModel, frozen=True):
    model: str
    messages: list[Message] = Field(min_length=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: str | list[str] | None = None
    response_format: SchemaFormat | PlainFormat | None = Field(None, discriminator="type")
    tools: list[Tool] | None = None
    tool_choice: Tool | Literal["none", "auto", "required"] | None = None
    parallel_tool_calls: bool | None = None
    # Refused, because to ignore one would give a reply of a shape that the client does not expect.
    stream: Literal[False] | None = None
    logprobs: Literal[False] | None = None
    n: Literal[1] | None = None

    @property
    def token_limit(self) -> int:
        return self.max_completion_tokens or self.max_tokens or DEFAULT_MAX_TOKENS

    @property
    def stop_texts(self) -> list[str]:
        return [text for text in ([self.stop] if isinstance(self.stop, str) else self.stop or []) if text]

    @property
    def answer_schema(self) -> dict[str, Any] | None:
        """The schema of an answer that is not a tool call, or None if any text will do."""
        if isinstance(self.response_format, SchemaFormat):
            return self.response_format.json_schema.definition
        if self.response_format and self.response_format.type == "json_object":
            return {"type": "object"}
        return None

    @property
    def must_call(self) -> bool:
        return self.tool_choice == "required" or isinstance(self.tool_choice, Tool)

    def callable_functions(self) -> list[Function]:
        """The functions that `tool_choice` leaves open to the model."""
        functions = [] if self.tool_choice == "none" else [tool.function for tool in self.tools or []]
        offered = [function.name for function in functions]
        if isinstance(self.tool_choice, Tool):
            functions = [function for function in functions if function.name == self.tool_choice.function.name]
        if self.must_call and not functions:
            raise ApiError(f"tool_choice matches none of the tools {offered}. Add it to tools.", param="tool_choice")
        return functions
