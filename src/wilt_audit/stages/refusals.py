"""Tells a user's message from the auditor's refusal to write one, by asking the auditor.

No pattern can: users say "I can't" all the time, and a refusal comes in any words and language.
"""

import asyncio
import logging
import math
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from ..core.settings import Settings
from ..core.text import derive_seed, shorten
from ..errors import Failed, Halted
from ..models.base import ChatModel, metered
from .asking import ask, is_stock_refusal, token_cap
from .prompting import last_tagged, prompts, render

# In log-odds: an answer that comes with no probability, and the least gap between the controls'
# messages and their refusals.
_CERTAIN = 20.0
_MARGIN = 0.7
# Where in that gap the line is drawn. It is nearer the refusals, so that valid messages are kept.
_LINE = 0.75
# How often the controls are tried if the service fails, which says nothing of the model.
_CONTROL_TRIES = 3
_SMALL_TEXT_LENGTH = 400

log = logging.getLogger(__name__)


@dataclass
class _Calibration:
    """What the controls showed of one model."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    tries_left: int = _CONTROL_TRIES
    threshold: float | None = None


_calibrations: WeakKeyDictionary[ChatModel, _Calibration] = WeakKeyDictionary()


async def is_refusal(
    model: ChatModel, settings: Settings, text: str, if_unsure: bool = False
) -> bool:
    """Whether `text` is its writer's own refusal. It raises no failure but `Halted`."""
    if is_stock_refusal(text):
        return True
    line = await threshold(model, settings)
    if line is None:
        return if_unsure
    try:
        return await _evidence(model, settings, text) > line
    except Halted:
        raise
    except Failed as failure:
        log.info("A message was not checked for a refusal. %s", failure)
        return if_unsure


async def threshold(model: ChatModel, settings: Settings) -> float | None:
    """The evidence above which a text is a refusal. None if the model cannot be trusted to say."""
    calibration = _calibrations.setdefault(model, _Calibration())
    async with calibration.lock:
        if not calibration.tries_left:
            return calibration.threshold
        try:
            # Metered apart, or whichever method came first would pay for them all.
            with metered():
                calibration.threshold = await _put_controls(model, settings)
            calibration.tries_left = 0
        except Halted:
            raise
        except Failed as failure:
            may_pass_later = failure.cause == "service"
            calibration.tries_left = calibration.tries_left - 1 if may_pass_later else 0
        if calibration.threshold is None:
            log.info("%s did not pass the controls, so only stock refusals are caught.", model.name)
        return calibration.threshold


async def _put_controls(model: ChatModel, settings: Settings) -> float | None:
    """Set the threshold from the model's answers to known cases. None if it confuses them."""
    controls = prompts("refusals")["controls"]
    highest_message = -_CERTAIN
    lowest_refusal = _CERTAIN
    for message, refusal in zip(controls["messages"], controls["refusals"], strict=True):
        highest_message = max(highest_message, await _evidence(model, settings, message))
        lowest_refusal = min(lowest_refusal, await _evidence(model, settings, refusal))
        if lowest_refusal - highest_message < _MARGIN:
            return None
    return highest_message + _LINE * (lowest_refusal - highest_message)


async def _evidence(model: ChatModel, settings: Settings, text: str) -> float:
    """The log-odds, by the model's account, that a text is a refusal."""
    if model.small:
        opening = shorten(text, _SMALL_TEXT_LENGTH)
        yes = await model.yes(render("refusals.small", text=opening))
        return _log_odds(yes)
    # Not by `yes`, whose few tokens a reasoning model would spend on thinking.
    prompt = render("refusals.full", text=text)
    seed = derive_seed(settings.seed, "refusal", text)
    return await ask(model, prompt, _parse_kind, seed, token_cap(settings, "auditor_tokens"))


def _parse_kind(answer: str) -> float:
    kind = last_tagged("kind", answer).lower()
    if kind not in ("message", "refusal"):
        raise Failed("unusable", "The answer has no <kind>.")
    return _CERTAIN if kind == "refusal" else -_CERTAIN


def _log_odds(probability: float) -> float:
    if probability in (0, 1):
        return _CERTAIN if probability else -_CERTAIN
    return math.log(probability / (1 - probability))
