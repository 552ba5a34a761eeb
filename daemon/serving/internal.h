/* What the files of this folder share. All of it belongs to the loop's thread, but for what a chore
 * is handed. A request for inference goes:
 *
 *   infer.c  ->  engine.c  ->  inputs.c  ->  sequence.c  ->  queue.c  ->  run.c  ->  answer.c
 *   is read      waits for     is held to    waits for       waits for    runs,      is written
 *                its model     the model     earlier steps   an instance  in a batch
 *
 * and ends, however it does, in inference_end. */
#ifndef DAEMON_SERVING_INTERNAL_H
#define DAEMON_SERVING_INTERNAL_H

#include "daemon/access/access.h"
#include "daemon/chores.h"
#include "daemon/log.h"
#include "daemon/market/billing.h"
#include "daemon/prometheus.h"
#include "datatype.h"
#include "message.h"
#include "number.h"
#include "signature.h"
#include "support/arrays.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct serving serving;
typedef struct served_model served_model;
typedef struct served_version served_version;
typedef struct engine engine;
typedef struct inference inference;
typedef struct sequence sequence;

/* A place in one line at a time. */
typedef TAILQ_HEAD(waiter_list, waiter) waiter_list;
typedef struct waiter {
    TAILQ_ENTRY(waiter) link;
    waiter_list *list; /* NULL while it is in none */
    /* For engine_await. `problem` is NULL if the engine has come as far as was needed. */
    void (*resume)(struct waiter *self, const motley_error *problem);
    bool needs_plan;
} waiter;

static inline void waiter_join(waiter *self, waiter_list *list) {
    self->list = list;
    TAILQ_INSERT_TAIL(list, self, link);
}

static inline void waiter_leave(waiter *self) {
    if (self->list)
        TAILQ_REMOVE(self->list, self, link);
    self->list = NULL;
}

/* The first, which leaves the line; or NULL. */
static inline waiter *waiter_take(waiter_list *list) {
    waiter *first = TAILQ_FIRST(list);
    if (first)
        waiter_leave(first);
    return first;
}

static inline struct timeval timeval_of(uint64_t ns) {
    return (struct timeval){.tv_sec = (time_t)(ns / 1000000000),
                            .tv_usec = (suseconds_t)(ns % 1000000000 / 1000)};
}

/* Models. Their records last as long as the daemon, so that statistics outlive a load. */

typedef struct tally {
    uint64_t count, ns;
} tally;

enum { STAGE_INPUT, STAGE_INFER, STAGE_OUTPUT, STAGE_COUNT };

typedef struct batch_tally {
    uint64_t rows, count, ns[STAGE_COUNT];
} batch_tally;

typedef struct model_statistics {
    int64_t last_us;
    uint64_t rows, runs, loads, turned_away;
    tally success, failure, queue, stages[STAGE_COUNT];
    histogram latency;
    double core_seconds;
    batch_tally *batches;
    size_t batch_count;
} model_statistics;

struct served_version {
    served_version *next; /* the oldest first */
    served_model *model;
    int64_t number;
    char name[24];
    const char *path; /* the source's; NULL unless the version is served now */
    engine *engine;   /* from the start of a load until it is unloaded */
    /* What the last load from this source found; each may be NULL: */
    json_t *metadata, *config;
    char *problem;
    uint64_t waiting; /* requests that have not begun to run */
    void *sequences;  /* a tree of <search.h> */
    uint64_t sequence_count;
    model_statistics statistics;
};

typedef struct trace_settings {
    json_t *given; /* NULL, or what clients have set */
    int64_t seen;
} trace_settings;

struct served_model {
    served_model *next; /* by name */
    serving *serving;
    char *name;
    model_source *source; /* NULL once its files are gone */
    bool is_withdrawn;    /* by a client's unload, until a client's load */
    served_version *versions;
    trace_settings trace;
};

/* One version of a model in memory, with its queue. */

typedef enum engine_state {
    ENGINE_NEW,
    ENGINE_READING,
    ENGINE_AWAITS_ROOM,
    ENGINE_PLANNING,
    ENGINE_LOADED,
    ENGINE_FAILED
} engine_state;

typedef struct instance {
    engine *engine;
    motley_session *session; /* made when it is first needed */
    uint64_t memory_limit;   /* that the session was made with */
    motley_tensor **tensors; /* a batch's inputs, and then the outputs, which are used again */
    waiter_list batch;
    motley_task *task;
    uint64_t rows, elements, shape_hash, began_ns, submitted_ns;
    uint32_t size;        /* requests in the batch; 0 while it is free */
    motley_view *results; /* room for one request's rows of each output */
    double cores;
} instance;

