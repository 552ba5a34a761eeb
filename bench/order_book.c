/* Times the order book of `spot` through its table, one call for each command, with checks of
 * funds and hours, postings, and every event delivered. The stream has exchange-core's shape: 9%
 * resting orders, 3% immediate ones, 6% cancels and 82% moves, from 1,000 owners.
 *
 *     order_book [RUNS [RESTING-ORDERS...]] */
#include "must.h"

#include "lib/market/market.h"
#include "tests/market/naive.h"

#include <jansson.h>
#include <stdlib.h>
#include <time.h>

#define ONE MOTLEY_MARKET_ONE
#define MIDDLE (2 * ONE)
#define TICK (ONE / 20000)

enum { OWNERS = 1000, LENGTH = 250000, MAX_RUNS = 10000, MAX_SIZES = 8 };
enum { GPU = MOTLEY_RESOURCE_GPU_DATACENTRE };

/* What varies between commands, so that reading the stream costs little. */
typedef struct step {
    uint8_t kind;
    uint8_t flags;
    uint16_t owner;
    uint32_t id;
    uint32_t price;
    uint32_t quantity;
} step;

typedef struct trial {
    int64_t resting; /* the aim */
    step steps[LENGTH];
    void *start; /* a snapshot */
    size_t start_size;
    naive_book naive; /* after the stream */
    int64_t resting_sum;
    int64_t trading_steps;
    double rates[MAX_RUNS];
} trial;

typedef struct tally {
    uint64_t digest;
    uint64_t events;
    int64_t cash[NAIVE_OWNERS];
} tally;

static motley_error error = MOTLEY_ERROR_INIT;
static unsigned short seed[3] = {7, 7, 7};

static int64_t below(int64_t bound) {
    return nrand48(seed) % bound;
}

static inline void fill(motley_market_command *command, const step *from) {
    command->kind = from->kind;
    command->flags = from->flags;
    command->node = command->owner = from->owner;
    command->id = from->id;
    command->price = from->price;
    command->quantity = from->quantity;
    command->time_ms++;
}

static const motley_market_command blank =
    MOTLEY_INIT(motley_market_command, .resource = GPU, .region = "eu-north");

/* A move goes anywhere on its side, which is harder on a book than a step to a nearby price. The
 * more the book is over its size, the more of them cross. */
static step next_step(const trial *made, bool is_filling) {
    const naive_book *book = &made->naive;
    const int64_t choice = is_filling ? 0 : below(100),
                  excess = (int64_t)book->count - made->resting;
    const naive_order *target = choice >= 12 ? &book->orders[below((int64_t)book->count)] : NULL;
    const bool sells = target ? target->sells : below(2), is_immediate = choice >= 9 && !target;
    const bool crosses = is_immediate || (!is_filling && below(1000) < 15 + excess / 2);
    step next = {.kind = MOTLEY_MARKET_AMEND};
    next.price = (uint32_t)(MIDDLE + (crosses ? -made->resting / 2 : 1 + below(made->resting)) *
                                         TICK * (sells ? 1 : -1));
    if (target) {
        next.kind = choice < 18 ? MOTLEY_MARKET_CANCEL : MOTLEY_MARKET_AMEND;
        next.owner = (uint16_t)target->owner;
        next.id = (uint32_t)target->id;
        return next;
    }
    next.kind = MOTLEY_MARKET_ORDER;
    next.flags = (sells ? MOTLEY_MARKET_SELL : 0) | (is_immediate ? MOTLEY_MARKET_IMMEDIATE : 0);
    next.owner = (uint16_t)(1 + below(OWNERS));
    next.quantity = (uint32_t)(1 + below(is_immediate ? ONE / 2 : 2 * ONE));
    return next;
}

static void open_accounts(market *opened, naive_book *naive) {
    for (uint64_t owner = 1; owner <= OWNERS; owner++) {
        motley_market_command command = blank;
        command.node = command.owner = owner;
        command.values[GPU] = command.quantity = 8 * ONE;
        command.amount = naive->cash[owner] = 100000 * ONE;
        const uint32_t kinds[] = {MOTLEY_MARKET_DEPOSIT, MOTLEY_MARKET_NODE, MOTLEY_MARKET_LIST};
        for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
            command.kind = kinds[i];
            MUST(market_submit(opened, &command, NULL, &error));
        }
    }
}

/* The naive matcher alone shapes the stream, and says how it must end. */
static void prepare(const motley_runtime *runtime, trial *made) {
    market opened;
    MUST(market_open(runtime, "spot", NULL, 0, &opened, &error));
    MUST(market_follow_settings(&opened, 0, NULL, &error));
    open_accounts(&opened, &made->naive);
    motley_market_command command = blank;
    while ((int64_t)made->naive.count < made->resting) {
        step next = next_step(made, true);
        fill(&command, &next);
        must(naive_apply(&made->naive, &command), "the naive matcher refused an order");
        MUST(market_submit(&opened, &command, NULL, &error));
    }
    MUST(market_snapshot(&opened, &made->start, &made->start_size, &error));
    market_close(&opened);
    for (step *next = made->steps; next < made->steps + LENGTH; next++) {
        uint64_t trades = made->naive.trade_count;
        *next = next_step(made, false);
        fill(&command, next);
        must(naive_apply(&made->naive, &command), "the naive matcher refused a command");
        made->resting_sum += (int64_t)made->naive.count;
        made->trading_steps += made->naive.trade_count > trades;
    }
}

