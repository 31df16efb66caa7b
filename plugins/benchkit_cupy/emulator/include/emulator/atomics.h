// Fibers are never interrupted, so an atomic is a plain update. Its use is noted, since results may then vary by order.
#pragma once

#define BENCHKIT_ATOMIC(NAME, NEW, ...)                                                                  \
    template <class T> inline T NAME(T* address, __VA_ARGS__ typename emulator::Same<T>::Type value) { \
        emulator::used_atomics = true;                                                                   \
        const T old = *address;                                                                          \
        *address = NEW;                                                                                  \
        return old;                                                                                      \
    }                                                                                                    \
    template <class... A> inline auto NAME##_block(A... a) { return NAME(a...); }                        \
    template <class... A> inline auto NAME##_system(A... a) { return NAME(a...); }

BENCHKIT_ATOMIC(atomicAdd, old + value)
BENCHKIT_ATOMIC(atomicSub, old - value)
BENCHKIT_ATOMIC(atomicExch, value)
BENCHKIT_ATOMIC(atomicMin, (value | 0) < old ? value : old)  // `| 0` refuses floats, as CUDA does
BENCHKIT_ATOMIC(atomicMax, (value | 0) > old ? value : old)
BENCHKIT_ATOMIC(atomicAnd, old & value)
BENCHKIT_ATOMIC(atomicOr, old | value)
BENCHKIT_ATOMIC(atomicXor, old ^ value)
BENCHKIT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
BENCHKIT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
BENCHKIT_ATOMIC(atomicCAS, old == expected ? value : old, typename emulator::Same<T>::Type expected,)

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
