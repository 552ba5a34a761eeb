/* What the parts of motleyd share. All of it belongs to the loop's thread, except as noted. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "daemon/common.h"
#include "daemon/http/http.h"
#include "lib/settings/settings.h"

enum { INSTANCE_SIZE = 33 };

typedef struct motleyd {
    struct event_base *base;
    motley_runtime *runtime; /* any thread; the loop calls motley_runtime_dispatch */
    http_server *http;
    const motley_runtime_options *options;
    program_settings *settings;              /* replaced by a reload, so keep no pointer into it */
    const struct motleyd_part *const *parts; /* ends with a NULL */

    /* Any thread may read these. The folders are absolute. */
    char data_dir[PATH_MAX];
    char blob_dir[PATH_MAX], draft_dir[PATH_MAX]; /* on one file system */
    char tools[PATH_MAX];                         /* where the installed plugins are */
    char instance[INSTANCE_SIZE];                 /* tells this data folder from all others */
    int64_t started_us;
    const char *node_name, *node_secret; /* the part `node` owns them */
    bool is_draining;
    atomic_bool has_stopped; /* any thread */

    /* Each part's own state. A worker has no store, scheduler, functions or routing. */
    struct chores *chores;
    struct store *store;
    struct access *access;
    struct blobs *blobs;
    struct billing *billing;
    struct client *client;
    struct node *node;
    struct scheduler *scheduler;
    struct worker *worker;
    struct routing *routing;
    struct discovery *discovery;
    struct serving *serving;
    struct language *language;
    struct language_group *language_group;
    struct functions *functions;
    struct kernels *kernels;
    struct monitor *monitor;
} motleyd;

/* What may have changed, by the doing of another part or another coordinator. */
enum {
    NOTICE_WORK = 1 << 0, /* the leases, the nodes, or what keeps a job waiting */
    NOTICE_ACCESS = 1 << 1,
    NOTICE_FUNCTIONS = 1 << 2,
    NOTICE_FUNDS = 1 << 3,
    NOTICE_ENDS = 1 << 4,  /* any job may have ended */
    NOTICE_NODES = 1 << 5, /* the scheduler has seen nodes come, go or change */
    NOTICE_ALL = NOTICE_NODES - 1
};

/* Parts start in the order of daemon.c's list, and stop in the reverse. Only `start` is needed. */
typedef struct motleyd_part {
    motley_status (*start)(motleyd *daemon, motley_error *error);
    /* Reads the settings that a reload may change. Also called right after `start`. */
    void (*configure)(motleyd *daemon);
    void (*hear)(motleyd *daemon, uint32_t notices);
    /* Asked again and again once a drain has begun: whether its work is finished. */
    bool (*is_idle)(motleyd *daemon);
    /* The requests for inference that it has yet to answer. */
    uint64_t (*open_requests)(const motleyd *daemon);
    /* Ends its work and its threads. The store, chores and tasks still call back afterwards. */
    void (*stop)(motleyd *daemon);
    /* Frees its state, once nothing calls back any more. Also called if `start` failed. */
    void (*destroy)(motleyd *daemon);
    /* Appends to /metrics, in Prometheus's text format; and adds its keys to /v1/stats. */
    void (*metrics)(motleyd *daemon, struct evbuffer *text);
    void (*statistics)(motleyd *daemon, json_t *into);
} motleyd_part;

void daemon_notify(motleyd *daemon, uint32_t notices);

/* Starts the parts, serves until a signal has drained them, and stops them. With `move_to`, it
 * only moves the store there. */
motley_status daemon_run(const motley_runtime_options *options, const char *move_to,
                         motley_error *error);

/* folder.c; for any thread. A lock lasts until its file is closed, or the process ends, however
 * that does. */
motley_status daemon_lock(const char *path, const char *what, int *out_file, motley_error *error);

/* Makes and locks the data folder, and sets the daemon's `data_dir`, `tools` and `instance`. */
motley_status daemon_open_folder(motleyd *daemon, int *out_lock, motley_error *error);

#endif
