#include "gauge.h"

#include "lib/graphs/builder.h"
#include "support/host_memory.h"
#include "tensors.h"

#include <math.h>
#include <sys/resource.h>

enum { ECHOES = 8, ECHO_BYTES = 1 << 20, SIDE = 384, LEAST_PRODUCTS = 3 };

#define PRODUCTS_TIME 0.02
#define LEAST_GAIN 0.15 /* below this, the estimates cannot tell which is faster */

/* Links */

/* The least time of one way. */
static motley_status echo(mesh *ranks, uint32_t other, uint64_t bytes, double *out_seconds,
                          motley_error *error) {
    const motley_transport *link = ranks->transport;
    char *data;
    MOTLEY_TRY(mesh_scratch(ranks, bytes, &data, error));
    *out_seconds = INFINITY;
    for (int i = 0; i < ECHOES; i++) {
        const double start = steady_seconds();
        if (ranks->rank == 0)
            MOTLEY_TRY(link->send(ranks->link, other, data, bytes, error));
        MOTLEY_TRY(link->receive(ranks->link, other, data, bytes, error));
        if (ranks->rank)
            MOTLEY_TRY(link->send(ranks->link, other, data, bytes, error));
        *out_seconds = fmin(*out_seconds, (steady_seconds() - start) / 2);
    }
    return MOTLEY_OK;
}

static motley_status measure_links(mesh *ranks, mesh_gauge *gauge, motley_error *error) {
    for (uint32_t rank = 1; rank < ranks->count; rank++) {
        double brief, lengthy;
        if (ranks->rank && ranks->rank != rank)
            continue;
        MOTLEY_TRY(echo(ranks, ranks->rank ? 0 : rank, sizeof(double), &brief, error));
        MOTLEY_TRY(echo(ranks, ranks->rank ? 0 : rank, ECHO_BYTES, &lengthy, error));
        gauge->latency = fmax(gauge->latency, brief);
        gauge->bandwidth = fmin(gauge->bandwidth, ECHO_BYTES / lengthy);
    }
    return MOTLEY_OK;
}

/* Ranks */

static motley_status time_products(const mesh *ranks, motley_session *session,
                                   motley_tensor **tensors, double *out_rate, motley_error *error) {
    MOTLEY_TRY(motley_session_run(session, tensors, 1, tensors + 1, 1, error));
    const uint64_t start_ns = motley_runtime_now_ns(ranks->runtime);
    int count = 0;
    for (const double end = steady_seconds() + PRODUCTS_TIME;
         count < LEAST_PRODUCTS || steady_seconds() < end; count++)
        MOTLEY_TRY(motley_session_run(session, tensors, 1, tensors + 1, 1, error));
    *out_rate = 2e9 * SIDE * SIDE * SIDE * count /
                fmax(1, (double)(motley_runtime_now_ns(ranks->runtime) - start_ns));
    return MOTLEY_OK;
}

static motley_status measure_rate(const mesh *ranks, double *out_rate, motley_error *error) {
    static const motley_api api = LINKED_API;
    const motley_view square =
        MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 2, .dims = {SIDE, SIDE});
    graph_builder builder = {&api, ranks->runtime, .error = error}, *b = &builder;
    motley_tensor *tensors[2] = {0};
    motley_session *session = NULL;
    BUILD_TRY(b, motley_graph_create(ranks->runtime, "a trial product", &b->graph, error));
    const uint32_t input = build_input(b, "x", &square);
    build_output(b, build_binary(b, "MatMul", input, build_constant(b, &square)));
    BUILD_TRY(b, motley_graph_finish(b->graph, error));
    BUILD_TRY(b, mesh_prepare(ranks, b->graph, &(motley_plan *){NULL}, &session, error));
    BUILD_TRY(b, mesh_fit(ranks, tensors, &square, error));
    BUILD_TRY(b, time_products(ranks, session, tensors, out_rate, error));
    motley_tensor_release(tensors[0]);
    motley_tensor_release(tensors[1]);
    motley_session_release(session);
    motley_graph_release(b->graph);
    return b->status;
}

/* A launcher may give each rank a control group of its own, so only the host's memory is divided.
 */
static double memory_for(uint32_t sharers) {
    struct rlimit own = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_DATA, &own);
    const int64_t share = memory_within_groups("", physical_memory() / sharers);
    return fmin((double)share, (double)own.rlim_cur);
}

