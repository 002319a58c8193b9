"""OpenPCDet's residual coder, in the lidar's frame."""

from fastiou._formulas.coders.aligned import log_ratio, unweighted, weighted
from fastiou._formulas.elementary import exp
from fastiou._formulas.primitives import Row, larger, real, smaller, square_root

_LEAST_SIZE = 1e-5  # OpenPCDet's, when encoding


def _units(length: real, width: real, height: real) -> Row:
    """Of the offsets along x, y and z."""
    diagonal = square_root(length * length + width * width)
    return diagonal, diagonal, height


def encode_deltas(box: Row, anchor: Row, weights: Row) -> Row:
    sizes, bases = ([larger(size, _LEAST_SIZE) for size in row[3:6]] for row in (box, anchor))
    shifts = [(box[axis] - anchor[axis]) / unit for axis, unit in enumerate(_units(*bases))]
    scales = [log_ratio(sizes[axis], bases[axis]) for axis in range(3)]
    return weighted([*shifts, *scales, box[6] - anchor[6]], weights)


def decode_deltas(deltas: Row, anchor: Row, settings: Row) -> Row:
    """The settings are the weights, and the largest logarithm of a scale."""
    deltas = unweighted(deltas, settings)
    centre = [deltas[axis] * unit + anchor[axis] for axis, unit in enumerate(_units(*anchor[3:6]))]
    sizes = [exp(smaller(deltas[place], settings[-1])) * anchor[place] for place in range(3, 6)]
    return *centre, *sizes, deltas[6] + anchor[6]
