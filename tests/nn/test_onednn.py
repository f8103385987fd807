import pytest
import torch
from torch.nn import functional as F

from tgbench.nn import onednn


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_the_layer_equals_f_linear_in_values_and_gradients(bias, monkeypatch):
    monkeypatch.setattr(onednn, "ONEDNN_IS_FASTER", True)
    torch.manual_seed(0)
    layer, x = onednn.OneDNNLinear(6, 4, bias), torch.randn(3, 5, 6, requires_grad=True)
    actual, expected = (
        [output, *torch.autograd.grad(output.square().sum(), [x, *layer.parameters()])]
        for output in (layer(x), F.linear(x, layer.weight, layer.bias))
    )
    torch.testing.assert_close(actual, expected)
