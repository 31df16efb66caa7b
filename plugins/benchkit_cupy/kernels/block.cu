// Holds a stream until the host has queued a whole batch behind it. One thread, on two flags in mapped host memory:
// the host sets the first to let go, and this kernel sets the second if it runs out of time instead.

__device__ unsigned long long nanoseconds() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void block(unsigned long long address, unsigned long long limit) {
    volatile int* flags = reinterpret_cast<volatile int*>(address);
    const unsigned long long start = nanoseconds();
    while (!flags[0]) {
        if (nanoseconds() - start > limit) {
            flags[1] = 1;
            __threadfence_system();
            return;
        }
    }
}
