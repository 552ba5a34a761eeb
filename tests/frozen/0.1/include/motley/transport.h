/* The "transport/1" interface: messages among the processes of one computation, which are its
 * ranks. One thread at a time uses a transport, and no call keeps a buffer that it is given.
 *
 * Every call returns once this rank's part is done, and may wait for other ranks until then. The
 * members of a group make its collective calls in the same order, with the same sizes. After a call
 * has failed, only `complain` and `abort` may be called. */
#ifndef MOTLEY_TRANSPORT_H
#define MOTLEY_TRANSPORT_H

#include <motley/plugin.h>

#define MOTLEY_TRANSPORT_INTERFACE "transport/1"

/* The group that has every rank. A group's members are numbered from 0, in the order of ranks. */
#define MOTLEY_ALL_RANKS 0

typedef struct motley_transport {
    uint32_t struct_size;
    uint32_t reserved;

    /* Whether a launcher of this transport started the process. It loads and starts nothing. */
    int32_t (*is_launched)(void *instance);

    /* Each rank calls both, once in its life. */
    motley_status (*join)(void *instance, uint32_t *out_rank, uint32_t *out_count,
                          motley_error *error);
    motley_status (*leave)(void *instance, motley_error *error);

    /* Called by all ranks. Those that give the same colour get a group of their own. */
    motley_status (*split)(void *instance, uint32_t colour, uint32_t *out_group,
                           motley_error *error);

    /* Between two ranks, in order. Both give the same size. */
    motley_status (*send)(void *instance, uint32_t to, const void *data, uint64_t bytes,
                          motley_error *error);
    motley_status (*receive)(void *instance, uint32_t from, void *data, uint64_t bytes,
                             motley_error *error);

    motley_status (*broadcast)(void *instance, uint32_t group, uint32_t member, void *data,
                               uint64_t bytes, motley_error *error);

    /* `data` has a part for each member, side by side. Each fills its own, and gets all. */
    motley_status (*gather)(void *instance, uint32_t group, void *data, const uint64_t *part_bytes,
                            motley_error *error);

    /* In place; each member gets the same sums. */
    motley_status (*sum)(void *instance, uint32_t group, float *numbers, uint64_t count,
                         motley_error *error);

    /* `numbers` has `count` for each member in turn, and each gets the sums of its own. */
    motley_status (*sum_parts)(void *instance, uint32_t group, const float *numbers, uint64_t count,
                               float *out_sums, motley_error *error);

    /* For a rank other than 0 that cannot go on. The call in which rank 0 next waits fails with
     * this cause, so that rank 0 can report it and abort. It returns if that has not happened
     * within some seconds. */
    void (*complain)(void *instance, const motley_error *cause);

    /* Ends the processes of all ranks, this one too. It may be called after the runtime is gone. */
    void (*abort)(int32_t exit_status);
} motley_transport;

#endif
