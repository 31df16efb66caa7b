// One level of a reduction. Each of SETS sets has PARTS adjacent moments, which become MERGED: a team takes
// every MERGED-th run of TEAM parts. Follows elements.wgsl and moments.wgsl.

override SETS: u32;
override PARTS: u32;
override MERGED: u32;

@group(0) @binding(0) var<storage> parts: array<Moments>;
@group(0) @binding(1) var<storage, read_write> merged: array<Moments>;

@compute @workgroup_size(WORKGROUP_SIZE)
fn merge_parts(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let thread = thread_index(id, grid, WORKGROUP_SIZE);
    let owner = thread / (MERGED * TEAM);
    var total = Moments();
    if owner < SETS {
        for (var i = thread % (MERGED * TEAM); i < PARTS; i += MERGED * TEAM) {
            total = merge(total, parts[owner * PARTS + i]);
        }
    }
    total = merge_team(total, id.x % WORKGROUP_SIZE);
    if owner < SETS && thread % TEAM == 0u {
        merged[thread / TEAM] = total;
    }
}