static void hear(void *context, const motley_market_event *event) {
    tally *seen = context;
    seen->events++;
    if (event->kind == MOTLEY_EVENT_TRADE)
        seen->digest = digest_trade(seen->digest, &event->trade);
    else if (event->kind == MOTLEY_EVENT_BALANCE && event->balance.kind == MOTLEY_ACCOUNT_CASH)
        seen->cash[event->balance.id] = event->balance.amount;
}

static void verify(market *opened, const trial *made, tally *seen) {
    must(seen->digest == made->naive.digest, "the trades differ from the naive matcher's");
    const market_audience audience = {.hear = hear, .context = seen};
    motley_market_command query = MOTLEY_INIT(motley_market_command, .kind = MOTLEY_QUERY_ORDERS,
                                              .flags = MOTLEY_MARKET_OPERATOR);
    seen->events = 0;
    MUST(market_query(opened, &query, &audience, &error));
    must(seen->events == made->naive.count, "the book differs from the naive matcher's");
    query.kind = MOTLEY_QUERY_ACCOUNTS;
    MUST(market_query(opened, &query, &audience, &error));
    must(memcmp(seen->cash, made->naive.cash, sizeof seen->cash) == 0,
         "the balances differ from the naive matcher's");
}

static double thread_seconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* In millions of commands a second. */
static double run_once(const motley_runtime *runtime, const trial *made) {
    market opened;
    MUST(market_open(runtime, "spot", made->start, made->start_size, &opened, &error));
    tally seen = {0};
    const motley_market_listener listener =
        MOTLEY_INIT(motley_market_listener, .hear = hear, .context = &seen);
    motley_market_command command = blank;
    const double start = thread_seconds();
    for (const step *next = made->steps; next < made->steps + LENGTH; next++) {
        fill(&command, next);
        MUST(opened.table.apply(opened.state, &command, &listener, &error));
    }
    const double seconds = thread_seconds() - start;
    verify(&opened, made, &seen);
    market_close(&opened);
    return LENGTH / seconds / 1e6;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int64_t level_count(const naive_book *book) {
    int64_t count = 0;
    for (size_t i = 0, k; i < book->count; i++) {
        for (k = 0; book->orders[k].price != book->orders[i].price;)
            k++;
        count += k == i;
    }
    return count;
}

static json_t *report(trial *made, long runs) {
    double sum = 0;
    for (long i = 0; i < runs; i++)
        sum += made->rates[i];
    qsort(made->rates, (size_t)runs, sizeof *made->rates, ascending);
    return json_pack("{s:I, s:I, s:f, s:{s:f, s:f, s:f, s:f, s:f}}", "mean_resting_orders",
                     (json_int_t)(made->resting_sum / LENGTH), "price_levels",
                     (json_int_t)level_count(&made->naive), "share_that_traded",
                     (double)made->trading_steps / LENGTH, "million_operations_per_second",
                     "median", made->rates[runs / 2], "mean", sum / (double)runs, "p5",
                     made->rates[runs / 20], "min", made->rates[0], "max", made->rates[runs - 1]);
}

static const char *processor_name(const motley_runtime *runtime) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(runtime, i)); i++)
        if (device->flags & MOTLEY_DEVICE_REFERENCE)
            return device->description;
    return "unknown";
}

int main(int argc, char **argv) {
    const long runs = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
    const int sizes = argc > 2 ? argc - 2 : 2;
    must(runs > 0 && runs <= MAX_RUNS && sizes <= MAX_SIZES,
         "usage: order_book [RUNS [RESTING-ORDERS...]], with up to 10000 runs and 8 sizes");
    const char *settings[] = {"threads=1", "plugins.spot.fee=0"};
    motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .settings = settings, .setting_count = 2);
    motley_runtime *runtime;
    MUST(motley_runtime_create(&options, &runtime, &error));
    trial *trials = calloc((size_t)sizes, sizeof *trials);
    must(trials, "out of memory");
    for (int i = 0; i < sizes; i++) {
        trials[i].resting = argc > 2 ? strtol(argv[2 + i], NULL, 10) : i ? 10000 : 1000;
        must(trials[i].resting >= 500 && trials[i].resting <= 15000,
             "a book takes 500 to 15000 resting orders");
        prepare(runtime, &trials[i]);
        (void)run_once(runtime, &trials[i]);
    }
    for (long run = 0; run < runs; run++)
        for (int i = 0; i < sizes; i++)
            trials[i].rates[run] = run_once(runtime, &trials[i]);
    json_t *books = json_array();
    for (int i = 0; i < sizes; i++) {
        (void)json_array_append_new(books, report(&trials[i], runs));
        free(trials[i].start);
    }
    json_t *all = json_pack("{s:s, s:s, s:i, s:i, s:o}", "motley", motley_version(), "processor",
                            processor_name(runtime), "runs", (int)runs, "commands_in_a_run", LENGTH,
                            "books", books);
    must(json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4)) == 0 && puts("") >= 0,
         "the report could not be written");
    json_decref(all);
    free(trials);
    motley_runtime_destroy(runtime);
    return 0;
}
