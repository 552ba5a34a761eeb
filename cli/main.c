/* Finds the command, gives it a runtime, and turns its result into output and an exit status.
 * Both `motley` and `motley-remote` start here, each with its own list of commands. */
#include "command.h"
#include "lib/launcher/launcher.h"
#include "lib/settings/settings.h"
#include "trace.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct listener {
    int32_t log_level;
    trace_file *trace;
    atomic_uint warnings;
    step_profile steps;
} listener;

static void on_log(void *context, int32_t level, const char *message) {
    listener *ears = context;
    ears->warnings += level == MOTLEY_LOG_WARNING;
    if (level <= ears->log_level)
        tell("%s%s", level == MOTLEY_LOG_WARNING ? "warning: " : "", message);
}

static void on_span(void *context, const motley_span *span) {
    listener *ears = context;
    if (ears->trace)
        trace_add(ears->trace, span);
    steps_add(&ears->steps, span);
}

static motley_status run_on_runtime(const cli_command *command, invocation *call, listener *ears,
                                    motley_error *error) {
    const cli_options *options = call->options;
    motley_runtime_options runtime_options = MOTLEY_INIT(
        motley_runtime_options, .settings = (const char *const *)options->settings.items,
        .setting_count = options->settings.count, .config_file = options->config_file,
        .plugin_dirs = (const char *const *)options->plugin_dirs.items,
        .plugin_dir_count = options->plugin_dirs.count, .log = on_log,
        .trace = ears->trace || options->profile ? on_span : NULL, .context = ears);
    program_settings_declare(&runtime_options);
    call->runtime_options = &runtime_options;
    call->steps = &ears->steps;
    if (command->starts_own_runtimes)
        return command->run(call, error);
    uint64_t start_ns = steady_ns();
    MOTLEY_TRY(motley_runtime_create(&runtime_options, &call->runtime, error));
    call->startup_ms = ms_since(start_ns);
    call->startup_warnings = ears->warnings;
    if (ears->trace && is_simulated(call->runtime))
        trace_use_simulated_clock(ears->trace, call->runtime);
    motley_status status = command_run(command, call, error);
    motley_runtime_destroy(call->runtime);
    return status;
}

static motley_status run_with_trace(const cli_command *command, invocation *call,
                                    motley_error *error) {
    listener ears = {.log_level = call->options->verbose ? MOTLEY_LOG_INFO : MOTLEY_LOG_WARNING,
                     .steps = STEP_PROFILE_INIT};
    if (call->options->trace_file && command->starts_own_runtimes)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "%s runs in several processes, so it has no --trace", command->name);
    if (call->options->trace_file && !(call->options->mesh && launcher_says_follower()))
        MOTLEY_TRY(trace_open(call->options->trace_file, &ears.trace, error));
    motley_status status = run_on_runtime(command, call, &ears, error);
    steps_free(&ears.steps);
    if (status == MOTLEY_OK)
        return trace_close(ears.trace, error);
    motley_error later = MOTLEY_ERROR_INIT;
    if (trace_close(ears.trace, &later) != MOTLEY_OK)
        tell("%s", later.message);
    return status;
}

/* What follows `word` in a name of two words, such as "config show", or NULL. */
static const char *second_word(const char *name, const char *word) {
    size_t length = strlen(word);
    return strncmp(name, word, length) == 0 && name[length] == ' ' ? name + length + 1 : NULL;
}

static bool starts_a_name(const char *word) {
    for (size_t i = 0; commands[i]; i++)
        if (second_word(commands[i]->name, word))
            return true;
    return false;
}

/* Lists the commands whose first word is `word`, or all if there are none such. */
static void describe_program(const char *word, FILE *stream) {
    const bool lists_all = !word || !starts_a_name(word);
    (void)fprintf(stream, "Usage: motley COMMAND [ARGUMENTS] [FLAGS]\n\n%s.\n\nCommands:\n",
                  program_summary);
    int width = 0;
    for (size_t i = 0; commands[i]; i++)
        if ((int)strlen(commands[i]->name) > width)
            width = (int)strlen(commands[i]->name);
    for (size_t i = 0; commands[i]; i++)
        if (lists_all || second_word(commands[i]->name, word))
            (void)fprintf(stream, "  %-*s  %s\n", width, commands[i]->name, commands[i]->summary);
    (void)fputs("\n`motley COMMAND --help` tells more, and `motley --version` gives the release.\n"
                "\nExit status: 0 done; 1 the work failed or a result was wrong; 2 wrong usage or\n"
                "config; 3 bad input; 4 unsupported; 5 over a limit.\n",
                stream);
}

static void describe_command(const cli_command *command, FILE *stream) {
    const cli_syntax *syntax = &command->syntax;
    (void)fprintf(stream, "Usage: motley %s%s%s%s [FLAGS]\n\n%s.\n%s", command->name,
                  syntax->operand ? " " : "", syntax->operand ? syntax->operand : "",
                  syntax->repeats ? "..." : "", command->summary, command->details);
    options_describe(syntax, stream);
}

/* For the program, or its commands that start with `word`, if `command` is NULL. */
static motley_status show_help(const cli_command *command, const char *word, invocation *call,
                               motley_error *error) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return OUT_OF_MEMORY(error);
    if (command)
        describe_command(command, stream);
    else
        describe_program(word, stream);
    if (fclose(stream) == 0)
        call->report = json_pack("{s:s}", "help", text);
    free(text);
    if (!call->options->json)
        (void)fputs(text_field(call->report, "help"), stdout);
    return MOTLEY_OK;
}

