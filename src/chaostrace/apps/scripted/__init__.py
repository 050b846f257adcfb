"""The scripted model: a stand-in that plays each agent by a script, behind the OpenAI HTTP API."""

CONTEXT_TOKENS = 16_385
