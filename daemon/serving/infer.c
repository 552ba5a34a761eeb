/* The beginning and the end of a request for inference. */
#include "internal.h"

/* Past these, reading a body would keep the loop from other clients for over a millisecond. */
enum { MAX_JSON_ON_LOOP = 256 << 10, MAX_BODY_ON_LOOP = 4 << 20 };

/* Ending */

void inference_set_waiting(inference *request, bool is_waiting) {
    request->version->waiting += (uint64_t)(is_waiting - request->is_waiting);
    request->is_waiting = is_waiting;
}

/* The one place that sees every request end. For its owner it kept `cores` busy for `own_ns`, which
 * is its share of a batch's time, or 0 if it never ran. */
static void account_for(const inference *request, bool has_succeeded) {
    const char *owner = caller_of(request->http)->owner;
    const uint64_t now_ns = steady_ns();
    statistics_note_request(request, has_succeeded, now_ns);
    trace_request(request, owner, has_succeeded, now_ns);
}

/* The request's body and its caller go with the answer. */
static void prepare_to_answer(inference *request, bool has_succeeded) {
    waiter_leave(&request->place);
    inference_set_waiting(request, false);
    account_for(request, has_succeeded);
}

static void inference_end(inference *request) {
    const uint32_t input_count =
        request->inputs ? request->engine->signature.graph->input_count : 0;
    for (uint32_t i = 0; i < input_count; i++)
        motley_tensor_release(request->inputs[i]);
    for (uint32_t i = 0; i < request->output_count; i++)
        motley_tensor_release(request->outputs[i].kept);
    free((void *)request->inputs);
    free(request->outputs);
    message_clear(&request->message);
    if (request->timer)
        event_free(request->timer);
    if (request->answer)
        evbuffer_free(request->answer);
    if (request->sequence)
        sequence_leave(request);
    engine_release(request->engine);
    request->serving->open_requests--;
    free(request);
}

/* A time-out is the client's own choice, and no fault of the server's. */
void inference_fail(inference *request, const motley_error *error) {
    prepare_to_answer(request, false);
    if (error->status == MOTLEY_BUSY)
        http_set_header(request->http, "Retry-After", "1");
    http_fail(request->http,
              error->status == MOTLEY_TIMED_OUT ? 408 : http_status_of(error->status), "%s",
              request->engine ? engine_message(request->engine, error) : error->message);
    inference_end(request);
}

void inference_answer(inference *request, struct evbuffer *answer) {
    prepare_to_answer(request, true);
    billing_charge(request->serving->daemon, caller_of(request->http)->owner_id,
                   &(served){.sent_bytes = (int64_t)evbuffer_get_length(answer)});
    if (request->answer_json_size) {
        char length[NUMBER_SIZE];
        *number_write_whole(length, request->answer_json_size) = '\0';
        http_set_header(request->http, HEADER_LENGTH, length);
    }
    http_reply(request->http, 200,
               request->answer_json_size ? "application/octet-stream" : "application/json", answer,
               true);
    inference_end(request);
}

bool inference_drop_if_abandoned(inference *request) {
    if (!http_is_abandoned(request->http))
        return false;
    motley_error_set(&request->error, MOTLEY_TIMED_OUT, "the client has gone");
    inference_fail(request, &request->error);
    return true;
}

/* Time-outs. As in Triton they bound the wait, and a run that has begun is finished. */

static uint64_t timeout_us(const inference *request) {
    const uint64_t asked = request->message.timeout_us;
    const uint64_t most = (uint64_t)request->engine->source->config.timeout_us;
    return asked && (!most || asked < most) ? asked : most;
}

static void on_timeout(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    inference *request = context;
    if (!request->is_waiting)
        return;
    motley_error_set(&request->error, MOTLEY_TIMED_OUT,
                     "the request's timeout of %" PRIu64
                     " microseconds expired before model \"%s\" could run it",
                     timeout_us(request), request->version->model->name);
    inference_fail(request, &request->error);
}

static bool start_timer(inference *request) {
    const uint64_t us = timeout_us(request);
    if (!us || us > INT64_MAX / 1024)
        return true;
    const uint64_t passed = steady_ns() - request->came_ns;
    const struct timeval left = timeval_of(us * 1000 > passed ? us * 1000 - passed : 0);
    request->timer = evtimer_new(request->serving->daemon->base, on_timeout, request);
    return request->timer && evtimer_add(request->timer, &left) == 0;
}

