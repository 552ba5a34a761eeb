/* No code of a user's runs in the daemon, so its kernels are all of one sort, a station: it may put
 * each message through a model, and then passes it to another kernel or keeps it to be fetched. */
#ifndef DAEMON_KERNELS_INTERNAL_H
#define DAEMON_KERNELS_INTERNAL_H

#include "daemon/access/access.h"
#include "daemon/client/client.h"
#include "kernels.h"
#include "stream.h"

#include <motley/kernels.h>
#include <stdatomic.h>

/* An owner's kernels know of no others. It lasts until the daemon stops. */
typedef struct owner_kernels {
    struct owner_kernels *next;
    int64_t owner;
    motley_kernels *set;
    char name[OWNER_SIZE];
} owner_kernels;

/* The loop's, as is a station but where noted. */
struct kernels {
    motleyd *daemon;
    owner_kernels *owners;
    model_shelf shelf;
    struct station *awaited; /* those for whose messages a client waits */
    bool has_stopped;
};

typedef struct station {
    chore notice, ending; /* which its turns post to the loop */
    struct kernels *part;
    owner_kernels *home;
    motley_address address;
    json_t *spec;
    const char *to; /* an id, NODE/ID for one elsewhere, or NULL */
    bool is_listed, has_ended;
    outgoing call;
    size_t sending_count; /* of `outgoing`, in that call */

    /* Its turns' own. */
    stream *model; /* or NULL */
    motley_address destination;
    bool has_result; /* of the first message, which is not passed on yet */

    pthread_mutex_t lock; /* for these: */
    json_t *kept;
    size_t kept_bytes;
    json_t *outgoing; /* for the other node */
    size_t outgoing_bytes;
    uint64_t unbilled_ns;
    bool is_noticed, is_full;

    http_request *reader;
    struct event *on_timeout;
    struct station *next_awaited;
} station;

/* station.c. It takes `spec`, and frees it without the memory. */
station *station_new(struct kernels *part, owner_kernels *home, json_t *spec);
motley_status station_receive(void *context, motley_turn *turn, motley_error *error);
void station_release(void *context);
/* For one that has left the list, or was never in it. It is freed once it has ended too. */
void station_unlist(station *self);

/* Answers with what it has kept, as soon as there is any or the time has passed. */
void station_read(station *self, http_request *request, int64_t wait_us);
void station_dismiss_reader(station *self);

/* Does what its turns have left for the loop. It may free it. */
void station_attend(station *self);

/* The messages that wait to go to the other node; and the end of the first of them. */
json_t *station_copy_outgoing(station *self);
void station_take_outgoing(station *self, size_t arrived, size_t failed, const char *problem);

/* courier.c. The first does nothing while a batch is under way. */
void courier_send(station *self);
void courier_receive(struct kernels *part, const owner_kernels *home, http_request *request);

extern const char *const receipt_names[];

#endif
