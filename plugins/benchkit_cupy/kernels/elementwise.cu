// Add, Mul and Gelu. The dense output is a list of slots of WIDTH elements (16 bytes), and a thread takes STEPS of
// them, a block apart. Each input is read through its own axes (A_LINE, B_LINE), in the widest accesses that it
// allows, so an odd or strided input does not narrow the others.
#include "elementwise_form.cuh"

KERNEL flat(const Element* a, const Element* b, Element* c, Line<A_LINE> a_line, Line<B_LINE> b_line, Index count) {
    const Index slots = count / WIDTH, slot = (Index)blockIdx.x * (WORKGROUP_SIZE * STEPS) + threadIdx.x;
    if (slot < slots) {
        Floats<WIDTH> left[STEPS], right[STEPS] = {};
        // A step past the end reads the last slot, in vain: behind a branch, each load would wait for the one before.
        UNROLL for (int step = 0; step < STEPS; ++step) {
            const Index position = min(slot + step * WORKGROUP_SIZE, slots - 1) * WIDTH;
            left[step] = a_line.read<WIDTH>(a, position);
            if (BINARY) right[step] = b_line.read<WIDTH>(b, position);
        }
        UNROLL for (int step = 0; step < STEPS; ++step) left[step] = compute(left[step], right[step]);
        UNROLL for (int step = 0; step < STEPS; ++step)
            if (slot + step * WORKGROUP_SIZE < slots) store(c + (slot + step * WORKGROUP_SIZE) * WIDTH, left[step]);
    }
    if (slot < count % WIDTH) {  // the elements after the last slot
        const Index position = slots * WIDTH + slot;
        store(c + position, compute(a_line.read<1>(a, position), BINARY ? b_line.read<1>(b, position) : Floats<1>{}));
    }
}
