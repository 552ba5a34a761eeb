/* A snapshot is a magic word, a version, the records in the order of their ids, and a checksum, all
 * as little-endian words of 64 bits. One description serves both to write and to read. */
#include "accounts.h"
#include "jobs.h"
#include "machine.h"
#include "orders.h"
#include "pricing.h"
#include "supply.h"

#include <endian.h>

#define MAGIC UINT64_C(0x746b6d79656c746d) /* "mtleymkt" */
#define FIRST_SUM UINT64_C(0xcbf29ce484222325)

enum { FORMAT = 1, WORD = 8, BUFFERED_WORDS = 512 };

typedef struct stream {
    machine *market;
    motley_status status;
    /* To read: */
    const uint8_t *at;
    const uint8_t *end;
    /* To write: */
    motley_market_write write;
    void *context;
    uint64_t sum;
    size_t count;
    uint64_t buffer[BUFFERED_WORDS];
} stream;

/* Both steps can be undone, so a change in any one word changes the sum. */
static uint64_t add_to_sum(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return sum ^ sum >> 32;
}

static uint64_t word_at(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, WORD);
    return le64toh(word);
}

static bool insist(stream *io, bool holds, motley_status otherwise) {
    if (!holds && io->status == MOTLEY_OK)
        io->status = otherwise;
    return io->status == MOTLEY_OK;
}

static void flush(stream *io) {
    io->write(io->context, io->buffer, io->count * WORD);
    io->count = 0;
}

/* Writes `word` and returns it, or returns the word that it reads. */
static uint64_t pass(stream *io, uint64_t word) {
    if (!io->write) {
        if (!insist(io, io->at < io->end, MOTLEY_INVALID))
            return 0;
        io->at += WORD;
        return word_at(io->at - WORD);
    }
    if (io->count == BUFFERED_WORDS)
        flush(io);
    io->buffer[io->count++] = htole64(word);
    io->sum = add_to_sum(io->sum, word);
    return word;
}

#define PASS(io, field) ((field) = (__typeof__(field))pass((io), (uint64_t)(field)))

/* What is read must be sound, since a checksum does not say who wrote it. */
static bool check(stream *io, bool is_sound) {
    return insist(io, io->write || is_sound, MOTLEY_INVALID);
}

/* For money, quantities and times, from 0 to MOST. */
static void pass_amount(stream *io, int64_t *amount) {
    const uint64_t passed = pass(io, (uint64_t)*amount);
    if (check(io, passed <= MOST))
        *amount = (int64_t)passed;
}

static void pass_amounts(stream *io, int64_t *amounts, size_t count) {
    for (size_t i = 0; i < count; i++)
        pass_amount(io, &amounts[i]);
}

static uint32_t pass_index(stream *io, uint32_t index, uint32_t count) {
    uint64_t passed = pass(io, index);
    return insist(io, passed < count, MOTLEY_INVALID) ? (uint32_t)passed : 0;
}

static void pass_name(stream *io, char name[MOTLEY_MARKET_REGION_SIZE]) {
    for (char *at = name; at < name + MOTLEY_MARKET_REGION_SIZE; at += WORD) {
        uint64_t word = htole64(pass(io, word_at((const uint8_t *)at)));
        memcpy(at, &word, WORD);
    }
    (void)insist(io, is_region_name(name), MOTLEY_INVALID);
}

/* A record that has been passed already, by its id; or NULL. */
static void *pass_link(stream *io, const table *records, const void *record, bool is_needed) {
    if (!pass(io, record != NULL)) {
        (void)insist(io, !is_needed, MOTLEY_INVALID);
        return NULL;
    }
    void *found = table_find(records, pass(io, record ? ((const entry *)record)->id : 0));
    return insist(io, found, MOTLEY_INVALID) ? found : NULL;
}

static region *pass_region_link(stream *io, const region *linked) {
    return io->market
        ->regions[pass_index(io, linked ? linked->index : 0, io->market->region_count)];
}

