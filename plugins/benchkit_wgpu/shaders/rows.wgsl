// The row-wise ops. A team of threads takes a row, and its members take the row's Eights in turn.
//   hold            keeps HELD Eights for each thread in registers, so the row is read once
//   whole           reads the row, and then again from the cache
//   measure, apply  a long row has several teams. Each leaves a summary, and then each merges them all.
// Follows row_walk.wgsl, a row_store file, row_norm.wgsl or row_softmax.wgsl, and team.wgsl.

override HELD: u32;

@group(0) @binding(10) var<storage, read_write> parts: array<Summary>;

struct Share {
    thread: u32,  // in the workgroup
    row: u32,
    first_part: u32,  // of the row, in `parts`
    part: u32,
    member: u32,
    // The thread's Eights. Spare threads have none, but stay for the barriers.
    first: u32,
    end: u32,
}

fn take_share(id: vec3u, grid: vec3u, split: bool) -> Share {
    let thread = id.x % WORKGROUP_SIZE;
    let earlier = (thread_index(id, grid, WORKGROUP_SIZE) - thread) / TEAM;
    let team = earlier + select(thread % PITCH, thread / TEAM, PITCH == 1u);
    let member = thread / PITCH % TEAM;
    let teams = select(1u, job.parts, split);
    let part = select(0u, team / job.sets, split);
    let index = team - part * job.sets;
    let row = job.first_row + index * select(1u, 2u, WALK == PAIRED);
    let share = select(job.eights, (job.eights + teams * TEAM - 1u) / (teams * TEAM) * TEAM, split);
    let end = select(0u, min((part + 1u) * share, job.eights), team < job.sets * teams);
    enter(row);
    return Share(thread, row, index * teams, part, member, part * share + member, end);
}

fn leads(share: Share) -> bool {
    return share.first == 0u && share.end > 0u;
}

fn measure_team(share: Share) -> Summary {
    var total = NOTHING;
    for (var e = share.first; e < share.end; e += TEAM) {
        total = absorb(total, values(e), e);
    }
    return merge_team(total, share.thread);
}

fn finish(share: Share, total: Summary) {
    let row = conclude(total, share.row, leads(share));
    for (var e = share.first; e < share.end; e += TEAM) {
        emit(values(e), e, row);
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn hold(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let share = take_share(id, grid, false);
    var held: array<Eight, 8>;
    var total = NOTHING;
    for (var k = 0u; k < HELD; k++) {
        let e = share.first + k * TEAM;
        if e < share.end {
            held[k] = values(e);
            total = absorb(total, held[k], e);
        }
    }
    let row = conclude(merge_team(total, share.thread), share.row, leads(share));
    for (var k = 0u; k < HELD; k++) {
        let e = share.first + k * TEAM;
        if e < share.end {
            emit(held[k], e, row);
        }
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn whole(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let share = take_share(id, grid, false);
    finish(share, measure_team(share));
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn measure(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let share = take_share(id, grid, true);
    let part = measure_team(share);
    if share.member == 0u && share.part < job.parts {
        parts[share.first_part + share.part] = part;
    }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn apply(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let share = take_share(id, grid, true);
    var total = NOTHING;
    for (var i = share.member; i < job.parts; i += TEAM) {
        total = merge(total, parts[share.first_part + i]);
    }
    finish(share, merge_team(total, share.thread));
}
