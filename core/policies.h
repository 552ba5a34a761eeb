/* The policy plugins: calling them, and changing the one in use while work runs. */
#ifndef CORE_POLICIES_H
#define CORE_POLICIES_H

#include "runtime.h"

typedef struct policy_set policy_set;

/* Starts with the policy that the settings name, and tells every policy of the devices. The set
 * lives in the runtime's memory. */
motley_status policies_create(motley_runtime *runtime, motley_error *error);

/* A ticket stays with the policy that first got it, and a policy that has been replaced is still
 * asked for tickets. So a change moves nothing, and can lose nothing. */
void policies_push(policy_set *set, motley_ticket *ticket, uint32_t worker);
/* `turn` counts the worker's calls. */
motley_ticket *policies_pop(policy_set *set, uint32_t worker, uint32_t turn);
bool policies_remove(policy_set *set, motley_ticket *ticket);

/* Whether the ticket has a policy that wants policies_done. */
bool policies_want_done(const policy_set *set, const motley_ticket *ticket);
void policies_done(policy_set *set, motley_ticket *ticket, uint32_t worker, double seconds);

/* These two ask the policy in use. */
motley_status policies_place(policy_set *set, const motley_placement *placement,
                             motley_error *error);
/* An index into the decision's choices: the policy's, or else the planned one, or else 0. */
uint32_t policies_choose(policy_set *set, const motley_decision *decision);

/* Tells every policy, in use or not. */
void policies_device_changed(policy_set *set, uint32_t index, bool usable);

#endif
