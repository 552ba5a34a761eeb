// Functions of numbers. WGSL leaves their results at 0, infinities and NaNs to the driver.

const INFINITY_BITS = 0x7f800000u;
const NAN_BITS = 0x7fc00000u;

fn is_nan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > INFINITY_BITS; }
fn least(a: f32, b: f32) -> f32 { return select(a, b, b < a || is_nan(b)); }
fn greatest(a: f32, b: f32) -> f32 { return select(a, b, b > a || is_nan(b)); }
fn clip(x: f32, low: f32, high: f32) -> f32 { return least(greatest(x, low), high); }

// A quotient may be 2.5 units in the last place off, which would make Floor(6 / 3) 1. Whole numbers
// below 2^24 multiply exactly, so among those a whole quotient can be proved.
fn divide(a: f32, b: f32) -> f32 {
    let quotient = a / b;
    let whole = round(quotient);
    return select(quotient, whole, abs(a) < 16777216.0 && b == trunc(b) && whole * b == a);
}

fn power(base: f32, exponent: f32) -> f32 {
    if exponent == 2.0 { return base * base; }
    if exponent == 0.0 || base == 1.0 { return 1.0; }
    let bits = bitcast<u32>(base) & 0x7fffffffu;
    let limit = select(0u, INFINITY_BITS, (bits == 0u) == (exponent < 0.0));
    let usual = bitcast<u32>(select(exp2(exponent * log2(abs(base))), 1.0, base == -1.0));
    let size = select(usual, limit, bits == 0u || bits == INFINITY_BITS);
    let is_odd = abs(exponent - 2.0 * trunc(exponent * 0.5)) == 1.0;
    let sign_bit = select(0u, bitcast<u32>(base) & 0x80000000u, is_odd);
    let is_complex = base < 0.0 && bits != INFINITY_BITS && exponent != trunc(exponent);
    let has_no_value = is_complex || is_nan(base) || is_nan(exponent);
    return bitcast<f32>(select(size | sign_bit, NAN_BITS, has_no_value));
}

fn exponential(x: f32) -> f32 { return select(exp(x), x, is_nan(x)); }

fn logarithm(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    let usual = select(bitcast<u32>(log(x)), bits, bits == INFINITY_BITS);
    let of_number = select(usual, INFINITY_BITS | 0x80000000u, x == 0.0);
    return bitcast<f32>(select(of_number, NAN_BITS, x < 0.0 || is_nan(x)));
}

fn sigmoid(x: f32) -> f32 {
    let small = exponential(-abs(x));
    return select(small, 1.0, x >= 0.0) / (1.0 + small);
}

// The built-in one overflows on some drivers, and cancels near 0.
fn hyperbolic_tangent(x: f32) -> f32 {
    let square = x * x;
    let series = x * (1.0 + square * (-1.0 / 3.0 + square * (2.0 / 15.0 - square * 17.0 / 315.0)));
    let small = exponential(-2.0 * abs(x));
    let size = (1.0 - small) / (1.0 + small);
    return select(select(size, -size, x < 0.0), series, abs(x) < 0.2);
}

// Abramowitz and Stegun's 7.1.26, and near 0, where that cancels, Taylor's series.
fn erf(x: f32) -> f32 {
    let square = x * x;
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let tail = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 +
               t * (-1.453152027 + t * 1.061405429)))) * exp(-square);
    let series = 1.128379167 * x * (1.0 + square * (-1.0 / 3.0 + square * (0.1 - square / 42.0)));
    return select(select(1.0 - tail, tail - 1.0, x < 0.0), series, abs(x) < 0.25);
}

fn activate(x: f32) -> f32 {
    let given = args.parameters;
    switch ACTIVATION {
        case RELU: { return greatest(x, 0.0); }
        case CLIP: { return clip(x, given.x, given.y); }
        case LEAKY_RELU: { return select(x, given.x * x, x < 0.0); }
        case SIGMOID: { return sigmoid(x); }
        case HARD_SIGMOID: { return clip(given.x * x + given.y, 0.0, 1.0); }
        case HARD_SWISH: { return x * clip(x / 6.0 + 0.5, 0.0, 1.0); }
        case SILU: { return x * sigmoid(x); }
        case TANH: { return hyperbolic_tangent(x); }
        case ERF: { return erf(x); }
        case GELU: { return 0.5 * x * (1.0 + erf(x * 0.7071067812)); }
        case GELU_TANH: { return x * sigmoid(1.5957691216 * x * (1.0 + 0.044715 * x * x)); }
        case NEGATE: { return -x; }
        case ABS: { return abs(x); }
        case FLOOR: { return floor(x); }
        case CEIL: { return ceil(x); }
        case EXP: { return exponential(x); }
        case LOG: { return logarithm(x); }
        case SQRT: { return sqrt(x); }
        case RECIPROCAL: { return 1.0 / x; }
        default: { return x; }
    }
}

fn combine(how: u32, a: f32, b: f32) -> f32 {
    switch how {
        case SUBTRACT: { return a - b; }
        case MULTIPLY: { return a * b; }
        case DIVIDE: { return divide(a, b); }
        case POWER: { return power(a, b); }
        case LEAST: { return least(a, b); }
        case GREATEST: { return greatest(a, b); }
        case LEAK: { return select(a, a * b, a < 0.0); }
        default: { return a + b; }
    }
}
