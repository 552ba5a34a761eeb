/* Persistent kernels: long-lived state that wakes on a message. They are in libmotley-kernels.
 *
 * A kernel has no thread. Its turns are tasks on the runtime's workers, one at a time, so an idle
 * one costs only memory. A turn may call what any thread may.
 *
 *     created -> launched -> active <-> deactivated        any -> terminating -> terminated */
#ifndef MOTLEY_KERNELS_H
#define MOTLEY_KERNELS_H

#include <motley/session.h>

typedef struct motley_kernels motley_kernels;

/* Names one kernel of a set, and never a later one. 0 names none. */
typedef uint64_t motley_address;

enum {
    MOTLEY_KERNEL_CREATED = 0,
    MOTLEY_KERNEL_LAUNCHED = 1,
    MOTLEY_KERNEL_ACTIVE = 2,
    MOTLEY_KERNEL_DEACTIVATED = 3,
    MOTLEY_KERNEL_TERMINATING = 4,
    MOTLEY_KERNEL_TERMINATED = 5
};

enum {
    /* Kernels take messages only from outside, and motley_turn_send is MOTLEY_UNSUPPORTED. */
    MOTLEY_KERNELS_NO_MESSAGING = 1 << 0
};

/* A field that is 0 has its default. */
typedef struct motley_kernels_options {
    uint32_t struct_size;
    uint32_t flags;
    uint32_t queue_capacity;    /* messages for each kernel: 1,024 */
    uint32_t max_message_bytes; /* 65,536 */
    uint32_t max_hops;          /* 8 */
    uint32_t reserved;
    /* While long messages take this much, all queues together, those from outside find their queue
     * full. By default there is no such bound. */
    uint64_t max_queued_bytes;
} motley_kernels_options;

/* Sending copies it. A turn may send on one that it was given as it is. */
typedef struct motley_message {
    uint32_t struct_size;
    uint32_t size;
    const void *data;    /* in a turn, aligned to 16 bytes */
    uint64_t tag;        /* the sender's own */
    motley_address from; /* set by sending; 0 is outside */
    /* Of the set's hybrid logical clock: nanoseconds since 1970, or more where that keeps it above
     * all earlier stamps. To send, it is 0 or a stamp that the new one must follow. */
    uint64_t stamp;
    uint32_t hops; /* each sending by a kernel adds one */
    uint32_t reserved;
} motley_message;

enum {
    MOTLEY_RECEIPT_DELIVERED = 0, /* it is in the queue of an active kernel */
    MOTLEY_RECEIPT_PENDING = 1,   /* it is in the queue, until the kernel is activated */
    MOTLEY_RECEIPT_NOT_FOUND = 2, /* or the kernel is not launched, or is terminating */
    MOTLEY_RECEIPT_QUEUE_FULL = 3,
    MOTLEY_RECEIPT_TIMED_OUT = 4, /* the queue stayed full */
    MOTLEY_RECEIPT_TOO_MANY_HOPS = 5
};

typedef struct motley_receipt {
    uint32_t struct_size;
    uint32_t outcome; /* that of the first message that was not queued, if there is one */
    uint32_t queued;  /* how many were, from the first on */
    uint32_t reserved;
    uint64_t stamp; /* of the last of those */
} motley_receipt;

/* One call of a kernel's `receive`. It and its messages are valid during the call. */
typedef struct motley_turn {
    uint32_t struct_size;
    uint32_t count;                        /* 0 if it was only woken */
    const motley_message *const *messages; /* those of one sender are in their order */
    /* `count` on entry. The messages that it leaves come again in its next turn, and new ones do
     * not bring that about: only room in a queue that it found full, the end of its work, or a
     * wake. */
    uint32_t handled;
    uint32_t has_work_ended; /* that of motley_turn_submit, with this error or NULL: */
    const motley_error *work_error;
    uint64_t work_ns; /* from submitting it to its end */
    motley_kernels *kernels;
    motley_address self;
    motley_team *team;
} motley_turn;

enum { MOTLEY_KERNEL_ACTIVATE_ON_LAUNCH = 1 << 0 };

#define MOTLEY_KERNEL_ID_SIZE 128

typedef struct motley_kernel_desc {
    uint32_t struct_size;
    uint32_t flags;
    const char *id; /* copied; 1 to 127 bytes */
    /* It does not block. A failure terminates the kernel. */
    motley_status (*receive)(void *context, motley_turn *turn, motley_error *error);
    motley_release release; /* optional: called once it has had its last turn */
    void *context;
    uint32_t queue_capacity; /* 0 for the set's */
    int32_t priority;        /* of its turns and its work */
} motley_kernel_desc;

typedef struct motley_kernel_metrics {
    uint32_t struct_size;
    uint32_t kernels; /* those counted that have not terminated */
    uint64_t queued;  /* messages, now */
    uint64_t handled;
    uint64_t sent;
    uint64_t refused; /* at its queue, as it was full or they had too many hops */
    uint64_t dropped; /* left in its queue when it terminated */
    uint64_t turns;
    uint64_t busy_ns; /* in those */
} motley_kernel_metrics;

