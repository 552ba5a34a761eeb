#include "funds.h"

#include "daemon/caller.h"
#include "internal.h"

#define JOB_COMMAND(KIND, of, ...)                                                                 \
    MARKET_COMMAND(KIND, .owner = (uint64_t)(of)->owner, .job = (uint64_t)(of)->id, __VA_ARGS__)

/* Owners */

static void add_balance(void *context, const motley_market_event *event) {
    motley_market_owner *account = context;
    const motley_market_balance *told = &event->balance;
    if (event->kind != MOTLEY_EVENT_BALANCE)
        return;
    account->held += told->held;
    account->cash += told->kind == MOTLEY_ACCOUNT_CASH ? told->amount : 0;
    account->allowance += told->kind == MOTLEY_ACCOUNT_ALLOWANCE ? told->amount : 0;
    account->escrowed += told->kind == MOTLEY_ACCOUNT_ESCROW ? told->amount : 0;
}

motley_market_owner store_get_account(transaction *within, int64_t owner) {
    motley_market_event told;
    motley_market_command query = MARKET_QUERY(OWNERS, .owner = (uint64_t)owner);
    if (books_call_for(within, &query, MOTLEY_EVENT_OWNER, &told, NULL) == MOTLEY_UNSUPPORTED) {
        query.kind = MOTLEY_QUERY_ACCOUNTS;
        (void)books_call(within, &query, add_balance, &told.owner, NULL);
    }
    told.owner.owner = (uint64_t)owner;
    return told.owner;
}

int64_t store_spendable(transaction *within, int64_t owner) {
    const motley_market_owner account = store_get_account(within, owner);
    return account.allowance + account.cash - account.held;
}

void store_bill_owner(transaction *within, int64_t owner) {
    sql_run(within->db, "bill_owner", SQL_INT(owner));
    transaction_announce(within, NOTICE_FUNDS);
}

bool store_is_billed(transaction *within, int64_t owner) {
    return sql_int(sql_query(within->db, "payer", SQL_INT(owner)), "is_billed");
}

bool store_is_sponsored(transaction *within, int64_t owner) {
    if (owner == FIRST_OWNER_ID)
        return !store_spendable(within, owner);
    return !books_are_funds_required(within) && !store_is_billed(within, owner);
}

void store_visit_owners(transaction *within, void (*visit)(void *, int64_t owner), void *context) {
    for (sql_rows *row = sql_query(within->db, "owners", SQL_INT(0)); row; row = sql_next(row))
        visit(context, sql_int(row, "id"));
}

void store_visit_payers(transaction *within, void (*visit)(void *, int64_t owner, bool has_funds),
                        void *context) {
    for (sql_rows *row = sql_query(within->db, "billed_owners", SQL_NONE); row; row = sql_next(row))
        visit(context, sql_int(row, "id"), store_spendable(within, sql_int(row, "id")) > 0);
}

/* Escrow */

static bool is_beyond_first_owner(transaction *within, int64_t owner, int64_t budget) {
    return owner == FIRST_OWNER_ID && store_spendable(within, owner) < budget;
}

static motley_status open_escrow(transaction *within, int64_t job, int64_t owner, int64_t budget,
                                 bool is_sponsored, motley_market_event *out_escrow,
                                 motley_error *error) {
    motley_status status = books_call_for(
        within,
        &MARKET_COMMAND(ESCROW, .owner = (uint64_t)owner, .job = (uint64_t)job, .amount = budget,
                        .flags = is_sponsored ? MOTLEY_MARKET_SPONSORED : 0),
        MOTLEY_EVENT_ESCROW, out_escrow, error);
    return status == MOTLEY_LIMIT ? (error->status = STORE_UNFUNDED) : status;
}

/* A job without a budget is opened only when it starts, so a long queue costs the market nothing.
 */
motley_status funds_admit(transaction *within, int64_t owner, int64_t budget, motley_error *error) {
    motley_market_event unused;
    if (!within->books)
        return MOTLEY_OK;
    if (budget)
        return open_escrow(within, within->counts.job + 1, owner, budget,
                           is_beyond_first_owner(within, owner, budget), &unused, error);
    if (owner == FIRST_OWNER_ID || store_is_sponsored(within, owner) ||
        store_spendable(within, owner))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, STORE_UNFUNDED, NO_FUNDS);
}

motley_market_escrow funds_find_escrow(transaction *within, const stored_job *job) {
    motley_market_event told;
    (void)books_call_for(
        within, &MARKET_QUERY(JOBS, .owner = (uint64_t)job->owner, .job = (uint64_t)job->id),
        MOTLEY_EVENT_ESCROW, &told, NULL);
    return told.escrow;
}

