/* What a worker says of its work. It sends a batch again until that is acknowledged, so each has a
 * number. Nothing in it is taken on trust that the coordinator can know for itself. */
#include "daemon/blobs/content.h"
#include "daemon/fields.h"
#include "daemon/market/billing.h"
#include "daemon/store/funds.h"
#include "internal.h"

#include <math.h>
#include <stdlib.h>

enum { LINE_OVERHEAD = 32, MAX_MEETING = 4096, MAX_REASON = 1000 };
#define LONGEST_PAUSE_US INT64_C(64000000)

/* All that an item of "news" or of "results" may have. */
typedef struct item {
    step *doing;
    transaction *within;
    lease *held;
    attempt_result result;
    log_line *lines;
    stored_blob *blobs;
    const stored_blob **pointers;
    const char **names;
    device_use *uses;
    char reason[MAX_REASON + 1];
} item;

static void item_free(item *read) {
    log_lines_free(read->lines);
    for (size_t i = 0; i < read->result.outputs.count; i++)
        free(read->blobs[i].content);
    free(read->blobs);
    free((void *)read->pointers);
    free((void *)read->names);
    free(read->uses);
}

/* Each is [age in microseconds, text]. Those past the limit of an attempt's log are left out. */
static motley_status read_lines(item *read, const json_t *given, motley_error *error) {
    const json_t *list = json_object_get(given, "lines");
    const int64_t elapsed_us = transaction_now(read->within) - read->held->leased_us;
    log_line **end = &read->lines;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t age_us;
        const char *text;
        if (json_unpack(json_array_get(list, i), "[I,s]", &age_us, &text) != 0 || age_us < 0)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "a line of its log is not [age, text]");
        const size_t size = strlen(text) + 1;
        if ((read->held->log_bytes += (int64_t)size + LINE_OVERHEAD) >
            4 * read->doing->max_log_bytes)
            break;
        if (!(*end = malloc(sizeof **end + size)))
            return OUT_OF_MEMORY(error);
        **end = (log_line){.time_us = transaction_now(read->within) -
                                      (age_us < elapsed_us ? age_us : elapsed_us)};
        memcpy((*end)->text, text, size);
        end = &(*end)->next;
    }
    read->result.lines = read->lines;
    return MOTLEY_OK;
}

/* The id of a blob that it has sent, or {"data": base64}. */
static motley_status read_file(const item *read, const char *name, const json_t *given,
                               stored_blob *out_blob, motley_error *error) {
    const char *cid = json_string_value(given);
    size_t size = 0;
    if (!*name || strlen(name) > (size_t)MAX_FILE_NAME * TEXT_ESCAPE_SIZE)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the name of an output has 1 to %d bytes",
                           MAX_FILE_NAME);
    if (cid)
        return cid_is_valid(cid) &&
                       store_get_blob(read->within, lease_uploader(read->held), cid, out_blob)
                   ? MOTLEY_OK
                   : MOTLEY_FAIL(error, MOTLEY_INVALID, "the output \"%.100s\" was not sent", name);
    MOTLEY_TRY(field_base64(given, "data", SMALL_BLOB, &out_blob->content, &size, error));
    out_blob->size = (int64_t)size;
    out_blob->cid = cid_of(out_blob->content, size);
    return *out_blob->cid.text ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status read_files(item *read, const json_t *given, motley_error *error) {
    json_t *files = NULL;
    MOTLEY_TRY(field_object(given, "files", &files, error));
    const size_t count = json_object_size(files);
    if (count > MAX_OUTPUTS)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a job has at most %d outputs", MAX_OUTPUTS);
    read->blobs = calloc(count + 1, sizeof *read->blobs);
    read->pointers = calloc(count + 1, sizeof(stored_blob *));
    read->names = calloc(count + 1, sizeof *read->names);
    if (!read->blobs || !read->pointers || !read->names)
        return OUT_OF_MEMORY(error);
    named_blobs *made = &read->result.outputs;
    *made = (named_blobs){0, read->names, read->pointers};
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        const size_t i = made->count++;
        read->names[i] = json_object_iter_key(at);
        read->pointers[i] = &read->blobs[i];
        MOTLEY_TRY(
            read_file(read, read->names[i], json_object_iter_value(at), &read->blobs[i], error));
    }
    return MOTLEY_OK;
}

/* News */

static motley_status read_news(item *read, const json_t *given, motley_error *error) {
    const char *meeting = NULL;
    MOTLEY_TRY(field_real(given, "progress", -1, 1, &read->result.progress, error));
    MOTLEY_TRY(field_text(given, "meeting", MAX_MEETING, &meeting, error));
    MOTLEY_TRY(read_lines(read, given, error));
    MOTLEY_TRY(read_files(read, given, error));
    store_report_progress(read->within, read->held, read->result.progress, read->lines);
    if (meeting && *meeting)
        store_set_meeting(read->within, read->held, meeting);
    if (read->result.outputs.count)
        (void)store_set_checkpoints(read->within, read->held, &read->result.outputs);
    return MOTLEY_OK;
}

/* Results */

