/* --mesh: the same command on every rank. */
#ifndef CLI_MESHES_H
#define CLI_MESHES_H

#include "command.h"

motley_status run_on_mesh(const cli_command *command, invocation *call, motley_error *error);

#endif
