/* Joining and leaving, and a rank's place in the grid. */
#include "internal.h"
#include "support/hash.h"

#include <sched.h>
#include <unistd.h>

motley_status mesh_find_transport(mesh *self, motley_error *error) {
    const motley_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = motley_runtime_plugin(self->runtime, i)); i++) {
        self->transport = motley_runtime_interface(self->runtime, plugin->name,
                                                   MOTLEY_TRANSPORT_INTERFACE, &self->link);
        if (self->transport && self->transport->is_launched(self->link))
            return MOTLEY_OK;
    }
    self->transport = NULL;
    return getenv("PMI_RANK") || getenv("PMIX_RANK")
               ? MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                             "a mesh of processes needs the plugin \"mpi\", which is built where "
                             "configure finds MPICH; see `motley plugins`")
               : MOTLEY_OK;
}

motley_status mesh_collect(mesh *self, const void *own, size_t bytes, void **out_all,
                           motley_error *error) {
    uint64_t *parts = calloc(self->count, sizeof *parts);
    char *all = *out_all = calloc(self->count, bytes);
    for (uint32_t i = 0; parts && i < self->count; i++)
        parts[i] = bytes;
    if (all)
        memcpy(all + self->rank * bytes, own, bytes);
    const motley_status status =
        all && parts ? self->transport->gather(self->link, MOTLEY_ALL_RANKS, all, parts, error)
                     : OUT_OF_MEMORY(error);
    free(parts);
    return status;
}

motley_status mesh_agree(mesh *self, uint64_t hash, const char *what, motley_error *error) {
    uint64_t *all = NULL;
    motley_status status = mesh_collect(self, &hash, sizeof hash, (void **)&all, error);
    for (uint32_t i = 1; status == MOTLEY_OK && i < self->count; i++)
        if (all[i] != all[0])
            status = MOTLEY_FAIL(error, MOTLEY_INVALID, "ranks 0 and %u differ in %s", i, what);
    free(all);
    return status;
}

static bool has_stated_threads(const motley_runtime *runtime) {
    const motley_setting_info *setting;
    for (uint32_t i = 0; (setting = motley_runtime_setting(runtime, i)); i++)
        if (strcmp(setting->key, "threads") == 0)
            return setting->integer != 0;
    return false;
}

/* Ranks that may run on the same processors would each take them all, and so fight. */
static motley_status share_cores(mesh *self, motley_error *error) {
    char host[256] = "";
    cpu_set_t allowed[8] = {0};
    (void)gethostname(host, sizeof host - 1);
    (void)sched_getaffinity(0, sizeof allowed, allowed);
    struct seat {
        uint64_t host, cores;
    } own = {hash_more(0, host, sizeof host), hash_more(0, allowed, sizeof allowed)}, *all = NULL;
    const motley_status status = mesh_collect(self, &own, sizeof own, (void **)&all, error);
    uint32_t sharers = 0;
    for (uint32_t i = 0; status == MOTLEY_OK && i < self->count; i++) {
        self->housemates += all[i].host == own.host;
        sharers += all[i].host == own.host && all[i].cores == own.cores;
    }
    free(all);
    const uint32_t budget = motley_runtime_threads(self->runtime);
    if (sharers > 1 && (self->device || !has_stated_threads(self->runtime)))
        self->threads = budget > sharers ? budget / sharers : 1;
    return status;
}

motley_status mesh_settle(mesh *self, const uint32_t sizes[MESH_AXES], motley_error *error) {
    memcpy(self->sizes, sizes, sizeof self->sizes);
    self->is_open = false;
    self->is_idle = self->rank >= mesh_grid_size(self);
    if (mesh_grid_size(self) == 1)
        self->threads = 0;
    uint32_t stride = 1;
    for (int axis = MESH_AXES - 1; axis >= 0; stride *= sizes[axis--]) {
        self->places[axis] = self->rank / stride % sizes[axis];
        const uint32_t first = self->rank - self->places[axis] * stride;
        if (sizes[axis] > 1)
            MOTLEY_TRY(self->transport->split(self->link, first, &self->groups[axis], error));
    }
    return MOTLEY_OK;
}

motley_status mesh_join(mesh *self, const char *sizes, motley_error *error) {
    uint32_t read[MESH_AXES];
    MOTLEY_TRY(self->transport->join(self->link, &self->rank, &self->count, error));
    self->has_joined = self->is_open = true;
    if (!(self->placement = json_array()))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(sizes_read(sizes, self->count, read, error));
    MOTLEY_TRY(mesh_agree(
        self,
        hash_more(hash_more(0, read, sizeof read), motley_version(), strlen(motley_version())),
        "their meshes, or their releases of Motley", error));
    MOTLEY_TRY(share_cores(self, error));
    return read[MESH_DATA] ? mesh_settle(self, read, error) : MOTLEY_OK;
}

motley_status mesh_leave(mesh *self, json_t **out_report, motley_error *error) {
    if (out_report)
        MOTLEY_TRY(report_collect(self, out_report, error));
    MOTLEY_TRY(self->transport->leave(self->link, error));
    self->has_joined = false;
    return MOTLEY_OK;
}

void mesh_fail(const mesh *self, const motley_error *cause) {
    if (self->has_joined && self->rank)
        self->transport->complain(self->link, cause);
}

void mesh_free(mesh *self) {
    json_decref(self->placement);
    json_decref(self->choice);
    motley_tensor_release(self->scratch);
}

void mesh_tell(const mesh *self, const char *format, ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (self->rank == 0)
        self->tell(line);
}

motley_status mesh_prepare(const mesh *self, motley_graph *graph, motley_plan **out_plan,
                           motley_session **out_session, motley_error *error) {
    const motley_plan_options planning = MOTLEY_INIT(motley_plan_options, .prefer = self->device);
    const motley_session_options running =
        MOTLEY_INIT(motley_session_options, .threads = self->threads);
    MOTLEY_TRY(motley_plan_create(graph, &planning, out_plan, error));
    const motley_status status = motley_session_create(*out_plan, &running, out_session, error);
    motley_plan_release(*out_plan);
    return status;
}
