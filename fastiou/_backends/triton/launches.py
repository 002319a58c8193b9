"""Tiles and launches. Boxes are (images, rows, fields) or (rows, fields), with any strides and real dtype."""

from typing import Any

import torch
import triton
from torch import Tensor

from fastiou._backends.triton import kernels
from fastiou._backends.triton.kernels import Job
from fastiou._formulas.shapes.description import Format

_ROWS = 128  # of a row-by-row program: one for each thread of four warps
_ENOUGH_PROGRAMS = 1024  # to fill a large GPU


def launch(kernel: Any, programs: int, *arguments: Any, **sizes: int) -> None:
    """On the first argument's device, and its current stream. Without fused multiply-adds, IoU has the CPU's bits."""
    if isinstance(kernel, triton.JITFunction) and not arguments[0].is_cuda:  # Triton's interpreter takes any tensor
        raise ValueError(f"backend='triton' needs tensors on an NVIDIA or AMD GPU; these are on {arguments[0].device}")
    if programs > 0:
        with torch.cuda.device_of(arguments[0]):
            kernel[(programs,)](*arguments, **sizes, enable_fp_fusion=False)


def prepared(boxes: Tensor, fmt: Format, dtype: torch.dtype) -> Tensor:
    """Each box's fields in place of its row."""
    rows = boxes.flatten(0, -2)
    columns = rows.new_empty((len(fmt.shape.fields), *boxes.shape[:-1]), dtype=dtype)
    kernel = kernels.preparing(fmt, dtype is torch.float64)
    launch(kernel, triton.cdiv(len(rows), _ROWS), rows, *rows.stride(), columns, len(rows), ROWS=_ROWS)
    return columns.movedim(0, -1)


def _tile(job: Job, height: int, width: int) -> dict[str, int]:
    """Long formulas get fewer cells a thread, or they would run out of registers."""
    cells = (2048 if job.shape.is_aligned else 512) >> job.is_double
    columns = 8 if width <= 8 else 32 if width <= 32 else 128 if height > 4 else cells // 2
    return {"ROWS": cells // columns, "COLUMNS": columns}


def fill_matrix(job: Job, a: Tensor, b: Tensor, out: Tensor) -> None:
    (images, height, width), tile = (len(a), a.shape[1], b.shape[1]), _tile(job, a.shape[1], b.shape[1])
    parts = triton.cdiv(width, tile["COLUMNS"])
    programs = images * triton.cdiv(height, tile["ROWS"]) * parts
    launch(kernels.matrix(job), programs, a, *a.stride(), b, *b.stride(), height, width, parts, out, **tile)


def best_partners(job: Job, a: Tensor, b: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """For at least one box in `b`. A few rows would leave the GPU idle, so their columns are split into parts."""
    (images, height, width), tile = (len(a), a.shape[1], b.shape[1]), _tile(job, a.shape[1], b.shape[1])
    bands = images * triton.cdiv(height, tile["ROWS"])
    parts = min(triton.cdiv(_ENOUGH_PROGRAMS, max(bands, 1)), triton.cdiv(width, tile["COLUMNS"]))
    values, partners = (a.new_empty((images, height, parts), dtype=own) for own in (dtype, torch.int64))
    arguments = a, *a.stride(), b, *b.stride(), height, width, parts, values, partners
    launch(kernels.best(job), bands * parts, *arguments, **tile)
    if parts > 1:
        peaks = values.amax(dim=-1, keepdim=True)
        values, partners = peaks, partners.where(values == peaks, width).amin(dim=-1)
    return partners, values.nan_to_num_(posinf=torch.nan)


def fill_rows(job: Job, result: str, a: Tensor, b: Tensor, weights: Tensor | None, outputs: tuple[Tensor, ...]) -> None:
    """The outputs are the values and both gradients. One that is not wanted has no columns."""
    kernel = kernels.rowwise(job, result, weights is not None, *[output.shape[-1] > 0 for output in outputs[1:]])
    weighting = (a, 0) if weights is None else (weights, weights.stride(0))
    launch(kernel, triton.cdiv(len(a), _ROWS), a, *a.stride(), b, *b.stride(), *weighting, *outputs, len(a), ROWS=_ROWS)
