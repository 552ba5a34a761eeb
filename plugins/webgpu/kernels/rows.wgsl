// A workgroup for each row: the elements of a that differ only along the inner axes.

var<workgroup> shares: array<f32, GROUP_SIZE>;

// Combines the values of all threads, and gives each the result.
fn pool_shares(how: u32, thread: i32, share: f32) -> f32 {
    shares[thread] = share;
    for (var half = GROUP_SIZE / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if thread < half { shares[thread] = combine(how, shares[thread], shares[thread + half]); }
    }
    workgroupBarrier();
    let result = shares[0];
    workgroupBarrier();
    return result;
}

fn along_row(position: i32) -> i32 { return walk(position, args.rank, args.inner_rank).x; }

// It starts from alpha.
@compute @workgroup_size(GROUP_SIZE)
fn reduce(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
          @builtin(local_invocation_index) thread: u32) {
    let row = group_number(id, grid);
    if row >= args.count { return; }
    let start = walk(row, 0, args.rank).x;
    var share = args.alpha;
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        let value = read_a(start + along_row(i));
        share = combine(VARIANT, share, select(value, value * value, VARIANT == SQUARES));
    }
    let result = pool_shares(VARIANT, i32(thread), share);
    if thread == 0u {
        write(row, activate(select(result, divide(result, f32(args.length)), VARIANT == MEAN)));
    }
}

@compute @workgroup_size(GROUP_SIZE)
fn softmax(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
           @builtin(local_invocation_index) thread: u32) {
    let row = group_number(id, grid);
    if row >= args.count { return; }
    let start = walk(row, 0, args.rank).x;
    var peak = read_a(start);
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        peak = greatest(peak, read_a(start + along_row(i)));
    }
    peak = pool_shares(GREATEST, i32(thread), peak);
    var sum = 0.0;
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        sum += exp(read_a(start + along_row(i)) - peak);
    }
    sum = pool_shares(ADD, i32(thread), sum);
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        let at = start + along_row(i);
        let shifted = read_a(at) - peak;
        write(at, select(exp(shifted) / sum, shifted - log(sum), VARIANT == LOGARITHMS));
    }
}

// The rows are dense, b is the scale, and alpha is epsilon.
@compute @workgroup_size(GROUP_SIZE)
fn normalize_layer(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
                   @builtin(local_invocation_index) thread: u32) {
    let row = group_number(id, grid);
    if row >= args.count { return; }
    let start = row * args.length;
    var sum = 0.0;
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) { sum += read_a(start + i); }
    let mean = pool_shares(ADD, i32(thread), sum) / f32(args.length);
    var squares = 0.0;
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        let deviation = read_a(start + i) - mean;
        squares += deviation * deviation;
    }
    let spread = sqrt(pool_shares(ADD, i32(thread), squares) / f32(args.length) + args.alpha);
    for (var i = i32(thread); i < args.length; i += GROUP_SIZE) {
        var value = (read_a(start + i) - mean) / spread;
        if has(HAS_SCALE) { value *= read_b(i); }
        if has(HAS_BIAS) { value += read_bias(i); }
        write(start + i, value);
    }
}