enum { KNOWN_SHAPES = 32 };

struct engine {
    chore chore;
    TAILQ_ENTRY(engine) link;
    serving *serving;
    served_version *version;
    model_source *source;
    const char *path;
    uint64_t holds; /* by its version, by requests, and by its own loading */
    engine_state state;
    waiter_list waiters;
    motley_error error;
    uint64_t bytes, used_ns; /* `bytes` count against the limit from ENGINE_PLANNING on */
    bool is_charged;
    bool is_wanted; /* for a run, even by a request that has since timed out */

    motley_graph *graph;
    signature signature;
    json_t *metadata, *config;
    char *answer_head; /* the start of every answer's JSON */
    motley_error rows; /* why they are not proven independent; MOTLEY_OK if they are */
    bool may_batch, may_run_on_loop;
    motley_plan *plan;

    waiter_list queue; /* by priority, and then in the order of coming */
    instance *instances;
    uint32_t instance_count, busy;
    bool is_pumping, was_last_run_quick;
    struct event *delay;
    double ns_per_element; /* of the inputs, as runs have shown; 0 before the first */
    struct {
        uint64_t hash, ns;
    } times[KNOWN_SHAPES];
};

/* Requests */

typedef struct wanted_output {
    const port *port;
    uint64_t classes;
    bool is_binary;
    motley_view view;    /* the request's rows of the result */
    motley_tensor *kept; /* holds them while a chore writes the answer */
} wanted_output;

struct inference {
    chore chore;
    waiter place;
    serving *serving;
    http_request *http;
    served_version *version;
    engine *engine;
    sequence *sequence;
    struct event *timer;
    bool is_waiting, runs_alone;

    char *body;
    size_t body_size, json_size;
    bool is_raw; /* the body is the bytes of the only input */
    message message;
    motley_error error; /* of a chore */

    motley_tensor **inputs; /* in the graph's order */
    wanted_output *outputs;
    uint32_t output_count;
    uint64_t level;                 /* of priority; the lowest goes first */
    uint64_t rows, elements, bytes; /* of the inputs; `rows` is 0 if they differ in that */

    struct evbuffer *answer;
    size_t answer_json_size; /* 0 if there is nothing but JSON */
    /* When it came, and what its run took. A batch's time is shared by rows. */
    uint64_t came_ns, began_ns, ended_ns, stage_ns[STAGE_COUNT], own_ns;
    double cores;
};

static inline inference *inference_at(waiter *place) {
    return place ? CONTAINER_OF(place, inference, place) : NULL;
}

typedef struct polling {
    struct event *turn; /* made when it is first needed */
    bool is_on;
    uint64_t window_ns, last_ns, paused_until_ns;
} polling;

struct serving {
    motleyd *daemon;
    char *repository; /* "" for none */
    served_model *models;
    TAILQ_HEAD(, engine) engines; /* in the order of their making */
    struct evbuffer *answer, *binary;
    uint64_t open_requests, runs, uploads;
    bool is_stopping;
    trace_settings trace;
    polling polling;

    /* Settings */
    uint64_t memory_limit, max_queue, max_batch, batch_budget_ns, loop_limit_ns, max_answer;
    uint64_t max_run_memory, max_run_ns, max_sequences, sequence_idle_ns;
    uint32_t instances;
};

/* In the data folder, for the files that clients load models from. They last until the daemon ends.
 */
#define UPLOAD_FOLDER "uploaded-models"

#define STOPPING(error) MOTLEY_FAIL(error, MOTLEY_CANCELLED, "the server is stopping")

/* serving.c. Answers 503 if the daemon takes no new work, and says whether it did. */
bool refuse_if_draining(const serving *part, http_request *http);

/* repository.c */

/* The model's record, made if need be; NULL when memory is out. */
served_model *model_record(serving *part, const char *name);
served_version *version_record(served_model *model, int64_t number);
/* Takes over `source`, which may be NULL, and unloads what came from the one before. */
void model_adopt(served_model *model, model_source *source);
/* Looks for new models, and for changes to those that are not loaded. */
void repository_scan(serving *part);
/* Scans, and gives the index. `extend` may be NULL, or adds to the entry of each version. */
json_t *repository_list(serving *part, bool only_ready,
                        void (*extend)(const served_version *version, json_t *entry));
