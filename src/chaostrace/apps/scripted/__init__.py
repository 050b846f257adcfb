"""The scripted model: a stand-in that plays each agent by a script, behind the OpenAI HTTP API."""

MODEL_NAME = "scripted"
CONTEXT_TOKENS = 16_385
UNKNOWN_MODEL = "unknown"


def made_by(model: str | None) -> str:
    """How every output names the model behind a trace."""
    if model in (None, UNKNOWN_MODEL):
        return "an unknown model"
    return "the scripted model (not a real LLM)" if model == MODEL_NAME else f"the model {model}"
