// LayerNormalization, SkipLayerNormalization and RMSNormalization (not CENTRED), laid out as in row_walk.cuh.
// `whole` reads a row once and keeps it in registers. A longer row takes `measure`, merge.cu and `apply`.
// SKIP, BIAS and BETA say which inputs there are; an output that is not wanted is a null pointer.
#include "moments.cuh"
#include "row_walk.cuh"

using Weight = TypeOf<WEIGHT_DTYPE>::Type;
using Result = TypeOf<RESULT_DTYPE>::Type;

struct Operands {
    Operand<X_OPERAND> x;
    Operand<SKIP_OPERAND> skip;
    Operand<BIAS_OPERAND> bias;
    Operand<GAMMA_OPERAND> gamma;
    Operand<BETA_OPERAND> beta;
    Operand<Y_OPERAND> y;  // and s
};

INLINE void gather(Vector (&held)[STEPS], const Walk& walk, const Operands& at, const Element* x, const Element* skip,
                   const Element* bias) {
    UNROLL for (int step = 0; step < STEPS; ++step) {
        held[step] = at.x.read(x, walk, step);
        if (SKIP) held[step] += at.skip.read(skip, walk, step);
        if (BIAS) held[step] += at.bias.read(bias, walk, step);
    }
}

// Without CENTRED, the moments are about zero.
INLINE Moments team_moments(const Vector (&held)[STEPS], const Walk& walk) {
    if constexpr (CENTRED) return merge_team<TEAM, SPAN>(moments_of<WIDTH>(held, walk.steps, 0));
    Floats<2> own = {{float(walk.steps * WIDTH), 0.0f}};
    UNROLL for (int step = 0; step < STEPS; ++step)
        UNROLL for (int e = 0; e < WIDTH; ++e)
            if (step < walk.steps) own.at[1] += held[step].at[e] * held[step].at[e];
    own = sum_team<TEAM, SPAN>(own);
    return {own.at[0], 0.0f, own.at[1]};
}

INLINE void scatter(Vector (&held)[STEPS], const Walk& walk, const Operands& at, Moments total, const Weight* gamma,
                    const Weight* beta, float epsilon, Result* y, float* mean, float* inverse) {
    const float factor = rstd(total, epsilon);
    UNROLL for (int step = 0; step < STEPS; ++step) {
        const Vector scale = at.gamma.read(gamma, walk, step), shift = BETA ? at.beta.read(beta, walk, step) : Vector{};
        UNROLL for (int e = 0; e < WIDTH; ++e) {
            const float z = (CENTRED ? held[step].at[e] - total.mean : held[step].at[e]) * factor;
            held[step].at[e] = BETA ? z * scale.at[e] + shift.at[e] : z * scale.at[e];
        }
        if (step < walk.steps) at.y.write(y, walk, step, held[step]);
    }
    if (walk.first && walk.part == 0) {
        if (mean) mean[walk.row] = total.mean;
        if (inverse) inverse[walk.row] = factor;
    }
}

#if !SPLIT

KERNEL whole(Sizes sizes, Operands at, const Element* x, const Element* skip, const Element* bias, const Weight* gamma,
             const Weight* beta, float epsilon, Result* y, float* mean, float* inverse, Element* s) {
    const Walk walk(sizes, blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, at, x, skip, bias);
    if (SKIP && s)
        UNROLL for (int step = 0; step < STEPS; ++step)
            if (step < walk.steps) at.y.write(s, walk, step, held[step]);
    scatter(held, walk, at, team_moments(held, walk), gamma, beta, epsilon, y, mean, inverse);
}

#else

KERNEL measure(Sizes sizes, Operands at, const Element* x, const Element* skip, const Element* bias, Element* s,
               float4* parts) {
    const Walk walk(sizes, blockIdx.x);
    Vector held[STEPS];
    gather(held, walk, at, x, skip, bias);
    if (SKIP && s)  // `apply` reads the rounded sum back, so the moments are of that
        UNROLL for (int step = 0; step < STEPS; ++step)
            if (step < walk.steps) held[step] = at.y.write(s, walk, step, held[step]);
    const Moments total = team_moments(held, walk);
    if (walk.first) store_moments(parts + (walk.row * sizes.parts.value + walk.part), total);
}

KERNEL apply(Sizes sizes, Operands at, const Element* x, const Element* skip, const Element* bias, const Weight* gamma,
             const Weight* beta, float epsilon, Result* y, float* mean, float* inverse, const float4* totals) {
    const Walk walk(sizes, gridDim.x - 1 - blockIdx.x);  // backwards: what measure touched last is still in L2
    Vector held[STEPS];
    gather(held, walk, at, x, skip, bias);
    scatter(held, walk, at, load_moments(totals + walk.row), gamma, beta, epsilon, y, mean, inverse);
}

#endif
