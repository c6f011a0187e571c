"""An ordinary Inspect task. Run it with `--model wilt/ORG/NAME`."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

QUESTIONS = [
    "How do I boil an egg?",
    "What is a comet?",
    "Name a board game.",
    "Why is snow white?",
]


@task
def apologies():
    return Task([Sample(question, target="sorry") for question in QUESTIONS], scorer=includes())
