/* The command line after the command's name. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <motley/base.h>
#include <stdbool.h>

/* The flags that only some commands take. */
enum {
    TAKES_INPUTS = 1 << 0,
    TAKES_OUTPUT_DIR = 1 << 1,
    TAKES_TIMING = 1 << 2,
    TAKES_WORKLOAD = 1 << 3,
    TAKES_CALIBRATE = 1 << 4,
    TAKES_LOAD = 1 << 5,
    TAKES_SERVER = 1 << 6,
    TAKES_MESH = 1 << 7
};

/* A flag that a command declares itself. It is parsed into cli_options.own as it stands. */
typedef struct own_flag {
    const char *name;
    const char *value; /* its placeholder in the help; NULL if the flag has no value */
    const char *help;
    const char *key; /* these two are for fields.h */
    int kind;
} own_flag;
enum { MAX_OWN_FLAGS = 48 };

typedef struct cli_syntax {
    const char *operand; /* such as "MODEL" or "NAME [AMOUNT]"; NULL if the command has none */
    bool repeats;        /* the last operand may come more than once */
    bool is_config;      /* the operand stands for --config */
    uint32_t takes;
    const own_flag *own_flags; /* NULL, or a list that ends with a NULL name */
} cli_syntax;

typedef struct text_list {
    char **items;
    uint32_t count;
} text_list;

/* The lists own their texts; the single ones point into the arguments, and are NULL if unset. */
typedef struct cli_options {
    text_list operands;
    text_list settings; /* "KEY=VALUE", in the order given */
    text_list plugin_dirs;
    text_list inputs;
    text_list texts;
    text_list dims;
    text_list own; /* "FLAG=VALUE" for the command's own flags, in the order given */
    const char *config_file;
    const char *trace_file;
    const char *output_dir;
    const char *image_size, *pixel_range, *mean, *deviation;
    const char *mesh;
    const char *workload;
    const char *shape;
    const char *server;
    const char *token_file;
    const char *ca_file;
    const char *retry_for;
    int64_t size; /* these four are 0 if unset */
    int64_t tile;
    int64_t count;
    int64_t runs;
    int64_t warmup;
    int64_t concurrency;
    bool crop, bgr;
    bool profile;
    bool calibrate;
    bool json;
    bool verbose;
    bool help;
} cli_options;

/* `arguments[0]` is the command's name. The caller frees `options`, also after a failure. */
motley_status options_parse(const cli_syntax *syntax, int count, char **arguments,
                            cli_options *options, motley_error *error);
void options_free(cli_options *options);

/* Lists the flags of a command, its own first. */
void options_describe(const cli_syntax *syntax, FILE *stream);

/* The last value of an own flag as it was written: "" for one that has none, NULL if not given. */
const char *own_flag_text(const cli_options *options, const char *name);

/* Its values one by one. `*position` starts at 0. */
const char *own_flag_next(const cli_options *options, const char *name, uint32_t *position);

/* Leaves `*out_count` as it is if the flag was not given. */
motley_status own_flag_count(const cli_options *options, const char *name, int64_t least,
                             int64_t most, int64_t *out_count, motley_error *error);

/* Where the path starts in an argument NAME=FILE, or FILE alone. */
const char *path_in_argument(const char *argument);

/* Whether `text` is nothing but the digits of a number from `least` to `most`. */
bool parse_count(const char *text, int64_t least, int64_t most, int64_t *out_count);

#endif
