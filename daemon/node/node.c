/* The node's life, and the shifts that are under way: their limits and their ends. */
#include "node.h"

#include "daemon/blobs/blobs.h"
#include "daemon/client/client.h"
#include "daemon/log.h"
#include "daemon/market/billing.h"

#include <stdlib.h>
#include <unistd.h>

enum { TICK_US = 50000 };

/* Endings */

typedef struct errand {
    chore chore;
    attempt *tried;
    const job_kind *kinds;
} errand;

static void free_errand(chore *self) {
    free(self);
}

static void free_attempt(chore *self) {
    attempt_free(((errand *)self)->tried);
}

/* Removing a large file takes a while, so that is done away from the loop. */
void node_dispose(attempt *tried) {
    if (tried->place_in_node) {
        if ((*tried->place_in_node = tried->next_in_node))
            tried->next_in_node->place_in_node = tried->place_in_node;
        tried->daemon->node->attempt_count--;
    }
    bool has_file = false;
    for (const job_output *output = tried->outputs; output; output = output->next)
        has_file |= output->draft.path != NULL;
    errand *task = has_file ? malloc(sizeof *task) : NULL;
    if (!task) {
        attempt_free(tried);
        return;
    }
    *task = (errand){{.work = free_attempt, .done = free_errand}, tried, NULL};
    chore_start(tried->daemon, &task->chore);
}

static void on_attempt_ended(chore *self) {
    attempt *tried = (attempt *)((char *)self - offsetof(attempt, ended));
    attempt **place = tried->shift->attempts;
    while (*place != tried)
        place++;
    *place = NULL;
    tried->shift = NULL;
    tried->daemon->node->keeper->record(tried);
}

static void on_shift_done(chore *self) {
    shift *work = (shift *)self;
    struct node *own = work->daemon->node;
    shift **place = &own->shifts;
    while (*place != work)
        place = &(*place)->next;
    *place = work->next;
    shift_free(work);
    if (!own->shifts)
        timer_set(own->on_idle, setting_int(own->daemon->settings, "jobs.keep_warm") / 1000);
    own->keeper->wake(own->daemon);
}

void node_start(struct node *self, shift *work) {
    work->next = self->shifts;
    self->shifts = work;
    for (size_t i = 0; i < work->count; i++, self->attempt_count++) {
        attempt *tried = work->attempts[i];
        if ((tried->next_in_node = self->attempts))
            self->attempts->place_in_node = &tried->next_in_node;
        tried->place_in_node = &self->attempts;
        self->attempts = tried;
    }
    billing_note_work(self->daemon);
    shift_start(self->daemon, work, on_attempt_ended, on_shift_done);
    if (self->has_stopped) /* it was leased before that was known */
        shift_interrupt(work, "its node stopped taking work, so it starts again");
    if (!event_pending(self->on_tick, EV_TIMEOUT, NULL))
        timer_set(self->on_tick, TICK_US);
}

/* While they run */

void node_interrupt(struct node *self, const char *reason) {
    for (shift *work = self->shifts; work; work = work->next)
        shift_interrupt(work, reason);
}

attempt *node_find(const struct node *self, int64_t job, int64_t generation) {
    attempt *tried = self->attempts;
    while (tried &&
           (!tried->shift || tried->stored.id != job || tried->stored.generation != generation))
        tried = tried->next_in_node;
    return tried;
}

void node_stop(const struct node *self, int64_t job, int64_t generation, lease_stop why) {
    attempt *tried = node_find(self, job, generation);
    const stop_order order = stop_order_of(why);
    if (!tried)
        return;
    tried->was_told_to_stop = true;
    if (why != STOP_NONE && order.outcome == ATTEMPT_INTERRUPTED)
        shift_interrupt(tried->shift, order.reason);
    else
        attempt_stop(tried, order.outcome, order.reason);
}

void node_meet(const struct node *self, int64_t job, int64_t generation, const char *meeting) {
    attempt *tried = node_find(self, job, generation);
    if (!tried)
        return;
    tried->has_met = true;
    attempt_set_meeting(tried, meeting);
}

tenure *node_list_tenures(const struct node *self) {
    tenure *list = calloc(self->attempt_count + 1, sizeof *list), *next = list;
    for (const attempt *tried = self->attempts; list && tried; tried = tried->next_in_node)
        *next++ =
            (tenure){tried->stored.id, tried->stored.generation,
                     tried->was_told_to_stop || !tried->shift, tried->has_met || !tried->shift};
    return list;
}

