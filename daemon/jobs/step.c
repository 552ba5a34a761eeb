/* The scheduler's step. Only one is under way at a time, and it takes in all that came meanwhile.
 */
#include "daemon/log.h"
#include "daemon/market/billing.h"
#include "internal.h"

#include <stdlib.h>

enum {
    CONNECTIONS_A_WORKER = 2, /* one that waits, and one for its news */
    RETRY_US = 500000,
    SUPERVISION_US = 250000,
    SHARED_POLL_US = 1000000 /* in case another coordinator's notice is lost */
};

/* On the store's thread */

/* NULL if it cannot join again, as when another has taken its name. */
static pool_node *renew_own_node(step *doing, transaction *within) {
    planning *plan = &doing->plan;
    pool_node *own = store_node_in_epoch(within, plan->own_node, doing->epoch);
    doing->has_lost_lease = !own;
    if (!own && store_join(within, &doing->member, &plan->rules, &own, &doing->warning,
                           &doing->warning) != MOTLEY_OK)
        return NULL;
    plan->own_node = own->id;
    doing->epoch = own->epoch;
    if (doing->member.description != own->facts[FACT_DESCRIPTION] &&
        !json_equal(doing->member.description, own->facts[FACT_DESCRIPTION]))
        doing->warning.status =
            store_describe_node(within, own, doing->member.description, &doing->warning);
    (void)store_renew(within, own, &plan->rules);
    store_set_taking(within, own, doing->member.flags & NODE_TAKES_WORK);
    if (doing->report)
        roster_set_fact(within, own, FACT_REPORT, doing->report);
    if (doing->models)
        roster_set_fact(within, own, FACT_MODELS, doing->models);
    return own;
}

static void count_work(step *doing, transaction *within) {
    doing->unended = store_count_unended(within);
    doing->is_lone = roster_is_lone(within) && !transaction_is_shared(within);
    doing->shape = roster_shape(within);
    FOR_EACH_NODE (node, within) {
        census_add(&doing->pool, node);
        for (const lease *held = node->leases; held; held = lease_next_shift(held)) {
            doing->leased += !held->rank && held->purpose != LEASE_SPARE;
            if (!(node->flags & NODE_COORDINATES))
                doing->plan.due_us =
                    sooner(doing->plan.due_us, transaction_now(within) + SUPERVISION_US);
        }
    }
}

static motley_status run_step(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    step *doing = (step *)call;
    planning *plan = &doing->plan;
    plan->within = within;
    pool_node *own = renew_own_node(doing, within);
    visits_hear(doing);
    if (doing->may_reap)
        plan->due_us = store_reap_nodes(within, &plan->rules);
    if (doing->may_supervise)
        store_supervise_workers(within, &plan->rules);
    plan->due_us = sooner(plan->due_us, store_handle_due_jobs(within, &plan->rules));
    planner_lease(plan);
    planner_race_stragglers(plan);
    if (own && !transaction_has_failed(within)) {
        doing->state = own->state;
        own_deliver(doing, own);
    }
    visits_answer(doing);
    count_work(doing, within);
    doing->wait_us = plan->due_us ? plan->due_us - transaction_now(within) + 1 : INT64_MAX;
    return MOTLEY_OK;
}

/* On the loop's */

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void set_next_step(struct scheduler *jobs, int64_t wait_us, bool has_failed) {
    const uint64_t now_ns = steady_ns();
    if (!jobs->is_lone || jobs->daemon->node->shifts)
        wait_us = least(wait_us, jobs->rules.lease_us / 5);
    if (store_is_shared(jobs->daemon))
        wait_us = least(wait_us, SHARED_POLL_US);
    if (jobs->lacks_disk)
        wait_us = least(wait_us, RETRY_US);
    for (const visit *each = jobs->visits; each && !has_failed; each = each->next)
        wait_us = least(wait_us, (int64_t)(each->until_ns - now_ns) / 1000 + 1);
    if (jobs->is_wanted && !has_failed)
        scheduler_wake(jobs->daemon);
    else if (wait_us < INT64_MAX)
        timer_set(jobs->on_due, wait_us);
}

static void warn(const step *done) {
    if (done->warning.status != MOTLEY_OK)
        log_event(LOG_ERROR, "the pool or its market does not take this node", "{s:o}", "error",
                  text_json(done->warning.message));
}

/* While this coordinator was away from the store, others' leases may have run out for the same
 * reason. So it ends none until it has been back for as long as a lease lasts. */
static void take_findings(struct scheduler *jobs, step *done) {
    const uint64_t now_ns = steady_ns();
    if (now_ns - jobs->stepped_ns > (uint64_t)jobs->rules.lease_us * 1000 * 3 / 4)
        jobs->sound_since_ns = now_ns;
    jobs->stepped_ns = now_ns;
    jobs->own_node = done->plan.own_node;
    jobs->epoch = done->epoch;
    jobs->state = done->state;
    jobs->is_lone = done->is_lone;
    jobs->unended = done->unended;
    jobs->leased = done->leased;
    jobs->pool = done->pool;
    http_server_allow_extra(jobs->daemon->http,
                            CONNECTIONS_A_WORKER * (uint64_t)jobs->pool.workers);
    jobs->preemptions += done->plan.preemptions;
    billing_set_node(jobs->daemon, jobs->own_node);
    held_line *old = jobs->held_lines;
    jobs->held_lines = done->plan.held_lines;
    jobs->held_count = done->plan.held_count;
    done->plan.held_lines = old;
    warn(done);
    if (done->has_lost_lease)
        log_event(LOG_WARNING, "this node's lease had run out, so it drops its jobs", NULL);
    if (done->shape != jobs->shape)
        daemon_notify(jobs->daemon, NOTICE_NODES);
    jobs->shape = done->shape;
}

