/* motley bench */
#include "calibration.h"
#include "clients.h"
#include "command.h"
#include "lib/mesh/mesh.h"
#include "random_inputs.h"
#include "trace.h"
#include "workload.h"

#include <stdlib.h>

typedef struct benchmark {
    feed_list feeds;
    cli_model model;
    double first_run_ms;
    double *samples_ms;
    size_t runs; /* of all clients */
    double timed_ms;
} benchmark;

/* Not ru_maxrss, which is inherited across exec and would give the size of our parent. */
static json_t *peak_rss_bytes(void) {
    static const char key[] = "VmHWM:";
    FILE *file = fopen("/proc/self/status", "re");
    if (!file)
        return json_null();
    json_int_t kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtoll(line + strlen(key), NULL, 10);
    (void)fclose(file);
    return kibibytes ? json_integer(kibibytes * 1024) : json_null();
}

static motley_status time_runs(const invocation *call, benchmark *bench, int64_t warmup,
                               int64_t runs, motley_error *error) {
    for (int64_t run = -warmup; run < runs; run++) {
        if (run > -warmup)
            MOTLEY_TRY(refill_random_inputs(&bench->model, &call->options->dims,
                                            (size_t)(run + warmup), error));
        call->steps->records = run >= 0 && call->options->profile;
        uint64_t start_ns = motley_runtime_now_ns(bench->model.runtime);
        MOTLEY_TRY(model_run(&bench->model, error));
        double ms = run_clock_ms(bench->model.runtime, start_ns);
        if (run == -warmup)
            bench->first_run_ms = ms;
        if (run >= 0) {
            bench->samples_ms[run] = ms;
            bench->timed_ms += ms;
        }
    }
    call->steps->records = false;
    return MOTLEY_OK;
}

static motley_status time_clients(const invocation *call, benchmark *bench, motley_error *error) {
    const cli_options *options = call->options;
    client_load load = {.clients = (size_t)options->concurrency,
                        .warmup = (size_t)options->warmup,
                        .runs = (size_t)options->runs,
                        .samples_ms = bench->samples_ms};
    if (dims_vary(&options->dims))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "with --concurrency, each --dim takes one size");
    MOTLEY_TRY(time_runs(call, bench, 1, 0, error));
    MOTLEY_TRY(clients_run(&bench->model, &load, error));
    bench->timed_ms = load.elapsed_ms;
    return MOTLEY_OK;
}

/* By nearest rank, so each is the time of a real run. */
static double percentile(const double *sorted, size_t count, size_t percent) {
    return sorted[(count * percent + 99) / 100 - 1];
}

json_t *describe_samples(double *samples, size_t count) {
    json_t *in_order = json_array();
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        in_order = report_append(in_order, json_real(samples[i]));
        sum += samples[i];
    }
    qsort(samples, count, sizeof *samples, ascending);
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:o}", "min_ms", samples[0], "p50_ms",
                     percentile(samples, count, 50), "p90_ms", percentile(samples, count, 90),
                     "p99_ms", percentile(samples, count, 99), "mean_ms", sum / (double)count,
                     "max_ms", samples[count - 1], "samples_ms", in_order);
}

static json_t *describe_setup(const cli_model *model) {
    return json_pack("{s:o, s:I, s:o, s:I, s:b}", "inputs", model_inputs(model), "threads",
                     (json_int_t)(model->mesh ? mesh_threads(model->mesh)
                                              : motley_runtime_threads(model->runtime)),
                     "placement", model_placement(model), "regions",
                     (json_int_t)model_region_count(model), "simulated",
                     is_simulated(model->runtime));
}

