/* /v1/kernels. */
#include "daemon/fields.h"
#include "daemon/market/billing.h"
#include "daemon/prometheus.h"
#include "daemon/store/store.h"
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_NAME = 256 };

static const char *const state_names[] = {"created",     "launched",   "active", "deactivated",
                                          "terminating", "terminated", NULL};
const char *const receipt_names[] = {"delivered",  "pending",   "not_found",
                                     "queue_full", "timed_out", "too_many_hops"};

/* NULL when memory is out. */
static owner_kernels *home_of(struct kernels *part, const http_request *request) {
    const program_settings *settings = part->daemon->settings;
    const int64_t owner = caller_of(request)->owner_id;
    owner_kernels *home = part->owners;
    while (home && home->owner != owner)
        home = home->next;
    if (home || !(home = malloc(sizeof *home)))
        return home;
    *home = (owner_kernels){part->owners, owner, NULL, ""};
    memcpy(home->name, caller_of(request)->owner, sizeof home->name);
    const motley_kernels_options options = MOTLEY_INIT(
        motley_kernels_options,
        .flags = setting_int(settings, "kernels.messaging") ? 0 : MOTLEY_KERNELS_NO_MESSAGING,
        .queue_capacity = (uint32_t)setting_int(settings, "kernels.max_queued"),
        .max_message_bytes = (uint32_t)setting_int(settings, "kernels.max_message"),
        .max_hops = (uint32_t)setting_int(settings, "kernels.max_hops"),
        .max_queued_bytes = (uint64_t)setting_int(settings, "kernels.memory_limit"));
    if (motley_kernels_create(part->daemon->runtime, &options, &home->set, NULL) == MOTLEY_OK)
        return part->owners = home;
    free(home);
    return NULL;
}

/* NULL if there is none. */
static station *station_at(const owner_kernels *home, motley_address address,
                           motley_kernel_info *out_info) {
    *out_info = (motley_kernel_info)MOTLEY_INIT(motley_kernel_info, .state = 0);
    return motley_kernel_describe(home->set, address, out_info, NULL) == MOTLEY_OK
               ? out_info->context
               : NULL;
}

/* Answers the request if it gives NULL. */
static station *station_in(struct kernels *part, http_request *request) {
    const owner_kernels *home = home_of(part, request);
    const char *id = http_parameter(request, "id");
    station *found =
        home ? station_at(home, motley_kernel_find(home->set, id), &(motley_kernel_info){0}) : NULL;
    if (!found)
        http_fail(request, home ? 404 : 503,
                  home ? "you have no kernel \"%.100s\"" : "out of memory for \"%.100s\"", id);
    return found;
}

static json_t *describe_metrics(motley_kernels *set, motley_address address) {
    motley_kernel_metrics sum = MOTLEY_INIT(motley_kernel_metrics, .kernels = 0);
    (void)motley_kernel_measure(set, address, &sum, NULL);
    return json_pack("{s:I,s:I,s:I,s:I,s:I,s:I,s:f}", "queued", (json_int_t)sum.queued, "handled",
                     (json_int_t)sum.handled, "sent", (json_int_t)sum.sent, "refused",
                     (json_int_t)sum.refused, "dropped", (json_int_t)sum.dropped, "turns",
                     (json_int_t)sum.turns, "busy_seconds", (double)sum.busy_ns / 1e9);
}

static json_t *describe(const owner_kernels *home, motley_address address) {
    motley_kernel_info info;
    const station *found = station_at(home, address, &info);
    return found ? json_pack("{s:s,s:s,s:s?,s:s?,s:o}", "id", info.id, "state",
                             state_names[info.state], "model",
                             json_string_value(json_object_get(found->spec, "model")), "to",
                             found->to, "metrics", describe_metrics(home->set, address))
                 : NULL;
}

