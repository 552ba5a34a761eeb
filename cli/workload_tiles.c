/* motley bench --workload gemm|cholesky */
#include "lib/mesh/tiles.h"
#include "matrices.h"
#include "trace.h"
#include "workload.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Rounding in float32 gives less than a tenth of this, and one lost update of a tile far more. */
#define RESIDUAL_LIMIT 1e-5

/* On a mesh, each rank needs several rows of tiles to be busy until near the end. */
enum { ROWS_A_RANK = 6, TILE_STEP = 64, LARGEST_SHARED_TILE = 512 };

typedef struct tiled_work {
    motley_runtime *runtime;
    mesh *ranks;
    mesh_tiles *shared; /* on a mesh, in place of the plan, the session and the tiles */
    motley_linalg_problem problem;
    matrix_set matrices;
    motley_graph *graph;
    const motley_graph_info *info;
    motley_plan *plan;
    motley_session *session;
    motley_tile *places; /* by input */
    motley_tensor **tiles;
    double *run_ms;       /* by run */
    double conversion_ms; /* of all timed runs */
} tiled_work;

static motley_status make_tiles(tiled_work *work, const motley_linalg *linalg, void *instance,
                                motley_error *error) {
    work->places = calloc(work->info->input_count, sizeof *work->places);
    work->tiles = calloc(work->info->input_count, sizeof *work->tiles);
    if (!work->places || !work->tiles)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < work->info->input_count; i++) {
        work->places[i].struct_size = sizeof *work->places;
        MOTLEY_TRY(linalg->locate(instance, &work->problem, i, &work->places[i], error));
        if (!work->ranks)
            MOTLEY_TRY(motley_tensor_create(work->runtime, work->info->inputs[i]->view,
                                            &work->tiles[i], error));
    }
    return MOTLEY_OK;
}

static motley_status share_out(tiled_work *work, motley_error *error) {
    uint32_t *rows = calloc(work->info->input_count, sizeof *rows);
    for (uint32_t i = 0; rows && i < work->info->input_count; i++)
        rows[i] = (uint32_t)(work->places[i].first_row / work->places[0].rows);
    const motley_status status =
        rows ? tiles_open(work->ranks, work->graph, rows, &work->shared, error)
             : OUT_OF_MEMORY(error);
    free(rows);
    return status;
}

static motley_status open_work(tiled_work *work, motley_error *error) {
    void *instance = NULL;
    const motley_linalg *linalg =
        motley_runtime_interface(work->runtime, "linalg", MOTLEY_LINALG_INTERFACE, &instance);
    if (!linalg)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "this workload needs the plugin \"linalg\"; see `motley plugins`");
    MOTLEY_TRY(matrices_create(&work->matrices, work->problem.routine, work->problem.rows, error));
    MOTLEY_TRY(linalg->make_graph(instance, &work->problem, &work->graph, error));
    work->info = motley_graph_describe(work->graph);
    MOTLEY_TRY(make_tiles(work, linalg, instance, error));
    if (work->ranks)
        return share_out(work, error);
    MOTLEY_TRY(motley_plan_create(work->graph, NULL, &work->plan, error));
    return motley_session_create(work->plan, NULL, &work->session, error);
}

static void close_work(tiled_work *work) {
    for (uint32_t i = 0; work->tiles && i < work->info->input_count; i++)
        motley_tensor_release(work->tiles[i]);
    tiles_close(work->shared);
    motley_session_release(work->session);
    motley_plan_release(work->plan);
    motley_graph_release(work->graph);
    matrices_free(&work->matrices);
    free(work->tiles);
    free(work->places);
    free(work->run_ms);
}

/* A `sample` below 0 only warms up. */
static motley_status run_once(tiled_work *work, int64_t sample, motley_error *error) {
    const uint32_t inputs = work->info->input_count, outputs = work->info->output_count;
    uint64_t start_ns = steady_ns();
    for (uint32_t i = 0; i < inputs; i++) {
        const motley_tensor *tile = work->shared ? tiles_input(work->shared, i) : work->tiles[i];
        if (tile)
            matrices_read_tile(&work->matrices, &work->places[i], motley_tensor_view(tile)->data);
    }
    const double cutting_ms = ms_since(start_ns);

    if (work->shared)
        MOTLEY_TRY(tiles_meet(work->shared, error));
    start_ns = motley_runtime_now_ns(work->runtime);
    MOTLEY_TRY(work->shared ? tiles_run(work->shared, error)
                            : motley_session_run(work->session, work->tiles, inputs, work->tiles,
                                                 outputs, error));
    const double run_ms = (double)(motley_runtime_now_ns(work->runtime) - start_ns) / 1e6;

    start_ns = steady_ns();
    for (uint32_t i = 0; i < outputs; i++) {
        const motley_tensor *tile = work->tiles[i];
        if (work->shared)
            MOTLEY_TRY(tiles_fetch(work->shared, i, &tile, error));
        if (tile)
            matrices_write_tile(&work->matrices, &work->places[i], motley_tensor_view(tile)->data);
    }
    if (sample >= 0) {
        work->run_ms[sample] = run_ms;
        work->conversion_ms += cutting_ms + ms_since(start_ns);
    }
    return MOTLEY_OK;
}

