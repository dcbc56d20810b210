/* Works the Neon plugin's pool from several threads at once, for ThreadSanitizer to watch. */

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api.h"

enum { CALLERS = 3, ROUNDS = 400, UNITS = 97, CALLS = 4, MOST_THREADS = 5, SCRATCH_BYTES = 128 };

/* Reads what another thread is likely to have written in the call before. */
static void reverse_and_count(const void *parameters, void *const *tensors, long unit, void *scratch) {
    volatile long *held = scratch;
    *held = ((const long *)tensors[1])[UNITS - 1 - unit];
    ((long *)tensors[0])[unit] = *held + 1;
}

static void *caller(void *argument) {
    unsigned seed = (intptr_t)argument;
    long values[2][UNITS] = {0};
    _Alignas(128) char scratch[MOST_THREADS * SCRATCH_BYTES];
    for (int round = 1; round <= ROUNDS; round++) {
        struct call calls[CALLS];
        for (int index = 0; index < CALLS; index++)
            calls[index] = (struct call){
                .run = reverse_and_count,
                .tensors = {values[1 - index % 2], values[index % 2]},
                .units = UNITS,
                .grain = 1 + rand_r(&seed) % 40,
            };
        for (long done = 0; done < CALLS;)
            done = ferrule_run(calls, done, CALLS, 1 + rand_r(&seed) % MOST_THREADS, scratch, SCRATCH_BYTES);
        for (int unit = 0; unit < UNITS; unit++)
            if (values[0][unit] != round * CALLS) {
                fprintf(stderr, "Unit %d was skipped in round %d\n", unit, round);
                exit(1);
            }
        if (rand_r(&seed) % 4 == 0)
            usleep(rand_r(&seed) % 2000); /* The workers may fall asleep. */
        if (rand_r(&seed) % 50 == 0)
            ferrule_stop_workers();
    }
    return NULL;
}

int main(void) {
    pthread_t callers[CALLERS];
    for (intptr_t index = 0; index < CALLERS; index++)
        pthread_create(&callers[index], NULL, caller, (void *)index);
    for (int index = 0; index < CALLERS; index++)
        pthread_join(callers[index], NULL);
    ferrule_stop_workers();
    puts("The pool did all of its work.");
    return 0;
}
