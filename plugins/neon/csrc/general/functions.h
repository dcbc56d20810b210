/* The functions that are never fused into another kernel. */

/* Computed in double precision, so that a result which a float can hold is exact. */
INLINE vec power_of_size(vec x, vec y) {
    struct logarithm l = split_logarithm(x);
    doubles mantissa = vec_widen(l.mantissa), s = (mantissa - 1) / (mantissa + 1), z = s * s;
    doubles series = (1 + z * (1. / 3)) + z * z * ((1. / 5 + z * (1. / 7)) + z * z * (1. / 9 + z * (1. / 11)));
    doubles wanted = vec_widen(y) * (vec_widen(l.exponent) + s * series * (2 / M_LN2));
    vec rough = vec_narrow(wanted), whole = vec_round(vec_clamp(rough, -160, 130));
    doubles r = (wanted - vec_widen(whole)) * M_LN2, q = r * r;
    doubles upper = (1. / 24 + r * (1. / 120)) + q * (1. / 720 + r * (1. / 5040) + q * (1. / 40320));
    vec fraction = vec_narrow((1 + r) + q * ((0.5 + r * (1. / 6)) + q * upper));
    ivec exponent = vec_to_integers(whole), half = exponent >> 1;
    vec result = fraction * (vec)((uvec)(half + 127) << 23) * (vec)((uvec)(exponent - half + 127) << 23);
    return vec_select(rough > 130, vec_splat(INFINITY), vec_select(rough < -160, vec_splat(0), result));
}

INLINE vec vec_power(vec x, vec y) {
    vec size = vec_select((y == 0) | (vec_abs(x) == 1), vec_splat(1), power_of_size(x, y));
    ivec whole = vec_round(y) == y, odd = whole & (vec_round(y * 0.5f) * 2 != y);
    return vec_select((x < 0) & (x > -INFINITY) & ~whole, vec_splat(NAN), vec_select(odd, vec_with_sign(size, x), size));
}

/* The angle is brought within a sixteenth of a turn, where the Taylor series is short. */
static vec vec_atan2(vec y, vec x) {
    vec rise = vec_abs(y), run = vec_abs(x);
    ivec steep = rise > run;
    vec slope = vec_select(steep, run, rise) / vec_select(steep, rise, run);
    slope = vec_select(rise == run, vec_select(run == 0, run, vec_splat(1)), slope);
    ivec upper = slope > 0.41421356f;
    vec t = vec_select(upper, (slope - 1) / (slope + 1), slope), series = vec_splat(0);
    UNROLL for (int power = 17; power > 1; power -= 2)
        series = vec_fma(series, -t * t, vec_splat(1.f / power));
    vec angle = vec_fma(series * t, -t * t, t) + vec_select(upper, vec_splat(M_PI_4), vec_splat(0));
    angle = vec_select(steep, (float)M_PI_2 - angle, angle);
    return vec_with_sign(vec_select((ivec)x < 0, (float)M_PI - angle, angle), y);
}

/* log(1 + t), where t is about twice `size` if that is too large to square. */
static vec inverse_hyperbolic(vec t, vec size) {
    ivec large = size > 1e9f;
    return vec_log1p(vec_select(large, size, t)) + vec_select(large, vec_splat(M_LN2), vec_splat(0));
}

static vec hyperbolic(vec size, bool even) {
    vec root = vec_exp(size * 0.5f), less_one = vec_expm1(size * -2); /* e^size alone may overflow. */
    return (even ? less_one + 2 : -less_one) * root * (root * 0.5f);
}

INLINE vec vec_unary(enum function function, vec x) {
    vec size = vec_abs(x), one = vec_splat(1);
    switch (function) {
    case TAN: return vec_sine(x, 0) / vec_sine(x, 1);
    case ASIN: return vec_atan2(x, vec_sqrt((1 - x) * (1 + x)));
    case ACOS: return vec_atan2(vec_sqrt((1 - x) * (1 + x)), x);
    case ATAN: return vec_atan2(x, one);
    case SINH: return vec_with_sign(hyperbolic(size, false), x);
    case COSH: return hyperbolic(size, true);
    case ASINH: return vec_with_sign(inverse_hyperbolic(size + x * x / (1 + vec_sqrt(1 + x * x)), size), x);
    case ACOSH: return vec_select(x < 1, vec_splat(NAN), inverse_hyperbolic(x - 1 + vec_sqrt((x - 1) * (x + 1)), x));
    case ATANH: return vec_with_sign(vec_log1p(2 * size / (1 - size)) * 0.5f, x);
    case LOG1P: return vec_log1p(x);
    default: return vec_expm1(-size) * vec_select(x > 0, -vec_exp(x), one);
    }
}

INLINE double clamp_double(double x, double lowest, double highest) {
    return x < lowest ? lowest : x > highest ? highest : x;
}

/* Double precision is rare in models, and wants the C library's last digits. */
static double double_function(enum function function, double x, double alpha, double beta) {
    static double (*const library[])(double) = {
        [TANH] = tanh,   [ABS] = fabs,    [SQRT] = sqrt,   [EXP] = exp,     [ERF] = erf,     [FLOOR] = floor,
        [CEIL] = ceil,   [ROUND] = rint,  [LOG] = log,     [SIN] = sin,     [COS] = cos,     [TAN] = tan,
        [ASIN] = asin,   [ACOS] = acos,   [ATAN] = atan,   [SINH] = sinh,   [COSH] = cosh,   [ASINH] = asinh,
        [ACOSH] = acosh, [ATANH] = atanh, [LOG1P] = log1p, [EXPM1] = expm1,
    };
    switch (function) {
    case CLIP: return clamp_double(x, alpha, beta);
    case HARD_SWISH: return x * clamp_double(x / 6 + 0.5, 0, 1);
    case HARD_SIGMOID: return clamp_double(x * alpha + beta, 0, 1);
    case LEAKY_RELU: return x < 0 ? x * alpha : x;
    case ELU: return x < 0 ? expm1(x) * alpha : x;
    case SIGMOID: return 1 / (1 + exp(-x));
    case SWISH: return x / (1 + exp(-x));
    case GELU: return x / 2 * erfc(x * -M_SQRT1_2);
    case SOFTPLUS: return fmax(x, 0) + log1p(exp(-fabs(x)));
    case NEG: return -x;
    default: return library[function](x);
    }
}
