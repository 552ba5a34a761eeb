/* The models that run here. Each has at most one chore under way, which loads it or takes a step;
 * between two of those the loop lets requests join and leave. */
#include "daemon/store/funds.h"
#include "internal.h"

typedef struct local_model {
    chore chore;
    struct local_model *next;
    struct language *part;
    generator_options options;
    generator *generator;  /* NULL until it is loaded */
    completion *unread;    /* wait for the tokenizer */
    completion *active;    /* have their tokens; the oldest first */
    int64_t request_count; /* those, and the ones that are being encoded */
    bool is_busy;
    motley_error error; /* of the chore */
    uint64_t step_ns;
    struct event *on_idle;
    char *name, folder[];
} local_model;

static void advance(local_model *model);

static void append(completion **list, completion *asked) {
    while (*list)
        list = &(*list)->next;
    asked->next = NULL;
    *list = asked;
}

/* Unloading */

static void close_model(chore *self) {
    generator_close(((local_model *)self)->generator);
}

static void free_model(chore *self) {
    free(self);
}

static void unlist(local_model *model) {
    local_model **place = &model->part->models;
    while (*place != model)
        place = &(*place)->next;
    *place = model->next;
    event_free(model->on_idle);
}

static void unload(local_model *model) {
    unlist(model);
    model->chore = (chore){.work = close_model, .done = free_model};
    chore_start(model->part->daemon, &model->chore);
}

static void on_idle(evutil_socket_t none, short what, void *context) {
    local_model *model = context;
    (void)none, (void)what;
    if (!model->request_count && !model->is_busy)
        unload(model);
}

/* The list is by last use, the latest first. */
static void make_room(struct language *part) {
    int64_t kept = 0;
    for (local_model *each = part->models, *next; each; each = next) {
        next = each->next;
        if (++kept > setting_int(part->daemon->settings, "language.max_loaded") &&
            !each->request_count && !each->is_busy)
            unload(each);
    }
}

void local_free_all(struct language *part) {
    for (local_model *model; (model = part->models); free(model)) {
        part->models = model->next;
        event_free(model->on_idle);
        generator_close(model->generator);
    }
}

/* Steps */

static void fail(completion *asked, int status, const char *message) {
    for (size_t i = 0; i < asked->choice_count; i++)
        generation_release(asked->choices[i].running);
    asked->model->request_count--;
    completion_fail(asked, status, message);
}

/* Each generation of a step pays for an equal share of it, and for the tokens that are new. Of the
 * copies of a prompt, only the first pays for its tokens. */
static void count_step(completion *asked, size_t index, const generation_progress *progress,
                       uint32_t shares) {
    struct language *part = asked->part;
    choice *own = &asked->choices[index];
    const size_t made = progress->token_count - own->token_count;
    const size_t read = progress->read_count - own->read_count;
    const size_t reused = read && !own->read_count ? progress->reused_count : 0;
    const bool is_first_copy = index % asked->copies == 0;
    own->token_count = progress->token_count;
    own->read_count = progress->read_count;
    asked->new_tokens += (int64_t)made;
    asked->reused_tokens += is_first_copy ? (int64_t)reused : 0;
    part->generated_tokens += made;
    part->prompt_tokens += read;
    part->reused_tokens += reused;
    billing_charge(part->daemon, asked->owner,
                   &(served){asked->model->step_ns / shares,
                             motley_runtime_threads(part->daemon->runtime),
                             generator_describe(asked->model->generator)->session, 1.0 / shares,
                             (int64_t)(made + (is_first_copy ? read : 0)), 0});
}

/* Returns whether the request goes on. */
static bool pass_on(completion *asked, uint32_t shares) {
    for (size_t i = 0; i < asked->started_count; i++) {
        choice *own = &asked->choices[i];
        const generation_progress *progress = own->running ? generation_look(own->running) : NULL;
        if (!progress)
            continue;
        if (progress->failure) {
            const motley_error failure = *progress->failure;
            fail(asked, http_status_of(failure.status), failure.message);
            return false;
        }
        count_step(asked, i, progress, shares);
        completion_update(asked, i, progress);
        if ((own->has_ended = progress->state != GENERATION_RUNNING)) {
            generation_release(own->running);
            own->running = NULL;
            asked->ended_count++;
        }
    }
    if (asked->ended_count < asked->choice_count)
        return true;
    asked->model->request_count--;
    completion_finish(asked);
    return false;
}

