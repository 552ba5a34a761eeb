// output[m,n] = a[m,k] b[k,n] for each of a batch. The batch's strides are those of a, of b, and
// of the channel that the first row is.
//
// A convolution is WINDOWED: a holds the filters of a group, and b is the image, read as if each
// column were the window of one pixel.

fn window_corner(pixel: i32) -> vec2i {
    return vec2i(pixel / args.output_size.y, pixel % args.output_size.y) * args.stride -
           args.pad_begin;
}

fn is_in_image(at: vec2i) -> bool { return all(at >= vec2i()) && all(at < args.input_size); }

fn read_pixel(image: i32, channel: i32, at: vec2i) -> f32 {
    if !is_in_image(at) { return 0.0; }
    return read_b(image + (channel * args.input_size.x + at.x) * args.input_size.y + at.y);
}

fn finish(sum: f32, matrix: i32, first_channel: i32, row: i32, column: i32) {
    let element = (matrix * args.m + row) * args.n + column;
    let channel = first_channel + row;
    var value = args.alpha * sum;
    if has(HAS_BIAS) {
        value += args.beta * read_bias(dot(vec2i(channel, column), args.bias_strides));
    }
    if has(HAS_TABLE) { value = normalize_channel(value, channel); }
    if has(HAS_ADDEND) { value += read_addend(element); }
    write(element, activate(value));
}

// Each thread sums a square of 4 by 4. For every TILE_DEPTH terms, it fetches 4 rows of one term
// of a and 4 columns of one term of b, for the whole workgroup.
const SIDE = TILE_SIZE / 4;
const_assert SIDE == TILE_DEPTH;
const PITCH = SIDE + 1; // keeps the writes to a_tile apart in the banks of workgroup memory
var<workgroup> a_tile: array<vec4f, TILE_DEPTH * PITCH>;
var<workgroup> b_tile: array<vec4f, TILE_DEPTH * SIDE>;

fn fetch_a(rows: vec4i, term: i32) -> vec4f {
    if term >= args.k { return vec4f(); }
    let at = rows + term * args.a_strides.y;
    return vec4f(read_a(at.x), read_a(at.y), read_a(at.z), read_a(at.w));
}

fn fetch_b(columns: vec4i, term: i32) -> vec4f {
    if term >= args.k { return vec4f(); }
    let at = columns + term * args.b_strides.x;
    return vec4f(read_b(at.x), read_b(at.y), read_b(at.z), read_b(at.w));
}

fn fetch_windows(image: i32, corners: array<vec2i, 4>, term: i32) -> vec4f {
    if term >= args.k { return vec4f(); }
    let line = term / args.kernel.y;
    let channel = line / args.kernel.x;
    let tap = vec2i(line - channel * args.kernel.x, term - line * args.kernel.y) * args.dilation;
    return vec4f(read_pixel(image, channel, corners[0] + tap),
                 read_pixel(image, channel, corners[1] + tap),
                 read_pixel(image, channel, corners[2] + tap),
                 read_pixel(image, channel, corners[3] + tap));
}

@compute @workgroup_size(SIDE, SIDE)
fn tiled_product(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
                 @builtin(local_invocation_id) thread: vec3u) {
    let tile = group_number(id, grid);
    if tile >= args.count { return; }
    let tiles = (vec2i(args.m, args.n) + TILE_SIZE - 1) / TILE_SIZE;
    let matrix = tile / (tiles.x * tiles.y);
    let origins = walk(matrix, 0, args.rank);
    let x = i32(thread.x);
    let y = i32(thread.y);
    let row = tile / tiles.y % tiles.x * TILE_SIZE + 4 * y;
    let column = tile % tiles.y * TILE_SIZE + 4 * x;

    // Past an edge, a thread repeats the last row or column, and writes nothing of it.
    let rows = origins.x + min(row + vec4i(0, 1, 2, 3), vec4i(args.m - 1)) * args.a_strides.x;
    let pixels = min(column + vec4i(0, 1, 2, 3), vec4i(args.n - 1));
    let columns = origins.y + pixels * args.b_strides.y;
    let corners = array(window_corner(pixels.x), window_corner(pixels.y), window_corner(pixels.z),
                        window_corner(pixels.w));
    var sums = mat4x4f();
    for (var first = 0; first < args.k; first += TILE_DEPTH) {
        a_tile[x * PITCH + y] = fetch_a(rows, first + x);
        if VARIANT == WINDOWED {
            b_tile[y * SIDE + x] = fetch_windows(origins.y, corners, first + y);
        } else {
            b_tile[y * SIDE + x] = fetch_b(columns, first + y);
        }
        workgroupBarrier();
        for (var term = 0; term < TILE_DEPTH; term++) {
            let a = a_tile[term * PITCH + y];
            let b = b_tile[term * SIDE + x];
            sums += mat4x4f(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
    }
    let squares = sums;
    for (var i = 0; i < min(4, args.m - row); i++) {
        for (var j = 0; j < min(4, args.n - column); j++) {
            finish(squares[i][j], matrix, origins.z, row + i, column + j);
        }
    }
}

fn sum_window(filter_start: i32, image: i32, pixel: i32) -> f32 {
    let corner = window_corner(pixel);
    var sum = 0.0;
    var term = 0;
    for (var channel = 0; term < args.k; channel++) {
        for (var y = 0; y < args.kernel.x; y++) {
            for (var x = 0; x < args.kernel.y; x++) {
                let at = corner + vec2i(y, x) * args.dilation;
                sum += read_a(filter_start + term) * read_pixel(image, channel, at);
                term++;
            }
        }
    }
    return sum;
}

// A thread for each element, where a tile would be nearly empty: a depthwise convolution, or a
// product with a vector.
@compute @workgroup_size(GROUP_SIZE)
fn thin_product(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let element = thread_number(id, grid);
    if element >= args.count { return; }
    let matrix = element / (args.m * args.n);
    let row = element / args.n % args.m;
    let column = element % args.n;
    let origins = walk(matrix, 0, args.rank);
    let a = origins.x + row * args.a_strides.x;
    var sum = 0.0;
    if VARIANT == WINDOWED {
        sum = sum_window(a, origins.y, column);
    } else {
        let b = origins.y + column * args.b_strides.y;
        for (var term = 0; term < args.k; term++) {
            sum += read_a(a + term * args.a_strides.y) * read_b(b + term * args.b_strides.x);
        }
    }
    finish(sum, matrix, origins.z, row, column);
}
