/* Activation functions, and the epilogue that kernels apply to their results. */

/* e^x = scale * (1 + rest * ratio), where scale is a power of two. */
struct exponential {
    vec scale, rest, ratio;
};

/* For x from -88 to 89. At those ends the scale is zero and infinity. `bias` is added to its exponent.
 * The polynomial is a minimax fit on the reduced range, within 1.1e-7. */
INLINE struct exponential split_exponential(vec x, const int bias) {
    const float log2_e = 1.44269504f, ln2_high = 0.693359375f, ln2_low = -2.12194440e-4f;
    const float rounder = 0x1.8p23f + 127 + bias; /* Adding it leaves the biased exponent in the lowest bits. */
    const float terms[] = {0.0418902744f, 0.166671151f, 0.499992307f, 1};
    vec shifted = vec_scale_add(x, log2_e, vec_splat(rounder)), whole = shifted - rounder;
    vec rest = vec_scale_add(whole, -ln2_low, vec_scale_add(whole, -ln2_high, x)), ratio = vec_splat(0.00831250822f);
    UNROLL for (int i = 0; i < 4; i++)
        ratio = vec_fma(ratio, rest, vec_splat(terms[i]));
    return (struct exponential){(vec)((uvec)shifted << 23), rest, ratio};
}

/* Results below the normal range become zero. */
INLINE vec vec_exp(vec x) {
    struct exponential e = split_exponential(vec_clamp(x, -87.3f, 89), -1);
    return vec_fma(e.rest, e.ratio, vec_splat(1)) * e.scale * 2; /* Halved first, to reach the largest floats. */
}

/* e^x - 1, for x that is not positive. */
INLINE vec vec_expm1(vec x) {
    struct exponential e = split_exponential(vec_clamp(x, -88, 0), 0);
    return vec_fma(e.rest * e.ratio, e.scale, e.scale - 1);
}

/* numerator / (1 + e^-x) */
INLINE vec vec_logistic(vec numerator, vec x) {
    struct exponential e = split_exponential(vec_clamp(-x, -88, 89), 0);
    return numerator / vec_fma(vec_fma(e.rest, e.ratio, vec_splat(1)), e.scale, vec_splat(1));
}

INLINE vec vec_tanh(vec x) {
    struct exponential e = split_exponential(vec_clamp(vec_abs(x) * -2, -88, 0), 0);
    vec fraction = e.rest * e.ratio, power = vec_fma(fraction, e.scale, e.scale);
    ivec large = power < 0.3f; /* There the result's distance from 1 is found, which keeps its last digits. */
    vec quotient = vec_select(large, power * 2, vec_fma(fraction, e.scale, e.scale - 1)) / (power + 1);
    return vec_with_sign(vec_select(large, 1 - quotient, quotient), x);
}

