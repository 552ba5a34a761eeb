#include "options.h"

#include "report.h"
#include "support/flags.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_RUNS = 50, DEFAULT_WARMUP = 5, MAX_RUNS = 1000000 };
enum { WORKLOAD_RUNS = 5, WORKLOAD_WARMUP = 1, UNSET = -1, USAGE_WIDTH = 20 };

typedef struct cli_flag {
    const char *name;
    const char *value; /* its placeholder in the help; NULL if the flag has no value */
    const char *help;
    enum { SWITCH, TEXT, LIST, COUNT, OWN } kind;
    uint32_t group;     /* one of TAKES_*, or 0 if every command takes it */
    size_t field;       /* where in cli_options it goes */
    const char *prefix; /* for a list: what goes before each value */
    int64_t least;      /* for a count */
} cli_flag;

#define STORED_IN(member) .field = offsetof(cli_options, member)
#define SETTING(key) LIST, STORED_IN(settings), .prefix = key "="

static const cli_flag flags[] = {
    {"input", "NAME=FILE", "a .npy, .npz or .pb file, or an image; for a lone input, FILE will do",
     LIST, TAKES_INPUTS, STORED_IN(inputs)},
    {"text", "TEXT", "for a model with a tokenizer.json beside it; several make a batch", LIST,
     TAKES_INPUTS, STORED_IN(texts)},
    {"image-size", "WxH", "of an image; by default the model's, or else its own", TEXT,
     TAKES_INPUTS, STORED_IN(image_size)},
    {"crop", NULL, "keep the image's proportions, and cut off its edges", SWITCH, TAKES_INPUTS,
     STORED_IN(crop)},
    {"bgr", NULL, "put blue first", SWITCH, TAKES_INPUTS, STORED_IN(bgr)},
    {"pixel-range", "N", "what white becomes (default 1, and 255 for integers)", TEXT, TAKES_INPUTS,
     STORED_IN(pixel_range)},
    {"mean", "A,B,C", "then taken from each channel", TEXT, TAKES_INPUTS, STORED_IN(mean)},
    {"std", "A,B,C", "by which each is then divided", TEXT, TAKES_INPUTS, STORED_IN(deviation)},
    {"output-dir", "DIR", "write each output there as a .npy file", TEXT, TAKES_OUTPUT_DIR,
     STORED_IN(output_dir)},
    {"dim", "NAME=N", "the size of a free dimension (default 1)", LIST, TAKES_TIMING,
     STORED_IN(dims)},
    {"runs", "N", "timed runs (default 50)", COUNT, TAKES_TIMING, STORED_IN(runs), .least = 1},
    {"warmup", "N", "runs before those (default 5)", COUNT, TAKES_TIMING, STORED_IN(warmup)},
    {"concurrency", "N", "clients that make those runs at once, for throughput", COUNT, TAKES_LOAD,
     STORED_IN(concurrency), .least = 1},
    {"profile", NULL, "show each step's time, speed and share of the roofline", SWITCH, TAKES_LOAD,
     STORED_IN(profile)},
    {"mesh", "SIZES",
     "share it among ranks: auto, data, pipeline, tensor, or as in data=2,tensor=2", TEXT,
     TAKES_MESH, STORED_IN(mesh)},
    {"workload", "NAME", "time gemm, cholesky or tasks, by default in 5 runs after 1", TEXT,
     TAKES_WORKLOAD, STORED_IN(workload)},
    {"size", "N", "for gemm and cholesky: the side of the matrices", COUNT, TAKES_WORKLOAD,
     STORED_IN(size), .least = 1},
    {"tile", "N", "and of their tiles; by default it suits the threads", COUNT, TAKES_WORKLOAD,
     STORED_IN(tile), .least = 1},
    {"calibrate", NULL, "measure the real devices first, and keep the results", SWITCH,
     TAKES_CALIBRATE, STORED_IN(calibrate)},
    {"shape", "NAME", "for tasks: independent, chain or chains", TEXT, TAKES_WORKLOAD,
     STORED_IN(shape)},
    {"count", "N", "and how many in a run (default 100000)", COUNT, TAKES_WORKLOAD,
     STORED_IN(count), .least = 1},
    {"server", "URL", "the daemon; by default $MOTLEY_SERVER, or this machine's", TEXT,
     TAKES_SERVER, STORED_IN(server)},
    {"token-file", "FILE", "by default $MOTLEY_TOKEN_FILE, or the local daemon's admin.token", TEXT,
     TAKES_SERVER, STORED_IN(token_file)},
    {"ca-file", "FILE", "the certificates to trust; by default $MOTLEY_CA_FILE, or the system's",
     TEXT, TAKES_SERVER, STORED_IN(ca_file)},
    {"retry-for", "DURATION", "how long to try again once the daemon has gone (default 60s)", TEXT,
     TAKES_SERVER, STORED_IN(retry_for)},
    {"config", "FILE", "read settings from a file", TEXT, STORED_IN(config_file)},
    {"set", "KEY=VALUE", "override one setting; may repeat", LIST, STORED_IN(settings)},
    {"policy", "NAME", "the scheduling policy", SETTING("policy")},
    {"devices", "A,B", "use only these plugins or devices", SETTING("devices")},
    {"prefer", "A,B", "give these all that they can run, and others the rest", SETTING("prefer")},
    {"threads", "N", "cores to use; 0, the default, is all physical ones", SETTING("threads")},
    {"plugin-dir", "DIR", "also load plugins from there; may repeat", LIST, STORED_IN(plugin_dirs)},
    {"trace", "FILE", "write a timeline that Perfetto opens, or a picture if FILE ends in .svg",
     TEXT, STORED_IN(trace_file)},
    {"json", NULL, "print one JSON value, also after a failure", SWITCH, STORED_IN(json)},
    {"verbose", NULL, "show what the runtime and its plugins are doing", SWITCH,
     STORED_IN(verbose)},
    {"help", NULL, "show this help", SWITCH, STORED_IN(help)}};

