#include "books.h"

#include "internal.h"
#include "ledger.h"
#include "records.h"

#include <stdlib.h>

/* A snapshot follows once the journal is as long as the last one, and at least this. */
enum { LEAST_JOURNAL_BYTES = 1 << 20, LENGTH_BYTES = 2 };

struct books {
    const motley_runtime *runtime;
    market market;  /* closed from an undone transaction to the next use */
    uint8_t *entry; /* this transaction's commands, each after its length */
    size_t entry_size, entry_room;
    size_t journal_bytes, snapshot_bytes;
    int64_t last_entry; /* of the journal, that the market has had */
    bool has_changed, wants_snapshot, are_funds_required;
};

typedef struct hearing {
    transaction *within;
    const motley_market_command *command;
    books_hear hear;
    void *context;
} hearing;

static void record(void *context, const motley_market_event *event) {
    const hearing *heard = context;
    if (event->kind == MOTLEY_EVENT_POSTING)
        ledger_post(heard->within, event, heard->command->owner);
    else
        records_keep(heard->within, event);
    if (heard->hear)
        heard->hear(heard->context, event);
}

static void keep(void *context, const motley_market_command *command) {
    transaction *within = ((const hearing *)context)->within;
    struct books *kept = within->books;
    kept->has_changed = true;
    if (kept->entry_room - kept->entry_size < LENGTH_BYTES + MARKET_ENCODED_SIZE) {
        size_t room = 2 * kept->entry_room + LENGTH_BYTES + MARKET_ENCODED_SIZE;
        uint8_t *grown = realloc(kept->entry, room);
        if (!grown) {
            transaction_lacks_memory(within);
            return;
        }
        kept->entry = grown;
        kept->entry_room = room;
    }
    uint8_t *at = kept->entry + kept->entry_size;
    size_t size = market_command_encode(command, at + LENGTH_BYTES);
    at[0] = (uint8_t)size;
    at[1] = (uint8_t)(size >> 8);
    kept->entry_size += LENGTH_BYTES + size;
}

/* Recovery */

static motley_status replay(market *opened, const uint8_t *at, size_t left, motley_error *error) {
    for (size_t size; left; at += LENGTH_BYTES + size, left -= LENGTH_BYTES + size) {
        if (left < LENGTH_BYTES || (size = at[0] | (size_t)at[1] << 8) > left - LENGTH_BYTES)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "its journal is damaged");
        motley_market_command command;
        MOTLEY_TRY(market_command_decode(at + LENGTH_BYTES, size, &command, error));
        MOTLEY_TRY(market_submit(opened, &command, NULL, error));
    }
    return MOTLEY_OK;
}

static motley_status catch_up(transaction *within, motley_error *error) {
    struct books *kept = within->books;
    for (sql_rows *row = sql_query(within->db, "market_journal", SQL_INT(kept->last_entry)); row;
         row = sql_next(row)) {
        size_t size;
        const uint8_t *commands = sql_bytes(row, "commands", &size);
        MOTLEY_TRY(replay(&kept->market, commands, size, error));
        kept->journal_bytes += size;
    }
    kept->last_entry = within->counts.entry;
    return MOTLEY_OK;
}

/* With the plugin that wrote the journal. */
static motley_status recover(transaction *within, motley_error *error) {
    struct books *kept = within->books;
    sql_rows *row = sql_query(within->db, "market_snapshot", SQL_NONE);
    const void *state = sql_bytes(row, "state", &kept->snapshot_bytes);
    MOTLEY_TRY(market_open(kept->runtime, sql_text(row, "market"), state, kept->snapshot_bytes,
                           &kept->market, error));
    kept->journal_bytes = 0;
    kept->last_entry = within->counts.snapshot_entry;
    return catch_up(within, error);
}

/* The writer of the moment owns the market. It first applies what the others have. */
void books_begin(transaction *within) {
    struct books *kept = within->books;
    if (kept && kept->last_entry < within->counts.snapshot_entry)
        market_close(&kept->market);
}

/* False once the transaction has failed. */
static bool is_ready(transaction *within) {
    struct books *kept = within->books;
    if ((!kept->market.state || kept->last_entry != within->counts.entry) &&
        !sql_has_failed(within->db)) {
        motley_error problem = MOTLEY_ERROR_INIT;
        if ((kept->market.state ? catch_up : recover)(within, &problem) != MOTLEY_OK) {
            motley_error_set(&problem, MOTLEY_FAILED, "the market cannot be recovered: %s",
                             problem.message);
            sql_abort(within->db, problem.status, problem.message);
        }
        if (sql_has_failed(within->db))
            market_close(&kept->market);
    }
    return !sql_has_failed(within->db);
}

/* Books in which no money has moved start afresh if the new plugin cannot read them. */
static motley_status hand_over(transaction *within, motley_error *error) {
    struct books *kept = within->books;
    void *state;
    size_t size;
    MOTLEY_TRY(market_snapshot(&kept->market, &state, &size, error));
    market next;
    motley_status status = market_open(kept->runtime, NULL, state, size, &next, error);
    free(state);
    if (status == MOTLEY_INVALID && !within->counts.posting)
        status = market_open(kept->runtime, NULL, NULL, 0, &next, error);
    if (status == MOTLEY_INVALID)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "the market \"%s\" cannot take over the books of \"%s\": %s; set market "
                           "back, or use another data folder",
                           next.name, kept->market.name, error->message);
    MOTLEY_TRY(status);
    market_close(&kept->market);
    kept->market = next;
    return MOTLEY_OK;
}

