/* The pool's nodes in the market: who provides each, where, and what it has to list. */
#ifndef DAEMON_STORE_SELLERS_H
#define DAEMON_STORE_SELLERS_H

#include "books.h"
#include "roster.h"

typedef struct seller {
    int64_t id, provider;
    char name[NODE_NAME_SIZE], region[MOTLEY_MARKET_REGION_SIZE];
    int64_t has[MOTLEY_RESOURCE_COUNT];
    uint32_t by_hand; /* a bit for each resource whose listing someone has set */
    bool is_offline, is_worker;
} seller;

/* What the node tells of itself, and the capacities that were set for it. */
void store_get_seller(transaction *within, const pool_node *node, seller *out_seller);

/* It leaves the market, and its buyers get refunds. The second is for all that are no node. */
void store_forget_seller(transaction *within, const pool_node *node);
void store_forget_stray_sellers(transaction *within);

/* From its provider's cash, if the stake is less than that. */
motley_status store_top_up_stake(transaction *within, const seller *node, int64_t stake,
                                 motley_error *error);

/* Tells the market what the node has. Listings that no longer fit are withdrawn. All of a worker,
 * or of a node of the house's, is listed but what was listed by hand; STORE_UNFUNDED if that needs
 * more stake. A market without nodes is no failure. */
motley_status store_offer_seller(transaction *within, const seller *node, motley_error *error);

/* A new provider starts with no listings. */
motley_status store_change_seller(transaction *within, const seller *old, seller *node,
                                  motley_error *error);

void store_note_listed_by_hand(transaction *within, seller *node, uint32_t resource);

/* Also of one that has left. */
bool store_knows_seller(transaction *within, const char *name);

/* As the API gives it. */
json_t *seller_json(transaction *within, const seller *node);

/* The market's messages call a node by its number. This puts its name there. */
void seller_name_in(char *message, size_t size, int64_t id, const char *name);

/* By resource; one that is not listed has no capacity. Their regions are not to be read. */
void store_get_listings(transaction *within, int64_t node,
                        motley_market_listing out_listings[MOTLEY_RESOURCE_COUNT]);

#endif
