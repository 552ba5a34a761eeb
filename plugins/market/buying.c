#include "buying.h"

#include "accounts.h"
#include "jobs.h"
#include "offers.h"
#include "orders.h"
#include "pricing.h"

enum { LEAST_SAVING_PERCENT = 5, REASON_SIZE = sizeof((motley_market_offer){0}.reason) };

/* The best offer of each sort; one whose fit is FIT_NONE was not found. */
typedef struct survey {
    offer now;      /* affordable, and it can start */
    offer later;    /* affordable at a cheaper hour */
    offer hopeful;  /* its node is full or dear now, but affordable when demand falls */
    offer hopeless; /* the least that a node could ever charge, which is too much */
} survey;

/* Free capacity comes before outbidding anyone. */
static void keep_better(offer *best, const offer *other, bool by_fit) {
    if (best->fit == FIT_NONE ||
        (by_fit && other->fit != best->fit ? other->fit > best->fit
                                           : offer_compare(other, best) < 0))
        *best = *other;
}

static void survey_node(const machine *market, const request *asked, node *seller, survey *found) {
    offer now = offer_now(market, asked, seller);
    if (now.fit == FIT_NONE)
        return;
    bool can_start = now.fit != FIT_FULL && now.is_affordable;
    if (can_start)
        keep_better(&found->now, &now, true);
    if (now.fit == FIT_FREE && (asked->wants->until_ms || !can_start)) {
        offer later = offer_later(market, asked, &now, false);
        if (later.is_affordable)
            keep_better(&found->later, &later, false);
    }
    if (found->now.fit != FIT_NONE)
        return;
    offer idle = offer_when_idle(market, asked, &now);
    offer idle_later = offer_later(market, asked, &now, true);
    if (now.is_affordable || idle.is_affordable || idle_later.is_affordable)
        keep_better(&found->hopeful, &now, false);
    else
        keep_better(&found->hopeless,
                    idle_later.fit != FIT_NONE && idle_later.rank < idle.rank ? &idle_later : &idle,
                    false);
}

/* The winner of the job's auction comes first, for as long as it can serve. */
static void survey_market(const machine *market, const request *asked, survey *found) {
    const job *buyer = asked->job;
    node *winner = buyer->won.quantity ? table_find(&market->nodes, buyer->winner_id) : NULL;
    if (winner && offer_now(market, asked, winner).fit == FIT_NONE)
        winner = NULL;
    if (winner && asked->wants->node && asked->wants->node != winner->entry.id)
        return;
    node *only = winner ? winner : table_find(&market->nodes, asked->wants->node);
    if (only) {
        survey_node(market, asked, only, found);
        return;
    }
    FOR_EACH_RECORD (node, seller, &market->nodes)
        survey_node(market, asked, seller, found);
}

static bool is_worth_the_wait(const command *wants, const offer *now, const offer *later) {
    return later->fit != FIT_NONE && wants->until_ms &&
           (wide)later->rank * 100 < (wide)now->rank * (100 - LEAST_SAVING_PERCENT);
}

static const char *explain_later(const offer *later, char reason[REASON_SIZE]) {
    (void)snprintf(reason, REASON_SIZE,
                   "waiting for %02d:00 UTC, when the price falls to %s an hour",
                   (int)(later->start_ms / HOUR % DAY_HOURS), TEXT(later->hourly));
    return reason;
}

static const char *explain_full(offer *full, char reason[REASON_SIZE]) {
    (void)snprintf(reason, REASON_SIZE, "waiting for capacity: node %llu is in use or sold ahead",
                   (printed_id)full->node->entry.id);
    full->start_ms = NEVER;
    return reason;
}

static motley_status postpone(machine *market, const request *asked, const offer *awaited,
                              const char *reason) {
    tell_offer(market, asked, awaited, reason);
    return MOTLEY_PENDING;
}

static motley_status refuse_dear(machine *market, const request *asked, const offer *cheapest) {
    const command *wants = asked->wants;
    if (wants->price && cheapest->hourly > wants->price)
        return REFUSE(market, MOTLEY_LIMIT,
                      "the job costs at least %s credits an hour, and its limit is %s",
                      TEXT(cheapest->hourly), TEXT(wants->price));
    const char *purse = asked->job->budget ? "its budget" : "its owner's account";
    if (!wants->duration_ms)
        return REFUSE(market, MOTLEY_LIMIT,
                      "the job costs %s credits an hour, and %s has nothing left",
                      TEXT(cheapest->hourly), purse);
    return REFUSE(market, MOTLEY_LIMIT, "the job would cost at least %s credits, but %s has %s",
                  TEXT(cheapest->cost), purse, TEXT(asked->funds));
}

/* For a job that cannot start now. */
static motley_status explain_delay(machine *market, const request *asked, survey *found) {
    const int64_t next_hour_ms = (market->now_ms / HOUR + 1) * HOUR;
    char reason[REASON_SIZE];
    if (found->later.fit != FIT_NONE)
        return postpone(market, asked, &found->later, explain_later(&found->later, reason));
    if (found->hopeful.fit == FIT_FULL)
        return postpone(market, asked, &found->hopeful, explain_full(&found->hopeful, reason));
    if (found->hopeful.fit != FIT_NONE) {
        (void)snprintf(reason, sizeof reason,
                       "waiting for demand to fall: %s an hour is more than the job can pay",
                       TEXT(found->hopeful.hourly));
        found->hopeful.start_ms = next_hour_ms;
        return postpone(market, asked, &found->hopeful, reason);
    }
    if (found->hopeless.fit != FIT_NONE)
        return refuse_dear(market, asked, &found->hopeless);
    return postpone(
        market, asked, &(offer){.start_ms = next_hour_ms},
        asked->wants->node
            ? "this node does not sell what the job needs, or lost the job's auction"
            : "no node lists what the job needs, in its region and with its reputation");
}

