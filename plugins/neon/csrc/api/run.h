/* Choosing a set of kernels, and running calls. */

/* The kernels, compiled for one instruction set. */
struct kernel_set {
    const char *name;
    long lanes;         /* Floats in a vector. */
    long panel_vectors; /* The most vectors in a row of a register tile. */
    long tile_rows[5];  /* The rows of a register tile, by the vectors in each. */
    struct general_kernels general;
    struct float_kernels floats;
    struct quantised_kernels quantised;
};

/* Lists the sets that this CPU can run, best first, and returns their number: at most 4. */
int ferrule_kernel_sets(const struct kernel_set **sets);

/* Runs calls from `first` on, and returns the index of the next: `count`, or less when some time has passed.
 * After a call with a fault, it returns `count` + 1 + that call's index. `scratch` holds `scratch_bytes` for each thread. */
long ferrule_run(const struct call *calls, long first, long count, int threads, char *scratch, long scratch_bytes);

/* Ends the pool's threads, unless a run is using them. The next run that needs them starts new ones. */
void ferrule_stop_workers(void);

/* A kernel that runs another from unit `first` on. A long call is cut into such parts, so that it can be interrupted. */
struct call_part {
    kernel *run;
    const void *parameters;
    long first;
};

void ferrule_run_part(const void *part, void *const *tensors, long unit, void *scratch);