static void list_kernels(http_request *request, void *context) {
    const owner_kernels *home = home_of(context, request);
    const uint32_t count = home ? motley_kernels_list(home->set, NULL, 0) : 0;
    motley_address *addresses = home ? calloc(count + 1, sizeof *addresses) : NULL;
    json_t *list = addresses ? json_array() : NULL;
    if (addresses)
        (void)motley_kernels_list(home->set, addresses, count);
    for (uint32_t i = 0; list && i < count; i++)
        (void)json_array_append_new(list, describe(home, addresses[i]));
    free(addresses);
    http_reply_json(
        request, 200,
        list ? json_pack("{s:o,s:o}", "kernels", list, "total", describe_metrics(home->set, 0))
             : NULL);
}

static void show_kernel(http_request *request, void *context) {
    const station *found = station_in(context, request);
    if (found)
        http_reply_json(request, 200, describe(found->home, found->address));
}

/* Creating */

typedef struct creation {
    chore chore;
    http_request *request;
    station *made;
    char *repository;
    uint64_t memory_limit;
    motley_kernel_desc desc;
    bool launches;
    motley_error error;
} creation;

static motley_status read_creation(creation *wish, const program_settings *settings,
                                   motley_error *error) {
    const json_t *spec = wish->made->spec;
    const char *text = NULL;
    json_t *object = NULL;
    bool activates = true;
    int64_t capacity = 0;
    MOTLEY_TRY(
        fields_check(spec, "id model state constants output to max_queued launch activate", error));
    MOTLEY_TRY(field_text(spec, "id", MAX_NAME, &wish->desc.id, error));
    MOTLEY_TRY(check_plain_name("a kernel's \"id\"", wish->desc.id ? wish->desc.id : "",
                                MOTLEY_KERNEL_ID_SIZE - 1, error));
    MOTLEY_TRY(field_text(spec, "output", MAX_NAME, &text, error));
    MOTLEY_TRY(field_object(spec, "state", &object, error));
    MOTLEY_TRY(field_object(spec, "constants", &object, error));
    if ((text || object) && !json_is_string(json_object_get(spec, "model")))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"state\", \"constants\" and \"output\" need a \"model\"");
    MOTLEY_TRY(field_text(spec, "model", MAX_NAME, &text, error));
    MOTLEY_TRY(field_text(spec, "to", MAX_NAME + MOTLEY_KERNEL_ID_SIZE - 1, &text, error));
    if (wish->made->to && !setting_int(settings, "kernels.messaging"))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "\"to\" needs kernels.messaging, which is switched off");
    MOTLEY_TRY(field_int(spec, "max_queued", 1, setting_int(settings, "kernels.max_queued"),
                         &capacity, error));
    MOTLEY_TRY(field_bool(spec, "launch", &wish->launches, error));
    MOTLEY_TRY(field_bool(spec, "activate", &activates, error));
    wish->desc.flags = activates ? MOTLEY_KERNEL_ACTIVATE_ON_LAUNCH : 0;
    wish->desc.queue_capacity = (uint32_t)capacity;
    wish->memory_limit = (uint64_t)setting_int(settings, "kernels.memory_limit");
    return (wish->repository = strdup(setting_text(settings, "serving.models", 0)))
               ? MOTLEY_OK
               : OUT_OF_MEMORY(error);
}

static void load_model(chore *self) {
    creation *wish = (creation *)self;
    (void)stream_open(&wish->made->part->shelf, wish->repository, wish->made->spec,
                      wish->memory_limit, &wish->made->model, &wish->error);
}