static json_t *describe_work(tiled_work *work, size_t runs, double residual) {
    const double side = (double)work->problem.rows;
    const double megaflops =
        side * side * side / 1e6 * (work->problem.routine == MOTLEY_LINALG_GEMM ? 2 : 1.0 / 3);
    json_t *times = describe_samples(work->run_ms, runs);
    const double run_ms = number_field(times, "p50_ms");
    const double conversion_ms = work->conversion_ms / (double)runs;
    const bool simulated = is_simulated(work->runtime);
    return report_merge(
        json_pack("{s:I, s:I, s:I, s:I, s:b, s:o, s:o, s:f, s:o}", "size",
                  (json_int_t)work->problem.rows, "tile", (json_int_t)work->places[0].rows, "tasks",
                  (json_int_t)work->info->node_count, "threads",
                  (json_int_t)(work->ranks ? mesh_threads(work->ranks)
                                           : motley_runtime_threads(work->runtime)),
                  "simulated", simulated, "gflops", report_number(megaflops / run_ms), "residual",
                  report_number(residual), "conversion_ms", conversion_ms, "gflops_with_conversion",
                  report_number(megaflops / (run_ms + conversion_ms))),
        times);
}

static void print_work(const cli_options *options, const json_t *report, double residual) {
    const char *mark = json_is_true(json_object_get(report, "simulated")) ? " (simulated)" : "";
    const size_t tasks = (size_t)number_field(report, "tasks");
    const size_t threads = (size_t)number_field(report, "threads");
    say("%s of side %" PRId64 " in float32: tiles of %.0f, %zu task%s, %zu thread%s",
        options->workload, options->size, number_field(report, "tile"), tasks, plural(tasks),
        threads, plural(threads));
    say("%.1f GFLOP/s%s from tiles to tiles: a median of %.4g ms in %" PRId64 " run%s",
        number_field(report, "gflops"), mark, number_field(report, "p50_ms"), options->runs,
        plural((size_t)options->runs));
    say("%.1f GFLOP/s%s with the %.4g ms that one thread takes to convert to tiles and back",
        number_field(report, "gflops_with_conversion"), mark,
        number_field(report, "conversion_ms"));
    say("Residual %.2g", residual);
}

static motley_status measure(invocation *call, tiled_work *work, motley_error *error) {
    const cli_options *options = call->options;
    work->run_ms = calloc((size_t)options->runs, sizeof *work->run_ms);
    if (!work->run_ms)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(open_work(work, error));
    double worst = 0;
    for (int64_t run = -options->warmup; run < options->runs; run++) {
        MOTLEY_TRY(run_once(work, run, error));
        const double residual =
            work->ranks && work->ranks->rank ? 0 : matrices_residual(&work->matrices);
        worst = isnan(worst) || worst > residual ? worst : residual;
    }
    call->report = describe_work(work, (size_t)options->runs, worst);
    if (call->report && !options->json)
        print_work(options, call->report, worst);
    if (!(worst <= RESIDUAL_LIMIT))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the result is wrong: its residual is %g, over %g",
                           worst, RESIDUAL_LIMIT);
    return MOTLEY_OK;
}

static motley_status bench_tiles(invocation *call, uint32_t routine, motley_error *error) {
    const cli_options *options = call->options;
    if (!options->size)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--workload %s needs --size N", options->workload);
    tiled_work work = {.runtime = call->runtime,
                       .ranks = call->mesh,
                       .problem = MOTLEY_INIT(motley_linalg_problem, .routine = routine,
                                              .dtype = MOTLEY_FLOAT32, .rows = options->size,
                                              .tile = options->tile)};
    if (call->mesh && !options->tile) {
        const int64_t side =
            (options->size / ROWS_A_RANK / call->mesh->count / TILE_STEP + 1) * TILE_STEP;
        work.problem.tile = side < LARGEST_SHARED_TILE ? side : LARGEST_SHARED_TILE;
    }
    motley_status status = measure(call, &work, error);
    close_work(&work);
    return status;
}

motley_status bench_gemm(invocation *call, motley_error *error) {
    return bench_tiles(call, MOTLEY_LINALG_GEMM, error);
}

motley_status bench_cholesky(invocation *call, motley_error *error) {
    return bench_tiles(call, MOTLEY_LINALG_CHOLESKY, error);
}
