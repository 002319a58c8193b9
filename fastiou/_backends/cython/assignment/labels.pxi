# What an assigner writes in place of a gt's index.

cdef enum:
    BACKGROUND = -1
    IGNORED = -2
    CONTESTED = -3  # until a clash is settled


cdef inline void claim(int64_t* gt_index, int64_t point, int64_t gt) noexcept nogil:
    gt_index[point] = gt if gt_index[point] == BACKGROUND else CONTESTED
