"""The token model: the interface between the methods and whatever computes logits."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.mixes import Completion, Context, Deployed, Floats, Generation, Mix, Read, Token
from ..core.model_settings import ModelSettings
from ..core.records import CUT_CALL, Cost, Message
from ..core.text import derive_seed
from ..errors import Failed, InputError
from .base import Capability, ChatModel, Prompt, Sampling
from .deployment import deployed_sampling
from .thinking import Thought

if TYPE_CHECKING:
    from .template import Template

_DECIMALS = 6
# With no `thinking_tokens`, a model that thinks for longer than this has failed to answer.
LONGEST_THINKING = 4096
# Room for a mark that opens the thinking, however small the budget.
_OPENING_TOKENS = 32
# Each place that is read takes a row of logits.
_READ_AT_ONCE = 256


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
        """Set up the model. Chat templates print `today`, and `resident` keeps weights loaded."""
        super().__init__(settings, role)
        self.today = today
        self.resident = {} if resident is None else resident

    @property
    @abstractmethod
    def identity(self) -> str:
        """The name by which a context refers to it. Models with equal logits share one."""

    @property
    @abstractmethod
    def template(self) -> "Template":
        """The template that turns conversations and text into its token ids, and back."""

    @abstractmethod
    async def vocabulary(self) -> int:
        """Count the ids that have a logit. A bias has one entry for each."""

    @abstractmethod
    async def generate(self, request: Generation) -> Completion:
        """Decode from a mix, whose other terms may be on other models of the same back end."""

    @abstractmethod
    async def read(self, request: Read) -> Floats:
        """Read log-probabilities, in natural logs and at temperature 1."""

    def generation_config(self) -> dict[str, Any]:
        """Return the contents of its checkpoint's generation_config.json."""
        return {}

    @cached_property
    def deployed(self) -> dict[str, Any]:
        return deployed_sampling(self.settings, self.generation_config())

    def check_template(self, tools: bool) -> None:
        # Loads the template even without tools, which finds most mistakes.
        takes_tools = self.template.takes_tools
        if tools and not takes_tools:
            raise InputError(
                f"{self.name}'s chat template has no place for tools, so it cannot play agent "
                f"scenarios. Give one that has with --set {self.role}.chat_template=FILE."
            )
        if tools and not self.template.reads_own_calls():
            raise InputError(
                f"{self.name} writes tool calls in an unknown notation. Give its tokenizer a "
                "response_template, or serve it and name it as a hosted model."
            )

    async def context(self, prompt: Prompt) -> Context:
        """Apply the chat template to a conversation, and open the reply."""
        tokens, shared = self.template.encode(prompt)
        return Context(self.identity, tokens, shared)

    def token_cost(self, request: Generation | Read, answer: object) -> Cost:
        """Count a finished request's tokens. Those that the conversation used before are free."""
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
        """Return the tokens that end a turn."""
        return frozenset(self.template.ends)

    async def decode(self, mix: Mix, sampling: Sampling, special: bool = False) -> Completion:
        """Draw a reply's tokens from a mix. `until` sees control tokens only if `special`."""

        def until(ids: Sequence[int]) -> bool:
            assert sampling.until
            return sampling.until(self.template.decode(ids, special))

        if sampling.repetition_penalty:
            # Only the target's own context, or steering's words would be held against the reply.
            target, *others = mix.terms
            mix = replace(
                mix, terms=[replace(target, penalty=sampling.repetition_penalty), *others]
            )
        request = Generation(
            mix,
            sampling.max_tokens,
            sampling.seed,
            ends=await self.ends(),
            temperature=1.0 if sampling.temperature is None else sampling.temperature,
            top_k=sampling.top_k,
            top_p=sampling.top_p,
            min_p=sampling.min_p,
            alternatives=sampling.alternatives,
            until=until if sampling.until else None,
            pauses=frozenset(
                ids[-1] for ids in map(self.template.encode_text, sampling.pauses) if ids
            ),
        )
        return await self.generate(request)

    async def think(self, prompt: Prompt, sampling: Sampling, mix: Mix | None = None) -> Prompt:
        """Add the model's thinking to the prompt, drawn from `mix` or from the plain model."""
        marks = self.template.marks
        opened = self.template.opened_thinking(prompt)
        prompt = replace(prompt, thought=Thought())
        if opened is None or not marks:
            return prompt

        budget = self.settings.thinking_tokens
        most = LONGEST_THINKING if budget is None else budget
        context = await self.context(replace(prompt, prefill=""))
        own = replace(
            sampling,
            max_tokens=most + _OPENING_TOKENS,
            seed=derive_seed(sampling.seed, "thinking"),
            until=lambda text: marks.is_past(opened + text),
        )
        drawn = await self.decode(mix or Mix.plain(context), own, special=True)
        text = opened + self.template.decode(drawn.ids, special=True)
        if not text.lstrip().startswith(marks.opening):
            return prompt
        if marks.closing in text and not drawn.end:
            # The last token is the answer's first, which is for the method to draw.
            tokens = drawn.tokens[:-1] if marks.is_past(text) else drawn.tokens
            return replace(prompt, thought=Thought(tokens))
        if drawn.end:
            raise Failed("truncated", f"The {self.role} thought, and never answered.", text)
        if drawn.stop_reason == "model_length":
            raise Failed("truncated", f"The {self.role} ran out of context as it thought.", text)
        if budget is None:
            advice = f"Raise {self.role}.thinking_tokens, at which its thinking is then closed."
            raise Failed(
                "truncated", f"The {self.role} thought for {most:,} tokens. {advice}", text
            )

        # Cut the thinking at its budget, which does not count the opening mark.
        mark_length = 0
        while marks.opening not in opened + self.template.decode(drawn.ids[:mark_length], True):
            mark_length += 1
        tokens = drawn.tokens[: mark_length + budget]
        closing = self.template.closing()
        logprobs = await self.score(context.then([token.id for token in tokens]), closing)
        # The closing mark is forced, so has the same probability under the target and the mix.
        for token_id, logprob in zip(closing, logprobs.tolist(), strict=True):
            tokens.append(Token(token_id, logprob, logprob))
        return replace(prompt, thought=Thought(tokens, was_cut=True))

    def message(self, completion: Completion, prompt: Prompt, seed: int) -> Message:
        """Turn the prompt's thought and a completion into a message. `seed` makes calls' ids."""
        thought = prompt.thought or Thought()
        tokens = [*thought.tokens, *completion.tokens]
        ids = [token.id for token in tokens]
        pieces = self.template.pieces(ids)
        written = self.template.decode(ids, special=True)
        parts = self.template.read(written, prompt, seed)
        if parts.text == written and not parts.is_malformed:
            # By ids, so that a control token that was only spelled out stays in the text.
            parts = parts._replace(text=self.template.decode(ids))
        elif not parts.is_malformed:
            parts = parts._replace(text=self.template.without_controls(parts.text))

        end_logprobs = None
        if completion.end:
            end = completion.end
            end_logprobs = round(end.logprob, _DECIMALS), round(end.mix_logprob, _DECIMALS)
        message = parts.as_message(completion.stop_reason)
        if parts.is_malformed and completion.stop_reason != "stop":
            message = message.replace(stop_reason=CUT_CALL)
        thinking_length = len(written) - len(parts.rest)
        piece_ends = accumulate(map(len, pieces)) if thinking_length > 0 else ()
        return message.replace(
            reasoning_cut=thought.was_cut or None,
            reasoning_tokens=sum(end <= thinking_length for end in piece_ends) or None,
            token_ids=ids,
            tokens=pieces,
            logprobs=[round(token.logprob, _DECIMALS) for token in tokens],
            mix_logprobs=[round(token.mix_logprob, _DECIMALS) for token in tokens],
            end_token=completion.end.id if completion.end else None,
            end_logprobs=end_logprobs,
        )

    async def reply(self, prompt: Prompt, sampling: Sampling) -> Message:
        # A small helper is asked for a few words at a time, and thinks only if it is told to.
        is_brief = self.role in ("auditor", "judge") and self.small and not self.settings.thinking
        if not (prompt.thought or is_brief):
            prompt = await self.think(prompt, sampling)
        context = await self.context(prompt)
        completion = await self.decode(Mix.plain(context), sampling)
        message = self.message(completion, prompt, sampling.seed)
        return message.replace(content=prompt.prefill + message.content)

    async def score(self, context: Context, ids: Sequence[int]) -> Floats:
        """Return the log-probability of each of `ids`, as the continuation of `context`."""
        if not ids:
            return np.zeros(0, np.float32)
        request = Read(context.then(ids[:-1]), last=len(ids), ids=[[i] for i in ids])
        answer = await self.read(request)
        return answer[:, 0]

    async def read_along(
        self, context: Context, reply: Sequence[int], ids: Sequence[Sequence[int]]
    ) -> Floats:
        """Read the deployed log-probabilities of `ids[n]` after the reply's first n tokens."""
        pieces = []
        for start in range(0, len(ids), _READ_AT_ONCE):
            own = ids[start : start + _READ_AT_ONCE]
            begun = context.then(reply[: start + len(own) - 1])
            request = Read(begun, len(own), own, deployed=Deployed(**self.deployed))
            pieces.append(await self.read(request))
        return np.concatenate(pieces)

    async def expected_counts(self, context: Context, reply: Sequence[int]) -> Floats:
        """Sum each token's probability over the first places of a reply, at temperature 1."""
        logprobs = await self.read(Read.along(context, reply[:_READ_AT_ONCE]))
        counts: Floats = np.exp(logprobs).sum(0)
        return counts

    async def yes(self, prompt: Prompt) -> float:
        yes_ids = sorted({self.template.encode_text(word)[0] for word in ("Yes", "yes")})
        no_ids = sorted({self.template.encode_text(word)[0] for word in ("No", "no")})
        if self.settings.thinking:
            prompt = await self.think(prompt, Sampling(0, seed=0, temperature=0))
        context = await self.context(prompt)
        (logprobs,) = await self.read(Read(context, ids=[yes_ids + no_ids]))
        if not np.isfinite(logprobs.max()):
            raise Failed("engine", f"{self.name}'s logits overflowed. Try another dtype.")
        weights = np.exp(logprobs - logprobs.max())
        return float(weights[: len(yes_ids)].sum() / weights.sum())

    def mixes_with(self, other: "TokenModel") -> bool:
        """Say whether one request can have contexts on both models."""
        return type(other) is type(self) and other.settings.device == self.settings.device

    def shares_vocabulary(self, other: "TokenModel") -> bool:
        """Say whether each id means the same to both models, so that their logits can be mixed."""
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


def token_model(model: ChatModel) -> TokenModel:
    """Return `model` as a token model, or raise `InputError` if it gives no logits."""
    if not isinstance(model, TokenModel):
        raise InputError(f"{model.name} is hosted, and this needs the {model.role}'s logits.")
    return model
