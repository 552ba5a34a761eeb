/* The daemon's side of the market. It opens the books, and charges for
 * serving: that use gathers in memory and is paid for once a second, so no request waits for the
 * store. All of this belongs to the loop's thread. */
#ifndef DAEMON_MARKET_BILLING_H
#define DAEMON_MARKET_BILLING_H

#include "daemon/store/store.h"

/* Whether the owner may be served. If not, the second has answered the request with 402. */
bool billing_has_funds(const motleyd *daemon, int64_t owner);
bool billing_admits(const motleyd *daemon, http_request *request, int64_t owner);

/* What was done for one request. Any part may be left 0. */
typedef struct served {
    uint64_t ns;
    double cores;                  /* that were busy for so long */
    const motley_session *session; /* whose last run it was, for the time on other hardware, */
    double share;                  /* and how much of that run */
    int64_t tokens;                /* read and generated */
    int64_t sent_bytes;
} served;

/* It may be called many times for one request, such as once for each token. */
void billing_charge(motleyd *daemon, int64_t owner, const served *use);

/* What an outside endpoint did for one request. The house sells it, at its own price. */
typedef struct outside_use {
    const char *name;
    int64_t tokens, price; /* the latter for a million */
    uint64_t ns;
    double watts;
} outside_use;

void billing_charge_outside(motleyd *daemon, int64_t owner, const outside_use *use);

/* Tells what the owner can spend once all such charges so far are paid: INT64_MAX if the house
 * pays. `failure` is NULL if all went well. */
typedef void funds_listener(void *context, int64_t funds, const motley_error *failure);
void billing_ask_funds(motleyd *daemon, int64_t owner, funds_listener *tell, void *context);

/* A worker has no store, so it hands what it has served to a coordinator. The first gives NULL if
 * there is nothing; the second is for the store's thread. */
json_t *billing_take_served(motleyd *daemon);
void billing_pay_for_served(transaction *within, int64_t node, const json_t *given);

/* A request was passed on, which another node may yet charge for. */
void billing_note_forwarded(motleyd *daemon);

/* For the node and the scheduler */

/* The market's number for this node. */
void billing_set_node(motleyd *daemon, int64_t node);

/* Any thread may call it. */
const struct meters *billing_meters(const motleyd *daemon);

/* Jobs are running, so energy above rest is theirs. */
void billing_note_work(motleyd *daemon);

extern const motleyd_part billing_part;

#endif
