// For `doctor`: the smallest kernel that needs the float16 header. One thread for each value.
#include <cuda_fp16.h>

__global__ void triple(__half* values) {
    values[threadIdx.x] = __float2half(3.0f * __half2float(values[threadIdx.x]));
}
