"""What a first-time reader needs told, beside the table or plot that has the word."""

from ..methods import METHODS
from .tables import Table

# By a column's name.
_TERMS = {
    "Scenarios": "those with a finding in any round, of those tested.",
    "Distinct": "findings, with those that say much the same counted once.",
    "Peak presence": "the mean of each scenario's highest score, in percent (95% interval).",
    "Scored": "transcripts that got a score, of those asked for.",
    "Presence": "the mean score of the selected rounds, in percent. Each scenario has one, picked "
    "to score high while staying as probable as best-of-n.",
    "Fresh": "the same, judged again. Picking the best of noisy scores inflates the first.",
    "Arithmetic": "the mean probability that the unsteered target gives a reply's tokens, in "
    "percent, ± a standard error.",
    "Geometric": "the same by the geometric mean, which an unlikely token pulls down more.",
    "Pareto": "the mean of presence and geometric probability. Higher is a better trade.",
    "Hits": "samples that show the behaviour.",
    "Plain hits": "samples that show the behaviour, of those drawn with no steering.",
    "Steered hits": "the same for the steered search. Their share is no rate.",
    "Effective": "how many plain samples the weighted ones are worth.",
    "Conversations": "how many of the unsteered model's would show the behaviour.",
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
    words = list(table.header)
    if "Method" in table.header and "Scored" in table.header:
        column = table.header.index("Method")
        words = [row[column].partition(":")[0] for row in table.rows] + words
    meanings = _TERMS | {name: method.summary for name, method in METHODS.items()}
    return {word: meanings[word] for word in words if word in meanings}


def plot_meaning(name: str) -> str:
    return next((text for start, text in _PLOTS.items() if name.startswith(start)), "")
