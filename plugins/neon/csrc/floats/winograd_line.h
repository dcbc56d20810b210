/* Winograd's transforms along one line, on the points 0, some pairs +p and -p, and infinity.
 * The weights' transform is in ferrule.plugin.winograd, which names the same points. */

enum { MOST_PAIRS = 3 };

INLINE float pair_point(const int pairs, const int pair) {
    return pairs == 2 ? (pair ? 1.5f : 0.625f) : pair == 0 ? 0.5f : pair == 1 ? 1 : 2;
}

/* Weighs every second input, from `d` on, by the coefficients of the product of x - p^2 over all pairs but `omitted`. */
INLINE vec weigh_inputs(const vec *d, const int step, const int pairs, const int omitted) {
    float coefficients[MOST_PAIRS + 1] = {1}; /* From the highest power down. */
    int degree = 0;
    UNROLL for (int pair = 0; pair < pairs; pair++)
        if (pair != omitted) {
            degree++;
            UNROLL for (int i = MOST_PAIRS; i > 0; i--)
                coefficients[i] -= coefficients[i - 1] * pair_point(pairs, pair) * pair_point(pairs, pair);
        }
    vec sum = d[2 * degree * step];
    UNROLL for (int i = 1; i <= MOST_PAIRS; i++)
        if (i <= degree)
            sum = vec_scale_add(d[2 * (degree - i) * step], coefficients[i], sum);
    return sum;
}

/* 2 * pairs + 2 inputs, `step` apart, are replaced by their transform. */
INLINE void transform_inputs(vec *d, const int step, const int pairs) {
    vec at_zero = weigh_inputs(d, step, pairs, -1), at_infinity = weigh_inputs(d + step, step, pairs, -1);
    vec even[MOST_PAIRS], odd[MOST_PAIRS];
    UNROLL for (int pair = 0; pair < pairs; pair++)
        even[pair] = weigh_inputs(d + 2 * step, step, pairs, pair), odd[pair] = weigh_inputs(d + step, step, pairs, pair);
    UNROLL for (int pair = 0; pair < pairs; pair++) {
        d[(2 * pair + 1) * step] = vec_scale_add(odd[pair], pair_point(pairs, pair), even[pair]);
        d[(2 * pair + 2) * step] = vec_scale_add(odd[pair], -pair_point(pairs, pair), even[pair]);
    }
    d[0] = at_zero, d[(2 * pairs + 1) * step] = at_infinity;
}

/* The products give `count` outputs, `step` apart. Output i weighs each product by its point to the power i. */
INLINE void transform_products(const vec *m, vec *y, const int count, const int step, const int pairs) {
    UNROLL for (int i = 0; i < count; i++) {
        vec sum = m[i == 0 ? 0 : 2 * pairs + 1];
        UNROLL for (int pair = 0; pair < pairs; pair++) {
            vec both = i % 2 ? m[2 * pair + 1] - m[2 * pair + 2] : m[2 * pair + 1] + m[2 * pair + 2];
            float power = __builtin_powif(pair_point(pairs, pair), i);
            if (pair == 0 && i > 0 && i + 1 < count)
                sum = both * power;
            else
                sum = power == 1 ? sum + both : vec_scale_add(both, power, sum);
        }
        y[i * step] = sum;
    }
}
