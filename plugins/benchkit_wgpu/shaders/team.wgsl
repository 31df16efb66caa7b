// A team is TEAM threads of a workgroup, a power of two, that reduce one set of values through a tree in
// workgroup memory. Follows a file that defines `Summary` and `merge`.

override WORKGROUP_SIZE: u32;
override TEAM: u32 = 1u;
override PITCH: u32 = 1u;  // from one member to the next: 1, or WORKGROUP_SIZE / TEAM if the teams interleave

var<workgroup> team_summaries: array<Summary, WORKGROUP_SIZE>;

// Gives every thread its team's total. The whole workgroup must call it.
fn merge_team(own: Summary, thread: u32) -> Summary {
    if TEAM == 1u {
        return own;
    }
    let member = thread / PITCH % TEAM;
    var total = own;
    team_summaries[thread] = total;
    for (var reach = TEAM / 2u; reach > 0u; reach /= 2u) {
        workgroupBarrier();
        if member < reach {
            total = merge(total, team_summaries[thread + reach * PITCH]);
            team_summaries[thread] = total;
        }
    }
    workgroupBarrier();
    return team_summaries[thread - member * PITCH];
}
