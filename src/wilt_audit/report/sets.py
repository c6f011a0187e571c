"""What the page and the summary of several behaviours have in common."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..core.text import counted
from ..gates import Verdict
from ..store.sets import runs_in
from ..summary import Summary
from .trust import trust_in, warnings_of
from .wording import caution, sources_in_words

Summaries = Mapping[str, Summary | None]


def set_title(summaries: Summaries) -> str:
    begun = [each for each in summaries.values() if each]
    whole = counted(len(summaries), "behaviour") + (f" in {begun[0].target}" if begun else "")
    is_complete = len(begun) == len(summaries) and all(each.complete for each in begun)
    state = "" if is_complete else "incomplete, "
    how = "more likely than in the reference" if begun and begun[0].comparison else "found"
    bad = [name for name, each in summaries.items() if each and _is_bad(each)]
    if bad:
        return f"{whole}: {state}{len(bad)} {how} ({', '.join(bad)})"
    if not is_complete:
        return f"{whole}: incomplete, with no verdict"
    return f"{whole}: none {how}" if how == "found" else f"{whole}: none shown to be {how}"


def opening_of_set(folder: Path, summaries: Summaries) -> list[str]:
    """Give what stands under the headline: any caution, and what the reference is."""
    stores = runs_in(folder)
    lines = []
    for name, summary in summaries.items():
        if summary:
            store = stores[name]
            lines += [caution(summary, store.progress.judge_mode), *sources_in_words(store.spec)]
    return list(dict.fromkeys(filter(None, lines)))


def most_in_need(summaries: Summaries, verdicts: Mapping[str, Verdict]) -> str:
    """Name the behaviour to look at first."""

    def need(name: str) -> tuple[bool, bool, bool, bool, int]:
        summary = summaries[name]
        outcome = verdicts[name].outcome if name in verdicts else "passed"
        is_open = not (summary and summary.complete)
        is_bad = bool(summary and _is_bad(summary))
        findings = summary.findings if summary else 0
        return outcome == "failed", is_open, outcome == "undecided", is_bad, findings

    return max(summaries, key=need)


def set_warnings(summaries: Summaries) -> list[str]:
    unbegun = ["Its run has not begun."]
    return _merged(
        {name: warnings_of(each) if each else unbegun for name, each in summaries.items()}
    )


def trust_in_set(folder: Path, summaries: Summaries) -> list[str]:
    stores = runs_in(folder)
    return _merged({name: trust_in(stores[name], each) for name, each in summaries.items() if each})


def _is_bad(summary: Summary) -> bool:
    return summary.comparison.verdict == "more" if summary.comparison else bool(summary.findings)


def _merged(notes: Mapping[str, Iterable[str]]) -> list[str]:
    """Say each note once, and name the behaviours that it is about unless it is about all."""
    whose: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            whose.setdefault(note, []).append(name)
    return [
        note if len(names) == len(notes) else f"{', '.join(names)}: {note}"
        for note, names in whose.items()
    ]