static motley_status add_kernel(creation *wish, motley_error *error) {
    station *made = wish->made;
    motley_kernels *set = made->home->set;
    if (made->part->has_stopped)
        return MOTLEY_FAIL(error, MOTLEY_CANCELLED, "the daemon is stopping");
    const motley_address before = motley_kernel_find(set, wish->desc.id);
    motley_kernel_info info;
    station *other = station_at(made->home, before, &info);
    if (other && info.state != MOTLEY_KERNEL_TERMINATED)
        return MOTLEY_FAIL(error, STORE_CONFLICT, "you have a kernel \"%s\" already", info.id);
    if (!other && motley_kernels_list(set, NULL, 0) >=
                      setting_int(made->part->daemon->settings, "kernels.max_per_owner"))
        return MOTLEY_FAIL(error, STORE_FORBIDDEN,
                           "you have all the kernels that kernels.max_per_owner allows");
    if (other) {
        motley_kernel_remove(set, before);
        station_unlist(other);
    }
    MOTLEY_TRY(motley_kernel_create(set, &wish->desc, &made->address, error));
    made->is_listed = true;
    return wish->launches ? motley_kernel_launch(set, made->address, error) : MOTLEY_OK;
}

static void finish_creation(chore *self) {
    creation *wish = (creation *)self;
    if (wish->error.status != MOTLEY_OK || add_kernel(wish, &wish->error) != MOTLEY_OK)
        store_fail_request(wish->request, &wish->error);
    else
        http_reply_json(wish->request, 200, describe(wish->made->home, wish->made->address));
    if (!wish->made->is_listed)
        station_unlist(wish->made);
    free(wish->repository);
    free(wish);
}

static void create_kernel(http_request *request, void *context) {
    struct kernels *part = context;
    owner_kernels *home = home_of(part, request);
    json_t *spec = http_body_json(request);
    if (!spec)
        return;
    station *made = station_new(part, home, spec);
    creation *wish = made && home ? malloc(sizeof *wish) : NULL;
    if (!wish) {
        if (made)
            station_unlist(made);
        http_fail(request, 503, "out of memory");
        return;
    }
    *wish = (creation){.chore = {.work = load_model, .done = finish_creation},
                       .request = request,
                       .made = made,
                       .desc = MOTLEY_INIT(motley_kernel_desc, .receive = station_receive,
                                           .release = station_release, .context = made),
                       .launches = true,
                       .error = MOTLEY_ERROR_INIT};
    if (read_creation(wish, part->daemon->settings, &wish->error) == MOTLEY_OK &&
        json_is_string(json_object_get(spec, "model")))
        chore_start(part->daemon, &wish->chore);
    else
        finish_creation(&wish->chore);
}

/* States */

static motley_status move_kernel(const station *found, const json_t *body, motley_error *error) {
    motley_kernels *set = found->home->set;
    int state = MOTLEY_KERNEL_CREATED;
    MOTLEY_TRY(fields_check(body, "state", error));
    MOTLEY_TRY(field_choice(body, "state", state_names, &state, error));
    if (state == MOTLEY_KERNEL_CREATED)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "\"state\" takes launched, active, deactivated or terminated");
    if (state >= MOTLEY_KERNEL_TERMINATING) {
        motley_kernel_terminate(set, found->address);
        return MOTLEY_OK;
    }
    const motley_status status =
        (state == MOTLEY_KERNEL_LAUNCHED ? motley_kernel_launch
         : state == MOTLEY_KERNEL_ACTIVE ? motley_kernel_activate
                                         : motley_kernel_deactivate)(set, found->address, error);
    return status == MOTLEY_USAGE ? error->status = STORE_CONFLICT : status;
}

static void change_kernel(http_request *request, void *context) {
    const station *found = station_in(context, request);
    json_t *body = found ? http_body_json(request) : NULL;
    motley_error error = MOTLEY_ERROR_INIT;
    if (body && move_kernel(found, body, &error) != MOTLEY_OK)
        store_fail_request(request, &error);
    else if (body)
        http_reply_json(request, 200, describe(found->home, found->address));
    json_decref(body);
}

/* The list never holds a station that is freed, so one leaves it only once it has terminated. That
 * is a moment after its last turn. */
typedef struct removal {
    chore chore;
    http_request *request;
    owner_kernels *home;
    motley_address address;
} removal;

