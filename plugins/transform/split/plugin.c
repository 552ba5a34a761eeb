/* The transform that shares a large batch or matrix product among several pieces of hardware. */
#include "split.h"

#include <stdlib.h>

/* Splitting buys time with energy and money. */
static bool suits_policy(const motley_host *host) {
    const char *policy = host->api->runtime_policy(host->runtime), *name;
    for (uint32_t i = 0; (name = host->setting_text(host, "not_under", i)); i++)
        if (strcmp(name, policy) == 0)
            return false;
    return true;
}

/* A finished child cannot be given to a new graph. */
static bool has_children(const motley_graph_info *info) {
    for (uint32_t i = 0; i < info->node_count; i++)
        if (info->nodes[i]->child_count)
            return true;
    return false;
}

/* One block, which holds the axes of all inputs too. */
static node_state *create_states(const motley_graph_info *info) {
    size_t input_count = 0;
    for (uint32_t i = 0; i < info->node_count; i++)
        input_count += info->nodes[i]->input_count;
    node_state *states =
        calloc(1, info->node_count * sizeof *states + (input_count + 1) * sizeof(int32_t));
    if (!states)
        return NULL;
    int32_t *axes = (int32_t *)(states + info->node_count);
    for (uint32_t i = 0; i < info->node_count; i++) {
        states[i].cut = (motley_cut)MOTLEY_INIT(motley_cut, .input_axes = axes);
        axes += info->nodes[i]->input_count;
    }
    return states;
}

/* Only numbers can be cut, so free dimensions are fixed first, in a copy that is offered again.
 * Sizes that the model cannot take are left for the run to report, as on any other machine. */
static motley_status fix_sizes(const splitter *self, motley_graph **out_graph,
                               motley_error *error) {
    motley_status status = rewrite_graph(self, out_graph, error);
    return status == MOTLEY_INVALID ? MOTLEY_OK : status;
}

static motley_status split(const splitter *self, motley_graph **out_graph, motley_error *error) {
    uint32_t chain_count = 0;
    motley_status status =
        chains_find(self, self->host->setting_float(self->host, "min_gain"), &chain_count, error);
    if (status == MOTLEY_OK && chain_count)
        status = rewrite_graph(self, out_graph, error);
    for (uint32_t i = 0; i < self->info->node_count; i++)
        if (self->nodes[i].owns_chain)
            free(self->nodes[i].chain);
    return status;
}

static motley_status apply(void *instance, const motley_transform_request *request,
                           motley_graph **out_graph, motley_error *error) {
    const motley_host *host = instance;
    splitter self = {.host = host,
                     .graph = request->graph,
                     .info = host->api->graph_describe(request->graph),
                     .groups = request->groups,
                     .input_shapes = request->input_shapes};
    *out_graph = NULL;
    if (!self.info->node_count || has_children(self.info))
        return MOTLEY_OK;
    /* Sizes are fixed under every policy, or it would place the work by estimates for a size of 1.
     */
    if (!self.input_shapes && !suits_policy(host))
        return MOTLEY_OK;
    self.nodes = create_states(self.info);
    if (!self.nodes)
        return OUT_OF_MEMORY(error);
    motley_status status =
        self.input_shapes ? fix_sizes(&self, out_graph, error) : split(&self, out_graph, error);
    free(self.nodes);
    return status;
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    const double min_gain = host->setting_float(host, "min_gain");
    if (!(min_gain >= 0 && min_gain <= 1))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "plugins.split.min_gain is %g, but must be from 0 to 1", min_gain);
    *out_instance = (void *)host;
    return MOTLEY_OK;
}

static const motley_transform transform =
    MOTLEY_INIT(motley_transform, .flags = MOTLEY_TRANSFORM_ACROSS_HARDWARE, .apply = apply);

static const motley_interface interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_TRANSFORM_INTERFACE, .table = &transform);

static const motley_setting settings[] = {
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_FLOAT, .name = "min_gain",
                .default_value = "0.1",
                .help = "Work is split only if that saves this fraction of its time"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_TEXTS, .name = "not_under",
                .default_value = "energy,cost", .help = "Under these policies nothing is split")};

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .name = "split", .version = PACKAGE_VERSION,
                    .summary = "Shares large batches and products among devices, by their speed",
                    .interface_count = 1, .interfaces = &interface,
                    .setting_count = sizeof settings / sizeof *settings, .settings = settings,
                    .create = create);
    return &plugin;
}
