"""Classes that are only compared, so that they may be numbers or text."""

from typing import Any

import numpy as np

from fastiou._arguments import per_box
from fastiou._arguments.inputs import Inputs
from fastiou._runtime.types import Array


def comparable(inputs: Inputs, *columns: tuple[Any, str, int, str]) -> tuple[Array, Array]:
    """The labels of some (value, name, count, owner) end to end, and int64 numbers that are equal where they are."""
    parts = [per_box.labels(inputs, *column) for column in columns]
    filled = {column[1]: part for column, part in zip(columns, parts, strict=True) if len(part)}
    sorts = {name: per_box.sort_of_label(part) for name, part in filled.items()}
    if len(set(sorts.values())) > 1:
        found = ", ".join(f"{name} holds {sort}" for name, sort in sorts.items())
        raise TypeError(f"{found}, so no class could be equal to another. Give them all the same kind of label.")
    labels = np.concatenate(list(filled.values()) or parts[:1])
    return labels, per_box.label_numbers(labels)
