# The sizes of the pieces that work is cut into. Numba's loops read them from `common.SIZES`.

cdef enum:
    LANES = 8  # loops padded to a multiple of this have no scalar tail
    CHUNK = 32  # pairs in one call of a lane loop
    BAND = 256  # the most rows in a unit of a matrix: few enough that it is written roughly in memory order
    TILE = 1024  # boxes whose columns stay in the L1 cache
    FEW_BOXES = 128  # the most rows of a small call: as many as one part of any format
    PITCH = TILE + 16  # columns a power of two apart would compete for the same cache sets

    LEAF_BITS = 4
    LEAF = 16  # boxes in a leaf of the index
    FAN_BITS = 3
    FAN = 8  # children of a node
    BLOCK = 128  # boxes under a parent of leaves

    # Looking for the rows that miss a whole tile pays where this many fifths of them do, and a few more.
    MISSING_FIFTHS = 3
    MISSING_EXTRA = 10
    DENSE_LANES = 12  # with this many pairs of a chunk to measure, measuring all is faster than gathering them

    CORNERS = 4  # the width of an upright kernel row
    UPRIGHT_FIELDS = 6
    MOST_FIELDS = 16
    SPARE = MOST_FIELDS * BAND  # numbers in a thread's scratch memory, besides its columns
    Z1 = 5  # the fields that hold the hull's depth, for a shape in space
    Z2 = 6
