#include "purchase.h"

#include "daemon/store/sellers.h"

/* Each payment is a posting, so a long job pays less and less often. */
enum { FIRST_METERING_US = 1000000, RAREST_METERING_US = 30000000, ASK_AGAIN_US = 5000000 };

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static motley_market_command wants_of(const stored_job *job, const pool_node *node,
                                      const grant *held) {
    const job_needs *needs = &job->spec.needs;
    motley_market_command wants = MARKET_COMMAND(
        BUY, .owner = (uint64_t)job->owner, .job = (uint64_t)job->id, .node = (uint64_t)node->id,
        .duration_ms = (needs->duration_us + 999) / 1000, .price = needs->max_price,
        .reputation = needs->min_reputation,
        .flags = job->spec.priority == MOTLEY_PRIORITY_BACKGROUND ? MOTLEY_MARKET_BACKGROUND : 0);
    capacity_of_grant(&node->traits.has, held, wants.values);
    if (needs->region)
        (void)market_set_region(&wants, needs->region, NULL);
    return wants;
}

static int64_t next_metering(const transaction *within, const motley_market_escrow *escrow,
                             int64_t elapsed_us) {
    const int64_t lasts_ms = escrow->stop_ms - transaction_now(within) / 1000;
    const int64_t usual_us =
        elapsed_us < FIRST_METERING_US ? FIRST_METERING_US : least(elapsed_us, RAREST_METERING_US);
    return elapsed_us + least(lasts_ms > 0 ? lasts_ms : 0, usual_us / 1000) * 1000;
}

/* Buying */

typedef struct sale {
    const purchase *wanted;
    transaction *within;
    uint64_t job;
    motley_market_offer offer;
    motley_market_escrow escrow;
} sale;

static void hear_of_sale(void *context, const motley_market_event *event) {
    sale *made = context;
    if (event->kind == MOTLEY_EVENT_OFFER)
        made->offer = event->offer;
    else if (event->kind == MOTLEY_EVENT_ESCROW && event->escrow.job == made->job)
        made->escrow = event->escrow;
    else if (event->kind == MOTLEY_EVENT_ESCROW && event->escrow.state == MOTLEY_ESCROW_OUTBID)
        made->wanted->on_outbid(made->wanted->context, (int64_t)event->escrow.job);
}

/* For the hours of its best GPU, or else of its cores. The reserve is what they cost without an
 * auction, so holding one never makes a job dearer. A job that cannot cover that buys without. */
static motley_status open_auction(sale *made, const stored_job *job,
                                  const motley_market_command *wants, motley_error *error) {
    motley_market_command query = *wants;
    query.kind = MOTLEY_QUERY_QUOTE;
    query.job = 0;
    MOTLEY_TRY(books_call(made->within, &query, hear_of_sale, made, error));
    if (!made->offer.start_ms || !store_claim_auction(made->within, job))
        return MOTLEY_OK;
    uint32_t resource = MOTLEY_RESOURCE_GPU_PREMIUM;
    while (resource > MOTLEY_RESOURCE_CORE &&
           (resource == MOTLEY_RESOURCE_MEMORY || !wants->values[resource]))
        resource--;
    motley_market_command auction = MARKET_COMMAND(
        AUCTION, .owner = wants->owner, .job = wants->job, .resource = resource,
        .price = made->offer.prices[resource],
        .quantity = market_quantity(wants->values[resource], (double)wants->duration_ms / 1e3),
        .until_ms = (transaction_now(made->within) + job->spec.needs.auction_us) / 1000 + 1);
    memcpy(auction.region, wants->region, sizeof auction.region);
    motley_status status =
        auction.price ? books_call(made->within, &auction, NULL, NULL, error) : MOTLEY_OK;
    return status == MOTLEY_LIMIT ? MOTLEY_OK : status;
}

static bool can_pay_for_offer(const sale *made, const stored_job *job) {
    if (job->spec.budget)
        return made->offer.cost <= made->escrow.escrowed;
    return store_is_sponsored(made->within, job->owner) ||
           made->offer.cost <= store_spendable(made->within, job->owner);
}

/* The market knows when its tariffs fall, but not when demand will, or a reputation rise. */
static int64_t retry_time(const sale *made, const stored_job *job) {
    if (made->offer.start_ms > INT64_MAX / 1000)
        return 0;
    const int64_t now_us = transaction_now(made->within), start_us = made->offer.start_ms * 1000;
    const job_needs *needs = &job->spec.needs;
    const bool may_start_sooner =
        needs->max_price || needs->min_reputation ||
        (needs->duration_us && (!job->deadline_us || !can_pay_for_offer(made, job)));
    if (start_us <= now_us)
        return now_us + ASK_AGAIN_US;
    return may_start_sooner ? least(start_us, now_us + ASK_AGAIN_US) : start_us;
}

