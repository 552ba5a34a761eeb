#include "cloud.h"

#include "lib/text/json.h"
#include "market.h"

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

enum { FORMAT = 1, MAX_FILE_BYTES = 1 << 20 };

/* The shipped file lies in the folder of the module `fixed`. */
static motley_status find_shipped(const motley_runtime *runtime, char path[PATH_MAX],
                                  motley_error *error) {
    const motley_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = motley_runtime_plugin(runtime, i)); i++) {
        const char *slash = strrchr(plugin->file, '/');
        if (slash && strcmp(plugin->name, "fixed") == 0) {
            (void)snprintf(path, PATH_MAX, "%.*s/cloud-prices.json", (int)(slash - plugin->file),
                           plugin->file);
            return MOTLEY_OK;
        }
    }
    return MOTLEY_FAIL(
        error, MOTLEY_USAGE,
        "the module fixed.so is missing, and with it cloud-prices.json; name a file");
}

static motley_status parse(const char *path, const char *bytes, size_t size, json_t **out_document,
                           motley_error *error) {
    if (size > MAX_FILE_BYTES)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: a price file may have at most 1 MiB", path);
    json_error_t problem;
    *out_document = text_load_json(bytes, size, JSON_REJECT_DUPLICATES, &problem);
    return *out_document ? MOTLEY_OK
                         : MOTLEY_FAIL(error, MOTLEY_INVALID, "%s:%d: not valid JSON: %s", path,
                                       problem.line, problem.text);
}

static motley_status load(const char *path, json_t **out_document, motley_error *error) {
    char *bytes = malloc(MAX_FILE_BYTES + 1);
    if (!bytes)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, MAX_FILE_BYTES + 1, file) : 0;
    motley_status status = !file || ferror(file)
                               ? MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: %s", path, strerror(errno))
                               : parse(path, bytes, size, out_document, error);
    if (file)
        (void)fclose(file);
    free(bytes);
    return status;
}

/* A text, or a number that is the nearest double to one that a text could give. */
static motley_status read_amount(const json_t *value, const char *what, int64_t *out_amount,
                                 motley_error *error) {
    if (json_is_string(value))
        return amount_parse(json_string_value(value), what, out_amount, error);
    double number = json_number_value(value);
    if (json_is_number(value) && number >= 0 && number < 1e6) {
        *out_amount = (int64_t)(number * 1e9 + 0.5);
        if ((double)*out_amount / 1e9 == number)
            return MOTLEY_OK;
    }
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "%s must be a decimal such as \"2.45\": not negative, with up to %d places",
                       what, AMOUNT_DECIMALS);
}

static bool is_date(const char *text) {
    static const char last_days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if (i == 4 || i == 7 ? text[i] != '-' : text[i] < '0' || text[i] > '9')
            return false;
    if (length != 7 && length != 10)
        return false;
    long month = strtol(text + 5, NULL, 10), day = length == 10 ? strtol(text + 8, NULL, 10) : 1;
    return month >= 1 && month <= 12 && day >= 1 && day <= last_days[month - 1];
}

/* Jansson's own message would not name the key. `keys` ends with NULL. */
static motley_status check_texts(const json_t *object, const char *const *keys,
                                 motley_error *error) {
    for (; *keys; keys++)
        if (json_object_get(object, *keys) && !json_is_string(json_object_get(object, *keys)))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"%s\" must be a text in quotes", *keys);
    return MOTLEY_OK;
}

static motley_status read_entry(json_t *entry, int64_t rate, cloud_price *out_price,
                                motley_error *error) {
    static const char *const texts[] = {"cloud", "offer", "resource", "date", "source", NULL};
    const char *resource;
    json_t *price;
    json_error_t problem;
    MOTLEY_TRY(check_texts(entry, texts, error));
    if (json_unpack_ex(entry, &problem, JSON_STRICT, "{s:s, s:s, s:s, s:o, s:s, s:s}", "cloud",
                       &out_price->cloud, "offer", &out_price->offer, "resource", &resource,
                       "price", &price, "date", &out_price->date, "source",
                       &out_price->source) != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "%s; an entry has cloud, offer, resource, price, date and source",
                           problem.text);
    MOTLEY_TRY(market_resource_parse(resource, &out_price->resource, error));
    MOTLEY_TRY(read_amount(price, "the price", &out_price->price, error));
    if ((out_price->price = motley_market_value(rate, out_price->price)) < 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the price overflows in credits");
    if (!is_date(out_price->date))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "the date \"%.40s\" is not written as 2026-03-10 or 2026-03",
                           out_price->date);
    if (!*out_price->cloud || !*out_price->source)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it names no cloud, or no source");
    return MOTLEY_OK;
}

static motley_status read_document(cloud_prices *prices, motley_error *error) {
    static const char *const texts[] = {"note", "currency", NULL};
    const json_t *version = json_object_get(prices->document, "version");
    MOTLEY_TRY(check_texts(prices->document, texts, error));
    if (version && !json_is_number(version))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"version\" must be a number, without quotes");
    if (version && json_number_value(version) != FORMAT)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it has version %g, but this release reads %d",
                           json_number_value(version), FORMAT);
    json_t *rate_text, *entries;
    json_error_t problem;
    double unused_version;
    const char *unused_text;
    if (json_unpack_ex(prices->document, &problem, JSON_STRICT, "{s:F, s?s, s:s, s:o, s:o}",
                       "version", &unused_version, "note", &unused_text, "currency", &unused_text,
                       "rate", &rate_text, "prices", &entries) != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "%s; the file has version, currency, rate, prices and perhaps a note",
                           problem.text);
    int64_t rate = 0;
    MOTLEY_TRY(read_amount(rate_text, "the rate", &rate, error));
    if (!rate || !json_is_array(entries))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s",
                           rate ? "prices must be a list" : "the rate must be above 0");
    if (!(prices->entries = calloc(json_array_size(entries) + 1, sizeof *prices->entries)))
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    for (; prices->count < json_array_size(entries); prices->count++)
        if (read_entry(json_array_get(entries, prices->count), rate,
                       &prices->entries[prices->count], error) != MOTLEY_OK)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "entry %zu of prices: %s", prices->count + 1,
                               error->message);
    return MOTLEY_OK;
}

motley_status cloud_prices_read(const motley_runtime *runtime, const char *path,
                                cloud_prices *out_prices, motley_error *error) {
    char shipped[PATH_MAX];
    *out_prices = (cloud_prices){0};
    if (!path) {
        MOTLEY_TRY(find_shipped(runtime, shipped, error));
        path = shipped;
    }
    MOTLEY_TRY(load(path, &out_prices->document, error));
    motley_error cause = MOTLEY_ERROR_INIT;
    if (read_document(out_prices, &cause) == MOTLEY_OK)
        return MOTLEY_OK;
    cloud_prices_free(out_prices);
    return MOTLEY_FAIL(error, cause.status, "%s: %s", path, cause.message);
}

void cloud_prices_free(cloud_prices *prices) {
    free(prices->entries);
    json_decref(prices->document);
    *prices = (cloud_prices){0};
}

const cloud_price *cloud_prices_lowest(const cloud_prices *prices, uint32_t resource) {
    const cloud_price *lowest = NULL;
    for (size_t i = 0; i < prices->count; i++)
        if (prices->entries[i].resource == resource &&
            (!lowest || prices->entries[i].price < lowest->price))
            lowest = &prices->entries[i];
    return lowest;
}
