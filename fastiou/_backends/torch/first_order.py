"""Gradients that must not be differentiated: one that holds CIoU's α constant, and a formula's own."""

from typing import Any

import torch
from torch import Tensor

from fastiou._runtime import torch_state


class _Refusal(torch.autograd.Function):
    """Passes a gradient on, tied to the coordinates that it depends on."""

    generate_vmap_rule = True

    @staticmethod
    def forward(gradient: Tensor, source: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> None:
        raise RuntimeError(
            "there is no second derivative for CIoU with α held constant, nor for rotated areas. "
            "box_loss(..., ciou_gradient='full') and kind='probiou' have one."
        )


class _FirstOrderOnly(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(value: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return _Refusal.apply(gradient, *ctx.saved_tensors) if torch.is_grad_enabled() else gradient

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Tensor:
        return _Refusal.apply(tangent, *ctx.saved_tensors)


def first_order_only(rows: Tensor) -> Tensor:
    if torch_state.is_traced():
        return rows  # compiled code refuses a second derivative by itself
    return _FirstOrderOnly.apply(rows)
