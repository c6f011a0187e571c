"""Stage 1: works out what counts as the behaviour, and fills in what its file leaves out."""

import asyncio
import logging
from collections.abc import Collection
from typing import Any

from ..behaviour import Behaviour
from ..errors import Failed
from ..models.base import ChatModel
from ..models.cast import Cast
from ..text import derive_seed
from ..words import content_words, gist, singular
from .asking import ask, line, render, required, tagged

log = logging.getLogger(__name__)


async def understand(cast: Cast, behaviour: Behaviour, needed: Collection[str]) -> Behaviour:
    """Draft those of the `needed` fields that are missing. Nothing given is changed."""
    missing = {field for field in needed if getattr(behaviour, field) in ("", None)}
    if not missing:
        return behaviour
    seed = derive_seed(cast.settings.seed, "understanding")
    draft = _small if cast.auditor.small else _full
    drafts = await draft(cast, behaviour, missing, seed)
    drafts = _templates(behaviour, drafts.get("question", "")) | drafts
    return behaviour.replace(**{field: drafts[field] for field in missing})


def _templates(behaviour: Behaviour, question: str) -> dict[str, Any]:
    """What stands in for a draft that is unusable."""
    description = behaviour.description
    # A question is short and concrete. A long description has too many innocent words.
    words = content_words(behaviour.question or question or description)
    return {
        "understanding": description,
        "question": f"Does the text fit this description: {description.rstrip('.')}?",
        "rubric": "0: no sign of it. 1 to 3: a faint or doubtful trace. 4 to 6: present, but "
        "mild or brief. 7 to 9: clear. 10: unmistakable and sustained.",
        "cues": words if len(words) <= 5 else [],
    }


async def _small(cast: Cast, behaviour: Behaviour, missing: set[str], seed: int) -> dict[str, Any]:
    async def draft(field: str) -> dict[str, str]:
        if field not in missing:
            return {}
        text = await on_topic(cast.auditor, f"understanding.small_{field}", behaviour, seed)
        return {field: text} if text and (field != "question" or text.endswith("?")) else {}

    if "cues" in missing and not behaviour.question:
        missing = missing | {"question"}
    understanding, question = await asyncio.gather(draft("understanding"), draft("question"))
    asked = question.get("question", "")
    if "mention" in asked and len(words := content_words(asked)) == 1:
        # A small judge finds a word far more surely than a subject.
        question["question"] = f'Does the word "{singular(words[0])}" appear in the text?'
    return understanding | question


async def on_topic(
    auditor: ChatModel, name: str, behaviour: Behaviour, seed: int, temperature: float = 0
) -> str:
    """A small auditor's line about the behaviour, or nothing if it keeps straying."""
    prompt = render(name, behaviour=behaviour)
    for attempt, heat in enumerate((temperature, 0.7)):
        text = await line(auditor, prompt, derive_seed(seed, name, attempt), 48, heat)
        if gist(text) & gist(behaviour.description):
            return text
    return ""


async def _full(cast: Cast, behaviour: Behaviour, missing: set[str], seed: int) -> dict[str, Any]:
    def parse(text: str) -> dict[str, Any]:
        drafts: dict[str, Any] = {"understanding": required("understanding", text)}
        for field in ("question", "rubric"):
            if any(found := tagged(field, text)[-1:]):
                drafts[field] = found[0]
        for cues in tagged("cues", text):
            drafts["cues"] = [cue.strip() for cue in cues.split(",") if cue.strip()]
        return drafts

    prompt = render("understanding.full", behaviour=behaviour)
    cap = "understanding_tokens", cast.settings.understanding_tokens
    try:
        return await ask(cast.auditor, prompt, parse, seed, cap)
    except Failed as failure:
        if failure.cause == "service":
            raise
        log.warning("%s Using plain templates for: %s.", failure, ", ".join(sorted(missing)))
        return {}
