/* Generators on a mesh. The leader uses them as any others, from any threads. The other ranks only
 * follow: they open and close what it does, and compute their part of each step. Sampling, the
 * tokenizer's work and the texts stay with the leader. */
#ifndef LIB_GENERATE_CHORUS_H
#define LIB_GENERATE_CHORUS_H

#include "lib/mesh/mesh.h"

#include <pthread.h>

/* For generator_options. A model that cannot be opened spoils nothing, but a step that fails does:
 * all later ones fail alike, and the mesh must be ended. */
typedef struct chorus {
    mesh *ranks;
    pthread_mutex_t lock; /* of the mesh, and of the rest */
    uint32_t opened_count;
    motley_error failure;
} chorus;

#define CHORUS_INIT(joined)                                                                        \
    { (joined), PTHREAD_MUTEX_INITIALIZER, .failure = MOTLEY_ERROR_INIT }

/* On the leader, once its generators are closed: lets the others go. */
motley_status chorus_end(chorus *self, motley_error *error);

/* What spoiled it, or NULL. It may wait for a step. */
const motley_error *chorus_failure(chorus *self);

/* On the others, until that. `folder` is this rank's copy of the only model; or if it
 * `is_repository`, it holds copies under the names of the leader's folders. */
motley_status chorus_follow(mesh *ranks, const char *folder, bool is_repository,
                            motley_error *error);

#endif