static void await_end(chore *self) {
    const removal *wish = (removal *)self;
    motley_kernel_info info;
    while (station_at(wish->home, wish->address, &info) && info.state != MOTLEY_KERNEL_TERMINATED)
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void finish_removal(chore *self) {
    removal *wish = (removal *)self;
    station *found = station_at(wish->home, wish->address, &(motley_kernel_info){0});
    if (found) {
        http_reply_json(wish->request, 200, describe(wish->home, wish->address));
        motley_kernel_remove(wish->home->set, wish->address);
        station_unlist(found);
    } else {
        http_fail(wish->request, 404, "it was removed meanwhile");
    }
    free(wish);
}

static void remove_kernel(http_request *request, void *context) {
    const station *found = station_in(context, request);
    removal *wish = found ? malloc(sizeof *wish) : NULL;
    if (found && !wish)
        http_fail(request, 503, "out of memory");
    if (!wish)
        return;
    *wish = (removal){
        {.work = await_end, .done = finish_removal}, request, found->home, found->address};
    motley_kernel_terminate(found->home->set, found->address);
    chore_start(found->part->daemon, &wish->chore);
}

/* Messages */

typedef struct sending {
    chore chore;
    http_request *request;
    motley_kernels *set;
    motley_address to;
    motley_message message;
    int64_t wait_us;
    motley_receipt receipt;
    motley_error error;
} sending;

static void send_now(chore *self) {
    sending *wish = (sending *)self;
    (void)motley_kernel_send(wish->set, wish->to, &wish->message, 1, (uint64_t)wish->wait_us * 1000,
                             &wish->receipt, &wish->error);
}

static void finish_sending(chore *self) {
    sending *wish = (sending *)self;
    if (wish->error.status != MOTLEY_OK)
        store_fail_request(wish->request, &wish->error);
    else
        http_reply_json(
            wish->request, 200,
            json_pack("{s:s,s:o}", "receipt", receipt_names[wish->receipt.outcome], "stamp",
                      wish->receipt.queued ? json_sprintf("%" PRIu64, wish->receipt.stamp)
                                           : json_null()));
    free(wish);
}

static motley_status read_sending(sending *wish, motley_error *error) {
    const char *stamp = http_query(wish->request, "stamp");
    int64_t tag = 0;
    size_t size;
    wish->message.data = http_body(wish->request, &size);
    wish->message.size = (uint32_t)(size < UINT32_MAX ? size : UINT32_MAX);
    if (stamp && (!*stamp || stamp[strspn(stamp, "0123456789")]))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "\"stamp\" takes nanoseconds since 1970");
    wish->message.stamp = stamp ? strtoull(stamp, NULL, 10) : 0;
    MOTLEY_TRY(query_int(wish->request, "tag", 0, INT64_C(1) << 53, &tag, error));
    wish->message.tag = (uint64_t)tag;
    return query_wait(wish->request, &wish->wait_us, error);
}

static void send_message(http_request *request, void *context) {
    struct kernels *part = context;
    const owner_kernels *home = home_of(part, request);
    if (!billing_admits(part->daemon, request, caller_of(request)->owner_id))
        return;
    sending *wish = home ? malloc(sizeof *wish) : NULL;
    if (!wish) {
        http_fail(request, 503, "out of memory");
        return;
    }
    *wish = (sending){.chore = {.work = send_now, .done = finish_sending},
                      .request = request,
                      .set = home->set,
                      .to = motley_kernel_find(home->set, http_parameter(request, "id")),
                      .message.struct_size = sizeof wish->message,
                      .receipt.struct_size = sizeof wish->receipt,
                      .error = MOTLEY_ERROR_INIT};
    if (read_sending(wish, &wish->error) == MOTLEY_OK && wish->wait_us) {
        chore_start(part->daemon, &wish->chore);
        return;
    }
    if (wish->error.status == MOTLEY_OK)
        send_now(&wish->chore);
    finish_sending(&wish->chore);
}

static void send_batch(http_request *request, void *context) {
    struct kernels *part = context;
    if (billing_admits(part->daemon, request, caller_of(request)->owner_id))
        courier_receive(part, home_of(part, request), request);
}