motley_status books_open(transaction *within, const motley_runtime *runtime, motley_error *error) {
    struct books *kept = within->books = calloc(1, sizeof *kept);
    if (!kept)
        return OUT_OF_MEMORY(error);
    kept->runtime = runtime;
    hearing heard = {within, &MARKET_COMMAND(TICK, .owner = MOTLEY_MARKET_HOUSE), NULL, NULL};
    motley_status status = recover(within, error);
    if (status != MOTLEY_OK && sql_query(within->db, "market_snapshot", SQL_NONE))
        motley_error_set(error, status, "the store's market cannot be recovered: %s",
                         error->message);
    if (status == MOTLEY_OK)
        status = hand_over(within, error);
    if (status == MOTLEY_OK)
        status = market_follow_settings(&kept->market, within->now_us / 1000,
                                        &(market_audience){record, keep, &heard}, error);
    if (status != MOTLEY_OK)
        sql_abort(within->db, status, error->message);
    books_compact(within);
    return status;
}

void books_close(struct books *kept) {
    if (!kept)
        return;
    market_close(&kept->market);
    free(kept->entry);
    free(kept);
}

/* The end of a transaction */

void books_compact(transaction *within) {
    within->books->wants_snapshot = is_ready(within);
}

static void write_snapshot(transaction *within) {
    struct books *kept = within->books;
    motley_error problem = MOTLEY_ERROR_INIT;
    void *state;
    if (market_snapshot(&kept->market, &state, &kept->snapshot_bytes, &problem) != MOTLEY_OK) {
        sql_abort(within->db, problem.status, problem.message);
        return;
    }
    sql_run(within->db, "set_market_snapshot", SQL_TEXT(kept->market.name),
            SQL_BYTES(state, kept->snapshot_bytes));
    sql_run(within->db, "clear_journal", SQL_NONE);
    free(state);
    kept->journal_bytes = 0;
    within->counts.snapshot_entry = kept->last_entry;
}

void books_write(transaction *within) {
    struct books *kept = within->books;
    if (!kept || sql_has_failed(within->db) || !(kept->wants_snapshot || kept->entry_size))
        return;
    kept->has_changed = true;
    kept->last_entry = ++within->counts.entry;
    kept->journal_bytes += kept->entry_size;
    if (kept->wants_snapshot ||
        (kept->journal_bytes > LEAST_JOURNAL_BYTES && kept->journal_bytes > kept->snapshot_bytes))
        write_snapshot(within);
    else
        sql_run(within->db, "add_to_journal", SQL_INT(kept->last_entry),
                SQL_BYTES(kept->entry, kept->entry_size));
}

void books_end(struct books *kept, bool was_undone) {
    if (!kept)
        return;
    if (was_undone && kept->has_changed)
        market_close(&kept->market);
    kept->has_changed = kept->wants_snapshot = false;
    kept->entry_size = 0;
}

/* Commands */

static motley_status submit(hearing *heard, motley_error *error) {
    struct books *kept = heard->within->books;
    motley_status status = market_submit(&kept->market, heard->command,
                                         &(market_audience){record, keep, heard}, error);
    if (status == MOTLEY_NO_MEMORY) {
        kept->has_changed = true;
        transaction_lacks_memory(heard->within);
    }
    return status;
}

int64_t books_tick(transaction *within) {
    const market *opened = &within->books->market;
    const int64_t now_ms = within->now_us / 1000;
    if (!is_ready(within))
        return 0;
    if (market_due_ms(opened) <= now_ms) {
        motley_error unused = MOTLEY_ERROR_INIT;
        (void)submit(&(hearing){within, &MARKET_COMMAND(TICK, .time_ms = now_ms), NULL, NULL},
                     &unused);
    }
    return market_due_ms(opened) < INT64_MAX / 1000 ? market_due_ms(opened) * 1000 : 0;
}

motley_status books_call(transaction *within, motley_market_command *command, books_hear hear,
                         void *context, motley_error *error) {
    motley_error unused;
    unused.struct_size = sizeof unused;
    error = error ? error : &unused;
    (void)books_tick(within);
    if (sql_has_failed(within->db))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the store has failed");
    command->time_ms = within->now_us / 1000;
    if (command->kind < MOTLEY_QUERY_ACCOUNTS)
        return submit(&(hearing){within, command, hear, context}, error);
    motley_status status =
        market_query(&within->books->market, command,
                     &(market_audience){.hear = hear, .context = context}, error);
    if (status == MOTLEY_NO_MEMORY)
        transaction_lacks_memory(within);
    return status;
}

typedef struct wanted_event {
    uint32_t kind;
    motley_market_event *event;
} wanted_event;

static void keep_if_wanted(void *context, const motley_market_event *event) {
    const wanted_event *wanted = context;
    if (event->kind == wanted->kind)
        memcpy(wanted->event, event,
               event->struct_size < sizeof *event ? event->struct_size : sizeof *event);
}

motley_status books_call_for(transaction *within, motley_market_command *command, uint32_t kind,
                             motley_market_event *out_event, motley_error *error) {
    memset(out_event, 0, sizeof *out_event);
    return books_call(within, command, keep_if_wanted, &(wanted_event){kind, out_event}, error);
}

const char *books_market_name(const transaction *within) {
    return within->books->market.name;
}

void books_require_funds(transaction *within, bool is_required) {
    within->books->are_funds_required = is_required;
}

bool books_are_funds_required(const transaction *within) {
    return within->books->are_funds_required;
}
