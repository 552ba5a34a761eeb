/* What this node tells its pool: once, what it has, and then how it is doing. */
#include "daemon/client/client.h"
#include "daemon/language/language.h"
#include "daemon/serving/serving.h"
#include "node.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static json_t *describe_gpus(const machine *here) {
    json_t *list = json_array();
    for (int i = 0; i < here->has.gpu_count; i++) {
        const motley_device_info *gpu = here->gpus[i];
        const card *each = &here->has.cards[i];
        (void)json_array_append_new(
            list,
            json_pack("{s:o,s:o,s:s,s:I,s:f,s:b}", "name", text_json(gpu->profile->name), "device",
                      text_json(gpu->name), "tier", motley_resource_name(each->resource), "memory",
                      (json_int_t)each->memory, "compute_capability", each->compute_capability,
                      "simulated", (gpu->flags & MOTLEY_DEVICE_SIMULATED) != 0));
    }
    return list;
}

static json_t *describe_processors(const machine *here, const motley_profile **out_host) {
    json_t *list = json_array();
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(here->runtime, i)); i++) {
        if (strcmp(device->hardware, "host") == 0)
            *out_host = device->profile;
        if (machine_allows(here, device))
            (void)json_array_append_new(
                list, json_pack("{s:o,s:o,s:o,s:b}", "name", text_json(device->name), "plugin",
                                text_json(device->plugin), "kind", text_json(device->kind),
                                "simulated", (device->flags & MOTLEY_DEVICE_SIMULATED) != 0));
    }
    return list;
}

static json_t *describe_kinds(const job_kind *kinds) {
    json_t *list = json_array();
    for (const job_kind *kind = kinds; kind->name; kind++)
        if (kind->obstacle.status == MOTLEY_OK)
            (void)json_array_append_new(list, json_string(kind->name));
    return list;
}

static motley_status choose_formats(const struct node *self, json_t **out_list,
                                    motley_error *error) {
    const program_settings *settings = self->daemon->settings;
    const char *name = setting_text(settings, "pool.formats", 0);
    *out_list = name ? json_array() : json_incref(self->formats);
    for (uint32_t i = 0; (name = setting_text(settings, "pool.formats", i)); i++) {
        if (!list_has(self->formats, name))
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "pool.formats: no device here runs the format \"%.64s\"", name);
        (void)json_array_append_new(*out_list, json_string(name));
    }
    return MOTLEY_OK;
}

/* Another machine cannot call a worker's loopback, and would reach its own. */
static json_t *describe_address(const motleyd *daemon) {
    const char *given = setting_text(daemon->settings, "pool.address", 0);
    const char *joined = setting_text(daemon->settings, "pool.join", 0);
    if (*given)
        return text_json(given);
    if (joined && http_server_is_loopback(daemon->http) && !url_is_loopback(joined))
        return NULL;
    const char *url = http_server_url(daemon->http), *host = strstr(url, "://") + strlen("://");
    char name[NODE_NAME_SIZE] = "";
    if ((strncmp(host, "0.0.0.0:", strlen("0.0.0.0:")) != 0 &&
         strncmp(host, "[::]:", strlen("[::]:")) != 0) ||
        gethostname(name, sizeof name - 1) != 0)
        return json_string(url);
    return json_sprintf("%.*s%s%s", (int)(host - url), url, name, strrchr(url, ':'));
}

static json_t *describe_group(const struct node *self) {
    const program_settings *settings = self->daemon->settings;
    uint32_t ranks;
    const char *name = setting_text(settings, "pool.group", 0),
               *mesh = language_mesh_kind(self->daemon, &ranks);
    const size_t length = text_cut(self->name, MAX_KIND - 1);
    if (!*name && mesh)
        return json_pack("{s:s%,s:s,s:i,s:I}", "name", self->name, length, "mesh", mesh, "rank", 0,
                         "size", (json_int_t)ranks);
    return *name ? json_pack("{s:o,s:s,s:I,s:I}", "name", text_json(name), "mesh",
                             setting_text(settings, "pool.group_mesh", 0), "rank",
                             (json_int_t)setting_int(settings, "pool.group_rank"), "size",
                             (json_int_t)setting_int(settings, "pool.group_size"))
                 : NULL;
}

