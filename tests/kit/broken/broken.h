/* A plugin that keeps every rule but the one that $KIT_FAULT has it break. $KIT_INTERFACE names the
 * one interface that it offers. */
#ifndef TESTS_BROKEN_H
#define TESTS_BROKEN_H

#include <motley/frontend.h>
#include <motley/market.h>
#include <motley/processor.h>
#include <motley/router.h>
#include <motley/runner.h>
#include <motley/transform.h>
#include <motley/transport.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum { QUEUE_ROOM = 4096 };

typedef struct queued {
    motley_ticket *ticket;
    uint32_t worker;
    pthread_t pusher;
} queued;

typedef struct ticket_queue {
    pthread_mutex_t lock;
    uint32_t count;
    queued entries[QUEUE_ROOM];
} ticket_queue;

typedef struct broken {
    const motley_host *host;
    motley_profile profile;
    motley_device_info device;
    atomic_uint_least64_t used_bytes;
    pthread_mutex_t lock;
    pthread_t courier; /* completes the latest work of a remote device */
    bool has_courier;
    ticket_queue queue;
} broken;

static inline bool fault(const char *name) {
    const char *chosen = getenv("KIT_FAULT");
    return chosen && strcmp(chosen, name) == 0;
}

extern const motley_processor broken_processor;
extern motley_policy broken_policy;
extern const motley_frontend broken_frontend;
extern const motley_transform broken_transform;
extern const motley_market broken_market;
extern const motley_runner broken_runner;
extern const motley_router broken_router;
extern const motley_transport broken_transport;

#endif
