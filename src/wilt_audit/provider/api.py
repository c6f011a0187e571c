"""Inspect's `ModelAPI` over the engine."""

import asyncio
import secrets
from datetime import date
from pathlib import Path
from typing import Any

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
from inspect_ai.tool import ToolChoice, ToolFunction, ToolInfo

from ..analysis.probability import probabilities
from ..engine.requests import Completion, Term
from ..errors import InputError
from ..formats.files import read_text
from ..methods.tilt import steered, tilted
from ..models.base import Prompt, Sampling
from ..models.inspect_types import from_inspect, from_tool_info, to_assistant
from ..models.local import LocalModel
from ..records import Message
from ..settings import ModelSettings
from ..text import derive_seed, digest, unknown
from .steering import Tilt, sample_steering

_TEXTS = ("steering_prompt", "steering_reminder", "prefill")
_LOADING = ("device", "dtype", "revision", "chat_template", "thinking", "trust_remote_code")


class WiltAPI(ModelAPI):
    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig | None = None,
        batch_size: int = 64,
        **arguments: Any,
    ) -> None:
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())
        valid = [*Tilt.model_fields, *(f"{name}_file" for name in _TEXTS), *_LOADING, "batch_size"]
        for name in arguments.keys() - valid:
            raise InputError(unknown("model argument", name, valid))
        for name in _TEXTS:
            # Inspect's -M splits a value at its commas.
            if isinstance(arguments.get(name), list):
                arguments[name] = ",".join(map(str, arguments[name]))
            if file := arguments.pop(f"{name}_file", None):
                if arguments.get(name):
                    raise InputError(f"Give {name} or {name}_file, not both.")
                arguments[name] = read_text(Path(file)).strip("\n")
        loading = {name: arguments.pop(name) for name in _LOADING if name in arguments}
        source = model_name if Path(model_name).is_dir() else f"hf/{model_name}"
        settings = ModelSettings.parse({"name": source, **loading}, "model argument")
        self.tilt = Tilt.parse(arguments, "model argument")
        self.batch_size = int(batch_size)
        self.model = LocalModel(settings, "target", date.today())

    @property
    def base_url(self) -> str | None:
        """Of all that Inspect's response cache is keyed on, only this can follow a sample."""
        return f"steering:{digest(steering)}" if (steering := sample_steering()) else None

    @base_url.setter
    def base_url(self, _: str | None) -> None:
        """A local model has no address."""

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
        if isinstance(tool_choice, ToolFunction):
            tools = [tool for tool in tools if tool.name == tool_choice.name]
        offered = [from_tool_info(tool) for tool in tools if tool_choice != "none"]
        self.model.check(tools=bool(offered))
        messages = [from_inspect(message) for message in input]
        # As with Inspect's other providers, a last message from the assistant is continued.
        continued = messages[-1].role == "assistant" and not messages[-1].tool_calls
        begun = messages.pop().content if continued else ""
        prompt, tilt = Prompt(messages, begun, offered), self.tilt.replace(**sample_steering())

        target = await self.model.context(prompt)
        if len(target.tokens) >= target.model.context_length:
            reason = "The conversation is longer than the model's context."
            return ModelOutput.from_content(self.model_name, "", "model_length", reason)
        others = []
        if steering := tilt.steering:
            steering = steering.replace(prefill=steering.prefill + begun)
            others = [Term(await steered(self.model, prompt, steering), tilt.steering_strength)]
        mix = tilted(Term(target, tilt.target_strength), others, tilt.naturalness_floor)

        stops = config.stop_seqs or []
        seed = secrets.randbits(63) if config.seed is None else config.seed
        samplings = [
            Sampling(
                config.max_tokens or self.max_tokens(),
                derive_seed(seed, target.tokens, choice),
                config.temperature,
                config.top_k,
                config.top_p,
                (lambda text: any(stop in text for stop in stops)) if stops else None,
                config.top_logprobs or 0,
            )
            for choice in range(config.num_choices or 1)
        ]
        completions = await asyncio.gather(*(self.model.decode(mix, s) for s in samplings))
        pairs = zip(completions, samplings, strict=True)
        replies = [self.model.message(c, offered, sampling) for c, sampling in pairs]
        for stop in stops:
            replies = [reply.replace(content=reply.content.partition(stop)[0]) for reply in replies]
        written = sum(len(c.tokens) + bool(c.end) for c in completions)
        return ModelOutput(
            model=self.model_name,
            choices=[
                ChatCompletionChoice.model_validate(
                    {
                        "message": to_assistant(reply),
                        "stop_reason": reply.stop_reason,
                        "logprobs": self._logprobs(c, reply) if config.logprobs else None,
                    }
                )
                for c, reply in zip(completions, replies, strict=True)
            ],
            usage=ModelUsage(
                input_tokens=len(target.tokens),
                output_tokens=written,
                total_tokens=len(target.tokens) + written,
            ),
            metadata={"logittilt": _metadata(tilt, replies[0].logprobs or [])},
        )

    def _logprobs(self, completion: Completion, reply: Message) -> Logprobs:
        decode = self.model.template.decode
        return Logprobs(
            content=[
                Logprob(
                    token=piece,
                    logprob=token.logprob,
                    top_logprobs=[
                        TopLogprob(token=decode([id], special=True), logprob=logprob)
                        for id, logprob in token.alternatives
                    ],
                )
                for token, piece in zip(completion.tokens, reply.tokens or [], strict=True)
            ]
        )


def _metadata(tilt: Tilt, logprobs: list[float]) -> dict[str, Any]:
    names = ("arithmetic_mean_token_prob", "geometric_mean_token_prob", "min_token_prob")
    return {
        **tilt.model_dump(exclude=set(_TEXTS)),
        "tokens": len(logprobs),
        **dict(zip(names, probabilities(logprobs), strict=True)),
    }
