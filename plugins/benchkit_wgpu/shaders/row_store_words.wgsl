// Stores an Eight that is not ALIGNED, a word at a time. Where two rows share a word and have different teams,
// each changes its own half by atomics. Follows row_walk.wgsl.

@group(0) @binding(6) var<storage, read_write> y: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read_write> s: array<atomic<u32>>;

fn put(to_sum: bool, i: u32, value: u32) {
    if to_sum {
        atomicStore(&s[i], value);
    } else {
        atomicStore(&y[i], value);
    }
}

fn put4(to_sum: bool, at: vec4u, values: vec4u) {
    put(to_sum, at.x, values.x);
    put(to_sum, at.y, values.y);
    put(to_sum, at.z, values.z);
    put(to_sum, at.w, values.w);
}

fn put_element(to_sum: bool, place: u32, value: f32) {
    let bits = pack2(Y_DTYPE, vec2(value));
    let mask = 0xffffu << (place % 2u * 16u);
    if Y_DTYPE == FLOAT32 {
        put(to_sum, place, bits);
    } else if to_sum {
        atomicAnd(&s[place / 2u], ~mask);
        atomicOr(&s[place / 2u], bits & mask);
    } else {
        atomicAnd(&y[place / 2u], ~mask);
        atomicOr(&y[place / 2u], bits & mask);
    }
}

fn store(to_sum: bool, e: u32, exact: Eight) {
    let rounded = nearest8(Y_DTYPE, exact);
    let low = places(Y, e, LOW);
    let high = places(Y, e, HIGH);
    let whole_words = Y_DTYPE == FLOAT32 || WALK == RAGGED || WALK == PAIRED;
    if whole_words && all(inside(e, LOW) & inside(e, HIGH)) {
        put4(to_sum, select(vec4(low.xz, high.xz) / 2u, low, Y_DTYPE == FLOAT32), pack8(Y_DTYPE, rounded));
        if Y_DTYPE == FLOAT32 {
            put4(to_sum, high, bitcast<vec4u>(rounded[1]));
        }
        return;
    }
    // Lanes count from the first that is the row's. Only a RAGGED row's first Eight has any before it.
    let before = select(0u, starts[Y] % 8u, WALK == RAGGED && e == 0u);
    for (var lane = before; lane < 8u && inside(e, vec4(lane)).x; lane++) {
        put_element(to_sum, places(Y, e, vec4(lane)).x, select(rounded[1], rounded[0], lane < 4u)[lane % 4u]);
    }
}