/* A stranger is paid for its grant, for the time that it took. */
static motley_status assess_use(item *read, motley_error *error) {
    const pool_node *node = read->held->node;
    const int64_t us = read->result.duration_us;
    int64_t held[MOTLEY_RESOURCE_COUNT];
    capacity_of_grant(&node->traits.has, &read->held->held, held);
    if (!(read->uses = calloc(MOTLEY_RESOURCE_COUNT, sizeof *read->uses)))
        return OUT_OF_MEMORY(error);
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++)
        if (held[resource])
            read->uses[read->result.used.count++] = (device_use){
                .device = resource == MOTLEY_RESOURCE_CORE ? "cpu" : motley_resource_name(resource),
                .resource = resource,
                .quantity = market_quantity(held[resource], ceil((double)us / 1e3) / 1e3),
                .time_us = us};
    read->uses->load_us = us * read->held->held.cores / node->traits.has.cores;
    read->uses->estimated_uj =
        llround(fmin((double)read->uses->load_us * node->traits.watts, MOST_USE));
    return MOTLEY_OK;
}

static motley_status read_outcome(item *read, const json_t *given, motley_error *error) {
    attempt_result *result = &read->result;
    const bool is_trusted = read->held->node->flags & NODE_IS_TRUSTED;
    const int64_t elapsed_us = transaction_now(read->within) - read->held->leased_us;
    const char *reason = json_string_value(json_object_get(given, "reason"));
    int outcome = -1;
    MOTLEY_TRY(field_choice(given, "outcome", attempt_outcome_names, &outcome, error));
    MOTLEY_TRY(field_int(given, "duration_us", 0, INT64_MAX, &result->duration_us, error));
    MOTLEY_TRY(field_int(given, "pause_us", 0, LONGEST_PAUSE_US, &result->pause_us, error));
    MOTLEY_TRY(field_real(given, "progress", -1, 1, &result->progress, error));
    MOTLEY_TRY(field_bool(given, "repeatable", &result->is_repeatable, error));
    MOTLEY_TRY(field_bool(given, "confirms", &result->confirms_claim, error));
    if (outcome < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"outcome\" is needed");
    result->outcome = (attempt_outcome)outcome;
    (void)snprintf(read->reason, sizeof read->reason, "%s", reason ? reason : "");
    if (result->duration_us > elapsed_us)
        result->duration_us = elapsed_us > 0 ? elapsed_us : 0;
    if (!is_trusted && outcome >= ATTEMPT_INTERRUPTED && !read->held->stop)
        store_set_taking(read->within, read->held->node,
                         false); /* or it would get it straight back */
    MOTLEY_TRY(read_lines(read, given, error));
    MOTLEY_TRY(read_files(read, given, error));
    MOTLEY_TRY(is_trusted ? uses_from_json(json_object_get(given, "used"), &read->uses,
                                           &result->used.count, error)
                          : assess_use(read, error));
    result->used.lines = read->uses;
    return MOTLEY_OK;
}

/* One that cannot be read counts as a failure, so that no worker is stuck with it. */
static motley_status read_result(item *read, const json_t *given, motley_error *error) {
    const motley_status status = read_outcome(read, given, error);
    attempt_result result = read->result;
    if (status == MOTLEY_NO_MEMORY)
        return status;
    if (status != MOTLEY_OK) {
        (void)snprintf(read->reason, sizeof read->reason, "its node's result is wrong: %.900s",
                       error->message);
        result = (attempt_result){.outcome = ATTEMPT_FAILED_FOR_NOW};
    }
    result.reason = read->reason;
    result.used.node = read->held->node->id;
    (void)durations_end_attempt(read->doing->plan.known, read->within, read->held, &result,
                                &read->doing->plan.rules);
    return MOTLEY_OK;
}

/* What is said of a lease that the node does not hold is dropped. */
static void read_items(step *doing, pool_node *node, const json_t *list,
                       motley_status (*read_one)(item *, const json_t *, motley_error *)) {
    transaction *within = doing->plan.within;
    for (size_t i = 0; i < json_array_size(list) && !transaction_has_failed(within); i++) {
        const json_t *given = json_array_get(list, i);
        motley_error problem = MOTLEY_ERROR_INIT;
        item read = {doing, within,
                     lease_find(within, node, json_integer_value(json_object_get(given, "job")),
                                json_integer_value(json_object_get(given, "generation"))),
                     .result.progress = -1};
        if (read.held && read_one(&read, given, &problem) == MOTLEY_NO_MEMORY)
            transaction_lacks_memory(within);
        item_free(&read);
    }
}

motley_status batch_read(step *doing, pool_node *node, const json_t *batch, motley_error *error) {
    transaction *within = doing->plan.within;
    int64_t number = 0;
    MOTLEY_TRY(fields_check(batch, "number news results served", error));
    MOTLEY_TRY(field_int(batch, "number", 1, INT64_MAX, &number, error));
    if (!number)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "a batch needs a \"number\"");
    if (number <= node->last_batch)
        return MOTLEY_OK;
    node->last_batch = number;
    roster_note_change(within, node, false);
    read_items(doing, node, json_object_get(batch, "news"), read_news);
    read_items(doing, node, json_object_get(batch, "results"), read_result);
    if (node->flags & NODE_IS_TRUSTED)
        billing_pay_for_served(within, node->id, json_object_get(batch, "served"));
    return MOTLEY_OK;
}