bool node_takes_work(const struct node *self) {
    return !self->daemon->is_draining &&
           blobs_check_disk_for_outputs(self->daemon, 0, &(motley_error)MOTLEY_ERROR_INIT) !=
               STORE_FULL;
}

static void on_tick(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    struct node *self = context;
    const int64_t now_us = wall_us();
    for (shift *work = self->shifts; work; work = work->next) {
        billing_note_work(self->daemon);
        const bool is_slow = steady_ns() - work->started_ns >= TICK_US * UINT64_C(1000);
        if (is_slow) /* so it was wrong to count its jobs as quick */
            shift_give_back(work);
        for (size_t i = 0; is_slow && i < work->count; i++)
            if (work->attempts[i]) {
                attempt_enforce_limits(work->attempts[i], now_us);
                carrying_tick(self, work->attempts[i], now_us);
                self->keeper->tick(work->attempts[i], now_us);
            }
    }
    if (self->shifts)
        timer_set(self->on_tick, TICK_US);
}

/* The part */

static void forget(chore *self) {
    for (const job_kind *kind = ((errand *)self)->kinds; kind && kind->name; kind++)
        if (kind->runner.forget)
            kind->runner.forget(kind->instance);
}

static void on_idle(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    const struct node *self = context;
    errand *task = self->shifts ? NULL : malloc(sizeof *task);
    if (!task)
        return;
    *task = (errand){{.work = forget, .done = free_errand}, NULL, self->kinds};
    chore_start(self->daemon, &task->chore);
}

static motley_status take_name(struct node *self, motley_error *error) {
    const char *name = setting_text(self->daemon->settings, "daemon.name", 0);
    self->may_rename = !*name;
    if (*name || gethostname(self->name, sizeof self->name - 1) != 0)
        (void)snprintf(self->name, sizeof self->name, "%s", name);
    if (*self->name && text_is_printable(self->name) && !strchr(self->name, ':') &&
        strlen(name) < sizeof self->name)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "daemon.name takes 1 to %zu bytes of printable UTF-8, with no colon",
                       sizeof self->name - 1);
}

static motley_status look_at_machine(struct node *self, motley_error *error) {
    self->here = machine_detect(self->daemon->runtime, self->daemon->settings);
    meters_classify(billing_meters(self->daemon), &self->here);
    return node_describe(self, error);
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct node *self = daemon->node = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    self->daemon = daemon;
    daemon->node_name = self->name;
    daemon->node_secret = self->secret;
    self->kinds = kinds_start(daemon);
    self->formats = machine_formats(daemon->runtime);
    self->on_tick = event_new(daemon->base, -1, 0, on_tick, self);
    self->on_idle = event_new(daemon->base, -1, 0, on_idle, self);
    if (!self->kinds || !self->formats || !self->on_tick || !self->on_idle)
        return OUT_OF_MEMORY(error);
    draw_hex(self->secret, sizeof self->secret);
    ranks_find_programs(self);
    MOTLEY_TRY(take_name(self, error));
    MOTLEY_TRY(look_at_machine(self, error));
    const char *address = json_string_value(json_object_get(self->description, "address"));
    if (!address || !url_copy_host(address, self->host, sizeof self->host))
        (void)gethostname(self->host, sizeof self->host - 1);
    return MOTLEY_OK;
}

static void configure(motleyd *daemon) {
    motley_error error = MOTLEY_ERROR_INIT;
    if (look_at_machine(daemon->node, &error) != MOTLEY_OK)
        log_event(LOG_ERROR, "the node keeps its old description", "{s:o}", "error",
                  text_json(error.message));
}

static void stop(motleyd *daemon) {
    daemon->node->has_stopped = true;
    node_interrupt(daemon->node, "the daemon stopped, so it starts again");
}

/* An attempt that was never recorded runs again, once its lease has ended. */
static void destroy(motleyd *daemon) {
    struct node *self = daemon->node;
    if (!self)
        return;
    for (attempt *tried; (tried = self->attempts); attempt_free(tried))
        self->attempts = tried->next_in_node;
    forget(&(errand){.kinds = self->kinds}.chore);
    if (self->on_tick)
        event_free(self->on_tick);
    if (self->on_idle)
        event_free(self->on_idle);
    json_decref(self->description);
    json_decref(self->formats);
    free(self->kinds);
    free(self);
}

const motleyd_part node_part = {
    .start = start, .configure = configure, .stop = stop, .destroy = destroy};
