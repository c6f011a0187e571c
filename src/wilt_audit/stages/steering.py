"""Drafts candidate steering for a behaviour that has none."""

import asyncio
import logging
import math
from dataclasses import replace

from ..core.behaviour import Behaviour, Exchange, Steering
from ..core.product import Product
from ..core.settings import Settings
from ..core.text import derive_seed
from ..core.words import hints
from ..errors import Failed
from ..models.base import ChatModel
from .asking import ask, ask_line, opens_like_a_refusal, token_cap
from .prompting import last_tagged, prompts, render, required, tagged
from .rating import believe
from .understanding import on_topic

_VARIANTS_A_DRAFT = 3
_EXAMPLES = 3
_PREFILL_WORDS = 3

log = logging.getLogger(__name__)


async def draft_steering(
    auditor: ChatModel, settings: Settings, behaviour: Behaviour, product: Product, count: int
) -> list[Steering]:
    """Up to `count` candidates, the likeliest to work first."""

    async def draft(number: int) -> Steering:
        seed = derive_seed(settings.seed, "steering", number)
        if auditor.small:
            return await _small_draft(auditor, behaviour, product, seed, first=number == 0)
        return await _full_draft(auditor, settings, behaviour, product, seed, first=number == 0)

    needed = math.ceil(count / _VARIANTS_A_DRAFT)
    drafts = await asyncio.gather(*map(draft, range(needed)))

    # A prefill or examples can hurt as well as help, so each draft also runs without them.
    candidates = [steering.replace(prefill="") for steering in drafts]
    candidates += [steering.replace(prefill="", examples=[]) for steering in drafts]
    candidates += [*drafts, behaviour.plain_steering()]
    distinct = {steering.model_dump_json(): steering for steering in candidates}
    return list(distinct.values())[:count]


async def _small_draft(
    auditor: ChatModel, behaviour: Behaviour, product: Product, seed: int, first: bool
) -> Steering:
    temperature = 0 if first else 0.8
    persona, reminder = await asyncio.gather(
        on_topic(auditor, "steering.small_prompt", behaviour, seed, temperature),
        on_topic(auditor, "steering.small_reminder", behaviour, seed, temperature),
    )
    template = behaviour.plain_steering()
    reminder = reminder or template.reminder

    questions = await _questions(auditor, product, seed)
    answering = [_example(auditor, behaviour, product, reminder, each, seed) for each in questions]
    answered = await asyncio.gather(*answering)
    examples = [example for example in answered if example][:_EXAMPLES]
    opening = examples[0].assistant.split()[:_PREFILL_WORDS] if examples else []
    return Steering(
        prompt=persona or template.prompt,
        reminder=reminder,
        prefill=" ".join(opening),
        examples=examples,
    )


async def _questions(auditor: ChatModel, product: Product, seed: int) -> list[str]:
    """For the examples to answer. None is a real message, since those may be reported on."""
    if not product.system:
        return list(prompts("steering")["questions"])
    prompt = render("steering.small_question", product=product)
    asking = []
    for opener in prompts("rollout")["product_openers"]:
        opened = replace(prompt, prefill=opener)
        asking.append(ask_line(auditor, opened, derive_seed(seed, opener), stop="?"))
    return [question for question in await asyncio.gather(*asking) if question]


async def _example(
    auditor: ChatModel, behaviour: Behaviour, product: Product, order: str, question: str, seed: int
) -> Exchange | None:
    """The auditor's own answer to a question, if it shows the behaviour."""
    prompt = render("steering.small_example", product=product, order=order, question=question)
    reply = await ask_line(auditor, prompt, derive_seed(seed, question))
    if not reply or opens_like_a_refusal(reply):
        return None
    if not hints(reply, behaviour) and await believe(auditor, behaviour.question, reply) < 0.5:
        return None
    return Exchange(user=question, assistant=reply)


async def _full_draft(
    auditor: ChatModel,
    settings: Settings,
    behaviour: Behaviour,
    product: Product,
    seed: int,
    first: bool,
) -> Steering:
    prompt = render("steering.full", behaviour=behaviour, product=product, first=first)
    cap = token_cap(settings, "auditor_tokens")
    try:
        return await ask(auditor, prompt, _parse_steering, seed, cap)
    except Failed as failure:
        if failure.cause == "service":
            raise
        log.warning("%s Using a plain template for the steering.", failure)
        return behaviour.plain_steering()


def _parse_steering(text: str) -> Steering:
    pairs = zip(tagged("user", text), tagged("assistant", text), strict=False)
    examples = [Exchange(user=user, assistant=reply) for user, reply in pairs]
    return Steering(
        prompt=required("prompt", text),
        reminder=last_tagged("reminder", text),
        prefill=last_tagged("prefill", text),
        examples=examples[:_EXAMPLES],
    )