static listing *pass_listing_link(stream *io, const listing *linked, uint32_t resource) {
    node *seller = pass_link(io, &io->market->nodes, linked ? linked->node : NULL, false);
    return seller ? &seller->listings[resource] : NULL;
}

static void pass_timer(stream *io, timer *passed, timer_kind kind) {
    heap *timers = &io->market->timers;
    int64_t due_ms = passed->serial ? timers->slots[passed->place].key : 0;
    PASS(io, passed->serial);
    PASS(io, due_ms);
    passed->kind = kind;
    if (!io->write && passed->serial &&
        !insist(io, heap_push(timers, (slot){due_ms, passed->serial, &passed->place}),
                MOTLEY_NO_MEMORY))
        passed->serial = 0;
}

static void *make_record(stream *io, table *records, uint64_t id, size_t size) {
    machine *market = io->market;
    if (records == &market->owners)
        return owner_get(market, id);
    return records == &market->nodes ? node_add(market, id) : table_add(records, id, size);
}

static void pass_table(stream *io, table *records, size_t size,
                       void (*describe)(stream *, void *)) {
    uint64_t count = pass(io, records->count), last_id = 0;
    void **sorted = io->write ? table_sorted(records) : NULL;
    (void)insist(io, sorted || !io->write, MOTLEY_NO_MEMORY);
    for (uint64_t i = 0; i < count && io->status == MOTLEY_OK; i++) {
        uint64_t id = pass(io, sorted ? ((entry *)sorted[i])->id : 0);
        if (!insist(io, !i || id > last_id, MOTLEY_INVALID))
            break;
        void *record = sorted ? sorted[i] : make_record(io, records, id, size);
        if (insist(io, record, MOTLEY_NO_MEMORY))
            describe(io, record);
        last_id = id;
    }
    free(sorted);
}

static void pass_owner(stream *io, void *record) {
    owner *passed = record;
    pass_amount(io, &passed->cash.amount);
    pass_amount(io, &passed->held);
    pass_amount(io, &passed->allowance.amount);
    pass_amount(io, &passed->stake.amount);
    pass_amount(io, &passed->escrowed);
    pass_amount(io, &passed->allowed);
    pass_amount(io, &passed->period_ms);
    pass_amount(io, &passed->renews_ms);
    pass_amount(io, &passed->reputation);
    PASS(io, passed->completed);
    PASS(io, passed->faults);
    PASS(io, passed->wrong);
    pass_timer(io, &passed->renewal, ALLOWANCE_RENEWS);
}

static void pass_tariff(stream *io, void *record) {
    pass_amounts(io, ((tariff *)record)->prices, DAY_HOURS);
}

static void pass_regions(stream *io) {
    machine *market = io->market;
    uint32_t count = pass_index(io, market->region_count, MAX_REGIONS + 1);
    for (uint32_t i = 0; i < count; i++) {
        char name[MOTLEY_MARKET_REGION_SIZE] = "";
        region *passed = NULL;
        if (io->write)
            memcpy(name, market->regions[i]->name, sizeof name);
        pass_name(io, name);
        if (io->status != MOTLEY_OK ||
            (io->status = region_get(market, name, &passed)) != MOTLEY_OK)
            return;
        pass_table(io, &passed->tariffs, sizeof(tariff), pass_tariff);
        for (book *traded = passed->books; traded < passed->books + RESOURCES; traded++) {
            PASS(io, traded->last);
            PASS(io, traded->low);
            PASS(io, traded->high);
            PASS(io, traded->volume);
            PASS(io, traded->turnover);
            PASS(io, traded->trade_count);
        }
    }
}

static void pass_holdings(stream *io, holding_list *list) {
    holdings_merge(list);
    const uint64_t count = pass(io, list->count);
    for (uint64_t i = 0; i < count && io->status == MOTLEY_OK; i++) {
        holding passed = io->write ? list->items[i] : (holding){0};
        PASS(io, passed.owner_id);
        pass_amount(io, &passed.quantity);
        pass_amount(io, &passed.paid);
        /* Merged ones are in the order of their owners, so nothing is added up here. */
        const bool is_in_order = !i || passed.owner_id > list->items[i - 1].owner_id;
        if (!io->write && check(io, is_in_order && passed.quantity))
            (void)insist(io, holdings_add(list, passed), MOTLEY_NO_MEMORY);
    }
}

