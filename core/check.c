/* Finds every node of a graph and its children that cannot run. */
#include "claims.h"

typedef struct checker {
    const device_filter *filter;
    motley_report_unsupported report;
    void *context;
    uint32_t found;
    motley_error first;
} checker;

static motley_status check_graph(checker *check, const motley_graph *graph, motley_error *error);

static void note(checker *check, const motley_node *node, const char *reason) {
    if (check->report)
        check->report(check->context, node, reason);
    if (check->found++)
        return;
    motley_error_set(&check->first, MOTLEY_UNSUPPORTED, "%s", reason);
    (void)error_at_node(&check->first, MOTLEY_UNSUPPORTED, node);
}

static motley_status check_nodes(checker *check, const claims *gathered, bool with_children,
                                 motley_error *error) {
    const motley_graph *graph = gathered->graph;
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const graph_node *node = graph->nodes.items[i];
        char text[768];
        const char *reason = claims_refusal(gathered, node, text, sizeof text);
        if (reason)
            note(check, &node->info, reason);
        for (uint32_t k = 0; with_children && node_runs(node) && k < node->info.child_count; k++)
            if (!node->children[k]->problem)
                MOTLEY_TRY(check_graph(check, node->children[k], error));
    }
    return MOTLEY_OK;
}

static motley_status check_graph(checker *check, const motley_graph *graph, motley_error *error) {
    arena scratch = {0};
    claims gathered;
    motley_status status = claims_gather(&scratch, graph, check->filter, &gathered, error);
    if (status == MOTLEY_OK)
        status = check_nodes(check, &gathered, true, error);
    arena_free(&scratch);
    return status;
}

/* What no node accounts for: a value of a type that Motley cannot hold, passed straight through. */
static motley_status check_ports(const motley_value *const *ports, uint32_t count,
                                 motley_error *error) {
    for (uint32_t i = 0; i < count; i++) {
        const graph_value *port = value_of(ports[i]);
        if (port->view.dtype == MOTLEY_DTYPE_UNKNOWN)
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "\"%s\" is %s", port->info.name,
                               port->unsupported ? port->unsupported : "of no known type");
    }
    return MOTLEY_OK;
}

static motley_status conclude(const checker *check, const motley_graph *graph,
                              motley_error *error) {
    if (check->found > 1)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s (and %u more nodes cannot run)",
                           check->first.message, check->found - 1);
    if (check->found)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s", check->first.message);
    MOTLEY_TRY(check_ports(graph->inputs.items, graph->inputs.count, error));
    return check_ports(graph->outputs.items, graph->outputs.count, error);
}

motley_status claims_check(const claims *gathered, const device_filter *filter,
                           motley_error *error) {
    checker check = {.filter = filter};
    bool is_blocked = false;
    for (uint32_t i = 0; i < gathered->graph->nodes.count; i++)
        is_blocked |= gathered->graph->nodes.items[i]->is_blocked;
    /* The children get their own turn, unless the cause of a blocked node may lie in one. */
    MOTLEY_TRY(check_nodes(&check, gathered, is_blocked, error));
    MOTLEY_TRY(conclude(&check, gathered->graph, error));
    if (is_blocked)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "a subgraph has a value of no known type");
    return MOTLEY_OK;
}

motley_status motley_graph_check(motley_graph *graph, const motley_plan_options *options,
                                 motley_report_unsupported report, void *context,
                                 motley_error *error) {
    REQUIRE(graph && graph->state == GRAPH_FINISHED, error);
    device_filter filter;
    MOTLEY_TRY(filter_read(graph->runtime, options, &filter, error));
    checker check = {.filter = &filter, .report = report, .context = context};
    motley_error problem;
    motley_status status = check_graph(&check, graph, error_clear(&problem));
    if (status == MOTLEY_OK)
        status = conclude(&check, graph, &problem);
    if (status == MOTLEY_OK)
        return status;
    return error_from(error, status, graph->info.name, &problem);
}
