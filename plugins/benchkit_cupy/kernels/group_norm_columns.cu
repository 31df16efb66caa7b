// SkipGroupNorm in NHWC, in accesses of WIDTH channels (16 bytes where C allows), whatever the groups' width.
// A thread keeps one column for STEPS rows (pixels), so its weights stay in registers. A block is SPAN adjacent
// columns, which hold whole groups, by LANES adjacent rows; PARTS blocks cover the pixels.
//   whole      PARTS is 1: reads once, reduces on chip, and normalises from registers
//   measure    adds, writes S, and leaves the moments of each group in the block
//   merge.cu   reduces those to one for each group
//   apply      normalises. Where S was written, it is passed as x, with no skip or bias.
// UNIT adjacent elements of a column are always in one group. TEAM threads merge a group's units.
#include "group_norm_form.cuh"

constexpr int UNITS = WIDTH / UNIT, GROUP_UNITS = PER_GROUP / UNIT;
constexpr int SPANS = CHANNELS / (SPAN * WIDTH), SPAN_GROUPS = SPAN * WIDTH / PER_GROUP;
constexpr Offset STRIDE = (Offset)LANES * CHANNELS;

struct Walk {
    int item, part, column, lane, channel;
    int first_set;  // the block's first group, counted through the batch
    int steps;      // that lie inside the tensor
    Offset first;

    INLINE Walk(unsigned block) {
        item = block / SPANS / PARTS;
        part = block / SPANS % PARTS;
        column = threadIdx.x % SPAN;
        lane = threadIdx.x / SPAN;
        channel = (block % SPANS * SPAN + column) * WIDTH;
        first_set = item * GROUPS + block % SPANS * SPAN_GROUPS;
        const int row = part * LANES * STEPS + lane;
        steps = lane < LANES ? (PIXELS - row + LANES - 1) / LANES : 0;
        first = ((Offset)item * PIXELS + row) * CHANNELS + channel;
    }

    // Within the block.
    INLINE int group_of(int unit) const { return (column * UNITS + unit) / GROUP_UNITS; }
};

INLINE void gather(Vector (&held)[STEPS], const Walk& walk, const Element* x, const Element* skip, const Element* bias) {
    const Vector addend = addend_of(skip, bias, walk.item, walk.channel);
    // A step past the end reads the first row, in vain: behind a branch, each load would wait for the one before.
    UNROLL for (int step = 0; step < STEPS; ++step)
        held[step] = load_sum(x, skip, step < walk.steps ? walk.first + step * STRIDE : walk.channel, addend);
}

// Calls leave(group, moments) once for each of the block's groups.
template <class Leave> INLINE void reduce_groups(const Vector (&held)[STEPS], const Walk& walk, Leave leave) {
    __shared__ float counts[LANES];
    __shared__ float2 units[LANES][SPAN * UNITS];
    if (walk.lane < LANES) {
        UNROLL for (int unit = 0; unit < UNITS; ++unit) {
            const Moments m = moments_of<UNIT>(held, walk.steps, unit * UNIT);
            units[walk.lane][walk.column * UNITS + unit] = make_float2(m.mean, m.squares);
            if (walk.column == 0 && unit == 0) counts[walk.lane] = m.count;
        }
    }
    __syncthreads();
    const int member = threadIdx.x % TEAM;
    for (int first = 0; first < SPAN_GROUPS; first += WORKGROUP_SIZE / TEAM) {
        const int group = first + threadIdx.x / TEAM;
        Moments total = {};
        for (int i = member; group < SPAN_GROUPS && i < LANES * GROUP_UNITS; i += TEAM) {
            const float2 m = units[i / GROUP_UNITS][group * GROUP_UNITS + i % GROUP_UNITS];
            total = merge(total, {counts[i / GROUP_UNITS], m.x, m.y});
        }
        total = merge_team<TEAM>(total);
        if (group < SPAN_GROUPS && member == 0) leave(group, total);
    }
}

INLINE void scatter(const Vector (&held)[STEPS], const Walk& walk, const Affine& affine, Element* y) {
    UNROLL for (int step = 0; step < STEPS; ++step)
        if (step < walk.steps) store(y + walk.first + step * STRIDE, affine(held[step]));
}

#if PARTS == 1

KERNEL whole(const Element* x, const Element* skip, const Element* bias, const Weight* gamma, const Weight* beta,
             float epsilon, Element* y, Element* s) {
    __shared__ Moments totals[SPAN_GROUPS];
    const Walk walk(blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    UNROLL for (int step = 0; step < STEPS; ++step)
        if (WANT_SUM && step < walk.steps) store(s + walk.first + step * STRIDE, held[step]);
    reduce_groups(held, walk, [&](int group, Moments total) { totals[group] = total; });
    Affine affine(gamma, beta, walk.channel);
    __syncthreads();
    UNROLL for (int unit = 0; unit < UNITS; ++unit)
        affine.centre(unit * UNIT, UNIT, totals[walk.group_of(unit)], epsilon);
    scatter(held, walk, affine, y);
}

#else

KERNEL measure(const Element* x, const Element* skip, const Element* bias, Element* s, float4* parts) {
    const Walk walk(blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    UNROLL for (int step = 0; step < STEPS; ++step)
        if (WANT_SUM && step < walk.steps) held[step] = store(s + walk.first + step * STRIDE, held[step]);
    reduce_groups(held, walk, [&](int group, Moments total) {
        store_moments(parts + (Offset)(walk.first_set + group) * PARTS + walk.part, total);
    });
}

KERNEL apply(const Element* x, const Element* skip, const Element* bias, const Weight* gamma, const Weight* beta,
             float epsilon, const float4* totals, Element* y) {
    const Walk walk(gridDim.x - 1 - blockIdx.x);  // backwards: what measure touched last is still in L2
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    Affine affine(gamma, beta, walk.channel);
    UNROLL for (int unit = 0; unit < UNITS; ++unit)
        affine.centre(unit * UNIT, UNIT, load_moments(totals + walk.first_set + walk.group_of(unit)), epsilon);
    scatter(held, walk, affine, y);
}

#endif