static void finish_step(store_call *call, const motley_error *error) {
    step *done = (step *)call;
    struct scheduler *jobs = done->daemon->scheduler;
    if (!error)
        take_findings(jobs, done);
    own_follow(jobs, done, error != NULL);
    visits_finish(jobs, done->visits, error);
    free(done->plan.held_lines);
    free(done->tenures);
    json_decref(done->member.description);
    json_decref(done->report);
    json_decref(done->models);
    jobs->is_stepping = false;
    set_next_step(jobs, error ? least(RETRY_US, jobs->rules.lease_us / 5) : done->wait_us,
                  error != NULL);
}

static joining describe_member(const struct scheduler *jobs) {
    const struct node *own = jobs->daemon->node;
    return (joining){.name = own->name,
                     .instance = jobs->daemon->instance,
                     .secret = own->secret,
                     .may_rename = own->may_rename,
                     .flags = NODE_COORDINATES | NODE_IS_TRUSTED |
                              (node_takes_work(own) ? NODE_TAKES_WORK : 0),
                     .description = own->description};
}

static bool is_due(uint64_t *last_ns, uint64_t now_ns, int64_t period_us) {
    const bool has_passed = now_ns - *last_ns >= (uint64_t)period_us * 1000;
    *last_ns = has_passed ? now_ns : *last_ns;
    return has_passed;
}

void step_start(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct scheduler *jobs = context;
    motleyd *daemon = jobs->daemon;
    const uint64_t now_ns = steady_ns(), lease_ns = (uint64_t)jobs->rules.lease_us * 1000;
    jobs->is_wanted = jobs->is_stepping;
    tenure *tenures = jobs->is_stepping ? NULL : node_list_tenures(daemon->node);
    if (!tenures) {
        if (!jobs->is_stepping)
            set_next_step(jobs, RETRY_US, true);
        return;
    }
    const bool reports =
        !jobs->is_lone && is_due(&jobs->reported_ns, now_ns, jobs->rules.lease_us / 5);
    jobs->step =
        (step){.call = {.run = run_step, .done = finish_step},
               .daemon = daemon,
               .plan = {.meters = billing_meters(daemon),
                        .known = &jobs->known,
                        .rules = jobs->rules,
                        .own_node = jobs->own_node,
                        .round = jobs->step.plan.round + 1},
               .visits = jobs->visits,
               .now_ns = now_ns,
               .max_log_bytes = setting_int(daemon->settings, "jobs.max_log"),
               .max_blob_size = setting_int(daemon->settings, "blobs.max_size"),
               .may_reap = now_ns - jobs->stepped_ns < lease_ns * 3 / 4 &&
                           now_ns - jobs->sound_since_ns >= lease_ns,
               .may_supervise = is_due(&jobs->supervised_ns, now_ns, SUPERVISION_US - 10000),
               .is_dismissing = daemon->is_draining,
               .epoch = jobs->epoch,
               .here = daemon->node->here,
               .member = describe_member(jobs),
               .report = reports ? node_report(daemon->node, 0) : NULL,
               .models = reports ? node_list_models(daemon->node) : NULL,
               .tenures = tenures,
               .tenure_count = daemon->node->attempt_count,
               .warning = MOTLEY_ERROR_INIT};
    (void)json_incref(jobs->step.member.description);
    jobs->lacks_disk = !daemon->is_draining && !(jobs->step.member.flags & NODE_TAKES_WORK);
    for (visit *each = jobs->visits; each; each = each->next)
        each->is_abandoned = http_is_abandoned(each->request);
    jobs->visits = NULL;
    jobs->is_stepping = true;
    store_write(daemon, &jobs->step.call);
}

/* The first step */

static motley_status run_join(store_call *call, transaction *within, motley_error *error) {
    step *doing = (step *)call;
    pool_node *own;
    MOTLEY_TRY(
        store_join(within, &doing->member, &doing->plan.rules, &own, &doing->warning, error));
    struct scheduler *jobs = doing->daemon->scheduler;
    jobs->own_node = own->id;
    jobs->epoch = own->epoch;
    jobs->state = own->state;
    jobs->is_lone = roster_is_lone(within) && !transaction_is_shared(within);
    memcpy(doing->daemon->node->name, own->name, sizeof own->name);
    doing->daemon->node->may_rename = false;
    return MOTLEY_OK;
}

motley_status step_join(struct scheduler *jobs, motley_error *error) {
    jobs->step = (step){.call.run = run_join,
                        .daemon = jobs->daemon,
                        .plan.rules = jobs->rules,
                        .member = describe_member(jobs),
                        .warning = MOTLEY_ERROR_INIT};
    MOTLEY_TRY(store_write_now(jobs->daemon, &jobs->step.call, error));
    warn(&jobs->step);
    billing_set_node(jobs->daemon, jobs->own_node);
    return MOTLEY_OK;
}
