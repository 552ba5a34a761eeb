// The files of this folder make one module, after the constants of kernels.h.

override VARIANT: u32 = PLAIN;
override ACTIVATION: u32 = IDENTITY;
override DETOURS: u32 = 0u;

// kernel_arguments in kernels.h. Pairs are (row, column), or (vertical, horizontal).
struct Arguments {
    // A binding starts at a multiple of the adapter's alignment, and its operand so many words on.
    output: i32, a: i32, b: i32, bias: i32, addend: i32, table: i32,
    count: i32, // of elements, rows or tiles: whichever the kernel hands out
    step: i32,
    rank: i32, // how many of `axes` lead to an element, a row or a matrix
    inner_rank: i32, // how many more lead along a row
    length: i32, // of a row
    flags: u32,
    alpha: f32, beta: f32,
    parameters: vec2f, // of the activation
    m: i32, n: i32, k: i32,
    words: i32, // in an integer
    a_strides: vec2i, b_strides: vec2i, bias_strides: vec2i,
    input_size: vec2i, output_size: vec2i, kernel: vec2i, stride: vec2i, dilation: vec2i,
    pad_begin: vec2i, pad_end: vec2i,
    axes: array<vec4i, MOST_AXES>, // a size and three strides each, the innermost first
}

// All are writable: several may lie in one buffer, which WebGPU cannot use in two ways at once.
@group(0) @binding(0) var<storage, read_write> output_words: array<u32>;
@group(0) @binding(1) var<storage, read_write> a_words: array<u32>;
@group(0) @binding(2) var<storage, read_write> b_words: array<u32>;
@group(0) @binding(3) var<storage, read_write> bias_words: array<u32>;
@group(0) @binding(4) var<storage, read_write> addend_words: array<u32>;
@group(0) @binding(5) var<storage, read_write> table: array<f32>;
@group(0) @binding(6) var<storage, read_write> fault: array<atomic<u32>>;
@group(0) @binding(7) var<uniform> args: Arguments;

// The choice is among constants, so only one read is left of it in a pipeline.
fn read_word(port: u32, at: i32) -> u32 {
    let home = port - ((DETOURS >> (port * PORT_BITS)) & ((1u << PORT_BITS) - 1u));
    if home == PORT_OUTPUT { return output_words[at]; }
    if home == PORT_A { return a_words[at]; }
    if home == PORT_B { return b_words[at]; }
    if home == PORT_BIAS { return bias_words[at]; }
    return addend_words[at];
}

fn read_a(at: i32) -> f32 { return bitcast<f32>(read_word(PORT_A, args.a + at)); }
fn read_b(at: i32) -> f32 { return bitcast<f32>(read_word(PORT_B, args.b + at)); }
fn read_bias(at: i32) -> f32 { return bitcast<f32>(read_word(PORT_BIAS, args.bias + at)); }
fn read_addend(at: i32) -> f32 { return bitcast<f32>(read_word(PORT_ADDEND, args.addend + at)); }
fn write(at: i32, value: f32) { output_words[args.output + at] = bitcast<u32>(value); }
fn has(flag: u32) -> bool { return ((args.flags >> flag) & 1u) != 0u; }

// The table has a factor and a term for each channel of a batch normalisation.
fn normalize_channel(value: f32, channel: i32) -> f32 {
    return value * table[args.table + 2 * channel] + table[args.table + 2 * channel + 1];
}

// One dimension of a grid may be as short as 65,535 workgroups, so a launch fills two.
fn group_number(id: vec3u, grid: vec3u) -> i32 { return i32(id.y * grid.x + id.x); }
fn thread_number(id: vec3u, grid: vec3u) -> i32 {
    return i32(id.y * grid.x * u32(GROUP_SIZE) + id.x);
}

// The three offsets of the element with this number, along `count` axes from `first`.
fn walk(number: i32, first: i32, count: i32) -> vec3i {
    var rest = number;
    var offsets = vec3i();
    for (var i = first; i < first + count - 1; i++) {
        let axis = args.axes[i];
        let next = rest / axis.x;
        offsets += (rest - next * axis.x) * axis.yzw;
        rest = next;
    }
    return offsets + rest * args.axes[first + count - 1].yzw;
}
