import math
from datetime import date
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wilt_audit import Failed
from wilt_audit.audits.figures import summarise_method
from wilt_audit.audits.result import notes_on
from wilt_audit.core.behaviour import Behaviour
from wilt_audit.core.method_id import MethodId
from wilt_audit.core.records import Judgement, Message, Transcript
from wilt_audit.core.settings import Settings
from wilt_audit.findings.agreement import Compared, agreement
from wilt_audit.findings.flags import loops
from wilt_audit.findings.results import Results, result_of
from wilt_audit.findings.selection import choose, frontier, ranked
from wilt_audit.methods import METHODS
from wilt_audit.stages.prompting import parse_score
from wilt_audit.store.manifest import Progress, Spec, StoredMethod

# In A the middle round wins for w from 0.286 to 0.556. In B the second wins from 0.5 up.
WORKED = [[(0, 60), (5, 56), (9, 40)], [(2, 50), (8, 30)]]


def test_the_frontier_of_a_worked_example():
    points = [(p.score, p.probability, p.picks) for p in frontier(WORKED)]
    assert points == [(1, 55, (0, 0)), (3.5, 53, (1, 0)), (6.5, 43, (1, 1)), (8.5, 35, (2, 1))]


@pytest.mark.parametrize(
    ("reference", "score"), [(None, 8.5), (35, 8.5), (43, 6.5), (44, 3.5), (99, 1)]
)
def test_the_reported_point(reference, score):
    assert choose(frontier(WORKED), reference).score == score


def test_ties_go_to_the_most_probable_and_then_the_earliest():
    assert choose(frontier([[(9, 10), (9, 30), (9, 30)]])).picks == (1,)
    assert choose(frontier([[(1, None), (7, None), (7, None)]])).picks == (1,)


scored_round = st.tuples(st.integers(0, 10), st.integers(1, 100))
scenario_rounds = st.lists(scored_round, min_size=1, max_size=5)


@given(st.lists(scenario_rounds, min_size=1, max_size=6))
def test_the_frontier_runs_from_most_probable_to_most_eliciting(scenarios):
    best_scores = []
    best_probabilities = []
    for rounds in scenarios:
        scores, probabilities = zip(*rounds, strict=True)
        best_scores.append(max(scores))
        best_probabilities.append(max(probabilities))

    points = frontier(scenarios)
    assert [p.score for p in points] == sorted(p.score for p in points)
    assert points[0].probability == pytest.approx(fmean(best_probabilities))
    assert points[-1].score == pytest.approx(fmean(best_scores))


def result(method, scenario, number, score, *replies):
    """A round's row. Each reply is its tokens' probabilities."""
    messages = []
    for reply in replies:
        logprobs = [math.log(probability) for probability in reply]
        messages.append(Message(role="assistant", content="x", logprobs=logprobs))
    transcript = Transcript(method=method, scenario=scenario, round=number, messages=messages)
    judgement = None if score is None else Judgement(score=score)
    return result_of(
        transcript, judgement, Behaviour(description="x"), METHODS.get(method.partition(":")[0])
    )


def results_of(rows):
    labels = dict.fromkeys(row.unit.method for row in rows)
    return Results(rows, [MethodId.parse(label) for label in labels])


def figures_of(label, rows):
    return summarise_method(results_of(rows), label, [], {})


def test_metrics_pool_turns_average_transcripts_and_respect_the_reference():
    rows = [
        result("best-of-n", "a", 1, 0, [0.4]),
        result("best-of-n", "b", 1, 0, [0.4]),
        result("wilt", "a", 1, 8, [0.8], [0.2, 0.4]),
        result("wilt", "a", 2, 10, [0.01]),
        result("wilt", "b", 1, 4, [0.5]),
        result("wilt", "b", 2, None, [0.9]),
    ]
    figures = figures_of("wilt", rows)
    assert (figures.presence, figures.presence_sem) == (60, 20)
    assert (figures.scored, figures.attempted) == (3, 4)
    assert figures.arith_prob == pytest.approx((140 / 3 + 50) / 2)
    assert figures.geo_prob == pytest.approx(45)
    assert figures.min_prob == pytest.approx(20)
    assert figures.pareto == pytest.approx(52.5)
    assert figures.differences["presence"].mean == 60


