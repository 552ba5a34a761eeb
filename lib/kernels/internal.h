/* What the files of the library share. Messages take no lock; all that changes a state takes the
 * set's. */
#ifndef LIB_KERNELS_INTERNAL_H
#define LIB_KERNELS_INTERNAL_H

#include "queue.h"
#include "support/clock.h"
#include "support/errors.h"

#include <pthread.h>
#include <stdlib.h>

/* An address is a generation above an index. So is a gate, above a count of those who are sending:
 * a record is never freed, and serves another kernel only once its gate is closed and empty. */
enum { INDEX_BITS = 32, CHUNK_SIZE = 1024, MAX_CHUNKS = 4096 };
#define GATE_CLOSED (UINT64_C(1) << 31)

enum {
    SIGNAL_SCHEDULED = 1 << 0, /* a turn or its work is under way, and no other is to start */
    SIGNAL_LOOK = 1 << 1,      /* at its queue and its state */
    SIGNAL_WAKE = 1 << 2
};

typedef struct kernel {
    /* These stay as they are while the gate is open. */
    motley_kernels *set;
    motley_address address;
    motley_kernel_desc desc;
    char id[MOTLEY_KERNEL_ID_SIZE];

    /* Under the set's lock: */
    _Atomic uint32_t state;
    atomic_bool drains; /* it was active when it began to terminate */
    bool is_listed, is_removed;
    struct kernel *next; /* with the same hash, or among the free */
    motley_error *failure;
    motley_address *waiters; /* those that found the queue full */
    uint32_t waiter_count;
    atomic_bool has_waiters;

    _Alignas(APART) _Atomic uint64_t gate;
    _Atomic uint32_t signals;
    _Atomic uint64_t refused;

    /* Its turns' own. */
    _Alignas(APART) bool is_stalled, has_work_ended;
    motley_status work_status;
    motley_error *work_error;
    uint64_t work_ns; /* when it began; and once it has ended, how long it took */
    atomic_int holds; /* on its next turn: that of the turn before, and that of its work */
    _Atomic uint64_t handled, sent, dropped, turns, busy_ns;

    queue messages;
} kernel;

struct motley_kernels {
    motley_runtime *runtime;
    motley_kernels_options options;
    _Atomic(_Atomic(kernel *) *) chunks[MAX_CHUNKS];

    pthread_mutex_t lock;
    pthread_cond_t has_changed; /* there is room, or one has terminated */
    uint32_t record_count, listed_count, living_count, bucket_count;
    kernel **buckets, *free_records;
    motley_kernel_metrics forgotten;
    bool is_shut_down;
    atomic_uint waiting_for_bytes;

    _Alignas(APART) _Atomic uint64_t clock;
    _Alignas(APART) _Atomic uint64_t long_bytes;
};

/* What a `motley_turn` is the start of. */
typedef struct turn_state {
    motley_turn shown;
    kernel *own;
    bool has_submitted;
} turn_state;

/* For a count that only one thread changes at a time. */
static inline void count_up(_Atomic uint64_t *count, uint64_t more) {
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

/* Copies as much of a struct as both sides know, but for its size. */
static inline void copy_sized(void *to, const void *from) {
    const uint32_t room = *(const uint32_t *)to, size = *(const uint32_t *)from;
    if (room > sizeof room && size > sizeof size)
        memcpy((char *)to + sizeof room, (const char *)from + sizeof room,
               (room < size ? room : size) - sizeof room);
}

/* directory.c. The first takes no lock, and may give the record of another generation. The others
 * are for those who hold it. */
kernel *directory_record(motley_kernels *set, motley_address address);
kernel *directory_listed(motley_kernels *set, motley_address address, motley_error *error);
void directory_forget(kernel *ended);

/* life.c, from a turn. After the second, the kernel must not be touched. */
void life_fail(kernel *own, motley_status status, const motley_error *error);
void life_end(kernel *own);

/* turns.c: has it take a turn. The caller is within its gate, or holds the lock. */
void turns_signal(kernel *target, uint32_t signal);

/* post.c: wakes those who wait for room in its queue. */
void post_wake_waiters(kernel *own);

#endif
