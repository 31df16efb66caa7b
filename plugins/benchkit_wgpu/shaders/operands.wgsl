// Reads eight values of an operand, in the widest loads that its layout allows. The shader that follows defines
// `vector(operand, i)` and `word(operand, i)`. Operands, types and kinds of access are constants, and fold away.

const ABSENT = 0u;
const FLAT = 1u;  // laid out like the output: 16-byte loads, and no division
const WIDE = 2u;  // aligned dense runs under any outer strides: 16-byte loads
const SPLAT = 3u;  // one value for all eight
const GATHER = 4u;  // eight loads
const PAIRS = 5u;  // four whole words of a 16-bit type

const LOW = vec4(0u, 1u, 2u, 3u);
const HIGH = vec4(4u, 5u, 6u, 7u);

fn load_wide(operand: u32, dtype: u32, place: u32) -> Eight {
    let at = vectors_of(dtype, place / 8u);
    return unpack8(dtype, vector(operand, at.x), vector(operand, at.y));
}

fn load_one(operand: u32, dtype: u32, place: u32) -> f32 {
    return widen(dtype, vec4(word(operand, place / per_word(dtype))), vec4(place)).x;
}

fn words(operand: u32, at: vec4u) -> vec4u {
    return vec4(word(operand, at.x), word(operand, at.y), word(operand, at.z), word(operand, at.w));
}

fn gather(operand: u32, dtype: u32, places: vec4u) -> vec4f {
    return widen(dtype, words(operand, places / per_word(dtype)), places);
}

// The element at each place, given its word. Choosing the half first saves converting the other.
fn widen(dtype: u32, held: vec4u, places: vec4u) -> vec4f {
    if dtype == FLOAT32 {
        return bitcast<vec4f>(held);
    }
    let top = select(held << vec4(16u), held, (places & vec4(1u)) == vec4(1u));
    return vec4(unpack2(dtype, top.x).y, unpack2(dtype, top.y).y, unpack2(dtype, top.z).y, unpack2(dtype, top.w).y);
}
