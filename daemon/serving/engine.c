/* The life of a loaded model: its loading, its share of the memory limit, and its unloading. */
#include "internal.h"

#include <unistd.h>

static engine *engine_at(chore *item) {
    return CONTAINER_OF(item, engine, chore);
}

static void start_chore(engine *model, void (*work)(chore *), void (*done)(chore *)) {
    model->chore = (chore){.work = work, .done = done};
    chore_start(model->serving->daemon, &model->chore);
}

static bool is_installed(const engine *model) {
    return model->version->engine == model;
}

/* Ending */

static void clear_engine(chore *item) {
    engine_clear(engine_at(item));
}

static void free_engine(chore *item) {
    engine *model = engine_at(item);
    serving *part = model->serving;
    if (model->state == ENGINE_LOADED)
        log_event(LOG_INFO, "model unloaded", "{s:s,s:s}", "model", model->source->name, "version",
                  model->version->name);
    TAILQ_REMOVE(&part->engines, model, link);
    const int timer = model->delay ? event_get_fd(model->delay) : -1;
    if (model->delay)
        event_free(model->delay);
    if (timer >= 0)
        (void)close(timer);
    json_decref(model->metadata);
    json_decref(model->config);
    source_release(model->source);
    free(model);
    engines_make_room(part);
}

void engine_release(engine *model) {
    if (!model || --model->holds)
        return;
    if (model->delay)
        (void)event_del(model->delay);
    start_chore(model, clear_engine, free_engine);
}

void version_unload(served_version *version) {
    engine *model = version->engine;
    version->engine = NULL;
    engine_release(model);
}

/* Loading. It holds the engine until it has ended, in one of the next two. */

static void resume_waiters(engine *model, bool all, const motley_error *problem) {
    waiter_list ready = TAILQ_HEAD_INITIALIZER(ready);
    for (waiter *place = TAILQ_FIRST(&model->waiters), *next; place; place = next) {
        next = TAILQ_NEXT(place, link);
        if (all || !place->needs_plan) {
            waiter_leave(place);
            waiter_join(place, &ready);
        }
    }
    for (waiter *place; (place = waiter_take(&ready));)
        place->resume(place, problem);
}

static void end_loading(engine *model, engine_state state) {
    model->state = state;
    if (state == ENGINE_FAILED && is_installed(model))
        version_unload(model->version);
    resume_waiters(model, true, state == ENGINE_FAILED ? &model->error : NULL);
    engine_release(model);
}

/* A fault in the files is remembered until they or the settings change. Anything else may pass. */
static void fail_loading(engine *model) {
    motley_error *error = &model->error;
    const char *reason = engine_message(model, error);
    const bool may_pass = error->status == MOTLEY_NO_MEMORY || error->status == MOTLEY_BUSY ||
                          error->status == MOTLEY_CANCELLED || error->status == MOTLEY_DEVICE_LOST;
    if (is_installed(model) && !may_pass && !model->version->problem)
        model->version->problem = strdup(reason);
    log_event(LOG_WARNING, "a model cannot be loaded", "{s:s,s:o,s:o}", "model",
              model->source->name, "file", text_json(model->path), "error", text_json(reason));
    motley_error_set(error, may_pass ? error->status : MOTLEY_INVALID,
                     "model \"%s\" cannot be loaded: %s", model->source->name, reason);
    end_loading(model, ENGINE_FAILED);
}

static void tell_of_load(const engine *model) {
    const model_config *config = &model->source->config;
    const char *name = model->source->name;
    log_event(LOG_INFO, "model loaded", "{s:s,s:s,s:I,s:b}", "model", name, "version",
              model->version->name, "bytes", (json_int_t)model->bytes, "batching",
              model->may_batch);
    if (json_array_size(config->ignored))
        log_event(LOG_WARNING, "fields of a model's config have no effect here", "{s:s,s:O}",
                  "model", name, "fields", config->ignored);
    if (model->may_batch && model->rows.status != MOTLEY_OK)
        log_event(
            LOG_WARNING,
            "a model is batched as its config asks, though its rows are not proven independent",
            "{s:s,s:o}", "model", name, "reason", text_json(engine_message(model, &model->rows)));
}

static void plan_model(chore *item) {
    engine *model = engine_at(item);
    model->error.status = engine_plan(model, &model->error);
}

static void end_planning(chore *item) {
    engine *model = engine_at(item);
    serving *part = model->serving;
    if (model->error.status != MOTLEY_OK) {
        fail_loading(model);
    } else {
        tell_of_load(model);
        model->version->statistics.loads++;
        end_loading(model, ENGINE_LOADED);
    }
    engines_make_room(part);
}

static void read_model(chore *item) {
    engine *model = engine_at(item);
    model->error.status = engine_read(model, &model->error);
}

static void publish(const engine *model) {
    served_version *version = model->version;
    json_decref(version->metadata);
    json_decref(version->config);
    version->metadata = json_incref(model->metadata);
    version->config = json_incref(model->config);
}

static motley_status check_size(engine *model) {
    char needs[BYTES_TEXT_SIZE], limit[BYTES_TEXT_SIZE];
    if (model->bytes <= model->serving->memory_limit)
        return MOTLEY_OK;
    return MOTLEY_FAIL(
        &model->error, MOTLEY_LIMIT, "its weights take %s, but serving.memory_limit is %s",
        bytes_text(model->bytes, needs), bytes_text(model->serving->memory_limit, limit));
}

