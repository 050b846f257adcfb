"""Checks the model and OTLP endpoints that the user gave, before any run is made."""

import os
from urllib.parse import urlsplit

from chaostrace.bench.selection import Endpoints
from chaostrace.errors import ChaostraceError, ModelError, without_secret
from chaostrace.store.records import Benchmark

_OPENAI_URL = "https://api.openai.com/v1"
_FIRST_REPLY_SECONDS = 120


def checked_url(flag: str, url: str | None) -> str | None:
    if url is None:
        return None
    try:
        address = urlsplit(url)
        valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ChaostraceError(f"{flag} must be an http or https URL, such as http://127.0.0.1:8000/v1")
    if address.password is not None:
        raise ChaostraceError(f"{flag} may not hold a password. Keys and headers go in environment variables")
    return url


def endpoints_for(benchmark: Benchmark, base_url: str | None, otlp_endpoint: str | None) -> Endpoints:
    otlp_endpoint = checked_url("--otlp-endpoint", otlp_endpoint)
    if benchmark.is_scripted:
        if base_url is not None:
            raise ChaostraceError(
                "--base-url needs --model, the name of the model that drives the applications. "
                "A detector's server is given with --detector-base-url"
            )
        return Endpoints(otlp_endpoint=otlp_endpoint)
    base_url = checked_url("--base-url", base_url or os.environ.get("OPENAI_BASE_URL") or None)
    api_key = os.environ.get("OPENAI_API_KEY", "").strip() or None
    if base_url is None and api_key is None:
        raise ModelError(f"the model {benchmark.model} needs a key. Set OPENAI_API_KEY, or give --base-url")
    return Endpoints(base_url or _OPENAI_URL, api_key, otlp_endpoint)


def check_model(model: str, endpoints: Endpoints) -> None:
    """Ask the model for one short reply."""
    import openai

    where = f"the model {model} at {urlsplit(endpoints.base_url or '').netloc}"
    try:
        with openai.OpenAI(
            base_url=endpoints.base_url, api_key=endpoints.api_key or "unused", timeout=_FIRST_REPLY_SECONDS
        ) as client:
            reply = client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Say OK."}])
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        problem = "refused the key in" if endpoints.api_key else "needs a key. Set"
        raise ModelError(f"{where} {problem} OPENAI_API_KEY") from error
    except openai.RateLimitError as error:
        if "insufficient_quota" in str(error):
            raise ModelError(f"{where} is out of credit") from error
        return  # The model is reachable, and runs back off from a rate limit by themselves.
    except openai.APIConnectionError as error:
        raise ModelError(f"cannot reach {where}: {error} Check --base-url, and that the server is up") from error
    except openai.OpenAIError as error:
        reason = without_secret(str(error), endpoints.api_key)[:300]
        raise ModelError(f"{where} refused a first request: {reason}. Check --model and --base-url") from error
    if not getattr(reply, "choices", None):
        raise ModelError(f"{where} did not answer with a chat completion. Check --base-url; it usually ends in /v1")
