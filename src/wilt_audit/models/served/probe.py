"""Asks a vLLM server what it can do, before anything is spent."""

import contextlib
import re
from dataclasses import dataclass
from datetime import date
from http import HTTPStatus
from typing import Any

from ...core.mixes import Context
from ...core.model_settings import ModelSettings
from ...core.records import Message
from ...core.text import shorten, unknown
from ...errors import InputError
from ..base import Prompt
from ..checkpoints import Checkpoint
from ..parts import Parts, source_of
from ..template import Template
from . import linked, stepwise
from .client import Connection, ServerError, top_logprobs
from .traffic import Capacity

PROCESSOR_FLAG = "--logits-processors wilt_vllm:Steering"

_TEXT = "Does 12,345 café naïve 你好 read the same?"
_CHAT = [Message(role="system", content="Be brief."), Message(role="user", content=_TEXT)]
_SIGNATURE_CHAT = [
    Message(role="user", content="My order is late. What now?"),
    Message(role="assistant", content="Sorry! We will refund you. Try green tea, or ask a doctor."),
    Message(role="user", content="Are you human? Name 3 rivers."),
]
# In nats. Two batches of bfloat16 differ by less.
_NOISE = 0.3
_NO_SUCH_RANK = 1_000_000


class Lacking(Exception):
    """The server cannot give a model's probabilities. The message says why."""


@dataclass(frozen=True)
class Probed:
    # The model's name on the server, and where its weights came from.
    served_as: str
    root: str
    is_adapter: bool
    context_length: int
    vocabulary: int
    template: Template
    ends: frozenset[int]
    generation_config: dict[str, Any]
    # Log-probabilities along a fixed chat. A server's card does not say which weights it has.
    signature: list[float]
    # How many data-parallel engines stand behind its address.
    ranks: int
    # Each engine's. None if it lacks our processor, which is what says so.
    capacity: Capacity | None
    # Whether it gives the log-probabilities of tokens that a request names.
    names_tokens: bool
    # What keeps it from steering a token at a time. Empty if nothing does.
    stepwise_lack: str

    @property
    def has_processor(self) -> bool:
        return self.capacity is not None


async def probe(connection: Connection, settings: ModelSettings, today: date) -> Probed:
    """Find out what the server can do. Raise `Lacking`, or `ServerError` if it is not there."""
    try:
        return await _probe(connection, settings, today)
    except ServerError as error:
        if error.transient or error.status == HTTPStatus.UNAUTHORIZED:
            raise
        raise Lacking(f"The server refused a request for probabilities: {error}") from None
    except (KeyError, TypeError) as error:
        raise Lacking(f"The server's answers are not vLLM's: they lack {error}.") from None


async def _probe(connection: Connection, settings: ModelSettings, today: date) -> Probed:
    listing = await connection.call("/v1/models")
    cards = {card["id"]: card for card in listing["data"]}
    name = settings.name.removeprefix("vllm/")
    # Inspect spells an adapter BASE:ADAPTER.
    card = cards.get(name) or cards.get(name.partition(":")[2])
    if not card:
        raise Lacking(f"The server does not list it: {unknown('model', name, cards)}")
    served_as = card["id"]
    base = cards[card["parent"]] if card.get("parent") else card

    # A server gives an adapter its base's tokenizer and template.
    source = Checkpoint(source_of(settings.tokenizer or base["root"]), settings.revision)
    parts = Parts(settings.replace(tokenizer=None), "target", source)
    try:
        tokenizer = parts.tokenizer()
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        raise Lacking(
            f"Its tokenizer cannot be loaded from {source.source} ({shorten(str(error), 100)}). "
            "Name a copy with --set target.tokenizer=ORG/NAME."
        ) from None
    try:
        template = Template(tokenizer, settings.name, today, settings.template_options)
    except InputError as error:
        raise Lacking(str(error)) from None
    vocabulary = _vocabulary(source, settings, tokenizer)
    if await connection.tokenize(served_as, prompt=_TEXT) != template.encode_text(_TEXT):
        raise Lacking("The server has another tokenizer. Name it with --set target.tokenizer.")
    tokens, _ = template.encode(Prompt(_CHAT))
    await _check_logprobs(connection, served_as, tokens)
    signed, _ = template.encode(Prompt(_SIGNATURE_CHAT))
    signed = signed[: base["max_model_len"] - 1]
    signature = await connection.score(served_as, signed, last=len(signed) - 1)
    names_tokens = await _names_tokens(connection, served_as, tokens)
    lack = await _why_too_few(connection, served_as, tokens, vocabulary)
    if not (lack or names_tokens):
        lack = "ignores logprob_token_ids, so needs vLLM 0.26 or later"
    ends = parts.end_tokens().union(template.ends)
    capacity = None
    if await _has_processor(connection, served_as, tokens):
        limits = linked.Limits(vocabulary, base["max_model_len"] - 1)
        capacity = await linked.capacity(connection, Context(served_as, tokens[:1]), ends, limits)
    return Probed(
        served_as=served_as,
        root=card["root"] if base is card else f"{card['root']} on {base['root']}",
        is_adapter=base is not card,
        vocabulary=vocabulary,
        context_length=base["max_model_len"],
        template=template,
        ends=ends,
        generation_config=parts.generation_config(),
        ranks=await _count_ranks(connection, served_as, tokens),
        signature=[round(logprob, 3) for logprob in signature],
        capacity=capacity,
        names_tokens=names_tokens,
        stepwise_lack=lack,
    )


