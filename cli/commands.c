/* The commands of `motley`. */
#include "meshes.h"

#define REMOTE(word, text) (&(const cli_command){.name = (word), .summary = (text)})

const char program_summary[] = "Runs models on whatever processors its plugins reach";

const cli_command *const commands[] = {
    &run_command,
    &generate_command,
    &compress_command,
    &train_command,
    &check_command,
    &inspect_command,
    &bench_command,
    &explain_command,
    &devices_command,
    &plugins_command,
    &plugin_check_command,
    &config_check_command,
    &config_show_command,
    REMOTE("job", "Submits jobs to motleyd, follows them and fetches their outputs"),
    REMOTE("function", "Deploys functions to motleyd, and calls them"),
    REMOTE("node", "Lists the nodes of a pool, and takes them out of use"),
    REMOTE("pool", "Shows the coordinators, the leases and the routing of a pool"),
    REMOTE("token", "Creates, lists and revokes access tokens"),
    REMOTE("owner", "Shows and sets each owner's share and caps"),
    REMOTE("market", "Shows prices, keeps accounts, and trades capacity"),
    REMOTE("usage", "Shows time, energy and cost by owner, node and period"),
    NULL,
};

motley_status command_run(const cli_command *command, invocation *call, motley_error *error) {
    return call->options->mesh ? run_on_mesh(command, call, error) : command->run(call, error);
}
