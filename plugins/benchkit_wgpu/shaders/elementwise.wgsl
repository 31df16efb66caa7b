// Add, Mul and Gelu. At each step a thread makes eight adjacent elements of the dense output, so it stores whole
// 16-byte vectors whatever the inputs' strides, and no two threads share a word. Adjacent threads take adjacent
// Eights. Follows elements.wgsl, strides.wgsl, operands.wgsl and gelu.wgsl.

const ADD = 0u;
const MUL = 1u;
const GELU_ERF = 2u;

const A = 0u;
const B = 1u;
const C = 2u;

override WORKGROUP_SIZE: u32;
override FUNCTION: u32;
override RANK: u32;
override LONG_RUNS: bool;  // the innermost axis has eight elements or more, so an Eight lies in at most two runs
override RAGGED: bool;  // the last Eight is not whole
override A_ACCESS: u32;
override B_ACCESS: u32;
override A_DTYPE: u32;
override B_DTYPE: u32;
override C_DTYPE: u32;

struct Job {
    table: Table,
    // The elements of the output that this dispatch makes.
    first: u32,
    end: u32,
    steps: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage> a: array<vec4u>;
@group(0) @binding(2) var<storage> b: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4u>;

fn vector(operand: u32, i: u32) -> vec4u {
    if operand == A {
        return a[i];
    }
    return b[i];
}

fn word(operand: u32, i: u32) -> u32 {
    if operand == A {
        return a[i / 4u][i % 4u];
    }
    return b[i / 4u][i % 4u];
}

fn load(operand: u32, dtype: u32, access: u32, i: u32) -> Eight {
    let start = origin(operand);
    let head = start + select(offset(operand, i, 0u, RANK), i, access == FLAT);
    if access == FLAT || access == WIDE {
        return load_wide(operand, dtype, head);
    }
    if access == SPLAT {
        return splat8(load_one(operand, dtype, head));
    }
    var low: vec4u;
    var high: vec4u;
    if LONG_RUNS {
        let pace = stride(operand, 0u);
        let left = length_of(0u) - i % length_of(0u);
        let next = start + offset(operand, i + left, 0u, RANK) - left * pace;
        low = select(vec4(next), vec4(head), LOW < vec4(left)) + LOW * pace;
        high = select(vec4(next), vec4(head), HIGH < vec4(left)) + HIGH * pace;
    } else {
        low = start + offsets(operand, i + LOW, 0u, RANK);
        high = start + offsets(operand, i + HIGH, 0u, RANK);
    }
    if RAGGED {
        low = select(vec4(head), low, i + LOW < vec4(job.end));
        high = select(vec4(head), high, i + HIGH < vec4(job.end));
    }
    return Eight(gather(operand, dtype, low), gather(operand, dtype, high));
}

fn compute(i: u32) -> Eight {
    let x = load(A, A_DTYPE, A_ACCESS, i);
    if FUNCTION == ADD || FUNCTION == MUL {
        let y = load(B, B_DTYPE, B_ACCESS, i);
        if FUNCTION == ADD {
            return x + y;
        }
        return times(x, y);
    }
    if FUNCTION == GELU_ERF {
        return Eight(gelu_erf(x[0]), gelu_erf(x[1]));
    }
    return Eight(gelu_tanh(x[0]), gelu_tanh(x[1]));
}

fn store(i: u32, exact: Eight) {
    let rounded = nearest8(C_DTYPE, exact);
    let first = pack8(C_DTYPE, rounded);
    let last = bitcast<vec4u>(rounded[1]);
    let at = vectors_of(C_DTYPE, (origin(C) + i) / 8u);
    if RAGGED && job.end - i < 8u {
        for (var k = 0u; k * per_word(C_DTYPE) < job.end - i; k++) {
            c[at.x + k / 4u][k % 4u] = select(last, first, k < 4u)[k % 4u];
        }
        return;
    }
    c[at.x] = first;
    if C_DTYPE == FLOAT32 {
        c[at.y] = last;
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn map(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let share = 8u * WORKGROUP_SIZE * job.steps;
    let start = job.first + (group.y * grid.x + group.x) * share;
    let end = min(start + share, job.end);
    for (var i = start + 8u * thread; i < end; i += 8u * WORKGROUP_SIZE) {
        store(i, compute(i));
    }
}
