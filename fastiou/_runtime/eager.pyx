"""The tests of torch's state that every call on tensors makes. Compiled, and so never run under `torch.compile`."""

import sys

from numpy import ndarray

cdef tuple OLDEST_TORCH = (2, 4)
cdef dict MODULES = sys.modules
cdef object NDARRAY = ndarray
cdef object Tensor = None  # until the first tensor is seen
cdef object from_numpy, is_grad_enabled, forward_ad, are_transforms_active, is_jit_tracing
cdef object dispatch_mode, has_dispatch_key, PROXY, PRE_DISPATCH
cdef frozenset NUMPY_DTYPES


cdef require_supported_torch():
    version = MODULES["torch"].__version__
    if tuple([int(part) for part in version.split(".")[:2]]) < OLDEST_TORCH:
        raise RuntimeError(
            f"fastiou needs torch {OLDEST_TORCH[0]}.{OLDEST_TORCH[1]} or later for tensors; this is {version}. "
            "Upgrade torch, or pass NumPy arrays."
        )


cdef int look_up_torch() except -1:
    global Tensor, from_numpy, is_grad_enabled, forward_ad, are_transforms_active, is_jit_tracing
    global dispatch_mode, has_dispatch_key, PROXY, PRE_DISPATCH, NUMPY_DTYPES
    require_supported_torch()
    torch = MODULES["torch"]
    from_numpy, is_grad_enabled, forward_ad = torch.from_numpy, torch.is_grad_enabled, torch.autograd.forward_ad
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


cdef bint is_tensor(object value) noexcept:
    """False for a subclass, and for any tensor until `is_recorded` has run once."""
    return type(value) is Tensor


cdef inline bint needs_no_torch(object value) except -1:
    return type(value) is Tensor and value.is_cpu and not value.requires_grad


cdef object view_of(object value):
    """The NumPy view of a usual CPU tensor, or None. The caller must know that nothing is being recorded."""
    if not (needs_no_torch(value) and value.dtype in NUMPY_DTYPES):
        return None
    try:
        return value.numpy()
    except RuntimeError:  # the general way resolves a negated view, or names the cause
        return None


cdef object tensor_from(object array):
    if Tensor is None:
        look_up_torch()
    return from_numpy(array)


def usual_need_of_torch(tuple values, /):
    cdef bint has_tensors = False
    for value in values:
        if needs_no_torch(value):
            has_tensors = True
        elif type(value) is Tensor:
            return True if value.requires_grad and is_grad_enabled() else None
        elif not (type(value) is NDARRAY or value is None or type(value) is float or type(value) is int):
            return None
    if has_tensors and (is_recorded() or are_transforms_active() or forward_ad._current_level >= 0):
        return None
    return False
