"""The types in public signatures: arrays give arrays, and a tensor among the arguments gives tensors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

if TYPE_CHECKING:
    import typing_extensions

    Out = typing_extensions.TypeVar("Out", default=Array, covariant=True)
else:
    Out = TypeVar("Out", covariant=True)


class Tensor(Protocol[Out]):
    """A torch tensor, described by what it does, so that checking a program needs no torch."""

    def detach(self) -> Out: ...


class Frame(Protocol):
    """A data frame, a series, or `Anchors`."""

    def to_numpy(self) -> Array: ...


Data: TypeAlias = Tensor[Out] | Array | Sequence[Any] | Frame