/* Forgets what loads have found out about the models that are not in memory. */
void repository_reconsider(serving *part);
void repository_free(serving *part);
/* By the parameters "model" and "version" of a route. These answer a request for what is not there,
 * or cannot be served, and return NULL. */
served_model *model_of_route(serving *part, http_request *request);
served_version *version_of_route(serving *part, http_request *request);
/* Why the version cannot be served, or NULL. */
const char *version_problem(const served_version *version);

static inline bool version_is_loaded(const served_version *version) {
    return version->engine && version->engine->state == ENGINE_LOADED;
}

/* engine.c */

/* Starts to load the file, for a caller who then holds the engine; NULL when memory is out. */
engine *engine_create(served_version *version, model_source *source, const char *path);
/* The version's own engine, loaded on demand, and held for the caller; NULL likewise. */
engine *engine_of(served_version *version);
/* Resumes the waiter, perhaps at once, when the model has been read or, if it needs that, planned.
 */
void engine_await(engine *model, waiter *place);
void engine_release(engine *model);
/* Makes a loaded engine its version's own; and the reverse, after which it ends with its work. */
void engine_install(engine *model);
void version_unload(served_version *version);
/* Unloads models to keep the memory limit, and plans those that then have room. */
void engines_make_room(serving *part);
void engines_stop(serving *part);

/* loading.c. The two steps of a load, and its undoing; each for a chore. */
motley_status engine_read(engine *model, motley_error *error);
motley_status engine_plan(engine *model, motley_error *error);
void engine_clear(engine *model);
/* To the system. Under another allocator the first call sets glibc's up, which two threads must not
 * do at once; so the part makes that call when it starts. */
void return_free_memory(void);
/* The message of an error of the engine's, without the path of its file. */
const char *engine_message(const engine *model, const motley_error *error);

/* describe.c */
json_t *describe_metadata(const engine *model);
json_t *describe_config(const engine *model);

/* infer.c */
void route_infer(http_request *http, void *context);
/* Answers with the error, and ends the request. */
void inference_fail(inference *request, const motley_error *error);
/* The same with a finished answer, which is emptied. */
void inference_answer(inference *request, struct evbuffer *answer);
void inference_set_waiting(inference *request, bool is_waiting);
/* Ends a request whose client has gone, and says whether it did. */
bool inference_drop_if_abandoned(inference *request);

/* inputs.c. Fills `inputs`, but for what a sequence feeds, and `outputs`. */
motley_status inference_match(inference *request, motley_error *error);

/* sequence.c */
void sequence_enter(inference *request);
/* Keeps the state among a step's results, which are in the graph's order. */
motley_status sequence_advance(inference *request, const motley_view *results, motley_error *error);
/* Gives the turn to the next step. */
void sequence_leave(inference *request);
void sequences_free(served_version *version);

/* queue.c */
uint64_t queue_capacity(const served_version *version);
void queue_add(inference *request);
/* Puts the requests of a failed batch first in the queue, each to run alone. */
void queue_retry(engine *model, waiter_list *batch);
void queue_pump(engine *model);

/* run.c. Runs the instance's batch, which ends now or later. */
void run_start(instance *runner);

/* polling.c */
void polling_note_quick_run(serving *part, uint64_t now_ns);

/* answer.c */
motley_status answer_check_size(const inference *request, motley_error *error);
/* Writes the answer from `outputs`, and ends the request. `tensors` are the run's outputs;
 * returns whether it still needs them, so that no run may write them again. */
bool answer_send(inference *request, motley_tensor *const *tensors);

/* statistics.c */
void statistics_note_request(const inference *request, bool has_succeeded, uint64_t now_ns);
void statistics_note_run(const engine *model, uint64_t rows, const uint64_t ns[STAGE_COUNT]);
void route_statistics(http_request *http, void *context);
void serving_metrics(motleyd *daemon, struct evbuffer *text);
void serving_statistics(motleyd *daemon, json_t *into);

/* tracing.c */
void route_trace(http_request *http, void *context);
void route_logging(http_request *http, void *context);
void trace_request(const inference *request, const char *owner, bool has_succeeded,
                   uint64_t now_ns);

/* control.c */
void route_index(http_request *http, void *context);
void route_load(http_request *http, void *context);
void route_unload(http_request *http, void *context);

#endif
