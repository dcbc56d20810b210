/* Walks an array of kernel calls on the process's one pool of threads.
 *
 * Each thread is dealt a range of a call's tasks and works from its front, so that from layer to layer it stays on the
 * rows that are in its cache. Then it takes tasks from the back of the others' ranges. A call ends when its tasks are
 * done, whoever did them, so a slow or sleeping thread holds up at most one task. */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "api.h"
#include "float_mode.h"

enum { MOST_THREADS = 256, SPINS_BETWEEN_LOOKS = 256 };
static const long SPIN_NANOSECONDS = 300000, SLICE_NANOSECONDS = 20000000;

struct job {
    const struct call *call;
    char *scratch;
    long scratch_bytes;
    int threads;
};

struct range {
    _Alignas(128) _Atomic uint64_t tasks; /* The next task in the low half, the end in the high half. */
};

static struct pool {
    atomic_bool taken; /* By the one run that is using the pool. */
    atomic_int sleepers;
    atomic_bool stopping;
    int workers;
    pthread_t handles[MOST_THREADS];
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    _Alignas(128) struct job job; /* Stays as it is while `unfinished` is above zero. */
    _Alignas(128) atomic_long unfinished;
    struct range ranges[MOST_THREADS];
} pool;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void relax(void) {
#if defined(__aarch64__)
    __asm__ volatile("isb");
#elif defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static void run_units(const struct call *call, long first, long count, void *scratch) {
    for (long unit = first; unit < first + count && unit < call->units; unit++)
        call->run(call->parameters, call->tensors, unit, scratch);
}

static bool has_tasks(uint64_t range) { return (uint32_t)range < range >> 32; }

/* Returns a task of thread `owner`, or -1 if it has none left. */
static long claim(int owner, bool from_back) {
    _Atomic uint64_t *tasks = &pool.ranges[owner].tasks;
    uint64_t range = atomic_load(tasks);
    while (has_tasks(range))
        if (atomic_compare_exchange_weak(tasks, &range, from_back ? range - (1ULL << 32) : range + 1))
            return from_back ? (range >> 32) - 1 : (uint32_t)range;
    return -1;
}

/* Runs `task`, if there is one, and then all that are left. The caller keeps the job from changing. */
static void work(int thread, long task) {
    const struct job job = pool.job;
    long done = 0;
    for (int other = 0; other < job.threads; task = claim((thread + other) % job.threads, other > 0)) {
        if (task < 0) {
            other++;
            continue;
        }
        run_units(job.call, task * job.call->grain, job.call->grain, job.scratch + thread * job.scratch_bytes);
        done++;
    }
    atomic_fetch_sub(&pool.unfinished, done);
}

static void wait_for_tasks(int thread) {
    _Atomic uint64_t *tasks = &pool.ranges[thread].tasks;
    long deadline = now() + SPIN_NANOSECONDS;
    for (long spins = 1; spins % SPINS_BETWEEN_LOOKS || now() < deadline; spins++) {
        if (has_tasks(atomic_load(tasks)))
            return;
        relax();
    }
    pthread_mutex_lock(&pool.mutex);
    atomic_fetch_add(&pool.sleepers, 1);
    if (!has_tasks(atomic_load(tasks)) && !atomic_load(&pool.stopping))
        pthread_cond_wait(&pool.wake, &pool.mutex);
    pthread_mutex_unlock(&pool.mutex);
}

static void *worker(void *argument) {
    for (int thread = (intptr_t)argument; !atomic_load(&pool.stopping);) {
        wait_for_tasks(thread);
        long task = claim(thread, false);
        if (task >= 0)
            work(thread, task);
    }
    return NULL;
}

/* Also runs in the child of a fork, which has none of the workers. */
static void reset_pool(void) {
    pool = (struct pool){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
}

__attribute__((constructor)) static void set_up_pool(void) {
    reset_pool();
    pthread_atfork(NULL, NULL, reset_pool);
}

static bool start_worker(intptr_t thread) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* The worker inherits the mask, and leaves signals to Python. */
    bool started = pthread_create(&pool.handles[thread], NULL, worker, (void *)thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void wake_sleepers(void) {
    if (!atomic_load(&pool.sleepers))
        return;
    pthread_mutex_lock(&pool.mutex);
    atomic_store(&pool.sleepers, 0);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.mutex);
}

void ferrule_stop_workers(void) {
    if (atomic_exchange(&pool.taken, true))
        return;
    atomic_store(&pool.stopping, true);
    wake_sleepers();
    for (; pool.workers; pool.workers--)
        pthread_join(pool.handles[pool.workers], NULL);
    atomic_store(&pool.stopping, false);
    atomic_store(&pool.taken, false);
}

static void share(struct job job, uint64_t tasks) {
    while (pool.workers + 1 < job.threads && pool.workers + 1 < MOST_THREADS && start_worker(pool.workers + 1))
        pool.workers++;
    if (job.threads > pool.workers + 1)
        job.threads = pool.workers + 1;
    pool.job = job;
    atomic_store(&pool.unfinished, tasks);
    for (int thread = 0; thread < job.threads; thread++)
        atomic_store(&pool.ranges[thread].tasks, tasks * thread / job.threads | tasks * (thread + 1) / job.threads << 32);
    wake_sleepers();
    work(0, claim(0, false));
    for (long spins = 1; atomic_load(&pool.unfinished); spins++) {
        if (spins % SPINS_BETWEEN_LOOKS == 0)
            sched_yield();
        relax();
    }
}

static void run_call(struct job job) {
    const struct call *call = job.call;
    long tasks = (call->units + call->grain - 1) / call->grain;
    if (job.threads > tasks)
        job.threads = tasks;
    if (job.threads > 1 && !atomic_exchange(&pool.taken, true)) {
        share(job, tasks);
        atomic_store(&pool.taken, false);
    } else {
        run_units(call, 0, call->units, job.scratch);
    }
}

void ferrule_run_part(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct call_part *part = parameters;
    part->run(part->parameters, tensors, part->first + unit, scratch);
}

static long run_calls(const struct call *calls, long first, long count, int threads, char *scratch, long scratch_bytes) {
    long deadline = now() + SLICE_NANOSECONDS;
    for (long index = first; index < count; index++) {
        const struct call *call = &calls[index];
        if (index > first && now() > deadline)
            return index;
        if (call->fault)
            call->fault->kind = NO_FAULT;
        run_call((struct job){call, scratch, scratch_bytes, threads});
        if (call->fault && call->fault->kind)
            return count + 1 + index;
    }
    return count;
}

/* Kernels compute in the default mode whatever the caller's is. Workers start from here, and so inherit it. */
long ferrule_run(const struct call *calls, long first, long count, int threads, char *scratch, long scratch_bytes) {
    uint64_t mode = float_mode();
    if (mode != DEFAULT_FLOAT_MODE)
        set_float_mode(DEFAULT_FLOAT_MODE);
    long next = run_calls(calls, first, count, threads, scratch, scratch_bytes);
    if (mode != DEFAULT_FLOAT_MODE)
        set_float_mode(mode);
    return next;
}