/* Returns whether the request goes on. */
static bool check_wanted(completion *asked) {
    const struct language *part = asked->part;
    if (part->has_stopped || http_is_abandoned(asked->http))
        fail(asked, 503, part->has_stopped ? "the daemon is stopping" : "the client has gone");
    else if (!billing_has_funds(part->daemon, asked->owner))
        fail(asked, 402, NO_FUNDS);
    else
        return true;
    return false;
}

static size_t streams_of(const completion *asked) {
    return asked->started_count - asked->ended_count;
}

static size_t streams_of_owner(const local_model *model, int64_t owner) {
    size_t count = 0;
    for (const completion *each = model->active; each; each = each->next)
        count += each->owner == owner ? streams_of(each) : 0;
    return count;
}

/* A free stream goes to the owner who has the fewest, then to such a request, and then to the
 * oldest. No request takes the last of several, since a running text is never interrupted. */
static completion **next_to_start(local_model *model) {
    const size_t all = model->options.streams, most = all > 1 ? all - 1 : 1;
    completion **best = NULL;
    size_t least = SIZE_MAX;
    for (completion **place = &model->active, *each; (each = *place); place = &each->next) {
        if (each->started_count == each->choice_count || streams_of(each) == most)
            continue;
        const size_t held = streams_of_owner(model, each->owner) * all + streams_of(each);
        best = held < least ? place : best;
        least = held < least ? held : least;
    }
    return best;
}

static void fill_streams(local_model *model) {
    while (generator_running(model->generator) < model->options.streams) {
        completion **best = next_to_start(model);
        if (!best)
            return;
        completion *asked = *best;
        motley_error error = MOTLEY_ERROR_INIT;
        const generation_request request = completion_request(asked, asked->started_count);
        choice *own = &asked->choices[asked->started_count++];
        if (generator_start(model->generator, &request, &own->running, &error) != MOTLEY_OK) {
            *best = asked->next;
            fail(asked, http_status_of(error.status), error.message);
        }
    }
}

static void take_step(chore *self) {
    local_model *model = (local_model *)self;
    const uint64_t start_ns = steady_ns();
    /* Each generation tells its own failure. */
    if (generator_step(model->generator, &model->error) != MOTLEY_OK)
        group_check(model->part->daemon);
    model->step_ns = steady_ns() - start_ns;
}

static void after_step(chore *self) {
    local_model *model = (local_model *)self;
    uint32_t shares = 0;
    for (const completion *each = model->active; each; each = each->next)
        shares += (uint32_t)streams_of(each);
    model->is_busy = false;
    model->part->steps++;
    for (completion **place = &model->active, *each; (each = *place);) {
        completion *next = each->next;
        if (pass_on(each, shares ? shares : 1))
            place = &each->next;
        else
            *place = next;
    }
    advance(model);
}

static int64_t idle_time_us(const struct language *part) {
    int64_t room = setting_int(part->daemon->settings, "language.max_loaded");
    for (const local_model *each = part->models; each; each = each->next)
        room--;
    return room < 0 ? 0 : setting_int(part->daemon->settings, "language.keep_warm") / 1000;
}

static void advance(local_model *model) {
    if (model->is_busy)
        return;
    for (completion **place = &model->active, *each; (each = *place);) {
        completion *next = each->next;
        if (check_wanted(each))
            place = &each->next;
        else
            *place = next;
    }
    fill_streams(model);
    model->is_busy = generator_running(model->generator) > 0;
    model->chore = (chore){.work = take_step, .done = after_step};
    if (model->is_busy)
        chore_start(model->part->daemon, &model->chore);
    else if (!model->request_count)
        timer_set(model->on_idle, idle_time_us(model->part));
}

void local_wake_all(struct language *part) {
    for (local_model *each = part->models; each; each = each->next)
        advance(each);
}

/* Joining */

static void encode(chore *self) {
    completion *asked = (completion *)self;
    asked->error.status = completion_encode(asked, asked->model->generator, &asked->error);
}

