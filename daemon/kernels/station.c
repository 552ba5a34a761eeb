#include "daemon/fields.h"
#include "daemon/market/billing.h"
#include "daemon/node/node.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

/* Past either, it keeps no more until a client has fetched them, and its queue fills. */
enum { MOST_KEPT = 256, MOST_KEPT_BYTES = 65536, MOST_OUTGOING_BYTES = 1 << 20 };

#define STATION_OF(pointer, member) ((station *)((char *)(pointer)-offsetof(station, member)))

/* In its turns */

/* With the lock held. */
static void notify_loop(station *self) {
    if (!self->is_noticed)
        chore_post(self->part->daemon, &self->notice);
    self->is_noticed = true;
}

/* With a `problem`, word of one that went no further. It takes `sender`, which is NULL for one that
 * goes to another node: that takes nobody's word for who sent a message. */
static json_t *describe_message(const motley_message *message, json_t *sender,
                                const char *problem) {
    return json_pack("{s:o,s:o*,s:I,s:o,s:I}", problem ? "error" : "data",
                     problem ? text_json(problem) : base64_json(message->data, message->size),
                     "from", sender, "tag", (json_int_t)message->tag, "stamp",
                     json_sprintf("%" PRIu64, message->stamp), "hops", (json_int_t)message->hops);
}

/* False if it is full. */
static bool send_away(station *self, motley_message message) {
    message.hops++;
    (void)pthread_mutex_lock(&self->lock);
    self->is_full =
        json_array_size(self->outgoing) >= MOST_KEPT || json_array_size(self->kept) >= MOST_KEPT ||
        self->outgoing_bytes >= MOST_OUTGOING_BYTES ||
        json_array_append_new(self->outgoing, describe_message(&message, NULL, NULL)) != 0;
    const bool is_taken = !self->is_full;
    self->outgoing_bytes += is_taken ? message.size : 0;
    notify_loop(self);
    (void)pthread_mutex_unlock(&self->lock);
    return is_taken;
}

/* The same, for a client to fetch. */
static bool keep(station *self, const motley_turn *turn, const motley_message *message,
                 const char *problem) {
    motley_kernel_info sender = MOTLEY_INIT(motley_kernel_info, .state = 0);
    const bool has_sender = message->from && motley_kernel_describe(turn->kernels, message->from,
                                                                    &sender, NULL) == MOTLEY_OK;
    (void)pthread_mutex_lock(&self->lock);
    self->is_full =
        json_array_size(self->kept) >= MOST_KEPT || self->kept_bytes >= MOST_KEPT_BYTES ||
        json_array_append_new(
            self->kept, describe_message(message, has_sender ? text_json(sender.id) : json_null(),
                                         problem)) != 0;
    const bool is_kept = !self->is_full;
    self->kept_bytes += is_kept && !problem ? message->size : 0;
    notify_loop(self);
    (void)pthread_mutex_unlock(&self->lock);
    return is_kept;
}

/* False if it must wait for room. */
static bool pass_on(station *self, motley_turn *turn, const motley_message *message) {
    if (!self->to)
        return keep(self, turn, message, NULL);
    if (strchr(self->to, '/'))
        return send_away(self, *message);
    motley_receipt receipt = MOTLEY_INIT(motley_receipt, .outcome = MOTLEY_RECEIPT_NOT_FOUND);
    motley_error error = MOTLEY_ERROR_INIT;
    /* The id may have passed to a new kernel. */
    for (int tries = 0; tries < 2 && receipt.outcome == MOTLEY_RECEIPT_NOT_FOUND; tries++) {
        if (tries)
            self->destination = motley_kernel_find(turn->kernels, self->to);
        if (motley_turn_send(turn, self->destination, message, 1, &receipt, &error) != MOTLEY_OK)
            return keep(self, turn, message, error.message);
    }
    if (receipt.queued || receipt.outcome == MOTLEY_RECEIPT_QUEUE_FULL)
        return receipt.queued;
    motley_error_set(&error, MOTLEY_FAILED, "it could not be passed to \"%s\": %s", self->to,
                     receipt.outcome == MOTLEY_RECEIPT_NOT_FOUND ? "not found" : "too many hops");
    return keep(self, turn, message, error.message);
}

/* A message stays in the queue until its result has gone on. False if the turn must end. */
static bool put_through_model(station *self, motley_turn *turn, const motley_message *message) {
    motley_error error = MOTLEY_ERROR_INIT;
    if (self->has_result) {
        const motley_view *view = stream_result(self->model);
        motley_message result = *message;
        result.data = view->data;
        result.size =
            (uint32_t)(motley_view_bytes(view) < UINT32_MAX ? motley_view_bytes(view) : UINT32_MAX);
        self->has_result = !pass_on(self, turn, &result);
        return !self->has_result;
    }
    if (turn->work_error && !turn->handled)
        return keep(self, turn, message, turn->work_error->message);
    return stream_submit(self->model, turn, message, &error) != MOTLEY_OK &&
           keep(self, turn, message, error.message);
}

motley_status station_receive(void *context, motley_turn *turn, motley_error *error) {
    station *self = context;
    (void)error;
    if (turn->has_work_ended) {
        if ((self->has_result = !turn->work_error))
            stream_advance(self->model);
        (void)pthread_mutex_lock(&self->lock);
        self->unbilled_ns += turn->work_ns;
        notify_loop(self);
        (void)pthread_mutex_unlock(&self->lock);
    }
    for (turn->handled = 0; turn->handled < turn->count; turn->handled++)
        if (!(self->model ? put_through_model : pass_on)(self, turn, turn->messages[turn->handled]))
            break;
    return MOTLEY_OK;
}

