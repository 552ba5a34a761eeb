#include "members.h"

#include "funds.h"
#include "job_life.h"
#include "sellers.h"

enum { LONGEST_NUMBERED = NODE_NAME_SIZE - sizeof "-2147483647" };

static void end_epoch(transaction *within, pool_node *node, const job_rules *rules) {
    while (node->leases && !sql_has_failed(within->db))
        store_take_back(within, node->leases, rules);
    node->epoch++;
    node->lease_until_us = node->last_batch = 0;
    roster_note_change(within, node, true);
}

static motley_status offer(transaction *within, const pool_node *node, motley_error *error) {
    seller offered;
    store_get_seller(within, node, &offered);
    return store_offer_seller(within, &offered, error);
}

void store_leave(transaction *within, pool_node *node, const job_rules *rules) {
    end_epoch(within, node, rules);
    (void)offer(within, node, &(motley_error)MOTLEY_ERROR_INIT);
}

void store_forget_node(transaction *within, pool_node *node, const job_rules *rules) {
    node->state = NODE_ONLINE; /* for the next that has its name */
    end_epoch(within, node, rules);
    store_forget_seller(within, node);
    for (node_fact which = 0; which < FACTS; which++)
        roster_set_fact(within, node, which, NULL);
}

int64_t store_reap_nodes(transaction *within, const job_rules *rules) {
    int64_t next_us = 0;
    FOR_EACH_NODE (node, within) {
        if (!node->lease_until_us && within->now_us - node->seen_us > rules->forget_us)
            store_forget_node(within, node, rules);
        else if (node->lease_until_us && node->lease_until_us < within->now_us)
            store_leave(within, node, rules);
        else if (node->lease_until_us && (!next_us || node->lease_until_us < next_us))
            next_us = node->lease_until_us;
    }
    return next_us;
}

/* Joining */

/* A node that has the name keeps it, unless it is this one or has left it to its owner's next. */
static bool is_free(const pool_node *holder, const joining *asked) {
    return !holder ||
           (holder->owner == asked->owner && (strcmp(holder->instance, asked->instance) == 0 ||
                                              (!holder->lease_until_us && !asked->may_rename)));
}

static motley_status find_name(transaction *within, const joining *asked, const job_rules *rules,
                               char name[NODE_NAME_SIZE], motley_error *error) {
    int64_t count = 0;
    FOR_EACH_NODE (node, within) {
        count++;
        if (asked->may_rename && is_free(node, asked) &&
            strncmp(node->name, asked->name, strlen(asked->name)) == 0) {
            memcpy(name, node->name, NODE_NAME_SIZE);
            return MOTLEY_OK;
        }
    }
    (void)snprintf(name, NODE_NAME_SIZE, "%s", asked->name);
    /* A name that is cut short might end in half a character. */
    const bool may_number = asked->may_rename && strlen(asked->name) <= LONGEST_NUMBERED;
    for (int number = 2; may_number && roster_find(within, name); number++)
        (void)snprintf(name, NODE_NAME_SIZE, "%.*s-%d", LONGEST_NUMBERED, asked->name, number);
    const pool_node *holder = roster_find(within, name);
    if (!is_free(holder, asked))
        return MOTLEY_FAIL(error, STORE_CONFLICT,
                           "another node is called \"%s\"; give this one another daemon.name",
                           name);
    if (!holder && count >= rules->max_nodes && !(asked->flags & NODE_IS_TRUSTED))
        return MOTLEY_FAIL(error, STORE_FORBIDDEN,
                           "the pool has all the nodes that pool.max_nodes allows");
    return MOTLEY_OK;
}

/* The lock on a file makes its coordinator the only one alive, so no lease need run out first. */
static void succeed_others(transaction *within, const joining *asked, const job_rules *rules) {
    FOR_EACH_NODE (node, within) {
        if (!(node->flags & NODE_COORDINATES))
            continue;
        if (strcmp(node->name, asked->name) != 0)
            store_forget_node(within, node, rules);
        else
            memcpy(node->instance, asked->instance, sizeof node->instance);
    }
}

