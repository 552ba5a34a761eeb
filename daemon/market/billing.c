#include "daemon/store/owners.h"
#include "internal.h"
#include "lib/market/cloud.h"

#include <math.h>
#include <stdlib.h>

#define IDLE_COUNTING_US INT64_C(60000000)
#define MOST_RISEN_UJ INT64_C(1000000000000000)
#define LATELY_NS UINT64_C(30000000000)
#define EXPIRY_US INT64_C(3600000000)

/* Serving */

/* NULL when memory is out. */
static payer *payer_of(struct billing *state, int64_t owner) {
    if ((size_t)owner >= state->payer_count) {
        const size_t count = 2 * (size_t)owner;
        payer *grown = reallocarray(state->payers, count, sizeof *grown);
        if (!grown)
            return NULL;
        memset(grown + state->payer_count, 0, (count - state->payer_count) * sizeof *grown);
        state->payers = grown;
        state->payer_count = count;
    }
    return &state->payers[owner];
}

void billing_note_payer(struct billing *state, int64_t owner, bool has_funds) {
    payer *found = payer_of(state, owner);
    if (found)
        *found = (payer){found->unpaid, true, has_funds};
}

static bool lacks_funds(const struct billing *state, size_t owner) {
    if (owner <= FIRST_OWNER_ID)
        return false;
    const payer *found = owner < state->payer_count ? &state->payers[owner] : NULL;
    return found && found->is_billed ? !found->has_funds : state->are_funds_required;
}

bool billing_has_funds(const motleyd *daemon, int64_t owner) {
    return !lacks_funds(daemon->billing, (size_t)owner);
}

bool billing_admits(const motleyd *daemon, http_request *request, int64_t owner) {
    if (billing_has_funds(daemon, owner))
        return true;
    http_fail(request, 402, NO_FUNDS);
    return false;
}

void billing_charge(motleyd *daemon, int64_t owner, const served *use) {
    struct billing *state = daemon->billing;
    payer *found = payer_of(state, owner);
    if (!found || (!found->unpaid && !(found->unpaid = tally_new(state->meters, NULL, NULL))))
        return;
    tally *sum = found->unpaid;
    sum->host_ns += use->ns;
    sum->core_ns += use->cores * (double)use->ns;
    sum->tokens += use->tokens;
    sum->sent_bytes += use->sent_bytes;
    if (use->session)
        tally_add_run(state->meters, sum, use->session, use->share);
    state->has_worked = state->has_news = true;
    if (state->has_stopped && daemon->store)
        billing_flush(state);
}

/* Energy */

static bool read_counter(const struct billing *state, uint32_t device, int64_t *out_uj) {
    double joules;
    if (motley_runtime_energy(state->daemon->runtime, device, &joules, NULL) != MOTLEY_OK)
        return false;
    *out_uj = llround(joules * 1e6);
    return true;
}

static void find_counters(struct billing *state) {
    for (uint32_t i = 0; i < state->meters->count; i++) {
        counter *each = &state->counters[i];
        each->is_there = motley_runtime_device(state->daemon->runtime, i)->hardware_index == i &&
                         read_counter(state, i, &each->last_uj);
        state->has_counter |= each->is_there;
    }
    state->read_ns = steady_ns();
}

/* In a span without work, all is idle. */
static void read_counters(struct billing *state) {
    const uint64_t now_ns = steady_ns();
    for (uint32_t i = 0; state->has_counter && i < state->meters->count; i++) {
        counter *each = &state->counters[i];
        int64_t now_uj;
        if (!each->is_there || !read_counter(state, i, &now_uj))
            continue;
        const double watts = motley_runtime_device(state->daemon->runtime, i)->profile->idle_watts;
        const int64_t risen = now_uj > each->last_uj ? now_uj - each->last_uj : 0;
        const double above_rest = (double)risen - watts * (double)(now_ns - state->read_ns) / 1e3;
        each->last_uj = now_uj;
        each->risen_uj += risen;
        each->working_uj += state->has_worked && above_rest > 0 ? (int64_t)above_rest : 0;
        state->has_news |= state->has_worked;
    }
    state->read_ns = now_ns;
    state->has_worked = false;
}

