/* A model's queue, and the forming of batches. A request runs as soon as an instance is free, so
 * batches form only from those that had to wait in any case, or that came together. */
#include "internal.h"

#include <sys/timerfd.h>
#include <unistd.h>

enum { DEFAULT_LEVEL = 2, MAX_BATCH_BYTES = 16 << 20 }; /* which the loop copies together */

static uint64_t level_of(const inference *request) {
    const model_config *config = &request->engine->source->config;
    const uint64_t asked = request->message.priority;
    if (asked && (!config->priority_levels || asked <= (uint64_t)config->priority_levels))
        return asked;
    return config->default_priority ? (uint64_t)config->default_priority : DEFAULT_LEVEL;
}

static void measure(inference *request) {
    for (uint32_t i = 0; i < request->engine->signature.graph->input_count; i++) {
        const motley_view *view = motley_tensor_view(request->inputs[i]);
        const uint64_t count = (uint64_t)motley_view_count(view);
        const uint64_t rows = view->rank && count ? (uint64_t)view->dims[0] : 0;
        request->rows = !i || rows == request->rows ? rows : 0;
        request->elements += count;
        request->bytes += motley_view_bytes(view);
    }
    request->runs_alone = !request->engine->may_batch || !request->rows;
}

static void on_delay(evutil_socket_t timer, short what, void *model) {
    uint64_t count;
    if (what & EV_READ)
        (void)!read(timer, &count, sizeof count);
    queue_pump(model);
}

/* libevent's own timers go by the kernel's tick, which would make 4 ms of a delay of 0.1. */
static struct event *delay_of(engine *model) {
    if (model->delay)
        return model->delay;
    const bool has_timer = model->source->config.queue_delay_us > 0;
    const int timer = has_timer ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK) : -1;
    if (timer >= 0 || !has_timer)
        model->delay = event_new(model->serving->daemon->base, timer, has_timer ? EV_READ : 0,
                                 on_delay, model);
    if (timer >= 0 && !model->delay)
        (void)close(timer);
    return model->delay;
}

/* A quick run is over before the next request is read, so no queue would ever form. Instead it
 * waits until the loop has read the requests that have already come, while the queue has room for
 * them. */
static bool waits_for_end_of_turn(engine *model, const inference *request) {
    if (!model->was_last_run_quick || request->runs_alone ||
        model->version->waiting >= queue_capacity(model->version) / 2 || !delay_of(model))
        return false;
    event_active(model->delay, EV_TIMEOUT, 0);
    return true;
}

uint64_t queue_capacity(const served_version *version) {
    const model_source *source = version->model->source;
    return source && source->config.max_queue ? (uint64_t)source->config.max_queue
                                              : version->model->serving->max_queue;
}

void queue_add(inference *request) {
    engine *model = request->engine;
    measure(request);
    request->level = level_of(request);
    waiter *before = TAILQ_LAST(&model->queue, waiter_list);
    while (before && inference_at(before)->level > request->level)
        before = TAILQ_PREV(before, waiter_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&model->queue, before, &request->place, link);
    else
        TAILQ_INSERT_HEAD(&model->queue, &request->place, link);
    request->place.list = &model->queue;
    if (!waits_for_end_of_turn(model, request))
        queue_pump(model);
}

void queue_retry(engine *model, waiter_list *batch) {
    for (waiter *last; (last = TAILQ_LAST(batch, waiter_list));) {
        waiter_leave(last);
        inference_at(last)->runs_alone = true;
        last->list = &model->queue;
        TAILQ_INSERT_HEAD(&model->queue, last, link);
    }
}

/* Batches */

static bool can_join(const inference *first, const inference *other) {
    if (other->runs_alone || http_is_abandoned(other->http))
        return false;
    for (uint32_t i = 0; i < first->engine->signature.graph->input_count; i++) {
        const motley_view *a = motley_tensor_view(first->inputs[i]),
                          *b = motley_tensor_view(other->inputs[i]);
        if (a->rank != b->rank ||
            memcmp(a->dims + 1, b->dims + 1, (size_t)(a->rank - 1) * sizeof *a->dims) != 0)
            return false;
    }
    return true;
}

/* Moves the first request, and those that can go with it, into `batch`; or with NULL only looks.
 * Returns whether there is room for no more. Until a run has been timed, there is none. */
static bool fill_batch(engine *model, waiter_list *batch) {
    const serving *part = model->serving;
    const int64_t own_rows = model->source->config.max_batch_size;
    const uint64_t most_rows = own_rows > 0 ? (uint64_t)own_rows : part->max_batch;
    const inference *first = inference_at(TAILQ_FIRST(&model->queue));
    uint64_t rows = 0, elements = 0, bytes = 0;
    for (waiter *place = TAILQ_FIRST(&model->queue), *next; place; place = next) {
        next = TAILQ_NEXT(place, link);
        const inference *request = inference_at(place);
        if (request != first && !can_join(first, request))
            continue;
        rows += request->rows;
        elements += request->elements;
        bytes += request->bytes;
        if (request != first &&
            (rows > most_rows || bytes > MAX_BATCH_BYTES ||
             (double)elements * model->ns_per_element > (double)part->batch_budget_ns))
            return true;
        if (batch) {
            waiter_leave(place);
            waiter_join(place, batch);
        }
        if (first->runs_alone || rows >= most_rows || model->ns_per_element == 0)
            return true;
    }
    return false;
}

/* A config's delay holds only while the model is running for others, so a lone client never waits.
 */
static bool waits_for_company(engine *model) {
    const uint64_t delay_ns = (uint64_t)model->source->config.queue_delay_us * 1000;
    if (!delay_ns || !model->busy || fill_batch(model, NULL))
        return false;
    const uint64_t waited_ns = steady_ns() - inference_at(TAILQ_FIRST(&model->queue))->came_ns;
    if (waited_ns >= delay_ns)
        return false;
    const uint64_t left_ns = delay_ns - waited_ns;
    const struct itimerspec once = {
        .it_value = {(time_t)(left_ns / 1000000000), (long)(left_ns % 1000000000)}};
    return delay_of(model) && timerfd_settime(event_get_fd(model->delay), 0, &once, NULL) == 0 &&
           event_add(model->delay, NULL) == 0;
}

/* A run may end within this, and its end add to the queue. */
void queue_pump(engine *model) {
    if (model->is_pumping)
        return;
    model->is_pumping = true;
    model->holds++;
    for (inference *first; (first = inference_at(TAILQ_FIRST(&model->queue)));) {
        if (model->serving->is_stopping) {
            (void)STOPPING(&first->error);
            inference_fail(first, &first->error);
            continue;
        }
        if (inference_drop_if_abandoned(first))
            continue;
        if (model->busy == model->instance_count || waits_for_company(model))
            break;
        instance *runner = model->instances;
        while (runner->size)
            runner++;
        (void)fill_batch(model, &runner->batch);
        run_start(runner);
    }
    model->is_pumping = false;
    engine_release(model);
}
