/* Leases, on a clock that the test sets: no late or paused node may change a job. */
#include "daemon/store/internal.h"
#include "daemon/store/leases.h"
#include "daemon/store/owners.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { OWNER = 1, LEASE_US = 1000, NODES = 3, JOBS = 40 };

static const job_rules rules = {.max_queued = 1000,
                                .max_restarts = INT64_MAX,
                                .keep_jobs_us = INT32_MAX,
                                .lease_us = LEASE_US,
                                .half_life_us = INT32_MAX};

static transaction store;

static void open_store(void) {
    store = (transaction){.now_us = 1};
    char name[32];
    static int count;
    (void)snprintf(name, sizeof name, "store-%d", count++);
    ASSERT_OK(schema_open(NULL, &store.db, &test_error));
    sql_begin(store.db);
    json_decref(store_add_token(
        &store, &(new_token){.id = "1", .owner = "ann", .name = "", .role = ROLE_USER}));
}

static void close_store(void) {
    ASSERT_OK(sql_end(store.db, &test_error));
    sql_close(store.db);
    free(store.ended_jobs);
}

static int64_t add_job(void) {
    int64_t id;
    ASSERT_OK(store_add_job(
        &store,
        &(new_job){.owner = OWNER, .spec = &(job_spec){.kind = "any"}, .runner_version = "1"},
        &rules, &id, &test_error));
    return id;
}

static node_lease join(const char *name) {
    node_lease node = {.name = name};
    (void)store_join(&store, &node, false, &rules);
    return node;
}

typedef struct lease {
    int64_t job, generation; /* 0 if no job waits */
} lease;

static lease take_job(const node_lease *node) {
    stored_job job;
    if (!store_first_of_next_line(&store, "", &job))
        return (lease){0};
    store_lease_job(&store, &job, node, 0);
    lease taken = {job.id, job.generation};
    stored_job_free(&job);
    return taken;
}

/* Each attempt takes as many milliseconds as its generation, which tells whose result stands. */
static motley_status complete(lease held) {
    bool was_kept;
    attempt_result result = {.outcome = ATTEMPT_COMPLETED, .duration_us = 1000 * held.generation};
    return store_end_attempt(&store, held.job, held.generation, &result, &rules, &was_kept,
                             &test_error);
}

static void assert_job(int64_t id, const char *state, int64_t duration_ms) {
    json_t *job;
    ASSERT_OK(store_get_job(&store, OWNER, id, &job, &test_error));
    ck_assert_str_eq(json_string_value(json_object_get(job, "state")), state);
    ck_assert_int_eq((int64_t)json_number_value(json_object_get(job, "duration_ms")), duration_ms);
    json_decref(job);
}

static void pass_time(int64_t us) {
    store.now_us += us;
    (void)store_handle_due_jobs(&store, &rules);
}

START_TEST(a_node_whose_lease_ran_out_can_record_nothing) {
    open_store();
    int64_t id = add_job();
    node_lease paused = join("paused");
    lease old = take_job(&paused);
    pass_time(LEASE_US + 1);
    ck_assert(!store_renew(&store, &paused, &rules));
    ASSERT_FAILS(complete(old), STORE_CONFLICT, "is lost");
    assert_job(id, "queued", 0);

    node_lease other = join("other");
    lease current = take_job(&other);
    ck_assert(!store_report_progress(&store, id, old.generation, 0.5, NULL));
    ASSERT_FAILS(complete(old), STORE_CONFLICT, "is lost");
    assert_job(id, "starting", 0);
    ASSERT_OK(complete(current));
    ASSERT_FAILS(complete(current), STORE_CONFLICT, "is lost");
    assert_job(id, "completed", current.generation);
    close_store();
}
END_TEST

START_TEST(a_lease_that_is_renewed_lasts) {
    open_store();
    add_job();
    node_lease node = join("node");
    lease held = take_job(&node);
    for (int i = 0; i < 20; i++) {
        pass_time(LEASE_US / 3);
        ck_assert(store_renew(&store, &node, &rules));
    }
    ASSERT_OK(complete(held));
    close_store();
}
END_TEST

START_TEST(a_cancelled_job_stays_so_however_its_attempt_ends) {
    open_store();
    int64_t finished = add_job(), lost = add_job();
    node_lease node = join("node");
    lease held = take_job(&node);
    (void)take_job(&node);
    ASSERT_OK(store_cancel_job(&store, OWNER, finished, &rules, &test_error));
    ASSERT_OK(store_cancel_job(&store, OWNER, lost, &rules, &test_error));
    ck_assert(!store_report_progress(&store, held.job, held.generation, 0.5, NULL));
    ASSERT_OK(complete(held));
    pass_time(LEASE_US + 1);
    assert_job(finished, "cancelled", held.generation);
    assert_job(lost, "cancelled", 0);
    close_store();
}
END_TEST

/* Nodes pause at random, and every lease that was ever given is tried again and again. */
START_TEST(each_job_is_completed_once_and_by_its_latest_holder) {
    uint64_t seed = (uint64_t)_i + 1;
    open_store();
    node_lease nodes[NODES] = {join("a"), join("b"), join("c")};
    lease given[4096];
    int64_t latest[JOBS + 1] = {0}, winners[JOBS + 1] = {0};
    size_t count = 0, refusals = 0;
    for (int i = 0; i < JOBS; i++)
        add_job();
    while (store_count_unended(&store)) {
        pass_time(random_between(&seed, 0, LEASE_US / 4));
        node_lease *node = &nodes[random_between(&seed, 0, NODES - 1)];
        if (!store_renew(&store, node, &rules))
            *node = join(node->name);
        lease taken = take_job(node);
        ck_assert_uint_lt(count, COUNT_OF(given));
        if (taken.job) {
            given[count++] = taken;
            latest[taken.job] = taken.generation;
        }
        lease tried = given[random_between(&seed, 0, (int64_t)count - 1)];
        if (complete(tried) != MOTLEY_OK) {
            refusals++;
            continue;
        }
        ck_assert(!winners[tried.job] && tried.generation == latest[tried.job]);
        winners[tried.job] = tried.generation;
    }
    for (int64_t id = 1; id <= JOBS; id++)
        assert_job(id, "completed", winners[id]);
    ck_assert(refusals && count > JOBS && store.ended_count == JOBS);
    close_store();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_node_whose_lease_ran_out_can_record_nothing);
    tcase_add_test(tests, a_lease_that_is_renewed_lasts);
    tcase_add_test(tests, a_cancelled_job_stays_so_however_its_attempt_ends);
    tcase_add_loop_test(tests, each_job_is_completed_once_and_by_its_latest_holder, 0, 5);
}
