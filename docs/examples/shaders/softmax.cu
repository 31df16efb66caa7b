// Softmax along the last axis of a dense float32 tensor, in two passes. Its header is softmax.cu.toml.
// `measure` gives each row a block, which leaves the row's largest value and its sum of exponentials in scratch.
// `apply` gives each element a thread.

// A pair is a largest value, and a sum of exponentials taken from it.
__device__ float2 merge(float2 a, float2 b) {
    const float top = fmaxf(a.x, b.x);
    return make_float2(top, a.y * expf(a.x - top) + b.y * expf(b.x - top));
}

__global__ void measure(const float* x, float2* stats, int columns) {
    extern __shared__ float2 parts[];
    const int lane = threadIdx.x;
    float2 own = make_float2(-3.4e38f, 0);
    for (int column = lane; column < columns; column += WORKGROUP_SIZE) {
        own = merge(own, make_float2(x[(long long)blockIdx.x * columns + column], 1));
    }
    parts[lane] = own;
    for (int step = WORKGROUP_SIZE / 2; step > 0; step /= 2) {
        __syncthreads();
        if (lane < step) parts[lane] = merge(parts[lane], parts[lane + step]);
    }
    if (lane == 0) stats[blockIdx.x] = parts[0];
}

__global__ void apply(const float* x, const float2* stats, float* y, long long count, int columns) {
    const long long i = (long long)blockIdx.x * WORKGROUP_SIZE + threadIdx.x;
    if (i < count) {
        const float2 row = stats[i / columns];
        y[i] = expf(x[i] - row.x) / row.y;
    }
}
