/* Messages to a kernel on another node. A station sends one batch at a time, so they keep their
 * order and a full queue there holds up those before it here. A batch whose answer is lost is not
 * sent again: its messages are reported as failures, and may yet have arrived. */
#include "daemon/fields.h"
#include "daemon/node/node.h"
#include "daemon/routing/routing.h"
#include "daemon/worker/worker.h"
#include "internal.h"

#include <inttypes.h>

enum { ROOM_WAIT_US = 1000000, SILENCE_US = 15000000, MAX_BATCH = 1024 };

/* Sending */

static void end_batch(station *self, size_t arrived, size_t failed, const char *cause) {
    motley_error problem = MOTLEY_ERROR_INIT;
    motley_error_set(&problem, MOTLEY_FAILED, "it could not be passed to \"%s\": %s", self->to,
                     cause);
    station_take_outgoing(self, arrived, failed, problem.message);
}

static void on_answer(outgoing *call) {
    station *self = (station *)((char *)call - offsetof(station, call));
    json_t *answer = outgoing_check(call) == MOTLEY_OK && call->answer.data
                         ? json_loads(call->answer.data, 0, NULL)
                         : NULL;
    const char *receipt = json_string_value(json_object_get(answer, "receipt"));
    const size_t told = (size_t)json_integer_value(json_object_get(answer, "queued"));
    const size_t arrived = told < self->sending_count ? told : self->sending_count;
    const size_t left = self->sending_count - arrived;
    if (!receipt)
        end_batch(self, 0, left, call->error.message);
    else if (strcmp(receipt, receipt_names[MOTLEY_RECEIPT_NOT_FOUND]) == 0)
        end_batch(self, arrived, left, "not found");
    else
        end_batch(self, arrived,
                  left && !strcmp(receipt, receipt_names[MOTLEY_RECEIPT_TOO_MANY_HOPS]),
                  "too many hops");
    json_decref(answer);
    free((void *)call->body);
    outgoing_free(call);
    self->sending_count = 0;
    station_attend(self);
}

/* A worker knows no other node, so its coordinator passes the batch on. */
static motley_status find_way(const station *self, text_buffer *url, const char **out_token,
                              motley_error *error) {
    const motleyd *daemon = self->part->daemon;
    const char *kernel = strrchr(self->to, '/') + 1;
    char node[NODE_NAME_SIZE + MOTLEY_KERNEL_ID_SIZE], coordinator[MAX_ADDRESS + 1];
    const char *address = coordinator;
    (void)snprintf(node, sizeof node, "%.*s", (int)(kernel - 1 - self->to), self->to);
    if (daemon->worker) {
        worker_coordinator(daemon, coordinator);
        *out_token = access_join_token(daemon);
    } else {
        MOTLEY_TRY(routing_find_node(daemon, node, &address, out_token, error));
    }
    text_add_string(url, address);
    text_add_string(url, "/v1/kernels/");
    url_add_escaped(url, kernel);
    text_add_string(url, "/batch?node=");
    url_add_escaped(url, node);
    return url->failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

void courier_send(station *self) {
    json_t *messages =
        self->sending_count || self->part->has_stopped ? NULL : station_copy_outgoing(self);
    if (!(messages && (self->sending_count = json_array_size(messages)))) {
        json_decref(messages);
        return;
    }
    json_t *body = json_pack("{s:o}", "messages", messages);
    char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    self->call = (outgoing){.daemon = self->part->daemon,
                            .method = "POST",
                            .body = text,
                            .size = text ? strlen(text) : 0,
                            .silence_us = SILENCE_US,
                            .done = on_answer};
    text_buffer url = {0};
    const char *token = "";
    self->call.error.status =
        text ? find_way(self, &url, &token, &self->call.error) : OUT_OF_MEMORY(&self->call.error);
    outgoing_add_caller(&self->call, self->home->owner, self->home->name);
    outgoing_start(&self->call, url.data ? url.data : "", token);
    free(url.data);
}

/* Receiving */

typedef struct arrival {
    chore chore;
    http_request *request;
    motley_kernels *set;
    motley_address to;
    motley_receipt receipt;
    motley_error error;
    uint32_t count;
    motley_message messages[];
} arrival;

static motley_status read_message(const json_t *given, motley_message *out_message,
                                  motley_error *error) {
    const char *stamp = "0";
    int64_t tag = 0, hops = 0;
    void *data;
    size_t size;
    MOTLEY_TRY(fields_check(given, "data tag stamp hops", error));
    MOTLEY_TRY(field_int(given, "tag", 0, INT64_MAX, &tag, error));
    MOTLEY_TRY(field_int(given, "hops", 0, INT32_MAX, &hops, error));
    MOTLEY_TRY(field_text(given, "stamp", 20, &stamp, error));
    if (!*stamp || stamp[strspn(stamp, "0123456789")])
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"stamp\" takes nanoseconds since 1970");
    MOTLEY_TRY(field_base64(given, "data", INT32_MAX, &data, &size, error));
    *out_message = (motley_message)MOTLEY_INIT(motley_message, .size = (uint32_t)size, .data = data,
                                               .tag = (uint64_t)tag, .hops = (uint32_t)hops,
                                               .stamp = strtoull(stamp, NULL, 10));
    return MOTLEY_OK;
}

static void queue_messages(chore *self) {
    arrival *came = (arrival *)self;
    (void)motley_kernel_send(came->set, came->to, came->messages, came->count,
                             ROOM_WAIT_US * UINT64_C(1000), &came->receipt, &came->error);
}

static void finish_arrival(chore *self) {
    arrival *came = (arrival *)self;
    if (came->error.status != MOTLEY_OK)
        store_fail_request(came->request, &came->error);
    else
        http_reply_json(came->request, 200,
                        json_pack("{s:s,s:I}", "receipt", receipt_names[came->receipt.outcome],
                                  "queued", (json_int_t)came->receipt.queued));
    while (came->count)
        free((void *)came->messages[--came->count].data);
    free(came);
}

void courier_receive(struct kernels *part, const owner_kernels *home, http_request *request) {
    json_t *body = http_body_json(request), *list = json_object_get(body, "messages");
    const size_t count = json_array_size(list);
    if (!body)
        return;
    arrival *came = home && count <= MAX_BATCH
                        ? calloc(1, sizeof *came + count * sizeof *came->messages)
                        : NULL;
    if (!came || !count) {
        http_fail(request, count && count <= MAX_BATCH ? 503 : 400,
                  "\"messages\" takes 1 to %d messages", MAX_BATCH);
        json_decref(body);
        free(came);
        return;
    }
    came->chore = (chore){.work = queue_messages, .done = finish_arrival};
    came->request = request;
    came->set = home->set;
    came->to = motley_kernel_find(home->set, http_parameter(request, "id"));
    came->receipt.struct_size = sizeof came->receipt;
    came->error.struct_size = sizeof came->error;
    while (came->count < count &&
           read_message(json_array_get(list, came->count), &came->messages[came->count],
                        &came->error) == MOTLEY_OK)
        came->count++;
    json_decref(body);
    if (came->count < count)
        finish_arrival(&came->chore);
    else
        chore_start(part->daemon, &came->chore);
}
