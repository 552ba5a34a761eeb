// A thread for each element of the output.

// The strides are those of a, and of b or the channels.
@compute @workgroup_size(GROUP_SIZE)
fn map(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let element = thread_number(id, grid);
    if element >= args.count { return; }
    let at = walk(element, 0, args.rank);
    var value = read_a(at.x);
    if VARIANT == AFFINE {
        value = normalize_channel(value, at.y);
    } else if VARIANT != PLAIN {
        value = combine(VARIANT, value, read_b(at.y));
    }
    write(element, activate(value));
}

// An int32 or int64 of b, as the low and the high word of an int64.
fn read_integer(at: i32) -> vec2u {
    let first = args.b + at * args.words;
    let low = read_word(PORT_B, first);
    let sign_word = bitcast<u32>(bitcast<i32>(low) >> 31u);
    let last = read_word(PORT_B, first + args.words - 1);
    return vec2u(low, select(sign_word, last, args.words == 2));
}

// Integers to floats.
@compute @workgroup_size(GROUP_SIZE)
fn widen(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let element = thread_number(id, grid);
    if element >= args.count { return; }
    let given = read_integer(element);
    let is_negative = given.y >= 0x80000000u;
    let size = select(given, vec2u(~given.x + 1u, ~given.y + u32(given.x == 0u)), is_negative);
    var value = f32(size.x);
    if size.y != 0u {
        // The leading 32 bits. The last also stands for all the rest, so that it rounds only once.
        let zeros = countLeadingZeros(size.y);
        let leading = (size.y << zeros) | ((size.x >> 1u) >> (31u - zeros));
        value = ldexp(f32(leading | u32((size.x << zeros) != 0u)), 32 - i32(zeros));
    }
    write(element, select(value, -value, is_negative));
}

// A thread for each word. The strides are those of a and of the output; k and n are their origins.
@compute @workgroup_size(GROUP_SIZE)
fn rearrange(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let word = thread_number(id, grid);
    if word >= args.count { return; }
    let at = walk(word, 0, args.rank);
    output_words[args.output + args.n + at.y] = read_word(PORT_A, args.a + args.k + at.x);
}

// A thread for each word. a is [any, length, n] in words, and b holds m indices.
@compute @workgroup_size(GROUP_SIZE)
fn gather(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let word = thread_number(id, grid);
    if word >= args.count { return; }
    let slice = word / args.n;
    let given = read_integer(slice % args.m);
    let low = bitcast<i32>(given.x);
    if bitcast<i32>(given.y) != (low >> 31u) || low < -args.length || low >= args.length {
        if atomicExchange(&fault[0], 1u) == 0u {
            atomicStore(&fault[1], u32(args.step));
            atomicStore(&fault[2], given.x);
            atomicStore(&fault[3], given.y);
        }
        return;
    }
    let row = slice / args.m * args.length + select(low, low + args.length, low < 0);
    output_words[args.output + word] = read_word(PORT_A, args.a + row * args.n + word % args.n);
}

// GREATEST starts from alpha.
@compute @workgroup_size(GROUP_SIZE)
fn pool(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let element = thread_number(id, grid);
    if element >= args.count { return; }
    let pixels = args.output_size.x * args.output_size.y;
    let plane = element / pixels * args.input_size.x * args.input_size.y;
    let corner = window_corner(element % pixels);
    var result = args.alpha;
    var counted = 0;
    for (var y = 0; y < args.kernel.x; y++) {
        for (var x = 0; x < args.kernel.y; x++) {
            let at = corner + vec2i(y, x) * args.dilation;
            if is_in_image(at) {
                result = combine(VARIANT, result, read_a(plane + at.x * args.input_size.y + at.y));
            }
            let is_in_padding = has(COUNTS_PADDING) && all(at < args.input_size + args.pad_end);
            counted += i32(is_in_image(at) || is_in_padding);
        }
    }
    write(element, select(result, divide(result, f32(counted)), VARIANT == MEAN));
}