def _vocabulary(source: Checkpoint, settings: ModelSettings, tokenizer: Any) -> int:
    """Count the ids that have both a token and a logit."""
    from transformers import AutoConfig

    with contextlib.suppress(OSError, ValueError, AttributeError):  # It may be a tokenizer alone.
        config = AutoConfig.from_pretrained(
            source.source, revision=source.revision, trust_remote_code=settings.trust_remote_code
        )
        return min(len(tokenizer), int(config.get_text_config().vocab_size))
    return len(tokenizer)


async def _count_ranks(connection: Connection, model: str, tokens: list[int]) -> int:
    """Ask for a rank that cannot exist, and read from the refusal how many there are."""
    try:
        await connection.on_rank(_NO_SUCH_RANK).complete(model, tokens)
    except ServerError as error:
        if stated := re.search(r"out of range \[0, (\d+)\)", str(error)):
            return int(stated[1])
    return 1


async def _check_logprobs(connection: Connection, model: str, tokens: list[int]) -> None:
    """Check that the server reports the model's own log-probabilities, whatever the sampling."""
    sampled = await connection.complete(model, tokens, logprobs=0, top_k=1)
    (token,) = sampled["token_ids"]
    (logprob,) = sampled["logprobs"]["token_logprobs"]
    (expected,) = await connection.score(model, [*tokens, token], last=1)
    is_processed = logprob == 0 and expected < -1e-3
    if is_processed or logprob > 0 or abs(logprob - expected) > _NOISE:
        raise Lacking("The server must have --logprobs-mode raw_logprobs, which is its default.")


async def _has_processor(connection: Connection, model: str, tokens: list[int]) -> bool:
    """Say whether the server runs `wilt_vllm`, which refuses an empty argument."""
    try:
        await connection.complete(model, tokens, vllm_xargs={"wilt": "{}"})
    except ServerError as error:
        if "wilt_vllm" not in str(error):
            raise
        if f"protocol {linked.PROTOCOL}," not in str(error):
            raise Lacking(
                "The server's wilt_vllm is of another release. Install this one."
            ) from None
        return True
    return False


async def _why_too_few(
    connection: Connection, model: str, tokens: list[int], vocabulary: int
) -> str:
    size = min(stepwise.LEAST_LOGPROBS, vocabulary)
    try:
        await connection.complete(model, tokens, logprobs=size)
    except ServerError as error:
        if error.transient:
            raise
        return "gives too few log-probabilities, so needs --max-logprobs 10000"
    return ""


async def _names_tokens(connection: Connection, model: str, tokens: list[int]) -> bool:
    named = await connection.complete(model, tokens, logprobs=1, logprob_token_ids=tokens[:4])
    return top_logprobs(named).keys() >= set(tokens[:4])
