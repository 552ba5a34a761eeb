#include "sellers.h"

#include "funds.h"
#include "internal.h"
#include "records.h"

static void forget(transaction *within, int64_t id) {
    (void)books_call(within,
                     &MARKET_COMMAND(NODE, .node = (uint64_t)id, .flags = MOTLEY_MARKET_OPERATOR),
                     NULL, NULL, NULL);
}

void store_forget_stray_sellers(transaction *within) {
    for (sql_rows *row = within->books ? sql_query(within->db, "sellers", SQL_NONE) : NULL; row;
         row = sql_next(row))
        if (!roster_node(within, sql_int(row, "id")))
            forget(within, sql_int(row, "id"));
}

void store_get_seller(transaction *within, const pool_node *node, seller *out_seller) {
    sql_rows *row = sql_query(within->db, "seller", SQL_INT(node->id));
    *out_seller = (seller){.id = node->id,
                           .provider = sql_int(row, "provider"),
                           .by_hand = (uint32_t)sql_int(row, "by_hand"),
                           .is_offline = !node->lease_until_us,
                           .is_worker = !(node->flags & NODE_COORDINATES)};
    capacity_of_node(&node->traits.has, out_seller->has);
    out_seller->has[MOTLEY_RESOURCE_EGRESS] = sql_int(row, "egress");
    out_seller->has[MOTLEY_RESOURCE_TOKENS] = sql_int(row, "tokens");
    if (!row)
        return;
    (void)snprintf(out_seller->name, sizeof out_seller->name, "%s", sql_text(row, "name"));
    (void)snprintf(out_seller->region, sizeof out_seller->region, "%s", sql_text(row, "region"));
}

static void save(transaction *within, const seller *node) {
    sql_run(within->db, "set_seller", SQL_INT(node->id), SQL_INT(node->provider),
            SQL_TEXT(node->region), SQL_INT(node->has[MOTLEY_RESOURCE_EGRESS]),
            SQL_INT(node->has[MOTLEY_RESOURCE_TOKENS]), SQL_INT(node->by_hand));
    pool_node *member = roster_node(within, node->id);
    if (!member)
        return;
    member->provider = node->provider;
    memcpy(member->region, node->region, sizeof member->region);
    roster_note_change(within, member, false);
}

/* The next to have a stranger's name is nothing to it. */
void store_forget_seller(transaction *within, const pool_node *node) {
    if (within->books)
        forget(within, node->id);
    if (!(node->flags & NODE_IS_TRUSTED))
        save(within, &(seller){.id = node->id});
}

motley_status store_top_up_stake(transaction *within, const seller *node, int64_t stake,
                                 motley_error *error) {
    const int64_t lacking = stake && node->provider != MOTLEY_MARKET_HOUSE
                                ? stake - store_get_account(within, node->provider).stake
                                : 0;
    return lacking > 0 ? books_call(within,
                                    &MARKET_COMMAND(STAKE, .owner = (uint64_t)node->provider,
                                                    .amount = lacking),
                                    NULL, NULL, error)
                       : MOTLEY_OK;
}

static void note_listing(void *listings, const motley_market_event *event) {
    if (event->kind == MOTLEY_EVENT_LISTING && event->listing.resource < MOTLEY_RESOURCE_COUNT)
        ((motley_market_listing *)listings)[event->listing.resource] = event->listing;
}

void store_get_listings(transaction *within, int64_t node,
                        motley_market_listing out_listings[MOTLEY_RESOURCE_COUNT]) {
    memset(out_listings, 0, MOTLEY_RESOURCE_COUNT * sizeof *out_listings);
    (void)books_call(within, &MARKET_QUERY(LISTINGS, .node = (uint64_t)node), note_listing,
                     out_listings, NULL);
}

