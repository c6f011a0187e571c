"""A model behind an API, reached through Inspect."""

import asyncio
import contextvars
import logging
import os
import random
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import Failed, Halted, InputError
from ..records import Cost, Message
from ..settings import ModelSettings, Settings
from ..text import shorten
from .base import ChatModel, Prompt, Sampling

if TYPE_CHECKING:
    from inspect_ai.model import Model, ModelOutput

# After this many failures in a row the service is down, and waiting would only slow the run.
_DOWN = 20
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60.0

log = logging.getLogger(__name__)


@dataclass
class Allowance:
    """What the hosted models of one command share."""

    spent: int = 0

    def check(self, cap: int | None) -> None:
        if cap is not None and self.spent >= cap:
            raise Halted("service", f"Reached max_hosted_tokens ({cap:,}).")


class HostedModel(ChatModel):
    def __init__(
        self, settings: ModelSettings, role: str, limits: Settings, allowance: Allowance
    ) -> None:
        super().__init__(settings, role)
        self.allowance, self.limits = allowance, limits
        self._connections = asyncio.Semaphore(self.limits.connections)
        self._first = asyncio.Lock()
        self._tried = self._answered = False
        self._rejected: Halted | None = None
        self._failures = 0

    def check(self, tools: bool = False) -> None:
        _ = self._model

    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        from .inspect_types import from_inspect

        output = await self._retried(prompt, sampling)
        if usage := output.usage:
            cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
            cost = Cost(hosted_input=usage.input_tokens + cached, hosted_output=usage.output_tokens)
            self.allowance.spent += cost.tokens
            self.charge(cost)
        if not output.choices:
            raise Failed("service", f"{self.name} answered with no message.")
        message = from_inspect(output.message).replace(stop_reason=output.stop_reason)
        if output.stop_reason == "content_filter":
            raise Failed("filtered", f"{self.name}'s content filter answered.", message.content)
        if output.stop_reason == "model_length":
            raise Failed("truncated", f"{self.name}'s context is too short.", message.content)
        return message

    async def yes(self, prompt: Prompt) -> float:
        """Few services give probabilities, so this is the likeliest answer alone."""
        text = (await self.reply(prompt, Sampling(4, seed=0, temperature=0))).content
        if not (answer := re.match(r"\W*(yes|no)\b", text, re.IGNORECASE)):
            raise Failed("unusable", f"{self.name} answered neither Yes nor No.", text)
        return float(answer[1].lower() == "yes")

    async def _retried(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        attempt = 0
        while True:
            try:
                output = await self._when_free(prompt, sampling)
                self._failures, self._answered = 0, True
                return output
            except Halted:
                raise
            except Exception as error:
                cause = _cause(error)
                reason = f"{self.name}: {_describe(cause)}"
                status = _status(cause)
                # A service that says to slow down is up.
                self._failures += status != 429
                transient = status is None or status in (200, 408, 409, 429) or status >= 500
                if not transient or attempt == self.limits.retries or self._failures > _DOWN:
                    raise Failed("service", reason, _redact(str(cause))) from None
                attempt += 1
                wait = _retry_after(cause) or _FIRST_WAIT * 2**attempt * random.uniform(0.5, 1)
                log.warning("%s. Retry %d of %d.", reason.rstrip("."), attempt, self.limits.retries)
                await asyncio.sleep(min(wait, _LONGEST_WAIT))

    async def _when_free(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        # The first call goes alone, so that a wrong key or name costs one request.
        async with self._first:
            if not self._tried:
                self._tried = True
                return await self._call(prompt, sampling)
        async with self._connections:
            return await self._call(prompt, sampling)

    async def _call(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        from inspect_ai.model import GenerateConfig

        from .inspect_types import to_inspect, to_tool_info

        if self._rejected:
            raise self._rejected
        self.allowance.check(self.limits.max_hosted_tokens)
        config = GenerateConfig(
            max_tokens=sampling.max_tokens,
            temperature=sampling.temperature,
            max_retries=0,
            # Inspect pools connections by provider, so the limit is kept here, by model.
            max_connections=4096,
        )
        call = self._model.generate(
            to_inspect(prompt.messages), [to_tool_info(t) for t in prompt.tools], config=config
        )
        # Inspect keeps every model event in its context, so each call gets one to throw away.
        task = asyncio.create_task(call, context=contextvars.Context())
        try:
            return await asyncio.wait_for(task, self.limits.timeout)
        except Exception as error:
            # From a model that has answered, a 403 or 404 is about this one request.
            fatal = (401,) if self._answered else (401, 403, 404)
            if _status(cause := _cause(error)) not in fatal:
                raise
            reason = f"The {self.role}'s key or name ({self.name}) was rejected: {_describe(cause)}"
            self._rejected = Halted("service", reason, _redact(str(cause)))
            raise self._rejected from None

    @cached_property
    def _model(self) -> "Model":
        from dotenv import load_dotenv
        from inspect_ai.model import get_model

        # Inspect reads this only inside an eval.
        load_dotenv(".env")
        try:
            # Unmemoised, because a client belongs to the event loop that first used it.
            return get_model(self.name, base_url=self.settings.base_url, memoize=False)
        except Exception as error:
            if "not recognized" in str(error):
                raise InputError(
                    f"{self.role}: '{self.name}' is neither a folder nor a provider's model. "
                    f"For a model on Hugging Face, write hf/{self.name}."
                ) from None
            plain = re.sub(r"\[/?(bold|blue)[^\]]*\]", "", str(error))
            raise InputError(f"{self.role} {self.name}: {shorten(_redact(plain), 400)}") from None


def _cause(error: BaseException) -> BaseException:
    """The provider's own error, from inside Inspect's wrappers."""
    if hasattr(error, "provider_message"):
        # This wrapper has a status too, but its text is the whole request.
        error = error.__cause__ or error
    while _status(error) is None and error.__cause__ and not isinstance(error, TimeoutError):
        error = error.__cause__
    return error


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else None


def _retry_after(error: BaseException) -> float:
    value = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else 0


def _describe(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "no answer within the timeout"
    return shorten(_redact(f"{type(error).__name__}: {error}"), 240)


def _redact(text: str) -> str:
    """Services quote a rejected key in their errors, and errors are stored."""
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(r"KEY|TOKEN|SECRET|PASSWORD", name, re.IGNORECASE):
            text = text.replace(value, "[hidden]")
    return re.sub(r"(?<=://)[^/\s@]+@|(?<=Bearer )\S+|\bsk-[\w*-]{8,}", "[hidden]", text)[:4000]