void billing_note_forwarded(motleyd *daemon) {
    daemon->billing->forwarded_ns = steady_ns();
}

void billing_note_work(motleyd *daemon) {
    daemon->billing->has_worked = true;
}

/* Settlements: one write takes all that has gathered. */

typedef struct settlement {
    store_call call;
    struct settlement *next;
    struct billing *state; /* `run` reads only what never changes */
    int64_t node;
    bool are_funds_required, is_last;
    int64_t keep_us; /* 0 unless old records are to go */
    counter *counters;
    int64_t due_us;
    size_t payer_count;
    payer payers[]; /* by owner */
} settlement;

static void pay_for_lines(transaction *within, int64_t owner, const use_list *used) {
    const uint32_t flags = store_is_sponsored(within, owner) ? MOTLEY_MARKET_SPONSORED : 0;
    (void)store_pay_for(within, &MARKET_COMMAND(CHARGE, .owner = (uint64_t)owner, .flags = flags),
                        0, used, NULL);
    if (!flags && owner != FIRST_OWNER_ID && !store_spendable(within, owner))
        transaction_announce(within, NOTICE_FUNDS);
}

static void pay_for_serving(const settlement *due, transaction *within, int64_t owner) {
    use_list used = {.node = due->node};
    device_use *lines = tally_lines(due->state->meters, due->payers[owner].unpaid, &used.count);
    if ((used.lines = lines))
        pay_for_lines(within, owner, &used);
    else
        transaction_lacks_memory(within);
    free(lines);
}

static void note_funds(void *context, int64_t owner, bool has_funds) {
    settlement *due = context;
    if ((size_t)owner < due->payer_count)
        due->payers[owner] = (payer){due->payers[owner].unpaid, true, has_funds};
}

static motley_status run_settlement(store_call *call, transaction *within, motley_error *error) {
    settlement *due = (settlement *)call;
    const struct billing *state = due->state;
    books_require_funds(within, due->are_funds_required);
    for (size_t owner = 0; owner < due->payer_count; owner++)
        if (due->payers[owner].unpaid)
            pay_for_serving(due, within, (int64_t)owner);
    store_visit_payers(within, note_funds, due);
    for (uint32_t i = 0; i < state->meters->count; i++)
        if (due->counters[i].risen_uj)
            store_count_energy(within, due->node, meters_name(state->meters, i),
                               due->counters[i].risen_uj, due->counters[i].working_uj);
    if (due->keep_us)
        store_expire_records(within, due->keep_us);
    if (due->is_last)
        books_compact(within);
    due->due_us = books_tick(within);
    (void)error;
    return MOTLEY_OK;
}

static void settlement_free(settlement *due) {
    for (size_t owner = 0; owner < due->payer_count; owner++)
        free(due->payers[owner].unpaid);
    free(due->counters);
    free(due);
}

static void finish_settlement(store_call *call, const motley_error *error) {
    settlement *due = (settlement *)call;
    struct billing *state = due->state;
    if (call->was_undone) {
        due->next = state->undone;
        state->undone = due;
        return;
    }
    (void)error;
    for (size_t owner = 0; owner < due->payer_count; owner++)
        if (due->payers[owner].is_billed)
            billing_note_payer(state, (int64_t)owner, due->payers[owner].has_funds);
    if (!state->has_stopped && due->due_us != state->due_us)
        daemon_notify(state->daemon, NOTICE_WORK);
    state->due_us = due->due_us;
    settlement_free(due);
}

/* NULL when memory is out, and then all goes on gathering. */
static settlement *take_gathered(struct billing *state) {
    const size_t counter_bytes = (state->meters->count + 1) * sizeof *state->counters;
    settlement *due = calloc(1, sizeof *due + state->payer_count * sizeof *due->payers);
    if (!due || !(due->counters = malloc(counter_bytes))) {
        free(due);
        return NULL;
    }
    memcpy(due->counters, state->counters, counter_bytes);
    for (uint32_t i = 0; i < state->meters->count; i++)
        state->counters[i].risen_uj = state->counters[i].working_uj = 0;
    for (; due->payer_count < state->payer_count; due->payer_count++) {
        due->payers[due->payer_count].unpaid = state->payers[due->payer_count].unpaid;
        state->payers[due->payer_count].unpaid = NULL;
    }
    return due;
}

