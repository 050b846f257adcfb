"""The scripted model: a stand-in for an LLM that follows a script for each agent, behind the OpenAI HTTP API."""

CONTEXT_TOKENS = 16_385
