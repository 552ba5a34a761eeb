#include "daemon/log.h"
#include "job_life.h"
#include "support/fnv.h"
#include "support/hash.h"

#include <stdlib.h>

enum { LEASE_BUCKETS = 4096 };

const char *const node_state_names[] = {"online", "draining", "maintenance", NULL};

struct roster {
    pool_node **nodes; /* by id */
    size_t room, span;
    lease *leases[LEASE_BUCKETS]; /* by job */
    pool_node *changed;
    int64_t last_change; /* that it has read; -1 for none */
    uint64_t versions, shape;
    bool was_changed;
};

/* Leases in memory */

static lease **bucket_of(struct roster *kept, int64_t job) {
    return &kept->leases[(uint64_t)job % LEASE_BUCKETS];
}

static lease *link_lease(transaction *within, const lease *terms) {
    lease *held = transaction_copy(within, terms, sizeof *terms), **last = &terms->node->leases;
    if (!held)
        return NULL;
    while (*last)
        last = &(*last)->next;
    *last = held;
    held->next = NULL;
    held->next_of_job = *bucket_of(within->roster, held->job);
    return *bucket_of(within->roster, held->job) = held;
}

static void free_lease(struct roster *kept, lease *held) {
    lease **place = &held->node->leases;
    while (*place != held)
        place = &(*place)->next;
    *place = held->next;
    for (place = bucket_of(kept, held->job); *place != held;)
        place = &(*place)->next_of_job;
    *place = held->next_of_job;
    stored_job_free(&held->loaded);
    free(held->meeting);
    free(held);
}

static void free_leases(struct roster *kept, const pool_node *node) {
    for (lease *held = node->leases, *next; held; held = next) {
        next = held->next;
        free_lease(kept, held);
    }
}

/* Reading */

static const char *const fact_columns[] = {"description", "report", "cached", "models"};

/* A node whose description is damaged runs no kind of job, until it joins again. */
static void take_fact(transaction *within, pool_node *node, node_fact which, json_t *value) {
    motley_error problem = MOTLEY_ERROR_INIT;
    json_decref(node->facts[which]);
    node->facts[which] = value;
    if (which != FACT_DESCRIPTION || !value ||
        (json_is_object(value) && traits_read(value, &node->traits, &problem) == MOTLEY_OK))
        return;
    log_event(LOG_ERROR, "the store's record of a node is damaged", "{s:o}", "node",
              text_json(node->name));
    json_decref(value);
    node->facts[which] = transaction_need(within, json_pack("{s:i}", "cores", 1));
    (void)traits_read(node->facts[which], &node->traits, &problem);
}

static void note_shape(struct roster *kept, pool_node *node) {
    const uint64_t words[] = {node->lease_until_us != 0,
                              node->state,
                              node->flags,
                              (uint64_t)node->epoch,
                              node->fact_hashes[FACT_DESCRIPTION],
                              node->fact_hashes[FACT_MODELS]};
    const uint64_t shape = hash_more(0, words, sizeof words);
    kept->shape += shape != node->shape;
    node->shape = shape;
}

static pool_node *make_node(transaction *within, int64_t id) {
    struct roster *kept = within->roster;
    if ((size_t)id >= kept->room) {
        const size_t room = 2 * (size_t)id + 2;
        pool_node **grown = reallocarray(kept->nodes, room, sizeof(pool_node *));
        if (!grown)
            return NULL;
        memset(grown + kept->room, 0, (room - kept->room) * sizeof(pool_node *));
        kept->nodes = grown;
        kept->room = room;
    }
    kept->span = (size_t)id < kept->span ? kept->span : (size_t)id + 1;
    return kept->nodes[id] ? kept->nodes[id] : (kept->nodes[id] = calloc(1, sizeof(pool_node)));
}

