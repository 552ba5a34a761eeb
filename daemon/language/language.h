/* Language models, as the openai client calls them: those in the folder of models, and those that
 * an outside endpoint runs. */
#ifndef DAEMON_LANGUAGE_H
#define DAEMON_LANGUAGE_H

#include "daemon/daemon.h"

/* Whether the folder of this name holds a language model, and so none for /v2. */
bool language_has_model(const char *repository, const char *name);

/* Sets the name of each model that runs here to true. */
void language_add_names(const motleyd *daemon, json_t *names);

/* With language.mesh, before anything else starts: joins the other ranks. On any but rank 0 it then
 * follows until that has stopped, and the daemon must not start. */
motley_status language_join(motleyd *daemon, bool *out_has_followed, motley_error *error);
/* Once the parts are gone. It gives `status`, or else how the mesh failed. */
motley_status language_leave(motleyd *daemon, motley_status status, motley_error *error);

/* "pipeline" or "tensor" if its ranks share each model in that way, else NULL. */
const char *language_mesh_kind(const motleyd *daemon, uint32_t *out_ranks);

extern const motleyd_part language_part;

#endif
