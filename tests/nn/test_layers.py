import pytest
import torch

from tgbench.nn.layers import BiLSTM, Dropout, tanh
from tgbench.nn.pooling import pool_masked_max, pool_masked_mean


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = Dropout(rate)(torch.ones(50_001, 4))
    # Columns, because four consecutive elements share one random number.
    torch.testing.assert_close((dropped == 0).float().mean(dim=0), torch.full((4,), rate), atol=0.01, rtol=0)
    torch.testing.assert_close(torch.corrcoef(dropped.T), torch.eye(4), atol=0.02, rtol=0)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])


def test_dropout_is_off_in_evaluation():
    assert Dropout(0.5).eval()(torch.ones(100)).eq(1).all()


def test_tanh_and_its_gradient_equal_torchs():
    x = torch.cat([torch.linspace(-12, 12, 1001), torch.tensor([-1e30, 0, 1e30])]).requires_grad_()
    actual, expected = ((y, *torch.autograd.grad(y.sum(), x)) for y in (tanh(x), x.tanh()))
    torch.testing.assert_close(actual, expected, atol=5e-7, rtol=0)


def test_pooling_ignores_padding():
    x, mask = torch.tensor([[[-3.0], [-1.0], [50.0]]]), torch.tensor([[True, True, False]])
    assert pool_masked_max(x, mask).item() == -1
    assert pool_masked_mean(x, mask).item() == -2


def test_the_lstm_trains_in_bfloat16_whether_or_not_the_processor_has_it():
    torch.manual_seed(0)
    lstm, x, mask = BiLSTM(6, 4, layer_count=2), torch.randn(3, 5, 6), torch.ones(3, 5, dtype=torch.bool)
    with torch.autocast("cpu", torch.bfloat16):
        states = lstm(x, mask)
    torch.testing.assert_close(states.float(), lstm(x, mask), atol=0.02, rtol=0)
    states.sum().backward()
    assert all(weight.grad.any() for weight in lstm.parameters())
