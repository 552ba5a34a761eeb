/* Hands a file to the front end that recognises it. */
#include "graph.h"

#include <errno.h>
#include <unistd.h>

static motley_status find_reader(const motley_runtime *runtime, const char *path, bool of_tensors,
                                 const plugin **out_reader, motley_error *error) {
    if (access(path, R_OK) != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "%s: %s", path, strerror(errno));
    int32_t surest = 0;
    for (uint32_t i = 0; i < runtime->plugins.count; i++) {
        const plugin *loaded = runtime->plugins.items[i];
        const motley_frontend *frontend = &loaded->frontend;
        if (!frontend->recognise || (of_tensors ? !frontend->load_tensor : !frontend->load_graph))
            continue;
        int32_t sureness = frontend->recognise(loaded->instance, path);
        if (sureness > surest) {
            surest = sureness;
            *out_reader = loaded;
        }
    }
    if (surest)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s: no plugin in use reads this kind of file",
                       path);
}

motley_status motley_graph_load(motley_runtime *runtime, const char *path,
                                const motley_load_options *options, motley_graph **out_graph,
                                motley_error *error) {
    REQUIRE(runtime && path && out_graph, error);
    *out_graph = NULL;
    motley_load_options ours;
    MOTLEY_TRY(OPTIONS_CHECK_SIZE(motley_load_options, options, error));
    READ_SIZED(ours, options);
    MOTLEY_TRY(options_check_flags(ours.flags, MOTLEY_LOAD_COPY | MOTLEY_LOAD_SPILL,
                                   "motley_load_options", error));
    const plugin *reader = NULL;
    motley_graph *graph;
    MOTLEY_TRY(find_reader(runtime, path, false, &reader, error));
    MOTLEY_TRY(motley_graph_create(runtime, path, &graph, error));
    graph->spills = ours.flags & MOTLEY_LOAD_SPILL;

    motley_error problem;
    motley_status status =
        reader->frontend.load_graph(reader->instance, path, &ours, graph, error_clear(&problem));
    status = status == MOTLEY_OK ? motley_graph_finish(graph, error)
                                 : error_from(error, status, path, &problem);
    if (status == MOTLEY_OK)
        *out_graph = graph;
    else
        motley_graph_release(graph);
    return status;
}

motley_status motley_tensor_load(motley_runtime *runtime, const char *path,
                                 motley_tensor **out_tensor, motley_error *error) {
    REQUIRE(runtime && path && out_tensor, error);
    *out_tensor = NULL;
    const plugin *reader = NULL;
    MOTLEY_TRY(find_reader(runtime, path, true, &reader, error));
    motley_error problem;
    motley_status status =
        reader->frontend.load_tensor(reader->instance, path, out_tensor, error_clear(&problem));
    return status == MOTLEY_OK ? status : error_from(error, status, path, &problem);
}
