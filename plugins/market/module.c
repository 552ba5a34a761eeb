#include "module.h"

#include "machine.h"
#include "pricing.h"
#include "support/tariff.h"

typedef struct rule_list {
    uint32_t count;
    command rules[];
} rule_list;

static const command *rule(void *instance, uint32_t index) {
    const rule_list *list = instance;
    return index < list->count ? &list->rules[index] : NULL;
}

static const motley_market market_table = MOTLEY_INIT(
    motley_market, .open = machine_open, .close = machine_close, .apply = machine_apply,
    .query = machine_query, .snapshot = machine_snapshot, .due_ms = machine_due_ms, .rule = rule);

const motley_interface market_interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_MARKET_INTERFACE, .table = &market_table);

static motley_status read_amount(const motley_host *host, const char *key, int64_t *out_amount,
                                 motley_error *error) {
    return amount_parse(host->setting_text(host, key, 0), key, out_amount, error);
}

static motley_status read_prices(const motley_host *host, command *rules, motley_error *error) {
    for (uint32_t resource = 0; resource < RESOURCES; resource++)
        MOTLEY_TRY(
            read_amount(host, motley_resource_name(resource), &rules->values[resource], error));
    MOTLEY_TRY(read_amount(host, "fee", &rules->price, error));
    if (rules->price > ONE)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "fee is a share from 0 to 1, not %s; 2%% is 0.02",
                           TEXT(rules->price));
    return read_amount(host, "min_stake", &rules->amount, error);
}

/* "REGION: TARIFF", or only the tariff for nodes that name no region. */
static motley_status read_tariff(const char *text, rule_list *list, motley_error *error) {
    command *added = &list->rules[list->count++];
    *added = (command)MOTLEY_INIT(command, .kind = MOTLEY_MARKET_TARIFF);
    text += strspn(text, " \t");
    const char *colon = strchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    memcpy(added->region, text, length < sizeof added->region ? length : sizeof added->region);
    if (!is_region_name(added->region))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "tariffs: \"%.60s\" does not start with a region's name and a colon, as "
                           "in \"eu-north: 0.08 7=0.21 22=0.08\"",
                           text);
    for (const command *earlier = list->rules + 1; earlier < added; earlier++)
        if (strcmp(earlier->region, added->region) == 0)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "tariffs: the region \"%s\" has two",
                               added->region);
    motley_error cause = MOTLEY_ERROR_INIT;
    if (tariff_parse(colon ? colon + 1 : text, added->values, &cause) != MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "tariffs: in \"%.60s\", %s", text, cause.message);
    return MOTLEY_OK;
}

motley_status market_create(const motley_host *host, const char *name, uint32_t flags,
                            void **out_instance, motley_error *error) {
    uint32_t tariff_count = 0;
    while (!(flags & MOTLEY_MARKET_FIXED) && host->setting_text(host, "tariffs", tariff_count))
        tariff_count++;
    rule_list *list = malloc(sizeof *list + (1 + (size_t)tariff_count) * sizeof *list->rules);
    if (!list)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    list->count = 1;
    list->rules[0] = (command)MOTLEY_INIT(command, .kind = MOTLEY_MARKET_RULES, .flags = flags);
    motley_error cause = MOTLEY_ERROR_INIT;
    motley_status status = read_prices(host, &list->rules[0], &cause);
    for (uint32_t i = 0; status == MOTLEY_OK && i < tariff_count; i++)
        status = read_tariff(host->setting_text(host, "tariffs", i), list, &cause);
    if (status != MOTLEY_OK) {
        free(list);
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "plugins.%s.%s", name, cause.message);
    }
    *out_instance = list;
    return MOTLEY_OK;
}
