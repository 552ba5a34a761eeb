/* How nodes come, stay and go. */
#ifndef DAEMON_STORE_MEMBERS_H
#define DAEMON_STORE_MEMBERS_H

#include "roster.h"

typedef struct joining {
    const char *name, *instance, *secret;
    bool may_rename; /* the name is only its host's, and gets a number if that is taken */
    uint32_t flags;
    int64_t owner;
    json_t *description; /* it has passed traits_read */
} joining;

/* Starts a new epoch, and takes back the jobs of the one before. `warning` is set if the market
 * takes no listing of it. */
motley_status store_join(transaction *within, const joining *asked, const job_rules *rules,
                         pool_node **out_node, motley_error *warning, motley_error *error);

/* After a change of its settings. It fails as that warns. */
motley_status store_describe_node(transaction *within, pool_node *node, json_t *description,
                                  motley_error *error);

motley_status store_find_node(transaction *within, const char *name, pool_node **out_node,
                              motley_error *error);

/* NULL if that epoch is over: the node must drop its jobs and join again. */
pool_node *store_node_in_epoch(transaction *within, int64_t id, int64_t epoch);

/* It writes only when that is due, so that asking costs no flush, and returns whether it was. */
bool store_renew(transaction *within, pool_node *node, const job_rules *rules);

void store_set_taking(transaction *within, pool_node *node, bool takes_work);
void store_set_node_state(transaction *within, pool_node *node, node_state state);

/* Ends its epoch and takes back its jobs; and the second also takes it off the list. */
void store_leave(transaction *within, pool_node *node, const job_rules *rules);
void store_forget_node(transaction *within, pool_node *node, const job_rules *rules);

/* Does those for the nodes whose time is up. Returns when the next lease ends, or 0. */
int64_t store_reap_nodes(transaction *within, const job_rules *rules);

#endif
