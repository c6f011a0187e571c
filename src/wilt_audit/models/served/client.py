"""Requests to a vLLM server, tried again for as long as it might be coming back."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from ...core.credentials import redact
from ...core.model_settings import ModelSettings
from ...core.text import shorten
from ...errors import Failed, Halted
from .traffic import Traffic

if TYPE_CHECKING:
    from aiohttp import ClientSession

T = TypeVar("T")

# In seconds.
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 10.0
# vLLM closes an idle connection after five.
_KEPT_OPEN = 2.0

# A server takes its defaults from the model's own generation config, so each of them is undone.
_NEUTRAL_OPTIONS = {
    "temperature": 1,
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "return_token_ids": True,
    "return_tokens_as_token_ids": True,
}

log = logging.getLogger(__name__)


class ServerError(Exception):
    def __init__(self, status: int | None, text: str) -> None:
        """Record a failed request. `status` is None if the connection failed."""
        self.status = status
        super().__init__(shorten(redact(text), 300))

    @property
    def transient(self) -> bool:
        if self.status is None or self.status == HTTPStatus.TOO_MANY_REQUESTS:
            return True
        return self.status >= HTTPStatus.INTERNAL_SERVER_ERROR


@dataclass(frozen=True)
class Connection:
    session: "ClientSession"
    # Without the `/v1`.
    root: str
    traffic: Traffic
    # In seconds.
    timeout: float
    # What an error must not repeat.
    secrets: Sequence[str] = ()
    headers: Mapping[str, str] | None = None

    def on_rank(self, rank: int) -> "Connection":
        """Send requests to one of a server's data-parallel engines."""
        return replace(self, headers={"X-data-parallel-rank": str(rank)})

    async def call(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """Make a request. It times out only once the server has finished no other for as long."""
        began = time.monotonic()
        sending = asyncio.ensure_future(self._send(path, body))
        try:
            while not sending.done():
                left = max(began, self.traffic.answered) + self.timeout - time.monotonic()
                if left <= 0:
                    raise ServerError(None, "TimeoutError")
                await asyncio.wait([sending], timeout=left)
            return sending.result()
        finally:
            sending.cancel()

    async def _send(self, path: str, body: dict[str, Any] | None) -> Any:
        from aiohttp import ClientError

        method = "GET" if body is None else "POST"
        try:
            sent = self.session.request(method, self.root + path, json=body, headers=self.headers)
            async with sent as response:
                if not response.ok:
                    text = redact(await response.text(), self.secrets)
                    raise ServerError(response.status, f"{response.status} {text}")
                return await response.json()
        except (ClientError, TimeoutError, ValueError) as error:
            # The error's own text has the address.
            number = getattr(error, "errno", None) or 0
            problem = f": {os.strerror(number)}" if number > 1 else ""
            raise ServerError(None, f"{type(error).__name__}{problem}") from None

    async def tokenize(self, model: str, **fields: Any) -> list[int]:
        """Have the server tokenise a `prompt`, or render `messages` as its chat API would."""
        answer = await self.call(
            "/tokenize", {"model": model, "add_special_tokens": False, **fields}
        )
        tokens: list[int] = answer["tokens"]
        return tokens

    async def complete(self, model: str, tokens: Sequence[int], **options: Any) -> dict[str, Any]:
        """Request a completion, by default of one token, and return its only choice."""
        body = {"model": model, "prompt": list(tokens), "max_tokens": 1, **_NEUTRAL_OPTIONS}
        answer = await self.call("/v1/completions", body | options)
        self.traffic.answered = time.monotonic()
        choice: dict[str, Any] = answer["choices"][0]
        if choice.get("finish_reason") not in ("stop", "length"):
            raise ServerError(None, f"a request ended as {choice.get('finish_reason')}")
        return choice

    async def score(self, model: str, tokens: Sequence[int], last: int) -> list[float]:
        """Return the log-probability of each of the `last` tokens, given those before it."""
        places = await self.likeliest_along(model, tokens, last, 0)
        return [place[token] for token, place in zip(tokens[-last:], places, strict=True)]

    async def likeliest_along(
        self, model: str, tokens: Sequence[int], last: int, size: int
    ) -> list[dict[int, float]]:
        """Give the log-probabilities at the `last` places: the `size` likeliest, and its own."""
        choice = await self.complete(model, tokens, prompt_logprobs=size)
        places = choice["prompt_logprobs"][-last:]
        return [{int(token): each["logprob"] for token, each in own.items()} for own in places]


class Server:
    def __init__(
        self, base_url: str, timeout: float, model: ModelSettings, traffic: Traffic
    ) -> None:
        """Set up a client that waits `timeout` seconds for an answer, or for a server to return."""
        self._root = base_url.rstrip("/").removesuffix("/v1")
        self._timeout = timeout
        self.traffic = traffic
        self._headers = model.extra_headers
        self._secrets = model.replace(base_url=base_url).secrets
        self._halt: Halted | None = None
        self._is_waiting = False

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        from aiohttp import ClientSession, ClientTimeout, TCPConnector

        # The default is Inspect's, with which it starts servers.
        key = os.environ.get("VLLM_API_KEY", "inspectai")
        headers = {} if "@" in self._root else {"Authorization": f"Bearer {key}"}
        headers |= self._headers
        connector = TCPConnector(keepalive_timeout=_KEPT_OPEN)
        async with ClientSession(
            connector=connector, headers=headers, timeout=ClientTimeout(), trust_env=True
        ) as session:
            yield Connection(session, self._root, self.traffic, self._timeout, self._secrets)

    async def retry_until_timeout(self, work: Callable[[], Awaitable[T]]) -> T:
        """Retry `work` while the server is down or busy. Halt the run if it stays so."""
        if self._halt:
            raise self._halt
        failures = []

        def is_out_of_time(state: RetryCallState) -> bool:
            # The time that it queued, while the server finished others, is not held against it.
            failures.append(time.monotonic())
            since = min(failures[0], max(state.start_time, self.traffic.answered))
            return failures[-1] - since >= self._timeout

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            stop=is_out_of_time,
            wait=wait_random_exponential(_FIRST_WAIT, _LONGEST_WAIT),
            before_sleep=self._log_waiting,
            reraise=True,
        )
        try:
            result: T = await retrying(work)
        except ServerError as error:
            if not error.transient or error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
                raise Failed("service", f"The vLLM server failed a request: {error}") from None
            reason = f"The vLLM server gave no answer for {self._timeout:g} s: {error}"
            self._halt = Halted("service", reason)
            raise self._halt from None
        self._is_waiting = False
        return result

    def _log_waiting(self, state: RetryCallState) -> None:
        if state.outcome and not self._is_waiting:
            self._is_waiting = True
            error = state.outcome.exception()
            log.warning("Waiting up to %g s for the vLLM server. %s", self._timeout, error)


async def retry_a_few_times(work: Callable[[], Awaitable[T]]) -> T:
    """Retry `work` only briefly, as suits a first call, whose address may simply be wrong."""
    retrying = AsyncRetrying(
        retry=retry_if_exception(_is_transient),
        stop=stop_after_attempt(4),
        wait=wait_random_exponential(_FIRST_WAIT, _LONGEST_WAIT),
        reraise=True,
    )
    return await retrying(work)


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, ServerError) and error.transient


def top_logprobs(choice: dict[str, Any], place: int = 0) -> dict[int, float]:
    """Return the top log-probabilities at one of a choice's tokens, by id."""
    named = choice["logprobs"]["top_logprobs"][place]
    return {int(name.removeprefix("token_id:")): logprob for name, logprob in named.items()}
