// How threads share out rows, for both row_norm.cu and row_softmax.cu.
// A slot is WIDTH adjacent elements: of one row, or with ACROSS one element of each of WIDTH adjacent rows. The rows
// of a slot are a bundle. TEAM threads take STEPS slots of a bundle each, and where the registers cannot hold it
// (SPLIT), several blocks take a part each. SPAN adjacent threads work on adjacent bundles, so that accesses are
// coalesced when it is the rows, and not a row's elements, that are neighbours in memory.
#pragma once
#include "operands.cuh"
#include "reduce.cuh"

// RESIDENT blocks must fit on a multiprocessor, which limits how far ahead the compiler loads.
#define KERNEL __global__ void __launch_bounds__(BLOCK, RESIDENT)

constexpr int ROWS = ACROSS ? WIDTH : 1;  // in a bundle

using Element = TypeOf<DTYPE>::Type;
using Vector = Floats<WIDTH>;

struct Sizes {
    Index bundles, slots;
    Divisor parts;
};

struct Walk {
    Index row, part, slot, last;
    int steps;  // that lie inside the row
    bool first;  // of the threads that work on this bundle in this block

    INLINE Walk(const Sizes& sizes, unsigned block) {
        const Index band = SPLIT ? sizes.parts.quotient(block) : block;
        const Index bundle = band * (BLOCK / TEAM) + threadIdx.x / (TEAM * SPAN) * SPAN + threadIdx.x % SPAN;
        const int member = threadIdx.x / SPAN % TEAM;
        row = min(bundle, sizes.bundles - 1) * ROWS;
        part = SPLIT ? block - band * sizes.parts.value : 0;
        slot = part * (TEAM * STEPS) + member;
        last = sizes.slots - 1;
        steps = bundle < sizes.bundles && slot <= last ? min((last - slot) / TEAM + 1, (Index)STEPS) : 0;
        first = bundle < sizes.bundles && member == 0;
    }

    // A step past the end reads the last slot, in vain: behind a branch, each load would wait for the one before.
    INLINE Index element(int step) const { return min(slot + step * TEAM, last) * (WIDTH / ROWS); }
};

// A tensor's axes: `line` are those that a slot runs along, and `other` are the rest.
template <int OTHER_RANK, int RANK, int PIECE, int RUN> struct Operand {
    Axes<OTHER_RANK> other;
    Line<RANK, PIECE, RUN> line;

    template <class T> INLINE Vector read(const T* tensor, const Walk& walk, int step) const {
        const Index element = walk.element(step);
        const T* start = tensor + other.offset(ACROSS ? element : walk.row);
        return line.template read<WIDTH>(start, ACROSS ? walk.row : element);
    }

    // Outputs are dense, and WIDTH is chosen so that a slot of them is one access. Returns the values as rounded.
    template <class T> INLINE Vector write(T* tensor, const Walk& walk, int step, const Vector& values) const {
        // Not the clamped element of the read, which would be kept in a register for each step.
        const Index element = (walk.slot + step * TEAM) * (WIDTH / ROWS);
        const Index offset = other.offset(ACROSS ? element : walk.row) + line.offset(ACROSS ? walk.row : element);
        return store(tensor + offset, values);
    }
};
