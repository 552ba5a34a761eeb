/* Leases, on a clock that the test sets: no late or paused node may change a job. With
 * MOTLEY_TEST_POSTGRESQL set to the URL of a database to spare, two coordinators take turns there.
 */
#include "daemon/store/internal.h"
#include "daemon/store/leases.h"
#include "daemon/store/members.h"
#include "daemon/store/owners.h"
#include "tests/support/support.h"

#include <stdlib.h>

enum { OWNER = 1, LEASE_US = 1000, NODES = 3, JOBS = 40 };

static const job_rules rules = {.max_queued = 1000,
                                .max_restarts = INT64_MAX,
                                .keep_jobs_us = INT32_MAX,
                                .lease_us = LEASE_US,
                                .half_life_us = INT32_MAX,
                                .max_nodes = NODES,
                                .forget_us = INT32_MAX};

static transaction coordinators[2], *store;
static int64_t clock_us;

static void begin(transaction *next) {
    transaction_begin(store = next, true);
    store->now_us = clock_us;
}

static void hand_over(void) {
    ASSERT_OK(transaction_end(store, &test_error));
    begin(coordinators[1].db && store == coordinators ? &coordinators[1] : coordinators);
}

static void empty_database(const sql_options *options) {
    sql *db;
    ASSERT_OK(sql_open(options, &db, &test_error));
    (void)sql_begin(db);
    sql_script(db, "DO $$ DECLARE doomed text; BEGIN FOR doomed IN SELECT tablename FROM pg_tables "
                   "WHERE schemaname = 'public' AND tablename <> 'writers' LOOP "
                   "EXECUTE format('DROP TABLE %I CASCADE', doomed); END LOOP; END $$");
    ASSERT_OK(sql_end(db, &test_error));
    sql_close(db);
}

static void open_store(void) {
    static sql_health health;
    static sql_options options[2];
    static char name[32];
    static int count;
    const char *url = getenv("MOTLEY_TEST_POSTGRESQL");
    (void)snprintf(name, sizeof name, "store-%d", count++);
    FILE *file = fopen(scratch_path(name), "w");
    ck_assert(file && fclose(file) == 0);
    for (int i = 0; i < (url ? 2 : 1); i++) {
        options[i] = (sql_options){.place = url ? url : scratch_path(name),
                                   .may_write = true,
                                   .writer = i ? "second" : "first",
                                   .silence_us = 100000000,
                                   .stall_us = 50000000,
                                   .tools = getenv("MOTLEY_TEST_TOOLS"),
                                   .health = &health};
        if (url && !i)
            empty_database(options);
        coordinators[i] = (transaction){.writer = url ? options[i].writer : NULL};
        ASSERT_OK(schema_open(&options[i], &coordinators[i].db, &test_error));
    }
    clock_us = 1;
    begin(coordinators);
    json_decref(store_add_token(
        store, &(new_token){.id = "1", .owner = "ann", .name = "", .role = ROLE_USER}));
}

static void close_store(void) {
    ASSERT_OK(transaction_end(store, &test_error));
    for (size_t i = 0; i < COUNT_OF(coordinators) && coordinators[i].db; i++)
        transaction_close(&coordinators[i]);
}

static int64_t add_job(void) {
    int64_t id;
    const job_spec spec = {.kind = "any", .ranks = 1};
    ASSERT_OK(store_add_job(store, &(new_job){.owner = OWNER, .spec = &spec, .runner_version = "1"},
                            &rules, &id, &test_error));
    return id;
}

/* What a node knows of itself, and of a job. */
typedef struct member {
    const char *name;
    int64_t id, epoch;
} member;

typedef struct holding {
    member holder;
    int64_t job, generation; /* 0 if no job waits */
} holding;

static member join(const char *name) {
    json_t *description = json_pack("{s:i,s:[s]}", "cores", 1, "kinds", "any");
    const joining asked = {.name = name,
                           .instance = name,
                           .secret = "",
                           .flags = NODE_IS_TRUSTED | NODE_TAKES_WORK,
                           .description = description};
    pool_node *node;
    ASSERT_OK(store_join(store, &asked, &rules, &node, &test_error, &test_error));
    json_decref(description);
    return (member){name, node->id, node->epoch};
}

static bool renew(member asking) {
    pool_node *node = store_node_in_epoch(store, asking.id, asking.epoch);
    if (node)
        (void)store_renew(store, node, &rules);
    return node;
}

static holding take_job(member asking) {
    stored_job job;
    if (!store_first_of_next_line(store, "", &rules, &job))
        return (holding){0};
    store_lease_job(store, &job, &(lease){.node = roster_node(store, asking.id)}, 1);
    const holding taken = {asking, job.id, lease_of_job(store, job.id, NULL)->generation};
    stored_job_free(&job);
    return taken;
}

/* Each attempt takes as many milliseconds as its generation, which tells whose result stands. The
 * epoch is left out, so that the generation alone has to keep a late holder out. */