/* What jobs use of a listing comes back as they are seated. */
static void pass_node(stream *io, void *record) {
    node *passed = record;
    passed->provider = pass_link(io, &io->market->owners, passed->provider, true);
    passed->region = pass_region_link(io, passed->region);
    PASS(io, passed->is_offline);
    pass_amounts(io, passed->has, RESOURCES);
    for (listing *listed = passed->listings; listed < passed->listings + RESOURCES; listed++) {
        pass_amount(io, &listed->capacity);
        pass_amount(io, &listed->hardware_price);
        pass_amount(io, &listed->watts);
        pass_amount(io, &listed->until_ms);
        pass_amount(io, &listed->asked);
        pass_amount(io, &listed->auctioned);
        pass_amount(io, &listed->owed);
        pass_timer(io, &listed->end, LISTING_RUNS_OUT);
        pass_holdings(io, &listed->holdings);
        if (!io->write && check(io, listed->capacity || !listed->until_ms))
            listing_count(listed, 1);
    }
}

static void pass_order(stream *io, void *record) {
    order *passed = record;
    PASS(io, passed->seat.serial);
    uint32_t resource = pass_index(io, io->write ? passed->book->resource : 0, RESOURCES);
    region *where = pass_region_link(io, io->write ? passed->book->region : NULL);
    passed->owner = pass_link(io, &io->market->owners, passed->owner, true);
    passed->listing = pass_listing_link(io, passed->listing, resource);
    PASS(io, passed->flags);
    pass_amount(io, &passed->price);
    pass_amount(io, &passed->left);
    pass_amount(io, &passed->held);
    PASS(io, passed->filled);
    pass_amount(io, &passed->until_ms);
    pass_timer(io, &passed->expiry, ORDER_ENDS);
    if (io->write || !insist(io, side_of(passed->flags) == !!passed->listing, MOTLEY_INVALID))
        return;
    passed->book = &where->books[resource];
    order_adopt(passed);
    order_rest(io->market, passed, false);
}

static bool can_be_counted(const job *seated, const node *holder) {
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        if (holder->listings[resource].in_use > INT64_MAX - seated->parts[resource].capacity)
            return false;
    return true;
}

static void pass_job(stream *io, void *record) {
    job *passed = record;
    machine *market = io->market;
    passed->owner = pass_link(io, &market->owners, passed->owner, true);
    passed->provider = pass_link(io, &market->owners, passed->provider, false);
    node *holder = pass_link(io, &market->nodes, passed->holder, false);
    passed->escrow.id = passed->entry.id;
    passed->escrow.kind = MOTLEY_ACCOUNT_ESCROW;
    pass_amount(io, &passed->escrow.amount);
    PASS(io, passed->state);
    PASS(io, passed->flags);
    PASS(io, passed->fell_short);
    pass_amount(io, &passed->budget);
    PASS(io, passed->spent);
    pass_amount(io, &passed->from_allowance);
    PASS(io, passed->node_id);
    PASS(io, passed->serial);
    pass_amount(io, &passed->fee_share);
    pass_amount(io, &passed->metered_ms);
    for (part *bought = passed->parts; bought < passed->parts + RESOURCES; bought++) {
        pass_amount(io, &bought->capacity);
        PASS(io, bought->expected);
        PASS(io, bought->price);
        PASS(io, bought->deal.price);
        PASS(io, bought->deal.quantity);
    }
    PASS(io, passed->auction_id);
    PASS(io, passed->winner_id);
    PASS(io, passed->won_resource);
    PASS(io, passed->won.price);
    PASS(io, passed->won.quantity);
    if (!io->write && holder && check(io, can_be_counted(passed, holder)))
        job_seat(market, passed, holder);
}

