"""Each CPU kernel against torch's own operator."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from wilt_audit.engine import cpu

if not cpu.parallel:
    pytest.skip("the kernels need x86 Linux", allow_module_level=True)

from wilt_audit.engine.cpu import attention, linear, norm

dtypes = st.sampled_from([torch.float32, torch.bfloat16])
sizes = st.sampled_from([32, 64, 96, 4096])


def assert_close(found, expected):
    tolerance = 1e-4 if found.dtype == torch.float32 else 2e-2
    torch.testing.assert_close(found.float(), expected, atol=tolerance, rtol=tolerance)


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.manual_seed(0)
    with torch.inference_mode():
        yield
    torch.set_num_threads(before)


@given(dtypes, st.integers(0, 90), sizes, st.sampled_from([32, 96]), st.booleans(), st.booleans())
def test_linear(monkeypatch, dtype, rows, inputs, outputs, bias, pairs):
    with monkeypatch.context() as patch:
        patch.setattr(linear, "FAST_PAIRS", linear.FAST_PAIRS and pairs)
        layer, x = (
            nn.Linear(inputs, outputs, bias, dtype=dtype),
            torch.randn(1, rows, inputs).to(dtype),
        )
        packed = linear.PanelLinear(layer)
    assert_close(packed(x), layer.float()(x.float()))
    assert torch.equal(packed(x)[:, -1:], packed(x[:, -1:]))


def test_linear_for_matrix_units():
    layer, x = nn.Linear(64, 96), torch.randn(1, 5, 64)
    assert_close(linear.OneDnnLinear(layer)(x), layer(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_kernel_that_disagrees_with_torch_is_not_used(monkeypatch, dtype):
    layer = nn.Linear(64, 96, dtype=dtype)
    assert linear.prepacked(layer)

    uncached = linear._agrees_with_torch.__wrapped__
    monkeypatch.setattr(linear, "_agrees_with_torch", uncached)
    monkeypatch.setattr(linear, "_twin", lambda layer: lambda x: layer(x).flip(-1))
    assert linear.prepacked(layer) is None


@given(dtypes, st.integers(1, 40), sizes)
def test_norm(dtype, rows, size):
    layer, x = LlamaRMSNorm(size, 1e-2).to(dtype), torch.randn(rows, size).to(dtype)
    layer.weight.normal_()
    assert_close(norm.FusedNorm(layer)(x), layer.float()(x.float()))


@given(
    dtypes,
    st.lists(st.integers(1, 80), min_size=1, max_size=5),
    st.integers(1, 90),
    st.integers(1, 3),
)
def test_attention(dtype, lengths, window, group):
    keys, values = torch.randn(2, 400, 2, 64).to(dtype)
    queries, table = torch.randn(len(lengths), 2 * group, 64).to(dtype), torch.randperm(400)
    ends = torch.tensor(lengths).cumsum(0)
    starts, positions = ends - torch.tensor(lengths), torch.tensor(lengths) - 1
    found = attention.attend(queries, keys, values, table, starts, positions, window, 0.2)
    for query, out, start, end in zip(queries, found, starts, ends, strict=True):
        k, v = (x[table[start:end][-window:]].float().transpose(0, 1) for x in (keys, values))
        expected = nn.functional.scaled_dot_product_attention(
            query.float()[:, None], k, v, scale=0.2, enable_gqa=True
        )
        assert_close(out, expected[:, 0])
