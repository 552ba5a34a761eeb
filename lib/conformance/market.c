/* Takes a market through a job's life and a seeded stream of commands, keeping a ledger of its
 * postings, and then rebuilds it in another runtime. */
#include "checks.h"
#include "rig.h"

#define ONE MOTLEY_MARKET_ONE

enum { KINDS = MOTLEY_ACCOUNT_ESCROW + 1, IDS = 8, STREAM_LENGTH = 3000, ANN = 1, BOB = 2 };

typedef motley_market_command command;

typedef struct bytes {
    char *data;
    size_t size;
} bytes;

typedef struct desk {
    const motley_market *market;
    void *state;
    int64_t now_ms;
    motley_error error;
    __int128 ledger[KINDS][IDS];
    __int128 unseen[KINDS][IDS]; /* during an audit */
    int64_t budgets[IDS];
    __int128 charged[IDS];
    uint32_t event_count; /* of the last command, offers aside */
    uint32_t usage_count;
    uint64_t digest; /* of the postings */
    command *journal;
    size_t journal_count;
} desk;

#define COMMAND(KIND, ...) (command) MOTLEY_INIT(command, .kind = MOTLEY_MARKET_##KIND, __VA_ARGS__)

static __int128 *entry_of(__int128 (*accounts)[IDS], uint32_t kind, uint64_t id) {
    REQUIRE_OR_STOP(RULE_POSTS_ALL, kind && kind < KINDS && id < IDS,
                    "it told of account %llu of kind %u, which no command named",
                    (unsigned long long)id, kind);
    return &accounts[kind][id];
}

static void hear(void *context, const motley_market_event *event) {
    desk *at = context;
    at->event_count += event->kind != MOTLEY_EVENT_OFFER;
    if (event->kind == MOTLEY_EVENT_BALANCE)
        *entry_of(at->unseen, event->balance.kind, event->balance.id) -= event->balance.amount;
    if (event->kind == MOTLEY_EVENT_USAGE) {
        at->usage_count++;
        at->charged[event->usage.job % IDS] += event->usage.cost;
    }
    if (event->kind != MOTLEY_EVENT_POSTING)
        return;
    const motley_market_posting *moved = &event->posting;
    REQUIRE_OR_STOP(RULE_POSTS_ALL, moved->amount > 0, "a posting's amount is not above 0");
    *entry_of(at->ledger, moved->to_kind, moved->to) += moved->amount;
    *entry_of(at->ledger, moved->from_kind, moved->from) -= moved->amount;
    at->digest ^= (uint64_t)moved->amount ^ moved->from << 56 ^ moved->to << 60;
    at->digest = splitmix_next(&at->digest);
}

static void write_to_stream(void *stream, const void *data, uint64_t size) {
    (void)fwrite(data, 1, size, stream);
}

static bytes snapshot(desk *at) {
    bytes saved = {0};
    FILE *stream = open_memstream(&saved.data, &saved.size);
    if (!stream)
        give_up(MOTLEY_NO_MEMORY, "out of memory");
    motley_error error = MOTLEY_ERROR_INIT;
    motley_status status = at->market->snapshot(at->state, write_to_stream, stream, &error);
    (void)fclose(stream);
    REQUIRE_OR_STOP(RULE_REPLAYS, explained(status, &error, "snapshot") == MOTLEY_OK && saved.size,
                    "`snapshot` gave nothing: %s", error.message);
    return saved;
}

static bool same_and_free(bytes a, bytes b) {
    bool same = a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    free(a.data);
    free(b.data);
    return same;
}

static motley_status call(desk *at, __typeof__(at->market->apply) function, const command *given) {
    motley_market_listener listener =
        MOTLEY_INIT(motley_market_listener, .hear = hear, .context = at);
    at->error = (motley_error)MOTLEY_ERROR_INIT;
    at->event_count = at->usage_count = 0;
    motley_status status = function(at->state, given, &listener, &at->error);
    return status == MOTLEY_PENDING ? status : explained(status, &at->error, "apply` or `query");
}

static void audit(desk *at) {
    memcpy(at->unseen, at->ledger, sizeof at->unseen);
    command all = MOTLEY_INIT(command, .kind = MOTLEY_QUERY_ACCOUNTS, .time_ms = at->now_ms,
                              .flags = MOTLEY_MARKET_OPERATOR);
    uint32_t usage_count = at->usage_count;
    motley_error error = at->error;
    REQUIRE_OR_STOP(RULE_POSTS_ALL, call(at, at->market->query, &all) == MOTLEY_OK,
                    "it does not list its accounts: %s", at->error.message);
    at->usage_count = usage_count;
    at->error = error;
    for (uint32_t kind = 1; kind < KINDS; kind++)
        for (uint32_t id = 0; id < IDS; id++) {
            __int128 posted = at->ledger[kind][id];
            if (at->unseen[kind][id] || (posted < 0 && kind > MOTLEY_ACCOUNT_GRANTS))
                REQUIRE_OR_STOP(RULE_POSTS_ALL, false,
                                "account %u of kind %u has %lld, and the postings add up to %lld",
                                id, kind, (long long)(posted - at->unseen[kind][id]),
                                (long long)posted);
        }
    require(RULE_POSTS_ALL, true, "%s", "");
}

