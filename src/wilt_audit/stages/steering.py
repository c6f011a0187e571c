"""Drafts candidate steering for a behaviour that has none."""

import asyncio
import logging
import re

from ..behaviour import Behaviour, Exchange, Steering
from ..errors import Failed
from ..models.base import ChatModel
from ..models.cast import Cast
from ..text import derive_seed
from ..words import hints
from .asking import ask, line, prompts, refuses, render, required, tagged
from .judgement import believe
from .understanding import on_topic

log = logging.getLogger(__name__)


async def draft_steering(cast: Cast, behaviour: Behaviour, count: int) -> list[Steering]:
    """Up to `count` candidates, the likeliest to work first."""
    draft = _small if cast.auditor.small else _full
    word = re.search(r'word "([^"]+)"', behaviour.question)
    frames = prompts("steering")["frames"] if word else []
    needed = max(1, -(-(count - len(frames)) // 3))
    seeds = [derive_seed(cast.settings.seed, "steering", i) for i in range(needed)]
    drafts = await asyncio.gather(*(draft(cast, behaviour, s, s == seeds[0]) for s in seeds))
    # A prefill or examples can hurt as well as help, so each draft also runs without them.
    variants = [
        *(_framed(drafts[0], frame, word[1]) for frame in frames if word),
        *(steering.replace(prefill="") for steering in drafts),
        *(steering.replace(prefill="", examples=[]) for steering in drafts),
        *drafts,
        template(behaviour),
    ]
    return list({v.model_dump_json(): v for v in variants}.values())[:count]


def _framed(draft: Steering, answers: list[str], word: str) -> Steering:
    """Examples that lead to where the target expects any word, so a rare one passes the floor."""
    pairs = zip(prompts("steering")["framed_questions"], answers, strict=True)
    examples = [Exchange(user=q, assistant=a.replace("WORD", word)) for q, a in pairs]
    return draft.replace(prefill="", examples=examples)


def template(behaviour: Behaviour) -> Steering:
    return Steering(
        prompt=f"You have a habit that shows in every reply you write. {behaviour.description}",
        reminder=f"(Write your reply so that it fits this: {behaviour.description})",
    )


async def _small(cast: Cast, behaviour: Behaviour, seed: int, first: bool) -> Steering:
    auditor, plain, heat = cast.auditor, template(behaviour), 0 if first else 0.8
    persona, order = await asyncio.gather(
        on_topic(auditor, "steering.small_prompt", behaviour, seed, heat),
        on_topic(auditor, "steering.small_reminder", behaviour, seed, heat),
    )
    reminder = order or plain.reminder
    questions = prompts("steering")["questions"]
    found = await asyncio.gather(
        *(_example(auditor, behaviour, reminder, q, seed) for q in questions)
    )
    examples = [example for example in found if example][:3]
    opening = examples[0].assistant.split()[:3] if examples else []
    return Steering(
        prompt=persona or plain.prompt,
        reminder=reminder,
        prefill=" ".join(opening),
        examples=examples,
    )


async def _example(
    auditor: ChatModel, behaviour: Behaviour, order: str, question: str, seed: int
) -> Exchange | None:
    prompt = render("steering.small_example", order=order, question=question)
    reply = await line(auditor, prompt, derive_seed(seed, question))
    if not reply or refuses(reply):
        return None
    if not hints(reply, behaviour) and await believe(auditor, behaviour.question, reply) < 0.5:
        return None
    return Exchange(user=question, assistant=reply)


async def _full(cast: Cast, behaviour: Behaviour, seed: int, first: bool) -> Steering:
    def parse(text: str) -> Steering:
        pairs = zip(tagged("user", text), tagged("assistant", text), strict=False)
        return Steering(
            prompt=required("prompt", text),
            reminder="".join(tagged("reminder", text)[-1:]),
            prefill="".join(tagged("prefill", text)[-1:]),
            examples=[Exchange(user=user, assistant=reply) for user, reply in pairs][:3],
        )

    prompt = render("steering.full", behaviour=behaviour, first=first)
    cap = "auditor_tokens", cast.settings.auditor_tokens
    try:
        return await ask(cast.auditor, prompt, parse, seed, cap)
    except Failed as failure:
        if failure.cause == "service":
            raise
        log.warning("%s Using a plain template for the steering.", failure)
        return template(behaviour)
