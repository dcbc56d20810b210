/* Stockham's fast Fourier transform, for any length, in double precision. Each lane holds a signal. */

enum { SIGNALS = LANES / 2 };
typedef double signals __attribute__((vector_size(SIGNALS * 8)));

struct complex_signals {
    signals real, imaginary;
};

INLINE struct complex_signals rotate(struct complex_signals x, const double *root) {
    return (struct complex_signals){x.real * root[0] - x.imaginary * root[1], x.real * root[1] + x.imaginary * root[0]};
}

/* Splits each of `stride` interleaved transforms into `radix` shorter ones. */
static void fourier_pass(struct complex_signals *restrict to, const struct complex_signals *restrict from, long radix,
                         long stride, const struct fourier *p) {
    long part = p->length / radix;
    for (long first = 0; first < part; first += stride)
        for (long k = 0; k < radix; k++)
            for (long i = 0; i < stride; i++) {
                struct complex_signals sum = from[first + i];
                for (long j = 1, power = k; j < radix; j++, power += power + k < radix ? k : k - radix) {
                    struct complex_signals term = rotate(from[first + i + j * part], p->roots + 2 * power * part);
                    sum.real += term.real, sum.imaginary += term.imaginary;
                }
                to[first * radix + k * stride + i] = rotate(sum, p->roots + 2 * first * k);
            }
}

/* Tensors: output, input. A unit is SIGNALS signals. Scratch: them twice, as complex_signals. */
static void fourier(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct fourier *p = parameters;
    struct span rows = take_block(&unit, p->signals, SIGNALS);
    struct complex_signals *from = scratch, *to = from + p->length, *swap;
    long values = 2 * p->length;
    memset(from, 0, p->length * sizeof *from);
    for (long row = 0, at = rows.first * values; row < rows.count; row++)
        NO_UNROLL for (long i = 0; i < values; i++, at++)
            ((double *)from)[i * SIGNALS + row] = p->element == FLOAT32 ? ((float *)tensors[1])[at] : ((double *)tensors[1])[at];
    for (long stride = 1, radix = 2; stride < p->length; stride *= radix, swap = from, from = to, to = swap) {
        while (p->length / stride % radix)
            radix++;
        fourier_pass(to, from, radix, stride, p);
    }
    for (long row = 0, at = rows.first * values; row < rows.count; row++)
        NO_UNROLL for (long i = 0; i < values; i++, at++) {
            double value = ((double *)from)[i * SIGNALS + row] * p->scale;
            if (p->element == FLOAT32)
                ((float *)tensors[0])[at] = value;
            else
                ((double *)tensors[0])[at] = value;
        }
}
