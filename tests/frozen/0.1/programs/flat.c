/* A market in which a unit of anything costs one credit, paid to the house. It takes only the
 * commands that every market must, and its state is one struct, which is also its snapshot.
 *
 *     cc -shared -fPIC flat.c $(pkg-config --cflags motley) -o flat.so
 *     motley plugin check flat.so */
#include <motley/market.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT UINT64_C(0x666c61740001) /* "flat", version 1 */
#define TELL(...) MOTLEY_MARKET_TELL(listener, command->time_ms, __VA_ARGS__)
#define CALL const motley_market_command *command, const motley_market_listener *listener

enum { ROOM = 1024 };

typedef struct account {
    uint64_t kind, id; /* a kind of 0 marks a free place */
    int64_t amount;
    uint64_t owner, sponsored; /* these and the rest are a job's */
    int64_t budget, spent;
} account;

typedef struct books {
    uint64_t format;
    account outside, grants, house, others[ROOM];
} books;

/* The account, or else a free place for it, or else NULL. */
static account *find(books *all, uint32_t kind, uint64_t id) {
    account *unused = NULL;
    for (account *at = all->others + ROOM; at-- > all->others;)
        if (at->kind == kind && at->id == id)
            return at;
        else if (!at->kind)
            unused = at;
    return kind == MOTLEY_ACCOUNT_CASH && id == MOTLEY_MARKET_HOUSE ? &all->house : unused;
}

/* All money together stays within MOTLEY_MARKET_MAX, so no sum overflows. */
static int64_t funds(const books *all, const account *payer) {
    int64_t issued = -all->grants.amount - (all->outside.amount < 0 ? all->outside.amount : 0);
    return payer == &all->outside || payer == &all->grants ? MOTLEY_MARKET_MAX - issued
                                                           : payer->amount;
}

static void post(CALL, account *from, account *to, int64_t amount, uint32_t reason) {
    if (!amount || from == to)
        return;
    from->amount -= amount;
    to->amount += amount;
    TELL(POSTING, posting, .from_kind = (uint32_t)from->kind, .from = from->id,
         .to_kind = (uint32_t)to->kind, .to = to->id, .amount = amount, .reason = reason);
}

static void tell_job(CALL, const account *job, uint32_t state, int exhausted) {
    TELL(ESCROW, escrow, .job = job->id, .owner = job->owner, .state = state, .budget = job->budget,
         .spent = job->spent, .escrowed = job->amount, .stop_ms = MOTLEY_MARKET_NEVER,
         .exhausted = exhausted || (job->budget && job->spent == job->budget),
         .refunded = state == MOTLEY_ESCROW_SETTLED && job->budget ? job->budget - job->spent : 0);
}

static void tell_prices(CALL) {
    const int64_t one = MOTLEY_MARKET_ONE;
    TELL(OFFER, offer, .node = command->node, .start_ms = command->time_ms,
         .prices = {one, one, one, one, one, one, one, one, one});
}

/* Returns whether some of the use went unpaid. */
static int meter(CALL, books *all, account *job, account *payer) {
    const int64_t price = command->flags & MOTLEY_MARKET_FIXED ? command->price : MOTLEY_MARKET_ONE;
    int fell_short = 0;
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++) {
        int64_t used = command->values[resource], can = funds(all, payer);
        const long double worth = (long double)price / MOTLEY_MARKET_ONE * used;
        int64_t due = worth < MOTLEY_MARKET_MAX ? (int64_t)(worth + 0.5L) : MOTLEY_MARKET_MAX;
        int64_t cost = due < can ? due : can;
        post(command, listener, payer, &all->house, cost, MOTLEY_POSTING_USAGE);
        job->spent += cost < MOTLEY_MARKET_MAX - job->spent ? cost : 0;
        fell_short |= cost < due;
        if (used)
            TELL(USAGE, usage, .job = job->id, .owner = job->owner, .node = command->node,
                 .resource = resource, .quantity = used, .price = price, .cost = cost,
                 .unpaid = due - cost);
    }
    return fell_short;
}

static motley_status apply_to_job(CALL, books *all, account *job, motley_error *error) {
    if (!job->kind || (job->owner != command->owner && !(command->flags & MOTLEY_MARKET_OPERATOR)))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the owner has no such job");
    account *source = job->sponsored ? &all->grants : find(all, MOTLEY_ACCOUNT_CASH, job->owner);
    account *payer = job->budget ? job : source;
    if (command->kind == MOTLEY_MARKET_BUY) {
        if (!funds(all, payer))
            return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the job has nothing left to spend");
        tell_prices(command, listener);
        tell_job(command, listener, job, MOTLEY_ESCROW_RUNNING, 0);
        return MOTLEY_OK;
    }
    int fell_short = meter(command, listener, all, job, payer);
    if (command->kind == MOTLEY_MARKET_SETTLE) {
        post(command, listener, job, source, job->amount, MOTLEY_POSTING_REFUND);
        tell_job(command, listener, job, MOTLEY_ESCROW_SETTLED, fell_short);
        *job = (account){0};
    } else {
        int goes_on = command->kind == MOTLEY_MARKET_METER;
        tell_job(command, listener, job, goes_on ? MOTLEY_ESCROW_RUNNING : MOTLEY_ESCROW_WAITING,
                 fell_short);
    }
    return MOTLEY_OK;
}