static void print_results(const benchmark *bench, const json_t *report) {
    const json_t *inputs = json_object_get(report, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        print_value("Input ", json_array_get(inputs, i));
    print_placement(json_object_get(report, "placement"));
    char peak[BYTES_TEXT_SIZE];
    const char *clock = flag_field(report, "simulated") ? "simulated " : "";
    say("Start-up %.1f ms, load %.1f ms, first run %.4g %sms, peak memory %s",
        number_field(report, "startup_ms"), bench->model.load_ms, bench->first_run_ms, clock,
        bytes_text((uint64_t)number_field(report, "peak_rss_bytes"), peak));
    size_t threads = (size_t)number_field(report, "threads");
    say("%zu run%s on %zu thread%s, in %sms: min %.4g, p50 %.4g, p90 %.4g, p99 %.4g, max %.4g, "
        "mean %.4g",
        bench->runs, plural(bench->runs), threads, plural(threads), clock,
        number_field(report, "min_ms"), number_field(report, "p50_ms"),
        number_field(report, "p90_ms"), number_field(report, "p99_ms"),
        number_field(report, "max_ms"), number_field(report, "mean_ms"));
    size_t clients = (size_t)number_field(report, "concurrency");
    say("%.4g runs a %ssecond, from %zu client%s", number_field(report, "runs_per_second"), clock,
        clients, plural(clients));
    if (json_object_get(report, "steps"))
        steps_print(json_object_get(report, "steps"));
}

static motley_status measure(invocation *call, benchmark *bench, motley_error *error) {
    const cli_options *options = call->options;
    cli_model *model = &bench->model;
    MOTLEY_TRY(feeds_read(&bench->feeds, call->runtime, options, error));
    MOTLEY_TRY(model_open_with_inputs(model, call, options->operands.items[0], &bench->feeds,
                                      &options->dims, error));
    MOTLEY_TRY(options->concurrency > 1
                   ? time_clients(call, bench, error)
                   : time_runs(call, bench, options->warmup, options->runs, error));

    json_t *report =
        json_pack("{s:f, s:f, s:f, s:o, s:I, s:o}", "startup_ms", call->startup_ms, "load_ms",
                  bench->model.load_ms, "first_run_ms", bench->first_run_ms, "peak_rss_bytes",
                  peak_rss_bytes(), "concurrency", (json_int_t)bench->runs / options->runs,
                  "runs_per_second", report_number(1e3 * (double)bench->runs / bench->timed_ms));
    if (options->profile) {
        call->report = report; /* the caller frees it after a failure */
        if (lacks_calibration(call->runtime))
            MOTLEY_TRY(motley_runtime_calibrate(call->runtime, error));
        report = report_merge(
            report,
            json_pack("{s:o}", "steps", steps_describe(call->steps, call->runtime, bench->runs)));
    }
    report = report_merge(report, describe_setup(model));
    call->report = report_merge(report, describe_samples(bench->samples_ms, bench->runs));
    if (call->report && !options->json)
        print_results(bench, call->report);
    return MOTLEY_OK;
}

static motley_status bench_model(invocation *call, motley_error *error) {
    const int64_t clients = call->options->concurrency ? call->options->concurrency : 1;
    if (clients > MAX_CLIENTS)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--concurrency is at most %d", MAX_CLIENTS);
    benchmark bench = {.runs = (size_t)(clients * call->options->runs)};
    bench.samples_ms = calloc(bench.runs, sizeof *bench.samples_ms);
    motley_status status = bench.samples_ms ? measure(call, &bench, error) : OUT_OF_MEMORY(error);
    model_close(&bench.model);
    feeds_free(&bench.feeds);
    free(bench.samples_ms);
    return status;
}

static const struct {
    const char *name;
    motley_status (*run)(invocation *call, motley_error *error);
} workloads[] = {{"cholesky", bench_cholesky}, {"gemm", bench_gemm}, {"tasks", bench_tasks}};

static motley_status bench_any(invocation *call, motley_error *error) {
    const char *name = call->options->workload;
    if (!name)
        return bench_model(call, error);
    char names[128] = "";
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        if (strcmp(name, workloads[i].name) == 0)
            return workloads[i].run(call, error);
        append_text(names, sizeof names, "%s%s", i ? ", " : "", workloads[i].name);
    }
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "unknown workload \"%s\"; found: %s", name, names);
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Times whole runs of a model, one after another",
    .details = "Inputs that are not given are seeded random numbers. A free dimension goes by the\n"
               "label that `motley inspect` shows, or by INPUT:AXIS if it has none. Given a\n"
               "list of sizes, it takes the next one for each run. With --workload there is no\n"
               "MODEL.\n",
    .syntax = {.operand = "MODEL",
               .takes = TAKES_INPUTS | TAKES_TIMING | TAKES_LOAD | TAKES_WORKLOAD | TAKES_MESH},
    .run = bench_any};
