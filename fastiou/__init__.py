"""Fast box overlaps, anchor matching, suppression and box losses.

Every function takes array-likes or torch tensors, in the format that `fmt` names. See `pairwise` first.
"""

from typing import TYPE_CHECKING

from fastiou._backends import cython as _cython  # noqa: F401  (first, for its advice if it is not built)

# isort: split
from fastiou._runtime import imports as _imports
from fastiou._runtime.machine import TooLargeError
from fastiou.anchor_fit import AnchorReport, SizeBand, anchor_report, fit_shapes
from fastiou.anchors import Anchors
from fastiou.assign.atss import match_atss
from fastiou.assign.match import BACKGROUND, IGNORED, Match
from fastiou.assign.sampling import Sample, sample_anchors
from fastiou.assign.shapes import ShapeMatch, match_shapes
from fastiou.assign.simota import match_simota
from fastiou.assign.targets import Targets, assign_targets
from fastiou.assign.task_aligned import SoftMatch, match_task_aligned
from fastiou.assign.thresholds import match_anchors
from fastiou.boxes import area, clip, convert
from fastiou.coders import decode_deltas, decode_distances, encode_deltas, encode_distances
from fastiou.config import show_config
from fastiou.grids import Points, grid_anchors, grid_points
from fastiou.losses import LossAndGrad, box_loss, box_loss_and_grad, smooth_l1_loss
from fastiou.matching.evaluation import DetectionMatch, match_detections
from fastiou.matching.precision import Evaluation, average_precision
from fastiou.matching.queries import match_queries
from fastiou.matching.tracks import Matches, match_boxes
from fastiou.overlap import NWD, BestMatch, Pairs, best_match, overlapping_pairs, paired, pairwise
from fastiou.suppression.detections import Detections
from fastiou.suppression.fusion import fuse_boxes
from fastiou.suppression.greedy import Groups, merge_boxes, nms, nms_groups
from fastiou.suppression.heads import postprocess
from fastiou.suppression.soft import Rescored, soft_nms

__version__ = "0.2.0"

__all__ = [
    "BACKGROUND",
    "IGNORED",
    "NWD",
    "AnchorReport",
    "Anchors",
    "BestMatch",
    "DetectionMatch",
    "Detections",
    "Evaluation",
    "Groups",
    "LossAndGrad",
    "Match",
    "Matches",
    "Pairs",
    "Points",
    "Rescored",
    "Sample",
    "ShapeMatch",
    "SizeBand",
    "SoftMatch",
    "Targets",
    "TooLargeError",
    "anchor_report",
    "area",
    "assign_targets",
    "average_precision",
    "best_match",
    "box_loss",
    "box_loss_and_grad",
    "clip",
    "convert",
    "decode_deltas",
    "decode_distances",
    "encode_deltas",
    "encode_distances",
    "fit_shapes",
    "fuse_boxes",
    "grid_anchors",
    "grid_points",
    "match_anchors",
    "match_atss",
    "match_boxes",
    "match_detections",
    "match_queries",
    "match_shapes",
    "match_simota",
    "match_task_aligned",
    "merge_boxes",
    "nms",
    "nms_groups",
    "overlapping_pairs",
    "paired",
    "pairwise",
    "postprocess",
    "sample_anchors",
    "show_config",
    "smooth_l1_loss",
    "soft_nms",
]

if TYPE_CHECKING:
    from fastiou import jit as jit
else:

    def __getattr__(name: str) -> object:
        if name == "jit":  # loaded on first use, because it imports Numba
            return _imports.load("fastiou.jit")
        raise AttributeError(f"module 'fastiou' has no attribute {name!r}")
