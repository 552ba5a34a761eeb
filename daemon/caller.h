/* Who makes a request, as the part `access` has found. */
#ifndef DAEMON_CALLER_H
#define DAEMON_CALLER_H

#include "daemon/daemon.h"

/* Each may do all that those before it may. */
typedef enum role {
    ROLE_NONE,
    ROLE_CLIENT, /* inference */
    ROLE_USER,   /* its owner's jobs and blobs */
    ROLE_ADMIN,
    ROLE_WORKER /* stands apart: it may only join the pool, which an administrator may too */
} role;

static const char *const role_names[] = {"", "client", "user", "admin", "worker", NULL};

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

#endif
