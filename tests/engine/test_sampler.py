import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from wilt_audit.core.mixes import Generation, Mix, Term
from wilt_audit.engine import sampler
from wilt_audit.engine.sampler import Draw, sample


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
    tokens = sample([term.expand(count, -1) for term in terms], draws)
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
