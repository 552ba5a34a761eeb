/* Language models, as the openai client calls them: those in the folder of models, and those that
 * an outside endpoint runs. */
#ifndef DAEMON_LANGUAGE_H
#define DAEMON_LANGUAGE_H

#include "daemon/daemon.h"

/* Whether the folder of this name holds a language model, and so none for /v2. */
bool language_has_model(const char *repository, const char *name);

/* Sets the name of each model that runs here to true. */
void language_add_names(const motleyd *daemon, json_t *names);
uint64_t language_open_requests(const motleyd *daemon);

extern const motleyd_part language_part;

#endif
