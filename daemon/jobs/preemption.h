/* For the planner. */
#ifndef DAEMON_JOBS_PREEMPTION_H
#define DAEMON_JOBS_PREEMPTION_H

#include "placement.h"

/* Whether the job would fit on a node that is full. Both set the grant that it would then have. */
bool preemption_would_help(const planning *plan, const job_spec *spec, seat *place);
void preemption_make_room(planning *plan, const job_spec *spec, seat *place);

/* Stops the lease, and the later ones of its shift. */
void preemption_stop(planning *plan, lease *held);

#endif
