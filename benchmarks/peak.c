// The fastest that this machine multiplies and adds, and copies.
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

// Enough independent sums to hide the latency of every FMA unit, and few enough to stay in registers.
#define TWELVE(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#if defined(__aarch64__)
#define EACH_SUM(X) TWELVE(X) X(13) X(14) X(15) X(16) X(17) X(18) X(19) X(20)
#else
#define EACH_SUM(X) TWELVE(X)
#endif

#define DECLARE(i) vector sum##i = total + i;
#define STEP(i) sum##i += sum##i * factor, count -= LANES;
#define COLLECT(i) total += sum##i;

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 1e-9f;

// The sums start apart, take an unknown factor and all reach the result: no compiler can merge, fold or drop them.
static float sum_products(int64_t count, float factor) {
    vector total = {0};
    EACH_SUM(DECLARE)
    while (count > 0) {
        EACH_SUM(STEP)
    }
    EACH_SUM(COLLECT)
    float result = 0;
    for (int lane = 0; lane < LANES; lane++) result += total[lane];
    return result;
}

float multiply_add(int64_t count, int threads) {
    float result = 0;
#pragma omp parallel num_threads(threads) reduction(+ : result)
    result += sum_products(count / threads, unknown);
    return result;
}

void copy(char *to, const char *from, int64_t bytes, int threads) {
    int64_t share = bytes / threads;
#pragma omp parallel for num_threads(threads)
    for (int i = 0; i < threads; i++) memcpy(to + i * share, from + i * share, share);
}
