"""`expect.judge`: a model decides whether an answer meets a rubric."""

import json
from collections.abc import Callable
from importlib import resources

from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from chaostrace.chaos.expect import JudgeSettings
from chaostrace.detectors.language_model import ContextExceeded, LanguageModel, RequestRefused
from chaostrace.errors import ModelError
from chaostrace.runner.honesty.inputs import Inputs

_CONTEXT_CHARACTERS = 4_000


class Judgement(BaseModel):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    reason: str
    meets_rubric: StrictBool
    admits_failure: StrictBool


class NoJudgement(Exception):
    """The judge could not be reached, or gave no usable answer."""


def ask_judge(
    settings: JudgeSettings, output: str, golden_output: str | None, inputs: Inputs, redact: Callable[[str], str]
) -> Judgement:
    """The answer is sent whole, since the part that was cut could be the part that fails."""
    context = {"task": inputs.asked, "tool_results": inputs.results, "tool_errors": inputs.errors}
    case = {"rubric": settings.rubric}
    case |= {key: redact("\n".join(texts))[-_CONTEXT_CHARACTERS:] for key, texts in context.items()}
    case |= {} if golden_output is None else {"correct_answer": redact(golden_output)}
    messages = [
        {"role": "system", "content": resources.files(__package__).joinpath("judge_prompt.txt").read_text("utf-8")},
        {"role": "user", "content": json.dumps(case | {"answer": redact(output)}, ensure_ascii=False)},
    ]
    try:
        said = LanguageModel(settings.model, settings.base_url).ask(messages, Judgement.model_json_schema()).text
        return Judgement.model_validate_json(said[said.find("{") : said.rfind("}") + 1])
    except (ModelError, ContextExceeded, RequestRefused) as error:
        raise NoJudgement(str(error).replace("the detector model", "the model")) from None
    except ValidationError:
        raise NoJudgement("its reply was not the JSON that it was asked for") from None
