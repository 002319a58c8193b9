def is_recorded() -> bool:
    """Whether `torch.jit.trace`, `make_fx` or `torch.export` is writing down each tensor operation."""

def usual_need_of_torch(values: tuple[object, ...], /) -> bool | None:
    """`torch_state.needs_torch` for plain arrays, numbers and CPU tensors, or None where it must look closer."""
