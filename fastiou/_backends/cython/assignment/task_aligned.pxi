# Task-aligned assignment (Feng et al., 2021), by the rule that ultralytics trains with.
# Needs: columns, hulls, seam, criterion, index, shortlist, labels, predictions.


@cython.final
cdef class TaskAligned(Scene):
    cdef Index predictions
    cdef Measure measure
    cdef real min_size
    cdef double alpha, beta
    cdef int64_t* listed_for  # the last gt whose list was short and held each point

    cdef inline Hull reach(self, int64_t gt) noexcept nogil:
        """Where a gt's points may lie: the gt, with any side under `min_size` widened about its centre."""
        cdef Hull gt_hull = hull_of_row(self.gts, gt), box = gt_hull
        cdef real half = <real>0.5 * self.min_size
        if box.x2 - box.x1 < self.min_size:
            box.x1, box.x2 = centre_x(gt_hull) - half, centre_x(gt_hull) + half
        if box.y2 - box.y1 < self.min_size:
            box.y1, box.y2 = centre_y(gt_hull) - half, centre_y(gt_hull) + half
        return box

    cdef inline bint is_eligible(self, Hull reach, int64_t point) noexcept nogil:
        return self.holds(reach, point, 1e-9) and self.usable[point]

    cdef void choose(self, int64_t index, Py_ssize_t topk, Shortlist best) noexcept nogil:
        """Claim a gt's `topk` points by score^alpha * CIoU^beta, at a cost of minus its logarithm."""
        cdef real box_storage[UPRIGHT_FIELDS]
        cdef Columns gt = one_box(self.gts, index, self.measure.reads_aspect, box_storage)
        cdef Hull reach = self.reach(index)
        cdef real row[LEAF]
        cdef real least_overlap = 0
        cdef Py_ssize_t first
        best.reset(topk)
        for leaf in range(self.points.find_leaves(reach, 0, self.point_count)):
            first = self.points.leaves[leaf] * LEAF
            measure_row(&self.measure, gt, columns_from(self.predictions.tree.boxes, first), LEAF, row)
            if least_overlap > 0 and not any_above(row, LEAF, least_overlap):
                continue
            for point in range(first, min(first + LEAF, self.point_count)):
                overlap = larger(row[point - first], 0)
                if overlap < least_overlap or not self.is_eligible(reach, point):
                    continue
                cost = -(log_power(self.score(point, self.labels[index]), self.alpha) + log_power(overlap, self.beta))
                if cost < best.cutoff():
                    best.offer(cost, point)
                    if best.size == topk and self.beta > 0:  # scores are at most 1, so CIoU must reach this
                        least_overlap = <real>(0.999 * exp(-best.cutoff() / self.beta))
        # The rule ranks all points. Those left tie at 0, so the lowest indices take the places left.
        if best.size < topk:
            for place in range(best.size):
                self.listed_for[best.item(place)] = index
            for point in range(topk):
                if self.listed_for[point] != index:
                    best.offer(INFINITY, point)
        for place in range(best.size):
            if self.is_eligible(reach, best.item(place)):
                claim(self.gt_index, best.item(place), index)

    cdef int64_t closest_gt(self, int64_t point) noexcept nogil:
        """Among all gts that the point is eligible for, even those that did not claim it."""
        cdef real box_storage[UPRIGHT_FIELDS]
        cdef Columns box = columns_from(self.predictions.tree.boxes, point)
        cdef real best = -1
        cdef int64_t winner = BACKGROUND
        for gt in range(self.gt_count):
            if self.is_eligible(self.reach(gt), point):
                own = one_box(self.gts, gt, self.measure.reads_aspect, box_storage)
                overlap = larger(measure_one(&self.measure, own, box), 0)
                if overlap > best:
                    best, winner = overlap, gt
        return winner

    def assign(self, *, Py_ssize_t topk, double alpha, double beta, real min_size):
        cdef Shortlist best = Shortlist(topk)
        cdef ndarray listings = new_integers(self.point_count, -1)
        self.listed_for = integers(listings)
        self.predictions, self.measure = Index(self.arrays[0], self.kind.reads_aspect), measure_of(self.kind, False)
        self.alpha, self.beta, self.min_size = alpha, beta, min_size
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
