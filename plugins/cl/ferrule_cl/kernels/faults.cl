// A kernel cannot raise an error. It records the first fault in the data, for the host to raise.
#include "common.cl"

typedef struct {
    uint launch, size;
    long value;
} Fault;

#define FAULTS global Fault *fault, const ulong launch_number
#define REPORT(bad_value, bad_size)                                       \
    do {                                                                  \
        if (atomic_cmpxchg(&fault->launch, 0u, (uint)launch_number) == 0) \
            fault->value = (bad_value), fault->size = (bad_size);         \
    } while (0)
