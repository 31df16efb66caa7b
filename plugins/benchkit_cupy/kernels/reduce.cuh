// Reduces any value of 32-bit words over a team: SIZE adjacent threads, either a power of two within a warp
// or the whole block. Warps reduce by shuffles, and meet once in shared memory.
#pragma once
#include "elements.cuh"

constexpr int WARP = 32;

template <class T> INLINE T shuffle_xor(T value, int reach) {
    unsigned words[sizeof(T) / 4];
    memcpy(words, &value, sizeof value);
    UNROLL for (unsigned& word : words) word = __shfl_xor_sync(0xffffffffu, word, reach);
    memcpy(&value, words, sizeof value);
    return value;
}

// Gives every thread its team's total. Whole warps must call it, and the whole block if that is the team.
template <int SIZE, class T, class Combine> INLINE T reduce_team(T value, Combine combine) {
    UNROLL for (int reach = 1; reach < SIZE && reach < WARP; reach *= 2) {
        const T other = shuffle_xor(value, reach);
        const bool upper = threadIdx.x & reach;  // one order on both sides, so that they get the same bits
        value = combine(upper ? other : value, upper ? value : other);
    }
    if constexpr (SIZE > WARP) {
        __shared__ T warps[SIZE / WARP];
        if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = value;
        __syncthreads();
        value = warps[0];
        for (int warp = 1; warp < SIZE / WARP; ++warp) value = combine(value, warps[warp]);
        __syncthreads();  // before another call writes
    }
    return value;
}
