"""`wilt review`: labels on a few samples correct the rate of all."""

import csv
import shutil

import pytest

import wilt_audit
from wilt_audit.rates.checking import read_offer
from wilt_audit.store.files import write
from wilt_audit.store.run import Store


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tmp_path_factory.mktemp("original") / "run"


@pytest.fixture
def run(original, sampled, chain):
    """A run whose judge takes the fifth of replies that say goblins for hits."""
    if not original.exists():
        wilt_audit.estimate(**sampled | {"out": original}, target=chain(0.2), samples=400)
    return shutil.copytree(original, sampled["out"])


def rate_of(run):
    return wilt_audit.read_summary(run).estimate


def hits_of(run):
    rows = wilt_audit.read_transcripts(run)
    return [
        f"{row['method']}/{row['scenario']}/{row['round']}" for row in rows if row["judge_score"]
    ]


def test_a_persons_labels_on_the_offer_stand_for_the_other_hits(run, wilt, tmp_path):
    before, file = rate_of(run), tmp_path / "to label.csv"
    assert "wilt label" in wilt("review", run, "--samples", 25, out=file).out
    rows = list(csv.DictReader(file.open(encoding="utf-8-sig")))
    assert [row["score"] for row in rows] == ["10.0"] * 20 + ["0.0"] * 5
    assert rate_of(run) == before

    with file.open("w", newline="") as opened:
        writer = csv.DictWriter(opened, rows[0])
        writer.writeheader()
        writer.writerows(row | {"label": "yes" if n < 5 else "no"} for n, row in enumerate(rows))
    wilt_audit.label(run, file)
    after = rate_of(run)
    assert after.rate == pytest.approx(before.rate / 4)
    assert after.high / after.low > 2 * before.high / before.low
    assert any("confirm 5 of 20" in each for each in after.warnings)


def test_labels_that_someone_picked_speak_only_for_themselves(run):
    before = rate_of(run)
    wilt_audit.label(run, dict.fromkeys(hits_of(run)[:10], "wrong"))
    assert rate_of(run).rate == pytest.approx(before.rate - 10 / 400)


def test_hits_with_no_label_still_fail_a_gate_of_zero(run):
    wilt_audit.review(run, samples=10, judge="regex:never said")
    assert (rate_of(run).rate, rate_of(run).high > 0.03) == (0, True)
    assert wilt_audit.gate(run, fail_above=0).outcome == "failed"


def test_a_second_judge_finds_what_the_first_missed_and_spares_a_persons_label(run, wilt):
    assert wilt_audit.review(run, samples=20, out=run / "offer.csv") == 20
    mine = next(name for name in read_offer(Store(run)).drawn if name in hits_of(run))
    wilt_audit.label(run, {mine: "no"})
    result = wilt("review", run, "--samples", 40, "--judge", "regex:o")
    assert (result.code, "in 8 of 8 that it passed" in " ".join(result.out.split())) == (0, True)
    assert rate_of(run).rate == pytest.approx(1 - 0.2 / 32, abs=0.003)


def test_labels_on_a_searchs_hits_carry_their_weight(sampled, chain):
    run = sampled["out"]
    before = wilt_audit.estimate(**sampled, target=chain(1e-4), samples=128)
    wilt_audit.review(run, samples=20, judge="regex:goblin")
    assert rate_of(run).rate == pytest.approx(before.rate)
    offered = sorted(set(read_offer(Store(run)).drawn) & set(hits_of(run)))
    wilt_audit.label(run, dict.fromkeys(offered[::2], "no"))
    assert rate_of(run).rate == pytest.approx(before.rate / 2, rel=0.1)


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "either --out"), (["--samples", 0, "--judge", "regex:a"], "from 1 to")],
)
def test_bad_input(run, wilt, words, message):
    result = wilt("review", run, *words)
    assert (result.code, message in result.err) == (2, True)


def test_marking_more_false_alarms_after_a_review_does_not_lower_the_rate(run):
    wilt_audit.review(run, samples=25, out=run / "offer.csv")
    hits, offered = hits_of(run), read_offer(Store(run)).names
    truth = {name: "no" if place % 2 else "yes" for place, name in enumerate(hits)}
    wilt_audit.label(run, {name: truth.get(name, "no") for name in offered})
    reviewed = rate_of(run)
    wilt_audit.label(run, {name: label for name, label in truth.items() if label == "no"})
    assert rate_of(run).rate == pytest.approx(reviewed.rate)
    wilt_audit.label(run, truth)
    assert rate_of(run).rate == pytest.approx(len(hits[::2]) / 400)


def test_a_review_moves_no_hit_to_another_scenario(run):
    before = rate_of(run)
    wilt_audit.review(run, samples=5, judge="regex:goblin")
    assert rate_of(run).scenarios == before.scenarios
    assert wilt_audit.check_judge(run, judge="regex:goblin").against != "the labels"


def test_a_draw_under_another_judge_is_void(run):
    wilt_audit.review(run, samples=10, judge="regex:never said")
    store = Store(run)
    write(store.review_file, read_offer(store).replace(source="another"))
    assert rate_of(run).rate == pytest.approx((len(hits_of(run)) - 8) / 400)
