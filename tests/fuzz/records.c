/* The small readers, as one target: an input's first byte chooses among them. */
#include "daemon/discovery/hello.h"
#include "daemon/serving/config.h"
#include "daemon/serving/pbtxt.h"
#include "lib/market/cloud.h"
#include "lib/market/market.h"
#include "lib/train/internal.h"
#include "support.h"

#include <endian.h>
#include <sodium.h>

/* The input is read as it is, and then as the body of a packet that has the pool's key. */
static motley_status read_hello(const uint8_t *bytes, size_t size, motley_error *error) {
    enum { MAGIC_SIZE = 8, HEAD_SIZE = MAGIC_SIZE + crypto_auth_BYTES };
    const uint8_t key[HELLO_KEY_SIZE] = {1};
    uint8_t packet[MAX_HELLO];
    hello heard = {0}, again;
    expect(!hello_read(bytes, size, key, &heard), "a hello needs the key");
    expect(hello_write(&heard, key, packet) > HEAD_SIZE, "a hello is written");
    size = size < MAX_HELLO - HEAD_SIZE ? size : MAX_HELLO - HEAD_SIZE;
    memcpy(packet + HEAD_SIZE, bytes, size);
    (void)crypto_auth(packet + MAGIC_SIZE, packet + HEAD_SIZE, size, key);
    if (!hello_read(packet, HEAD_SIZE + size, key, &heard))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the hello is ignored");
    expect(hello_read(packet, hello_write(&heard, key, packet), key, &again) &&
               strcmp(heard.name, again.name) == 0 && strcmp(heard.url, again.url) == 0,
           "what was heard can be said");
    return MOTLEY_OK;
}

static motley_status read_model_config(const uint8_t *bytes, size_t size, motley_error *error) {
    char *text = strndup((const char *)bytes, size);
    json_t *fields = NULL;
    model_config config = {0};
    motley_status status = pbtxt_read(text, &fields, error);
    if (status == MOTLEY_OK)
        status = config_read(fields, &config, error);
    config_clear(&config);
    free(text);
    return status;
}

static motley_status read_prices(const uint8_t *bytes, size_t size, motley_error *error) {
    cloud_prices prices;
    MOTLEY_TRY(
        cloud_prices_read(shared_runtime, as_file("prices.json", bytes, size), &prices, error));
    for (size_t i = 0; i < prices.count; i++)
        expect(prices.entries[i].price >= 0 && motley_resource_name(prices.entries[i].resource),
               "a price is of a resource, and not negative");
    cloud_prices_free(&prices);
    return MOTLEY_OK;
}

/* Of a model with four weights. */
static motley_status read_checkpoint(const uint8_t *bytes, size_t size, motley_error *error) {
    const motley_api api = {.tensor_view = motley_tensor_view,
                            .tensor_acquire = motley_tensor_acquire};
    const train_request request = {.checkpoint = as_file("checkpoint", bytes, size)};
    const motley_view view =
        MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 1, .dims = {4});
    motley_tensor *state = NULL;
    MOTLEY_TRY(motley_tensor_create(shared_runtime, &view, &state, error));
    trainer self = {.request = &request,
                    .api = &api,
                    .error = error,
                    .state = &state,
                    .state_count = 1,
                    .past = {.epochs = json_array(), .curve = json_array()}};
    const motley_status status = checkpoint_read(&self);
    json_decref(self.past.epochs);
    json_decref(self.past.curve);
    motley_tensor_release(state);
    return status;
}

/* The market */

typedef struct snapshot {
    uint64_t *words;
    size_t size;
} snapshot;

static snapshot take_snapshot(market *opened) {
    void *bytes;
    size_t size;
    expect(market_snapshot(opened, &bytes, &size, NULL) == MOTLEY_OK, "a snapshot is taken");
    return (snapshot){bytes, size};
}

/* With a right checksum, which would else turn every change away. */
static void overwrite(snapshot *taken, const uint8_t *at, const uint8_t *end) {
    const size_t last = taken->size / sizeof *taken->words - 1;
    for (; end - at >= 10; at += 10)
        memcpy(&taken->words[(size_t)(at[0] | at[1] << 8) % last], at + 2, 8);
    uint64_t sum = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < last; i++) {
        sum = (sum ^ le64toh(taken->words[i])) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    taken->words[last] = htole64(sum);
}

/* A journal of commands, each after its length, and a 0. Then changes to the snapshot that they
 * lead to: a word's place in 2 bytes, and its value in 8. */
static motley_status read_market(const uint8_t *at, size_t size, motley_error *error) {
    const uint8_t *const end = at + size;
    market opened;
    MOTLEY_TRY(market_open(shared_runtime, "spot", NULL, 0, &opened, error));
    MOTLEY_TRY(market_follow_settings(&opened, 0, NULL, error));
    for (motley_market_command command; at < end && *at && *at < end - at; at += *at + 1)
        if (market_command_decode(at + 1, *at, &command, error) == MOTLEY_OK)
            (void)market_submit(&opened, &command, NULL, error);
    snapshot first = take_snapshot(&opened);
    market_close(&opened);
    overwrite(&first, end, end);
    expect(market_open(shared_runtime, "spot", first.words, first.size, &opened, NULL) == MOTLEY_OK,
           "a market opens its own snapshot");
    const snapshot second = take_snapshot(&opened);
    market_close(&opened);
    expect(first.size == second.size && memcmp(first.words, second.words, first.size) == 0,
           "equal states give equal bytes");
    overwrite(&first, at + (at < end), end);
    const motley_status status =
        market_open(shared_runtime, "spot", first.words, first.size, &opened, error);
    market_close(&opened);
    free(first.words);
    free(second.words);
    return status;
}

motley_status read_records(const uint8_t *bytes, size_t size, motley_error *error) {
    switch (size ? *bytes : 0) {
    case 'h':
        return read_hello(bytes + 1, size - 1, error);
    case 'c':
        return read_model_config(bytes + 1, size - 1, error);
    case 'p':
        return read_prices(bytes + 1, size - 1, error);
    case 't':
        return read_checkpoint(bytes + 1, size - 1, error);
    case 'm':
        return read_market(bytes + 1, size - 1, error);
    default:
        return MOTLEY_OK;
    }
}
