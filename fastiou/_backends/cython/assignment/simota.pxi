# SimOTA (Ge et al., 2021), by mmdet's rule. Costs are computed only for points that a bound cannot rule out.
# Needs: columns, hulls, seam, criterion, index, search, shortlist, labels, predictions.

cdef double PENALTY = 1e5
cdef double IOU_EPSILON = 1e-7
cdef double LEAST_PROBABILITY = exp(-100)  # torch floors each logarithm of a cross-entropy at -100
# Adding this and taking it away rounds a class cost to 2^-32. Costs that are equal but for the order of their
# terms then tie, and the lowest index wins.
cdef double COST_GRID = 2.0 ** 20


@cython.final
cdef class SimOTA(Scene):
    cdef const real* strides  # along x and along y, for each point
    cdef real radius, widest_stride
    cdef double iou_weight
    cdef Criterion meeting
    cdef double* background_costs  # each point's cross-entropy against no class at all; NaN until needed
    cdef real* overlaps  # with the current gt, and otherwise 0
    cdef int64_t* offered_to  # the last gt that each point was offered to

    cdef inline Hull centre_region(self, Hull gt, real stride_x, real stride_y) noexcept nogil:
        cdef real x = centre_x(gt), y = centre_y(gt)
        cdef real across = self.radius * stride_x, down = self.radius * stride_y
        return Hull(x - across, y - down, x + across, y + down)

    cdef inline Hull widest_region(self, Hull gt) noexcept nogil:
        return self.centre_region(gt, self.widest_stride, self.widest_stride)

    cdef inline bint is_central(self, Hull gt, int64_t point) noexcept nogil:
        return self.holds(self.centre_region(gt, self.strides[2 * point], self.strides[2 * point + 1]), point, 0)

    cdef inline double penalty(self, Hull gt, int64_t point) noexcept nogil:
        return 0 if self.holds(gt, point, 0) and self.is_central(gt, point) else PENALTY

    cdef double background_cost(self, int64_t point) noexcept nogil:
        cdef double product = 1, total = 0
        if self.background_costs[point] != self.background_costs[point]:
            for label in range(self.classes):  # one logarithm of a product, in place of one for each class
                product *= max(1 - self.score(point, label), LEAST_PROBABILITY)
                if product < 1e-200:
                    total, product = total - log(product), 1
            self.background_costs[point] = total - log(product)
        return self.background_costs[point]

    cdef double cost(self, int64_t gt, int64_t point, real overlap, double cutoff) noexcept nogil:
        """The cost of a pair, or any lower bound of it that exceeds the cutoff."""
        cdef double bound = self.penalty(hull_of_row(self.gts, gt), point)
        if bound - 1e-6 * self.iou_weight > cutoff:  # the next term is negative only through its epsilon
            return bound
        bound -= self.iou_weight * log(overlap + IOU_EPSILON)
        if bound > cutoff:
            return bound
        cdef double probability = self.score(point, self.labels[gt])
        cdef double odds = max(probability, LEAST_PROBABILITY) / max(1 - probability, LEAST_PROBABILITY)
        return bound + ((max(self.background_cost(point) - log(odds), 0) + COST_GRID) - COST_GRID)

    cdef inline void offer(self, int64_t gt, int64_t point, Shortlist cheapest) noexcept nogil:
        if self.offered_to[point] != gt:
            self.offered_to[point] = gt
            cheapest.offer(self.cost(gt, point, self.overlaps[point], cheapest.cutoff()), point)

    cdef ndarray pool(self):
        """The usable points that lie in any gt or in any gt's centre region."""
        cdef ndarray result = new_zeros(self.point_count, cnp.NPY_BOOL)
        cdef uint8_t* pooled = flags(result)
        for index in range(self.gt_count):
            gt = hull_of_row(self.gts, index)
            for hit in range(self.points.touching(gt, any_depth(), 0)):
                pooled[self.points.found[hit]] = True
            for hit in range(self.points.touching(self.widest_region(gt), any_depth(), 0)):
                pooled[self.points.found[hit]] |= self.is_central(gt, self.points.found[hit])
            allow_interrupt(&self.points.steps, self.point_count)
        for point in range(self.point_count):
            pooled[point] &= self.usable[point]
        return np.flatnonzero(result).astype(np.int64, copy=False)

    cdef int choose(self, int64_t index, Search pool, Py_ssize_t topk, Shortlist shortlist) except -1 nogil:
        """Claim a gt's k cheapest points, where k is the sum of its `topk` largest IoUs."""
        cdef real box_storage[UPRIGHT_FIELDS]
        cdef Columns gt = one_box(self.gts, index, False, box_storage)
        cdef Py_ssize_t hits = pool.above(&self.meeting, gt, 0, pool.tree.count)
        cdef double total = 0
        shortlist.reset(topk)
        for hit in range(hits):
            self.overlaps[item_at(pool.tree, pool.found[hit])] = pool.values[hit]
            shortlist.offer(-pool.values[hit], hit)
        for place in range(shortlist.size):
            total -= shortlist.cost(place)
        shortlist.reset(<Py_ssize_t><real>total if total < topk else topk)

        # First the points without the penalty, then those that overlap, and the rest only if they could enter.
        for hit in range(self.points.touching(self.widest_region(hull_at(gt, 0)), any_depth(), 0)):
            point = self.points.found[hit]
            if self.usable[point] and self.penalty(hull_at(gt, 0), point) == 0:
                self.offer(index, point, shortlist)
        if shortlist.cutoff() >= PENALTY - 1e-6 * self.iou_weight:
            for hit in range(hits):
                self.offer(index, item_at(pool.tree, pool.found[hit]), shortlist)
        if shortlist.cutoff() >= PENALTY - self.iou_weight * log(IOU_EPSILON):
            for position in range(pool.tree.count):
                self.offer(index, item_at(pool.tree, position), shortlist)
            allow_interrupt(&pool.steps, BLOCK * pool.tree.count)
        allow_interrupt(&pool.steps, BLOCK * hits)
        for place in range(shortlist.size):
            claim(self.gt_index, shortlist.item(place), index)
        for hit in range(hits):
            self.overlaps[item_at(pool.tree, pool.found[hit])] = 0
        return 0

    cdef int64_t cheapest_gt(self, int64_t point, Shortlist cheapest) noexcept nogil:
        """Among all gts, even those that did not claim the point."""
        cdef real box_storage[UPRIGHT_FIELDS]
        cdef real gt_storage[UPRIGHT_FIELDS]
        cdef Columns box = one_box(self.predicted, point, False, box_storage)
        cheapest.reset(1)
        for penalised in range(2):
            if penalised and cheapest.cutoff() < PENALTY - 1e-6 * self.iou_weight:
                break
            for gt in range(self.gt_count):
                if (self.penalty(hull_of_row(self.gts, gt), point) > 0) == penalised:
                    overlap = measure_one(&self.meeting.measure, one_box(self.gts, gt, False, gt_storage), box)
                    cheapest.offer(self.cost(gt, point, overlap, cheapest.cutoff()), gt)
        return cheapest.item(0)

    def assign(self, *, ndarray strides, real radius, Py_ssize_t topk, double iou_weight, ndarray background_costs):
        cdef ndarray costs = np.full(self.point_count, NAN if background_costs is None else background_costs)
        cdef ndarray offers = new_integers(self.point_count, -1), overlaps = new_zeros(self.point_count, REAL)
        self.widest_stride, self.meeting = strides.max(), criterion_of(self.kind, 0, False)
        self.strides, self.radius, self.iou_weight = reals(strides), radius, iou_weight
        self.background_costs, self.overlaps, self.offered_to = doubles(costs), reals(overlaps), integers(offers)
        cdef Search pool = Search(Index(self.arrays[0], False, self.pool()))
        cdef Shortlist shortlist = Shortlist(topk)
        with nogil:
            for index in range(self.gt_count):
                self.choose(index, pool, topk, shortlist)
            for point in range(self.point_count):
                if self.gt_index[point] == CONTESTED:
                    self.gt_index[point] = self.cheapest_gt(point, shortlist)
                    allow_interrupt(&pool.steps, LEAF * self.gt_count)
        return self.result
