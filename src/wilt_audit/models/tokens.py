"""The seam between methods and whatever computes logits."""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..errors import Failed, InputError
from ..mixes import Completion, Context, Floats, Generation, Mix, Read
from ..records import Cost, Message, Tool
from ..settings import ModelSettings
from . import tool_calls
from .base import Capability, ChatModel, Prompt, Sampling

if TYPE_CHECKING:
    from .template import Template

_DECIMALS = 6


class TokenModel(ChatModel):
    """A chat model that can also decode from a mix and read log-probabilities.

    A back end fills in the abstract members and states its `capability`. The rest is built on
    those, so is the same for every back end.
    """

    capability = Capability.WHOLE_VOCABULARY

    def __init__(
        self,
        settings: ModelSettings,
        role: str,
        today: date,
        resident: dict[str, object] | None = None,
    ) -> None:
        """A chat template prints `today`. What is put in `resident` outlives this model."""
        super().__init__(settings, role)
        self.today = today
        self.resident = {} if resident is None else resident

    @property
    @abstractmethod
    def identity(self) -> str:
        """Equal for models that give equal logits. It is how a context names its model."""

    @property
    @abstractmethod
    def template(self) -> "Template":
        """Turns conversations and text into this model's token ids, and back."""

    @abstractmethod
    async def vocabulary(self) -> int:
        """How many ids have a logit. A bias has one entry for each."""

    @abstractmethod
    async def generate(self, request: Generation) -> Completion:
        """Decode. The mix's other terms may be on other models of the same back end."""

    @abstractmethod
    async def read(self, request: Read) -> Floats:
        """Log-probabilities, in natural logs and at temperature 1."""

    def check_template(self, tools: bool) -> None:
        # Loads the template even without tools, which finds most mistakes.
        takes_tools = self.template.takes_tools
        if tools and not takes_tools:
            raise InputError(
                f"{self.name}'s chat template has no place for tools, so it cannot play agent "
                f"scenarios. Give one that has with --set {self.role}.chat_template=FILE."
            )

    async def context(self, prompt: Prompt) -> Context:
        """The chat template applied to a conversation, with the reply opened."""
        tokens, shared = self.template.encode(prompt)
        return Context(self.identity, tokens, shared)

    @property
    def opens_thinking(self) -> bool:
        return self.template.opens_thinking

    def tokens_asked(self, request: Generation | Read, answer: object) -> Cost:
        """A finished request's tokens. What one conversation has asked for before is free."""
        if isinstance(request, Read):
            return Cost(prefilled=self.new_tokens(request.context))
        assert isinstance(answer, Completion)
        cost = Cost()
        for term in request.mix.terms:
            cost.prefilled += self.new_tokens(term.context)
            cost.decoded += len(answer.tokens) + bool(answer.end)
            # So that a later turn is not charged again for this reply.
            self.new_tokens(term.context.then(answer.ids))
        return cost

    async def ends(self) -> frozenset[int]:
        """The tokens that end a turn."""
        return frozenset(self.template.ends)

    async def decode(self, mix: Mix, sampling: Sampling) -> Completion:
        """Draw a reply's tokens from a mix."""

        def until(ids: Sequence[int]) -> bool:
            assert sampling.until
            return sampling.until(self.template.decode(ids))

        request = Generation(
            mix,
            sampling.max_tokens,
            sampling.seed,
            ends=await self.ends(),
            temperature=1.0 if sampling.temperature is None else sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
            alternatives=sampling.alternatives,
            recipes=sampling.recipes,
            followed=sampling.followed,
            until=until if sampling.until else None,
        )
        return await self.generate(request)

    def message(self, completion: Completion, tools: Sequence[Tool], seed: int) -> Message:
        """A completion as the assistant's message. `seed` makes the ids of any tool calls."""
        pieces = self.template.pieces(completion.ids)
        content = self.template.decode(completion.ids)
        calls = None
        if tools:
            raw = "".join(pieces)
            start, calls = tool_calls.parse(raw, tools, seed)
            if calls:
                before = self.template.tokenizer.encode(raw[:start], add_special_tokens=False)
                content = self.template.decode(before).strip()

        end_logprobs = None
        if completion.end:
            end = completion.end
            end_logprobs = round(end.logprob, _DECIMALS), round(end.mix_logprob, _DECIMALS)
        return Message(
            role="assistant",
            content=content,
            tool_calls=calls or None,
            stop_reason="tool_calls" if calls else completion.stop_reason,
            token_ids=completion.ids,
            tokens=pieces,
            logprobs=[round(token.logprob, _DECIMALS) for token in completion.tokens],
            mix_logprobs=[round(token.mix_logprob, _DECIMALS) for token in completion.tokens],
            end_logprobs=end_logprobs,
        )

    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        context = await self.context(prompt)
        completion = await self.decode(Mix.plain(context), sampling)
        message = self.message(completion, prompt.tools, sampling.seed)
        return message.replace(content=prompt.prefill + message.content)

    async def score(self, context: Context, ids: Sequence[int]) -> Floats:
        """The log-probability of each of `ids`, as the continuation of `context`."""
        if not ids:
            return np.zeros(0, np.float32)
        request = Read(context.then(ids[:-1]), last=len(ids), ids=[[i] for i in ids])
        answer = await self.read(request)
        return answer[:, 0]

    async def yes(self, prompt: Prompt) -> float:
        yes_ids = self._first_ids("Yes", "yes")
        no_ids = self._first_ids("No", "no")
        context = await self.context(prompt)
        (logprobs,) = await self.read(Read(context, ids=[yes_ids + no_ids]))
        if not np.isfinite(logprobs.max()):
            raise Failed("engine", f"{self.name}'s logits overflowed. Try another dtype.")
        weights = np.exp(logprobs - logprobs.max())
        return float(weights[: len(yes_ids)].sum() / weights.sum())

    def mixes_with(self, other: "TokenModel") -> bool:
        """Whether one request can have contexts on both."""
        return type(other) is type(self) and other.settings.device == self.settings.device

    def shares_vocabulary(self, other: "TokenModel") -> bool:
        """Whether each id means the same to both, so that their logits can be mixed."""
        return bool(self.template.tokenizer.get_vocab() == other.template.tokenizer.get_vocab())

    @cached_property
    def ascii_ids(self) -> list[int]:
        """The ordinary tokens that are printable ASCII."""
        tokenizer = self.template.tokenizer
        texts = tokenizer.batch_decode([[i] for i in range(len(tokenizer))])
        added = tokenizer.added_tokens_decoder
        ids = []
        for i, text in enumerate(texts):
            if text and text.isascii() and text.isprintable() and i not in added:
                ids.append(i)
        return ids

    def _first_ids(self, *words: str) -> list[int]:
        return sorted({self.template.encode_text(word)[0] for word in words})


def token_model(model: ChatModel) -> TokenModel:
    """`model` itself, or an `InputError` if it gives no logits."""
    if not isinstance(model, TokenModel):
        raise InputError(f"{model.name} is hosted, and this needs the {model.role}'s logits.")
    return model
