// bfloat16: the upper half of a float32, rounded to even.
#pragma once
#include "emulator/narrow.h"

namespace emulator {

inline unsigned short to_bfloat16(float value) {
    const unsigned word = __float_as_uint(value);
    return value != value ? 0x7FFF : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
}

inline float from_bfloat16(unsigned short upper) { return __uint_as_float(unsigned(upper) << 16); }

}  // namespace emulator

BENCHKIT_NARROW(__nv_bfloat16, bfloat16, emulator::to_bfloat16, emulator::from_bfloat16)
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