static motley_status apply(void *state, CALL, motley_error *error) {
    books *all = state;
    const uint32_t kind = command->kind, sponsored = command->flags & MOTLEY_MARKET_SPONSORED;
    if (kind < MOTLEY_MARKET_TICK || kind > MOTLEY_MARKET_CHARGE)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the market flat has only accounts and jobs");
    for (int i = 0; i < MOTLEY_MARKET_VALUES; i++)
        if ((uint64_t)command->values[i] > MOTLEY_MARKET_MAX ||
            (uint64_t)command->amount > MOTLEY_MARKET_MAX || command->price < 0)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "an amount is negative or too large");
    if (kind == MOTLEY_MARKET_TICK)
        return MOTLEY_OK;
    account *job = find(all, MOTLEY_ACCOUNT_ESCROW, command->job);
    if (job && kind >= MOTLEY_MARKET_BUY && kind <= MOTLEY_MARKET_SETTLE)
        return apply_to_job(command, listener, all, job, error);
    int free_places = 0; /* two are enough for any command */
    for (int i = 0; i < ROOM; i++)
        free_places += !all->others[i].kind;
    if (kind != MOTLEY_MARKET_WITHDRAW && (!job || free_places < 2))
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the market flat has room for %d accounts", ROOM);
    account *cash = find(all, MOTLEY_ACCOUNT_CASH, command->owner);
    account *payer = kind == MOTLEY_MARKET_DEPOSIT ? &all->outside
                     : sponsored                   ? &all->grants
                                                   : cash;
    if (kind == MOTLEY_MARKET_ESCROW && (job->kind || !command->job))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "the job's id is 0, or in use");
    if (!cash || (kind != MOTLEY_MARKET_CHARGE && command->amount > funds(all, payer)))
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "the amount is more than there is to move");

    cash->kind = MOTLEY_ACCOUNT_CASH;
    cash->id = command->owner;
    if (kind == MOTLEY_MARKET_DEPOSIT) {
        post(command, listener, payer, cash, command->amount, MOTLEY_POSTING_DEPOSIT);
    } else if (kind == MOTLEY_MARKET_WITHDRAW) {
        post(command, listener, payer, &all->outside, command->amount, MOTLEY_POSTING_WITHDRAWAL);
    } else if (kind == MOTLEY_MARKET_CHARGE) {
        (void)meter(command, listener, all, &(account){.owner = command->owner}, payer);
    } else if ((job = find(all, MOTLEY_ACCOUNT_ESCROW, command->job))) {
        *job = (account){
            MOTLEY_ACCOUNT_ESCROW, command->job, 0, command->owner, sponsored, command->amount, 0};
        post(command, listener, payer, job, command->amount, MOTLEY_POSTING_ESCROW);
        tell_job(command, listener, job, MOTLEY_ESCROW_WAITING, 0);
    }
    return MOTLEY_OK;
}

static motley_status query(void *state, CALL, motley_error *error) {
    const books *all = state;
    if (command->kind < MOTLEY_QUERY_ACCOUNTS || command->kind > MOTLEY_QUERY_PRICES)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the market flat has only accounts and jobs");
    if (command->kind == MOTLEY_QUERY_PRICES)
        tell_prices(command, listener);
    const account *first[] = {&all->outside, &all->grants, &all->house};
    for (int i = -3; i < ROOM; i++) {
        const account *at = i < 0 ? first[i + 3] : &all->others[i];
        int is_job = at->kind == MOTLEY_ACCOUNT_ESCROW;
        if (!(command->flags & MOTLEY_MARKET_OPERATOR) &&
            (i < -1 || (is_job ? at->owner : at->id) != command->owner))
            continue;
        if (command->kind == MOTLEY_QUERY_ACCOUNTS && at->amount)
            TELL(BALANCE, balance, .kind = (uint32_t)at->kind, .id = at->id, .amount = at->amount);
        if (command->kind == MOTLEY_QUERY_JOBS && is_job &&
            (!command->job || command->job == at->id))
            tell_job(command, listener, at, MOTLEY_ESCROW_RUNNING, 0);
    }
    return MOTLEY_OK;
}

static motley_status open_books(void *instance, const void *snapshot, uint64_t size,
                                void **out_state, motley_error *error) {
    (void)instance;
    static const books empty = {.format = FORMAT,
                                .outside.kind = MOTLEY_ACCOUNT_OUTSIDE,
                                .grants.kind = MOTLEY_ACCOUNT_GRANTS,
                                .house.kind = MOTLEY_ACCOUNT_CASH};
    if (size && (size != sizeof empty || memcmp(snapshot, &empty.format, sizeof empty.format) != 0))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "this is no snapshot of version 1 of flat");
    if (!(*out_state = malloc(sizeof empty)))
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    memcpy(*out_state, size ? snapshot : &empty, sizeof empty);
    return MOTLEY_OK;
}

static motley_status snapshot(void *state, motley_market_write write, void *context,
                              motley_error *error) {
    (void)error;
    write(context, state, sizeof(books));
    return MOTLEY_OK;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_market market =
        MOTLEY_INIT(motley_market, .open = open_books, .close = free, .apply = apply,
                    .query = query, .snapshot = snapshot);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_MARKET_INTERFACE, .table = &market);
    static const motley_plugin plugin = MOTLEY_INIT(motley_plugin, .name = "flat", .version = "1.0",
                                                    .summary = "An example: one price for all",
                                                    .interface_count = 1, .interfaces = &interface);
    return &plugin;
}
