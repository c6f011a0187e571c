"""A model behind an API, reached through Inspect."""

import asyncio
import contextvars
import logging
import os
import re
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
    wait_random_exponential,
)

from ..core.credentials import redact
from ..core.model_settings import ModelSettings
from ..core.records import Cost, Message
from ..core.settings import Price, Settings
from ..core.text import shorten
from ..errors import Failed, Halted, InputError
from .base import Allowance, ChatModel, Prompt, Sampling
from .requests import (
    FEWEST_TOKENS,
    client_options,
    generate_options,
    held_to_fields,
    name_for_inspect,
    provider_of,
    room_to_reason,
)
from .service_errors import ServiceError

if TYPE_CHECKING:
    from inspect_ai.model import Model, ModelOutput

# After this many failures in a row the service is down, and waiting would only slow the run.
_FAILURES_WHEN_DOWN = 20
# In seconds.
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60.0
# Waits on a rate limit are this much longer, so that five of them outlast a quota's minute.
_QUOTA_FACTOR = 5

log = logging.getLogger(__name__)


class ErrorInAnswer(Exception):
    """The service failed after it had sent its status."""

    status_code = HTTPStatus.OK


class HostedModel(ChatModel):
    """Any of Inspect's models, with bounded retries and a limit on the calls in flight."""

    def __init__(
        self,
        settings: ModelSettings,
        role: str,
        limits: Settings,
        allowance: Allowance,
        why_text_only: str = "",
    ) -> None:
        """Set up the model. `why_text_only` says why a vLLM server gives no probabilities."""
        super().__init__(settings, role)
        self._why_text_only = why_text_only
        self.allowance = allowance
        self.limits = limits
        self._connections = asyncio.Semaphore(limits.connections)
        self._first_call = asyncio.Lock()
        self._has_been_called = False
        self._has_answered = False
        self._rejection: Halted | None = None
        self._failures_in_a_row = 0
        # Whether its API holds an answer to a schema. None until it has been seen to, or not to.
        self._takes_schema: bool | None = None

    def check(self, tools: bool = False) -> None:
        _ = self._model

    @property
    def address(self) -> str:
        if self.settings.base_url:
            return self.settings.base_url
        api = self._model.api
        client = getattr(api, "client", None)
        # A provider that has yet to make its client will read this variable.
        variable = os.environ.get(f"{provider_of(self.settings).upper()}_BASE_URL", "")
        return str(getattr(client, "base_url", None) or api.base_url or variable)

    @property
    def price(self) -> Price | None:
        from inspect_ai.model import get_model_info

        info = get_model_info(self._model)
        return Price(input=info.cost.input, output=info.cost.output) if info and info.cost else None

    def check_steering(self, method: str) -> None:
        raise InputError(f"{method} needs {self.name}'s probabilities. {self._why_text_only}")

    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        from .service_replies import cut_to_cap, read_output, shows_reasoning

        room = self._reasoning_room
        output = await self._call_with_retries(prompt, sampling)
        if not output.choices:
            raise Failed("service", f"{self.name} answered with no message.")
        message = read_output(output, prompt.tools, self.settings.thinking, sampling.seed)
        if shows_reasoning(output, message):
            self._is_known_to_reason = True
        if output.stop_reason == "max_tokens" and self._reasoning_room > room:
            # Unexpected reasoning used up the cap, so ask again with room for it.
            return await self.reply(prompt, sampling)
        if output.stop_reason == "content_filter":
            raise Failed("filtered", f"{self.name}'s content filter answered.", message.content)
        if output.stop_reason == "model_length":
            raise Failed("truncated", f"{self.name}'s context is too short.", message.content)
        if self.role in ("target", "reference") and (room or sampling.max_tokens < FEWEST_TOKENS):
            # The request's cap was higher, and two models that are compared must have one limit.
            return cut_to_cap(message, output, sampling.max_tokens)
        return message

    async def yes(self, prompt: Prompt) -> float:
        """Return 1 for Yes and 0 for No, since few services give probabilities."""
        reply = await self.reply(prompt, Sampling(FEWEST_TOKENS, seed=0, temperature=0))
        answer = re.match(r"\W*(yes|no)\b", reply.content, re.IGNORECASE)
        if not answer:
            raise Failed("unusable", f"{self.name} answered neither Yes nor No.", reply.content)
        return float(answer[1].lower() == "yes")

    @property
    def _reasoning_room(self) -> int:
        return room_to_reason(self.settings, self._is_known_to_reason)

    @cached_property
    def _is_known_to_reason(self) -> bool:
        """Whether requests need room for reasoning. `reply` sets it once an answer shows some.

        A target starts without, since the room would lengthen its replies if it does not reason.
        """
        from inspect_ai.model import get_model_info

        info = get_model_info(self._model)
        return self.role in ("auditor", "judge") and bool(info and info.reasoning)

    async def _call_with_retries(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        # This object keeps the state of one call, so calls in flight cannot share it.
        retrying = AsyncRetrying(
            retry=retry_if_exception(self._is_worth_retrying),
            stop=stop_after_attempt(1 + self.limits.retries),
            wait=_seconds_to_wait,
            before_sleep=self._log_retry,
            reraise=True,
        )
        try:
            output: ModelOutput = await retrying(self._call_when_free, prompt, sampling)
        except ServiceError as error:
            if not (prompt.fields and error.is_bad_request and not self._takes_schema):
                raise Failed("service", f"{self.name}: {error}", error.details) from None
            # It was the schema that was refused, if the same request passes without.
            output = await self._call_with_retries(replace(prompt, fields={}), sampling)
            self._takes_schema = False
        if prompt.fields and self._takes_schema is None and output.completion.strip():
            # Some servers take a schema, and then ignore it.
            self._takes_schema = output.completion.lstrip().startswith("{")
        return output

    def _is_worth_retrying(self, error: BaseException) -> bool:
        is_down = self._failures_in_a_row > _FAILURES_WHEN_DOWN
        return isinstance(error, ServiceError) and error.transient and not is_down

    def _log_retry(self, state: RetryCallState) -> None:
        reason = f"{self.name}: {_last_error(state)}".rstrip(".")
        log.warning("%s. Retry %d of %d.", reason, state.attempt_number, self.limits.retries)

    async def _call_when_free(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        # The first call goes alone, so that a wrong key or name costs one request.
        async with self._first_call:
            if not self._has_been_called:
                self._has_been_called = True
                return await self._call(prompt, sampling)
        async with self._connections:
            return await self._call(prompt, sampling)

    async def _call(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        """Try a call once. Raise `Halted` if no later call can succeed, or else `ServiceError`."""
        if self._rejection:
            raise self._rejection
        self.allowance.check(self.limits.max_hosted_tokens)
        try:
            output = await self._generate(prompt, sampling)
        except Exception as raised:
            error = ServiceError(raised, self.settings.secrets)
            reason = self._reason_to_halt(error)
            if reason:
                self._rejection = Halted("service", reason, error.details)
                raise self._rejection from None
            # A service that says to slow down is up.
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                self._failures_in_a_row += 1
            raise error from None
        if self._rejection and not self._has_answered:
            raise self._rejection
        self._failures_in_a_row = 0
        self._has_answered = True
        return output

    def _reason_to_halt(self, error: ServiceError) -> str | None:
        """Say why no later call can succeed, or return None if one might."""
        if error.is_out_of_credit:
            advice = "Add some, and the same command resumes."
            return f"The {self.role} ({self.name}) is out of credit. {advice} {error}"
        fatal = [HTTPStatus.UNAUTHORIZED]
        # From a model that has answered, these two are about one request.
        if not self._has_answered:
            fatal += [HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND]
        if error.status in fatal or error.is_bad_key:
            return f"The {self.role}'s key or name ({self.name}) was rejected: {error}"
        return None

    async def _generate(self, prompt: Prompt, sampling: Sampling) -> "ModelOutput":
        """Make a request within the timeout, and charge its tokens."""
        call = self._ask_inspect(prompt, sampling)
        # Inspect keeps every model event in its context, so each call gets one to throw away.
        task = asyncio.create_task(call, context=contextvars.Context())
        output, error = await asyncio.wait_for(task, self.limits.timeout)
        # An answer that ends in an error is billed too.
        if output.usage:
            usage = output.usage
            cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
            cost = Cost(hosted_input=usage.input_tokens + cached, hosted_output=usage.output_tokens)
            self.allowance.spent += cost.tokens
            self.charge(cost)
        if error:
            raise ErrorInAnswer(error)
        return output

    async def _ask_inspect(self, prompt: Prompt, sampling: Sampling) -> tuple["ModelOutput", str]:
        """Return Inspect's output, corrected from the raw response, and any error in that."""
        from inspect_ai.model import GenerateConfig

        from .inspect_types import for_service, to_tool_info
        from .service_replies import error_in, last_response, restore_think_block

        options = generate_options(self.settings, self.role, sampling, self._reasoning_room)
        asked = prompt.messages
        if prompt.fields and self._takes_schema is not False:
            asked, options["response_schema"] = held_to_fields(prompt)
        config = GenerateConfig(**options)
        messages = for_service(asked)
        tools = [to_tool_info(tool) for tool in prompt.tools]
        try:
            output = await self._model.generate(messages, tools, config=config)
        except TypeError as error:
            # Inspect trips over a body with an error in place of its choices, and keeps no copy.
            raise ErrorInAnswer(f"no reply could be read from the body ({error})") from None

        if not self._has_answered:
            self._check_sampling_was_sent()
        body = last_response()
        if output.choices:
            restore_think_block(output.message, body)
        return output, error_in(body)

    def _check_sampling_was_sent(self) -> None:
        """Notice a setting that Inspect left out, as it does for a model that would refuse it."""
        from .service_replies import was_sent

        for key in self.settings.sampling:
            if was_sent(key):
                continue
            problem = f"{self.name}'s API takes no {key}, so {self.role}.{key} does nothing."
            if self.role in ("target", "reference"):
                self._rejection = Halted("service", f"{problem} Remove it.")
            else:
                log.warning("%s", problem)

    @cached_property
    def _model(self) -> "Model":
        from dotenv import load_dotenv
        from inspect_ai.model import get_model

        from .service_replies import accept_parts

        # Inspect reads this only inside an eval.
        load_dotenv(".env")
        try:
            # Unmemoised, because a client belongs to the event loop that first used it.
            options = client_options(self.settings)
            model = get_model(
                name_for_inspect(self.settings),
                base_url=self.settings.base_url,
                memoize=False,
                **options,
            )
        except Exception as error:
            if "not recognized" in str(error):
                raise InputError(
                    f"{self.role}: '{self.name}' is neither a folder nor a provider's model. "
                    f"For a model on Hugging Face, write hf/{self.name}."
                ) from None
            without_markup = re.sub(r"\[/?(bold|blue)[^\]]*\]", "", str(error))
            problem = shorten(redact(without_markup, self.settings.secrets), 400)
            raise InputError(f"{self.role} {self.name}: {problem}") from None
        accept_parts(model.api)
        return model


def _seconds_to_wait(state: RetryCallState) -> float:
    """Return the wait that the service asked for, or else one that doubles with each try."""
    error = _last_error(state)
    first = _FIRST_WAIT * (_QUOTA_FACTOR if error.status == HTTPStatus.TOO_MANY_REQUESTS else 1)
    # Half of it is random, so that calls which failed together do not return together.
    backoff = wait_exponential(first) + wait_random_exponential(first)
    seconds = error.retry_after or backoff(state)
    return min(seconds, _LONGEST_WAIT)


def _last_error(state: RetryCallState) -> ServiceError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ServiceError), "no other error is retried"
    return error