/* `words` ends with a NULL. */
static const cli_command *find_command(char **words) {
    for (size_t i = 0; words[0] && commands[i]; i++) {
        const char *name = commands[i]->name, *second = second_word(name, words[0]);
        if (second ? words[1] && strcmp(second, words[1]) == 0
                   : !strchr(name, ' ') && strcmp(name, words[0]) == 0)
            return commands[i];
    }
    return NULL;
}

static motley_status refuse_command(const char *name, motley_error *error) {
    char names[768] = "", seconds[768] = "";
    for (size_t i = 0; commands[i]; i++) {
        const char *second = second_word(commands[i]->name, name);
        append_text(names, sizeof names, "%s%s", i ? ", " : "", commands[i]->name);
        if (second)
            append_text(seconds, sizeof seconds, "%s%s", *seconds ? " or " : "", second);
    }
    if (*seconds)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "after \"%s\" comes %s", name, seconds);
    if (!*name || *name == '-')
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "a command must come first: %s; see `motley --help`", names);
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown command \"%s\"; found: %s", name, names);
}

/* The daemon's client is a program of its own, so that no other command pays for loading libcurl
 * and OpenSSL. Returns only if it cannot start. */
static motley_status hand_over(char **argv, motley_error *error) {
    static const char name[] = "/motley-remote";
    char path[PATH_MAX + sizeof name];
    if (!realpath("/proc/self/exe", path))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "/proc/self/exe: %s", strerror(errno));
    memcpy(strrchr(path, '/'), name, sizeof name);
    (void)execv(path, argv);
    if (errno == ENOENT)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "%s is missing; it is built where configure finds libcurl and OpenSSL",
                           path);
    return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s: %s", path, strerror(errno));
}

static motley_status dispatch(int argc, char **argv, cli_options *options, invocation *call,
                              motley_error *error) {
    const char *name = argc > 1 ? argv[1] : "";
    bool is_help =
        strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    const cli_command *command = find_command(argv + 1 + is_help);
    if (command && !command->run)
        return hand_over(argv, error);
    if (is_help)
        return show_help(command, argv[2], call, error);
    if (strcmp(name, "--version") == 0) {
        call->report = json_pack("{s:s}", "version", motley_version());
        if (!options->json)
            say("motley %s", motley_version());
        return MOTLEY_OK;
    }
    if (!command && argc == 3 && strcmp(argv[2], "--help") == 0 && starts_a_name(name))
        return show_help(NULL, name, call, error);
    if (!command)
        return refuse_command(name, error);
    int words = strchr(command->name, ' ') ? 2 : 1;
    motley_status status =
        options_parse(&command->syntax, argc - words, argv + words, options, error);
    if (status != MOTLEY_OK)
        return MOTLEY_FAIL(error, status, "%s; see `motley %s --help`", error->message,
                           command->name);
    return options->help ? show_help(command, NULL, call, error)
                         : run_with_trace(command, call, error);
}

/* Known before the flags are parsed, since it bears on their errors too. */
static bool has_flag(int argc, char **argv, const char *flag) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcspn(argv[i], "=") == strlen(flag) && strncmp(argv[i], flag, strlen(flag)) == 0)
            return true;
    return false;
}

/* Returns false if memory ran out. */
static bool print_report(invocation *call, const char *failure) {
    if (failure)
        call->report = report_merge(call->report ? call->report : json_object(),
                                    json_pack("{s:o}", "error", text_json(failure)));
    char *text = json_dumps(call->report, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    bool whole = text != NULL;
    (void)puts(whole ? text : "{\"error\": \"out of memory\"}");
    free(text);
    return whole;
}

static int exit_status(motley_status status) {
    switch (status) {
    case MOTLEY_OK:
        return 0;
    case MOTLEY_USAGE:
        return 2;
    case MOTLEY_INVALID:
        return 3;
    case MOTLEY_UNSUPPORTED:
        return 4;
    case MOTLEY_LIMIT:
    case MOTLEY_NO_MEMORY:
        return 5;
    default:
        return 1;
    }
}

int main(int argc, char **argv) {
    /* Past `ulimit -f`, a write should fail as on a full disk, and not end the process. */
    (void)signal(SIGXFSZ, SIG_IGN);

    cli_options options = {.json = has_flag(argc, argv, "--json")};
    invocation call = {.options = &options,
                       .end_ranks = has_flag(argc, argv, "--mesh") ? launcher_abort : NULL};
    motley_error error = MOTLEY_ERROR_INIT;
    motley_status status = dispatch(argc, argv, &options, &call, &error);
    if (status == MOTLEY_OK && !call.report && !call.is_follower)
        status = OUT_OF_MEMORY(&error);
    if (status != MOTLEY_OK && call.end_ranks == launcher_abort)
        launcher_yield_to_leader();
    if (options.json && !call.is_follower &&
        !print_report(&call, status == MOTLEY_OK ? NULL : error.message))
        status = OUT_OF_MEMORY(&error);
    json_decref(call.report);
    options_free(&options);

    int cause = fflush(stdout) != 0 ? errno : EIO;
    if (status != MOTLEY_OK)
        tell("%s", error.message);
    if (status != MOTLEY_OK && call.end_ranks) {
        launcher_drain();
        (void)close(STDERR_FILENO); /* the cause is told, and MPICH has nothing to add */
        call.end_ranks(exit_status(status));
    }
    if (!ferror(stdout))
        return exit_status(status);
    tell("cannot write to standard output: %s", strerror(cause));
    return exit_status(status == MOTLEY_OK ? MOTLEY_FAILED : status);
}