/* 1 - erf(|x|), by formula 7.1.26 of Abramowitz and Stegun, which is within 2e-7. */
INLINE vec erf_tail(vec x) {
    const float terms[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    vec t = 1 / vec_scale_add(vec_abs(x), 0.3275911f, vec_splat(1)), sum = vec_splat(1.061405429f);
    UNROLL for (int i = 0; i < 4; i++)
        sum = vec_fma(sum, t, vec_splat(terms[i]));
    return sum * t * vec_exp(-x * x);
}

/* Near zero, the Taylor series keeps the relative error small. */
INLINE vec vec_erf(vec x) {
    const float terms[] = {1.f / 216, -1.f / 42, 1.f / 10, -1.f / 3, 1};
    vec square = x * x, series = vec_splat(-1.f / 1320);
    UNROLL for (int i = 0; i < 5; i++)
        series = vec_fma(series, square, vec_splat(terms[i]));
    return vec_select(square < 0.25f, series * x * 1.12837917f, vec_with_sign(1 - erf_tail(x), x));
}

/* The normal distribution's tail beyond |x| is 2 to the power of a polynomial, within 1e-7. Both polynomials are minimax
 * fits. Their chains are long, so up to four values go through them side by side. */
INLINE void apply_gelu(vec *values, const int count) {
    const float exponent[] = {3.37377507e-05f, -0.000161293513f, -0.000191704342f, 0.00712686621f, -0.0525336139f, -0.459198281f, -1.15110604f, -1};
    const float power[] = {0.009671518f, 0.0555073376f, 0.24022242f, 0.693146978f, 1}, rounder = 0x1.8p23f + 127;
    vec rest[4], sum[4], shifted[4];
    UNROLL for (int i = 0; i < count; i++)
        rest[i] = vec_abs(values[i]), sum[i] = vec_splat(-2.33494373e-06f);
    UNROLL for (int k = 0; k < 8 * count; k++)
        sum[k % count] = vec_fma(sum[k % count], rest[k % count], vec_splat(exponent[k / count]));
    UNROLL for (int i = 0; i < count; i++) {
        vec least = vec_at_least(sum[i], vec_splat(-127));
        shifted[i] = least + rounder, rest[i] = least - (shifted[i] - rounder), sum[i] = vec_splat(0.00132647425f);
    }
    UNROLL for (int k = 0; k < 5 * count; k++)
        sum[k % count] = vec_fma(sum[k % count], rest[k % count], vec_splat(power[k / count]));
    UNROLL for (int i = 0; i < count; i++) {
        vec tail = sum[i] * (vec)((uvec)shifted[i] << 23);
        values[i] *= vec_select(values[i] < 0, tail, 1 - tail);
    }
}

typedef double doubles __attribute__((vector_size(LANES * 8)));

INLINE doubles vec_widen(vec x) { return __builtin_convertvector(x, doubles); }
INLINE vec vec_narrow(doubles x) { return __builtin_convertvector(x, vec); }

/* |x| = mantissa * 2^exponent, with a mantissa from sqrt(1/2) to sqrt(2). The exponent holds any infinity or NaN. */
struct logarithm {
    vec mantissa, exponent;
};

INLINE struct logarithm split_logarithm(vec x) {
    const int32_t root_of_half = 0x3f3504f3;
    vec size = vec_abs(x);
    ivec tiny = size < 0x1p-126f, bits = (ivec)vec_select(tiny, size * 0x1p24f, size) - root_of_half;
    vec exponent = vec_select(size < INFINITY, __builtin_convertvector((bits >> 23) - (tiny & 24), vec), size);
    vec mantissa = (vec)((bits & 0x7fffff) + root_of_half);
    return (struct logarithm){mantissa, vec_select(size == 0, vec_splat(-INFINITY), exponent)};
}

/* log(1 + f) is 2 atanh(f / (2 + f)), whose series converges quickly. */
INLINE vec vec_log(vec x) {
    const float terms[] = {2.f / 7, 2.f / 5, 2.f / 3};
    struct logarithm l = split_logarithm(x);
    vec f = l.mantissa - 1, s = f / (f + 2), square = s * s, series = vec_splat(2.f / 9);
    UNROLL for (int i = 0; i < 3; i++)
        series = vec_fma(series, square, vec_splat(terms[i]));
    vec result = vec_scale_add(l.exponent, 0.693147181f, vec_fma(vec_fma(series, square, -f), s, f));
    return vec_select(x < 0, vec_splat(NAN), result);
}

/* The second term makes up for the rounding of 1 + x. */
INLINE vec vec_log1p(vec x) {
    vec sum = x + 1, lost = (x - (sum - 1)) / sum;
    return vec_log(sum) + vec_select(lost == lost, lost, vec_splat(0));
}

/* The sine of x plus some quarter turns. Angles too large to reduce in double precision go to the C library. */
static vec vec_sine(vec x, int quarters) {
    const float rounder = 0x1.8p23f, sines[] = {-1.f / 5040, 1.f / 120, -1.f / 6}, cosines[] = {-1.f / 720, 1.f / 24, -0.5f};
    doubles angle = vec_widen(x), turns = angle * 0.6366197723675814 + 0x1.8p52 - 0x1.8p52;
    vec rest = vec_narrow(angle - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34), square = rest * rest;
    vec sine = vec_splat(1.f / 362880), cosine = vec_scale_add(square, -1.f / 3628800, vec_splat(1.f / 40320));
    UNROLL for (int i = 0; i < 3; i++) {
        sine = vec_fma(sine, square, vec_splat(sines[i]));
        cosine = vec_fma(cosine, square, vec_splat(cosines[i]));
    }
    uvec quadrant = (uvec)(vec_narrow(turns) + rounder) + quarters;
    vec result = vec_select((quadrant & 1) == 0, vec_fma(sine * square, rest, rest), vec_fma(cosine, square, vec_splat(1)));
    result = (vec)((uvec)result ^ (quadrant & 2) << 30);
    if (!(vec_across(ADD, vec_abs(x))[0] < 1e6f))
        NO_UNROLL for (int lane = 0; lane < LANES; lane++)
            if (fabsf(x[lane]) >= 1e6f)
                result[lane] = quarters ? cosf(x[lane]) : sinf(x[lane]);
    return result;
}

INLINE vec vec_floor(vec x) {
    vec nearest = vec_round(x);
    return vec_select(nearest > x, nearest - 1, nearest);
}

INLINE vec vec_hard_sigmoid(vec x, float slope, float middle) {
    return vec_clamp(vec_scale_add(x, slope, vec_splat(middle)), 0, 1);
}

#define FOR_EACH_VALUE(result) \
    _Pragma("GCC unroll 2") for (int i = 0; i < count; i++) { \
        vec x = values[i]; \
        values[i] = result; \
    } \
    return

/* The functions that are too long or too rare to compile into every kernel. */
static __attribute__((noinline)) void activate_in_memory(vec *values, int count, const struct epilogue *epilogue) {
    float alpha = epilogue->alpha, beta = epilogue->beta;
    switch (epilogue->function) {
    case HARD_SIGMOID: FOR_EACH_VALUE(vec_hard_sigmoid(x, alpha, beta));
    case LEAKY_RELU: FOR_EACH_VALUE(vec_select(x < 0, x * alpha, x));
    case ELU: FOR_EACH_VALUE(vec_select(x < 0, vec_expm1(x) * alpha, x));
    case SIGMOID: FOR_EACH_VALUE(vec_logistic(vec_splat(1), x));
    case TANH: FOR_EACH_VALUE(vec_tanh(x));
    case SWISH: FOR_EACH_VALUE(vec_logistic(x, x));
    case GELU:
        for (; count >= 4; count -= 4, values += 4)
            apply_gelu(values, 4);
        for (; count; count--, values++)
            apply_gelu(values, 1);
        return;
    case ABS: FOR_EACH_VALUE(vec_abs(x));
    case NEG: FOR_EACH_VALUE(-x);
    case SQRT: FOR_EACH_VALUE(vec_sqrt(x));
    case EXP: FOR_EACH_VALUE(vec_exp(x));
    case ERF: FOR_EACH_VALUE(vec_erf(x));
    case FLOOR: FOR_EACH_VALUE(vec_floor(x));
    case CEIL: FOR_EACH_VALUE(-vec_floor(-x));
    case ROUND: FOR_EACH_VALUE(vec_round(x));
    case LOG: FOR_EACH_VALUE(vec_log(x));
    case SIN: FOR_EACH_VALUE(vec_sine(x, 0));
    case COS: FOR_EACH_VALUE(vec_sine(x, 1));
    case SOFTPLUS: FOR_EACH_VALUE(vec_at_least(x, vec_splat(0)) + vec_log1p(vec_exp(-vec_abs(x))));
    default: return;
    }
}

enum { MOST_VALUES = 32 };

INLINE void apply_epilogue(vec *values, const int count, const struct epilogue *epilogue) {
    if (epilogue->function == CLIP) {
        UNROLL for (int i = 0; i < count; i++)
            values[i] = vec_clamp(values[i], epilogue->alpha, epilogue->beta);
    } else if (epilogue->function == HARD_SWISH) {
        UNROLL for (int i = 0; i < count; i++)
            values[i] *= vec_hard_sigmoid(values[i], 1.f / 6, 0.5f);
    } else if (__builtin_expect(epilogue->function != IDENTITY, false)) {
        vec spilled[MOST_VALUES]; /* A copy, so that `values` can stay in registers on the other paths. */
        UNROLL for (int i = 0; i < count; i++)
            spilled[i] = values[i];
        activate_in_memory(spilled, count, epilogue);
        UNROLL for (int i = 0; i < count; i++)
            values[i] = spilled[i];
    }
    if (epilogue->scale != 1 || epilogue->shift != 0) {
        UNROLL for (int i = 0; i < count; i++)
            values[i] = vec_scale_add(values[i], epilogue->scale, vec_splat(epilogue->shift));
    }
}
