"""A device for machines that have none. Its tensors say `meta`, compute on the CPU, and count what leaves them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.held = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        raise AssertionError("used outside `Traffic`")


class Traffic(TorchDispatchMode):
    """`waits` counts the operations for which the host would wait on the device."""

    def __init__(self):
        super().__init__()
        self.fetches = self.waits = self.bytes = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        operands = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        was_remote = any(isinstance(operand, Remote) for operand in operands)
        assert not was_remote or all(isinstance(operand, Remote) or operand.ndim == 0 for operand in operands), function
        is_remote = was_remote if options.get("device") is None else options["device"] == DEVICE
        if options.get("device") is not None:
            options["device"] = torch.device("cpu")
        arguments, options = tree_map_only(Remote, lambda tensor: tensor.held, (arguments, options))
        result = function(*arguments, **options)
        if function is torch.ops.aten._to_copy.default and is_remote != was_remote:
            self.bytes += result.nbytes
            self.fetches += was_remote
        self.waits += was_remote and function in (
            torch.ops.aten.nonzero.default,
            torch.ops.aten._local_scalar_dense.default,
        )
        return tree_map_only(torch.Tensor, Remote, result) if is_remote else result


def held(result):
    """A result's tensors as CPU tensors, after checking that they are on the device."""
    if isinstance(result, (tuple, list)):
        return list(map(held, result))
    return result if isinstance(result, int) else result.held
