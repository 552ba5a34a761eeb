/* Language models, as the openai client calls them: those in the folder of models, and those that
 * an outside endpoint runs. */
#ifndef DAEMON_LANGUAGE_H
#define DAEMON_LANGUAGE_H

#include "daemon/daemon.h"

/* Whether the folder of this name holds a language model, and so none for /v2. */
bool language_has_model(const char *repository, const char *name);

/* With language.mesh, before anything else starts: joins the other ranks. On any but rank 0 it then
 * follows until that has stopped, and the daemon must not start. */
motley_status language_join(motleyd *daemon, bool *out_has_followed, motley_error *error);
/* Once the parts are gone. It gives `status`, or else how the mesh failed. */
motley_status language_leave(motleyd *daemon, motley_status status, motley_error *error);

extern const motleyd_part language_part;

#endif
