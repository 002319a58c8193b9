"""Formats, areas, clipping and coders on tensors."""

from typing import Any

import numpy as np
from torch import Tensor

from fastiou._arguments import per_box
from fastiou._arguments.broadcasting import broadcast_shape
from fastiou._arguments.coder_options import CoderOptions, admitted_rows, argument_names
from fastiou._arguments.named_fields import POINT_FIELDS
from fastiou._arguments.tensors import TensorInputs, joined, row_of
from fastiou._formulas.coders.aligned import clipped
from fastiou._formulas.shapes.conversions import converted
from fastiou._formulas.shapes.description import Format, Inverted
from fastiou._runtime import torch_state


def convert(boxes: Any, fmt: str, destination: Format) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt)
    row = row_of(inputs.placed(inputs.admit(boxes, "boxes")))
    return joined(converted(row, inputs.fmt, destination))


def area(boxes: Any, fmt: str, inverted: str) -> Tensor:
    inputs = TensorInputs(boxes, fmt=fmt, inverted=inverted)
    return inputs.fmt.area(row_of(inputs.checked(boxes, inputs.admit(boxes, "boxes"), "boxes")))


def clip(boxes: Any, width: Any, height: Any, fmt: str, inverted: str) -> Tensor:
    inputs = TensorInputs(boxes, width, height, fmt=fmt, inverted=inverted)
    row = row_of(inputs.placed(inputs.admit(boxes, "boxes")))
    corners = inputs.format_of(boxes).to_plain(row, Inverted.CLAMP if inputs.clamp else Inverted.KEEP)
    size = inputs.number("width", width, 0), inputs.number("height", height, 0)
    return joined(inputs.fmt.from_plain(clipped(corners, *size)))


def code(options: CoderOptions, given: Any, reference: Any, fmt: str, inverted: str) -> Tensor:
    inputs = TensorInputs(given, reference, options.weights, options.bound, fmt=fmt, inverted=inverted)
    coder = options.coder(inputs.fmt)
    name, reference_name = argument_names(coder)
    rows = admitted_rows(inputs, coder, given)
    if coder.on_points:
        bases = inputs.admit_rows(reference, "points", 2, POINT_FIELDS)
    else:
        bases = inputs.admit(reference, "anchors")
    shape = broadcast_shape(rows.shape[:-1], bases.shape[:-1], name, reference_name)
    inputs.require_memory((*shape, coder.shape.width), lambda: 0)

    weights = options.weights
    if isinstance(weights, np.ndarray):
        weights = inputs.tensor(weights, "weights") if torch_state.is_compiling() else weights.tolist()
    if isinstance(weights, Tensor):
        weights = weights.unbind()
    settings = CoderOptions(options.function, weights, options.bound, options.rule, options.mmrotate).settings(
        coder, inputs.number
    )

    if not coder.encodes:
        base = row_of(inputs.placed(bases))
        if not coder.on_points:
            base = inputs.format_of(reference).to_plain(base, Inverted.CLAMP if inputs.clamp else Inverted.KEEP)
        return joined(inputs.fmt.from_plain(coder.formula(row_of(inputs.placed(rows)), base, settings)))
    box = inputs.format_of(given).to_plain(row_of(inputs.checked(given, rows, name)), inputs.inverted)
    if coder.on_points:
        inputs.check(per_box.points, bases, "points")
        base = row_of(inputs.placed(bases))
    else:
        base = inputs.format_of(reference).to_plain(
            row_of(inputs.checked(reference, bases, "anchors")), inputs.inverted
        )
    return joined(coder.formula(box, base, settings))
