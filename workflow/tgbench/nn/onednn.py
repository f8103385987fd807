"""A faster linear layer for CPUs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# torch's default, MKL, runs at half speed on AMD processors with AVX-512. Without AVX-512 it is the faster one.
ONEDNN_IS_FASTER = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class OneDNNLinear(nn.Linear):
    """An `nn.Linear` that computes float32 products on a CPU with oneDNN if `ONEDNN_IS_FASTER`."""

    def forward(self, x: Tensor) -> Tensor:
        is_cpu_float32 = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if not (is_cpu_float32 and ONEDNN_IS_FASTER):
            return super().forward(x)
        rows = x.reshape(-1, self.in_features).to_mkldnn()
        return F.linear(rows, self.weight, self.bias).to_dense().view(*x.shape[:-1], -1)
