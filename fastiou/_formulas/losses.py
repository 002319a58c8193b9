"""From a measure to a loss."""

import dataclasses

from fastiou._formulas.elementary import log
from fastiou._formulas.measures import MEASURES, ciou_of_gap
from fastiou._formulas.primitives import differentiated_as, held, larger, real, where
from fastiou._formulas.shapes.upright import Box


def _fully_differentiated_ciou(a: Box, b: Box) -> real:
    return ciou_of_gap(a, b, a.aspect - b.aspect, holds_alpha=False)


@differentiated_as(lambda box: held(box.height) * box.width - held(box.width) * box.height)
def _authors_aspect(box: Box) -> real:
    """Its gradient is the true one without the factor 1 / (w² + h²)."""
    return box.aspect


def _authors_ciou(a: Box, b: Box) -> real:
    return ciou_of_gap(a, b, _authors_aspect(a) - _authors_aspect(b), holds_alpha=True)


CIOU_GRADIENTS = {
    "constant_alpha": MEASURES["ciou"],
    "authors": dataclasses.replace(MEASURES["ciou"], name="ciou_authors", formula=_authors_ciou),
    "full": dataclasses.replace(
        MEASURES["ciou"], name="ciou_full", formula=_fully_differentiated_ciou, has_second_derivative=True
    ),
}
"""Measures with CIoU's value."""
DIFFERENTIATED = list(dict.fromkeys([*[row for row in MEASURES.values() if row.is_loss], *CIOU_GRADIENTS.values()]))


def loss_of(value: real, logarithmic: bool) -> real:
    return 0 - log(larger(value, 1e-6)) if logarithmic else 1 - value


def smooth_l1(difference: real, sigma_squared: real) -> real:
    """Fast R-CNN's loss: quadratic within 1 / σ² of 0, and linear beyond."""
    size, knee = abs(difference), 1 / sigma_squared
    return where(size < knee, 0.5 * sigma_squared * size * size, size - 0.5 * knee)
