/* motleyd's command line. Nearly every flag stands for a setting. */
#include "daemon.h"
#include "lib/launcher/launcher.h"
#include "support/flags.h"

#include <getopt.h>
#include <stdlib.h>
#include <sys/resource.h>

typedef enum flag_kind { SETTING, CONFIG, MOVE, PLUGIN_DIR, HELP, RELEASE } flag_kind;

static const struct flag {
    const char *name;
    const char *value; /* its placeholder in the help; NULL if it has no value */
    const char *help;
    flag_kind kind;
    const char *prefix; /* of the override that it makes */
} flags[] = {
    {"listen", "HOST:PORT", "where to listen (default 127.0.0.1:8000)", SETTING, "daemon.listen="},
    {"data-dir", "DIR", "where jobs and blobs are kept (default ~/.local/share/motley)", SETTING,
     "daemon.data_dir="},
    {"models", "DIR", "models to serve: NAME/1/model.onnx, or NAME.onnx", SETTING,
     "serving.models="},
    {"store", "URL", "postgresql://... or sqlite:FILE (default: in the data folder)", SETTING,
     "daemon.store="},
    {"join", "URL,URL", "be a worker for these coordinators, or for \"discover\"", SETTING,
     "pool.join="},
    {"token-file", "FILE", "the token with which it joins", SETTING, "pool.token_file="},
    {"coordinator-only", NULL, "run no jobs here", SETTING, "pool.coordinator_only=true"},
    {"move-store", "URL", "copy the SQLite store into an empty postgresql://..., and exit", MOVE,
     NULL},
    {"config", "FILE", "read settings from a file, and again on SIGHUP", CONFIG, NULL},
    {"set", "KEY=VALUE", "override one setting; may repeat", SETTING, ""},
    {"policy", "NAME", "the scheduling policy", SETTING, "policy="},
    {"devices", "A,B", "use only these plugins or devices", SETTING, "devices="},
    {"prefer", "A,B", "give these all that they can run", SETTING, "prefer="},
    {"threads", "N", "cores to use; 0, the default, is all physical ones", SETTING, "threads="},
    {"plugin-dir", "DIR", "also load plugins from there; may repeat", PLUGIN_DIR, NULL},
    {"version", NULL, "show the release", RELEASE, NULL},
    {"help", NULL, "show this help", HELP, NULL}};

enum { FIRST_FLAG = 256 };

/* The lists have room for every argument. */
typedef struct command_line {
    motley_runtime_options options;
    char **settings;
    const char **plugin_dirs;
    const char *move_to;
    bool is_answered;
} command_line;

static void show_help(void) {
    (void)puts("Usage: motleyd [FLAGS]\n\nServes models and runs durable jobs. Its first start "
               "writes an administrator's token\nto admin.token in the data folder.\n\nFlags:");
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        char usage[32];
        (void)snprintf(usage, sizeof usage, "--%s %s", flag->name, flag->value ? flag->value : "");
        (void)printf("  %-20s %s\n", usage, flag->help);
    }
    (void)puts("\n`motley config show` lists every setting. SIGTERM drains and stops it.");
}

static motley_status take_flag(const struct flag *flag, const char *value, command_line *line,
                               motley_error *error) {
    /* getopt_long would take the next flag for a value that was forgotten. */
    if (flag->value && (!value || !*value || strncmp(value, "--", 2) == 0))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--%s needs a value: %s", flag->name, flag->value);
    motley_runtime_options *options = &line->options;
    switch (flag->kind) {
    case SETTING:
        if (asprintf(&line->settings[options->setting_count], "%s%s", flag->prefix,
                     value ? value : "") < 0)
            return OUT_OF_MEMORY(error);
        options->setting_count++;
        break;
    case CONFIG:
        options->config_file = value;
        break;
    case MOVE:
        line->move_to = value;
        break;
    case PLUGIN_DIR:
        line->plugin_dirs[options->plugin_dir_count++] = value;
        break;
    case HELP:
        show_help();
        line->is_answered = true;
        break;
    case RELEASE:
        (void)printf("motleyd %s\n", motley_version());
        line->is_answered = true;
        break;
    }
    return MOTLEY_OK;
}

static motley_status parse(int count, char **arguments, command_line *line, motley_error *error) {
    line->settings = calloc((size_t)count, sizeof *line->settings);
    line->plugin_dirs = calloc((size_t)count, sizeof *line->plugin_dirs);
    if (!line->settings || !line->plugin_dirs)
        return OUT_OF_MEMORY(error);
    line->options.settings = (const char *const *)line->settings;
    line->options.plugin_dirs = line->plugin_dirs;
    struct option accepted[COUNT_OF(flags) + 1] = {{0}};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        accepted[i] = (struct option){
            .name = flags[i].name, .has_arg = flags[i].value != NULL, .val = FIRST_FLAG + (int)i};
    for (int found, at = optind;
         (found = getopt_long(count, arguments, "+:h", accepted, NULL)) != -1; at = optind) {
        if (found == '?')
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown flag %s; see `motleyd --help`",
                               arguments[optind - 1]);
        size_t index = found == 'h' ? COUNT_OF(flags) - 1
                                    : (size_t)((found == ':' ? optopt : found) - FIRST_FLAG);
        if (found >= FIRST_FLAG)
            MOTLEY_TRY(check_whole_flag(arguments[at], flags[index].name, error));
        MOTLEY_TRY(take_flag(&flags[index], found == ':' ? NULL : optarg, line, error));
    }
    if (optind < count)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "unexpected argument \"%s\"; see `motleyd --help`",
                           arguments[optind]);
    return MOTLEY_OK;
}

/* The usual soft limit of 1,024 is for programs that call select. */
static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv) {
    command_line line = {.options = MOTLEY_INIT(motley_runtime_options, .setting_count = 0)};
    motley_error error = MOTLEY_ERROR_INIT;
    motley_status status = parse(argc, argv, &line, &error);
    if (status == MOTLEY_OK && !line.is_answered) {
        allow_all_descriptors();
        status = daemon_run(&line.options, line.move_to, &error);
    }
    for (uint32_t i = 0; i < line.options.setting_count; i++)
        free(line.settings[i]);
    free(line.settings);
    free(line.plugin_dirs);
    if (status == MOTLEY_OK)
        return 0;
    char escaped[sizeof error.message * TEXT_ESCAPE_SIZE];
    text_escape(error.message, false, escaped);
    (void)fprintf(stderr, "motleyd: %s\n", escaped);
    const int exit_status = status == MOTLEY_USAGE ? 2 : 1;
    launcher_abort(exit_status);
    return exit_status;
}
