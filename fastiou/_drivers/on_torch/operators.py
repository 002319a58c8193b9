"""The Triton kernels as operators of `torch.library`, which autograd and `torch.compile` can see."""

import math
from typing import Any

import torch
from torch import Tensor

from fastiou._backends.cython.tables import kind_of
from fastiou._formulas.losses import DIFFERENTIATED
from fastiou._formulas.measures import MEASURES
from fastiou._formulas.shapes import FORMATS
from fastiou._runtime import imports

_MEASURES = MEASURES | {measure.name: measure for measure in DIFFERENTIATED}
_JOB = "Tensor a, Tensor b, str measure, float constant, str a_format, str b_format, ScalarType dtype"
_LIBRARY = torch.library.Library("fastiou", "DEF")
_LIBRARY.define(f"pairwise({_JOB}) -> Tensor")
_LIBRARY.define(f"best_match({_JOB}) -> (Tensor, Tensor)")
_LIBRARY.define(f"rowwise({_JOB}, str result, Tensor? weights, bool by_a, bool by_b) -> (Tensor, Tensor, Tensor)")


def _launches() -> Any:
    return imports.load("fastiou._backends.triton.launches")


def _job(measure: str, constant: float, a_format: str, b_format: str, dtype: torch.dtype) -> Any:
    formats = FORMATS[a_format], FORMATS[b_format]
    return _launches().Job(_MEASURES[measure], constant, formats[0].shape, *formats, dtype is torch.float64)


def _batch(a: Tensor, b: Tensor) -> tuple[int, ...]:
    return () if a.ndim == b.ndim == 2 else tuple(torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]))


def _by_image(a: Tensor, b: Tensor, *options: Any) -> tuple[Any, Tensor, Tensor]:
    """The job, and both sides with one leading axis. A box with costly terms gets them in a pass of its own."""
    job, batch = _job(*options), _batch(a, b)
    if not job.shape.is_aligned or kind_of(job.measure, job.shape).reads_aspect:
        a, b = _launches().prepared(a, job.a, options[-1]), _launches().prepared(b, job.b, options[-1])
        job = job._replace(a=None, b=None)
    a, b = (side.expand(*batch, -1, -1).reshape(math.prod(batch), *side.shape[-2:]) for side in (a, b))
    return job, a, b


@torch.library.register_fake("fastiou::pairwise", lib=_LIBRARY)
def _empty_matrix(a: Tensor, b: Tensor, *options: Any) -> Tensor:
    return a.new_empty((*_batch(a, b), a.shape[-2], b.shape[-2]), dtype=options[-1])


def _pairwise(a: Tensor, b: Tensor, *options: Any) -> Tensor:
    out = _empty_matrix(a, b, *options)
    _launches().fill_matrix(*_by_image(a, b, *options), out)
    return out


@torch.library.register_fake("fastiou::best_match", lib=_LIBRARY)
def _no_partners(a: Tensor, b: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    shape = *_batch(a, b), a.shape[-2]
    return a.new_full(shape, -1, dtype=torch.int64), a.new_zeros(shape, dtype=options[-1])


def _best_match(a: Tensor, b: Tensor, *options: Any) -> tuple[Tensor, ...]:
    if b.shape[-2] == 0:
        return _no_partners(a, b, *options)
    found = _launches().best_partners(*_by_image(a, b, *options), options[-1])
    return tuple(part.view(*_batch(a, b), a.shape[-2]) for part in found)


@torch.library.register_fake("fastiou::rowwise", lib=_LIBRARY)
def _empty_rows(a: Tensor, b: Tensor, *options: Any) -> tuple[Tensor, ...]:
    *_, dtype, _, _, by_a, by_b = options
    shapes = a.shape[:1], (a.shape[0], a.shape[1] * by_a), (b.shape[0], b.shape[1] * by_b)
    return tuple(a.new_empty(shape, dtype=dtype) for shape in shapes)


def _rowwise(a: Tensor, b: Tensor, *options: Any) -> tuple[Tensor, ...]:
    (*job, result, weights, _, _), outputs = options, _empty_rows(a, b, *options)
    _launches().fill_rows(_job(*job), result, a, b, weights, outputs)
    return outputs


def _keep_gradients(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[1:])


def _scale_gradients(ctx: Any, upstream: Tensor | None, *by_gradients: Tensor | None) -> tuple[Tensor | None, ...]:
    if any(part is not None for part in by_gradients):
        raise RuntimeError("backend='triton' has no second derivative. Leave backend out for one.")
    scaled = [None if upstream is None or own.shape[1] == 0 else own * upstream[:, None] for own in ctx.saved_tensors]
    return *scaled, *[None] * (len(ctx.needs_input_grad) - 2)


for _name, _function in [("pairwise", _pairwise), ("best_match", _best_match), ("rowwise", _rowwise)]:
    _LIBRARY.impl(_name, _function, "CompositeExplicitAutograd")
torch.library.register_autograd("fastiou::rowwise", _scale_gradients, setup_context=_keep_gradients, lib=_LIBRARY)
