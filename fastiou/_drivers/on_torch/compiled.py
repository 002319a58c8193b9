"""The compiled kernels under autograd, for plain CPU tensors. A second derivative goes through the formulas."""

from typing import Any

import torch
from torch import Tensor

from fastiou._arguments.inputs import Inputs
from fastiou._drivers import dense
from fastiou._drivers.losses import evaluate, matrix_gradient
from fastiou._runtime import torch_state


def _needs_formulas(upstream: Tensor) -> bool:
    """Whether this backward pass is itself being differentiated, batched or traced."""
    return (
        torch.is_grad_enabled()
        or torch._C._functorch.is_legacy_batchedtensor(upstream)
        or torch_state.is_opaque([upstream])
        or torch_state.has_tangent([upstream])
    )


def _by_formulas(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    """The gradients of the first two arguments, by torch's own operations."""
    (first, second, *others), needs_graph = ctx.saved_tensors, torch.is_grad_enabled()
    if torch_state.is_transforming():  # it would not see a graph built from the saved tensors
        pulled = torch.func.vjp(lambda *sides: ctx.formulas(*sides, *others), first, second)[1](upstream)
        return tuple(pulled[place] if needed else None for place, needed in enumerate(ctx.needs_input_grad))
    with torch.enable_grad():
        sides = first.view_as(first), second.view_as(second)  # which tells them apart, should they be one tensor
        result = ctx.formulas(*sides, *others)
    wanted = [side for side, needed in zip(sides, ctx.needs_input_grad, strict=False) if needed]
    found = iter(torch.autograd.grad(result, wanted, upstream, create_graph=needs_graph))
    return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)


def _as_array_if_plain(boxes: Tensor) -> Any:
    return boxes.numpy() if type(boxes) is Tensor and boxes.dtype is torch.float32 else boxes


class CompiledLoss(torch.autograd.Function):
    """The forward pass computes the gradients too, so the backward pass only scales them."""

    @staticmethod
    def forward(ctx: Any, pred: Tensor, target: Tensor, weights: Tensor | None, options: Any, formulas: Any) -> Tensor:
        sides = _as_array_if_plain(pred), _as_array_if_plain(target)
        _, loss, *gradients = evaluate(sides[0], sides[1], weights, options, *ctx.needs_input_grad[:2])
        ctx.formulas, ctx.gradients = formulas, gradients
        # Autograd refuses to save what was made under `inference_mode`, such as a teacher's boxes.
        ctx.save_for_backward(
            *[part.clone() if part is not None and part.is_inference() else part for part in (pred, target, weights)]
        )
        return torch.from_numpy(loss)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # otherwise torch's own product below serves any upstream
            return _by_formulas(ctx, upstream)
        factor = upstream.unsqueeze(-1) if upstream.ndim else upstream
        # Autograd itself sums over broadcast axes and restores each argument's dtype.
        return *[None if part is None else torch.from_numpy(part) * factor for part in ctx.gradients], None, None, None


class CompiledMatrix(torch.autograd.Function):
    """Of a symmetric measure. It saves only the boxes, which must be copies that nobody else can change."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, options: tuple[Any, ...], formulas: Any) -> Tensor:
        kind, fmt, workers = ctx.options = options
        ctx.formulas = formulas
        ctx.save_for_backward(a, b)
        arrays = a.numpy(force=True), b.numpy(force=True)
        return torch.from_numpy(dense.pairwise(*arrays, kind, fmt, "raise", "C", None, "auto", workers))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if _needs_formulas(upstream):
            return _by_formulas(ctx, upstream)
        (kind, fmt, workers), (a, b), weights = ctx.options, ctx.saved_tensors, upstream.numpy(force=True)
        gradients = [
            matrix_gradient(Inputs(fmt, "raise", workers), kind, *arguments) if needed else None
            for needed, arguments in zip(ctx.needs_input_grad, [(a, b, weights), (b, a, weights.T)], strict=False)
        ]
        return *gradients, None, None
