/* Puts so many tasks through a runtime, or so many orders through the market `spot`, and checks
 * what became of each. All of them wait at once before any may go.
 *
 *     growth_probe CASE COUNT */
#include "must.h"

#include "lib/market/market.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

static motley_error error = MOTLEY_ERROR_INIT;
static unsigned short seed[3] = {7, 7, 7};

static void *array_of(size_t count, size_t size) {
    void *items = calloc(count, size);
    must(items, "out of memory");
    return items;
}

static size_t below(size_t bound) {
    return bound ? (size_t)nrand48(seed) % bound : 0;
}

static size_t *shuffled(size_t count) {
    size_t *order = array_of(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        const size_t other = below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

/* Tasks */

enum { HAS_PRIORITIES = 1, HAS_DEADLINES = 2, CANCELS = 4, OWN_CELLS = 8, JOINS = 16 };

/* The tasks take their cells in turn, and every `write_period`th writes; with 0 none does. */
typedef struct task_case {
    const char *name;
    size_t cells, write_period;
    uint32_t flags;
} task_case;

static const task_case task_cases[] = {{"independent", 0, 1, OWN_CELLS},
                                       {"chain", 1, 1, 0},
                                       {"chains", 64, 1, 0},
                                       {"readers", 1, 0, 0},
                                       {"readers-and-writers", 1, 1000, 0},
                                       {"join", 0, 1, OWN_CELLS | JOINS},
                                       {"priorities", 1, 0, HAS_PRIORITIES},
                                       {"deadlines", 1, 0, HAS_DEADLINES},
                                       {"cancel", 1, 0, CANCELS | HAS_PRIORITIES}};

static sem_t gate;
static atomic_size_t runs;

static motley_status count_run(void *is_gate, motley_team *team, const motley_view *const *views,
                               motley_error *unused) {
    (void)team, (void)views, (void)unused;
    while (is_gate && sem_wait(&gate) != 0)
        ;
    runs++;
    return MOTLEY_OK;
}

static void submit_over_all(motley_runtime *runtime, motley_tensor *const *cells, size_t count,
                            void *is_gate) {
    uint32_t *modes = array_of(count, sizeof *modes);
    for (size_t i = 0; i < count; i++)
        modes[i] = MOTLEY_READ_WRITE;
    const motley_task_desc desc =
        MOTLEY_INIT(motley_task_desc, .tensor_count = (uint32_t)count, .tensors = cells,
                    .modes = modes, .function = count_run, .context = is_gate);
    MUST(motley_task_submit(runtime, &desc, NULL, NULL, &error));
    free(modes);
}

static motley_task *submit_one(motley_runtime *runtime, const task_case *shape, size_t index,
                               motley_tensor *const *cell) {
    const bool writes = shape->write_period && index % shape->write_period == 0;
    const uint32_t mode = writes ? MOTLEY_READ_WRITE : MOTLEY_READ;
    /* Without a tensor it is ready, and so is cancelled out of a queue. */
    const motley_task_desc desc =
        MOTLEY_INIT(motley_task_desc, .tensor_count = !(shape->flags & CANCELS), .tensors = cell,
                    .modes = &mode, .function = count_run);
    motley_task_options options = MOTLEY_INIT(motley_task_options, .flags = MOTLEY_TASK_UNBOUNDED);
    if (shape->flags & HAS_PRIORITIES)
        options.priority = MOTLEY_PRIORITY_BACKGROUND + (int32_t)below(4);
    if (shape->flags & HAS_DEADLINES)
        options.deadline_ns = index % 2 ? 1 : UINT64_MAX / 2 - below(1 << 30);
    motley_task *task;
    MUST(motley_task_submit(runtime, &desc, &options, &task, &error));
    return task;
}

static void run_tasks(motley_runtime *runtime, const task_case *shape, size_t count) {
    const size_t cell_count = shape->flags & OWN_CELLS ? count : shape->cells;
    const motley_view word = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT32);
    motley_tensor **cells = array_of(cell_count, sizeof(motley_tensor *));
    motley_task **tasks = array_of(count, sizeof(motley_task *));
    for (size_t i = 0; i < cell_count; i++)
        MUST(motley_tensor_create(runtime, &word, &cells[i], &error));
    must(sem_init(&gate, 0, 0) == 0, "no semaphore");
    submit_over_all(runtime, cells, cell_count, &gate);
    for (size_t i = 0; i < count; i++)
        tasks[i] = submit_one(runtime, shape, i, &cells[i % cell_count]);
    if (shape->flags & JOINS)
        submit_over_all(runtime, cells, cell_count, NULL);
    size_t *order = shuffled(count), succeeded = 0;
    for (size_t i = 0; shape->flags & CANCELS && i < count; i++)
        motley_task_cancel(tasks[order[i]]);
    must(sem_post(&gate) == 0, "no semaphore");
    MUST(motley_runtime_wait(runtime, &error));

    for (size_t i = 0; i < count; i++) {
        const motley_status status = motley_task_wait_for(tasks[i], 0, NULL);
        const bool is_late = shape->flags & HAS_DEADLINES && i % 2;
        must(status == (is_late ? MOTLEY_TIMED_OUT : MOTLEY_OK) ||
                 (shape->flags & CANCELS && status == MOTLEY_CANCELLED),
             "a task ended as it should not");
        succeeded += status == MOTLEY_OK;
        motley_task_release(tasks[i]);
    }
    must(runs == succeeded + 1 + !!(shape->flags & JOINS), "a task ran twice, or never");
    for (size_t i = 0; i < cell_count; i++)
        motley_tensor_release(cells[i]);
    free(order);
    free(tasks);
    free(cells);
}

/* Orders. Owner 1 sells, and the others bid. */

#define ONE MOTLEY_MARKET_ONE
#define COMMAND(...) &(motley_market_command)MOTLEY_INIT(motley_market_command, .kind = __VA_ARGS__)

enum { SELLER = 1, ORDERS_AN_OWNER = 100, LOT = 1000, LOWEST_PRICE = 1000000, HOUR_MS = 3600000 };

typedef struct book {
    const motley_runtime *runtime;
    market opened;
    size_t count;
    size_t journal_size;
    uint8_t *journal; /* each command after its length, in two bytes */
} book;

static void count_event(void *count, const motley_market_event *event) {
    (void)event;
    ++*(size_t *)count;
}

static size_t count_answers(market *opened, const motley_market_command *query) {
    size_t count = 0;
    MUST(market_query(opened, query, &(market_audience){.hear = count_event, .context = &count},
                      &error));
    return count;
}

static size_t count_resting(market *opened) {
    return count_answers(opened, COMMAND(MOTLEY_QUERY_ORDERS, .flags = MOTLEY_MARKET_OPERATOR));
}

static void add_to_journal(void *context, const motley_market_command *command) {
    book *made = context;
    uint8_t *at = made->journal + made->journal_size;
    const uint16_t size = (uint16_t)market_command_encode(command, at + sizeof size);
    memcpy(at, &size, sizeof size);
    made->journal_size += sizeof size + size;
}

static void apply(book *made, const motley_market_command *command) {
    const market_audience audience = {.keep = made->journal ? add_to_journal : NULL,
                                      .context = made};
    MUST(market_submit(&made->opened, command, &audience, &error));
}

/* The orders get the ids from 1 on. With `lasts`, each has an end, within an hour. */
static void fill_book(book *made, size_t levels, bool lasts) {
    MUST(market_open(made->runtime, "spot", NULL, 0, &made->opened, &error));
    MUST(market_follow_settings(
        &made->opened, 0,
        &(market_audience){.keep = made->journal ? add_to_journal : NULL, .context = made},
        &error));
    apply(made, COMMAND(MOTLEY_MARKET_NODE, .owner = SELLER, .node = 1, .values = {64 * ONE}));
    apply(made, COMMAND(MOTLEY_MARKET_LIST, .owner = SELLER, .node = 1, .quantity = 64 * ONE));
    const size_t owners = made->count / ORDERS_AN_OWNER + 1;
    for (size_t i = 1; i <= owners; i++)
        apply(made, COMMAND(MOTLEY_MARKET_DEPOSIT, .owner = SELLER + i, .amount = 1000 * ONE));
    for (size_t i = 0; i < made->count; i++)
        apply(made, COMMAND(MOTLEY_MARKET_ORDER, .owner = SELLER + 1 + below(owners),
                            .quantity = LOT, .price = LOWEST_PRICE + (int64_t)below(levels),
                            .until_ms = lasts ? 1 + (int64_t)below(HOUR_MS) : 0));
    must(count_resting(&made->opened) == made->count, "an order does not rest");
}

static void sell_to_each(book *made) {
    for (size_t i = 0; i < made->count; i++)
        apply(made, COMMAND(MOTLEY_MARKET_ORDER, .owner = SELLER, .node = 1, .quantity = LOT,
                            .flags = MOTLEY_MARKET_SELL | MOTLEY_MARKET_FILL_OR_KILL));
}

static void trade_one_level(book *made) {
    fill_book(made, 1, false);
    sell_to_each(made);
}

static void trade_many_levels(book *made) {
    fill_book(made, made->count, false);
    for (size_t i = 0; i < made->count / 10; i++)
        must(count_answers(&made->opened, COMMAND(MOTLEY_QUERY_DEPTH, .id = 10)), "no depth");
    sell_to_each(made);
}

static void amend_and_cancel(book *made) {
    fill_book(made, made->count, false);
    size_t *order = shuffled(made->count);
    for (size_t i = 0; i < made->count; i++)
        apply(made, COMMAND(MOTLEY_MARKET_AMEND, .flags = MOTLEY_MARKET_OPERATOR, .id = 1 + i,
                            .price = LOWEST_PRICE + (int64_t)order[i]));
    for (size_t i = 0; i < made->count; i++)
        apply(made,
              COMMAND(MOTLEY_MARKET_CANCEL, .flags = MOTLEY_MARKET_OPERATOR, .id = 1 + order[i]));
    free(order);
}

static void expire(book *made) {
    fill_book(made, made->count, true);
    while (market_due_ms(&made->opened) <= HOUR_MS)
        apply(made, COMMAND(MOTLEY_MARKET_TICK, .time_ms = market_due_ms(&made->opened)));
}

static void restore_snapshot(book *made) {
    void *bytes;
    size_t size;
    fill_book(made, made->count, true);
    MUST(market_snapshot(&made->opened, &bytes, &size, &error));
    market_close(&made->opened);
    MUST(market_open(made->runtime, "spot", bytes, size, &made->opened, &error));
    free(bytes);
    sell_to_each(made);
}

static void replay_journal(book *made) {
    uint8_t *journal = made->journal = array_of(2 * made->count + 100, MARKET_ENCODED_SIZE);
    fill_book(made, made->count, true);
    market_close(&made->opened);
    made->journal = NULL;
    MUST(market_open(made->runtime, "spot", NULL, 0, &made->opened, &error));
    uint16_t size;
    for (const uint8_t *at = journal; at < journal + made->journal_size; at += sizeof size + size) {
        motley_market_command command;
        memcpy(&size, at, sizeof size);
        MUST(market_command_decode(at + sizeof size, size, &command, &error));
        apply(made, &command);
    }
    free(journal);
    must(count_resting(&made->opened) == made->count, "the journal lost an order");
    sell_to_each(made);
}

/* Each fills a book, and then empties it. */
static const struct {
    const char *name;
    void (*run)(book *made);
} order_cases[] = {{"one-level", trade_one_level}, {"levels", trade_many_levels},
                   {"amend", amend_and_cancel},    {"expiry", expire},
                   {"snapshot", restore_snapshot}, {"replay", replay_journal}};

static bool run_case(motley_runtime *runtime, const char *name, size_t count) {
    for (size_t i = 0; i < sizeof task_cases / sizeof *task_cases; i++)
        if (strcmp(name, task_cases[i].name) == 0) {
            run_tasks(runtime, &task_cases[i], count);
            return true;
        }
    for (size_t i = 0; i < sizeof order_cases / sizeof *order_cases; i++)
        if (strcmp(name, order_cases[i].name) == 0) {
            book made = {.runtime = runtime, .count = count};
            order_cases[i].run(&made);
            must(count_resting(&made.opened) == 0, "an order is left");
            market_close(&made.opened);
            return true;
        }
    return false;
}

int main(int argc, char **argv) {
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    must(count > 0 && count < INT32_MAX, "usage: growth_probe CASE COUNT");
    const char *settings[] = {"threads=1", "max_pending=0", "costs_file="};
    const motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .settings = settings, .setting_count = 3);
    motley_runtime *runtime;
    MUST(motley_runtime_create(&options, &runtime, &error));
    must(run_case(runtime, argv[1], (size_t)count), "there is no such case");
    motley_runtime_destroy(runtime);
    return 0;
}