motley_status gauge_measure(mesh *ranks, mesh_gauge *out_gauge, motley_error *error) {
    mesh_gauge *all = NULL, *own = out_gauge;
    *own = (mesh_gauge){.bandwidth = INFINITY,
                        .alone_memory = memory_for(1),
                        .shared_memory = memory_for(ranks->housemates)};
    MOTLEY_TRY(measure_links(ranks, own, error));
    MOTLEY_TRY(mesh_agree(ranks, 0, "", error)); /* so that all start together */
    MOTLEY_TRY(measure_rate(ranks, &own->shared_rate, error));
    const motley_status status = mesh_collect(ranks, own, sizeof *own, (void **)&all, error);
    for (uint32_t i = 0; status == MOTLEY_OK && i < ranks->count; i++) {
        own->shared_rate = fmin(own->shared_rate, all[i].shared_rate);
        own->shared_memory = fmin(own->shared_memory, all[i].shared_memory);
    }
    free(all);
    if (status != MOTLEY_OK || ranks->rank)
        return status;
    /* The others now wait, and at first they spin. Where they share its cores, all of those can do
     * what the ranks did together. */
    mesh alone = *ranks;
    alone.threads = 0;
    MOTLEY_TRY(measure_rate(&alone, &own->alone_rate, error));
    if (ranks->threads && !ranks->device)
        own->alone_rate = fmax(own->alone_rate, own->shared_rate * ranks->housemates);
    return MOTLEY_OK;
}

/* Choosing */

static const mesh_estimate *fastest_that_fits(const mesh_gauge *gauge,
                                              const mesh_estimate *estimates, size_t count) {
    const mesh_estimate *best = NULL, *smallest = NULL;
    for (const mesh_estimate *each = estimates + 1; each < estimates + count; each++) {
        if (each->bytes <= gauge->shared_memory && (!best || each->seconds < best->seconds))
            best = each;
        smallest = !smallest || each->bytes < smallest->bytes ? each : smallest;
    }
    return best ? best : smallest;
}

static const mesh_estimate *decide(mesh *ranks, const mesh_gauge *gauge,
                                   const mesh_estimate *estimates, size_t count) {
    const mesh_estimate *alone = estimates, *best = fastest_that_fits(gauge, estimates, count);
    const bool fits = alone->bytes <= gauge->alone_memory;
    const bool stays = !best || (fits && best->seconds > alone->seconds * (1 - LEAST_GAIN));
    char text[SIZES_TEXT_SIZE];
    if (!best)
        mesh_tell(ranks, "auto: it stays on one machine, since %s",
                  ranks->count > 1 ? "no mesh can run this" : "there is no other rank");
    else
        mesh_tell(ranks,
                  "auto: %s: an estimated %.3g ms %s, against %.3g ms as %s; the links took "
                  "%.3g us and carried %.3g GB/s",
                  stays ? "it stays on one machine" : "it takes the mesh", 1e3 * alone->seconds,
                  fits ? "alone" : "alone but for lack of memory", 1e3 * best->seconds,
                  sizes_text(best->sizes, text), 1e6 * gauge->latency, gauge->bandwidth / 1e9);
    json_t *listed = json_array();
    for (size_t i = 0; i < count; i++)
        (void)json_array_append_new(listed, json_pack("{s:s,s:f}", "mesh",
                                                      sizes_text(estimates[i].sizes, text),
                                                      "estimated_seconds", estimates[i].seconds));
    ranks->choice = json_pack("{s:f,s:f,s:o}", "link_seconds", gauge->latency, "link_bandwidth",
                              ranks->count > 1 ? gauge->bandwidth : 0, "estimates", listed);
    return stays ? alone : best;
}

motley_status gauge_settle(mesh *ranks, const mesh_gauge *gauge, const mesh_estimate *estimates,
                           size_t count, motley_error *error) {
    uint32_t sizes[MESH_AXES] = {0};
    if (ranks->rank == 0)
        memcpy(sizes, decide(ranks, gauge, estimates, count)->sizes, sizeof sizes);
    MOTLEY_TRY(
        ranks->transport->broadcast(ranks->link, MOTLEY_ALL_RANKS, 0, sizes, sizeof sizes, error));
    return mesh_settle(ranks, sizes, error);
}
