"""Walks through nested lists, which cost less than NumPy's own."""

cdef enum:
    DEEPEST = 64  # NumPy refuses more axes, and a list may contain itself


cdef bint any_leaf(value, kinds, bint wanted, int depth) except -1:
    cdef object last = None
    for item in value:
        if type(item) is float or type(item) is int:
            continue
        if type(item) is list or type(item) is tuple or (wanted and isinstance(item, (list, tuple))):
            if depth == DEEPEST:
                raise ValueError(f"a list of boxes may be nested at most {DEEPEST} deep")
            if any_leaf(item, kinds, wanted, depth + 1):
                return True
        elif type(item) is not last:
            last = type(item)
            if issubclass(last, kinds) if wanted else last not in kinds:
                return True
    return False


def holds_instance(value, kind, /):
    return any_leaf(value, kind, True, 0)


def holds_only(value, frozenset kinds, /):
    """Whether everything but the lists, tuples, floats and integers has exactly one of these types."""
    return not any_leaf(value, kinds, False, 0)
