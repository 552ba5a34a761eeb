/* A coordinator's part in jobs: it takes them, leases them to the pool's nodes, this one among
 * them, and answers for them over HTTP. */
#ifndef DAEMON_JOBS_SCHEDULER_H
#define DAEMON_JOBS_SCHEDULER_H

#include "daemon/node/node.h"

/* Soon looks again at the jobs that wait. */
void scheduler_wake(motleyd *daemon);

/* Has this node's runner look at the job, and gives its version. */
motley_status scheduler_check(const motleyd *daemon, const job_spec *spec, const char *owner,
                              const char **out_version, motley_error *error);

/* On the store's thread. It takes `job`, and finds its blobs and its owner's name. NULL, with the
 * transaction failed, when memory is out. */
attempt *attempt_from_store(motleyd *daemon, transaction *within, stored_job *job,
                            const attempt_terms *terms);

extern const motleyd_part scheduler_part;

#endif