/* Beginning */

static void on_model_loaded(waiter *place, const motley_error *problem) {
    inference *request = inference_at(place);
    if (problem)
        inference_fail(request, problem);
    else if (inference_match(request, &request->error) != MOTLEY_OK)
        inference_fail(request, &request->error);
    else if (request->engine->source->config.has_sequences)
        sequence_enter(request);
    else
        queue_add(request);
}

static motley_status find_engine(inference *request, motley_error *error) {
    if (request->serving->is_stopping)
        return STOPPING(error);
    request->engine = engine_of(request->version);
    if (!request->engine || !start_timer(request))
        return OUT_OF_MEMORY(error);
    request->engine->used_ns = request->came_ns;
    return MOTLEY_OK;
}

static void await_model(inference *request) {
    if (request->error.status != MOTLEY_OK || find_engine(request, &request->error) != MOTLEY_OK) {
        inference_fail(request, &request->error);
        return;
    }
    request->place = (waiter){.resume = on_model_loaded, .needs_plan = true};
    engine_await(request->engine, &request->place);
}

static void read_message(chore *item) {
    inference *request = CONTAINER_OF(item, inference, chore);
    if (!request->is_raw)
        request->error.status =
            message_read(request->serving->daemon->runtime, request->body, request->body_size,
                         request->json_size, &request->message, &request->error);
}

/* The model may have been unloaded or replaced meanwhile. */
static void end_long_reading(chore *item) {
    inference *request = CONTAINER_OF(item, inference, chore);
    inference_set_waiting(request, false);
    request->version = version_of_route(request->serving, request->http);
    if (!request->version) {
        inference_end(request);
        return;
    }
    inference_set_waiting(request, true);
    await_model(request);
}

static motley_status find_json(inference *request, motley_error *error) {
    const char *header = http_header(request->http, HEADER_LENGTH), *end = header;
    uint64_t length = request->body_size;
    if (header && (number_read(&end, MOTLEY_UINT64, &length) != NUMBER_OK || *end))
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           HEADER_LENGTH " is \"%.40s\", which is not a number of bytes", header);
    if (length > request->body_size)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           HEADER_LENGTH " is %" PRIu64 ", but the body has only %zu bytes", length,
                           request->body_size);
    request->json_size = length;
    request->is_raw = header && !length;
    return MOTLEY_OK;
}

static motley_status join_queue(inference *request, motley_error *error) {
    served_version *version = request->version;
    if (version->waiting >= queue_capacity(version)) {
        const bool own = version->model->source->config.max_queue;
        version->statistics.turned_away++;
        return MOTLEY_FAIL(error, MOTLEY_BUSY,
                           "the queue of model \"%s\" is full, with %" PRIu64
                           " requests (%s); try again later",
                           version->model->name, version->waiting,
                           own ? "its max_queue_size" : "serving.max_queued");
    }
    inference_set_waiting(request, true);
    return MOTLEY_OK;
}

void route_infer(http_request *http, void *context) {
    serving *part = context;
    served_version *version = refuse_if_draining(part, http) ? NULL : version_of_route(part, http);
    if (!version || !billing_admits(part->daemon, http, caller_of(http)->owner_id))
        return;
    inference *request = malloc(sizeof *request);
    if (!request) {
        http_fail(http, 503, "out of memory");
        return;
    }
    *request = (inference){.chore = {read_message, end_long_reading},
                           .serving = part,
                           .http = http,
                           .version = version,
                           .error = MOTLEY_ERROR_INIT,
                           .came_ns = steady_ns()};
    request->body = http_body(http, &request->body_size);
    part->open_requests++;
    if (find_json(request, &request->error) != MOTLEY_OK ||
        join_queue(request, &request->error) != MOTLEY_OK) {
        inference_fail(request, &request->error);
    } else if (request->json_size > MAX_JSON_ON_LOOP || request->body_size > MAX_BODY_ON_LOOP) {
        chore_start(part->daemon, &request->chore);
    } else {
        read_message(&request->chore);
        await_model(request);
    }
}
