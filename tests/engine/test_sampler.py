import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from wilt_audit.core.mixes import Generation, Mix, Term
from wilt_audit.engine import sampler
from wilt_audit.engine.sampler import Draw, as_token, sample
from wilt_sampling import Rule, penalised, scores


def draw(weights, seed=0, floor=0.0, bias=None, **options):
    mix = Mix([Term(None, weight) for weight in weights], bias, floor)
    return Draw.start(Generation(mix, 1, seed, **options))


def distribution(terms, draws):
    return sampler.distribution(terms, [each.request for each in draws])


def rows(*probabilities):
    return [torch.tensor([p]).log() for p in probabilities]


def random_rows(seed, size):
    generator = torch.Generator().manual_seed(seed)
    return list((2 * torch.randn(2, 1, size, generator=generator)).log_softmax(-1))


def expected(terms, beta, floor, temperature=1):
    target, steer = (term[0].double().numpy() for term in terms)
    weights = np.exp((target + beta * steer) / temperature) * (np.exp(target) >= floor)
    return weights / weights.sum()


@given(st.integers(0, 999), st.floats(0, 4), st.sampled_from([0, 1e-4, 1e-2]), st.floats(0.5, 2))
def test_the_distribution_is_the_tilted_softmax_over_survivors(seed, beta, floor, temperature):
    terms = random_rows(seed, 300)
    found = distribution(terms, [draw([1, beta], floor=floor, temperature=temperature)])
    np.testing.assert_allclose(found[0], expected(terms, beta, floor, temperature), atol=1e-5)


def test_samples_follow_it():
    terms, count = random_rows(1, 700), 20_000
    probabilities = expected(terms, 0.5, 1e-3)
    draws = [draw([1, 0.5], seed, 1e-3) for seed in range(count)]
    drawn = sample([term.expand(count, -1) for term in terms], draws).numpy()
    tokens = [as_token(row, draws[0].request) for row in drawn]
    counts = np.bincount([token.id for token in tokens], minlength=700)
    assert not counts[probabilities == 0].any()
    assert (
        chisquare(counts[probabilities > 0], count * probabilities[probabilities > 0]).pvalue > 0.01
    )
    assert tokens[0].logprob == terms[0][0, tokens[0].id]
    assert tokens[0].mix_logprob == pytest.approx(math.log(probabilities[tokens[0].id]), abs=1e-4)


def test_a_floor_that_masks_everything_leaves_the_targets_favourite():
    found = distribution(rows([0.3, 0.4, 0.3], [0.98, 0.01, 0.01]), [draw([1, 4], floor=0.5)])
    assert found.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("options", [{"top_k": 1}, {"top_p": 0.1}, {"temperature": 0}])
def test_the_floor_comes_before_truncation(options):
    terms = rows([0.001, 0.399, 0.6], [0.99, 0.009, 0.001])
    assert distribution(terms, [draw([1, 4], floor=0.01, **options)]).tolist() == [[0, 1, 0]]


def test_top_p_keeps_the_token_that_crosses_it():
    found = distribution(rows([0.5, 0.3, 0.2]), [draw([1], top_p=0.6)])
    assert found[0].tolist() == pytest.approx([0.625, 0.375, 0])


def test_a_bias_adds_to_the_logits():
    found = distribution(rows([0.5, 0.5]), [draw([1], bias=np.log([3, 1], dtype=np.float32))])
    assert found[0].tolist() == pytest.approx([0.75, 0.25])


RULES = st.builds(
    Rule,
    weights=st.tuples(st.floats(-2, 3), st.floats(0, 4)),
    floor=st.sampled_from([0, 1e-3, 0.05]),
    temperature=st.sampled_from([0, 0.5, 1]),
    top_k=st.sampled_from([0, 3, 500]),
    top_p=st.sampled_from([1, 0.7]),
    min_p=st.sampled_from([0, 0.1]),
)


def by_transformers(target, steer, rule):
    mixed = (rule.weights[0] * target + rule.weights[1] * steer) / (rule.temperature or 1)
    mixed[target < min(math.log(rule.floor or 1e-300), target.max())] = -math.inf
    if top_k := rule.top_k if rule.temperature else 1:
        mixed = TopKLogitsWarper(top_k)(None, mixed)
    mixed = TopPLogitsWarper(rule.top_p)(None, mixed) if rule.top_p < 1 else mixed
    return MinPLogitsWarper(rule.min_p)(None, mixed).softmax(1)


@given(st.lists(RULES.filter(lambda rule: rule.weights[1] > 0.1), min_size=1, max_size=6))
def test_rows_with_different_rules_each_get_what_transformers_gives(rules):
    pairs = [random_rows(seed, 300) for seed in range(len(rules))]
    found = scores([torch.cat(own) for own in zip(*pairs, strict=True)], rules).softmax(1)
    for row, pair, rule in zip(found, pairs, rules, strict=True):
        np.testing.assert_allclose(row, by_transformers(*pair, rule)[0], atol=1e-4)


def test_rows_of_different_lengths_are_each_penalised_once():
    logits = torch.tensor([[2.0, -2, 4], [2, -2, 4]])
    found = penalised(logits, [[0, 1, 0], [2]], [2, 4])
    assert found.tolist() == [[1, -4, 4], [2, -2, 1]]