/* What getopt_long returns for an operand, and for the first of a command's flags. */
enum { OPERAND = 1, FIRST_FLAG = 256, MAX_FLAGS = COUNT_OF(flags) + MAX_OWN_FLAGS };

/* The flags that a command takes, its own first, which replace others of the same name.
 * Returns how many. */
static size_t list_flags(const cli_syntax *syntax, cli_flag taken[MAX_FLAGS]) {
    size_t count = 0;
    for (const own_flag *own = syntax->own_flags; own && own->name && count < MAX_OWN_FLAGS; own++)
        taken[count++] = (cli_flag){own->name, own->value, own->help, OWN, STORED_IN(own)};
    for (size_t i = 0, own_count = count; i < COUNT_OF(flags); i++) {
        bool is_taken = !flags[i].group || flags[i].group & syntax->takes;
        for (size_t own = 0; own < own_count; own++)
            is_taken &= strcmp(taken[own].name, flags[i].name) != 0;
        if (is_taken)
            taken[count++] = flags[i];
    }
    return count;
}

bool parse_count(const char *text, int64_t least, int64_t most, int64_t *out_count) {
    char *end = NULL;
    errno = 0;
    *out_count = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno && *out_count >= least &&
           *out_count <= most;
}

/* Both a name and a path may hold '=', so the path is the first tail that exists. */
const char *path_in_argument(const char *argument) {
    for (const char *sign = strchr(argument, '='); sign; sign = strchr(sign + 1, '='))
        if (access(sign + 1, F_OK) == 0)
            return sign + 1;
    const char *first = strchr(argument, '=');
    return first && access(argument, F_OK) != 0 ? first + 1 : argument;
}

static motley_status add_text(text_list *list, const char *prefix, const char *text,
                              motley_error *error) {
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return OUT_OF_MEMORY(error);
    list->items = items;
    if (asprintf(&items[list->count], "%s%s", prefix ? prefix : "", text) < 0)
        return OUT_OF_MEMORY(error);
    list->count++;
    return MOTLEY_OK;
}

static motley_status lacks_value(const cli_flag *flag, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "--%s needs a value: %s", flag->name, flag->value);
}

static motley_status store_flag(const cli_flag *flag, const char *value, cli_options *options,
                                motley_error *error) {
    void *field = (char *)options + flag->field;
    if (flag->kind == SWITCH) {
        *(bool *)field = true;
        return MOTLEY_OK;
    }
    /* getopt_long would take the next flag for a value that was forgotten. */
    if (flag->value && (!*value || strncmp(value, "--", 2) == 0))
        return lacks_value(flag, error);
    if (flag->kind == OWN) {
        char prefix[64];
        (void)snprintf(prefix, sizeof prefix, "%s=", flag->name);
        return add_text(field, prefix, flag->value ? value : "", error);
    }
    if (flag->kind == LIST)
        return add_text(field, flag->prefix, value, error);
    if (flag->kind == TEXT)
        *(const char **)field = value;
    else if (!parse_count(value, flag->least, MAX_RUNS, field))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--%s takes a whole number from %" PRId64 " to %d, not \"%s\"",
                           flag->name, flag->least, MAX_RUNS, value);
    return MOTLEY_OK;
}

/* `found` is what getopt_long returned. */
static motley_status store_argument(const cli_flag *taken, int found, char **arguments,
                                    cli_options *options, motley_error *error) {
    if (found == OPERAND)
        return add_text(&options->operands, NULL, optarg, error);
    if (found == 'h')
        options->help = true;
    else if (found >= FIRST_FLAG)
        return store_flag(&taken[found - FIRST_FLAG], optarg, options, error);
    else if (found == ':')
        return lacks_value(&taken[optopt - FIRST_FLAG], error);
    else if (optopt >= FIRST_FLAG)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--%s takes no value",
                           taken[optopt - FIRST_FLAG].name);
    else if (optopt)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown flag -%c", optopt);
    else
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown flag %s", arguments[optind - 1]);
    return MOTLEY_OK;
}