static json_t *describe_capacity(const machine *here) {
    const node_capacity *has = &here->has;
    return json_pack("{s:I,s:I,s:{s:I,s:I,s:i},s:o,s:I,s:b}", "cores", (json_int_t)has->cores,
                     "memory", (json_int_t)has->memory, "reserved", "cores",
                     (json_int_t)has->reserved_cores, "memory", (json_int_t)has->reserved_memory,
                     "gpus", has->reserved_gpus, "gpus", describe_gpus(here), "accelerators",
                     (json_int_t)has->accelerators, "only_gpus", has->has_only_gpus);
}

motley_status node_describe(struct node *self, motley_error *error) {
    const program_settings *settings = self->daemon->settings;
    const motley_profile *host = &(motley_profile){0};
    json_t *formats = NULL, *processors = describe_processors(&self->here, &host);
    motley_status status = choose_formats(self, &formats, error);
    json_t *made = json_pack(
        "{s:s,s:o,s:o,s:o,s:b,s:o,s:o,s:o*,s:f,s:f,s:o*}", "version", motley_version(),
        "processors", processors, "kinds", describe_kinds(self->kinds), "formats", formats, "mpi",
        *self->mpiexec != '\0', "region", text_json(setting_text(settings, "pool.region", 0)),
        "stake", text_json(setting_text(settings, "pool.stake", 0)), "address",
        describe_address(self->daemon), "core_flops",
        host->float32_flops / motley_runtime_threads(self->daemon->runtime), "watts",
        host->busy_watts, "group", describe_group(self));
    if (status == MOTLEY_OK &&
        (!made || (!setting_int(settings, "pool.coordinator_only") &&
                   json_object_update_new(made, describe_capacity(&self->here)))))
        status = OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK && traits_read(made, &(node_traits){0}, error) != MOTLEY_OK)
        status = MOTLEY_FAIL(error, MOTLEY_USAGE, "the settings of pool: %s", error->message);
    json_decref(status == MOTLEY_OK ? self->description : made);
    self->description = status == MOTLEY_OK ? made : self->description;
    return status;
}

/* The hottest of its devices. A broken sensor is left out, or the pool would refuse the report. */
static json_t *describe_temperature(motley_runtime *runtime) {
    double most = -INFINITY, celsius;
    for (uint32_t i = 0; motley_runtime_device(runtime, i); i++)
        if (motley_runtime_temperature(runtime, i, &celsius, NULL) == MOTLEY_OK &&
            fabs(celsius) < 1e3)
            most = fmax(most, celsius);
    return isfinite(most) ? json_real(round(most)) : NULL;
}

json_t *node_report(const struct node *self, double measured_bandwidth) {
    const double pledged = (double)setting_int(self->daemon->settings, "pool.bandwidth");
    const double bandwidth = pledged > 0 ? pledged : measured_bandwidth;
    double running = 0;
    (void)getloadavg(&running, 1);
    return json_pack("{s:f,s:o*,s:o*}", "load",
                     round(100 * running / (double)sysconf(_SC_NPROCESSORS_ONLN)) / 100,
                     "temperature_celsius", describe_temperature(self->daemon->runtime),
                     "bandwidth", bandwidth > 0 ? json_real(round(fmin(bandwidth, 1e15))) : NULL);
}

json_t *node_list_models(const struct node *self) {
    json_t *names = json_object();
    if (!self->daemon->serving || !self->daemon->language)
        return names;
    serving_add_names(self->daemon, names);
    language_add_names(self->daemon, names);
    return names;
}
