/* What a command of the `motley` program is, and what it is given. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "options.h"
#include "report.h"
#include "steps.h"

#include <motley/motley.h>

typedef struct invocation {
    const cli_options *options;
    const motley_runtime_options *runtime_options;
    motley_runtime *runtime; /* NULL for a command that starts its own */
    double startup_ms;       /* how long the runtime took to create */
    uint32_t startup_warnings;
    step_profile *steps; /* with --profile */
    struct mesh *mesh;   /* with --mesh: this rank */
    bool is_follower;    /* a process other than rank 0, which prints no report */
    void (*end_ranks)(
        int32_t exit_status); /* for a failure, while other processes may be waiting */
    /* For the commands of motley-remote: the daemon, and what their own flags say. */
    struct remote *server;
    json_t *fields;
    /* The command leaves its result here as an object, if it has one. It is printed with --json;
     * without that, the command prints text. NULL after a success means that memory ran out. */
    json_t *report;
} invocation;

typedef struct cli_command {
    const char *name;
    const char *summary;
    const char *details; /* whole lines */
    cli_syntax syntax;
    bool starts_own_runtimes;
    /* NULL for the first word of commands that motley-remote has. */
    motley_status (*run)(invocation *call, motley_error *error);
} cli_command;

/* Each program defines these three. `command_run` is called once the runtime is there. */
extern const char program_summary[];
extern const cli_command *const commands[]; /* ends with NULL */
motley_status command_run(const cli_command *command, invocation *call, motley_error *error);

extern const cli_command run_command;
extern const cli_command generate_command;
extern const cli_command compress_command;
extern const cli_command train_command;
extern const cli_command check_command;
extern const cli_command inspect_command;
extern const cli_command bench_command;
extern const cli_command explain_command;
extern const cli_command config_check_command;
extern const cli_command config_show_command;
extern const cli_command devices_command;
extern const cli_command plugins_command;
extern const cli_command plugin_check_command;

/* {failed, disabled}, each a list of {name, file, reason}; and those of a report as text. */
json_t *unused_plugins(const motley_runtime *runtime);
void print_unused_plugins(const json_t *report);

#endif
