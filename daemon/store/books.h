/* The market, as a part of the store. Only writes may use it, and they do so on the store's thread.
 * A command and its postings commit with the rest of their transaction. If that is undone, the
 * market is built again from what the disk has. Each coordinator has a copy, which follows the
 * journal. */
#ifndef DAEMON_STORE_BOOKS_H
#define DAEMON_STORE_BOOKS_H

#include "lib/market/market.h"
#include "store.h"

#define ANY_OWNER (-1)

#define MARKET_COMMAND(KIND, ...)                                                                  \
    ((motley_market_command)MOTLEY_INIT(motley_market_command, .kind = MOTLEY_MARKET_##KIND,       \
                                        __VA_ARGS__))
#define MARKET_QUERY(KIND, ...)                                                                    \
    ((motley_market_command)MOTLEY_INIT(motley_market_command, .kind = MOTLEY_QUERY_##KIND,        \
                                        __VA_ARGS__))

/* Recovers the market, and hands it to the plugin and the rules of today's settings. */
motley_status books_open(transaction *within, const motley_runtime *runtime, motley_error *error);

typedef void (*books_hear)(void *context, const motley_market_event *event);

/* A command or a query, at the transaction's time and after what has fallen due. One for a job has
 * that job's owner. `hear` may be NULL, and so may `error`. */
motley_status books_call(transaction *within, motley_market_command *command, books_hear hear,
                         void *context, motley_error *error);

/* The same, where the caller wants the last event of one kind, without its texts. `out_event->kind`
 * is 0 if there was none. */
motley_status books_call_for(transaction *within, motley_market_command *command, uint32_t kind,
                             motley_market_event *out_event, motley_error *error);

/* Does what has fallen due. Returns when more will, or 0. */
int64_t books_tick(transaction *within);

/* Has this transaction end with a snapshot, so that no journal is left to replay. */
void books_compact(transaction *within);

const char *books_market_name(const transaction *within);

/* Whether an owner that never had funds is refused, rather than sponsored. */
void books_require_funds(transaction *within, bool is_required);
bool books_are_funds_required(const transaction *within);

#endif
