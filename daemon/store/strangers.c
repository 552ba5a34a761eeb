#include "strangers.h"

#include "funds.h"
#include "internal.h"
#include "owners.h"

int64_t stranger_credits_left(transaction *within, const stored_job *job, const job_rules *rules) {
    const int64_t spent = within->books ? funds_find_escrow(within, job).spent : 0;
    return spent < rules->max_stranger_cost ? rules->max_stranger_cost - spent : 0;
}

/* A stop takes a while to reach the node, and at a high price that while is worth much. */
void stranger_limit_use(transaction *within, const lease *ended, const stored_job *job,
                        const job_rules *rules, use_list *used,
                        device_use room[MOTLEY_RESOURCE_COUNT]) {
    if ((ended->node->flags & NODE_IS_TRUSTED) || job->spec.budget || !used->count)
        return;
    /* Each rounding is upwards, that of each resource's share of the hourly price too. */
    const __int128 ms = (used->lines->time_us + 999) / 1000;
    const __int128 due = ms * (ended->hourly + MOTLEY_RESOURCE_COUNT) / MOTLEY_MARKET_HOUR + 1;
    const int64_t left = stranger_credits_left(within, job, rules);
    if (due <= left)
        return;
    for (size_t i = 0; i < used->count; i++) {
        room[i] = used->lines[i];
        room[i].quantity = (int64_t)((__int128)room[i].quantity * left / due);
    }
    used->lines = room;
}

motley_status stranger_check_files(transaction *within, int64_t owner, const named_blobs *files,
                                   const job_rules *rules, motley_error *error) {
    owner_record holder;
    (void)store_get_owner(within, owner, &holder);
    int64_t size = 0;
    for (size_t i = 0; i < files->count; i++)
        size += files->blobs[i]->size;
    char text[BYTES_TEXT_SIZE];
    const int64_t cap = holder.caps.max_stored_bytes;
    const char *limit = size > rules->max_stranger_output ? "pool.max_stranger_output"
                        : size && cap != NO_CAP && size > (cap - holder.stored_bytes) / 2
                            ? "half of what is left of the owner's max_stored_bytes"
                            : NULL;
    return limit ? MOTLEY_FAIL(error, MOTLEY_LIMIT,
                               "a stranger's outputs of %s cannot be kept: that is more than %s",
                               bytes_text((uint64_t)size, text), limit)
                 : MOTLEY_OK;
}
