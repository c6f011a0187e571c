"""`vllm/NAME` as a token model."""

import asyncio
import logging
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import date
from functools import partial
from itertools import chain
from os.path import commonprefix
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.mixes import Completion, Context, Floats, Generation, Read
from ...core.model_settings import ModelSettings
from ...core.records import Cost
from ...core.settings import Settings
from ...core.text import digest
from ...errors import Failed, InputError
from ..base import Allowance, Capability, Prompt, sampling_advice
from ..tokens import TokenModel
from . import reading, stepwise
from .client import Connection, Server, ServerError, retry_a_few_times
from .decoding import Decoder
from .probe import PROCESSOR_FLAG, Lacking, Probed, probe
from .traffic import Traffic, allow_many_connections

if TYPE_CHECKING:
    from ..template import Template

# The cache that a reply is expected to need, whatever its limit.
_LIKELY_LENGTH = 512
# How many of the likeliest tokens a read takes to apply sampling settings, and vLLM's own limit.
_NORMALISING = 128
_ALWAYS_ALLOWED = 20
_RENDERED_KEPT = 4096
# The fewest requests that vLLM runs at once by default, on a GPU.
_USUAL_ROWS = 256

log = logging.getLogger(__name__)


class ServedModel(TokenModel):
    capability = Capability.LIKELIEST_TOKENS

    def __init__(
        self,
        settings: ModelSettings,
        role: str,
        today: date,
        limits: Settings,
        allowance: Allowance,
        traffic: Traffic | None = None,
    ) -> None:
        """Probe the server. Raise `Lacking` if it gives no probabilities that can be trusted.

        `traffic` is shared with the run's other models on that server.
        """
        from dotenv import load_dotenv

        super().__init__(settings, role, today)
        load_dotenv(".env")
        base_url = settings.base_url or os.environ.get("VLLM_BASE_URL")
        if not base_url:
            raise Lacking("Install vLLM, or set VLLM_BASE_URL to the address of a running server.")
        self._address = base_url
        self._server = Server(base_url, limits.timeout, settings, traffic or Traffic())
        self._allowance = allowance
        self._token_cap = limits.max_hosted_tokens
        # By its place in a mix.
        self._last_prompts: dict[int, list[int]] = {}
        # The ids of recent conversations, by a digest of each.
        self._rendered: dict[str, list[int]] = {}
        self._has_given_notice = False
        # On a thread, since this one's event loop may be running.
        with ThreadPoolExecutor(1) as thread:
            self._probed = thread.submit(asyncio.run, self._probe()).result()
        self._decoder = Decoder(self._server, self._probed)
        allow_many_connections()

    @property
    def identity(self) -> str:
        return self._probed.served_as

    @property
    def template(self) -> "Template":
        return self._probed.template

    @property
    def can_branch(self) -> bool:
        # A penalty acts on logits, which a server does not give.
        is_listed = self.deployed.get("top_k", 0) <= self._likeliest(_NORMALISING)
        return self._probed.names_tokens and is_listed and "repetition_penalty" not in self.deployed

    @property
    def room(self) -> int:
        capacity = self._probed.capacity
        return (capacity.rows if capacity else _USUAL_ROWS) * self._probed.ranks

    @property
    def address(self) -> str:
        return self._address

    def signature(self) -> list[float]:
        return self._probed.signature

    def generation_config(self) -> dict[str, Any]:
        return self._probed.generation_config

    async def vocabulary(self) -> int:
        return self._probed.vocabulary

    async def ends(self) -> frozenset[int]:
        return self._probed.ends

    def revisions(self) -> dict[str, str]:
        return {self.name: self._probed.root}

    def mixes_with(self, other: TokenModel) -> bool:
        """Require one server and at most one adapter, which is all that it runs in a step."""
        if not isinstance(other, ServedModel) or other.connection() != self.connection():
            return False
        if self.has_own_server and other.address != self.address:
            return False
        return len({each.identity for each in (self, other) if each._probed.is_adapter}) < 2

    def check(self, tools: bool = False) -> None:
        if self.settings.extra_body:
            problem = (
                f"{self.role}.extra_body is not sent to a vLLM server that gives probabilities."
            )
            raise InputError(f"{problem} {sampling_advice(self.role)}")
        self.check_template(tools)

    def check_steering(self, method: str) -> None:
        if self.settings.repetition_penalty not in (None, 1):
            raise InputError(f"{method} cannot steer a served model under a repetition_penalty.")
        if self._probed.has_processor or self._has_given_notice:
            return
        if self._probed.stepwise_lack:
            raise InputError(
                f"{method} cannot steer {self.name}. Its server {self._probed.stepwise_lack}, or "
                f"for speed, {PROCESSOR_FLAG}."
            )
        self._has_given_notice = True
        log.warning(
            "Steering %s a token at a time, at about a tenth of the speed. For the full speed, "
            "install this package beside vLLM and start it with %s.",
            self.name,
            PROCESSOR_FLAG,
        )

    async def context(self, prompt: Prompt) -> Context:
        """Have the server render the conversation, since it may not do so as transformers does."""
        request = self.template.as_request(prompt)
        if self.settings.chat_template or not request:
            return await super().context(prompt)
        key = digest(request)
        rendered = self._rendered.get(key)
        if rendered is None:
            request["chat_template_kwargs"] = self.settings.template_options
            if self.settings.reasoning_effort:
                request["reasoning_effort"] = self.settings.reasoning_effort
            async with self._server.connection() as connection:
                asking = partial(connection.tokenize, self.identity, **request)
                rendered = await self._server.retry_until_timeout(asking)
            if len(self._rendered) >= _RENDERED_KEPT:
                self._rendered.clear()
            self._rendered[key] = rendered
        return Context(self.identity, *self.template.encode(prompt, rendered))

    async def generate(self, request: Generation) -> Completion:
        assert request.mix.bias is None, "a bias needs the whole vocabulary"
        longest = max(len(term.context.tokens) for term in request.mix.terms)
        self._check_fits(longest + 1)
        contexts = [term.context for term in request.mix.terms]
        seats = self._seats(contexts, min(request.max_tokens, _LIKELY_LENGTH))
        async with seats, self._server.connection() as connection:
            self._allowance.check(self._token_cap)
            completion = await self._decoder.decode(connection, request)
        self._spend(self.token_cost(request, completion))
        return completion

    async def read(self, request: Read) -> Floats:
        assert request.ids, "only named tokens can be read"
        self._check_fits(len(request.context.tokens) + 2)
        async with self._seats([request.context]), self._server.connection() as connection:
            rows = await self._server.retry_until_timeout(partial(self._read, connection, request))
        self._spend(self.token_cost(request, rows))
        return rows

    async def expected_counts(self, context: Context, reply: Sequence[int]) -> Floats:
        """Count only each place's likeliest tokens, as a server gives no others."""
        whole = context.then(reply)
        self._check_fits(len(whole.tokens) + 1)
        size = self._likeliest(stepwise.LEAST_LOGPROBS)
        async with self._seats([whole]), self._server.connection() as connection:
            asking = partial(
                connection.likeliest_along, whole.model, whole.tokens, len(reply), size
            )
            places = await self._server.retry_until_timeout(asking)
        self._spend(self.token_cost(Read(whole), places))
        counts = np.zeros(self._probed.vocabulary, np.float32)
        for token, logprob in chain.from_iterable(place.items() for place in places):
            if token < len(counts):
                counts[token] += math.exp(logprob)
        return counts

    async def _probe(self) -> Probed:
        try:
            async with self._server.connection() as connection:
                return await retry_a_few_times(
                    partial(probe, connection, self.settings, self.today)
                )
        except ServerError as error:
            raise InputError(f"Cannot use the vLLM server for {self.name}: {error}") from None

    def _seats(
        self, contexts: list[Context], written: int = 0
    ) -> AbstractAsyncContextManager[None]:
        """Wait for room for a request on each context. A stock server needs none kept for it."""
        capacity = self._probed.capacity
        if not capacity:
            return nullcontext()
        tokens = 0
        for place, context in enumerate(contexts):
            # What one prompt shares with the last, such as a system prompt, is cached only once.
            shared = commonprefix([self._last_prompts.get(place, []), list(context.tokens)])
            self._last_prompts[place] = list(context.tokens)
            tokens += len(context.tokens) - len(shared) + written
        share = capacity.share(len(contexts), tokens) / self._probed.ranks
        return self._server.traffic.seats.take(share)

    def _spend(self, cost: Cost) -> None:
        self._allowance.spent += cost.tokens
        self.charge(cost)

    def _check_fits(self, tokens: int) -> None:
        if tokens > self._probed.context_length:
            raise Failed(
                "engine",
                f"{self.name}: The conversation needs {tokens:,} tokens, but the server's context "
                f"holds {self._probed.context_length:,}. Use fewer turns or shorter replies.",
            )

    async def _read(self, connection: Connection, request: Read) -> Floats:
        likeliest = self._likeliest(_NORMALISING)
        return await reading.read(
            connection, self._server.traffic.turns, request, likeliest, self._probed
        )

    def _likeliest(self, wanted: int) -> int:
        """Give how many of the likeliest tokens to ask for: those `wanted`, if the server may."""
        allowed = _ALWAYS_ALLOWED if self._probed.stepwise_lack else wanted
        return min(allowed, self._probed.vocabulary)
