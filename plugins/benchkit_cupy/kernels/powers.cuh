// Softmax's statistics, in a form that parts of a row can be merged in.
#pragma once
#include <cfloat>

#include "elements.cuh"

// The largest value, and the sum of exp(value − top). `top` is never −inf, so a part that is all −inf sums to 0.
struct Powers { float top, sum; };

constexpr float LOWEST = -FLT_MAX;

INLINE void store_powers(float2* to, Powers p) { *to = make_float2(p.top, p.sum); }

INLINE Powers load_powers(const float2* from) {
    const float2 p = __ldg(from);
    return {p.x, p.y};
}

INLINE Powers merge(Powers a, Powers b) {
    const float top = fmaxf(a.top, b.top);
    return {top, a.sum * __expf(a.top - top) + b.sum * __expf(b.top - top)};
}
