/* Holds the market's balances against the sum of all postings, and escrow against the jobs. */
#include "internal.h"
#include "ledger.h"
#include "records.h"

#include <search.h>
#include <stdlib.h>

enum { MAX_PROBLEMS = 100, PAGE_ROWS = 10000 };

typedef struct account {
    uint32_t kind;
    int64_t id;
    int64_t stated; /* by the market */
    __int128 posted;
} account;

typedef struct inspection {
    transaction *within;
    audit *check;
    __int128 sum, job_escrow;
} inspection;

__attribute__((format(printf, 2, 3))) static void report(const inspection *doing,
                                                         const char *format, ...) {
    if (json_array_size(doing->check->problems) >= MAX_PROBLEMS)
        return;
    va_list arguments;
    va_start(arguments, format);
    transaction_append(doing->within, doing->check->problems, json_vsprintf(format, arguments));
    va_end(arguments);
}

static int by_account(const void *left, const void *right) {
    const account *a = left, *b = right;
    return a->kind != b->kind ? (a->kind > b->kind) - (a->kind < b->kind)
                              : (a->id > b->id) - (a->id < b->id);
}

/* NULL when memory is out. */
static account *account_of(const inspection *doing, uint32_t kind, int64_t id) {
    const account key = {.kind = kind, .id = id};
    account **found = tfind(&key, &doing->check->accounts, by_account);
    if (found)
        return *found;
    account *added = transaction_copy(doing->within, &key, sizeof key);
    if (added && tsearch(added, &doing->check->accounts, by_account))
        return added;
    free(added);
    transaction_lacks_memory(doing->within);
    return NULL;
}

static void take_balance(void *context, const motley_market_event *event) {
    inspection *doing = context;
    const motley_market_balance *told = &event->balance;
    account *found = event->kind == MOTLEY_EVENT_BALANCE
                         ? account_of(doing, told->kind, (int64_t)told->id)
                         : NULL;
    if (!found)
        return;
    found->stated = told->amount;
    doing->sum += told->amount;
    if (told->kind < COUNT_OF(doing->check->totals))
        doing->check->totals[told->kind] += told->amount;
    if (told->held < 0 || (told->held && told->held > told->amount))
        report(doing, "bids hold %s of the %s %lld, which has %s", amount_print(told->held).text,
               account_kind_name(told->kind), (long long)told->id, amount_print(told->amount).text);
}

static void check_job(void *context, const motley_market_event *event) {
    inspection *doing = context;
    const motley_market_escrow *open = &event->escrow;
    if (event->kind != MOTLEY_EVENT_ESCROW)
        return;
    doing->check->open_jobs++;
    doing->job_escrow += open->escrowed;
    sql_rows *row = sql_query(doing->within->db, "job_times", SQL_INT(open->job));
    if (!row || !sql_is_null(row, "ended_us"))
        report(doing, "job %lld has ended, but its escrow of %s is open", (long long)open->job,
               amount_print(open->escrowed).text);
    if (open->escrowed != (open->budget ? open->budget - open->spent : 0))
        report(doing, "job %lld has an escrow of %s, which is not its budget less what it spent",
               (long long)open->job, amount_print(open->escrowed).text);
}

void audit_begin(transaction *within, audit *check) {
    inspection doing = {.within = within, .check = check};
    check->problems = transaction_need(within, json_array());
    if (books_call(within, &MARKET_QUERY(ACCOUNTS, .flags = MOTLEY_MARKET_OPERATOR), take_balance,
                   &doing, NULL) != MOTLEY_OK ||
        books_call(within, &MARKET_QUERY(JOBS, .flags = MOTLEY_MARKET_OPERATOR), check_job, &doing,
                   NULL) != MOTLEY_OK)
        report(&doing, "the market does not tell its accounts or its jobs");
    if (doing.sum)
        report(&doing, "the market's balances add up to %s, and not to 0",
               amount_print((int64_t)doing.sum).text);
    if (doing.job_escrow != check->totals[MOTLEY_ACCOUNT_ESCROW])
        report(&doing, "open jobs have %s in escrow, but the accounts have %s",
               amount_print((int64_t)doing.job_escrow).text,
               amount_print(check->totals[MOTLEY_ACCOUNT_ESCROW]).text);
    check->last_posting = within->counts.posting;
}

/* An account that comes back to nothing is dropped, so memory does not grow with the ledger. */
static void enter(const inspection *doing, sql_rows *row, const char *kind, const char *id,
                  __int128 amount) {
    account *found = account_of(doing, (uint32_t)sql_int(row, kind), sql_int(row, id));
    if (!found)
        return;
    found->posted += amount;
    if (amount < 0 && found->posted < 0 && found->kind >= MOTLEY_ACCOUNT_CASH)
        report(doing, "posting %lld overdraws the %s %lld", (long long)sql_int(row, "id"),
               account_kind_name(found->kind), (long long)found->id);
    if (found->posted || found->stated)
        return;
    (void)tdelete(found, &doing->check->accounts, by_account);
    free(found);
}

static void compare(const void *node, VISIT visit, void *doing) {
    const account *found = *(account *const *)node;
    if ((visit == postorder || visit == leaf) && found->posted != found->stated)
        report(doing, "the %s %lld has %s, but its postings come to %s",
               account_kind_name(found->kind), (long long)found->id,
               amount_print(found->stated).text, amount_print((int64_t)found->posted).text);
}

json_t *audit_finish(transaction *within, audit *check) {
    inspection doing = {.within = within, .check = check};
    json_int_t count = 0;
    /* A server sends all rows of a query at once. */
    for (int64_t after = 0, last; after < check->last_posting; after = last) {
        last = after + PAGE_ROWS < check->last_posting ? after + PAGE_ROWS : check->last_posting;
        for (sql_rows *row =
                 sql_query(within->db, "postings_between", SQL_INT(after), SQL_INT(last));
             row; row = sql_next(row), count++) {
            enter(&doing, row, "from_kind", "from_id", -(__int128)sql_int(row, "amount"));
            enter(&doing, row, "to_kind", "to_id", sql_int(row, "amount"));
        }
    }
    if (count != check->last_posting)
        report(&doing, "%lld postings are missing", (long long)(check->last_posting - count));
    twalk_r(check->accounts, compare, &doing);
    const int64_t *totals = check->totals;
    return json_pack("{s:b,s:o,s:o,s:o,s:o,s:o,s:o,s:I,s:I,s:O}", "balanced",
                     !json_array_size(check->problems), "deposited",
                     amount_json(-totals[MOTLEY_ACCOUNT_OUTSIDE]), "granted",
                     amount_json(-totals[MOTLEY_ACCOUNT_GRANTS]), "cash",
                     amount_json(totals[MOTLEY_ACCOUNT_CASH]), "allowances",
                     amount_json(totals[MOTLEY_ACCOUNT_ALLOWANCE]), "staked",
                     amount_json(totals[MOTLEY_ACCOUNT_STAKE]), "escrowed",
                     amount_json(totals[MOTLEY_ACCOUNT_ESCROW]), "open_jobs",
                     (json_int_t)check->open_jobs, "postings", count, "problems", check->problems);
}

void audit_free(audit *check) {
    tdestroy(check->accounts, free);
    json_decref(check->problems);
}