static motley_status check_operands(const cli_syntax *syntax, const text_list *operands,
                                    motley_error *error) {
    uint32_t most = 0;
    for (const char *word = syntax->operand; word && *word; most++) {
        int length = (int)strcspn(word, " ");
        if (operands->count == most && *word != '[')
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "%.*s is missing", length, word);
        word += length + (word[length] == ' ');
    }
    if (operands->count > most && !syntax->repeats)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "unexpected argument \"%s\"%s",
                           operands->items[most],
                           syntax->takes & TAKES_INPUTS ? "; each input follows an --input" : "");
    return MOTLEY_OK;
}

static motley_status check_workload(const cli_options *options, motley_error *error) {
    if (options->workload &&
        (options->operands.count || options->inputs.count || options->dims.count))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--workload takes no MODEL, --input or --dim");
    if (options->workload && (options->profile || options->concurrency))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--profile and --concurrency go with a MODEL");
    if (options->profile && options->concurrency)
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "--profile times steps on the whole machine, so it takes no --concurrency");
    bool is_tasks = options->workload && strcmp(options->workload, "tasks") == 0;
    if ((!options->workload || is_tasks) && (options->size || options->tile))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--size and --tile go with --workload gemm or cholesky");
    if (!is_tasks && (options->shape || options->count))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--shape and --count go with --workload tasks");
    return MOTLEY_OK;
}

motley_status options_parse(const cli_syntax *syntax, int count, char **arguments,
                            cli_options *options, motley_error *error) {
    options->runs = options->warmup = UNSET;
    cli_flag taken[MAX_FLAGS] = {{0}};
    struct option accepted[MAX_FLAGS + 1] = {{0}};
    for (size_t i = list_flags(syntax, taken); i-- > 0;)
        accepted[i] = (struct option){
            .name = taken[i].name, .has_arg = taken[i].value != NULL, .val = FIRST_FLAG + (int)i};
    /* "-" hands over operands in place, and ":" leaves the complaining to us. */
    for (int found, at = optind;
         (found = getopt_long(count, arguments, "-:h", accepted, NULL)) != -1; at = optind) {
        if (found >= FIRST_FLAG)
            MOTLEY_TRY(check_whole_flag(arguments[at], taken[found - FIRST_FLAG].name, error));
        MOTLEY_TRY(store_argument(taken, found, arguments, options, error));
    }
    for (int i = optind; i < count; i++)
        MOTLEY_TRY(add_text(&options->operands, NULL, arguments[i], error));
    if (syntax->is_config && options->operands.count) {
        if (options->config_file)
            return MOTLEY_FAIL(error, MOTLEY_USAGE, "name the file once, with --config or without");
        options->config_file = options->operands.items[0];
    }
    if (options->runs == UNSET)
        options->runs = options->workload ? WORKLOAD_RUNS : DEFAULT_RUNS;
    if (options->warmup == UNSET)
        options->warmup = options->workload ? WORKLOAD_WARMUP : DEFAULT_WARMUP;
    if (options->help)
        return MOTLEY_OK;
    MOTLEY_TRY(check_workload(options, error));
    if (options->profile)
        MOTLEY_TRY(add_text(&options->settings, NULL, "trace_steps=true", error));
    return options->workload ? MOTLEY_OK : check_operands(syntax, &options->operands, error);
}

void options_free(cli_options *options) {
    text_list *lists[] = {&options->operands, &options->settings, &options->plugin_dirs,
                          &options->inputs,   &options->texts,    &options->dims,
                          &options->own};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (uint32_t item = 0; item < lists[i]->count; item++)
            free(lists[i]->items[item]);
        free(lists[i]->items);
    }
}

void options_describe(const cli_syntax *syntax, FILE *stream) {
    cli_flag taken[MAX_FLAGS];
    size_t count = list_flags(syntax, taken);
    bool was_common = false;
    for (size_t i = 0; i < count; i++) {
        const cli_flag *flag = &taken[i];
        bool is_common = !flag->group && flag->kind != OWN;
        if (!i || is_common != was_common)
            (void)fputs(is_common ? "\nFlags of every command:\n" : "\nFlags:\n", stream);
        was_common = is_common;
        char usage[96];
        int width =
            snprintf(usage, sizeof usage, "--%s %s", flag->name, flag->value ? flag->value : "");
        if (width > USAGE_WIDTH)
            (void)fprintf(stream, "  %s\n", usage);
        (void)fprintf(stream, "  %-*s %s\n", USAGE_WIDTH, width > USAGE_WIDTH ? "" : usage,
                      flag->help);
    }
}

const char *own_flag_next(const cli_options *options, const char *name, uint32_t *position) {
    size_t length = strlen(name);
    while (*position < options->own.count) {
        const char *given = options->own.items[(*position)++];
        if (strncmp(given, name, length) == 0 && given[length] == '=')
            return given + length + 1;
    }
    return NULL;
}

const char *own_flag_text(const cli_options *options, const char *name) {
    const char *last = NULL;
    uint32_t position = 0;
    for (const char *text; (text = own_flag_next(options, name, &position));)
        last = text;
    return last;
}

motley_status own_flag_count(const cli_options *options, const char *name, int64_t least,
                             int64_t most, int64_t *out_count, motley_error *error) {
    const char *text = own_flag_text(options, name);
    if (!text || parse_count(text, least, most, out_count))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                       name, least, most, text);
}
