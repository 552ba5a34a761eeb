/* A grant, and the attempts that one thread runs on it in turn. There are several only if all are
 * quick: a flush to the disk takes longer than such a job, so one flush leases many. */
#ifndef DAEMON_NODE_SHIFT_H
#define DAEMON_NODE_SHIFT_H

#include "attempt.h"
#include "daemon/matching/machine.h"

#include <stdatomic.h>

enum { MAX_SHIFT_LENGTH = 64 };

/* The loop's thread owns it, but for `taken`. */
typedef struct shift {
    chore chore;
    struct shift *next;
    motleyd *daemon;
    grant held;
    const motley_device_info *gpus[MAX_GPUS];
    uint32_t gpu_count;
    uint64_t started_ns;
    char *devices, *preferred;
    size_t count;
    atomic_size_t taken;                 /* how many the thread has begun, or was denied */
    attempt *attempts[MAX_SHIFT_LENGTH]; /* NULL once it has ended */
} shift;

/* NULL when memory is out. */
shift *shift_new(const machine *here, const grant *held, const stored_job *first);

/* Takes the attempt, which may be NULL. False if that is so, or memory is out, or it is full. */
bool shift_add(shift *work, const machine *here, attempt *tried);

/* With the attempts that it still has. */
void shift_free(shift *work);

/* Has a thread run the attempts. The loop then calls `ended` for each, and `done` for the shift. */
void shift_start(motleyd *daemon, shift *work, void (*ended)(chore *), void (*done)(chore *));

/* Ends, as not begun, the attempts that the thread has not reached. */
void shift_give_back(shift *work);

/* Gives back those, and stops the one that runs. */
void shift_interrupt(shift *work, const char *reason);

#endif