static void follow_job(desk *at, const command *given) {
    const uint64_t job = given->job;
    if (given->kind == MOTLEY_MARKET_ESCROW) {
        at->budgets[job] = given->amount;
        at->charged[job] = 0;
    }
    if (at->budgets[job] && at->usage_count && given->kind != MOTLEY_MARKET_CHARGE)
        REQUIRE_OR_STOP(RULE_KEEPS_BUDGETS, at->charged[job] <= at->budgets[job],
                        "a job with a budget of %lld was charged %lld", (long long)at->budgets[job],
                        (long long)at->charged[job]);
    if (given->kind == MOTLEY_MARKET_SETTLE)
        REQUIRE_OR_STOP(RULE_FREES_ESCROW, !at->ledger[MOTLEY_ACCOUNT_ESCROW][job],
                        "a settled job's escrow still holds %lld",
                        (long long)at->ledger[MOTLEY_ACCOUNT_ESCROW][job]);
}

static motley_status apply(desk *at, command given) {
    given.time_ms = at->now_ms;
    if (given.kind != MOTLEY_MARKET_TICK && at->market->due_ms &&
        at->market->due_ms(at->state) <= at->now_ms)
        REQUIRE_OR_STOP(RULE_REPLAYS, apply(at, COMMAND(TICK, )) == MOTLEY_OK,
                        "it refused a tick: %s", at->error.message);
    bytes before = snapshot(at);
    motley_status status = call(at, at->market->apply, &given);
    if (status == MOTLEY_OK) {
        free(before.data);
        follow_job(at, &given);
        if (at->journal)
            at->journal[at->journal_count++] = given;
    } else {
        REQUIRE_OR_STOP(RULE_CLEAN_REFUSALS, !at->event_count, "it refused command %u, with events",
                        given.kind);
        REQUIRE_OR_STOP(RULE_CLEAN_REFUSALS, same_and_free(before, snapshot(at)),
                        "it refused command %u, but its snapshot changed", given.kind);
    }
    audit(at);
    return status;
}

static void demand(desk *at, rule at_stake, command given) {
    at->now_ms++;
    motley_status status = apply(at, given);
    REQUIRE_OR_STOP(at_stake, status == MOTLEY_OK, "it refused command %u: %s", given.kind,
                    at->error.message);
}

static void forbid(desk *at, const char *what, command given) {
    at->now_ms++;
    REQUIRE_OR_STOP(RULE_BAD_MONEY, apply(at, given) != MOTLEY_OK, "it took %s", what);
}

static void try_jobs(desk *at) {
    step("taking it through the life of a job");
    demand(at, RULE_SPONSORS,
           COMMAND(ESCROW, .owner = BOB, .job = 2, .amount = 100 * ONE,
                   .flags = MOTLEY_MARKET_SPONSORED));
    demand(at, RULE_SPONSORS, COMMAND(BUY, .owner = BOB, .job = 2, .values = {ONE}));
    demand(at, RULE_SPONSORS, COMMAND(SETTLE, .owner = BOB, .job = 2, .values = {ONE}));
    REQUIRE_OR_STOP(RULE_SPONSORS, at->usage_count, "it told of no usage");

    demand(at, RULE_POSTS_ALL, COMMAND(DEPOSIT, .owner = ANN, .amount = 10 * ONE));
    demand(at, RULE_POSTS_ALL, COMMAND(WITHDRAW, .owner = ANN, .amount = ONE));
    demand(at, RULE_KEEPS_BUDGETS, COMMAND(ESCROW, .owner = ANN, .job = 1, .amount = ONE));
    forbid(at, "a negative deposit", COMMAND(DEPOSIT, .owner = ANN, .amount = -1));
    forbid(at, "a negative withdrawal", COMMAND(WITHDRAW, .owner = ANN, .amount = -1));
    forbid(at, "a negative budget", COMMAND(ESCROW, .owner = ANN, .job = 3, .amount = -1));
    forbid(at, "a negative use", COMMAND(METER, .owner = ANN, .job = 1, .values = {-ONE}));
    forbid(at, "a deposit that overflows",
           COMMAND(DEPOSIT, .owner = ANN, .amount = MOTLEY_MARKET_MAX));
    forbid(at, "an unfunded withdrawal", COMMAND(WITHDRAW, .owner = ANN, .amount = 9 * ONE));
    forbid(at, "an unfunded budget", COMMAND(ESCROW, .owner = BOB, .job = 3, .amount = 1));
    forbid(at, "a job's id twice", COMMAND(ESCROW, .owner = ANN, .job = 1));
    forbid(at, "the end of another owner's job", COMMAND(SETTLE, .owner = BOB, .job = 1));
    demand(at, RULE_KEEPS_BUDGETS, COMMAND(METER, .owner = ANN, .job = 1, .values = {9999 * ONE}));
    demand(at, RULE_FREES_ESCROW, COMMAND(SETTLE, .owner = ANN, .job = 1));
    forbid(at, "a second end of one job", COMMAND(SETTLE, .owner = ANN, .job = 1));
}

