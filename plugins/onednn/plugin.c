/* The processor that runs convolutions, products and their neighbours on oneDNN.
 *
 *     claim     scan.c finds the operations, and claim.c prices them
 *     prepare   region.c lists them, and who reads what
 *     bind      lower.c fuses them into a program; weights.c packs what no earlier size did
 *     submit    program.c runs it */
#include "claim.h"
#include "lower.h"
#include "threads.h"

#include <stdlib.h>

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    device *instance = calloc(1, sizeof *instance);
    if (!instance)
        return OUT_OF_MEMORY(error);
    const dnnl_version_t *version = dnnl_version();
    (void)snprintf(instance->description, sizeof instance->description,
                   "oneDNN %d.%d.%d with %d-bit vectors", version->major, version->minor,
                   version->patch, library_vector_width() * 32);
    instance->host = host;
    instance->info = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .flags = MOTLEY_DEVICE_MERGES, .name = "onednn", .kind = "cpu",
        .hardware = "host", .description = instance->description);

    motley_status status =
        version->cpu_runtime == DNNL_RUNTIME_OMP
            ? library_check(dnnl_engine_create(&instance->engine, dnnl_cpu, 0), "start", error)
            : MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "this oneDNN was not built for OpenMP");
    if (status == MOTLEY_OK)
        *out_instance = instance;
    else
        free(instance);
    return status;
}

static void destroy(void *instance) {
    dnnl_engine_destroy(((device *)instance)->engine);
    free(instance);
}

static const motley_device_info *describe_device(void *instance, uint32_t index) {
    return index == 0 ? &((device *)instance)->info : NULL;
}

static motley_status claim(void *instance, uint32_t index, motley_claim *nodes,
                           motley_error *error) {
    (void)index;
    return claim_nodes(instance, nodes, error);
}

static motley_status build(region *prepared, const motley_view *const *views,
                           const motley_team *team, program **out_program, motley_error *error) {
    uint32_t before = threads_use(team->threads);
    motley_status status = lower_region(prepared, views, team->threads, out_program, error);
    threads_use(before);
    return status;
}

/* With fixed shapes, building the program once packs the weights and fills oneDNN's cache of
 * compiled kernels, so the first run is left with little to do. */
static motley_status build_ahead(region *prepared, const motley_team *team, motley_error *error) {
    for (uint32_t i = 0; i < prepared->use_count; i++)
        if (motley_view_count(prepared->uses[i].value->view) < 0)
            return MOTLEY_OK;
    program *built = NULL;
    motley_status status = build(prepared, NULL, team, &built, error);
    program_destroy(built);
    return status;
}

static motley_status prepare(void *instance, uint32_t index, const motley_region *nodes,
                             motley_team *team, void **out_prepared, motley_error *error) {
    (void)index;
    region *prepared = NULL;
    MOTLEY_TRY(region_create(instance, nodes, &prepared, error));
    motley_status status = build_ahead(prepared, team, error);
    if (status == MOTLEY_OK)
        *out_prepared = prepared;
    else
        region_destroy(prepared);
    return status;
}

static void release(void *prepared) {
    region_destroy(prepared);
}

static motley_status bind(void *prepared, const motley_sizes *sizes, void **out_bound,
                          uint64_t *out_scratch_bytes, motley_error *error) {
    program *built = NULL;
    MOTLEY_TRY(build(prepared, sizes->values, sizes->team, &built, error));
    *out_bound = built;
    *out_scratch_bytes = built->scratch_bytes;
    return MOTLEY_OK;
}

static void unbind(void *prepared, void *bound) {
    (void)prepared;
    program_destroy(bound);
}

static motley_status submit(void *prepared, void *bound, const motley_work *work,
                            motley_error *error) {
    (void)prepared;
    uint32_t before = threads_use(work->team->threads);
    motley_status status = program_run(bound, work, error);
    threads_use(before);
    return status;
}

static const motley_processor processor =
    MOTLEY_INIT(motley_processor, .device = describe_device, .claim = claim, .prepare = prepare,
                .submit = submit, .release = release, .bind = bind, .unbind = unbind,
                .run_team = threads_run_team);

static const motley_interface interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor);

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "onednn", .version = PACKAGE_VERSION,
        .summary = "Convolutions, matrix products and normalisation on oneDNN",
        .interface_count = 1, .interfaces = &interface, .create = create, .destroy = destroy);
    return &plugin;
}
