/* What the files of this part share. All of it belongs to the loop's thread, except as noted. */
#ifndef DAEMON_LANGUAGE_INTERNAL_H
#define DAEMON_LANGUAGE_INTERNAL_H

#include "daemon/access/access.h"
#include "daemon/chores.h"
#include "daemon/fields.h"
#include "daemon/log.h"
#include "daemon/market/billing.h"
#include "language.h"
#include "lib/files/files.h"
#include "lib/generate/generate.h"

#include <stdatomic.h>
#include <stdlib.h>

#define ENDPOINT_FILE "endpoint.json"
#define EVENT_STREAM "text/event-stream"

enum { MAX_STOPS = 16, MAX_CHOICES = 128, MAX_CACHE_KEY = 256, COMPLETION_TOKENS = 16 };

struct language {
    motleyd *daemon;
    struct local_model *models;
    struct relay *relays;
    int64_t requests; /* under way */
    atomic_bool has_stopped;
    uint64_t prompt_tokens, reused_tokens, generated_tokens, steps, loads;
};

/* One text of an answer. */
typedef struct choice {
    token_list prompt;
    generation *running; /* NULL before it starts, and after it ends */
    size_t read_count, token_count, sent_size;
    bool has_ended;
} choice;

/* A request, from its reading to its answer. */
typedef struct completion {
    chore chore;
    struct completion *next;
    struct language *part;
    struct local_model *model;
    http_request *http;
    json_t *body;
    const char *name; /* the model's */
    int64_t owner;
    bool is_chat, streams, tells_usage, has_begun;

    /* For a local model: */
    generation_request request; /* without a prompt */
    const char *stops[MAX_STOPS];
    char cache_key[MAX_CACHE_KEY + 32];
    size_t copies, choice_count, started_count, ended_count;
    choice *choices;
    json_t *head, *results; /* what each event starts with; and the choices that have ended */
    int64_t prompt_tokens, reused_tokens, new_tokens;
    motley_error error;     /* of the encoding */
    const char *error_code; /* OpenAI's, where the status does not tell it */
} completion;

/* request.c */

/* Reads what only a local model needs to know. */
motley_status completion_read(completion *asked, motley_error *error);
/* Any thread may call it. */
motley_status completion_encode(completion *asked, const generator *model, motley_error *error);
generation_request completion_request(const completion *asked, size_t index);

/* answer.c. The last two answer the request and free it; its generations are released by then. */

/* Takes `event`. NULL gives the stream's last. */
void completion_send_event(completion *asked, json_t *event);
/* Passes on what is new in a choice that runs, or has just ended. */
void completion_update(completion *asked, size_t index, const generation_progress *progress);
void completion_finish(completion *asked);
void completion_fail(completion *asked, int status, const char *message);
void completion_free(completion *asked);

/* local.c */
void local_submit(completion *asked, const char *folder);
/* Has each model look again at whether the part has stopped; and frees them once nothing runs. */
void local_wake_all(struct language *part);
void local_free_all(struct language *part);
bool local_is_loaded(const struct language *part, const char *name);

/* endpoint.c */

/* The texts belong to `document`, which its owner releases, also after a failure. */
typedef struct endpoint {
    json_t *document;
    const char *url, *model, *key_file, *ca_file;
    int64_t price, timeout_us, max_tokens;
    double watts;
} endpoint;

motley_status endpoint_read(const char *folder, endpoint *out_endpoint, motley_error *error);

/* relay.c */
void relay_submit(completion *asked, const char *folder);

/* group.c; any thread. The chorus is NULL without a mesh. */
struct chorus *group_chorus(const motleyd *daemon);
uint32_t group_size(const motleyd *daemon);
/* Stops the daemon if its mesh has failed. It may wait for a step. */
void group_check(const motleyd *daemon);

#endif
