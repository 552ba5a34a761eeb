/* What a rank owes to mpiexec when it fails, which may be before it has a runtime. */
#ifndef LIB_LAUNCHER_H
#define LIB_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a launcher started this process as another rank than 0. */
bool launcher_says_follower(void);

/* A fault that all ranks have is to be told once: this gives rank 0 the time to end the others. */
void launcher_yield_to_leader(void);

/* Waits until the launcher has read the output, which it would drop as it kills the ranks. */
void launcher_drain(void);

/* Has the launcher, if there is one, end all ranks. The others would wait for ever for one that
 * exits before it has joined. */
void launcher_abort(int32_t exit_status);

#endif
