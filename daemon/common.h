/* What every file of motleyd may use, whether or not it knows the daemon. */
#ifndef DAEMON_COMMON_H
#define DAEMON_COMMON_H

#include "daemon/shared_json.h"
#include "lib/text/text.h"
#include "support/arrays.h"
#include "support/clock.h"
#include "support/errors.h"

#include <event2/event.h>
#include <motley/motley.h>
#include <stdatomic.h>

/* Has a timer fire after so long, or at once if that is negative. */
void timer_set(struct event *timer, int64_t us);

/* Any thread may call the rest. */

/* Microseconds since 1970. */
int64_t wall_us(void);

/* The HTTP status that tells a client of such an error. */
int http_status_of(motley_status status);

/* Fills `text` with random digits, and ends it. */
void draw_hex(char *text, size_t size);

#endif