/* With no more than the node has. */
static motley_status list(transaction *within, const seller *node,
                          const motley_market_listing *terms, motley_error *error) {
    const int64_t has = node->has[terms->resource];
    return books_call(within,
                      &MARKET_COMMAND(LIST, .node = (uint64_t)node->id, .resource = terms->resource,
                                      .quantity = terms->capacity < has ? terms->capacity : has,
                                      .price = terms->hardware_price, .watts = terms->watts,
                                      .until_ms = terms->until_ms, .flags = MOTLEY_MARKET_OPERATOR),
                      NULL, NULL, error);
}

/* The market withdraws the listings of a node that shrinks or moves. They are made again, or no job
 * would start until someone noticed. */
static motley_status describe(transaction *within, const seller *node, motley_error *error) {
    motley_market_listing before[MOTLEY_RESOURCE_COUNT], after[MOTLEY_RESOURCE_COUNT];
    motley_market_command command = MARKET_COMMAND(
        NODE, .owner = (uint64_t)node->provider, .node = (uint64_t)node->id,
        .flags = MOTLEY_MARKET_OPERATOR | (node->is_offline ? MOTLEY_MARKET_OFFLINE : 0));
    memcpy(command.region, node->region, sizeof command.region);
    memcpy(command.values, node->has, sizeof node->has);
    store_get_listings(within, node->id, before);
    const motley_status status = books_call(within, &command, NULL, NULL, error);
    if (status != MOTLEY_OK) /* a node that has nothing is one that the market does not know */
        return node->has[MOTLEY_RESOURCE_CORE] || status != MOTLEY_USAGE ? status : MOTLEY_OK;
    store_get_listings(within, node->id, after);
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++)
        if (before[resource].capacity && !after[resource].capacity)
            (void)list(within, node, &before[resource], NULL);
    return MOTLEY_OK;
}

motley_status store_offer_seller(transaction *within, const seller *node, motley_error *error) {
    motley_status status = within->books ? describe(within, node, error) : MOTLEY_UNSUPPORTED;
    if (status != MOTLEY_OK || node->is_offline ||
        (node->provider != MOTLEY_MARKET_HOUSE && !node->is_worker))
        return status == MOTLEY_UNSUPPORTED ? MOTLEY_OK : status;
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++) {
        const motley_market_listing all = {.resource = resource, .capacity = node->has[resource]};
        if (all.capacity && !(node->by_hand >> resource & 1) &&
            list(within, node, &all, error) == MOTLEY_LIMIT && node->is_worker)
            status = STORE_UNFUNDED;
    }
    return status;
}

motley_status store_change_seller(transaction *within, const seller *old, seller *node,
                                  motley_error *error) {
    MOTLEY_TRY(describe(within, node, error)); /* if the market refuses, it does so here */
    if (node->provider != old->provider) {
        forget(within, node->id);
        node->by_hand = 0;
    }
    save(within, node);
    return store_offer_seller(within, node, error);
}

void store_note_listed_by_hand(transaction *within, seller *node, uint32_t resource) {
    node->by_hand |= UINT32_C(1) << resource;
    save(within, node);
}

bool store_knows_seller(transaction *within, const char *name) {
    return sql_query(within->db, "seller_named", SQL_TEXT(name));
}

json_t *seller_json(transaction *within, const seller *node) {
    json_t *has = json_object();
    for (uint32_t resource = 0; resource < MOTLEY_RESOURCE_COUNT; resource++)
        if (node->has[resource])
            (void)json_object_set_new(has, motley_resource_name(resource),
                                      amount_json(node->has[resource]));
    return json_pack("{s:s,s:o,s:s,s:o}", "name", node->name, "provider",
                     owner_json(within, node->provider), "region", node->region, "has", has);
}

void seller_name_in(char *message, size_t size, int64_t id, const char *name) {
    char numbered[32], rest[sizeof(motley_error)];
    const int length = snprintf(numbered, sizeof numbered, "node %lld ", (long long)id);
    char *at = strstr(message, numbered);
    if (!at)
        return;
    (void)snprintf(rest, sizeof rest, "%s", at + length);
    (void)snprintf(at, size - (size_t)(at - message), "the node \"%s\" %s", name, rest);
}
