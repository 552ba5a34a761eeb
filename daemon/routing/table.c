/* The part, and its copy of the trusted nodes, so that no request waits for the store. */
#include "daemon/prometheus.h"
#include "daemon/store/roster.h"
#include "internal.h"

#include <stdlib.h>

#define PREFIX "route-"

static void free_table(destination *table, size_t count) {
    for (size_t i = 0; i < count; i++) {
        json_decref(table[i].description);
        json_decref(table[i].models);
    }
    free(table);
}

static bool is_in_group(const destination *node, const node_group *group) {
    return node->group.name && strcmp(node->group.name, group->name) == 0;
}

static motley_status read_table(store_call *call, transaction *within, motley_error *error) {
    struct routing *self = (struct routing *)call;
    if (!(self->fresh = calloc(roster_span(within) + 1, sizeof *self->fresh)))
        return OUT_OF_MEMORY(error);
    FOR_EACH_NODE (node, within) {
        if (!(node->flags & NODE_IS_TRUSTED))
            continue;
        destination *added = &self->fresh[self->fresh_count++];
        *added = (destination){.id = node->id,
                               .is_own = strcmp(node->secret, self->daemon->node_secret) == 0,
                               .is_online = node->lease_until_us != 0,
                               .serves = node_is_online(node) && node->traits.has.cores,
                               .description = json_incref(node->facts[FACT_DESCRIPTION]),
                               .models = json_incref(node->facts[FACT_MODELS]),
                               .address = node->traits.address,
                               .group = node->traits.group,
                               .cores = node->traits.has.cores};
        memcpy(added->name, node->name, sizeof added->name);
        memcpy(added->secret, node->secret, sizeof added->secret);
    }
    const destination *end = self->fresh + self->fresh_count;
    for (const destination *absent = self->fresh; absent < end; absent++)
        for (destination *each = self->fresh; absent->group.name && !absent->serves && each < end;
             each++)
            each->serves &= !is_in_group(each, &absent->group);
    return MOTLEY_OK;
}

static void hear(motleyd *daemon, uint32_t notices) {
    struct routing *self = daemon->routing;
    if (!(notices & NOTICE_NODES) && !self->is_stale)
        return;
    self->is_stale = self->is_reading;
    if (self->is_reading)
        return;
    self->is_reading = true;
    store_write(daemon, &self->reading); /* since only a write has the roster */
}

static bool make_room_for_traffic(struct routing *self) {
    const size_t count = self->fresh_count ? (size_t)self->fresh[self->fresh_count - 1].id + 1 : 0;
    if (count <= self->traffic_count)
        return true;
    traffic_count *grown = reallocarray(self->traffic, count, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + self->traffic_count, 0, (count - self->traffic_count) * sizeof *grown);
    self->traffic = grown;
    self->traffic_count = count;
    return true;
}

/* After a failure it reads again at the next notice of any kind. */
static void take_table(store_call *call, const motley_error *error) {
    struct routing *self = (struct routing *)call;
    const bool is_good = !error && make_room_for_traffic(self);
    free_table(is_good ? self->table : self->fresh, is_good ? self->count : self->fresh_count);
    if (is_good) {
        self->table = self->fresh;
        self->count = self->fresh_count;
    }
    self->fresh = NULL;
    self->fresh_count = self->is_reading = 0;
    self->is_stale |= !is_good;
    if (is_good && !self->daemon->has_stopped)
        hear(self->daemon, 0);
}

/* Questions */

void routing_add_models(const motleyd *daemon, bool are_language, json_t *names) {
    const struct routing *self = daemon->routing;
    for (size_t i = 0; self && i < self->count; i++) {
        const destination *node = &self->table[i];
        json_t *models = node->serves && node->address && !node->is_own ? node->models : NULL;
        for (void *at = json_object_iter(models); at; at = json_object_iter_next(models, at))
            if (json_is_true(json_object_iter_value(at)) == are_language)
                (void)json_object_set_new(names, json_object_iter_key(at), json_true());
    }
}

