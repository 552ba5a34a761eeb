/* What each rank had of the work and the weights, and where it ran. */
#include "internal.h"
#include "lib/text/text.h"

#include <unistd.h>

static void add_to(json_t *object, const char *key, json_int_t more) {
    (void)json_object_set_new(
        object, key, json_integer(json_integer_value(json_object_get(object, key)) + more));
}

static void place(json_t *placement, const char *device, bool is_simulated, json_int_t nodes,
                  json_int_t regions) {
    size_t index = 0;
    const json_t *name;
    while ((name = json_object_get(json_array_get(placement, index), "device")) &&
           strcmp(json_string_value(name), device) != 0)
        index++;
    if (!name)
        (void)json_array_append_new(
            placement, json_pack("{s:s,s:b}", "device", device, "simulated", is_simulated));
    add_to(json_array_get(placement, index), "nodes", nodes);
    add_to(json_array_get(placement, index), "regions", regions);
}

void mesh_note_plan(mesh *self, const motley_plan *plan) {
    const motley_region_info *region;
    for (uint32_t i = 0; (region = motley_plan_region(plan, i)); i++)
        place(self->placement, region->device->name,
              region->device->flags & MOTLEY_DEVICE_SIMULATED, region->node_count, 1);
}

static char *describe_rank(const mesh *self) {
    char host[256] = "";
    (void)gethostname(host, sizeof host - 1);
    json_t *own = json_pack(
        "{s:i,s:o,s:I,s:I,s:I,s:O}", "rank", (int)self->rank, "host", text_json(host), "threads",
        (json_int_t)mesh_threads(self), "weight_bytes", (json_int_t)self->weight_bytes, "flops",
        (json_int_t)(self->flops < 9e18 ? self->flops : 9e18), "placement", self->placement);
    char *text = json_dumps(own, JSON_COMPACT);
    json_decref(own);
    return text;
}

static json_t *sum_up(const mesh *self, const char *texts, const uint64_t *lengths) {
    json_t *ranks = json_array(), *placement = json_array(), *sizes = json_object();
    for (uint32_t i = 0; i < self->count; texts += lengths[i++]) {
        json_t *rank = json_loadb(texts, lengths[i], 0, NULL), *share;
        size_t index;
        json_array_foreach (json_object_get(rank, "placement"), index, share) {
            place(placement, json_string_value(json_object_get(share, "device")),
                  json_is_true(json_object_get(share, "simulated")),
                  json_integer_value(json_object_get(share, "nodes")),
                  json_integer_value(json_object_get(share, "regions")));
        }
        (void)json_array_append_new(ranks, rank);
    }
    for (mesh_axis axis = MESH_DATA; axis < MESH_AXES; axis++)
        add_to(sizes, mesh_axis_names[axis], self->sizes[axis]);
    add_to(sizes, "micro_batches", self->micro_batches ? self->micro_batches : 1);
    if (self->choice)
        (void)json_object_set(sizes, "auto", self->choice);
    return json_pack("{s:o,s:o,s:o}", "mesh", sizes, "ranks", ranks, "placement", placement);
}

static motley_status gather_texts(mesh *self, const char *own, const uint64_t *lengths,
                                  json_t **out_report, motley_error *error) {
    uint64_t total = 0, before = 0;
    for (uint32_t i = 0; i < self->count; total += lengths[i++])
        before = i == self->rank ? total : before;
    char *texts = malloc(total + 1);
    if (!texts)
        return OUT_OF_MEMORY(error);
    memcpy(texts + before, own, lengths[self->rank]);
    motley_status status =
        self->transport->gather(self->link, MOTLEY_ALL_RANKS, texts, lengths, error);
    if (status == MOTLEY_OK && self->rank == 0 && !(*out_report = sum_up(self, texts, lengths)))
        status = OUT_OF_MEMORY(error);
    free(texts);
    return status;
}

motley_status report_collect(mesh *self, json_t **out_report, motley_error *error) {
    char *own = describe_rank(self);
    if (!own)
        return OUT_OF_MEMORY(error);
    uint64_t length = strlen(own), *lengths = NULL;
    motley_status status = mesh_collect(self, &length, sizeof length, (void **)&lengths, error);
    if (status == MOTLEY_OK)
        status = gather_texts(self, own, lengths, out_report, error);
    free(lengths);
    free(own);
    return status;
}
