#include "claims.h"

#include "funds.h"
#include "job_life.h"
#include "strangers.h"

#include <sodium.h>
#include <stdlib.h>

/* A newcomer has this. One who has fallen below it is checked every time. */
#define FAIR_REPUTATION (50 * MOTLEY_MARKET_ONE)

/* Strangers may give a job back, or vanish with it, until it has had this many leases. */
enum { MOST_GIVEN_BACK = 3 };

static bool has_checker(transaction *within, const stored_job *job) {
    FOR_EACH_NODE (node, within)
        if ((node->flags & NODE_IS_TRUSTED) && node->lease_until_us &&
            node_suits(node, &job->spec, NULL) == MOTLEY_OK && node_is_in_region(node, &job->spec))
            return true;
    return false;
}

static bool is_drawn(transaction *within, const pool_node *node, const job_rules *rules) {
    const motley_market_owner record = store_get_account(within, node->provider);
    return (record.wrong && record.reputation < FAIR_REPUTATION) ||
           randombytes_random() < rules->check_share * 0x1p32;
}

bool claim_is_doubted(transaction *within, const lease *ended, const stored_job *job,
                      const attempt_result *result, const job_rules *rules) {
    if ((ended->node->flags & NODE_IS_TRUSTED) || !within->books || ended->stop == STOP_CANCELLED)
        return false;
    const bool was_tried_enough = result->outcome <= ATTEMPT_FAILED_FOR_NOW ||
                                  ended->generation >= MOST_GIVEN_BACK ||
                                  job->restarts >= rules->max_restarts;
    const bool is_doubted = result->outcome == ATTEMPT_COMPLETED
                                ? rules->check_share > 0 && is_drawn(within, ended->node, rules)
                                : !ended->stop && was_tried_enough;
    return is_doubted && has_checker(within, job);
}

void claim_make(transaction *within, const lease *ended, const stored_job *job,
                const attempt_result *result, json_t *outputs) {
    const pool_node *node = ended->node;
    json_t *claim = transaction_need(
        within, json_pack("{s:s,s:I,s:I,s:I,s:O*,s:o}", "name", node->name, "node",
                          (json_int_t)node->id, "provider", (json_int_t)node->provider,
                          "generation", (json_int_t)ended->generation, "outputs", outputs, "used",
                          uses_to_json(result->used.lines, result->used.count)));
    char *text = transaction_dump(within, claim), reason[sizeof(motley_error) + 512];
    sql_run(within->db, "set_claim", SQL_INT(job->id), SQL_TEXT(text));
    job_hold_named(within, job->owner, outputs, 0, 1);
    (void)snprintf(reason, sizeof reason, "%s %s%s%s, and a trusted node runs it again", node->name,
                   outputs       ? "gave a result"
                   : ended->stop ? "was stopped"
                                 : "failed at it",
                   outputs ? "" : ": ", outputs ? "" : result->reason);
    job_queue_again(within, job, 0, reason);
    free(text);
    json_decref(claim);
}

bool claim_hand_over(transaction *within, const lease *ended, const stored_job *job) {
    if (ended->stop != STOP_BUDGET || job->spec.budget || job->is_cancelling ||
        !has_checker(within, job))
        return false;
    claim_make(within, ended, job, &(attempt_result){.reason = STRANGER_COST_REASON}, NULL);
    return true;
}

static int64_t number_in(const stored_job *job, const char *key) {
    return json_integer_value(json_object_get(job->claim, key));
}

static const char *pay_stranger(transaction *within, const stored_job *job) {
    stored_job claimed = *job;
    claimed.generation = number_in(job, "generation");
    use_list used = {.node = number_in(job, "node")};
    device_use *lines = NULL;
    motley_error problem = MOTLEY_ERROR_INIT;
    const motley_status status =
        uses_from_json(json_object_get(job->claim, "used"), &lines, &used.count, &problem);
    /* Failing the transaction for one claim would fail each later one that has this result. */
    if (status == MOTLEY_NO_MEMORY)
        transaction_lacks_memory(within);
    else if (status != MOTLEY_OK)
        job_log(within, job->id, "the stranger cannot be paid: %s", problem.message);
    used.lines = lines;
    const char *shortage = lines ? funds_meter(within, &claimed, &used, true, NULL) : NULL;
    free(lines);
    return shortage;
}

/* Two runs of a job that draws random numbers or reads a clock may differ, and both be right. */
bool claim_judge(transaction *within, const stored_job *job, const attempt_result *check,
                 const job_rules *rules, const char **out_shortage) {
    const bool can_tell = check->is_repeatable || job->spec.is_deterministic;
    const bool is_wrong = can_tell && !check->confirms_claim;
    (void)books_call(
        within,
        &MARKET_COMMAND(REPORT, .owner = (uint64_t)number_in(job, "provider"),
                        .amount = is_wrong ? rules->forfeit : 0,
                        .flags = MOTLEY_MARKET_OPERATOR |
                                 (is_wrong ? MOTLEY_MARKET_WRONG : MOTLEY_MARKET_COMPLETED)),
        NULL, NULL, NULL);
    job_log(within, job->id, "the result of %s %s",
            json_string_value(json_object_get(job->claim, "name")),
            is_wrong                ? "was wrong"
            : check->confirms_claim ? "was right"
                                    : "differs, but the job is not known to be deterministic");
    if (!is_wrong)
        *out_shortage = pay_stranger(within, job);
    return !is_wrong;
}