motley_status funds_open(transaction *within, const stored_job *job,
                         motley_market_escrow *out_escrow, motley_error *error) {
    *out_escrow = funds_find_escrow(within, job);
    if (out_escrow->state)
        return MOTLEY_OK;
    motley_market_event told;
    /* One with a budget was taken before the store had books, when nobody could have funds. */
    const bool is_sponsored = store_is_sponsored(within, job->owner) ||
                              is_beyond_first_owner(within, job->owner, job->spec.budget);
    MOTLEY_TRY(
        open_escrow(within, job->id, job->owner, job->spec.budget, is_sponsored, &told, error));
    *out_escrow = told.escrow;
    return MOTLEY_OK;
}

const char *funds_meter(transaction *within, const stored_job *job, const use_list *used,
                        bool is_over, motley_market_escrow *out_escrow) {
    motley_market_escrow escrow = {.stop_ms = MOTLEY_MARKET_NEVER};
    if (!within->books)
        return NULL;
    use_list all = *used;
    all.copies = job->spec.ranks;
    const int64_t unpaid =
        store_pay_for(within, &JOB_COMMAND(METER, job, .flags = 0), job->generation, &all, &escrow);
    if (out_escrow)
        *out_escrow = escrow;
    if (!unpaid && (is_over || !escrow.exhausted))
        return NULL;
    return job->spec.budget               ? stop_order_of(STOP_BUDGET).reason
           : job->owner != FIRST_OWNER_ID ? stop_order_of(STOP_FUNDS).reason
                                          : NULL;
}

void funds_release(transaction *within, const stored_job *job, uint32_t outcome) {
    if (within->books && funds_find_escrow(within, job).state > MOTLEY_ESCROW_WAITING)
        (void)books_call(within, &JOB_COMMAND(RELEASE, job, .flags = outcome), NULL, NULL, NULL);
}

void funds_settle(transaction *within, const stored_job *job, uint32_t outcome) {
    if (within->books) /* one that was never opened is refused */
        (void)books_call(within, &JOB_COMMAND(SETTLE, job, .flags = outcome), NULL, NULL, NULL);
}

bool funds_buy_late(transaction *within, const stored_job *job, lease *ended) {
    motley_market_event told;
    motley_market_command wants = JOB_COMMAND(BUY, job, .node = (uint64_t)ended->node->id,
                                              .price = job->spec.needs.max_price);
    capacity_of_grant(&ended->node->traits.has, &ended->held, wants.values);
    if (!within->books)
        return false;
    funds_release(within, job, 0);
    motley_status status = books_call_for(within, &wants, MOTLEY_EVENT_OFFER, &told, NULL);
    if (status == MOTLEY_PENDING && funds_release_waiting(within)) /* for this very run to stop */
        status = books_call_for(within, &wants, MOTLEY_EVENT_OFFER, &told, NULL);
    ended->hourly = told.offer.hourly;
    return status == MOTLEY_OK;
}

bool funds_sponsor(transaction *within, const stored_job *job) {
    if (job->owner != FIRST_OWNER_ID || job->spec.budget)
        return false;
    funds_settle(within, job, 0);
    return books_call(within, &JOB_COMMAND(ESCROW, job, .flags = MOTLEY_MARKET_SPONSORED), NULL,
                      NULL, NULL) == MOTLEY_OK;
}

/* Waiting */

void funds_note_waiting(transaction *within, const stored_job *job, bool waits) {
    sql_run(within->db, waits ? "add_waiting_buyer" : "remove_waiting_buyer", SQL_INT(job->id));
}

bool funds_release_waiting(transaction *within) {
    bool were_any = false;
    for (sql_rows *row; (row = sql_query(within->db, "waiting_buyer", SQL_NONE)); were_any = true) {
        const stored_job job = {.id = sql_int(row, "job"), .owner = sql_int(row, "owner")};
        const char *state = sql_text(row, "state");
        if (state && strcmp(state, job_state_names[JOB_QUEUED]) == 0)
            funds_release(within, &job, 0);
        funds_note_waiting(within, &job, false);
    }
    return were_any;
}

/* A job that does not say how long it takes keeps half of its time for that. */
int64_t store_latest_start_us(transaction *within, const stored_job *job) {
    if (!job->deadline_us || job->spec.priority > MOTLEY_PRIORITY_NORMAL)
        return 0;
    sql_rows *row = sql_query(within->db, "job_times", SQL_INT(job->id));
    const int64_t created_us = sql_int(row, "created_us"), expires_us = sql_int(row, "expires_us");
    const int64_t until_us = job->spec.needs.duration_us
                                 ? job->deadline_us
                                 : created_us + (job->deadline_us - created_us) / 2;
    return expires_us && expires_us < until_us ? expires_us : until_us;
}

bool store_claim_auction(transaction *within, const stored_job *job) {
    return sql_count(within->db, "mark_auctioned", SQL_INT(job->id));
}

void store_wake_buyers(transaction *within) {
    sql_run(within->db, "wake_buyers", SQL_TEXT(MARKET_DELAY));
    sql_run(within->db, "wake_buyers", SQL_TEXT(NODE_DELAY));
}