static void submit(struct billing *state, settlement *due) {
    due->call = (store_call){.run = run_settlement, .done = finish_settlement};
    due->state = state;
    due->node = state->node;
    due->are_funds_required = state->are_funds_required;
    due->is_last = state->has_stopped;
    state->stored_us = wall_us();
    if (llabs(state->stored_us - state->expired_us) >= EXPIRY_US) {
        due->keep_us = setting_int(state->daemon->settings, "jobs.keep") / 1000 + 1;
        state->expired_us = state->stored_us;
    }
    store_write(state->daemon, &due->call);
}

/* While the store fails, nothing new is taken, so what waits stays small. */
void billing_flush(struct billing *state) {
    const bool is_failing = state->undone != NULL;
    for (settlement *due; (due = state->undone);) {
        state->undone = due->next;
        submit(state, due);
    }
    if (is_failing && !state->has_stopped)
        return;
    read_counters(state);
    settlement *due = take_gathered(state);
    state->has_news = !due;
    if (due)
        submit(state, due);
}

static void on_second(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct billing *state = context;
    const int64_t now_us = wall_us();
    read_counters(state);
    /* Its workers' use is paid for in the scheduler's steps, where this does not see it. */
    const bool has_forwarded = state->forwarded_ns && steady_ns() - state->forwarded_ns < LATELY_NS;
    bool is_due =
        state->has_news || (state->payer_count && has_forwarded) || state->undone ||
        (state->due_us && state->due_us <= now_us) ||
        llabs(now_us - state->stored_us) >= (state->has_counter ? IDLE_COUNTING_US : EXPIRY_US);
    /* A refund, a sale or a renewal may have given funds to an owner who is refused. */
    for (size_t owner = 0; !is_due && owner < state->payer_count; owner++)
        is_due = state->payers[owner].is_billed && lacks_funds(state, owner);
    if (is_due)
        billing_flush(state);
}

/* Workers */

static json_t *describe_gathered(const struct billing *state, const settlement *due) {
    json_t *owners = json_array(), *counters = json_array();
    for (size_t owner = 0, count; owner < due->payer_count; owner++) {
        const tally *unpaid = due->payers[owner].unpaid;
        device_use *lines = unpaid ? tally_lines(state->meters, unpaid, &count) : NULL;
        if (lines)
            (void)json_array_append_new(
                owners, json_pack("[I,o]", (json_int_t)owner, uses_to_json(lines, count)));
        free(lines);
    }
    for (uint32_t i = 0; i < state->meters->count; i++)
        if (due->counters[i].risen_uj)
            (void)json_array_append_new(counters,
                                        json_pack("[s,I,I]", meters_name(state->meters, i),
                                                  (json_int_t)due->counters[i].risen_uj,
                                                  (json_int_t)due->counters[i].working_uj));
    return json_pack("{s:o,s:o}", "owners", owners, "counters", counters);
}

json_t *billing_take_served(motleyd *daemon) {
    struct billing *state = daemon->billing;
    read_counters(state);
    settlement *due = state->has_news ? take_gathered(state) : NULL;
    if (!due)
        return NULL;
    json_t *described = describe_gathered(state, due);
    state->has_news = false;
    settlement_free(due);
    return described;
}

void billing_pay_for_served(transaction *within, int64_t node, const json_t *given) {
    const json_t *owners = json_object_get(given, "owners"),
                 *counters = json_object_get(given, "counters");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *item = json_array_get(owners, i);
        const int64_t owner = json_integer_value(json_array_get(item, 0));
        use_list used = {.node = node};
        device_use *lines = NULL;
        if (store_get_owner(within, owner, &(owner_record){0}) &&
            uses_from_json(json_array_get(item, 1), &lines, &used.count, NULL) == MOTLEY_OK) {
            used.lines = lines;
            pay_for_lines(within, owner, &used);
        }
        free(lines);
    }
    for (size_t i = 0; i < json_array_size(counters); i++) {
        const char *device;
        json_int_t risen_uj, working_uj;
        if (json_unpack(json_array_get(counters, i), "[s,I,I]", &device, &risen_uj, &working_uj) ==
                0 &&
            strlen(device) < NODE_NAME_SIZE && working_uj >= 0 && working_uj <= risen_uj &&
            risen_uj < MOST_RISEN_UJ)
            store_count_energy(within, node, device, risen_uj, working_uj);
    }
}

