#include "durations.h"

#define FOR_EVER_US (INT64_MAX / 1024)

static uint64_t mix(uint64_t key, int64_t node) {
    const uint64_t mixed =
        (key + (uint64_t)node * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 32) | UINT64_C(1) << 63;
}

int64_t durations_recall(const durations *known, uint64_t key, int64_t node) {
    const struct duration_entry *entry = &known->entries[mix(key, node) % COUNT_OF(known->entries)];
    return entry->key == mix(key, node) ? entry->us : -1;
}

static void remember(durations *known, uint64_t key, int64_t node, int64_t us) {
    known->entries[mix(key, node) % COUNT_OF(known->entries)] =
        (struct duration_entry){mix(key, node), us};
}

static void learn(durations *known, transaction *within, lease *held,
                  const attempt_result *result) {
    const stored_job *job = lease_job(within, held);
    /* A stranger that said it was quick would draw all like jobs, and have others' run twice. */
    const int64_t us = held->node->flags & NODE_IS_TRUSTED
                           ? result->duration_us
                           : transaction_now(within) - held->leased_us;
    const int64_t node = held->node->id;
    if (!job || result->outcome == ATTEMPT_NOT_BEGUN)
        return;
    /* One that was stopped might have gone on for any time. */
    remember(known, job->signature, node,
             result->outcome == ATTEMPT_INTERRUPTED ? FOR_EVER_US : us);
    if (result->outcome != ATTEMPT_COMPLETED || json_object_size(job->checkpoints))
        return;
    const int64_t usual_us = durations_recall(known, held->likeness, ANY_NODE);
    remember(known, held->likeness, node, us);
    remember(known, held->likeness, ANY_NODE,
             usual_us < 0 || us < usual_us ? us : usual_us + (us - usual_us) / 16);
    const lease *loser = lease_of_job(within, held->job, held);
    if (loser && held->purpose == LEASE_SPARE)
        remember(known, held->likeness, loser->node->id,
                 transaction_now(within) - loser->leased_us);
}

bool durations_end_attempt(durations *known, transaction *within, lease *held,
                           const attempt_result *result, const job_rules *rules) {
    learn(known, within, held, result);
    return store_end_attempt(within, held, result, rules);
}
