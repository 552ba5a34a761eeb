/* Who calls, and whether they may. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "daemon/daemon.h"

/* Each may do all that those before it may. */
typedef enum role {
    ROLE_NONE,
    ROLE_CLIENT, /* inference */
    ROLE_USER,   /* its owner's jobs and blobs */
    ROLE_ADMIN,
    ROLE_WORKER /* stands apart: it may only join the pool, which an administrator may too */
} role;

/* By role; ends with a NULL. */
extern const char *const role_names[];

/* For http_route.access: the least role, perhaps with ACCESS_OPEN_ALONE. */
enum {
    /* No token is needed while the daemon listens on loopback and has one owner. */
    ACCESS_OPEN_ALONE = 1 << 8,
    /* A worker of the house's may call it for an owner, whom it names as other nodes do. */
    ACCESS_BY_WORKERS = 1 << 9,
    ACCESS_ROLE = ACCESS_OPEN_ALONE - 1,
    ACCESS_INFERENCE = ROLE_CLIENT | ACCESS_OPEN_ALONE
};

enum { OWNER_SIZE = 65, FIRST_OWNER_ID = 1 };
#define FIRST_OWNER "admin"
#define HOUSE_NAME "house" /* the market's own account, which no owner may be called */

typedef struct caller {
    char owner[OWNER_SIZE]; /* FIRST_OWNER for a caller who needed no token; "" on an open route */
    role role;
    int64_t owner_id;
    int64_t max_stored_bytes, max_run_us;
    bool is_forwarded; /* by another node, which has checked the token and chosen this one */
} caller;

/* The request owns it. */
static inline const caller *caller_of(const http_request *request) {
    return http_note(request);
}

/* The one owner whose things the caller may see, or 0 for all. */
static inline int64_t caller_scope(const http_request *request) {
    return caller_of(request)->role == ROLE_ADMIN ? 0 : caller_of(request)->owner_id;
}

/* Whether the nodes that it joins are the house's own, and so trusted. */
static inline bool caller_is_house(const caller *who) {
    return who->role == ROLE_ADMIN || who->owner_id == FIRST_OWNER_ID;
}

/* With a node's secret for a token, "ID NAME" of the owner for whom the call is made. */
#define CALLER_HEADER "Motley-Caller"

/* The token in pool.token_file, on a worker. Any thread may call it. */
const char *access_join_token(const motleyd *daemon);

/* For http_options.admit, with the daemon as its context. */
bool access_admit(http_request *request, const http_route *route, void *context);

/* Whether the pool has a single owner, who then needs no token for inference. */
bool access_has_one_owner(const motleyd *daemon);

extern const motleyd_part access_part;

#endif
