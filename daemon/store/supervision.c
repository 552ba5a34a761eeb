/* Holds workers' jobs to their limits. */
#include "funds.h"
#include "job_life.h"
#include "owners.h"
#include "strangers.h"

#include <stdlib.h>

/* A worker stops a job at its owner's max_run_time, not counting the fetching of its blobs. The
 * pool allows it this much more. */
#define RUN_TIME_SLACK_US INT64_C(600000000)

typedef struct debtor {
    bool is_known;
    int64_t funds, owed, max_run_us;
} debtor;

typedef struct inspection {
    transaction *within;
    const job_rules *rules;
    debtor *debtors; /* by owner */
    size_t room;
} inspection;

/* NULL after a failure. */
static debtor *debtor_of(inspection *doing, int64_t owner) {
    transaction *within = doing->within;
    if ((size_t)owner >= doing->room) {
        const size_t room = 2 * (size_t)owner + 1;
        debtor *grown = reallocarray(doing->debtors, room, sizeof *grown);
        if (!grown) {
            transaction_lacks_memory(within);
            return NULL;
        }
        memset(grown + doing->room, 0, (room - doing->room) * sizeof *grown);
        doing->debtors = grown;
        doing->room = room;
    }
    debtor *found = &doing->debtors[owner];
    if (found->is_known)
        return found;
    owner_record record;
    (void)store_get_owner(within, owner, &record);
    const bool pays =
        within->books && owner != FIRST_OWNER_ID && !store_is_sponsored(within, owner);
    *found = (debtor){true, pays ? store_spendable(within, owner) : INT64_MAX, 0,
                      record.caps.max_run_us};
    return found;
}

static lease_stop judge(inspection *doing, lease *held) {
    transaction *within = doing->within;
    const stored_job *job = lease_job(within, held);
    debtor *payer = job ? debtor_of(doing, held->owner) : NULL;
    if (!payer)
        return STOP_NONE;
    const int64_t elapsed_us = within->now_us - held->leased_us;
    const __int128 exact = (__int128)held->hourly * elapsed_us / (MOTLEY_MARKET_HOUR * 1000);
    const int64_t owed = exact < MOTLEY_MARKET_MAX ? (int64_t)exact : MOTLEY_MARKET_MAX;
    if (job->deadline_us && job->deadline_us <= within->now_us)
        return STOP_DEADLINE;
    if (payer->max_run_us != NO_CAP && elapsed_us > payer->max_run_us + RUN_TIME_SLACK_US)
        return STOP_RUN_TIME;
    if (job->spec.budget)
        return owed > 0 && owed >= funds_find_escrow(within, job).escrowed ? STOP_BUDGET
                                                                           : STOP_NONE;
    if (owed > 0 && !(held->node->flags & NODE_IS_TRUSTED) &&
        owed >= stranger_credits_left(within, job, doing->rules))
        return STOP_BUDGET;
    if (owed > 0 && owed >= payer->funds - payer->owed)
        return STOP_FUNDS;
    payer->owed += owed;
    return STOP_NONE;
}

void store_supervise_workers(transaction *within, const job_rules *rules) {
    inspection doing = {.within = within, .rules = rules};
    FOR_EACH_NODE (node, within) {
        for (lease *held = node->flags & NODE_COORDINATES ? NULL : node->leases; held;) {
            if (held->stop && within->now_us - held->stopped_us > 2 * rules->lease_us &&
                !sql_has_failed(within->db)) {
                store_take_back(within, held, rules);
                held = node->leases;
                continue;
            }
            if (!held->stop && !held->rank)
                store_stop_lease(within, held, judge(&doing, held));
            held = held->next;
        }
    }
    free(doing.debtors);
}
