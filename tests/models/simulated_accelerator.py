"""A pytest plugin that registers the torch device "simulated", which computes on the CPU but obeys a GPU's rules.

Its tensors cannot be mixed with CPU tensors or converted to NumPy. Registration lasts for the whole process and changes
`torch.accelerator`, so load it only in a process of its own, with `-p tests.models.simulated_accelerator`.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("simulated")
torch.simulated.get_amp_supported_dtype = lambda: [torch.bfloat16]
DEVICE, CPU = torch.device("simulated", 0), torch.device("cpu")
aten = torch.ops.aten
COPY_OPERATORS = {aten.copy_, aten._to_copy, aten.to}
# As with CUDA, their indices may be on the CPU.
INDEXING_OPERATORS = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class SimulatedTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, cpu_tensor):
        is_strided = cpu_tensor.layout == torch.strided
        geometry = {"strides": cpu_tensor.stride(), "storage_offset": cpu_tensor.storage_offset()} if is_strided else {}
        tensor = cls._make_wrapper_subclass(cls, cpu_tensor.shape, dtype=cpu_tensor.dtype, device=DEVICE, **geometry)
        tensor.cpu_tensor = cpu_tensor
        return tensor

    def __repr__(self):
        return f"SimulatedTensor({self.cpu_tensor})"

    def tolist(self):
        return self.cpu_tensor.tolist()

    def untyped_storage(self):
        """safetensors finds tied weights by their address."""
        return self.cpu_tensor.untyped_storage()

    def data_ptr(self):
        return self.cpu_tensor.data_ptr()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return run_operator(operator, *args, **kwargs or {})


def check_devices(operator, args, kwargs):
    if operator.overloadpacket in COPY_OPERATORS:
        return
    if operator.overloadpacket in INDEXING_OPERATORS and isinstance(args[0], SimulatedTensor):
        args = args[2:]
    for value in tree_leaves((args, kwargs)):
        is_cpu_array = isinstance(value, torch.Tensor) and value.is_cpu and value.ndim > 0
        if is_cpu_array or isinstance(value, torch.Generator):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operator} got {DEVICE} and cpu.")


def run_operator(operator, *args, **kwargs):
    check_devices(operator, args, kwargs)
    inputs = {}

    def unwrap_argument(value):
        if isinstance(value, torch.Tensor):
            cpu_tensor = getattr(value, "cpu_tensor", value)
            inputs[id(cpu_tensor)] = value
            return cpu_tensor
        return CPU if isinstance(value, torch.device) else value

    def wrap_result(value):
        if not isinstance(value, torch.Tensor):
            return value
        if operator._schema.is_mutable and (mutated := inputs.get(id(value))) is not None:
            if mutated.shape != value.shape:
                mutated.data = SimulatedTensor(value)
            return mutated
        return value if kwargs.get("device") == CPU else SimulatedTensor(value)

    cpu_args, cpu_kwargs = tree_map(unwrap_argument, (args, kwargs))
    return tree_map(wrap_result, operator(*cpu_args, **cpu_kwargs))


def run_lstm(*args):
    """torch decomposes an accelerator's LSTM into fused cells that the CPU lacks, so autograd sees it on the CPU."""
    check_devices(aten.lstm.input, args, {})
    outputs = aten.lstm.input(*tree_map_only(torch.Tensor, torch.Tensor.cpu, args))
    return tuple(output.to(DEVICE) for output in outputs)


# Factory functions have no tensor argument, so they reach the backend and not `__torch_dispatch__`.
fallbacks, kernels = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
fallbacks.fallback(run_operator, "PrivateUse1")
kernels.impl("lstm.input", run_lstm, "AutogradPrivateUse1")
# Its generic implementation rejects the wrapper of a sparse tensor, which is strided.
kernels.impl("coalesce", partial(run_operator, aten.coalesce.default), "AutogradPrivateUse1")
