// Mean and variance that stay accurate at any mean: parts hold centred sums and are merged by Chan's formula.
// A team is TEAM adjacent threads of a workgroup, a power of two, that reduce one set of values together.

override WORKGROUP_SIZE: u32;
override TEAM: u32 = 1u;

// x: how many values; y: their mean; z: the sum of their squared distances from it.
alias Moments = vec3f;

var<workgroup> team_moments: array<Moments, WORKGROUP_SIZE>;

fn merge(a: Moments, b: Moments) -> Moments {
    let count = a.x + b.x;
    let delta = b.y - a.y;
    let shift = delta * (b.x / max(count, 1.0));
    return Moments(count, a.y + shift, a.z + b.z + shift * a.x * delta);
}

// Gives every thread its team's total. The whole workgroup must call it.
fn merge_team(own: Moments, thread: u32) -> Moments {
    if TEAM == 1u {
        return own;
    }
    let member = thread % TEAM;
    var total = own;
    team_moments[thread] = total;
    for (var reach = TEAM / 2u; reach > 0u; reach /= 2u) {
        workgroupBarrier();
        if member < reach {
            total = merge(total, team_moments[thread + reach]);
            team_moments[thread] = total;
        }
    }
    workgroupBarrier();
    return team_moments[thread - member];
}

fn rstd(m: Moments, epsilon: f32) -> f32 {
    return inverseSqrt(m.z / m.x + epsilon);
}
