// Softmax along the last axis of a dense float32 tensor, in two passes.
// `measure` gives each row a workgroup, which leaves the row's largest value and its sum of exponentials in scratch.
// `apply` gives each element a thread.
//
// /// benchkit
// op = "Softmax"
// requires = [
//   "dtypes.input == 'float32'",
//   "attrs.axis == -1 || attrs.axis == rank(shapes.input) - 1",
//   "1024 % WORKGROUP_SIZE == 0",  # the tree below halves it
// ]
// tunables = { WORKGROUP_SIZE = [64, 256] }
// values = { count = "numel(shapes.input)", columns = "shapes.input[-1]", rows = "count // max(columns, 1)" }
// aliases = { x = "input", y = "output" }
// scratch = { stats = "8 * rows" }
//
// [[pass]]
// entry = "measure"
// groups = "rows"
//
// [[pass]]
// entry = "apply"
// groups = "ceilDiv(count, WORKGROUP_SIZE)"
// ///

struct Sizes {
    count: u32,
    columns: u32,
}

override WORKGROUP_SIZE: u32;

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> stats: array<vec2f>;
@group(1) @binding(0) var<uniform> sizes: Sizes;

var<workgroup> parts: array<vec2f, WORKGROUP_SIZE>;

// A pair is a largest value, and a sum of exponentials taken from it.
fn merge(a: vec2f, b: vec2f) -> vec2f {
    let top = max(a.x, b.x);
    return vec2f(top, a.y * exp(a.x - top) + b.y * exp(b.x - top));
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn measure(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    var own = vec2f(-3.4e38, 0);
    for (var column = lane; column < sizes.columns; column += WORKGROUP_SIZE) {
        own = merge(own, vec2f(x[row.x * sizes.columns + column], 1));
    }
    parts[lane] = own;
    for (var step = WORKGROUP_SIZE / 2; step > 0; step /= 2) {
        workgroupBarrier();
        if lane < step {
            parts[lane] = merge(parts[lane], parts[lane + step]);
        }
    }
    if lane == 0 {
        stats[row.x] = parts[0];
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn apply(@builtin(global_invocation_id) id: vec3u) {
    if id.x < sizes.count {
        let row = stats[id.x / sizes.columns];
        y[id.x] = exp(x[id.x] - row.x) / row.y;
    }
}