#define READ_TEXT(field)                                                                           \
    (void)snprintf(node->field, sizeof node->field, "%s", sql_text(row, #field))

static pool_node *read_node(transaction *within, sql_rows *row) {
    pool_node *node = make_node(within, sql_int(row, "id"));
    if (!node) {
        transaction_lacks_memory(within);
        return NULL;
    }
    READ_TEXT(name), READ_TEXT(instance), READ_TEXT(secret), READ_TEXT(region);
    node->id = sql_int(row, "id");
    node->owner = sql_int(row, "owner");
    node->provider = sql_int(row, "provider");
    node->flags = (uint32_t)sql_int(row, "flags");
    node->epoch = sql_int(row, "epoch");
    node->seen_us = sql_int(row, "seen_us");
    node->last_batch = sql_int(row, "last_batch");
    node->lease_until_us = sql_int(row, "lease_until_us");
    for (node->state = NODE_MAINTENANCE;
         node->state && strcmp(node_state_names[node->state], sql_text(row, "state")) != 0;)
        node->state--;
    for (node_fact which = 0; which < FACTS; which++) {
        const char *text = sql_text(row, fact_columns[which]);
        const uint64_t hash = text ? fnv_text(FNV_START, text) : 0;
        if (hash != node->fact_hashes[which])
            take_fact(within, node, which,
                      text ? transaction_need(within, row_object(row, fact_columns[which],
                                                                 &(const char *){NULL}))
                           : NULL);
        node->fact_hashes[which] = hash;
    }
    node->version = ++within->roster->versions;
    note_shape(within->roster, node);
    return node;
}

static void read_lease(transaction *within, sql_rows *row) {
    const char *meeting = sql_text(row, "meeting");
    const lease terms = {
        .node = roster_node(within, sql_int(row, "node")),
        .job = sql_int(row, "job"),
        .generation = sql_int(row, "generation"),
        .owner = sql_int(row, "owner"),
        .shift = sql_int(row, "shift"),
        .leased_us = sql_int(row, "leased_us"),
        .hourly = sql_int(row, "hourly"),
        .likeness = (uint64_t)sql_int(row, "likeness"),
        .priority = (int32_t)sql_int(row, "priority"),
        .rank = (int32_t)sql_int(row, "rank"),
        .purpose = (lease_purpose)sql_int(row, "purpose"),
        .held = {.cores = sql_int(row, "cores"),
                 .memory = sql_int(row, "memory"),
                 .gpus = (uint64_t)sql_int(row, "gpus"),
                 .gpu_memory = sql_int(row, "gpu_memory"),
                 .shares_gpus = sql_int(row, "shares_gpus"),
                 .is_critical = sql_int(row, "priority") == MOTLEY_PRIORITY_CRITICAL},
        .stop = (lease_stop)sql_int(row, "stop"),
        .stopped_us = sql_int(row, "stopped_us")};
    lease *held = terms.node ? link_lease(within, &terms) : NULL;
    if (held && meeting)
        held->meeting = transaction_copy(within, meeting, strlen(meeting));
}

static void clear(struct roster *kept) {
    for (size_t id = 0; id < kept->room; id++) {
        pool_node *node = kept->nodes[id];
        if (node)
            free_leases(kept, node);
        for (node_fact which = 0; node && which < FACTS; which++)
            json_decref(node->facts[which]);
        free(node);
        kept->nodes[id] = NULL;
    }
    kept->last_change = -1;
    kept->changed = NULL;
}

void roster_begin(transaction *within) {
    if (!within->roster && (within->roster = calloc(1, sizeof *within->roster)))
        within->roster->last_change = -1;
    struct roster *kept = within->roster;
    if (!kept) {
        transaction_lacks_memory(within);
        return;
    }
    if (kept->last_change == within->counts.change)
        return;
    sql_rows *row = sql_query(within->db, "changed_nodes", SQL_INT(kept->last_change));
    for (const pool_node *node; row && (node = read_node(within, row)); row = sql_next(row))
        free_leases(kept, node);
    for (row = sql_query(within->db, "changed_leases", SQL_INT(kept->last_change)); row;
         row = sql_next(row))
        read_lease(within, row);
    kept->last_change = within->counts.change;
    if (sql_has_failed(within->db))
        clear(kept);
}

/* Writing */

void roster_note_change(transaction *within, pool_node *node, bool is_news) {
    struct roster *kept = within->roster;
    kept->was_changed = true;
    node->has_news |= is_news;
    node->version = is_news ? ++kept->versions : node->version;
    note_shape(kept, node);
    if (node->is_changed)
        return;
    node->is_changed = true;
    node->next_changed = kept->changed;
    kept->changed = node;
}

void roster_set_fact(transaction *within, pool_node *node, node_fact which, json_t *value) {
    char *text = transaction_dump(within, value), statement[32];
    const uint64_t hash = text ? fnv_text(FNV_START, text) : 0;
    if (hash != node->fact_hashes[which]) {
        node->fact_hashes[which] = hash;
        take_fact(within, node, which, json_incref(value));
        (void)snprintf(statement, sizeof statement, "set_node_%s", fact_columns[which]);
        sql_run(within->db, statement, SQL_TEXT(node->name), SQL_TEXT(text));
        roster_note_change(within, node, false);
        if (which == FACT_DESCRIPTION || which == FACT_MODELS)
            transaction_announce(within, NOTICE_WORK);
    }
    free(text);
}

void roster_write(transaction *within) {
    struct roster *kept = within->roster;
    if (!kept || !kept->changed)
        return;
    kept->last_change = ++within->counts.change;
    for (pool_node *node; (node = kept->changed); kept->changed = node->next_changed) {
        sql_run(within->db, "set_node", SQL_TEXT(node->name),
                SQL_TEXT(node_state_names[node->state]), SQL_INT(node->epoch),
                SQL_INT_IF(node->lease_until_us, node->lease_until_us), SQL_INT(node->flags),
                SQL_INT(node->seen_us), SQL_INT(node->last_batch), SQL_INT(kept->last_change),
                SQL_TEXT(node->instance), SQL_TEXT(node->secret), SQL_INT(node->owner));
        if (node->has_news)
            transaction_announce(within, NOTICE_WORK);
        node->is_changed = node->has_news = false;
    }
}

void roster_end(struct roster *kept, bool was_undone) {
    if (kept && was_undone && kept->was_changed)
        clear(kept);
    if (kept)
        kept->was_changed = false;
}

void roster_close(struct roster *kept) {
    if (!kept)
        return;
    clear(kept);
    free(kept->nodes);
    free(kept);
}

/* Nodes. A transaction that has failed has none. */

pool_node *roster_node(transaction *within, int64_t id) {
    const struct roster *kept = within->roster;
    pool_node *node = kept && (uint64_t)id < kept->room ? kept->nodes[id] : NULL;
    return node && node->facts[FACT_DESCRIPTION] && !sql_has_failed(within->db) ? node : NULL;
}

size_t roster_span(const transaction *within) {
    return within->roster ? within->roster->span : 0;
}

pool_node *roster_next(transaction *within, size_t *place) {
    pool_node *node = NULL;
    if (!within->roster)
        sql_abort(within->db, MOTLEY_FAILED, "a read has asked for the pool's nodes");
    while (!node && *place < roster_span(within))
        node = roster_node(within, (int64_t)(*place)++);
    return node;
}

pool_node *roster_find(transaction *within, const char *name) {
    FOR_EACH_NODE (node, within)
        if (strcmp(node->name, name) == 0)
            return node;
    return NULL;
}

pool_node *roster_admit(transaction *within, const char *name) {
    pool_node *node = roster_find(within, name);
    if (node)
        return node;
    sql_run(within->db, "add_seller", SQL_TEXT(name));
    sql_run(within->db, "add_node", SQL_TEXT(name));
    sql_rows *row = sql_query(within->db, "node", SQL_TEXT(name));
    node = row ? read_node(within, row) : NULL;
    if (node)
        roster_note_change(within, node, false);
    return node;
}

bool roster_is_lone(transaction *within) {
    size_t place = 0;
    const pool_node *first = roster_next(within, &place);
    return first && (first->flags & NODE_COORDINATES) && first->traits.has.cores &&
           !roster_next(within, &place);
}

uint64_t roster_shape(const transaction *within) {
    return within->roster ? within->roster->shape : 0;
}

motley_status node_suits(const pool_node *node, const job_spec *spec, motley_error *error) {
    if (spec->needs.node && strcmp(spec->needs.node, node->name) != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "it can never run: it asks for the node \"%s\"", spec->needs.node);
    /* MPI has no authentication, and its ranks start programs on each other's nodes. */
    if ((spec->needs.is_trusted || spec->ranks > 1) && !(node->flags & NODE_IS_TRUSTED))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it can never run: it needs a trusted node");
    return traits_suit(&node->traits, spec, error);
}

const char *node_state_name(const pool_node *node) {
    return node->lease_until_us ? node_state_names[node->state] : "offline";
}

/* Leases */

#define KEY_OF(held) SQL_INT((held)->node->id), SQL_INT((held)->job), SQL_INT((held)->generation)

lease *lease_add(transaction *within, const lease *terms) {
    const grant *held = &terms->held;
    sql_run(within->db, "add_lease", KEY_OF(terms), SQL_INT(terms->owner), SQL_INT(terms->priority),
            SQL_INT(terms->purpose), SQL_INT(terms->rank), SQL_INT(terms->shift),
            SQL_INT(terms->leased_us), SQL_INT(terms->likeness), SQL_INT(terms->hourly),
            SQL_INT(held->cores), SQL_INT(held->memory), SQL_INT(held->gpus),
            SQL_INT(held->gpu_memory), SQL_INT(held->shares_gpus));
    roster_note_change(within, terms->node, true);
    lease *added = link_lease(within, terms);
    stored_job job = terms->loaded;
    if (!added)
        stored_job_free(&job);
    return added;
}

void lease_remove(transaction *within, lease *held) {
    sql_run(within->db, "remove_lease", KEY_OF(held));
    roster_note_change(within, held->node, true);
    free_lease(within->roster, held);
}

void lease_note_change(transaction *within, lease *held) {
    sql_run(within->db, "set_lease", KEY_OF(held), SQL_INT(held->stop), SQL_INT(held->stopped_us),
            SQL_TEXT(held->meeting));
    roster_note_change(within, held->node, true);
}

lease *lease_find(transaction *within, const pool_node *node, int64_t job, int64_t generation) {
    lease *held = node ? *bucket_of(within->roster, job) : NULL;
    while (held && (held->node != node || held->job != job || held->generation != generation))
        held = held->next_of_job;
    return held;
}

lease *lease_of_job(transaction *within, int64_t job, const lease *other_than) {
    lease *held = within->roster ? *bucket_of(within->roster, job) : NULL;
    while (held && (held->job != job || held == other_than))
        held = held->next_of_job;
    return held;
}

const stored_job *lease_job(transaction *within, lease *held) {
    if (!held->loaded.id && !job_load(within, 0, held->job, &held->loaded)) {
        held->loaded = (stored_job){.id = held->job, .owner = held->owner};
        job_lose_spec(within, &held->loaded);
    }
    if (sql_has_failed(within->db)) {
        stored_job_free(&held->loaded);
        return NULL;
    }
    held->loaded.generation = held->generation;
    return &held->loaded;
}

lease *lease_next_shift(const lease *held) {
    lease *next = held->next;
    while (next && next->shift == held->shift && next->leased_us == held->leased_us)
        next = next->next;
    return next;
}
