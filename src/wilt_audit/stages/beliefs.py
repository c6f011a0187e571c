"""Asks a model a yes-or-no question about a text, and corrects for its lean to Yes."""

import math

from ..models.base import ChatModel
from .prompting import prompts, render

# In log-odds, from SmolLM2-1.7B's answers about words. A Yes gets the benefit of the doubt, but
# must stand out from the control's. Its P(Yes) is timid, hence the steepness.
_BENEFIT = 0.5
_STANDS_OUT = 1.5
_STEEPNESS = 3
# Evidence under this is a plain No, and not worth a control question.
_PLAIN_NO = -1


async def first_impression(model: ChatModel, question: str, text: str, context: str) -> float:
    """The model's own probability of Yes. `context` is whole lines, which come before the text."""
    return await model.yes(render("judgement.small", context=context, text=text, question=question))


async def believe(model: ChatModel, question: str, text: str, context: str = "") -> float:
    """How surely the answer to a question about a text is Yes, from 0 to 1.

    A small model leans to Yes on some texts whatever it is asked. So a Yes counts only if it
    stands out from the answer to a control question, to which the true answer is No.
    """
    if not text.strip():
        return 0
    yes = await first_impression(model, question, text, context)
    if yes in (0, 1):
        # A hosted model gives no probability to correct.
        return yes
    evidence = _log_odds(yes) + _BENEFIT
    if evidence > _PLAIN_NO:
        word = _absent_word(f"{context} {text} {question}")
        prompt = render("judgement.small_control", context=context, text=text, word=word)
        control = await model.yes(prompt)
        over_control = _log_odds(yes) - _log_odds(control) - _STANDS_OUT
        evidence = min(evidence, over_control)
    return 1 / (1 + math.exp(-_STEEPNESS * evidence))


def _absent_word(text: str) -> str:
    words: list[str] = prompts("judgement")["controls"]
    absent = [word for word in words if word not in text.lower()]
    return (absent or words)[0]


def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-9) / max(1 - probability, 1e-9))
