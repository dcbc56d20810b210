/* Loops over runs of one working type. Included once for each, with T, BITS and IS_FLOAT defined. */

#if BITS == 32
#define KEY int32_t
#define UNSIGNED uint32_t
#else
#define KEY int64_t
#define UNSIGNED uint64_t
#endif

#if IS_FLOAT
#define WRAPPING T
#define IS_NAN(x) ((x) != (x))
#else
#define WRAPPING UNSIGNED
#define IS_NAN(x) false
#endif

INLINE T TYPED(plus)(T a, T b) { return (WRAPPING)a + (WRAPPING)b; }
INLINE T TYPED(times)(T a, T b) { return (WRAPPING)a * (WRAPPING)b; }
INLINE T TYPED(larger)(T a, T b) { return (a > b) | IS_NAN(a) ? a : b; }
INLINE T TYPED(smaller)(T a, T b) { return (a < b) | IS_NAN(a) ? a : b; }

static void TYPED(convert)(void *output, const void *from, enum element source, long count) {
    T *to = output;
    bool same_width = !IS_FLOAT && BITS == 64; /* Then a signed and an unsigned source are both copied. */
    if (source == INT32 && (IS_FLOAT || BITS == 64))
        FOR_RUN(to[i] = ((const int32_t *)from)[i]);
    else if (source == FLOAT32 && (!IS_FLOAT || BITS == 64))
        FOR_RUN(to[i] = ((const float *)from)[i]);
    else if (source == FLOAT64 && (!IS_FLOAT || BITS == 32))
        FOR_RUN(to[i] = ((const double *)from)[i]);
    else if (same_width)
        memcpy(to, from, count * sizeof(T));
    else if (source == UINT64 && IS_FLOAT)
        FOR_RUN(to[i] = ((const uint64_t *)from)[i]);
    else
        FOR_RUN(to[i] = ((const int64_t *)from)[i]);
}

static void TYPED(test)(uint8_t *to, const void *from, long count) { FOR_RUN(to[i] = ((const T *)from)[i] != 0); }

static void TYPED(compare)(enum operation relation, uint8_t *to, const void *left, const void *right, long count) {
    const T *a = left, *b = right;
    uint8_t inverted = relation == NOT_EQUAL;
    if (relation == LESS)
        FOR_RUN(to[i] = a[i] < b[i]);
    else if (relation == LESS_EQUAL)
        FOR_RUN(to[i] = a[i] <= b[i]);
    else
        FOR_RUN(to[i] = (a[i] == b[i]) ^ inverted);
}

#if !IS_FLOAT
/* Dividing by -1 is done apart, since the lowest value would trap. Doubles divide 32-bit integers exactly. */
INLINE T TYPED(quotient)(T a, T b) {
    UNSIGNED flip = -(UNSIGNED)((b < 0) & (b == (T)-1));
    T divisor = (b ^ flip) - flip, quotient = BITS == 32 ? (T)((double)a / divisor) : a / divisor;
    return (quotient ^ flip) - flip;
}

INLINE T TYPED(power)(T base, T exponent) {
    UNSIGNED result = exponent >= 0 || base == 1 || base == (T)-1, square = base;
    for (UNSIGNED rest = exponent < 0 ? exponent & 1 : exponent; rest; rest >>= 1, square *= square)
        result *= rest & 1 ? square : 1;
    return result;
}

INLINE bool TYPED(combine_rarer)(enum operation operation, T *to, const T *a, const T *b, long count) {
    UNSIGNED zeros = 0;
    switch (operation) {
    case DIVIDE:
        FOR_RUN(zeros += b[i] == 0);
        if (!zeros)
            FOR_RUN(to[i] = TYPED(quotient)(a[i], b[i]));
        break;
    case POWER: FOR_RUN(to[i] = TYPED(power)(a[i], b[i])); break;
    case BITWISE_AND: FOR_RUN(to[i] = a[i] & b[i]); break;
    case BITWISE_OR: FOR_RUN(to[i] = a[i] | b[i]); break;
    case BITWISE_XOR: FOR_RUN(to[i] = a[i] ^ b[i]); break;
    case LEFT_SHIFT: FOR_RUN(to[i] = ((UNSIGNED)a[i] << (b[i] & (BITS - 1))) & -(UNSIGNED)((UNSIGNED)b[i] < BITS)); break;
    default: FOR_RUN(to[i] = (UNSIGNED)b[i] < BITS ? a[i] >> (b[i] & (BITS - 1)) : -(T)(a[i] < 0));
    }
    return !zeros;
}

static void TYPED(map)(const struct mapping *p, void *output, const void *from, long count) {
    T *to = output, lowest = p->lowest, highest = p->highest;
    const T *x = from;
    UNSIGNED all = p->epilogue.function == NEG;
    if (p->epilogue.function == CLIP)
        FOR_RUN(to[i] = TYPED(smaller)(TYPED(larger)(x[i], lowest), highest));
    else
        FOR_RUN(to[i] = all | (x[i] < 0) ? -(UNSIGNED)x[i] : (UNSIGNED)x[i]);
}

INLINE KEY TYPED(key)(T x) { return (T)-1 < 0 ? x : x ^ (UNSIGNED)1 << (BITS - 1); }

#else
#if BITS == 32
#define FOR_EACH_PAIR(result) \
    NO_UNROLL for (long i = 0; i < count; i += LANES) { \
        long lanes = lesser(LANES, count - i); \
        vec x = vec_load_part(a + i, lanes), y = vec_load_part(b + i, lanes); \
        vec_store_part(to + i, result, lanes); \
    }