motley_status store_describe_node(transaction *within, pool_node *node, json_t *description,
                                  motley_error *error) {
    roster_set_fact(within, node, FACT_DESCRIPTION, description);
    if (!within->books || sql_has_failed(within->db))
        return MOTLEY_OK;
    store_wake_buyers(within);
    seller old, changed;
    store_get_seller(within, node, &old);
    changed = old;
    if (!(node->flags & NODE_IS_TRUSTED)) {
        changed.provider = node->owner;
        store_bill_owner(within, node->owner); /* or it would earn what its own use is granted */
    }
    if (*node->traits.region)
        (void)snprintf(changed.region, sizeof changed.region, "%s", node->traits.region);
    const motley_status staking = store_top_up_stake(within, &changed, node->traits.stake, error);
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status = store_change_seller(within, &old, &changed, &problem);
    return staking || !status || status == MOTLEY_UNSUPPORTED
               ? staking
               : MOTLEY_FAIL(error, status, "%s", problem.message);
}

motley_status store_join(transaction *within, const joining *asked, const job_rules *rules,
                         pool_node **out_node, motley_error *warning, motley_error *error) {
    const bool coordinates = asked->flags & NODE_COORDINATES;
    if (coordinates && !transaction_is_shared(within))
        succeed_others(within, asked, rules);
    char name[NODE_NAME_SIZE];
    MOTLEY_TRY(find_name(within, asked, rules, name, error));
    pool_node *node = *out_node = roster_admit(within, name);
    if (!node)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the store has failed");
    end_epoch(within, node, rules);
    (void)snprintf(node->instance, sizeof node->instance, "%s", asked->instance);
    (void)snprintf(node->secret, sizeof node->secret, "%s", asked->secret);
    node->owner = asked->owner;
    node->flags = asked->flags;
    (void)store_renew(within, node, rules);
    roster_set_fact(within, node, FACT_MODELS, NULL);
    warning->status = store_describe_node(within, node, asked->description, warning);
    if (coordinates) {
        store_take_back_unleased(within, rules);
        store_forget_stray_sellers(within);
    }
    return MOTLEY_OK;
}

/* Staying */

motley_status store_find_node(transaction *within, const char *name, pool_node **out_node,
                              motley_error *error) {
    if ((*out_node = roster_find(within, name)))
        return MOTLEY_OK;
    const char *before = "; found: ";
    motley_error_set(error, STORE_ABSENT, "there is no node \"%.100s\"", name);
    FOR_EACH_NODE (node, within) {
        motley_error_set(error, STORE_ABSENT, "%s%s%s", error->message, before, node->name);
        before = ", ";
    }
    return STORE_ABSENT;
}

pool_node *store_node_in_epoch(transaction *within, int64_t id, int64_t epoch) {
    pool_node *node = roster_node(within, id);
    return node && node->epoch == epoch && node->lease_until_us ? node : NULL;
}

bool store_renew(transaction *within, pool_node *node, const job_rules *rules) {
    if (node->lease_until_us - within->now_us > rules->lease_us * 5 / 6)
        return false;
    node->lease_until_us = within->now_us + rules->lease_us;
    node->seen_us = within->now_us;
    roster_note_change(within, node, false);
    return true;
}

void store_set_taking(transaction *within, pool_node *node, bool takes_work) {
    if (takes_work == !!(node->flags & NODE_TAKES_WORK))
        return;
    node->flags ^= NODE_TAKES_WORK;
    roster_note_change(within, node, false);
    transaction_announce(within, NOTICE_WORK);
}

void store_set_node_state(transaction *within, pool_node *node, node_state state) {
    node->state = state;
    roster_note_change(within, node, true);
    transaction_announce(within, NOTICE_WORK);
    for (lease *held = node->leases; state == NODE_MAINTENANCE && held; held = held->next)
        store_stop_lease(within, held, STOP_MAINTENANCE);
}
