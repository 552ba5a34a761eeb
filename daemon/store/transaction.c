/* The beginning and the end of a transaction, and what it tells other coordinators. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

int64_t transaction_now(const transaction *within) {
    return within->now_us;
}

bool transaction_has_failed(const transaction *within) {
    return sql_has_failed(within->db);
}

bool transaction_is_shared(const transaction *within) {
    return within->writer != NULL;
}

void transaction_announce(transaction *within, uint32_t notices) {
    within->notices |= notices;
}

void transaction_note_ended(transaction *within, int64_t job, int64_t owner, int state) {
    if (within->ended_count == within->ended_room) {
        size_t room = within->ended_room * 2 + 64;
        ended_job *grown = reallocarray(within->ended_jobs, room, sizeof *grown);
        if (!grown) {
            transaction_lacks_memory(within);
            return;
        }
        within->ended_jobs = grown;
        within->ended_room = room;
    }
    within->ended_jobs[within->ended_count++] = (ended_job){job, owner, state};
}

/* All coordinators go by the server's clock, so theirs need not agree. */
void transaction_begin(transaction *within, bool is_write) {
    const int64_t server_us = sql_begin(within->db);
    within->now_us = server_us ? server_us : wall_us();
    within->ended_count = within->notices = 0;
    sql_rows *row = is_write ? sql_query(within->db, "pool", SQL_NONE) : NULL;
    within->counts = within->stored_counts = (pool_counts){
        sql_int(row, "last_job"), sql_int(row, "last_posting"), sql_int(row, "last_entry"),
        sql_int(row, "snapshot_entry"), sql_int(row, "last_change")};
    if (!row)
        return;
    schema_check_version(within->db, sql_int(row, "version"));
    books_begin(within);
    roster_begin(within);
}

/* "WRITER NOTICES JOB JOB ...", in as many pieces as that takes. listener.c reads it. */
static void announce(transaction *within) {
    for (size_t told = 0; told < within->ended_count || within->notices; within->notices = 0) {
        char text[SQL_MAX_ANNOUNCEMENT];
        int used = snprintf(text, sizeof text, "%s %u", within->writer, within->notices);
        while (told < within->ended_count && used < (int)sizeof text - 24)
            used += snprintf(text + used, 24, " %" PRId64, within->ended_jobs[told++].id);
        sql_announce(within->db, text);
    }
}

motley_status transaction_end(transaction *within, motley_error *error) {
    const pool_counts *counts = &within->counts;
    books_write(within);
    roster_write(within);
    owners_write(within);
    holdings_write(within);
    if (memcmp(counts, &within->stored_counts, sizeof *counts) != 0)
        sql_run(within->db, "set_counts", SQL_INT(counts->job), SQL_INT(counts->posting),
                SQL_INT(counts->entry), SQL_INT(counts->snapshot_entry), SQL_INT(counts->change));
    if (within->writer)
        announce(within);
    const motley_status status = sql_end(within->db, error);
    books_end(within->books, status != MOTLEY_OK);
    roster_end(within->roster, status != MOTLEY_OK);
    return status;
}

void transaction_close(transaction *within) {
    books_close(within->books);
    roster_close(within->roster);
    sql_close(within->db);
    free(within->ended_jobs);
    free(within->owners);
    free(within->holdings);
}
