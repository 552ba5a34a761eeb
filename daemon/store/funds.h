/* Who pays, and a job's money from its escrow to its refund. Each step is in the transaction of the
 * change to the job that goes with it. A store without books takes none of them. */
#ifndef DAEMON_STORE_FUNDS_H
#define DAEMON_STORE_FUNDS_H

#include "leases.h"
#include "usage.h"

/* Starts the reason of a job that the market has put off. */
#define MARKET_DELAY "the market says it is "

/* And that of one which no node of the pool can run. */
#define NODE_DELAY "it waits for a node that can run it: "

#define NO_FUNDS "the owner's account has no funds; `motley market deposit` or `allow` adds some"

/* Its reputation and record are 0 in a market that keeps none. */
motley_market_owner store_get_account(transaction *within, int64_t owner);

/* Its allowance, and the cash that no bid holds. */
int64_t store_spendable(transaction *within, int64_t owner);

/* From now on the owner pays for its use; and whether it does. */
void store_bill_owner(transaction *within, int64_t owner);
bool store_is_billed(transaction *within, int64_t owner);

/* Whether the house pays for the owner's use outside a budget. */
bool store_is_sponsored(transaction *within, int64_t owner);

/* Call `visit` for each owner, by name; and for each that has had funds. */
void store_visit_owners(transaction *within, void (*visit)(void *, int64_t owner), void *context);
void store_visit_payers(transaction *within, void (*visit)(void *, int64_t owner, bool has_funds),
                        void *context);

/* Before a job is added: its budget goes into escrow, or it is refused with STORE_UNFUNDED. */
motley_status funds_admit(transaction *within, int64_t owner, int64_t budget, motley_error *error);

/* Its state is 0 if it is not open. */
motley_market_escrow funds_find_escrow(transaction *within, const stored_job *job);

/* For a run that had bought nothing, and turns out to be the one to pay. False if the market
 * refuses, and then the run is free. It sets the lease's price. */
bool funds_buy_late(transaction *within, const stored_job *job, lease *ended);

/* Opens the job in the market, unless it is open. */
motley_status funds_open(transaction *within, const stored_job *job,
                         motley_market_escrow *out_escrow, motley_error *error);

/* Pays for what an attempt has used. Returns why the job must stop, or NULL; `out_escrow` may be
 * NULL. An attempt that `is_over` may have spent all that it had, but no more. */
const char *funds_meter(transaction *within, const stored_job *job, const use_list *used,
                        bool is_over, motley_market_escrow *out_escrow);

/* Gives up the job's capacity; and the second, its escrow too. `outcome` is for the record of its
 * provider: MOTLEY_MARKET_COMPLETED, MOTLEY_MARKET_FAULT or 0. */
void funds_release(transaction *within, const stored_job *job, uint32_t outcome);
void funds_settle(transaction *within, const stored_job *job, uint32_t outcome);

/* A job that has bought may wait for those that it outbid. Its capacity must not hold up a job that
 * then goes before it, so the second takes that from all such jobs, and tells if there were any. */
void funds_note_waiting(transaction *within, const stored_job *job, bool waits);
bool funds_release_waiting(transaction *within);

/* The first owner needs no funds: if they fall short, the house takes over a job without a budget.
 * False for any other job. */
bool funds_sponsor(transaction *within, const stored_job *job);

/* The latest that a job may start for the sake of a lower price, or 0 if it should not wait. */
int64_t store_latest_start_us(transaction *within, const stored_job *job);

/* True only the first time. */
bool store_claim_auction(transaction *within, const stored_job *job);

/* Has the jobs that the market put off ask it again, and those that no node suited look again. */
void store_wake_buyers(transaction *within);

#endif
