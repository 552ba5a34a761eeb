/* The daemon's answers as text for people. Nothing is printed with --json. */
#ifndef CLI_REMOTE_TABLE_H
#define CLI_REMOTE_TABLE_H

#include "cli/command.h"

typedef enum cell_format {
    AS_IT_IS, /* a list between commas, an object as KEY=VALUE, and null or nothing as "-" */
    AS_NEEDS, /* an object, without its members that are 0 or false */
    AS_BYTES,
    AS_COUNT,   /* a list's length */
    AS_PERCENT, /* of a share from 0 to 1 */
    AS_MILLISECONDS,
    AS_SECONDS,
    AS_TIME /* to the second */
} cell_format;

/* A list of these ends with a NULL title. */
typedef struct column {
    const char *title;
    const char *key; /* such as "name" or "used.cores" */
    cell_format format;
} column;

/* A line for each object of the list under `key` in the report, or "No KEY." */
void print_table(const invocation *call, const char *key, const column *columns);

/* The same after an empty line, and nothing if the list is empty. */
void print_further_table(const invocation *call, const char *key, const column *columns);

/* A line for each of `columns` that `object` has a value for. */
void print_fields(const invocation *call, const json_t *object, const column *columns);

#endif
