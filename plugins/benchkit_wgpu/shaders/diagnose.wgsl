// Triples eight float16 values in place: the least that shows that an adapter can run the kernels.
// Follows elements.wgsl.

@group(0) @binding(0) var<storage, read_write> data: vec4u;

@compute @workgroup_size(1)
fn triple() {
    data = pack8(FLOAT16, nearest8(FLOAT16, 3.0 * unpack8(FLOAT16, data, data)));
}
