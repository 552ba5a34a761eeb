/* The kinds of job: the runtime's runner plugins. They never change, so any thread may read them.
 */
#ifndef DAEMON_NODE_KINDS_H
#define DAEMON_NODE_KINDS_H

#include "daemon/matching/spec.h"

#include <motley/runner.h>

typedef struct job_kind {
    const char *name, *version; /* the runtime owns them */
    motley_runner runner;       /* a copy, in which what the plugin lacks is NULL */
    void *instance;
    motley_error obstacle; /* why it cannot be used here, if its status says so */
} job_kind;

/* Starts them. The list ends with one that has no name. The caller frees it; NULL when memory is
 * out. */
job_kind *kinds_start(const motleyd *daemon);

motley_status kind_check(const job_kind *kind, const motley_job_request *request,
                         motley_error *error);

motley_status kinds_get(const job_kind *kinds, const char *name, const job_kind **out_kind,
                        motley_error *error);

/* A job as its runner sees it. It points into `spec`. Free it after a failure too. */
motley_status job_request_make(const job_spec *spec, const char *owner,
                               motley_job_request *out_request, motley_error *error);
void job_request_free(motley_job_request *request);

#endif
