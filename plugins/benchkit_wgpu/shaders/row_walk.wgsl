// Where a row's values lie, and how they are read. A row is walked in Eights, whose shape suits the output:
//   ALIGNED    eight adjacent elements of a row whose length is a multiple of 8
//   RAGGED     an aligned eight of the output, so the first and last also hold some of the neighbouring rows
//   PAIRED     four places of two rows that share their 16-bit words (Softmax, but not on the last axis)
//   SCATTERED  eight places of a row that is not contiguous
// The table has ALONG axes within a row, and then ACROSS axes from row to row.
// Follows elements.wgsl, strides.wgsl and operands.wgsl.

const ALIGNED = 0u;
const RAGGED = 1u;
const PAIRED = 2u;

const X = 0u;
const SKIP = 1u;
const BIAS = 2u;
const GAMMA = 3u;
const BETA = 4u;
const Y = 5u;  // and the sum, which is laid out alike

override WALK: u32;
override ALONG: u32;
override ACROSS: u32;
override WANT_SUM: bool;
override X_ACCESS: u32;
override SKIP_ACCESS: u32;
override BIAS_ACCESS: u32;
override GAMMA_ACCESS: u32;
override BETA_ACCESS: u32;
override X_DTYPE: u32;
override SKIP_DTYPE: u32;
override BIAS_DTYPE: u32;
override GAMMA_DTYPE: u32;
override BETA_DTYPE: u32;
override Y_DTYPE: u32;

struct Job {
    table: Table,
    first_row: u32,
    sets: u32,  // rows, or pairs of them, in this dispatch
    length: u32,
    eights: u32,
    parts: u32,
    first_statistic: u32,  // the row at which the bindings of mean and rstd start
    epsilon: f32,
}

@group(0) @binding(0) var<uniform> job: Job;
// X stands in for those that are absent.
@group(0) @binding(1) var<storage> x: array<vec4u>;
@group(0) @binding(2) var<storage> skip: array<vec4u>;
@group(0) @binding(3) var<storage> bias: array<vec4u>;
@group(0) @binding(4) var<storage> gamma: array<vec4u>;
@group(0) @binding(5) var<storage> beta: array<vec4u>;

// Where this thread's row starts in each operand.
var<private> starts: array<u32, 6>;

fn vector(operand: u32, i: u32) -> vec4u {
    switch operand {
        case X: { return x[i]; }
        case SKIP: { return skip[i]; }
        case BIAS: { return bias[i]; }
        case GAMMA: { return gamma[i]; }
        default: { return beta[i]; }
    }
}

fn word(operand: u32, i: u32) -> u32 {
    switch operand {
        case X: { return x[i / 4u][i % 4u]; }
        case SKIP: { return skip[i / 4u][i % 4u]; }
        case BIAS: { return bias[i / 4u][i % 4u]; }
        case GAMMA: { return gamma[i / 4u][i % 4u]; }
        default: { return beta[i / 4u][i % 4u]; }
    }
}

fn start_of(operand: u32, row: u32) -> u32 {
    return origin(operand) + offset(operand, row, ALONG, ACROSS);
}

fn enter(row: u32) {
    starts = array(
        start_of(X, row), start_of(SKIP, row), start_of(BIAS, row),
        start_of(GAMMA, row), start_of(BETA, row), start_of(Y, row),
    );
}

// Positions in the row of some lanes of Eight e. One before the row's start wraps round.
fn positions(e: u32, lanes: vec4u) -> vec4u {
    if WALK == PAIRED {
        return 4u * e + lanes / 2u;
    }
    return 8u * e + lanes - select(0u, starts[Y] % 8u, WALK == RAGGED);
}

fn inside(e: u32, lanes: vec4u) -> vec4<bool> {
    return select(positions(e, lanes) < vec4(job.length), vec4(true), WALK == ALIGNED);
}

// Puts `outside` in the lanes that are not the row's.
fn masked(v: Eight, e: u32, outside: f32) -> Eight {
    return Eight(select(vec4(outside), v[0], inside(e, LOW)), select(vec4(outside), v[1], inside(e, HIGH)));
}

// Lanes that are not the row's get its first element.
fn places(operand: u32, e: u32, lanes: vec4u) -> vec4u {
    let along = offsets(operand, select(vec4u(), positions(e, lanes), inside(e, lanes)), 0u, ALONG);
    return starts[operand] + along + lanes % 2u * select(0u, stride(operand, ALONG), WALK == PAIRED);
}

fn flat_place(operand: u32, e: u32) -> u32 {
    return starts[operand] + positions(e, LOW).x;
}

fn load(operand: u32, dtype: u32, access: u32, e: u32) -> Eight {
    let low = places(operand, e, LOW);
    if access == FLAT || access == WIDE {
        return load_wide(operand, dtype, select(low.x, flat_place(operand, e), access == FLAT));
    }
    if access == SPLAT {
        return splat8(load_one(operand, dtype, low.x));
    }
    let high = places(operand, e, HIGH);
    if access == PAIRS && operand == X {
        return unpack8(dtype, words(X, vec4(low.xz, high.xz) / 2u), vec4u());
    }
    return Eight(gather(operand, dtype, low), gather(operand, dtype, high));
}