/* The node */

typedef struct opening {
    store_call call;
    struct billing *state;
} opening;

void billing_set_node(motleyd *daemon, int64_t node) {
    daemon->billing->node = node;
}

const meters *billing_meters(const motleyd *daemon) {
    return daemon->billing->meters;
}

/* The part */

static void note_first_funds(void *state, int64_t owner, bool has_funds) {
    billing_note_payer(state, owner, has_funds);
}

static motley_status open_books(store_call *call, transaction *within, motley_error *error) {
    struct billing *state = ((opening *)call)->state;
    MOTLEY_TRY(books_open(within, state->daemon->runtime, error));
    motley_market_event listed;
    if (books_call_for(within, &MARKET_QUERY(PRICES, .flags = 0), MOTLEY_EVENT_OFFER, &listed,
                       NULL) == MOTLEY_OK)
        meters_set_prices(state->meters, listed.offer.prices);
    books_require_funds(within, setting_int(state->daemon->settings, "billing.require_funds"));
    store_visit_payers(within, note_first_funds, state);
    return MOTLEY_OK;
}

static motley_status check_cloud_file(const motleyd *daemon, motley_error *error) {
    const char *path = setting_text(daemon->settings, "billing.cloud_prices_file", 0);
    cloud_prices prices;
    if (!*path)
        return MOTLEY_OK;
    MOTLEY_TRY(cloud_prices_read(daemon->runtime, path, &prices, error));
    cloud_prices_free(&prices);
    return MOTLEY_OK;
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct billing *state = daemon->billing = calloc(1, sizeof *state);
    if (!state)
        return OUT_OF_MEMORY(error);
    state->daemon = daemon;
    MOTLEY_TRY(check_cloud_file(daemon, error));
    MOTLEY_TRY(meters_make(daemon->runtime, daemon->settings, &state->meters, error));
    state->counters = calloc(state->meters->count + 1, sizeof *state->counters);
    state->each_second = event_new(daemon->base, -1, EV_PERSIST, on_second, state);
    if (!state->counters || !state->each_second)
        return OUT_OF_MEMORY(error);
    find_counters(state);
    if (!daemon->store)
        return MOTLEY_OK;
    timer_set(state->each_second, 1000000);
    opening asked = {{.run = open_books, .error = MOTLEY_ERROR_INIT}, state};
    MOTLEY_TRY(store_write_now(daemon, &asked.call, error));
    return market_add_routes(state, error);
}

/* On a worker, the coordinator has looked at the owner's funds. */
static void configure(motleyd *daemon) {
    struct billing *state = daemon->billing;
    state->are_funds_required =
        daemon->store && setting_int(daemon->settings, "billing.require_funds");
    if (state->node)
        billing_flush(state);
}

static void hear(motleyd *daemon, uint32_t notices) {
    if (notices & NOTICE_FUNDS && daemon->billing->node)
        billing_flush(daemon->billing);
}

static void stop(motleyd *daemon) {
    daemon->billing->has_stopped = true;
    if (daemon->billing->node)
        billing_flush(daemon->billing);
}

static void destroy(motleyd *daemon) {
    struct billing *state = daemon->billing;
    if (!state)
        return;
    for (settlement *due; (due = state->undone);) {
        state->undone = due->next;
        settlement_free(due);
    }
    for (size_t owner = 0; owner < state->payer_count; owner++)
        free(state->payers[owner].unpaid);
    if (state->each_second)
        event_free(state->each_second);
    free(state->payers);
    free(state->counters);
    free(state->bindings);
    free(state->meters);
    free(state);
}

const motleyd_part billing_part = {
    .start = start, .configure = configure, .hear = hear, .stop = stop, .destroy = destroy};