static void end_reading(chore *item) {
    engine *model = engine_at(item);
    if (model->error.status != MOTLEY_OK || check_size(model) != MOTLEY_OK) {
        fail_loading(model);
    } else {
        model->state = ENGINE_AWAITS_ROOM;
        if (is_installed(model))
            publish(model);
        resume_waiters(model, false, NULL);
    }
    engines_make_room(model->serving);
}

/* A model's size is known only once it is read. So that at most one is in memory beyond the limit,
 * they are read in turn. */
static void read_next(serving *part) {
    engine *model = TAILQ_FIRST(&part->engines);
    while (model && model->state > ENGINE_AWAITS_ROOM)
        model = TAILQ_NEXT(model, link);
    if (!model || model->state != ENGINE_NEW)
        return;
    model->state = ENGINE_READING;
    start_chore(model, read_model, end_reading);
}

engine *engine_create(served_version *version, model_source *source, const char *path) {
    serving *part = version->model->serving;
    engine *model = malloc(sizeof *model);
    if (!model)
        return NULL;
    const int64_t instances = source->config.instances;
    *model = (engine){.serving = part,
                      .version = version,
                      .source = source_retain(source),
                      .path = path,
                      .holds = 2,
                      .error = MOTLEY_ERROR_INIT,
                      .rows = MOTLEY_ERROR_INIT,
                      .used_ns = steady_ns(),
                      .instance_count = instances ? (uint32_t)instances : part->instances};
    TAILQ_INIT(&model->waiters);
    TAILQ_INIT(&model->queue);
    TAILQ_INSERT_TAIL(&part->engines, model, link);
    read_next(part);
    return model;
}

engine *engine_of(served_version *version) {
    if (!version->engine)
        version->engine = engine_create(version, version->model->source, version->path);
    if (version->engine)
        version->engine->holds++;
    return version->engine;
}

void engine_install(engine *model) {
    version_unload(model->version);
    model->version->engine = model;
    model->holds++;
    publish(model);
}

void engine_await(engine *model, waiter *place) {
    model->is_wanted |= place->needs_plan;
    if (model->state == ENGINE_LOADED || (model->state > ENGINE_READING && !place->needs_plan))
        place->resume(place, NULL);
    else
        waiter_join(place, &model->waiters);
}

/* The memory limit */

/* Of all models, or of those that are not on their way out. */
static uint64_t bytes_in_use(const serving *part, bool only_staying) {
    uint64_t bytes = 0;
    const engine *model;
    TAILQ_FOREACH(model, &part->engines, link)
    if (model->is_charged &&
        (!only_staying || is_installed(model) || model->state == ENGINE_PLANNING))
        bytes += model->bytes;
    return bytes;
}

/* An idle model if there is one, and then the one that was used longest ago. */
static engine *choose_to_unload(const serving *part) {
    engine *model, *best = NULL;
    TAILQ_FOREACH(model, &part->engines, link) {
        if (model->state != ENGINE_LOADED || !is_installed(model) || !model->bytes)
            continue;
        const bool is_idle = model->holds == 1;
        if (!best || (is_idle == (best->holds == 1) ? model->used_ns < best->used_ns : is_idle))
            best = model;
    }
    return best;
}

/* A busy model finishes the requests that it has, so the room may come only later. */
static bool make_room_for(serving *part, uint64_t bytes) {
    for (const engine *unloaded; bytes_in_use(part, true) + bytes > part->memory_limit &&
                                 (unloaded = choose_to_unload(part));)
        version_unload(unloaded->version);
    return bytes_in_use(part, false) + bytes <= part->memory_limit;
}

/* Returns false if it has to wait, and so have those behind it. */
static bool admit(engine *model) {
    serving *part = model->serving;
    if (!model->is_wanted) { /* it was only asked about */
        end_loading(model, ENGINE_FAILED);
    } else if (part->is_stopping) {
        (void)STOPPING(&model->error);
        fail_loading(model);
    } else if (check_size(model) != MOTLEY_OK) { /* the limit was lowered meanwhile */
        fail_loading(model);
    } else if (make_room_for(part, model->bytes)) {
        model->state = ENGINE_PLANNING;
        model->is_charged = true;
        start_chore(model, plan_model, end_planning);
    } else {
        return false;
    }
    return true;
}

void engines_make_room(serving *part) {
    engine *model;
    (void)make_room_for(part, 0);
    TAILQ_FOREACH(model, &part->engines, link)
    if (model->state == ENGINE_AWAITS_ROOM && !admit(model))
        break;
    read_next(part);
}

void engines_stop(serving *part) {
    engine *model;
    engines_make_room(part);
    TAILQ_FOREACH(model, &part->engines, link) {
        if (model->state != ENGINE_LOADED || !model->holds)
            continue;
        for (uint32_t i = 0; i < model->instance_count; i++)
            if (model->instances[i].task)
                motley_task_cancel(model->instances[i].task);
        queue_pump(model);
    }
    for (const served_model *record = part->models; record; record = record->next)
        for (served_version *version = record->versions; version; version = version->next)
            version_unload(version);
}
