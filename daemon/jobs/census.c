#include "census.h"

#include "daemon/prometheus.h"

static const char *const state_names[CENSUS_STATES] = {"online", "draining", "maintenance",
                                                       "offline"};
static const char *const purpose_names[CENSUS_PURPOSES] = {"jobs", "second_runs", "checks",
                                                           "further_ranks"};

void census_add(census *sums, const pool_node *node) {
    const node_capacity *has = &node->traits.has;
    if (has->cores)
        sums->nodes[node->lease_until_us ? node->state : CENSUS_STATES - 1]++;
    if (node->lease_until_us) {
        sums->coordinators += (node->flags & NODE_COORDINATES) != 0;
        sums->workers += !(node->flags & NODE_COORDINATES);
        sums->cores += has->cores;
        sums->memory += has->memory;
        sums->gpus += has->gpu_count;
    }
    for (const lease *held = node->leases; held; held = lease_next_shift(held)) {
        sums->used_cores += held->held.cores;
        sums->leases[held->rank ? CENSUS_PURPOSES - 1 : held->purpose]++;
    }
}

static json_t *by_name(const char *const *names, const int64_t *counts, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        (void)json_object_set_new(object, names[i], json_integer(counts[i]));
    return object;
}

json_t *census_describe(const census *sums) {
    return json_pack("{s:o,s:I,s:I,s:I,s:I,s:o}", "nodes",
                     by_name(state_names, sums->nodes, CENSUS_STATES), "cores",
                     (json_int_t)sums->cores, "used_cores", (json_int_t)sums->used_cores, "memory",
                     (json_int_t)sums->memory, "gpus", (json_int_t)sums->gpus, "leases",
                     by_name(purpose_names, sums->leases, CENSUS_PURPOSES));
}

void census_metrics(const census *sums, struct evbuffer *text) {
    metric_single(text, "motley_pool_coordinators", "gauge", "Coordinators that are not offline",
                  (double)sums->coordinators);
    metric_family(text, "motley_pool_nodes", "gauge", "Nodes that run jobs");
    for (size_t i = 0; i < CENSUS_STATES; i++)
        metric_sample(text, "motley_pool_nodes", LABELS("state", state_names[i]),
                      (double)sums->nodes[i]);
    metric_single(text, "motley_pool_cores", "gauge", "Pledged by nodes that are not offline",
                  (double)sums->cores);
    metric_single(text, "motley_pool_used_cores", "gauge", "Cores that jobs hold",
                  (double)sums->used_cores);
    metric_single(text, "motley_pool_memory_bytes", "gauge",
                  "Pledged by nodes that are not offline", (double)sums->memory);
    metric_single(text, "motley_pool_gpus", "gauge", "Of nodes that are not offline",
                  (double)sums->gpus);
    metric_family(text, "motley_pool_leases", "gauge", "Grants that nodes hold");
    for (size_t i = 0; i < CENSUS_PURPOSES; i++)
        metric_sample(text, "motley_pool_leases", LABELS("purpose", purpose_names[i]),
                      (double)sums->leases[i]);
}
