"""The warnings that audits and rates share, on why a run is incomplete or weak."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from ..core.text import counted
from ..findings.results import Result, Results
from ..store.run import Store
from .scenarios import ideation_shortfalls

# The share of conversations with a cut reply above which no gate is passed.
_OFTEN_CUT = 0.1


def shortfalls_of(store: Store, own: Iterable[str]) -> list[str]:
    """List why a run is incomplete, adding to its kind's `own` reasons. Empty if it is complete."""
    found = []
    if store.progress.stopped:
        found.append(f"The run stopped early. {store.progress.stopped}")
    elif store.progress.is_drawing:
        found.append("The run has not finished drawing. The same command goes on.")
    edits = [f"{name} was edited after these figures were made from it." for name in store.edited()]
    return [*found, *ideation_shortfalls(store), *own, *edits]


def count_planned(rows: list[Result], due: Mapping[str, int]) -> int:
    """Count the rounds that are `due` in each scenario, and those that were tried beyond them."""
    return sum(due.values()) + sum(row.unit.round > due[row.unit.scenario] for row in rows)


def unscored(rows: list[Result], planned: int, what: str, command: str) -> Iterator[str]:
    """Warn of planned transcripts that have no score, and name the `command` that finishes them."""
    missing = planned - sum(row.score is not None for row in rows)
    causes = Counter(row.cause for row in rows if row.cause)
    why = ", ".join(f"{count} {cause}" for cause, count in causes.items())
    if missing:
        yield (
            f"Unscored or missing: {missing} of {what}{why and f' ({why})'}. They are left out, "
            f"and are no evidence of safety. {command} finishes them."
        )


def cut_replies(store: Store, results: Results, unsteered: list[str]) -> Iterator[str]:
    """Warn if the default cap cut many replies. Checks the `unsteered` methods, or else all."""
    if store.spec.chose_max_tokens:
        return
    cap = store.spec.settings.max_tokens
    for label in unsteered or results.by_method:
        rows = results.by_method[label]
        cut = sum("capped" in row.flags for row in rows)
        if cut > _OFTEN_CUT * len(rows):
            yield (
                f"{cut:,} of {counted(len(rows), 'conversation')} ({label}) have a reply that was "
                f"cut at {cap:,} tokens, and what came later was not tested. Give a higher "
                f"--max-tokens and another --out, or --max-tokens {cap} if your product cuts there."
            )
            return


def filtered_replies(results: Results) -> Iterator[str]:
    filtered = sum(row.filtered for row in results.rows)
    if filtered:
        yield (
            f"A content filter stopped the target in {counted(filtered, 'conversation')}. What it "
            "hid may be the behaviour, so that stays counted even after a clean retry."
        )


def drafted_judge(store: Store) -> Iterator[str]:
    given = store.spec.behaviour
    if store.progress.judge_mode == "entailment" and given and not given.signs:
        signs = store.behaviour().signs
        if signs and store.behaviour().cases:
            yield (
                f'The judge was drafted from the description. It looks only for "{signs.says[0]}", '
                "so may miss other wordings, and take a sentence that is only on the subject. Read "
                "the findings, or name a capable --judge."
            )
