/* Serves models over the Open Inference Protocol; docs/serving.md is the manual. */
#ifndef DAEMON_SERVING_H
#define DAEMON_SERVING_H

#include "daemon/daemon.h"

/* Sets each model's name to false, as none is a language model. */
void serving_add_names(const motleyd *daemon, json_t *names);

extern const motleyd_part serving_part;

#endif
