// The arithmetic of Softmax, for rows.wgsl: a running maximum, and a sum of powers that is rescaled when it rises.
// The maximum starts finite, so −inf less it is never NaN. Follows row_load.wgsl and a row_store file.

// xy: the maximum; zw: the sum of exp(value − maximum). Each is for the two rows of a pair, or twice for one row.
alias Summary = vec4f;

const LOWEST = -0x1.fffffep127f;
const LOG2_E = 1.442695041;
const NOTHING = Summary(LOWEST, LOWEST, 0.0, 0.0);

// For one row, saying that the two are equal lets the compiler drop the second.
fn both(pair: vec2f) -> vec2f {
    return select(pair.xx, pair, WALK == PAIRED);
}

fn rescaled(part: Summary, top: vec2f) -> vec2f {
    // An empty part's top is so low that the product would overflow, which WGSL leaves undefined.
    return part.zw * exp2(max(part.xy - top, vec2(-200.0)) * LOG2_E);
}

fn powers(v: Eight, top: vec2f) -> Eight {
    return Eight(exp2((v[0] - top.xyxy) * LOG2_E), exp2((v[1] - top.xyxy) * LOG2_E));
}

fn merge(a: Summary, b: Summary) -> Summary {
    let top = both(max(a.xy, b.xy));
    return Summary(top, both(rescaled(a, top) + rescaled(b, top)));
}

fn values(e: u32) -> Eight {
    return load_x(e);
}

fn absorb(total: Summary, v: Eight, e: u32) -> Summary {
    let own = masked(v, e, LOWEST);
    let four = max(own[0], own[1]);
    let two = max(four.xy, four.zw);
    let top = both(max(total.xy, select(max(two, two.yx), two, WALK == PAIRED)));
    let terms = masked(powers(v, top), e, 0.0);
    let sums = (terms[0].xy + terms[0].zw) + (terms[1].xy + terms[1].zw);
    return Summary(top, both(rescaled(total, top) + select(sums + sums.yx, sums, WALK == PAIRED)));
}

// The maximum, and the reciprocal of the sum.
fn conclude(total: Summary, row: u32, leader: bool) -> vec4f {
    return vec4(both(total.xy), both(1.0 / total.zw));
}

fn emit(v: Eight, e: u32, row: vec4f) {
    store(false, e, times(powers(v, row.xy), Eight(row.zwzw, row.zwzw)));
}
