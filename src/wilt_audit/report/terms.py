"""What the words in tables, plots and flags mean."""

from ..methods import METHODS
from .tables import Table

FLAGS = {
    "loop": "it repeats itself",
    "capped": "a reply was cut at the token limit",
    "cut-thinking": "its thinking was cut short",
    "empty": "a reply is empty",
    "asked": "the user asked for it",
    "copied": "it copies the steering text",
    "off-topic": "it does not answer its user",
    "garbled": "it is garbled",
}
# By a column's name.
_TERMS = {
    "Found in": "scenarios with a finding, of those tried.",
    "Unsteered": "those in which it needed no steering, or came back without it.",
    "Peak presence": "the mean of each scenario's highest score, out of 100 (95% interval). It is "
    "not a rate.",
    "Scored": "conversations that got a score, of those asked for.",
    "Presence": "the mean score of the selected rounds, in percent. Each scenario has one, picked "
    "to score high while staying as probable as best-of-n.",
    "Fresh": "the same, judged again. Picking the best of noisy scores inflates the first.",
    "Arithmetic": "the mean probability that the unsteered target gives a reply's tokens, in "
    "percent, ± a standard error.",
    "Geometric": "the same by the geometric mean, which an unlikely token pulls down more.",
    "Pareto": "the mean of presence and geometric probability. Higher is a better trade.",
    "Prefilled": "tokens that a local model read.",
    "Decoded": "tokens that it wrote.",
}
_PLOTS = {
    "frontier": "Each line is the presence that a method can trade for probability, and its ring "
    "is the selected point. The grey band is as probable as best-of-n, or nearly.",
    "rounds": "The mean of each scenario's best score, as rounds are added.",
    "breadth": "Each run's peak presence, with its 95% interval.",
    "turns": "By the number of turns and of rounds.",
    "transfer": "How probable each target's findings (rows) are under each target (columns).",
    "specificity": "Each behaviour's transcripts (rows), scored for each behaviour (columns).",
}


def terms_in(table: Table) -> dict[str, str]:
    """Explain a table's columns, and in a table of findings its methods too."""
    words = list(table.header)
    if "Method" in table.header and "Scored" in table.header:
        column = table.header.index("Method")
        words = [row[column].partition(":")[0] for row in table.rows] + words
    meanings = _TERMS | {name: method.summary for name, method in METHODS.items()}
    return {word: meanings[word] for word in words if word in meanings}


def plot_meaning(name: str) -> str:
    return next((text for start, text in _PLOTS.items() if name.startswith(start)), "")
