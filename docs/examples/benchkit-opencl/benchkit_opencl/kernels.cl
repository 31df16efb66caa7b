// Add, and the copies for the roof. One work-item makes one element of a dense output.
//
// HALF: the tensors are float16. vload_half and vstore_half need no extension.
// RANK: the rows of `axes`, each (extent, A's stride, B's stride). 0 if both inputs lie as the output does.

#ifndef RANK
#define RANK 0
#endif

#if HALF
typedef half element;
#define LOAD(p, i) vload_half(i, p)
#define STORE(p, i, x) vstore_half(x, i, p)
#else
typedef float element;
#define LOAD(p, i) p[i]
#define STORE(p, i, x) p[i] = (x)
#endif

kernel void add(global const element *a, global const element *b, global element *c,
                global const ulong *axes, ulong count) {
    const ulong i = get_global_id(0);
    if (i >= count) return;
    ulong at_a = RANK ? 0 : i, at_b = at_a, rest = i;
    for (int axis = RANK - 1; axis >= 0; axis--) {
        const ulong3 row = vload3(axis, axes);
        at_a += rest % row.x * row.y;
        at_b += rest % row.x * row.z;
        rest /= row.x;
    }
    STORE(c, i, LOAD(a, at_a) + LOAD(b, at_b));
}

// Which width is faster depends on the device, and the roof is the better one.
kernel void copy1(global const uint *src, global uint *dst, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) dst[i] = src[i];
}

kernel void copy4(global const uint4 *src, global uint4 *dst, ulong count) {
    const ulong i = get_global_id(0);
    if (i < count) dst[i] = src[i];
}
