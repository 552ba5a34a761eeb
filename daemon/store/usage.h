/* What was used, by device: paying for it, receipts, and the report of time, energy and cost. */
#ifndef DAEMON_STORE_USAGE_H
#define DAEMON_STORE_USAGE_H

#include "books.h"

typedef struct device_use {
    const char *device; /* or "memory", "egress" or "tokens" */
    uint32_t resource;
    bool is_simulated;
    int64_t quantity; /* to pay for */
    int64_t time_us;
    int64_t load_us; /* as if the whole device had worked */
    int64_t estimated_uj;
} device_use;

typedef struct use_list {
    int64_t node;
    const device_use *lines;
    size_t count;
    bool was_paid_before; /* in part, as it ran */
    int64_t copies;       /* of each line, if more than one: the ranks of a job use alike */
} use_list;

#define MOST_USE INT64_C(1000000000000000) /* for each number of a line that travels */

/* As they travel and are stored. The lines point into `list`, and the caller frees them. */
json_t *uses_to_json(const device_use *lines, size_t count);
motley_status uses_from_json(const json_t *list, device_use **out_lines, size_t *out_count,
                             motley_error *error);

/* Pays with `command`, a METER or a CHARGE, and adds to the usage. For a job, `used` is all of one
 * attempt so far, and only what its receipt lacks is paid; so a call that was undone leaves no gap.
 * `out_escrow` is the job after that. Returns what could not be paid. */
int64_t store_pay_for(transaction *within, motley_market_command *command, int64_t generation,
                      const use_list *used, motley_market_escrow *out_escrow);

/* Sets "cost" and "receipt" in a job's JSON. */
void store_add_receipt(transaction *within, int64_t job, bool has_begun, json_t *into);

/* An energy counter rose. `working_uj` of that is to be shared among the hour's users. */
void store_count_energy(transaction *within, int64_t node, const char *device, int64_t risen_uj,
                        int64_t working_uj);

typedef enum usage_period { BY_HOUR, BY_DAY, BY_MONTH, IN_ALL } usage_period;

/* Ends with a NULL. */
extern const char *const usage_period_names[];

typedef struct usage_range {
    int64_t from_us, to_us;
    usage_period period;
    int64_t owner;    /* or ANY_OWNER, which alone gives counters */
    const char *node; /* NULL for all */
} usage_range;

/* {usage, counters}, as the API gives it. */
json_t *store_usage(transaction *within, const usage_range *range);

#endif
