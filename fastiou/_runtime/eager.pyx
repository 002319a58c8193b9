"""The tests of torch's state that every call on tensors makes. Compiled, and so never run under `torch.compile`."""

import sys

from numpy import ndarray

cdef tuple OLDEST_TORCH = (2, 4)
cdef dict MODULES = sys.modules
cdef object NDARRAY = ndarray
cdef object Tensor = None  # until the first tensor is seen
cdef object from_numpy, forward_ad, are_transforms_active, is_jit_tracing, dispatch_mode, has_dispatch_key
cdef object PROXY, PRE_DISPATCH
cdef frozenset NUMPY_DTYPES


def require_supported_torch():
    version = MODULES["torch"].__version__
    if tuple([int(part) for part in version.split(".")[:2]]) < OLDEST_TORCH:
        raise RuntimeError(
            f"fastiou needs torch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or later for tensors; this is {version}. "
            "Upgrade torch, or pass NumPy arrays."
        )


cdef int look_up_torch() except -1:
    global Tensor, from_numpy, forward_ad, are_transforms_active, is_jit_tracing, dispatch_mode, has_dispatch_key
    global PROXY, PRE_DISPATCH, NUMPY_DTYPES
    require_supported_torch()
    torch = MODULES["torch"]
    from_numpy, forward_ad = torch.from_numpy, torch.autograd.forward_ad
    are_transforms_active, is_jit_tracing = torch._C._are_functorch_transforms_active, torch._C._is_tracing
    # torch has no public test for `make_fx`. These are the two that its own `get_proxy_mode` rests on.
    dispatch_mode, PROXY = torch._C._get_dispatch_mode, torch._C._TorchDispatchModeKey.PROXY
    has_dispatch_key, PRE_DISPATCH = torch._C._dispatch_tls_is_dispatch_key_included, torch._C.DispatchKey.PreDispatch
    NUMPY_DTYPES = frozenset([torch.float32, torch.float64, torch.int32, torch.int64, torch.bool])
    Tensor = torch.Tensor
    return 0


cpdef bint is_recorded() except -1:
    if Tensor is None:
        look_up_torch()
    return is_jit_tracing() or dispatch_mode(PROXY) is not None or has_dispatch_key(PRE_DISPATCH)


cdef inline bint needs_no_torch(object value) except -1:
    return type(value) is Tensor and value.is_cpu and not value.requires_grad


cdef bint is_plain_tensor(object value) except -1:
    """One that NumPy can view, unless it is of a rare kind."""
    return needs_no_torch(value) and value.dtype in NUMPY_DTYPES


cdef object tensor_from(object array):
    if Tensor is None:
        look_up_torch()
    return from_numpy(array)


def are_plain(tuple values, /):
    cdef bint has_tensors = False
    for value in values:
        if needs_no_torch(value):
            has_tensors = True
        elif not (type(value) is NDARRAY or value is None or type(value) is float or type(value) is int):
            return False
    return not (has_tensors and (is_recorded() or are_transforms_active() or forward_ad._current_level >= 0))