motley_status routing_find_node(const motleyd *daemon, const char *name, const char **out_address,
                                const char **out_secret, motley_error *error) {
    const struct routing *self = daemon->routing;
    for (const destination *node = self->table; node && node < self->table + self->count; node++) {
        if (!node->is_online || strcmp(node->name, name) != 0)
            continue;
        *out_address = node->address;
        *out_secret = node->secret;
        return node->address
                   ? MOTLEY_OK
                   : MOTLEY_FAIL(error, STORE_CONFLICT,
                                 "the node \"%s\" listens only on its own loopback", name);
    }
    return MOTLEY_FAIL(error, STORE_ABSENT, "no trusted node \"%.100s\" is online", name);
}

static json_t *describe_groups(const struct routing *self) {
    json_t *groups = json_object(), *list = json_array();
    for (const destination *node = self->table; node && node < self->table + self->count; node++) {
        const node_group *group = &node->group;
        if (group->name && !json_object_get(groups, group->name) &&
            json_object_set_new(groups, group->name,
                                json_pack("{s:s,s:s,s:I,s:b,s:[]}", "name", group->name, "mesh",
                                          group->is_pipeline ? "pipeline" : "tensor", "size",
                                          (json_int_t)group->size, "serves", node->serves,
                                          "nodes")) == 0)
            (void)json_array_append(list, json_object_get(groups, group->name));
        if (group->name)
            (void)json_array_append_new(
                json_object_get(json_object_get(groups, group->name), "nodes"),
                json_string(node->name));
    }
    json_decref(groups);
    return list;
}

json_t *routing_describe(const motleyd *daemon) {
    const struct routing *self = daemon->routing;
    json_t *nodes = json_array();
    for (const destination *node = self->table; node && node < self->table + self->count; node++) {
        const traffic_count *sent = &self->traffic[node->id];
        if (json_object_size(node->models) || sent->requests)
            (void)json_array_append_new(
                nodes,
                json_pack("{s:s,s:b,s:I,s:I,s:I}", "name", node->name, "serves",
                          node->serves && (node->address || node->is_own), "requests",
                          (json_int_t)sent->requests, "under_way", (json_int_t)sent->under_way,
                          "failures", (json_int_t)sent->failures));
    }
    return json_pack("{s:s,s:o,s:o}", "router", self->name, "nodes", nodes, "groups",
                     describe_groups(self));
}

/* The part */

/* The shipped ones go by the end of their names. */
static motley_status find_router(struct routing *self, motley_error *error) {
    const char *wanted = setting_text(self->daemon->settings, "pool.router", 0),
               *before = "; found: ";
    const motley_plugin_info *plugin;
    motley_error_set(error, MOTLEY_USAGE, "pool.router: there is no router \"%.100s\"", wanted);
    for (uint32_t i = 0; (plugin = motley_runtime_plugin(self->daemon->runtime, i)); i++) {
        self->router = motley_runtime_interface(self->daemon->runtime, plugin->name,
                                                MOTLEY_ROUTER_INTERFACE, &self->instance);
        self->name =
            plugin->name + (strncmp(plugin->name, PREFIX, strlen(PREFIX)) ? 0 : strlen(PREFIX));
        if (!self->router)
            continue;
        if (strcmp(self->name, wanted) == 0 || strcmp(plugin->name, wanted) == 0)
            return error->status = MOTLEY_OK;
        motley_error_set(error, MOTLEY_USAGE, "%s%s%s", error->message, before, self->name);
        before = ", ";
    }
    return MOTLEY_USAGE;
}

static motley_status start(motleyd *daemon, motley_error *error) {
    struct routing *self = daemon->routing = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    self->reading = (store_call){.run = read_table, .done = take_table};
    self->daemon = daemon;
    return find_router(self, error);
}

static bool is_idle(motleyd *daemon) {
    return !daemon->routing->under_way;
}

static void destroy(motleyd *daemon) {
    struct routing *self = daemon->routing;
    if (!self)
        return;
    free_table(self->table, self->count);
    free(self->traffic);
    free(self);
}

static void metrics(motleyd *daemon, struct evbuffer *text) {
    const struct routing *self = daemon->routing;
    const char *name = "motley_coordinator_routed_requests_total";
    metric_family(text, name, "counter", "Requests for which the router chose a node");
    for (const destination *node = self->table; node && node < self->table + self->count; node++)
        if (self->traffic[node->id].requests)
            metric_sample(text, name, LABELS("node", node->name),
                          (double)self->traffic[node->id].requests);
}

const motleyd_part routing_part = {
    .start = start, .hear = hear, .is_idle = is_idle, .destroy = destroy, .metrics = metrics};
