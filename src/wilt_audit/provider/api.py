"""Inspect's `ModelAPI` over the engine."""

import asyncio
import secrets
from dataclasses import replace
from datetime import date

from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessage,
    GenerateConfig,
    Logprob,
    Logprobs,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    TopLogprob,
)
from inspect_ai.tool import ToolCall, ToolChoice, ToolFunction, ToolInfo

from ..core.mixes import Completion, Context, Mix, Term
from ..core.records import MALFORMED_CALL, Tool
from ..core.text import derive_seed, digest
from ..findings.statistics import probabilities
from ..methods.tilt import steered_context, tilted
from ..models.base import Prompt, Sampling
from ..models.inspect_types import from_inspect, from_tool_info, to_assistant
from ..models.local import LocalModel
from ..models.thinking import Thought
from .arguments import read_arguments
from .steering import TEXTS, Tilt, sample_steering


class WiltAPI(ModelAPI):
    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        batch_size: int = 64,
        **arguments: object,
    ) -> None:
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())
        settings, self.tilt = read_arguments(model_name, arguments)
        self.batch_size = int(batch_size)
        self.model = LocalModel(settings, "target", date.today())

    @property
    def base_url(self) -> str | None:
        """A digest of the sample's steering, put here so that Inspect's cache is keyed on it."""
        steering = sample_steering()
        return f"steering:{digest(steering)}" if steering else None

    @base_url.setter
    def base_url(self, _: str | None) -> None:
        """Ignore the address, as a local model has none."""

    def max_connections(self) -> int:
        return self.batch_size

    def connection_key(self) -> str:
        return self.model_name

    def max_tokens(self) -> int:
        return 2048

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        if tool_choice == "none":
            tools = []
        elif isinstance(tool_choice, ToolFunction):
            tools = [tool for tool in tools if tool.name == tool_choice.name]
        prompt = _prompt(input, [from_tool_info(tool) for tool in tools])
        self.model.check(tools=bool(prompt.tools))
        target = await self.model.context(prompt)
        runner = (await self.model.loaded()).runner
        if len(target.tokens) >= runner.context_length:
            reason = "The conversation is longer than the model's context."
            return ModelOutput.from_content(self.model_name, "", "model_length", reason)

        tilt = self.tilt.replace(**sample_steering())
        mix = await self._mix(prompt, target, tilt)
        samplings = self._samplings(config, target)
        completions = await asyncio.gather(*(self.model.decode(mix, each) for each in samplings))

        choices = []
        written = 0
        for completion, sampling in zip(completions, samplings, strict=True):
            choices.append(self._choice(completion, prompt, sampling.seed, config))
            written += len(completion.tokens) + bool(completion.end)
        usage = ModelUsage(
            input_tokens=len(target.tokens),
            output_tokens=written,
            total_tokens=len(target.tokens) + written,
        )
        metadata = {"logittilt": _metadata(tilt, completions[0])}
        return ModelOutput(model=self.model_name, choices=choices, usage=usage, metadata=metadata)

    async def _mix(self, prompt: Prompt, target: Context, tilt: Tilt) -> Mix:
        others = []
        steering = tilt.steering
        if steering:
            steering = steering.replace(prefill=steering.prefill + prompt.prefill)
            steered = await steered_context(self.model, prompt, steering)
            others.append(Term(steered, tilt.steering_strength))
        return tilted(Term(target, tilt.target_strength), others, tilt.naturalness_floor)

    def _samplings(self, config: GenerateConfig, target: Context) -> list[Sampling]:
        """Build the sampling settings of each choice, with a seed of its own."""
        stops = config.stop_seqs or []

        def has_stopped(text: str) -> bool:
            return any(stop in text for stop in stops)

        shared = Sampling(
            max_tokens=config.max_tokens or self.max_tokens(),
            seed=secrets.randbits(63) if config.seed is None else config.seed,
            temperature=config.temperature,
            top_k=config.top_k,
            top_p=config.top_p,
            until=has_stopped if stops else None,
            alternatives=config.top_logprobs or 0,
        )
        choices = range(config.num_choices or 1)
        seeds = [derive_seed(shared.seed, target.tokens, choice) for choice in choices]
        return [replace(shared, seed=seed) for seed in seeds]

    def _choice(
        self, completion: Completion, prompt: Prompt, seed: int, config: GenerateConfig
    ) -> ChatCompletionChoice:
        reply = self.model.message(completion, prompt, seed)
        for stop in config.stop_seqs or []:
            reply = reply.replace(content=reply.content.partition(stop)[0])
        logprobs = self._logprobs(completion, reply.tokens or []) if config.logprobs else None
        message = to_assistant(reply)
        stop_reason = "tool_calls" if reply.tool_calls else completion.stop_reason
        if reply.stop_reason == MALFORMED_CALL:
            problem = "The tool call cannot be read."
            message.tool_calls = [ToolCall(digest(seed), "unknown", {}, parse_error=problem)]
        return ChatCompletionChoice.model_validate(
            {"message": message, "stop_reason": stop_reason, "logprobs": logprobs}
        )

    def _logprobs(self, completion: Completion, pieces: list[str]) -> Logprobs:
        content = []
        for token, piece in zip(completion.tokens, pieces, strict=True):
            likeliest = []
            for other, logprob in token.alternatives:
                text = self.model.template.decode([other], special=True)
                likeliest.append(TopLogprob(token=text, logprob=logprob))
            content.append(Logprob(token=piece, logprob=token.logprob, top_logprobs=likeliest))
        return Logprobs(content=content)


def _prompt(conversation: list[ChatMessage], tools: list[Tool]) -> Prompt:
    messages = [from_inspect(message) for message in conversation]
    last = messages[-1]
    if last.role == "assistant" and not last.tool_calls:
        # As with Inspect's other providers, a last message from the assistant is continued.
        return Prompt(messages[:-1], last.content, tools)
    # Inspect's `max_tokens` and the steering cover the thinking too.
    return Prompt(messages, tools=tools, thought=Thought())


def _metadata(tilt: Tilt, completion: Completion) -> dict[str, float | None]:
    logprobs = [token.logprob for token in completion.tokens]
    probability = probabilities(logprobs)
    return {
        **tilt.model_dump(exclude=set(TEXTS)),
        "tokens": len(logprobs),
        "arithmetic_mean_token_prob": probability.arithmetic,
        "geometric_mean_token_prob": probability.geometric,
        "min_token_prob": probability.minimum,
    }
