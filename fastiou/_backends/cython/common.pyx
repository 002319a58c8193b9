"""The kernels that are the same for every instruction set and float width, and so are compiled once."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastiou._backends.cython.arrays cimport *
from fastiou._backends.cython.heap cimport *
from fastiou._backends.cython.sizes cimport *

import numpy as np

from fastiou._formulas.shapes import SHAPES

cnp.import_array()

include "common/records.pxi"
include "common/team.pxi"
include "common/sorting.pxi"
include "common/grouping.pxi"
include "common/matching.pxi"
include "common/precision.pxi"