/* Squares and cubes are by far the commonest powers. */
INLINE void raise_floats(float *to, const float *a, const float *b, long count) {
    int32_t others = *b != 2 && *b != 3;
    if (!others)
        FOR_RUN(others += b[i] != *b);
    if (others)
        FOR_EACH_PAIR(vec_power(x, y))
    else
        FOR_EACH_PAIR(x * x * vec_select(y == 3, x, vec_splat(1)))
}

INLINE bool TYPED(combine_rarer)(enum operation operation, T *to, const T *a, const T *b, long count) {
    if (operation == POWER)
        raise_floats(to, a, b, count);
    else if (operation == ATAN2)
        FOR_EACH_PAIR(vec_atan2(x, y))
    else
        FOR_RUN(to[i] = fmodf(a[i], b[i]));
    return true;
}

static void TYPED(map)(const struct mapping *p, void *to, const void *from, long count) {
    NO_UNROLL for (long i = 0; i < count; i += LANES) {
        vec x = vec_load_part((const float *)from + i, lesser(LANES, count - i));
        if (p->epilogue.function >= TAN)
            x = vec_unary(p->epilogue.function, x);
        else
            apply_epilogue(&x, 1, &p->epilogue);
        vec_store_part((float *)to + i, x, lesser(LANES, count - i));
    }
}
#else
INLINE bool TYPED(combine_rarer)(enum operation operation, T *to, const T *a, const T *b, long count) {
    double (*function)(double, double) = operation == POWER ? pow : operation == FMOD ? fmod : atan2;
    if (operation == DIVIDE)
        FOR_RUN(to[i] = a[i] / b[i]);
    else
        FOR_RUN(to[i] = function(a[i], b[i]));
    return true;
}

static void TYPED(map)(const struct mapping *p, void *to, const void *from, long count) {
    FOR_RUN(((T *)to)[i] = double_function(p->epilogue.function, ((const T *)from)[i], p->alpha, p->beta));
}
#endif

/* Both zeros get one key. */
INLINE KEY TYPED(key)(T x) {
    KEY bits;
    memcpy(&bits, &x, sizeof bits);
    UNSIGNED sign = bits >> (BITS - 1);
    return (((UNSIGNED)bits << 1 >> 1) ^ sign) - sign;
}
#endif

/* False if an integer is divided by zero. */
static bool TYPED(combine)(enum operation operation, void *output, const void *left, const void *right, long count) {
    T *to = output;
    const T *a = left, *b = right;
    switch (operation) {
    case ADD: FOR_RUN(to[i] = TYPED(plus)(a[i], b[i])); break;
    case SUBTRACT: FOR_RUN(to[i] = (WRAPPING)a[i] - (WRAPPING)b[i]); break;
    case MULTIPLY: FOR_RUN(to[i] = TYPED(times)(a[i], b[i])); break;
    case MAXIMUM: FOR_RUN(to[i] = TYPED(larger)(a[i], b[i])); break;
    case MINIMUM: FOR_RUN(to[i] = TYPED(smaller)(a[i], b[i])); break;
    case PARAMETRIC_RELU: FOR_RUN(to[i] = a[i] < 0 ? TYPED(times)(a[i], b[i]) : a[i]); break;
    default: return TYPED(combine_rarer)(operation, to, a, b, count);
    }
    return true;
}

static void TYPED(fold)(enum operation operation, void *running, const void *from, long count) {
    T total = *(T *)running;
    const T *x = from;
    switch (operation) {
    case ADD: FOR_RUN(total = TYPED(plus)(total, x[i])); break;
    case MULTIPLY: FOR_RUN(total = TYPED(times)(total, x[i])); break;
    case MAXIMUM: FOR_RUN(total = TYPED(larger)(total, x[i])); break;
    default: FOR_RUN(total = TYPED(smaller)(total, x[i]));
    }
    *(T *)running = total;
}

static void TYPED(scan)(enum operation operation, void *running, void *to, const void *from, long count) {
    T total = *(T *)running;
    if (operation == ADD)
        FOR_RUN(((T *)to)[i] = total = TYPED(plus)(total, ((const T *)from)[i]));
    else
        FOR_RUN(((T *)to)[i] = total = TYPED(times)(total, ((const T *)from)[i]));
    *(T *)running = total;
}

/* Signed integers of T's width, of which the least belongs to the element that comes first. */
static void TYPED(keys)(const struct ordering *p, void *to, const void *from, long count) {
    const T *x = from;
    KEY flip = -(KEY)p->descending, of_nan = ((UNSIGNED)-1 >> 1) + p->nan_first;
    FOR_RUN(((KEY *)to)[i] = IS_NAN(x[i]) ? of_nan : TYPED(key)(x[i]) ^ flip);
}

/* The row `left` times `count` columns of the matrix `right`. */
static void TYPED(multiply)(void *output, const void *left, const void *right, long depth, long row, long count) {
    WRAPPING *to = memset(output, 0, count * sizeof(T));
    const WRAPPING *a = left, *b = right;
    NO_UNROLL for (; depth >= 4; depth -= 4, a += 4, b += 4 * row) {
        WRAPPING a0 = a[0], a1 = a[1], a2 = a[2], a3 = a[3];
        FOR_RUN(to[i] += (a0 * b[i] + a1 * b[row + i]) + (a2 * b[2 * row + i] + a3 * b[3 * row + i]));
    }
    NO_UNROLL for (; depth; depth--, a++, b += row) {
        WRAPPING factor = *a;
        FOR_RUN(to[i] += factor * b[i]);
    }
}

static const struct working_type TYPED(functions) = {
    TYPED(convert), TYPED(test), TYPED(compare), TYPED(combine),  TYPED(map),
    TYPED(fold),    TYPED(scan), TYPED(keys),    TYPED(multiply),
};

#undef T
#undef BITS
#undef IS_FLOAT
#undef KEY
#undef UNSIGNED
#undef WRAPPING
#undef IS_NAN
