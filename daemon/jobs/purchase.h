/* A job's dealings with the market: buying its capacity, and paying for it as it runs. All of this
 * is for the store's thread. */
#ifndef DAEMON_JOBS_PURCHASE_H
#define DAEMON_JOBS_PURCHASE_H

#include "daemon/market/meters.h"
#include "daemon/store/funds.h"

typedef struct purchase {
    /* Given: */
    pool_node *node;
    grant held;
    const meters *meters; /* if that node is this one, whose policy then sees the prices */
    void (*on_outbid)(void *context, int64_t job);
    void *context;

    /* Learned: */
    int64_t hourly;
    motley_error refusal;
    int64_t retry_us;
} purchase;

/* MOTLEY_PENDING if the job must wait: until `retry_us`, or with 0 until something changes. After
 * any other failure it can never run there. */
motley_status purchase_make(transaction *within, const stored_job *job, purchase *wanted);

/* What the node would charge. False if the market would not sell that now. */
bool purchase_quote(transaction *within, const stored_job *job, const pool_node *node,
                    const grant *held, motley_market_offer *out_offer);

/* For a job that waits for capacity: all of the node's cores or memory, if their listing is too
 * full for it. Later jobs must leave those, or smaller ones would pass it for ever. */
grant purchase_awaited(transaction *within, const purchase *refused);

/* How far into an attempt on a coordinator's own node it is first paid for. A quick job that has
 * passed its capacity on, and turns out slow, buys again then. */
int64_t purchase_first_metering(transaction *within, lease *held);

/* Pays for all that such an attempt has used in `elapsed_us`, and returns when it does so next. It
 * stops the lease if the job can pay no more. */
int64_t purchase_meter(transaction *within, lease *held, const use_list *used, int64_t elapsed_us);

#endif
