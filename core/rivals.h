/* Rivals are devices on one hardware, such as two kernel libraries. A plan binds only one of them
 * for a node, so what runs show of them steers later plans of the same model.
 *
 * A device's pace is its measured over its estimated time, in plans that it led: those in which it
 * had most of the work. */
#ifndef CORE_RIVALS_H
#define CORE_RIVALS_H

#include "plan.h"

struct binding;
struct frame;

/* Fills the claims' `model` and `paces`. False when memory is out. */
bool rivals_recall(claims *gathered);

/* Once the plan has its regions and its manner. */
void rivals_find_leader(motley_plan *plan, const claims *placed);

/* Once the binding of a plan that runs in order has its steps. */
void rivals_bind(struct binding *sized, const struct frame *running);

/* After the last region of a binding that has a `pace_cell`. */
void rivals_record(struct binding *sized, const struct frame *running);

#endif