static void pass_bid(stream *io, void *record) {
    bid *passed = record;
    PASS(io, passed->serial);
    pass_amount(io, &passed->price);
    pass_amount(io, &passed->quantity);
    PASS(io, passed->node_id);
}

static void pass_auction(stream *io, void *record) {
    auction *passed = record;
    passed->owner = pass_link(io, &io->market->owners, passed->owner, true);
    passed->resource = pass_index(io, passed->resource, RESOURCES);
    passed->listing = pass_listing_link(io, passed->listing, passed->resource);
    PASS(io, passed->job_id);
    pass_name(io, passed->region);
    pass_amount(io, &passed->quantity);
    pass_amount(io, &passed->reserve);
    pass_amount(io, &passed->until_ms);
    pass_timer(io, &passed->closing, AUCTION_CLOSES);
    pass_table(io, &passed->bids, sizeof(bid), pass_bid);
    if (!io->write && insist(io, passed->listing || table_find(&io->market->jobs, passed->job_id),
                             MOTLEY_INVALID))
        passed->owner->open_count++;
}

static void pass_machine(stream *io) {
    machine *market = io->market;
    pass_amount(io, &market->now_ms);
    PASS(io, market->is_fixed);
    PASS(io, market->serial);
    PASS(io, market->last_order);
    PASS(io, market->last_auction);
    PASS(io, market->outside.amount);
    PASS(io, market->grants.amount);
    pass_amount(io, &market->fee);
    (void)check(io, market->fee <= ONE);
    pass_amount(io, &market->min_stake);
    pass_amounts(io, market->list_prices, RESOURCES);
    pass_table(io, &market->owners, sizeof(owner), pass_owner);
    pass_regions(io);
    pass_table(io, &market->nodes, sizeof(node), pass_node);
    pass_table(io, &market->orders, sizeof(order), pass_order);
    pass_table(io, &market->jobs, sizeof(job), pass_job);
    pass_table(io, &market->auctions, sizeof(auction), pass_auction);
}

motley_status machine_snapshot(void *state, motley_market_write write, void *context,
                               motley_error *error) {
    stream io = {.market = state, .write = write, .context = context, .sum = FIRST_SUM};
    io.market->error = error;
    if (io.market->is_spoiled)
        return NO_MEMORY(io.market);
    (void)pass(&io, MAGIC);
    (void)pass(&io, FORMAT);
    pass_machine(&io);
    (void)pass(&io, io.sum);
    flush(&io);
    return io.status == MOTLEY_OK ? MOTLEY_OK : NO_MEMORY(io.market);
}

static bool has_its_sum(const uint8_t *bytes, uint64_t size) {
    if (size % WORD || size / WORD < 3)
        return false;
    uint64_t sum = FIRST_SUM;
    for (const uint8_t *at = bytes; at < bytes + size - WORD; at += WORD)
        sum = add_to_sum(sum, word_at(at));
    return sum == word_at(bytes + size - WORD);
}

motley_status machine_restore(machine *market, const uint8_t *bytes, uint64_t size) {
    if (size / WORD < 2 || word_at(bytes) != MAGIC)
        return REFUSE(market, MOTLEY_INVALID, "this is not a snapshot of the market fixed or spot");
    if (word_at(bytes + WORD) != FORMAT)
        return REFUSE(market, MOTLEY_UNSUPPORTED,
                      "the market's snapshot has version %llu, but this release reads %d",
                      (printed_id)word_at(bytes + WORD), FORMAT);
    stream io = {.market = market, .at = bytes + WORD + WORD, .end = bytes + size - WORD};
    if (insist(&io, has_its_sum(bytes, size), MOTLEY_INVALID))
        pass_machine(&io);
    if (market->is_spoiled || io.status == MOTLEY_NO_MEMORY)
        return NO_MEMORY(market);
    if (io.status != MOTLEY_OK || io.at != io.end)
        return REFUSE(market, MOTLEY_INVALID, "the market's snapshot is damaged or cut short");
    return MOTLEY_OK;
}
