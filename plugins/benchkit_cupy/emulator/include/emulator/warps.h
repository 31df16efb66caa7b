// Barriers, shuffles, votes and warp reductions.
#pragma once

#define BENCHKIT_SITE emulator::Site site = emulator::here()

inline void __syncthreads(BENCHKIT_SITE) { emulator::barrier(0, site); }
inline int __syncthreads_count(int vote, BENCHKIT_SITE) { return emulator::barrier(vote, site).votes; }
inline int __syncthreads_or(int vote, BENCHKIT_SITE) { return emulator::barrier(vote, site).votes > 0; }
inline int __syncthreads_and(int vote, BENCHKIT_SITE) { return emulator::barrier(!vote, site).votes == 0; }
inline void __trap(BENCHKIT_SITE) { emulator::fail("__trap", site); }

inline void __syncwarp(unsigned mask = ~0u, BENCHKIT_SITE) { emulator::join(emulator::SYNC, mask, 0, site); }
inline unsigned __activemask(BENCHKIT_SITE) { return emulator::join(emulator::ACTIVE, 0, 0, site).present; }
inline unsigned __ballot_sync(unsigned mask, int vote, BENCHKIT_SITE) {
    return emulator::join(emulator::VOTE, mask, vote, site).ballot;
}
inline int __any_sync(unsigned mask, int vote, BENCHKIT_SITE) { return __ballot_sync(mask, vote, site) != 0; }
inline int __all_sync(unsigned mask, int vote, BENCHKIT_SITE) { return __ballot_sync(mask, !vote, site) == 0; }

// A lane that takes no part gives an undefined value on a GPU, and all ones (NaN) here.
#define BENCHKIT_SHUFFLE(NAME, SOURCE)                                                                \
    template <class T> inline T NAME(unsigned mask, T value, int n, int width = 32, BENCHKIT_SITE) {  \
        using namespace emulator;                                                                     \
        static_assert(sizeof(T) <= 8, "a shuffle moves up to 8 bytes");                               \
        const int own = lane(), base = own & -width, source = SOURCE;                                 \
        const Meeting& met = join(SHUFFLE, mask, bits<Word>(value), site);                            \
        return bits<T>(met.present >> source & 1 ? met.values[source] : ~Word());                     \
    }
BENCHKIT_SHUFFLE(__shfl_sync, base + (n & (width - 1)))
BENCHKIT_SHUFFLE(__shfl_up_sync, own - n >= base ? own - n : own)
BENCHKIT_SHUFFLE(__shfl_down_sync, own + n < base + width ? own + n : own)
BENCHKIT_SHUFFLE(__shfl_xor_sync, (own ^ n) < base + width ? own ^ n : own)

#define BENCHKIT_REDUCE(NAME, COMBINED)                                          \
    template <class T> inline T NAME(unsigned mask, T total, BENCHKIT_SITE) {    \
        const auto& met = emulator::join(emulator::REDUCE, mask, total | 0, site); \
        for (int i = 0; i < 32; ++i) {                                           \
            const T other = T(met.values[i]);                                    \
            if (met.present >> i & 1 && i != emulator::lane()) total = COMBINED; \
        }                                                                        \
        return total;                                                            \
    }
BENCHKIT_REDUCE(__reduce_add_sync, total + other)
BENCHKIT_REDUCE(__reduce_min_sync, min(total, other))
BENCHKIT_REDUCE(__reduce_max_sync, max(total, other))
BENCHKIT_REDUCE(__reduce_and_sync, total & other)
BENCHKIT_REDUCE(__reduce_or_sync, total | other)
BENCHKIT_REDUCE(__reduce_xor_sync, total ^ other)

template <class T> inline unsigned __match_any_sync(unsigned mask, T value, BENCHKIT_SITE) {
    const auto own = emulator::bits<emulator::Word>(value);
    const auto& met = emulator::join(emulator::MATCH, mask, own, site);
    unsigned equal = 0;
    for (int i = 0; i < 32; ++i) equal |= unsigned(met.values[i] == own) << i;
    return equal & met.present;
}