void station_release(void *context) {
    station *self = context;
    stream_close(self->model);
    self->model = NULL;
    chore_post(self->part->daemon, &self->ending);
}

/* On the loop */

static void answer(station *self, http_request *request) {
    json_t *fresh = json_array(), *messages = NULL;
    bool was_full = false;
    (void)pthread_mutex_lock(&self->lock);
    if (fresh && !http_is_abandoned(request)) {
        messages = self->kept;
        was_full = self->is_full;
        self->kept = json_incref(fresh);
        self->kept_bytes = self->is_full = 0;
    }
    (void)pthread_mutex_unlock(&self->lock);
    json_decref(fresh);
    if (was_full && self->home->set)
        motley_kernel_wake(self->home->set, self->address);
    http_reply_json(request, 200, json_pack("{s:o}", "messages", messages));
}

void station_dismiss_reader(station *self) {
    http_request *request = self->reader;
    if (!request)
        return;
    station **place = &self->part->awaited;
    while (*place != self)
        place = &(*place)->next_awaited;
    *place = self->next_awaited;
    self->reader = NULL;
    (void)event_del(self->on_timeout);
    answer(self, request);
}

static bool has_messages(station *self) {
    (void)pthread_mutex_lock(&self->lock);
    const bool has_any = json_array_size(self->kept) > 0;
    (void)pthread_mutex_unlock(&self->lock);
    return has_any;
}

void station_read(station *self, http_request *request, int64_t wait_us) {
    station_dismiss_reader(self);
    if (!wait_us || self->has_ended || self->part->daemon->is_draining || has_messages(self)) {
        answer(self, request);
        return;
    }
    self->reader = request;
    self->next_awaited = self->part->awaited;
    self->part->awaited = self;
    timer_set(self->on_timeout, wait_us);
}

static void on_timeout(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    station_dismiss_reader(context);
}

static void on_notice(chore *notice) {
    station *self = STATION_OF(notice, notice);
    (void)pthread_mutex_lock(&self->lock);
    const uint64_t ns = self->unbilled_ns;
    self->unbilled_ns = self->is_noticed = 0;
    (void)pthread_mutex_unlock(&self->lock);
    if (ns)
        billing_charge(self->part->daemon, self->home->owner, &(served){.ns = ns, .cores = 1});
    station_attend(self);
}

json_t *station_copy_outgoing(station *self) {
    (void)pthread_mutex_lock(&self->lock);
    json_t *copy = json_array_size(self->outgoing) ? json_copy(self->outgoing) : NULL;
    (void)pthread_mutex_unlock(&self->lock);
    return copy;
}

void station_take_outgoing(station *self, size_t arrived, size_t failed, const char *problem) {
    (void)pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < arrived + failed; i++) {
        json_t *message = json_array_get(self->outgoing, 0);
        const size_t size = json_string_length(json_object_get(message, "data")) / 4 * 3;
        self->outgoing_bytes -= size < self->outgoing_bytes ? size : self->outgoing_bytes;
        if (i >= arrived && json_object_set_new(message, "error", text_json(problem)) == 0 &&
            json_object_set_new(message, "from", json_null()) == 0 &&
            json_object_del(message, "data") == 0)
            (void)json_array_append(self->kept, message);
        (void)json_array_remove(self->outgoing, 0);
    }
    const bool was_full = self->is_full;
    (void)pthread_mutex_unlock(&self->lock);
    if (was_full && !self->has_ended)
        motley_kernel_wake(self->home->set, self->address);
}

static void free_if_done(station *self) {
    if (self->is_listed || !self->has_ended || self->sending_count)
        return;
    stream_close(self->model);
    if (self->on_timeout)
        event_free(self->on_timeout);
    json_decref(self->kept);
    json_decref(self->outgoing);
    json_decref(self->spec);
    free(self);
}

void station_attend(station *self) {
    if (has_messages(self))
        station_dismiss_reader(self);
    courier_send(self);
    free_if_done(self);
}

static void on_ending(chore *ending) {
    station *self = STATION_OF(ending, ending);
    self->has_ended = true;
    station_dismiss_reader(self);
    free_if_done(self);
}

void station_unlist(station *self) {
    self->is_listed = false;
    self->has_ended |= !self->address;
    free_if_done(self);
}

station *station_new(struct kernels *part, owner_kernels *home, json_t *spec) {
    station *self = malloc(sizeof *self);
    if (!self) {
        json_decref(spec);
        return NULL;
    }
    *self = (station){.notice.done = on_notice,
                      .ending.done = on_ending,
                      .part = part,
                      .home = home,
                      .spec = spec,
                      .to = json_string_value(json_object_get(spec, "to")),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .kept = json_array(),
                      .outgoing = json_array(),
                      .on_timeout = event_new(part->daemon->base, -1, 0, on_timeout, self)};
    const char *own = part->daemon->node->name, *slash = self->to ? strrchr(self->to, '/') : NULL;
    if (slash && (size_t)(slash - self->to) == strlen(own) &&
        strncmp(self->to, own, strlen(own)) == 0)
        self->to = slash + 1;
    if (self->kept && self->outgoing && self->on_timeout)
        return self;
    station_unlist(self);
    return NULL;
}
