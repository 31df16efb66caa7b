// Reduces each set of `count` adjacent moments, or Softmax's powers, to one, with a team of TEAM threads for each set.
#define DTYPE FLOAT32
#include "moments.cuh"
#include "powers.cuh"

constexpr int CHAIN = 64;  // rounding errors grow with a serial sum, so long ones go in two levels

INLINE Moments read(const float4* from) { return load_moments(from); }
INLINE Powers read(const float2* from) { return load_powers(from); }
INLINE void write(float4* to, Moments total) { store_moments(to, total); }
INLINE void write(float2* to, Powers total) { store_powers(to, total); }

template <class Stored, class Summary>
INLINE void merge_sets(const Stored* parts, Stored* totals, int sets, int count, Summary empty) {
    const Offset set = (Offset)blockIdx.x * (WORKGROUP_SIZE / TEAM) + threadIdx.x / TEAM;
    const int member = threadIdx.x % TEAM;
    Summary own = empty;
    for (int first = member; set < sets && first < count; first += CHAIN * TEAM) {
        Summary chain = empty;
        for (int part = first; part < min(count, first + CHAIN * TEAM); part += TEAM)
            chain = merge(chain, read(parts + set * count + part));
        own = merge(own, chain);
    }
    own = merge_team<TEAM>(own);
    if (set < sets && member == 0) write(totals + set, own);
}

__global__ void __launch_bounds__(WORKGROUP_SIZE)
merge_parts(const float4* parts, float4* totals, int sets, int count) {
    merge_sets(parts, totals, sets, count, Moments{});
}

__global__ void __launch_bounds__(WORKGROUP_SIZE)
merge_powers(const float2* parts, float2* totals, int sets, int count) {
    merge_sets(parts, totals, sets, count, Powers{LOWEST, 0.0f});
}
