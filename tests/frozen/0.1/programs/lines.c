/* A kind of job that counts the lines of each input, into an output of the same name.
 *
 *     cc -shared -fPIC lines.c $(pkg-config --cflags motley) -o lines.so
 *     motleyd --plugin-dir . &
 *     motley job submit --kind lines --input book=book.txt --output-dir counts */
#include <motley/runner.h>
#include <string.h>

enum { BYTES_BETWEEN_CHECKPOINTS = 1 << 20 };

static motley_status check(void *instance, const motley_job_request *request, motley_error *error) {
    (void)instance;
    if (!request->input_count || *request->model || strcmp(request->parameters, "{}") != 0)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "lines takes inputs, and nothing else");
    return MOTLEY_OK;
}

static motley_status count_lines(motley_job *job, uint32_t input, motley_error *error) {
    const void *bytes;
    uint64_t size;
    MOTLEY_TRY(job->input_bytes(job, input, &bytes, &size, error));
    unsigned long long count = 0;
    for (uint64_t at = 0; at < size; at++) {
        if (at % BYTES_BETWEEN_CHECKPOINTS == 0) { /* where the job can be stopped */
            double done = input + (double)at / (double)size;
            MOTLEY_TRY(job->checkpoint(job, done / job->request->input_count, error));
        }
        count += ((const char *)bytes)[at] == '\n';
    }
    char text[32];
    int length = snprintf(text, sizeof text, "%llu\n", count);
    return job->write_bytes(job, job->request->input_names[input], text, (uint64_t)length, error);
}

static motley_status run(void *instance, motley_job *job, motley_error *error) {
    (void)instance;
    for (uint32_t input = 0; input < job->request->input_count; input++)
        MOTLEY_TRY(count_lines(job, input, error));
    job->mark_repeatable(job);
    return MOTLEY_OK;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_runner table = MOTLEY_INIT(motley_runner, .check = check, .run = run);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_RUNNER_INTERFACE, .table = &table);
    static const motley_plugin plugin = MOTLEY_INIT(motley_plugin, .name = "lines", .version = "1",
                                                    .interface_count = 1, .interfaces = &interface);
    return &plugin;
}
