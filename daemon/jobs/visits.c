/* POST /v1/worker/sync, which is all that a worker and its coordinator say to each other about
 * jobs. It is heard in the next step, and answered in the first that has something to tell. */
#include "daemon/access/workers.h"
#include "daemon/fields.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_TENURES = 1 << 17, MAX_CACHED = 256, MAX_MODELS = 4096 };

/* Hearing */

static motley_status read_tenures(visit *asked, motley_error *error) {
    json_t *list = json_object_get(asked->body, "held");
    if (!json_is_array(list) || json_array_size(list) > MAX_TENURES)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"held\" takes a list of at most %d leases",
                           MAX_TENURES);
    if (!(asked->tenures = calloc(json_array_size(list) + 1, sizeof *asked->tenures)))
        return OUT_OF_MEMORY(error);
    for (; asked->tenure_count < json_array_size(list); asked->tenure_count++) {
        json_int_t job, generation;
        int is_stopping, has_met;
        if (json_unpack(json_array_get(list, asked->tenure_count), "[I,I,b,b]", &job, &generation,
                        &is_stopping, &has_met) != 0)
            return MOTLEY_FAIL(error, MOTLEY_INVALID,
                               "a lease in \"held\" is [job, generation, is_stopping, has_met]");
        asked->tenures[asked->tenure_count] = (tenure){job, generation, is_stopping, has_met};
    }
    return MOTLEY_OK;
}

static motley_status check_report(const json_t *report, motley_error *error) {
    MOTLEY_TRY(fields_check(report, "load temperature_celsius bandwidth", error));
    MOTLEY_TRY(field_real(report, "load", 0, 1e6, &(double){0}, error));
    MOTLEY_TRY(field_real(report, "temperature_celsius", -1e3, 1e4, &(double){0}, error));
    return field_real(report, "bandwidth", 0, 1e15, &(double){0}, error);
}

static motley_status read_set(const json_t *body, const char *key, size_t most, json_t **out_set,
                              motley_error *error) {
    MOTLEY_TRY(field_object(body, key, out_set, error));
    bool is_right = json_object_size(*out_set) <= most;
    for (void *at = json_object_iter(*out_set); is_right && at;
         at = json_object_iter_next(*out_set, at))
        is_right = strlen(json_object_iter_key(at)) < NODE_NAME_SIZE &&
                   json_is_boolean(json_object_iter_value(at));
    return is_right
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID,
                             "\"%s\" takes at most %zu names, each with true or false", key, most);
}

static motley_status hear(step *doing, visit *asked, motley_error *error) {
    transaction *within = doing->plan.within;
    json_t *report = NULL, *cached = NULL, *models = NULL, *batch = NULL;
    bool takes_work = true;
    pool_node *node;
    MOTLEY_TRY(
        fields_check(asked->body, "node epoch wait taking held report cached models batch", error));
    MOTLEY_TRY(field_int(asked->body, "node", 1, INT64_MAX, &asked->node, error));
    MOTLEY_TRY(field_int(asked->body, "epoch", 1, INT64_MAX, &asked->epoch, error));
    MOTLEY_TRY(field_bool(asked->body, "taking", &takes_work, error));
    MOTLEY_TRY(field_object(asked->body, "report", &report, error));
    MOTLEY_TRY(field_object(asked->body, "batch", &batch, error));
    MOTLEY_TRY(check_report(report, error));
    MOTLEY_TRY(read_set(asked->body, "cached", MAX_CACHED, &cached, error));
    MOTLEY_TRY(read_set(asked->body, "models", MAX_MODELS, &models, error));
    MOTLEY_TRY(read_tenures(asked, error));
    MOTLEY_TRY(find_worker(within, asked->request, asked->node, asked->epoch, &node, error));
    if (store_renew(within, node, &doing->plan.rules) || !node->facts[FACT_REPORT])
        roster_set_fact(within, node, FACT_REPORT, report ? report : node->facts[FACT_REPORT]);
    store_set_taking(within, node, takes_work);
    if (cached)
        roster_set_fact(within, node, FACT_CACHED, cached);
    if (models && (node->flags & NODE_IS_TRUSTED))
        roster_set_fact(within, node, FACT_MODELS, models);
    node->visitor = asked;
    return batch ? batch_read(doing, node, batch, error) : MOTLEY_OK;
}

