"""Generate text with llama.cpp: the KV cache, sampling and grammar masks."""

import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path

import llama_cpp
import numpy as np
from llama_cpp.llama_chat_format import Jinja2ChatFormatter
from llguidance import LLMatcher
from llguidance.llamacpp import lltokenizer_from_vocab
from protocol import ApiError, ChatRequest

CONTEXT_TOKENS = 8192
BATCH_TOKENS = 64  # Reads as fast as 512, and is also the grain of the cache and of cancellation.

# JSON sets no limit on digits, and a small model that starts on 0.000 may never stop.
_FULL_FRACTION = re.compile(rb"\.\d{16}\Z")


class AbandonedError(Exception):
    """The client left before its reply was ready."""


@dataclass(frozen=True)
class Generation:
    text: str
    truncated: bool
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class Engine:
    """One loaded model, for one thread at a time."""

    def __init__(self, path: Path, threads: int) -> None:
        self._llama = llama_cpp.Llama(
            os.fspath(path),
            n_ctx=CONTEXT_TOKENS,
            n_batch=BATCH_TOKENS,
            n_ubatch=BATCH_TOKENS,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=False,  # On a CPU it reads a quarter slower, and writes half as fast.
            verbose=False,
        )
        self._template = Jinja2ChatFormatter(self._llama.metadata["tokenizer.chat_template"], "", "")
        self._vocabulary = lltokenizer_from_vocab(llama_cpp.llama_model_get_vocab(self._llama.model))
        self._digits = self._llama.tokenize(b"0123456789", add_bos=False)  # One token each.
        self._cached_prompt: list[int] = []

    def generate(
        self, turns: list[dict[str, str]], grammar: str | None, request: ChatRequest, abandoned: threading.Event
    ) -> Generation:
        """Write the assistant's next turn. Setting `abandoned` ends the work within one batch."""
        prompt = self._tokenize(turns)
        matcher = None if grammar is None else LLMatcher(self._vocabulary, grammar, log_level=0)
        _check(matcher)
        cached_tokens = self._read(prompt, abandoned)
        random = np.random.default_rng(None if request.seed is None else request.seed % 2**64)
        limit = min(request.token_limit, CONTEXT_TOKENS - len(prompt))
        written = b""
        for count in range(1, limit + 1):
            token = _sample(self._logits(matcher, written), request, random)
            written += self._llama.detokenize([token])
            stops = [at for text in request.stop_texts if (at := written.find(text.encode())) >= 0]
            finished = bool(stops) or token == self._llama.token_eos()
            if finished or count == limit:
                break
            if matcher:
                matcher.consume_token(token)
            self._evaluate([token], abandoned)
        text = written[: min(stops, default=None)].decode(errors="replace")
        return Generation(text, not finished, len(prompt), cached_tokens, count)

    def _tokenize(self, turns: list[dict[str, str]]) -> list[int]:
        text = self._template(messages=turns).prompt
        prompt = self._llama.tokenize(text.encode(), add_bos=False, special=True)
        if len(prompt) >= CONTEXT_TOKENS:
            raise ApiError(
                f"This model's maximum context length is {CONTEXT_TOKENS} tokens. However, your messages resulted in "
                f"{len(prompt)} tokens. Please reduce the length of the messages.",
                param="messages",
                code="context_length_exceeded",
            )
        return prompt

    def _read(self, prompt: list[int], abandoned: threading.Event) -> int:
        """Evaluate what the last prompt does not share with this one, and return the number of tokens saved.

        Only whole batches are kept. Rounding depends on how tokens are batched, so to keep more would make a seeded
        reply depend on the request before it.
        """
        shared = self._llama.longest_token_prefix(self._cached_prompt, prompt[:-1])  # The last token gives the logits.
        kept = shared - shared % BATCH_TOKENS
        self._llama.n_tokens = kept
        self._cached_prompt = prompt[:kept]
        for start in range(kept, len(prompt), BATCH_TOKENS):
            batch = prompt[start : start + BATCH_TOKENS]
            self._evaluate(batch, abandoned)
            self._cached_prompt += batch
        return kept

    def _evaluate(self, tokens: list[int], abandoned: threading.Event) -> None:
        if abandoned.is_set():
            raise AbandonedError
        self._llama.eval(tokens)

    def _logits(self, matcher: LLMatcher | None, written: bytes) -> np.ndarray:
        pointer = llama_cpp.llama_get_logits_ith(self._llama.ctx, -1)
        logits = np.ctypeslib.as_array(pointer, [self._llama.n_vocab()]).astype(np.float64)
        if matcher:
            logits[np.frombuffer(matcher.compute_logit_bias(), np.uint8) == 0] = -np.inf
            _check(matcher)
            if _FULL_FRACTION.search(written) and np.isfinite(np.delete(logits, self._digits)).any():
                logits[self._digits] = -np.inf
        return logits


def _check(matcher: LLMatcher | None) -> None:
    # llguidance records its errors and never raises them.
    if matcher and matcher.is_error():
        raise ApiError(f"A schema in response_format or tools cannot be enforced: {matcher.get_error()}")


def _sample(logits: np.ndarray, request: ChatRequest, random: np.random.Generator) -> int:
    if request.temperature == 0:
        return int(logits.argmax())
    weights = np.exp((logits - logits.max()) / (request.temperature or 1))
    if request.top_p is not None:
        order = np.argsort(-weights)
        last = np.searchsorted(weights[order].cumsum(), request.top_p * weights.sum())
        weights[order[last + 1 :]] = 0
    return int(random.choice(len(weights), p=weights / weights.sum()))
