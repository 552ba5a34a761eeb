/* Daemons that have the pool's key find each other by hellos over UDP. That only tells where a
 * coordinator is: joining it still takes a token. All of this belongs to the loop's thread. */
#ifndef DAEMON_DISCOVERY_H
#define DAEMON_DISCOVERY_H

#include "daemon/daemon.h"

/* Among the URLs to join, it stands for the coordinators that are found. */
#define DISCOVER "discover"

void discovery_add_coordinators(const motleyd *daemon, json_t *urls);

/* As /v1/pool has it; null where discovery is off. */
json_t *discovery_describe(const motleyd *daemon);

extern const motleyd_part discovery_part;

#endif
