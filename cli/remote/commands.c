#include "commands.h"

#include "cli/fields.h"
#include "cli/progress.h"
#include "remote.h"

const char program_summary[] = "These commands call motleyd, on this machine or another";

#define MARKET_ENTRY(id) &market_##id##_command,

const cli_command *const commands[] = {
    &job_submit_command,
    &job_list_command,
    &job_show_command,
    &job_logs_command,
    &job_cancel_command,
    &job_fetch_command,
    &function_deploy_command,
    &function_call_command,
    &function_list_command,
    &function_logs_command,
    &function_remove_command,
    &node_list_command,
    &node_show_command,
    &node_drain_command,
    &node_maintenance_command,
    &node_online_command,
    &node_forget_command,
    &pool_show_command,
    &token_create_command,
    &token_list_command,
    &token_revoke_command,
    &owner_list_command,
    &owner_show_command,
    &owner_set_command,
    MARKET_COMMANDS(MARKET_ENTRY) NULL,
};

motley_status command_run(const cli_command *command, invocation *call, motley_error *error) {
    motley_status status =
        fields_read(command->syntax.own_flags, call->options, &call->fields, error);
    if (status == MOTLEY_OK)
        status = remote_open(call, &call->server, error);
    if (status == MOTLEY_OK)
        status = command->run(call, error);
    progress_clear();
    remote_close(call->server);
    json_decref(call->fields);
    return status;
}
