def require_supported_torch() -> None: ...
def is_recorded() -> bool:
    """Whether `torch.jit.trace`, `make_fx` or `torch.export` is writing down each tensor operation."""

def are_plain(values: tuple[object, ...], /) -> bool:
    """A quick test that nothing about the values, or about torch's state, calls for torch. False says nothing."""