typedef struct motley_kernel_info {
    uint32_t struct_size;
    uint32_t state;
    char id[MOTLEY_KERNEL_ID_SIZE];
    void *context;
    motley_status failure; /* what `receive` failed with, or MOTLEY_OK */
    char reason[252];
} motley_kernel_info;

/* The set, which the caller destroys before the runtime. `options` may be NULL. Any thread. */
MOTLEY_API motley_status motley_kernels_create(motley_runtime *runtime,
                                               const motley_kernels_options *options,
                                               motley_kernels **out_kernels, motley_error *error);

/* Terminates all, and refuses to create or launch from now on. It does not wait. Any thread. */
MOTLEY_API void motley_kernels_shut_down(motley_kernels *kernels);

/* Shuts it down, and waits until all have terminated. Not for a task, nor while another thread
 * uses the set. NULL is ignored. */
MOTLEY_API void motley_kernels_destroy(motley_kernels *kernels);

/* Writes up to `room` addresses, and returns how many there are. Any thread. */
MOTLEY_API uint32_t motley_kernels_list(motley_kernels *kernels, motley_address *out_addresses,
                                        uint32_t room);

/* A kernel. An id that one which has not terminated has is refused with MOTLEY_BUSY; one that has
 * is forgotten. After a failure `release` is not called. The set owns the kernel. Any thread. */
MOTLEY_API motley_status motley_kernel_create(motley_kernels *kernels,
                                              const motley_kernel_desc *desc,
                                              motley_address *out_address, motley_error *error);

/* These are MOTLEY_USAGE from a state that does not lead there. Activating gives the kernel a turn,
 * and after deactivating, the turn that is under way is its last. Any thread. */
MOTLEY_API motley_status motley_kernel_launch(motley_kernels *kernels, motley_address address,
                                              motley_error *error);
MOTLEY_API motley_status motley_kernel_activate(motley_kernels *kernels, motley_address address,
                                                motley_error *error);
MOTLEY_API motley_status motley_kernel_deactivate(motley_kernels *kernels, motley_address address,
                                                  motley_error *error);

/* It takes no more messages. An active one still handles those that it has, for as long as it need
 * not wait for a queue or a wake. It does not wait. Any thread. */
MOTLEY_API void motley_kernel_terminate(motley_kernels *kernels, motley_address address);

/* The same, and it leaves the list once it has terminated. Its metrics stay in the totals.
 * Any thread. */
MOTLEY_API void motley_kernel_remove(motley_kernels *kernels, motley_address address);

/* 0 if there is none. Any thread. */
MOTLEY_API motley_address motley_kernel_find(motley_kernels *kernels, const char *id);

/* The caller sets `struct_size` in both. They are MOTLEY_USAGE for a kernel that is not listed.
 * With an address of 0, the second gives the totals. Any thread. */
MOTLEY_API motley_status motley_kernel_describe(motley_kernels *kernels, motley_address address,
                                                motley_kernel_info *out_info, motley_error *error);
MOTLEY_API motley_status motley_kernel_measure(motley_kernels *kernels, motley_address address,
                                               motley_kernel_metrics *out_metrics,
                                               motley_error *error);

/* Gives an active kernel a turn, with or without messages. Any thread. */
MOTLEY_API void motley_kernel_wake(motley_kernels *kernels, motley_address address);

/* Messages from outside, in order. The array's stride is its first entry's `struct_size`, and the
 * caller sets the receipt's. It waits up to `timeout_ns` for room, which in a task must be 0.
 *
 * The receipt tells what became of them. The call itself fails, with nothing sent, for a message
 * that is too long (MOTLEY_LIMIT) or whose stamp is over 60 s ahead (MOTLEY_INVALID).
 * Any thread. */
MOTLEY_API motley_status motley_kernel_send(motley_kernels *kernels, motley_address to,
                                            const motley_message *messages, uint32_t count,
                                            uint64_t timeout_ns, motley_receipt *out_receipt,
                                            motley_error *error);

/* The same from a kernel, on the thread of its turn. If the queue is full, it is woken when there
 * is room. */
MOTLEY_API motley_status motley_turn_send(motley_turn *turn, motley_address to,
                                          const motley_message *messages, uint32_t count,
                                          motley_receipt *out_receipt, motley_error *error);

/* motley_session_submit, once in a turn and on its thread. The kernel's next turn comes when the
 * run has ended. It is MOTLEY_CANCELLED for one that is terminating and has no messages left. */
MOTLEY_API motley_status motley_turn_submit(motley_turn *turn, motley_session *session,
                                            motley_tensor *const *inputs, uint32_t input_count,
                                            motley_tensor **outputs, uint32_t output_count,
                                            motley_error *error);

#endif
