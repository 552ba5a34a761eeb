/* A node that has no store, and takes its jobs from a coordinator. docs/workers.md has the
 * protocol.
 */
#ifndef DAEMON_WORKER_H
#define DAEMON_WORKER_H

#include "daemon/matching/traits.h"

/* That of the coordinator which it talks to now; "" before it knows one. Any thread may call it. */
void worker_coordinator(const motleyd *daemon, char url[MAX_ADDRESS + 1]);

/* Fails if the worker has ended the loop, because the pool will not have it. */
motley_status worker_outcome(const motleyd *daemon, motley_error *error);

extern const motleyd_part worker_part;

#endif
