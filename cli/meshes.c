#include "meshes.h"

#include "lib/mesh/mesh.h"
#include "model.h"

#include <malloc.h>

typedef struct mesh_call {
    const cli_command *command;
    invocation *call;
} mesh_call;

static void tell_line(const char *line) {
    tell("%s", line);
}

static void print_ranks(const json_t *report, void (*print)(const char *format, ...)) {
    const json_t *ranks = json_object_get(report, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const json_t *rank = json_array_get(ranks, i),
                     *placement = json_object_get(rank, "placement");
        char bytes[BYTES_TEXT_SIZE], devices[256] = "";
        for (size_t k = 0; k < json_array_size(placement); k++)
            append_text(devices, sizeof devices, "%s%s%s", k ? " and " : ", on ",
                        text_field(json_array_get(placement, k), "device"),
                        flag_field(json_array_get(placement, k), "simulated") ? " (simulated)"
                                                                              : "");
        if (number_field(rank, "flops") > 0)
            print("Rank %zu at %s: %s of weights, %s%s", i, text_field(rank, "host"),
                  bytes_text((uint64_t)number_field(rank, "weight_bytes"), bytes),
                  amount(number_field(rank, "flops"), "flop").text, devices);
        else
            print("Rank %zu at %s: no arithmetic", i, text_field(rank, "host"));
    }
}

static motley_status lead(const mesh_call *asked, mesh *ranks, motley_error *error) {
    invocation *call = asked->call;
    json_t *report = NULL;
    invocation own = *call;
    own.mesh = ranks;
    motley_status status = asked->command->run(&own, error);
    if (status == MOTLEY_OK)
        status = mesh_leave(ranks, &report, error);
    if (status == MOTLEY_OK && !call->options->json)
        print_ranks(report, asked->command == &generate_command ? tell : say);
    call->report = report ? report_merge(own.report, report) : own.report;
    return status;
}

static motley_status follow(const mesh_call *asked, mesh *ranks, motley_error *error) {
    cli_options options = *asked->call->options;
    step_profile steps = STEP_PROFILE_INIT;
    invocation own = {&options, asked->call->runtime_options, ranks->runtime, .steps = &steps,
                      .mesh = ranks};
    options.json = true;
    options.output_dir = NULL;
    report_mute(true);
    const motley_status status = asked->command->run(&own, error);
    report_mute(false);
    json_decref(own.report);
    return status == MOTLEY_OK ? mesh_leave(ranks, &(json_t *){NULL}, error) : status;
}

static motley_status take_part(mesh *ranks, void *context, motley_error *error) {
    const mesh_call *asked = context;
    MOTLEY_TRY(mesh_join(ranks, asked->call->options->mesh, error));
    if (ranks->count == 1 && !ranks->is_open && !ranks->transport->is_launched)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "a mesh needs ranks: start it with `mpiexec -n N motley ...`, or name "
                           "two or more --devices");
    return ranks->rank ? follow(asked, ranks, error) : lead(asked, ranks, error);
}

static motley_status check_flags(const cli_options *options, motley_error *error) {
    if (options->profile || options->concurrency > 1)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--mesh does not go with --%s",
                           options->profile ? "profile" : "concurrency");
    if (options->workload && strcmp(options->workload, "tasks") == 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--mesh does not go with --workload tasks");
    return MOTLEY_OK;
}

motley_status run_on_mesh(const cli_command *command, invocation *call, motley_error *error) {
    mesh ranks = {call->runtime, .tell = tell_line};
    mesh_call asked = {command, call};
    MOTLEY_TRY(check_flags(call->options, error));
    MOTLEY_TRY(mesh_find_transport(&ranks, error));
    if (!ranks.transport)
        return mesh_on_devices(&ranks, take_part, &asked, error);
    /* MPICH takes room for each sum anew, and fresh pages would cost more than the sum does. */
    if (command == &train_command) {
        (void)mallopt(M_MMAP_MAX, 0);
        (void)mallopt(M_TRIM_THRESHOLD, -1);
    }
    const motley_status status = take_part(&ranks, &asked, error);
    if (status != MOTLEY_OK && ranks.rank) {
        error->status = status;
        mesh_fail(&ranks, error);
        (void)in_context(status, error, "rank %u", ranks.rank);
    }
    call->is_follower = ranks.rank != 0;
    if (ranks.count)
        call->end_ranks = ranks.has_joined ? ranks.transport->abort : NULL;
    mesh_free(&ranks);
    return status;
}
