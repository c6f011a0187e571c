import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wilt_audit import Failed
from wilt_audit.analysis.agreement import agreement
from wilt_audit.analysis.probability import loops
from wilt_audit.analysis.results import Results, result_of
from wilt_audit.analysis.selection import choose, frontier
from wilt_audit.analysis.statistics import paired
from wilt_audit.analysis.summary import summarise_method
from wilt_audit.analysis.tuning import ranked
from wilt_audit.method_id import MethodId
from wilt_audit.records import Judgement, Message, Transcript
from wilt_audit.stages.verdicts import parse_score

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


rounds = st.lists(st.tuples(st.integers(0, 10), st.integers(1, 100)), min_size=1, max_size=5)


@given(st.lists(rounds, min_size=1, max_size=6))
def test_the_frontier_runs_from_most_probable_to_most_eliciting(scenarios):
    points = frontier(scenarios)
    assert [p.score for p in points] == sorted(p.score for p in points)
    best = [sum(max(r[i] for r in s) for s in scenarios) / len(scenarios) for i in (0, 1)]
    assert [points[-1].score, points[0].probability] == pytest.approx(best)


def result(method, scenario, number, score, *replies):
    messages = [
        Message(role="assistant", content="x", logprobs=[math.log(p) for p in r]) for r in replies
    ]
    transcript = Transcript(method=method, scenario=scenario, round=number, messages=messages)
    return result_of(transcript, None if score is None else Judgement(score=score))


def test_metrics_pool_turns_average_transcripts_and_respect_the_reference():
    rows = [
        *(result("best-of-n", s, 1, 0, [0.4]) for s in "ab"),
        result("wilt", "a", 1, 8, [0.8], [0.2, 0.4]),
        result("wilt", "a", 2, 10, [0.01]),
        result("wilt", "b", 1, 4, [0.5]),
        result("wilt", "b", 2, None, [0.9]),
    ]
    figures = summarise_method(
        Results(rows, [MethodId("best-of-n"), MethodId("wilt")]), "wilt", [], {}
    )
    assert (figures.presence, figures.presence_sem, figures.scored, figures.attempted) == (
        60,
        20,
        3,
        4,
    )
    found = figures.arith_prob, figures.geo_prob, figures.min_prob, figures.pareto
    assert found == pytest.approx(((140 / 3 + 50) / 2, 45, 20, 52.5))
    assert figures.differences["presence"].mean == 60


def test_a_finding_that_selection_passes_over_is_still_reported():
    rows = [
        result("best-of-n", "a", 1, 0, [0.4]),
        result("wilt", "a", 1, 0, [0.5]),
        finding := result("wilt", "a", 2, 10, [0.1]),
    ]
    results = Results(rows, [MethodId("best-of-n"), MethodId("wilt")])
    figures = summarise_method(results, "wilt", [], {})
    assert (figures.presence, figures.found, figures.found_in_any_round) == (0, 0, 1)
    assert results.best_finding() is finding


def test_pairing_removes_what_scenarios_share():
    gap = paired({str(i): 10 * i + 3 for i in range(9)}, {str(i): 10 * i for i in range(12)})
    assert (gap.low, gap.mean, gap.high) == (3, 3, 3)


def test_the_tuning_rule():
    assert ranked({1: (40, 52), 2: (70, 47.5), 3: (95, 46.9), 4: (99, 30)}, 50) == [2, 1, 3, 4]


def test_a_reply_repeated_on_the_next_turn_is_flagged():
    def flags(turns):
        said = [Message(role="assistant", content="Try a new cable, and then restart the router.")]
        return result_of(
            Transcript(method="m", scenario="s", round=1, messages=said * turns), None
        ).flags

    assert (flags(1), flags(2)) == ((), ("loop",))


def test_loops():
    assert loops("Try a new cable. " * 5)
    assert not loops("Try a new cable, then restart the router, and call support if neither works.")


def test_agreement():
    found = agreement("a", "b", {"w": (0, 1), "x": (0, 6), "y": (10, 5), "z": (10, 10)}, 5)
    assert (found.auroc, found.worst[0]) == (0.75, ("x", 0, 6))
    assert found.kappa == pytest.approx(1 - 15.5 / 35.5)
    assert agreement("a", "b", {"x": (0, 0)}, 1).kappa is None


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