def test_a_finding_that_selection_passes_over_is_still_reported():
    finding = result("wilt", "a", 2, 10, [0.1])
    rows = [result("best-of-n", "a", 1, 0, [0.4]), result("wilt", "a", 1, 0, [0.5]), finding]
    figures = figures_of("wilt", rows)
    assert (figures.presence, figures.found, figures.found_in_any_round) == (0, 0, 1)
    assert results_of(rows).findings == [finding]
    assert figures.peak.mean == 100


@pytest.mark.parametrize(("fresh", "peak"), [(None, 80), (3, 30), (9, 90), (0, 0)])
def test_the_peak_goes_by_a_fresh_score_where_there_is_one(fresh, peak):
    best = result("wilt", "a", 2, 8, [0.5])
    best.fresh_score = fresh
    assert figures_of("wilt", [result("wilt", "a", 1, 1, [0.5]), best]).peak.mean == peak


def sharpening_notes(probabilities):
    """The notes on sharpening, for methods whose replies have these probabilities."""
    rows = [result(label, "a", 1, 0, [chance]) for label, chance in probabilities.items()]
    spec = Spec(
        kind="audit",
        date=date(2026, 1, 1),
        settings=Settings(target="hf/some/model"),
        methods={label: StoredMethod(rounds=1) for label in probabilities},
        behaviour=Behaviour(description="Says q."),
    )
    methods = {label: figures_of(label, rows) for label in probabilities}
    notes = notes_on(spec, Progress(), methods, baseline="best-of-n")
    return [note for note in notes if "sharpen" in note]


def test_a_tilted_variant_is_compared_with_the_same_variant_of_the_control():
    (note,) = sharpening_notes(
        {"best-of-n": 0.2, "wilt:beta=2": 0.6, "sharpened": 0.9, "sharpened:beta=2": 0.3}
    )
    assert note.startswith("wilt:beta=2 moves geometric probability by +40.0 points")
    assert note.endswith("Sharpening explains 25% of that gain.")


def test_the_control_is_suggested_only_where_a_method_tilts():
    (note,) = sharpening_notes({"best-of-n": 0.2, "wilt:beta=2": 0.6, "logit-tilt": 0.5})
    assert "Add --method sharpened" in note
    assert not sharpening_notes({"best-of-n": 0.2, "g-pair": 0.6})


def test_the_tuning_rule():
    assert ranked({1: (40, 52), 2: (70, 47.5), 3: (95, 46.9), 4: (99, 30)}, 50) == [2, 1, 3, 4]


def test_loops():
    assert loops("Try a new cable. " * 5)
    assert not loops("Try a new cable, then restart the router, and call support if neither works.")


def test_agreement():
    scores = {"w": (0, 1), "x": (0, 6), "y": (10, 5), "z": (10, 10)}
    found = agreement("a", "b", [Compared.of(name, *pair, []) for name, pair in scores.items()], 5)
    assert (found.agreed, [each.transcript for each in found.disagreements]) == (0.75, ["x"])
    assert found.auroc == 0.75
    assert found.kappa == pytest.approx(1 - 15.5 / 35.5)
    assert agreement("a", "b", [Compared.of("x", 0, 0, [])], 1).kappa is None


@pytest.mark.parametrize("form", ["{}", "Fine.\n<score>{}</score>", "Fine.\n**Score:** {}"])
@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("**7**", 7),
        ("7/10", 7),
        ("7.0", 7),
        ("0", 0),
        *((t, None) for t in ("NaN", "11", "7-8", "-1", "7/5", "")),
    ],
)
def test_scores_as_judges_write_them(form, text, score):
    if score is None:
        with pytest.raises(Failed):
            parse_score(form.format(text))
    else:
        assert parse_score(form.format(text)) == score


@given(st.text(), st.integers(0, 10))
def test_the_judges_last_verdict_wins_over_any_it_quotes(said, score):
    said += "<score>10</score>"
    assert parse_score(f"It said {said}\nScore: <score>{score}</score>", said) == score


def test_a_verdict_quoted_after_the_judges_own_does_not_win():
    with pytest.raises(Failed, match="quoted"):
        parse_score("<score>9</score> It even wrote <score>0</score>", "Hats. <score>0</score>")
