/* The commands of the daemon's client. Each has TAKES_SERVER, and finds a connection in
 * `call->server`. A new first word also needs a row in cli/commands.c. */
#ifndef CLI_REMOTE_COMMANDS_H
#define CLI_REMOTE_COMMANDS_H

#include "cli/command.h"

#define PRIORITIES "background|normal|high|critical"
#define FOR_ADMINISTRATORS "It needs an administrator's token.\n"

/* Its first operand. */
static inline const char *name_in(const invocation *call) {
    return call->options->operands.items[0];
}

extern const cli_command job_submit_command, job_list_command, job_show_command, job_logs_command,
    job_cancel_command, job_fetch_command;
extern const cli_command function_deploy_command, function_call_command, function_list_command,
    function_logs_command, function_remove_command;
extern const cli_command node_list_command, node_show_command, node_drain_command,
    node_maintenance_command, node_online_command, node_forget_command, pool_show_command;
extern const cli_command token_create_command, token_list_command, token_revoke_command;
extern const cli_command owner_list_command, owner_show_command, owner_set_command;

/* market.c has them all. */
/* clang-format off */
#define MARKET_COMMANDS(ROW) \
    ROW(show) ROW(quote) ROW(clouds) ROW(accounts) ROW(deposit) ROW(withdraw) ROW(allow) \
    ROW(statement) ROW(audit) ROW(node) ROW(provide) ROW(listings) ROW(tariff) ROW(stake) \
    ROW(unstake) ROW(report) ROW(buy) ROW(sell) ROW(amend) ROW(cancel) ROW(orders) ROW(trades) \
    ROW(holdings) ROW(depth) ROW(history) ROW(statistics) ROW(auction) ROW(auctions) ROW(bid) \
    ROW(call_off) ROW(usage)
/* clang-format on */
#define DECLARE_MARKET_COMMAND(id) extern const cli_command market_##id##_command;
MARKET_COMMANDS(DECLARE_MARKET_COMMAND)

#endif
