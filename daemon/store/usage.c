#include "usage.h"

#include "internal.h"
#include "records.h"

#include <stdlib.h>

#define HOUR_US (MOTLEY_MARKET_HOUR * 1000)

const char *const usage_period_names[] = {"hour", "day", "month", "all", NULL};

/* Lines */

enum { MAX_LINES = 256, MAX_DEVICE_NAME = 256 };

json_t *uses_to_json(const device_use *lines, size_t count) {
    json_t *list = json_array();
    for (const device_use *line = lines; line && line < lines + count; line++)
        if (json_array_append_new(
                list,
                json_pack("[s,s,b,I,I,I,I]", line->device, motley_resource_name(line->resource),
                          line->is_simulated, (json_int_t)line->quantity, (json_int_t)line->time_us,
                          (json_int_t)line->load_us, (json_int_t)line->estimated_uj)) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static bool read_use(json_t *item, device_use *out_line) {
    const char *resource;
    int is_simulated;
    json_int_t numbers[4];
    if (json_unpack(item, "[s,s,b,I,I,I,I]", &out_line->device, &resource, &is_simulated,
                    &numbers[0], &numbers[1], &numbers[2], &numbers[3]) != 0 ||
        market_resource_parse(resource, &out_line->resource, NULL) != MOTLEY_OK)
        return false;
    *out_line = (device_use){out_line->device, out_line->resource, is_simulated, numbers[0],
                             numbers[1],       numbers[2],         numbers[3]};
    bool is_right = strlen(out_line->device) <= MAX_DEVICE_NAME;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        is_right &= numbers[i] >= 0 && numbers[i] <= MOST_USE;
    return is_right;
}

motley_status uses_from_json(const json_t *list, device_use **out_lines, size_t *out_count,
                             motley_error *error) {
    const size_t count = json_array_size(list);
    device_use *lines = count <= MAX_LINES ? calloc(count + 1, sizeof *lines) : NULL;
    if (!lines && count <= MAX_LINES)
        return OUT_OF_MEMORY(error);
    size_t read = 0;
    while (lines && read < count && read_use(json_array_get(list, read), &lines[read]))
        read++;
    if (read < count) {
        free(lines);
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "line %zu of what was used is wrong", read + 1);
    }
    *out_lines = lines;
    *out_count = count;
    return MOTLEY_OK;
}

/* Paying */

typedef struct bill {
    int64_t cost[MOTLEY_RESOURCE_COUNT], unpaid[MOTLEY_RESOURCE_COUNT];
    motley_market_escrow *escrow;
} bill;

static int64_t bounded_sum(int64_t a, int64_t b) {
    return a < MOTLEY_MARKET_MAX - b ? a + b : MOTLEY_MARKET_MAX;
}

static void add_to_bill(void *context, const motley_market_event *event) {
    bill *sum = context;
    const motley_market_usage *line = &event->usage;
    if (event->kind == MOTLEY_EVENT_ESCROW && sum->escrow)
        *sum->escrow = event->escrow;
    if (event->kind != MOTLEY_EVENT_USAGE || line->resource >= MOTLEY_RESOURCE_COUNT)
        return;
    sum->cost[line->resource] =
        bounded_sum(sum->cost[line->resource], bounded_sum(line->cost, line->prepaid));
    sum->unpaid[line->resource] = bounded_sum(sum->unpaid[line->resource], line->unpaid);
}

static int64_t beyond(int64_t total, sql_rows *row, const char *column) {
    return total > sql_int(row, column) ? total - sql_int(row, column) : 0;
}

static void leave_out_paid(transaction *within, uint64_t job, int64_t generation,
                           device_use *line) {
    sql_rows *row = sql_query(within->db, "receipt_line", SQL_INT(job), SQL_INT(generation),
                              SQL_TEXT(line->device));
    line->quantity = beyond(line->quantity, row, "quantity");
    line->time_us = beyond(line->time_us, row, "time_us");
    line->load_us = beyond(line->load_us, row, "load_us");
    line->estimated_uj = beyond(line->estimated_uj, row, "estimated_uj");
}

/* Devices of one resource divide its amount by their quantities, and the last gets what is left. */
static int64_t take_share(int64_t *amount, int64_t quantity, int64_t quantity_left) {
    int64_t share = quantity < quantity_left
                        ? (int64_t)((__int128)*amount * quantity / quantity_left)
                        : *amount;
    *amount -= share;
    return share;
}

int64_t store_pay_for(transaction *within, motley_market_command *command, int64_t generation,
                      const use_list *used, motley_market_escrow *out_escrow) {
    device_use *lines = transaction_copy(within, used->lines, used->count * sizeof *lines);
    if (!lines)
        return 0;
    int64_t *left = command->values, all_unpaid = 0;
    for (device_use *line = lines; line < lines + used->count; line++) {
        const device_use one = *line;
        for (int64_t copy = 1; copy < used->copies; copy++) {
            line->quantity = bounded_sum(line->quantity, one.quantity);
            line->time_us += one.time_us;
            line->load_us += one.load_us;
            line->estimated_uj += one.estimated_uj;
        }
        if (command->job && used->was_paid_before)
            leave_out_paid(within, command->job, generation, line);
        left[line->resource] = bounded_sum(left[line->resource], line->quantity);
    }
    bill sum = {.escrow = out_escrow};
    command->node = (uint64_t)used->node;
    if (books_call(within, command, add_to_bill, &sum, NULL) != MOTLEY_OK) /* it overflows */
        all_unpaid = MOTLEY_MARKET_MAX;
    for (const device_use *line = lines; line < lines + used->count; line++) {
        const uint32_t resource = line->resource;
        const int64_t cost = take_share(&sum.cost[resource], line->quantity, left[resource]);
        const int64_t unpaid = take_share(&sum.unpaid[resource], line->quantity, left[resource]);
        left[resource] -= line->quantity;
        all_unpaid = bounded_sum(all_unpaid, unpaid);
        if (command->job)
            sql_run(within->db, "add_to_receipt", SQL_INT(command->job), SQL_INT(generation),
                    SQL_TEXT(line->device), SQL_INT(resource), SQL_INT(line->is_simulated),
                    SQL_INT(line->quantity), SQL_INT(line->time_us), SQL_INT(line->load_us),
                    SQL_INT(line->estimated_uj), SQL_INT(cost), SQL_INT(unpaid),
                    SQL_INT(MOTLEY_MARKET_MAX));
        sql_run(within->db, "add_to_usage", SQL_INT(within->now_us / HOUR_US), SQL_INT(used->node),
                SQL_TEXT(line->device), SQL_INT(command->owner), SQL_INT(resource),
                SQL_INT(line->is_simulated), SQL_INT(line->quantity), SQL_INT(line->time_us),
                SQL_INT(line->load_us), SQL_INT(line->estimated_uj), SQL_INT(cost),
                SQL_INT(MOTLEY_MARKET_MAX));
    }
    free(lines);
    return all_unpaid;
}

void store_count_energy(transaction *within, int64_t node, const char *device, int64_t risen_uj,
                        int64_t working_uj) {
    sql_run(within->db, "add_to_counter", SQL_INT(within->now_us / HOUR_US), SQL_INT(node),
            SQL_TEXT(device), SQL_INT(risen_uj), SQL_INT(working_uj));
}

/* Reports */

static json_t *millionths(sql_rows *row, const char *column) {
    return sql_is_null(row, column) ? json_null() : json_real((double)sql_int(row, column) / 1e6);
}

/* Adds to `line` what a line of a receipt and one of the usage both have. */
static json_t *describe_use(sql_rows *row, json_t *line) {
    json_t *use = json_pack(
        "{s:o,s:s,s:b,s:o,s:o,s:o,s:o}", "device", text_json(sql_text(row, "device")), "resource",
        motley_resource_name((uint32_t)sql_int(row, "resource")), "simulated",
        (int)sql_int(row, "is_simulated"), "quantity", amount_json(sql_int(row, "quantity")),
        "seconds", millionths(row, "time_us"), "estimated_joules", millionths(row, "estimated_uj"),
        "cost", amount_json(sql_int(row, "cost")));
    if (json_object_update_new(line, use) == 0)
        return line;
    json_decref(line);
    return NULL;
}

void store_add_receipt(transaction *within, int64_t job, bool has_begun, json_t *into) {
    json_t *lines = transaction_need(within, json_array());
    int64_t cost = 0;
    for (sql_rows *row = has_begun ? sql_query(within->db, "receipt", SQL_INT(job)) : NULL; row;
         row = sql_next(row)) {
        cost = bounded_sum(cost, sql_int(row, "cost"));
        transaction_append(
            within, lines,
            describe_use(row, json_pack("{s:o}", "unpaid", amount_json(sql_int(row, "unpaid")))));
    }
    if (json_object_set_new(into, "receipt", lines) != 0 ||
        json_object_set_new(into, "cost", amount_json(cost)) != 0)
        transaction_lacks_memory(within);
}

static json_t *describe_counter(sql_rows *row) {
    const int64_t idle_uj = sql_int(row, "risen_uj") - sql_int(row, "share_uj");
    return json_pack("{s:s,s:o,s:o,s:o,s:o,s:f}", "period", sql_text(row, "period"), "node",
                     text_json(sql_text(row, "node_name")), "device",
                     text_json(sql_text(row, "device")), "joules", millionths(row, "risen_uj"),
                     "shared_joules", millionths(row, "share_uj"), "idle_joules",
                     (double)idle_uj / 1e6);
}

json_t *store_usage(transaction *within, const usage_range *range) {
    /* Of "2026-01-31T09:00Z". */
    static const int lengths[] = {[BY_HOUR] = 17, [BY_DAY] = 10, [BY_MONTH] = 7, [IN_ALL] = 0};
    json_t *usage = transaction_need(within, json_array());
    json_t *counters = transaction_need(within, json_array());
    for (sql_rows *row =
             sql_query(within->db, "usage", SQL_INT(range->from_us / HOUR_US),
                       SQL_INT((range->to_us - 1) / HOUR_US + 1), SQL_INT(lengths[range->period]),
                       SQL_INT(range->owner), SQL_TEXT(range->node));
         row; row = sql_next(row))
        if (sql_is_null(row, "owner_name"))
            transaction_append(within, counters, describe_counter(row));
        else
            transaction_append(
                within, usage,
                describe_use(row, json_pack("{s:s,s:o,s:s,s:o}", "period", sql_text(row, "period"),
                                            "node", text_json(sql_text(row, "node_name")), "owner",
                                            sql_text(row, "owner_name"), "joules",
                                            millionths(row, "share_uj"))));
    return json_pack("{s:o,s:o}", "usage", usage, "counters", counters);
}