static bool stands_in_the_way(const job *running, const offer *taken) {
    for (uint32_t resource = 0; resource < RESOURCES; resource++) {
        const listing *listed = &taken->node->listings[resource];
        int64_t wanted = taken->parts[resource].capacity;
        if (wanted && running->parts[resource].capacity &&
            listed->in_use + wanted > listed->capacity)
            return true;
    }
    return false;
}

/* The newest go first, since they have the least work to lose. */
static void outbid(machine *market, const offer *taken) {
    for (job *running = taken->node->jobs, *older; running; running = older) {
        older = running->older;
        if (running->flags & MOTLEY_MARKET_BACKGROUND && stands_in_the_way(running, taken))
            job_evict(market, running, MOTLEY_ESCROW_OUTBID);
    }
}

static void trade_parts(machine *market, const job *buyer, const offer *taken) {
    for (uint32_t resource = 0; resource < RESOURCES; resource++) {
        const part *bought = &taken->parts[resource];
        order *ask = taken->asks[resource];
        if (!bought->capacity)
            continue;
        tell_trade(market, &taken->node->listings[resource],
                   &(motley_market_trade){.buyer = buyer->owner->entry.id,
                                          .sell_order = ask ? ask->entry.id : 0,
                                          .job = buyer->entry.id,
                                          .price = bought->deal.quantity ? bought->deal.price
                                                                         : bought->price,
                                          .quantity = bought->expected});
        if (ask)
            order_fill(market, ask, bought->expected);
    }
}

static motley_status buy(machine *market, const request *asked, job *buyer, const offer *taken) {
    buyer->state = MOTLEY_ESCROW_RUNNING;
    buyer->flags =
        (buyer->flags & MOTLEY_MARKET_SPONSORED) | (asked->wants->flags & MOTLEY_MARKET_BACKGROUND);
    buyer->fell_short = false;
    buyer->provider = taken->node ? taken->node->provider : market->house;
    buyer->node_id = taken->node ? taken->node->entry.id : asked->wants->node;
    buyer->serial = ++market->serial;
    buyer->fee_share = fee_share(market);
    buyer->metered_ms = market->now_ms;
    memcpy(buyer->parts, taken->parts, sizeof buyer->parts);
    if (taken->node) {
        if (taken->fit == FIT_BY_OUTBIDDING)
            outbid(market, taken);
        trade_parts(market, buyer, taken);
        job_seat(market, buyer, taken->node);
    }
    tell_offer(market, asked, taken, "");
    tell_job(market, buyer);
    return MOTLEY_OK;
}

motley_status apply_buy(machine *market, const command *given) {
    job *buyer;
    MOTLEY_TRY(job_find(market, given, &buyer));
    if (buyer->state == MOTLEY_ESCROW_RUNNING)
        return REFUSE(market, MOTLEY_USAGE, "job %llu already has capacity",
                      (printed_id)given->job);
    request asked = {given, buyer->owner->entry.id, job_funds(market, buyer), buyer};
    const auction *open = table_find(&market->auctions, buyer->auction_id);
    if (open)
        return postpone(market, &asked, &(offer){.start_ms = open->until_ms},
                        "waiting for the job's auction to close");
    if (house_sells(market, given)) {
        offer listed = offer_of_house(market, &asked);
        return listed.is_affordable ? buy(market, &asked, buyer, &listed)
                                    : refuse_dear(market, &asked, &listed);
    }
    survey found = {0};
    survey_market(market, &asked, &found);
    if (found.now.fit == FIT_NONE || is_worth_the_wait(given, &found.now, &found.later))
        return explain_delay(market, &asked, &found);
    return buy(market, &asked, buyer, &found.now);
}

static int cheapest_first(const void *a, const void *b) {
    return offer_compare(a, b);
}

motley_status query_quote(machine *market, const command *given) {
    request asked = {given, given->owner, MOST, NULL};
    if (house_sells(market, given))
        return query_prices(market, given);
    node *only = given->node ? table_find(&market->nodes, given->node) : NULL;
    offer *offers = calloc(only ? 1 : market->nodes.count, sizeof *offers);
    if (!offers)
        return NO_MEMORY(market);
    size_t count = 0;
    for (node *seller = only ? only : table_next(&market->nodes, NULL); seller;
         seller = only ? NULL : table_next(&market->nodes, seller)) {
        offer now = offer_now(market, &asked, seller), later = {0};
        if (now.fit == FIT_FREE)
            later = offer_later(market, &asked, &now, false);
        offers[count] = is_worth_the_wait(given, &now, &later) ? later : now;
        count += offers[count].is_affordable;
    }
    qsort(offers, count, sizeof *offers, cheapest_first);
    for (offer *told = offers; told < offers + count; told++) {
        char reason[REASON_SIZE] = "";
        if (told->fit == FIT_FULL)
            (void)explain_full(told, reason);
        else if (told->start_ms > market->now_ms)
            (void)explain_later(told, reason);
        tell_offer(market, &asked, told, reason);
    }
    free(offers);
    return MOTLEY_OK;
}

motley_status query_prices(machine *market, const command *given) {
    request asked = {given, given->owner, MOST, NULL};
    offer listed = offer_of_house(market, &asked);
    tell_offer(market, &asked, &listed, "");
    return MOTLEY_OK;
}