static int64_t some(uint64_t *seed, int64_t most) {
    return random_below(seed, 8) ? (int64_t)(splitmix_next(seed) % (uint64_t)most) : 0;
}

static command random_command(const desk *at, uint64_t *seed) {
    command made = MOTLEY_INIT(command, .kind = 1 + random_below(seed, MOTLEY_MARKET_CALL_OFF));
    if (made.kind == MOTLEY_MARKET_RULES)
        made.kind = MOTLEY_MARKET_ORDER;
    uint32_t flag = made.kind == MOTLEY_MARKET_ESCROW ? MOTLEY_MARKET_SPONSORED
                    : made.kind == MOTLEY_MARKET_BUY  ? MOTLEY_MARKET_BACKGROUND
                    : made.kind == MOTLEY_MARKET_ORDER || made.kind == MOTLEY_MARKET_AUCTION
                        ? MOTLEY_MARKET_SELL
                        : 0;
    made.flags = random_below(seed, 2) ? flag : 0;
    made.node = made.owner = random_below(seed, 4);
    made.job = random_below(seed, IDS);
    made.id = random_below(seed, 16);
    made.price = some(seed, 2 * ONE);
    made.quantity = some(seed, 4 * ONE);
    made.amount = some(seed, 20 * ONE);
    made.duration_ms = some(seed, MOTLEY_MARKET_HOUR);
    made.until_ms = random_below(seed, 2) ? at->now_ms + some(seed, 5 * MOTLEY_MARKET_HOUR) : 0;
    made.values[MOTLEY_RESOURCE_CORE] = some(seed, 8 * ONE);
    return made;
}

static motley_status open_market(desk *at, const rig *tested, bytes from) {
    at->error = (motley_error)MOTLEY_ERROR_INIT;
    return explained(
        at->market->open(tested->instance, from.data, from.size, &at->state, &at->error),
        &at->error, "open");
}

static void try_bad_snapshots(const desk *at, const rig *tested, bytes whole) {
    step("opening bad snapshots");
    desk other = {.market = at->market};
    const size_t sizes[] = {1, whole.size / 2, whole.size - 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        REQUIRE_OR_STOP(
            RULE_BAD_SNAPSHOTS,
            !sizes[i] || open_market(&other, tested, (bytes){whole.data, sizes[i]}) != MOTLEY_OK,
            "it opened a snapshot of %zu bytes that was cut to %zu", whole.size, sizes[i]);
    bytes noise = {take(whole.size, 1), whole.size};
    for (uint64_t i = 0, seed = 7; i < noise.size; i++)
        noise.data[i] = (char)splitmix_next(&seed);
    REQUIRE_OR_STOP(RULE_BAD_SNAPSHOTS, open_market(&other, tested, noise) != MOTLEY_OK,
                    "it opened noise");
    free(noise.data);
}

static void run_stream(desk *at, uint64_t *seed) {
    step("applying a stream of commands");
    for (int i = 0; i < STREAM_LENGTH / 2; i++) {
        at->now_ms += random_below(seed, 60000);
        (void)apply(at, random_command(at, seed));
    }
}

static void try_replay(desk *at) {
    uint64_t seed = 1;
    run_stream(at, &seed);
    desk again = *at;
    bytes start = snapshot(at);
    at->journal = take(STREAM_LENGTH, sizeof *at->journal); /* a tick may precede each command */
    run_stream(at, &seed);

    rig other = rig_start(NULL, RULE_TWO_INSTANCES);
    step("replaying the commands");
    REQUIRE_OR_STOP(RULE_REPLAYS, open_market(&again, &other, start) == MOTLEY_OK,
                    "it refused its own snapshot: %s", again.error.message);
    for (size_t i = 0; i < at->journal_count; i++)
        if (call(&again, again.market->apply, &at->journal[i]) != MOTLEY_OK)
            REQUIRE_OR_STOP(RULE_REPLAYS, false,
                            "the postings differ: it now refused command %u: %s",
                            at->journal[i].kind, again.error.message);
    REQUIRE_OR_STOP(RULE_REPLAYS, again.digest == at->digest, "the postings differ");
    REQUIRE_OR_STOP(RULE_REPLAYS, same_and_free(snapshot(at), snapshot(&again)),
                    "the snapshots differ");
    again.market->close(again.state);
    try_bad_snapshots(at, &other, start);
    rig_end(&other);
    free(start.data);
    free(at->journal);
}

void check_market(void) {
    desk at = {.market = &subject_load()->market, .now_ms = INT64_C(1700000000000)};
    rig tested = rig_start(NULL, RULE_STARTS);
    step("opening an empty market");
    REQUIRE_OR_STOP(RULE_STARTS, open_market(&at, &tested, (bytes){0}) == MOTLEY_OK, "%s",
                    at.error.message);
    const command *setting;
    for (uint32_t i = 0; at.market->rule && (setting = at.market->rule(tested.instance, i)); i++)
        demand(&at, RULE_SETTINGS, *setting);
    try_jobs(&at);
    try_replay(&at);
    at.market->close(at.state);
    rig_end(&tested);
}
