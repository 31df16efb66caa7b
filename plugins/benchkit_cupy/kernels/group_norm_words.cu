// SkipGroupNorm in NCHW, and in NHWC where a block cannot span whole groups. A group is a list of slots of WIDTH
// adjacent elements (16 bytes where its runs allow). A team of TEAM threads takes STEPS slots each, and PARTS
// teams cover the group. The entry points do what those of group_norm_columns.cu do.
#include "group_norm_form.cuh"

constexpr int SLOTS = PER_GROUP * PIXELS / WIDTH;
constexpr Offset TEAMS = (Offset)BATCH * GROUPS * PARTS;

struct Walk {
    Offset team;
    int set, item, slot;
    int steps;  // that lie inside the group

    INLINE Walk(unsigned block) {
        team = (Offset)block * (WORKGROUP_SIZE / TEAM) + threadIdx.x / TEAM;
        set = team < TEAMS ? team / PARTS : 0;
        item = set / GROUPS;
        slot = team % PARTS * TEAM * STEPS + threadIdx.x % TEAM;
        steps = team < TEAMS ? (SLOTS - slot + TEAM - 1) / TEAM : 0;
    }

    // A step past the end reads the last slot, in vain: behind a branch, each load would wait for the one before.
    INLINE unsigned element(int step) const { return min(slot + step * TEAM, SLOTS - 1) * WIDTH; }

    INLINE int channel(int step) const {
        return set % GROUPS * PER_GROUP + (CHANNELS_LAST ? element(step) % PER_GROUP : element(step) / PIXELS);
    }

    INLINE Offset at(int step) const {
        if (CHANNELS_LAST) return ((Offset)item * PIXELS + element(step) / PER_GROUP) * CHANNELS + channel(step);
        return (Offset)set * PER_GROUP * PIXELS + element(step);
    }
};

INLINE void gather(Vector (&held)[STEPS], const Walk& walk, const Element* x, const Element* skip, const Element* bias) {
    UNROLL for (int step = 0; step < STEPS; ++step)
        held[step] = load_sum(x, skip, walk.at(step), addend_of(skip, bias, walk.item, walk.channel(step)));
}

INLINE void scatter(Vector (&held)[STEPS], const Walk& walk, Moments total, const Weight* gamma,
                    const Weight* beta, float epsilon, Element* y) {
    UNROLL for (int step = 0; step < STEPS; ++step) {
        Affine affine(gamma, beta, walk.channel(step));
        affine.centre(0, WIDTH, total, epsilon);
        held[step] = affine(held[step]);
    }
    UNROLL for (int step = 0; step < STEPS; ++step) {
        if (step < walk.steps) store(y + walk.at(step), held[step]);
    }
}

#if PARTS == 1

KERNEL whole(const Element* x, const Element* skip, const Element* bias, const Weight* gamma, const Weight* beta,
             float epsilon, Element* y, Element* s) {
    const Walk walk(blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    UNROLL for (int step = 0; step < STEPS; ++step)
        if (WANT_SUM && step < walk.steps) store(s + walk.at(step), held[step]);
    scatter(held, walk, merge_team<TEAM>(moments_of<WIDTH>(held, walk.steps, 0)), gamma, beta, epsilon, y);
}

#else

KERNEL measure(const Element* x, const Element* skip, const Element* bias, Element* s, float4* parts) {
    const Walk walk(blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    UNROLL for (int step = 0; step < STEPS; ++step)
        if (WANT_SUM && step < walk.steps) held[step] = store(s + walk.at(step), held[step]);
    const Moments total = merge_team<TEAM>(moments_of<WIDTH>(held, walk.steps, 0));
    if (walk.team < TEAMS && threadIdx.x % TEAM == 0) store_moments(parts + walk.team, total);
}

KERNEL apply(const Element* x, const Element* skip, const Element* bias, const Weight* gamma, const Weight* beta,
             float epsilon, const float4* totals, Element* y) {
    const Walk walk(gridDim.x - 1 - blockIdx.x);  // backwards: what measure touched last is still in L2
    if (walk.steps <= 0) return;
    Vector held[STEPS];
    gather(held, walk, x, skip, bias);
    scatter(held, walk, load_moments(totals + walk.set), gamma, beta, epsilon, y);
}

#endif