static motley_status complete(holding held) {
    lease *found;
    MOTLEY_TRY(store_find_lease(store, roster_node(store, held.holder.id), held.job,
                                held.generation, &found, &test_error));
    (void)store_end_attempt(
        store, found,
        &(attempt_result){.outcome = ATTEMPT_COMPLETED, .duration_us = 1000 * held.generation},
        &rules);
    return MOTLEY_OK;
}

static void assert_job(int64_t id, const char *state, int64_t duration_ms) {
    json_t *job;
    ASSERT_OK(store_get_job(store, OWNER, id, &job, &test_error));
    ck_assert_str_eq(json_string_value(json_object_get(job, "state")), state);
    ck_assert_int_eq((int64_t)json_number_value(json_object_get(job, "duration_ms")), duration_ms);
    json_decref(job);
}

static void pass_time(int64_t us) {
    clock_us += us;
    hand_over();
    (void)store_reap_nodes(store, &rules);
    (void)store_handle_due_jobs(store, &rules);
}

START_TEST(a_node_whose_lease_ran_out_can_record_nothing) {
    open_store();
    const int64_t id = add_job();
    const member paused = join("paused");
    const holding old = take_job(paused);
    pass_time(LEASE_US + 1);
    ck_assert(!renew(paused));
    hand_over();
    ASSERT_FAILS(complete(old), STORE_CONFLICT, "is lost");
    assert_job(id, "queued", 0);

    const holding current = take_job(join("paused"));
    hand_over();
    ck_assert(!renew(paused) && renew(current.holder));
    ASSERT_FAILS(complete(old), STORE_CONFLICT, "is lost");
    ASSERT_FAILS(complete((holding){join("other"), id, current.generation}), STORE_CONFLICT,
                 "lost");
    assert_job(id, "starting", 0);
    ASSERT_OK(complete(current));
    hand_over();
    ASSERT_FAILS(complete(current), STORE_CONFLICT, "is lost");
    assert_job(id, "completed", current.generation);
    close_store();
}
END_TEST

START_TEST(a_transaction_that_fails_leaves_no_lease_in_memory) {
    open_store();
    const int64_t id = add_job();
    const member node = join("node");
    hand_over();
    const holding undone = take_job(node);
    transaction_lacks_memory(store);
    ASSERT_FAILS(transaction_end(store, &test_error), MOTLEY_NO_MEMORY, "memory");
    begin(store);
    ASSERT_FAILS(complete(undone), STORE_CONFLICT, "is lost");
    assert_job(id, "queued", 0);
    ASSERT_OK(complete(take_job(node)));
    close_store();
}
END_TEST

START_TEST(a_lease_that_is_renewed_lasts) {
    open_store();
    add_job();
    const member node = join("node");
    const holding held = take_job(node);
    for (int i = 0; i < 20; i++) {
        pass_time(LEASE_US / 3);
        ck_assert(renew(node));
    }
    ASSERT_OK(complete(held));
    close_store();
}
END_TEST

START_TEST(a_cancelled_job_stays_so_however_its_attempt_ends) {
    open_store();
    int64_t finished = add_job(), lost = add_job();
    const member node = join("node");
    const holding held = take_job(node);
    (void)take_job(node);
    ASSERT_OK(store_cancel_job(store, OWNER, finished, &rules, &test_error));
    ASSERT_OK(store_cancel_job(store, OWNER, lost, &rules, &test_error));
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
    member nodes[NODES] = {join("a"), join("b"), join("c")};
    static holding given[4096];
    int64_t latest[JOBS + 1] = {0}, winners[JOBS + 1] = {0};
    size_t count = 0, refusals = 0;
    for (int i = 0; i < JOBS; i++)
        add_job();
    while (store_count_unended(store)) {
        pass_time(random_between(&seed, 0, LEASE_US / 4));
        member *node = &nodes[random_between(&seed, 0, NODES - 1)];
        if (!renew(*node))
            *node = join(node->name);
        const holding taken = take_job(*node);
        ck_assert_uint_lt(count, COUNT_OF(given));
        if (taken.job) {
            given[count++] = taken;
            latest[taken.job] = taken.generation;
        }
        const holding tried = given[random_between(&seed, 0, (int64_t)count - 1)];
        if (complete(tried) != MOTLEY_OK) {
            refusals++;
            continue;
        }
        ck_assert(!winners[tried.job] && tried.generation == latest[tried.job]);
        winners[tried.job] = tried.generation;
    }
    for (int64_t id = 1; id <= JOBS; id++)
        assert_job(id, "completed", winners[id]);
    ck_assert(refusals && count > JOBS);
    close_store();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_node_whose_lease_ran_out_can_record_nothing);
    tcase_add_test(tests, a_transaction_that_fails_leaves_no_lease_in_memory);
    tcase_add_test(tests, a_lease_that_is_renewed_lasts);
    tcase_add_test(tests, a_cancelled_job_stays_so_however_its_attempt_ends);
    tcase_add_loop_test(tests, each_job_is_completed_once_and_by_its_latest_holder, 0, 5);
}
