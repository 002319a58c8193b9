# Task-aligned assignment (Feng et al., 2021), by the rule that ultralytics trains with.
# Needs: columns, hulls, seam, criterion, index, shortlist, labels, predictions.


@cython.final
cdef class TaskAligned(Scene):
    cdef Index predictions
    cdef Measure measure
    cdef Rows regions  # where each gt's points may lie
    cdef Index indexed_gts
    cdef double alpha, beta
    cdef int64_t* listed_for  # the last gt whose list was short and held each point

    cdef inline bint is_eligible(self, int64_t gt, int64_t point) noexcept nogil:
        cdef const real* region = rows_from(self.regions, gt).data
        cdef Hull own = hull_at(self.points.tree.boxes, point)
        if self.regions.width == CORNERS:
            return inside(hull_of_row(self.regions, gt), own.x1, own.y1, 1e-9) and self.usable[point]
        return self.usable[point] and rotated_depth(own.x1, own.y1, region[5], region[6], region[7], region[8],
                                                    region[9], region[10], region[11], region[12]) >= 0

    cdef void choose(self, int64_t index, Py_ssize_t topk, Shortlist best) noexcept nogil:
        """Claim a gt's `topk` points by score^alpha * overlap^beta, at a cost of minus its logarithm."""
        cdef Columns gt = columns_from(self.indexed_gts.tree.boxes, index)
        cdef real row[LEAF]
        cdef real least_overlap = 0
        cdef Py_ssize_t first
        best.reset(topk)
        for leaf in range(self.points.find_leaves(hull_of_row(self.regions, index), any_depth(), 0, self.point_count)):
            first = self.points.leaves[leaf] * LEAF
            measure_row(&self.measure, gt, columns_from(self.predictions.tree.boxes, first), LEAF, row)
            if least_overlap > 0 and not any_above(row, LEAF, least_overlap):
                continue
            for point in range(first, min(first + LEAF, self.point_count)):
                overlap = larger(row[point - first], 0)
                if overlap < least_overlap or not self.is_eligible(index, point):
                    continue
                cost = -(log_power(self.score(point, self.labels[index]), self.alpha) + log_power(overlap, self.beta))
                if cost < best.cutoff():
                    best.offer(cost, point)
                    if best.size == topk and self.beta > 0:  # scores are at most 1, so the overlap must reach this
                        least_overlap = <real>(0.999 * exp(-best.cutoff() / self.beta))
        # The rule ranks all points. Those left tie at 0, so the lowest indices take the places left.
        if best.size < topk:
            for place in range(best.size):
                self.listed_for[best.item(place)] = index
            for point in range(topk):
                if self.listed_for[point] != index:
                    best.offer(INFINITY, point)
        for place in range(best.size):
            if self.is_eligible(index, best.item(place)):
                claim(self.gt_index, best.item(place), index)

    cdef int64_t closest_gt(self, int64_t point) noexcept nogil:
        """Among all gts that the point is eligible for, even those that did not claim it."""
        cdef Columns box = columns_from(self.predictions.tree.boxes, point)
        cdef Hull place = hull_at(self.points.tree.boxes, point)
        cdef real best = -1
        cdef int64_t winner = BACKGROUND
        for gt in range(self.gt_count):
            if meet(hull_of_row(self.regions, gt), place) and self.is_eligible(gt, point):
                own = columns_from(self.indexed_gts.tree.boxes, gt)
                overlap = larger(measure_one(&self.measure, own, box), 0)
                if overlap > best:
                    best, winner = overlap, gt
        return winner

    def assign(self, *, ndarray regions, Py_ssize_t topk, double alpha, double beta):
        cdef Shortlist best = Shortlist(topk)
        cdef ndarray listings = new_integers(self.point_count, -1)
        self.listed_for = integers(listings)
        self.predictions, self.measure = Index(self.arrays[0], self.kind.reads_aspect), measure_of(self.kind, False)
        self.indexed_gts = Index(self.arrays[3], self.kind.reads_aspect)
        self.alpha, self.beta, self.regions = alpha, beta, rows_of(regions)
        with nogil:
            for index in range(self.gt_count):
                self.choose(index, topk, best)
                allow_interrupt(&self.points.steps, self.point_count + BLOCK * topk)
            for point in range(self.point_count):
                if self.gt_index[point] == CONTESTED:
                    self.gt_index[point] = self.closest_gt(point)
                    allow_interrupt(&self.points.steps, LEAF * self.gt_count)
        return self.result


cdef inline double log_power(double base, double exponent) noexcept nogil:
    return 0 if exponent == 0 else exponent * log(base)
