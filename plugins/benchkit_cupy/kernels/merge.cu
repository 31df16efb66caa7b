// Reduces each set of `count` adjacent moments to one, with a team of TEAM threads for each set.
#define DTYPE FLOAT32
#include "moments.cuh"

constexpr int CHAIN = 64;  // rounding errors grow with a serial sum, so long ones go in two levels

__global__ void __launch_bounds__(WORKGROUP_SIZE)
merge_parts(const float4* __restrict__ parts, float4* __restrict__ totals, int sets, int count) {
    const Offset set = (Offset)blockIdx.x * (WORKGROUP_SIZE / TEAM) + threadIdx.x / TEAM;
    const int member = threadIdx.x % TEAM;
    Moments own = {};
    for (int first = member; set < sets && first < count; first += CHAIN * TEAM) {
        Moments chain = {};
        for (int part = first; part < min(count, first + CHAIN * TEAM); part += TEAM)
            chain = merge(chain, load_moments(parts + set * count + part));
        own = merge(own, chain);
    }
    own = merge_team<TEAM>(own);
    if (set < sets && member == 0) store_moments(totals + set, own);
}