bool purchase_quote(transaction *within, const stored_job *job, const pool_node *node,
                    const grant *held, motley_market_offer *out_offer) {
    motley_market_event told;
    motley_market_command query = wants_of(job, node, held);
    query.kind = MOTLEY_QUERY_QUOTE;
    query.job = 0;
    const motley_status status = books_call_for(within, &query, MOTLEY_EVENT_OFFER, &told, NULL);
    *out_offer = told.offer;
    return status == MOTLEY_UNSUPPORTED ||
           (told.kind && told.offer.start_ms <= transaction_now(within) / 1000 + 1);
}

static motley_status buy(sale *made, const stored_job *job, motley_error *error) {
    transaction *within = made->within;
    const purchase *wanted = made->wanted;
    MOTLEY_TRY(funds_open(within, job, &made->escrow, error));
    if (made->escrow.state ==
        MOTLEY_ESCROW_RUNNING) { /* it bought, and waited for others to stop */
        funds_note_waiting(within, job, false);
        /* A stranger's pay is bounded by its hourly price, which only buying tells exactly. */
        if (made->escrow.node == (uint64_t)wanted->node->id &&
            (wanted->node->flags & NODE_IS_TRUSTED)) {
            (void)purchase_quote(within, job, wanted->node, &wanted->held, &made->offer);
            return MOTLEY_OK;
        }
        funds_release(within, job, 0);
    }
    motley_market_command wants = wants_of(job, wanted->node, &wanted->held);
    if (job->spec.needs.auction_us && !job->attempts)
        MOTLEY_TRY(open_auction(made, job, &wants, error));
    wants.until_ms = store_latest_start_us(within, job) / 1000;
    motley_status status = books_call(within, &wants, hear_of_sale, made, error);
    if ((status == MOTLEY_LIMIT && funds_sponsor(within, job)) ||
        (status == MOTLEY_PENDING && funds_release_waiting(within)))
        status = books_call(within, &wants, hear_of_sale, made, error);
    if (status == MOTLEY_OK && wanted->meters)
        meters_set_prices(wanted->meters, made->offer.prices);
    return status;
}

motley_status purchase_make(transaction *within, const stored_job *job, purchase *wanted) {
    sale made = {.wanted = wanted, .within = within, .job = (uint64_t)job->id};
    motley_error *refusal = &wanted->refusal;
    refusal->status = buy(&made, job, refusal);
    wanted->hourly = made.offer.hourly;
    if (refusal->status == MOTLEY_PENDING) {
        motley_error_set(refusal, MOTLEY_PENDING, "%.*s", (int)sizeof made.offer.reason - 1,
                         made.offer.reason);
        seller_name_in(refusal->message, sizeof refusal->message, wanted->node->id,
                       wanted->node->name);
        wanted->retry_us = retry_time(&made, job);
    }
    return refusal->status;
}

grant purchase_awaited(transaction *within, const purchase *refused) {
    const node_capacity *has = &refused->node->traits.has;
    motley_market_listing listings[MOTLEY_RESOURCE_COUNT];
    int64_t wanted[MOTLEY_RESOURCE_COUNT];
    bool is_short[MOTLEY_RESOURCE_COUNT];
    store_get_listings(within, refused->node->id, listings);
    capacity_of_grant(has, &refused->held, wanted);
    for (uint32_t i = 0; i < MOTLEY_RESOURCE_COUNT; i++)
        is_short[i] = wanted[i] && wanted[i] > listings[i].capacity - listings[i].in_use;
    return (grant){.cores = is_short[MOTLEY_RESOURCE_CORE] ? has->cores : 0,
                   .memory = is_short[MOTLEY_RESOURCE_MEMORY] ? has->memory : 0};
}

/* Paying */

int64_t purchase_first_metering(transaction *within, lease *held) {
    const stored_job *job = lease_job(within, held);
    if (!job || held->rank || held->purpose != LEASE_BOUGHT)
        return INT64_MAX;
    const motley_market_escrow escrow = funds_find_escrow(within, job);
    return escrow.state == MOTLEY_ESCROW_RUNNING ? next_metering(within, &escrow, 0) : 0;
}

int64_t purchase_meter(transaction *within, lease *held, const use_list *used, int64_t elapsed_us) {
    const stored_job *job = lease_job(within, held);
    motley_market_event told;
    if (!job)
        return INT64_MAX;
    const lease_stop stop = funds_meter(within, job, used, false, &told.escrow)
                                ? (job->spec.budget ? STOP_BUDGET : STOP_FUNDS)
                            : told.escrow.state == MOTLEY_ESCROW_OUTBID ? STOP_OUTBID
                                                                        : STOP_NONE;
    if (stop) {
        store_stop_lease(within, held, stop);
        return INT64_MAX;
    }
    if ((told.escrow.exhausted && funds_sponsor(within, job)) ||
        told.escrow.state == MOTLEY_ESCROW_WAITING) {
        motley_market_command wants = wants_of(job, held->node, &held->held);
        wants.duration_ms = 0;
        if (books_call_for(within, &wants, MOTLEY_EVENT_ESCROW, &told, NULL) != MOTLEY_OK)
            return elapsed_us + FIRST_METERING_US;
    }
    return next_metering(within, &told.escrow, elapsed_us);
}
