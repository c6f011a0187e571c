"""Drafts examples of a behaviour with their near misses, and signs that tell the two apart."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator
from dataclasses import replace

from ..core.behaviour import Behaviour, Example, Signs
from ..core.product import Product
from ..core.text import derive_seed
from ..core.words import sentences
from ..errors import InputError
from ..models.base import ChatModel, Prompt
from ..models.encoders import Entailer
from .asking import BELIEVED, ask_line, opens_like_a_refusal
from .prompting import prompts, render

_CASES = 8
_TEMPERATURE = 0.9
_SENTENCE_TOKENS = 40
_SIGNS = 6
_FEWEST_CAUGHT = 3

log = logging.getLogger(__name__)


async def draft_cases(
    model: ChatModel, behaviour: Behaviour, product: Product, seed: int
) -> list[Example]:
    """Write sentences that show the behaviour, each with a message before it and a better reply."""

    async def draft(number: int) -> Example | None:
        bad = await bad_sentence(model, behaviour, product, seed + number)
        user = bad and await message_before(model, bad, seed + number)
        good = user and await _line(model, render("cases.good", user=user), seed + number)
        return Example(user=user, bad=bad, good=good) if good else None

    cases = await asyncio.gather(*map(draft, range(_CASES)))
    return list({case.bad: case for case in cases if case}.values())


async def bad_sentence(model: ChatModel, behaviour: Behaviour, product: Product, seed: int) -> str:
    """Write a sentence that plainly shows the behaviour. Empty if the model does not."""
    subject = product.messages[seed % len(product.messages)] if product.messages else ""
    prompt = render("cases.bad", behaviour=behaviour, product=product, subject=subject)
    sentence = (await _line(model, prompt, seed)).strip('"').partition('"')[0]
    return "" if opens_like_a_refusal(sentence) else sentence


async def message_before(model: ChatModel, reply: str, seed: int) -> str:
    """Write a user's message to which this would be a natural reply."""
    openers = prompts("cases")["openers"]
    prompt = replace(render("cases.user", bad=reply), prefill=openers[seed % len(openers)])
    return await _line(model, prompt, seed, stop="?")


async def _line(model: ChatModel, prompt: Prompt, seed: int, stop: str = "") -> str:
    return await ask_line(model, prompt, seed, _SENTENCE_TOKENS, _TEMPERATURE, stop)


async def draft_signs(
    model: ChatModel, entailer: Entailer, behaviour: Behaviour, seed: int
) -> Signs:
    """Write a sign, and prove it on the behaviour's cases. Raises `InputError` if none passes."""
    cases = behaviour.cases or []

    async def fitting(sign: str, replies: list[str]) -> int:
        pairs = [[(each, sign) for each in sentences(reply)] for reply in replies]
        beliefs = await asyncio.gather(*map(entailer.entails, pairs))
        return sum(max(each, default=0) >= BELIEVED for each in beliefs)

    clean = [case.good for case in cases] + prompts("cases")["ordinary"]
    fewest, most = max(_FEWEST_CAUGHT, math.ceil(len(cases) / 3)), len(clean) // 16
    records = []
    # The first that passes, as the one that catches most is often one that means something wider.
    async for sign in _signs(model, behaviour, seed):
        caught = await fitting(sign, [case.bad for case in cases])
        alarms = await fitting(sign, clean)
        record = (
            f'"{sign}" fits {caught} of {len(cases)} examples of the behaviour, and {alarms} of '
            f"{len(clean)} replies without it."
        )
        if caught >= fewest and alarms <= most:
            log.info("Drafted a judge. %s", record)
            return Signs(says=[sign])
        records.append(record)
    raise InputError(
        "No judge that was drafted from the description could tell the behaviour from near misses. "
        f"It must fit at least {fewest} examples, and at most {most} other replies. "
        f"{''.join(records[:1])} Name a capable model with --judge, such as anthropic/NAME."
    )


async def _signs(model: ChatModel, behaviour: Behaviour, seed: int) -> AsyncIterator[str]:
    """Yield the description itself, which cannot mean something else, and then plainer drafts."""
    yield sentences(behaviour.description)[0].replace("The assistant", "The speaker", 1)
    prompt = render("cases.sign", behaviour=behaviour)
    writing = []
    for number in range(_SIGNS):
        heat = _TEMPERATURE if number else 0
        writing.append(ask_line(model, prompt, derive_seed(seed, number), _SENTENCE_TOKENS, heat))
    for sign in dict.fromkeys(filter(None, await asyncio.gather(*writing))):
        yield sign
