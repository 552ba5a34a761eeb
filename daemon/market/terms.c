#include "daemon/store/members.h"
#include "daemon/store/owners.h"
#include "internal.h"

#define LATEST_US INT64_C(253402300800000000) /* the end of the year 9999 */

bool is_administrator(const market_request *call) {
    return !caller_scope(call->asked.request);
}

motley_status read_owner(const market_request *call, transaction *within, const char *key,
                         int64_t *out_owner, motley_error *error) {
    const char *name = NULL;
    MOTLEY_TRY(field_text(call->asked.body, key, OWNER_SIZE - 1, &name, error));
    if (!name)
        return MOTLEY_OK;
    if (!is_administrator(call) && strcmp(name, caller_of(call->asked.request)->owner) != 0)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN, "only an administrator names another owner");
    owner_record found = {.id = MOTLEY_MARKET_HOUSE};
    /* An owner from before the market may have the house's name. */
    if (!is_administrator(call) || strcmp(name, HOUSE_NAME) != 0)
        MOTLEY_TRY(store_find_owner(within, name, &found, error));
    *out_owner = found.id;
    return MOTLEY_OK;
}

motley_status read_resource(const market_request *call, uint32_t *out_resource,
                            motley_error *error) {
    const char *name = NULL;
    MOTLEY_TRY(field_text(call->asked.body, "resource", 100, &name, error));
    return name ? market_resource_parse(name, out_resource, error) : MOTLEY_OK;
}

motley_status read_region(const market_request *call, char region[MOTLEY_MARKET_REGION_SIZE],
                          motley_error *error) {
    const char *name = NULL;
    MOTLEY_TRY(field_text(call->asked.body, "region", MOTLEY_MARKET_REGION_SIZE - 1, &name, error));
    if (name)
        memcpy(memset(region, 0, MOTLEY_MARKET_REGION_SIZE), name, strlen(name) + 1);
    return MOTLEY_OK;
}

motley_status find_seller(const market_request *call, transaction *within, const char *name,
                          int64_t provider, seller *out_seller, motley_error *error) {
    pool_node *found = roster_node(within, call->node);
    if (name || !found)
        MOTLEY_TRY(store_find_node(within, name ? name : "", &found, error));
    FOR_EACH_NODE (node, within) {
        if (name || (found->provider == provider && found->traits.has.cores))
            break;
        found = node->provider == provider && node->traits.has.cores ? node : found;
    }
    store_get_seller(within, found, out_seller);
    return MOTLEY_OK;
}

static motley_status read_moment(const json_t *fields, const char *key, int64_t *out_us,
                                 motley_error *error) {
    const char *text = json_string_value(json_object_get(fields, key));
    char midnight[32];
    if (!text)
        return MOTLEY_OK;
    (void)snprintf(midnight, sizeof midnight, "%.11sT00:00:00Z", text);
    if (!text_to_time(text, out_us) && !text_to_time(midnight, out_us))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"%s\" takes a day such as 2030-01-31 or a time such as "
                           "2030-01-31T09:30:00Z, not \"%.100s\"",
                           key, text);
    return MOTLEY_OK;
}

motley_status read_span(const market_request *call, int64_t *out_from_us, int64_t *out_to_us,
                        motley_error *error) {
    *out_from_us = 0;
    *out_to_us = LATEST_US;
    MOTLEY_TRY(read_moment(call->asked.body, "from", out_from_us, error));
    MOTLEY_TRY(read_moment(call->asked.body, "to", out_to_us, error));
    return *out_from_us < *out_to_us
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_INVALID, "\"from\" must be before \"to\"");
}

motley_status find_record(const market_request *call, transaction *within, uint32_t kind,
                          bool is_private, json_t **out_record, motley_error *error) {
    const char *text = http_parameter(call->asked.request, "id");
    const char *noun = kind == MOTLEY_EVENT_ORDER ? "order" : "auction";
    int64_t id, owner;
    if (!parse_id(text, &id) || !(*out_record = store_get_record(within, kind, id, &owner)))
        return MOTLEY_FAIL(error, STORE_ABSENT, "there is no %s \"%.100s\"", noun, text);
    if (is_private && !is_administrator(call) && owner != caller_of(call->asked.request)->owner_id)
        return MOTLEY_FAIL(error, STORE_FORBIDDEN, "%s %s is another owner's", noun, text);
    return MOTLEY_OK;
}

json_t *describe_account(transaction *within, int64_t owner) {
    const motley_market_event told = {.kind = MOTLEY_EVENT_OWNER,
                                      .owner = store_get_account(within, owner)};
    json_t *account = transaction_need(within, event_json(within, &told));
    (void)json_object_set_new(account, "sponsored",
                              json_boolean(owner && store_is_sponsored(within, owner)));
    return account;
}