static void fetch_messages(http_request *request, void *context) {
    station *found = station_in(context, request);
    motley_error error = MOTLEY_ERROR_INIT;
    int64_t wait_us;
    if (found && query_wait(request, &wait_us, &error) != MOTLEY_OK)
        store_fail_request(request, &error);
    else if (found)
        station_read(found, request, wait_us);
}

/* The part */

static motley_status start(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"POST", "/v1/kernels", create_kernel, ROLE_USER, HTTP_MAY_DIVERT},
        {"GET", "/v1/kernels", list_kernels, ROLE_USER, HTTP_MAY_DIVERT},
        {"GET", "/v1/kernels/{id}", show_kernel, ROLE_USER, HTTP_MAY_DIVERT},
        {"PATCH", "/v1/kernels/{id}", change_kernel, ROLE_USER, HTTP_MAY_DIVERT},
        {"DELETE", "/v1/kernels/{id}", remove_kernel, ROLE_USER, HTTP_MAY_DIVERT},
        {"POST", "/v1/kernels/{id}/messages", send_message, ROLE_CLIENT,
         HTTP_TENSOR_BODY | HTTP_MAY_DIVERT},
        {"POST", "/v1/kernels/{id}/batch", send_batch, ROLE_CLIENT | ACCESS_BY_WORKERS,
         HTTP_TENSOR_BODY | HTTP_MAY_DIVERT},
        {"POST", "/v1/kernels/{id}/fetch", fetch_messages, ROLE_CLIENT, HTTP_MAY_DIVERT}};
    struct kernels *part = daemon->kernels = malloc(sizeof *part);
    if (!part)
        return OUT_OF_MEMORY(error);
    *part = (struct kernels){.daemon = daemon,
                             .shelf = {daemon->runtime, .lock = PTHREAD_MUTEX_INITIALIZER}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), part, error);
}

static bool is_idle(motleyd *daemon) {
    while (daemon->kernels->awaited)
        station_dismiss_reader(daemon->kernels->awaited);
    return true;
}

static void stop(motleyd *daemon) {
    daemon->kernels->has_stopped = is_idle(daemon);
    for (const owner_kernels *home = daemon->kernels->owners; home; home = home->next)
        motley_kernels_shut_down(home->set);
}

/* All have terminated by now. */
static void destroy(motleyd *daemon) {
    struct kernels *part = daemon->kernels;
    for (owner_kernels *home; part && (home = part->owners); free(home)) {
        const uint32_t count = motley_kernels_list(home->set, NULL, 0);
        motley_address *addresses = calloc(count + 1, sizeof *addresses);
        if (addresses)
            (void)motley_kernels_list(home->set, addresses, count);
        for (uint32_t i = 0; addresses && i < count; i++)
            station_unlist(station_at(home, addresses[i], &(motley_kernel_info){0}));
        free(addresses);
        motley_kernels_destroy(home->set);
        part->owners = home->next;
    }
    free(part);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    double kernels = 0, queued = 0, handled = 0, refused = 0;
    for (const owner_kernels *home = daemon->kernels->owners; home; home = home->next) {
        motley_kernel_metrics sum = MOTLEY_INIT(motley_kernel_metrics, .kernels = 0);
        (void)motley_kernel_measure(home->set, 0, &sum, NULL);
        kernels += sum.kernels;
        queued += (double)sum.queued;
        handled += (double)sum.handled;
        refused += (double)sum.refused;
    }
    metric_single(text, "motley_kernels", "gauge", "Persistent kernels that have not terminated",
                  kernels);
    metric_single(text, "motley_kernel_messages_queued", "gauge", "Messages in their queues",
                  queued);
    metric_single(text, "motley_kernel_messages_total", "counter",
                  "Messages that they have handled", handled);
    metric_single(text, "motley_kernel_messages_refused_total", "counter",
                  "Messages that their queues have refused", refused);
}

const motleyd_part kernels_part = {
    .start = start, .is_idle = is_idle, .stop = stop, .destroy = destroy, .metrics = metrics};