static void after_encoding(chore *self) {
    completion *asked = (completion *)self;
    local_model *model = asked->model;
    if (asked->error.status == MOTLEY_OK)
        append(&model->active, asked);
    else
        fail(asked, asked->error.status == MOTLEY_NO_MEMORY ? 503 : 400, asked->error.message);
    advance(model);
}

static void start_encoding(completion *asked) {
    asked->chore = (chore){.work = encode, .done = after_encoding};
    chore_start(asked->part->daemon, &asked->chore);
}

static void load(chore *self) {
    local_model *model = (local_model *)self;
    model->error.status = generator_open(model->part->daemon->runtime, model->folder,
                                         &model->options, &model->generator, &model->error);
    if (!model->generator)
        group_check(model->part->daemon);
}

static void after_loading(chore *self) {
    local_model *model = (local_model *)self;
    motley_error *error = &model->error;
    const char *why_copies =
        model->generator ? generator_describe(model->generator)->why_copies : NULL;
    model->is_busy = false;
    model->options.streams = model->generator ? generator_describe(model->generator)->streams : 0;
    model->part->loads += model->generator != NULL;
    log_event(model->generator && !why_copies ? LOG_INFO : LOG_WARNING,
              !model->generator ? "a language model cannot be loaded"
              : why_copies      ? "a language model runs as it was exported, which is slower"
                                : "a language model is loaded",
              "{s:s,s:o*}", "model", model->name, "reason",
              model->generator && !why_copies
                  ? NULL
                  : text_json(why_copies ? why_copies : error->message));
    if (!model->generator)
        motley_error_set(error, error->status, "the model \"%s\" cannot be loaded: %s", model->name,
                         error->message);
    for (completion *each; (each = model->unread);) {
        model->unread = each->next;
        if (model->generator)
            start_encoding(each);
        else
            fail(each, error->status == MOTLEY_NO_MEMORY ? 503 : 400, error->message);
    }
    if (!model->generator)
        unload(model);
}

static local_model **place_of(local_model **place, const char *name) {
    while (*place && strcmp((*place)->name, name) != 0)
        place = &(*place)->next;
    return place;
}

bool local_is_loaded(const struct language *part, const char *name) {
    local_model *first = part->models;
    const local_model *found = *place_of(&first, name);
    return found && !found->unread;
}

static local_model *start_loading(struct language *part, const char *folder) {
    const program_settings *settings = part->daemon->settings;
    local_model *model = malloc(sizeof *model + strlen(folder) + 1);
    struct event *timer = model ? evtimer_new(part->daemon->base, on_idle, model) : NULL;
    if (!timer) {
        free(model);
        return NULL;
    }
    *model = (local_model){
        .chore = {.work = load, .done = after_loading},
        .part = part,
        .options = {.streams = (uint32_t)setting_int(settings, "language.max_streams"),
                    .context = (uint32_t)setting_int(settings, "language.max_context"),
                    .step_tokens = (uint32_t)setting_int(settings, "language.step_tokens"),
                    .load_flags = MOTLEY_LOAD_COPY,
                    .chorus = group_chorus(part->daemon)},
        .is_busy = true,
        .error = MOTLEY_ERROR_INIT,
        .on_idle = timer};
    memcpy(model->folder, folder, strlen(folder) + 1);
    model->name = strrchr(model->folder, '/') + 1;
    chore_start(part->daemon, &model->chore);
    return model;
}

void local_submit(completion *asked, const char *folder) {
    struct language *part = asked->part;
    if (completion_read(asked, &asked->error) != MOTLEY_OK) {
        completion_fail(asked, http_status_of(asked->error.status), asked->error.message);
        return;
    }
    local_model **place = place_of(&part->models, asked->name), *model = *place;
    const bool is_loading = !model || model->unread;
    if (model)
        *place = model->next;
    else if (!(model = start_loading(part, folder))) {
        completion_fail(asked, 503, "out of memory");
        return;
    }
    model->next = part->models;
    part->models = asked->model = model;
    model->request_count++;
    make_room(part);
    if (is_loading)
        append(&model->unread, asked);
    else
        start_encoding(asked);
}