static void refuse(step *doing, visit *asked, const motley_error *why) {
    if (!(asked->refusal = malloc(sizeof *why)))
        transaction_lacks_memory(doing->plan.within);
    else
        *asked->refusal = *why;
}

/* A worker that has hung up gets no work until it calls again. */
void visits_hear(step *doing) {
    transaction *within = doing->plan.within;
    for (visit *each = doing->visits; each; each = each->next) {
        pool_node *node = each->is_abandoned && each->was_heard
                              ? store_node_in_epoch(within, each->node, each->epoch)
                              : NULL;
        if (node && node->visitor == each && node->seen_us == each->seen_us)
            store_set_taking(within, node, false);
    }
    for (visit *each = doing->visits; each; each = each->next) {
        motley_error problem;
        problem.struct_size = sizeof problem;
        if (!each->was_heard && (problem.status = hear(doing, each, &problem)) != MOTLEY_OK)
            refuse(doing, each, &problem);
    }
}

/* Answering */

static void answer(step *doing, visit *asked) {
    transaction *within = doing->plan.within;
    pool_node *node = store_node_in_epoch(within, asked->node, asked->epoch);
    if (!node) {
        motley_error problem = MOTLEY_ERROR_INIT;
        (void)find_worker(within, asked->request, asked->node, asked->epoch, &node, &problem);
        refuse(doing, asked, &problem);
        return;
    }
    if (!asked->was_heard)
        asked->seen_us = node->seen_us;
    /* A worker goes only by the answer to its latest request. */
    const bool is_over = asked->is_abandoned || (asked->was_heard && node->visitor != asked);
    if (!is_over && node->version != asked->version)
        asked->reply = orders_write(doing, node, asked->tenures, asked->tenure_count);
    asked->version = node->version;
    if (!asked->reply && !is_over && !doing->is_dismissing && doing->now_ns < asked->until_ns)
        return;
    asked->reply = transaction_need(within, asked->reply ? asked->reply : json_object());
    (void)json_object_set_new(asked->reply, "state", json_string(node_state_name(node)));
    (void)json_object_set_new(asked->reply, "lease",
                              json_real((double)doing->plan.rules.lease_us / 1e6));
}

void visits_answer(step *doing) {
    for (visit *each = doing->visits; each; each = each->next) {
        if (!each->refusal && !transaction_has_failed(doing->plan.within))
            answer(doing, each);
        each->was_heard = true;
    }
}

static void free_visit(visit *asked) {
    json_decref(asked->body);
    json_decref(asked->reply);
    free(asked->tenures);
    free(asked->refusal);
    free(asked);
}

void visits_finish(struct scheduler *jobs, visit *list, const motley_error *error) {
    for (visit *each; (each = list);) {
        list = each->next;
        if (error) /* whatever the cause, another coordinator may do better */
            http_fail(each->request, 503, "%s", error->message);
        else if (each->refusal)
            store_fail_request(each->request, each->refusal);
        else if (each->reply)
            http_reply_json(each->request, 200, json_incref(each->reply));
        else if (jobs->has_stopped)
            http_fail(each->request, 503, "the daemon is stopping");
        if (error || each->refusal || each->reply || jobs->has_stopped) {
            free_visit(each);
            continue;
        }
        each->next = jobs->visits;
        jobs->visits = each;
    }
}

/* After a sixth to a fifth of a lease, so that the next request renews it. Many waits end at one
 * time, and so their workers share steps and flushes. */
static uint64_t end_of_wait_ns(const job_rules *rules) {
    const uint64_t grain_ns = (uint64_t)rules->lease_us * 1000 / 32;
    return (steady_ns() + (uint64_t)rules->lease_us * 1000 / 5) / grain_ns * grain_ns;
}

void route_sync(http_request *request, void *context) {
    motleyd *daemon = context;
    struct scheduler *jobs = daemon->scheduler;
    json_t *body = http_body_json(request);
    visit *asked = body && !daemon->is_draining ? calloc(1, sizeof *asked) : NULL;
    if (body && !asked)
        http_fail(request, 503, daemon->is_draining ? "the daemon is stopping" : "out of memory");
    if (!asked) {
        json_decref(body);
        return;
    }
    const bool waits = json_is_true(json_object_get(body, "wait"));
    *asked = (visit){.next = jobs->visits,
                     .request = request,
                     .body = body,
                     .until_ns = waits ? end_of_wait_ns(&jobs->rules) : steady_ns()};
    jobs->visits = asked;
    jobs->syncs++;
    scheduler_wake(daemon);
}
