#include "orders.h"

#include <stdlib.h>

typedef struct opening {
    uint32_t streams, context, step_tokens, copies_cache, load_flags;
    char name[NAME_MAX + 1], model[PATH_MAX];
} opening;

static motley_status from_leader(const mesh *ranks, void *data, uint64_t bytes,
                                 motley_error *error) {
    return bytes ? ranks->transport->broadcast(ranks->link, MOTLEY_ALL_RANKS, 0, data, bytes, error)
                 : MOTLEY_OK;
}

/* Once "auto" has left the others idle, they hear of nothing but the end. */
static bool works_alone(const mesh *ranks) {
    return !ranks->is_open && mesh_grid_size(ranks) == 1;
}

static motley_status spoil_if(chorus *group, motley_status status, const motley_error *error) {
    if (status != MOTLEY_OK && group->failure.status == MOTLEY_OK)
        motley_error_set(&group->failure, status, "%s", error->message);
    return status;
}

motley_status order_give(chorus *group, order_kind kind, uint32_t model, void *data, uint64_t bytes,
                         motley_error *error) {
    chorus_order order = {kind, model, bytes};
    if (group->failure.status != MOTLEY_OK)
        return MOTLEY_FAIL(error, group->failure.status, "%s", group->failure.message);
    if (group->ranks->rank || (kind != ORDER_END && works_alone(group->ranks)))
        return MOTLEY_OK;
    MOTLEY_TRY(spoil_if(group, from_leader(group->ranks, &order, sizeof order, error), error));
    return spoil_if(group, from_leader(group->ranks, data, bytes, error), error);
}

motley_status opening_begin(chorus *group, const char *folder, const generator_options *options,
                            motley_error *error) {
    opening asked = {options->streams, options->context, options->step_tokens,
                     options->copies_cache, .load_flags = options->load_flags};
    (void)snprintf(asked.name, sizeof asked.name, "%s", basename(folder));
    (void)snprintf(asked.model, sizeof asked.model, "%s", options->model ? options->model : "");
    (void)pthread_mutex_lock(&group->lock);
    return order_give(group, ORDER_OPEN, ++group->opened_count, &asked, sizeof asked, error);
}

void opening_end(chorus *group) {
    (void)pthread_mutex_unlock(&group->lock);
}

motley_status opening_agree(chorus *group, motley_status own, uint64_t hash, motley_error *error) {
    struct verdict {
        uint64_t hash;
        motley_error error;
    } mine = {hash, *error}, *all = NULL;
    if (works_alone(group->ranks) || group->failure.status != MOTLEY_OK)
        return own;
    mine.error.status = own;
    motley_status status = spoil_if(
        group, mesh_collect(group->ranks, &mine, sizeof mine, (void **)&all, error), error);
    for (uint32_t i = 0; status == MOTLEY_OK && i < group->ranks->count; i++)
        if (all[i].error.status != MOTLEY_OK)
            status =
                i ? MOTLEY_FAIL(error, all[i].error.status, "rank %u: %s", i, all[i].error.message)
                  : MOTLEY_FAIL(error, all->error.status, "%s", all->error.message);
        else if (all[i].hash != all->hash)
            status = MOTLEY_FAIL(error, MOTLEY_INVALID, "ranks 0 and %u differ in their models", i);
    free(all);
    return status;
}

motley_status chorus_end(chorus *self, motley_error *error) {
    (void)pthread_mutex_lock(&self->lock);
    const motley_status status = order_give(self, ORDER_END, 0, NULL, 0, error);
    (void)pthread_mutex_unlock(&self->lock);
    return status;
}

const motley_error *chorus_failure(chorus *self) {
    (void)pthread_mutex_lock(&self->lock);
    const bool has_failed = self->failure.status != MOTLEY_OK;
    (void)pthread_mutex_unlock(&self->lock);
    return has_failed ? &self->failure : NULL;
}

/* Following */

typedef struct followed {
    struct followed *next;
    uint32_t number;
    generator *model;
} followed;

typedef struct follower {
    chorus group;
    const char *folder;
    bool is_repository;
    followed *models;
    void *data;
} follower;

/* The leader hears of a model that cannot be opened, and goes on. */
static motley_status open_model(follower *self, uint32_t number, motley_error *error) {
    const opening *asked = self->data;
    const generator_options options = {*asked->model ? asked->model : NULL,
                                       asked->streams,
                                       asked->context,
                                       asked->step_tokens,
                                       asked->copies_cache,
                                       asked->load_flags,
                                       .chorus = &self->group};
    char folder[2 * PATH_MAX];
    (void)snprintf(folder, sizeof folder, self->is_repository ? "%s/%s" : "%s%.0s", self->folder,
                   asked->name);
    followed *made = malloc(sizeof *made);
    if (!made)
        return OUT_OF_MEMORY(error);
    *made = (followed){self->models, .number = number};
    if (generator_open(self->group.ranks->runtime, folder, &options, &made->model, error) ==
        MOTLEY_OK)
        self->models = made;
    else
        free(made);
    return self->group.failure.status;
}

static void close_model(followed **place) {
    followed *closed = *place;
    *place = closed->next;
    generator_close(closed->model);
    free(closed);
}

static motley_status obey(follower *self, chorus_order *order, motley_error *error) {
    const mesh *ranks = self->group.ranks;
    MOTLEY_TRY(from_leader(ranks, order, sizeof *order, error));
    free(self->data);
    if (!(self->data = malloc(order->bytes + 1)))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(from_leader(ranks, self->data, order->bytes, error));
    if (order->kind == ORDER_OPEN)
        return open_model(self, order->model, error);
    followed **place = &self->models;
    while (*place && (*place)->number != order->model)
        place = &(*place)->next;
    if (order->kind == ORDER_CLOSE && *place)
        close_model(place);
    if (order->kind != ORDER_STEP)
        return MOTLEY_OK;
    return *place ? shared_follow_step(generator_decoder((*place)->model), self->data, error)
                  : MOTLEY_FAIL(error, MOTLEY_FAILED, "it lacks the model of a step");
}

motley_status chorus_follow(mesh *ranks, const char *folder, bool is_repository,
                            motley_error *error) {
    follower self = {CHORUS_INIT(ranks), folder, .is_repository = is_repository};
    motley_status status = MOTLEY_OK;
    for (chorus_order order = {0}; status == MOTLEY_OK && order.kind != ORDER_END;)
        status = obey(&self, &order, error);
    while (self.models)
        close_model(&self.models);
    free(self.data);
    return status;
}
