// Softmax along any axis, laid out as in row_walk.cuh. `whole` reads a row once, keeps it in registers and takes one
// exponential for each element. A longer row takes `measure`, merge.cu and `apply`.
#include "powers.cuh"
#include "row_walk.cuh"

using PerRow = Floats<ROWS>;

struct Operands {
    Operand<X_OPERAND> x;
    Operand<Y_OPERAND> y;
};

INLINE void gather(Vector (&held)[STEPS], const Walk& walk, const Operands& at, const Element* x) {
    UNROLL for (int step = 0; step < STEPS; ++step) held[step] = at.x.read(x, walk, step);
}

// A step past the end holds a slot of the same row again, which cannot raise its maximum.
INLINE PerRow team_top(const Vector (&held)[STEPS]) {
    PerRow top = splat<ROWS>(LOWEST);
    UNROLL for (int step = 0; step < STEPS; ++step)
        UNROLL for (int e = 0; e < WIDTH; ++e) top.at[e % ROWS] = fmaxf(top.at[e % ROWS], held[step].at[e]);
    return reduce_team<TEAM, SPAN>(top, [](PerRow a, const PerRow& b) {
        UNROLL for (int row = 0; row < ROWS; ++row) a.at[row] = fmaxf(a.at[row], b.at[row]);
        return a;
    });
}

// Returns this thread's sums.
INLINE PerRow exponentiate(Vector (&held)[STEPS], const Walk& walk, const PerRow& top) {
    PerRow sum = {};
    UNROLL for (int step = 0; step < STEPS; ++step)
        UNROLL for (int e = 0; e < WIDTH; ++e) {
            held[step].at[e] = __expf(held[step].at[e] - top.at[e % ROWS]);
            if (step < walk.steps) sum.at[e % ROWS] += held[step].at[e];
        }
    return sum;
}

INLINE void scatter(Vector (&held)[STEPS], const Walk& walk, const Operands& at, const PerRow& sum, Element* y) {
    PerRow factor;
    UNROLL for (int row = 0; row < ROWS; ++row) factor.at[row] = __fdividef(1.0f, sum.at[row]);
    UNROLL for (int step = 0; step < STEPS; ++step) {
        UNROLL for (int e = 0; e < WIDTH; ++e) held[step].at[e] *= factor.at[e % ROWS];
        if (step < walk.steps) at.y.write(y, walk, step, held[step]);
    }
}

#if !SPLIT

KERNEL whole(Sizes sizes, Operands at, const Element* x, Element* y) {
    const Walk walk(sizes, blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, at, x);
    scatter(held, walk, at, sum_team<TEAM, SPAN>(exponentiate(held, walk, team_top(held))), y);
}

#else

KERNEL measure(Sizes sizes, Operands at, const Element* x, float2* parts) {
    const Walk walk(sizes, blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, at, x);
    const PerRow top = team_top(held), sum = sum_team<TEAM, SPAN>(exponentiate(held, walk, top));
    UNROLL for (int row = 0; row < ROWS; ++row)
        if (walk.first)
            store_powers(parts + ((walk.row + row) * sizes.parts.value + walk.part), {top.at[row], sum.at[row]});
}

KERNEL apply(Sizes sizes, Operands at, const Element* x, Element* y, const float2* totals) {
    const Walk walk(sizes, gridDim.x - 1 - blockIdx.x);  // backwards: what measure touched last is still in L2
    Vector held[STEPS];
    gather(held, walk, at, x);
    PerRow top, sum;
    UNROLL for (int row = 0; row < ROWS; ++row) {
        const Powers total = load_powers(totals + walk.row + row);
        top.at[row] = total.top;
        sum.at[row] = total.sum;
    }
    exponentiate(held, walk, top);
    scatter(held, walk, at, sum, y);
}

#endif
