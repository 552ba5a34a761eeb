/* motley explain */
#include "calibration.h"
#include "command.h"
#include "model.h"
#include "trace.h"

#include <math.h>
#include <stdlib.h>

enum { RIVAL_RUNS = 10 };

typedef struct meter_reading {
    double joules;
    motley_error problem; /* why there is no reading, if its status says so */
} meter_reading;

typedef struct explanation {
    feed_list feeds;
    cli_model model;
    size_t runs;
    uint32_t region_count, device_count;
    motley_region_report *reports; /* those of region 0 in every run, then of region 1... */
    double *run_ms;
    meter_reading *meters; /* by `hardware_index`: what the measured runs used */
} explanation;

/* Measuring */

static bool has_rival(const motley_runtime *runtime, const motley_device_info *device) {
    const motley_device_info *other;
    for (uint32_t i = 0; (other = motley_runtime_device(runtime, i)); i++)
        if (other != device && other->hardware_index == device->hardware_index)
            return true;
    return false;
}

static bool is_in_plan(const cli_model *model, const motley_device_info *device) {
    const motley_region_info *region;
    for (uint32_t i = 0; (region = motley_plan_region(model->plan, i)); i++)
        if (region->device == device)
            return true;
    return false;
}

/* Lets each device that shares its hardware show its real speed, and then plans on that. */
static motley_status try_rivals(cli_model *model, motley_error *error) {
    const motley_device_info *device;
    for (uint32_t i = 0; (device = motley_runtime_device(model->runtime, i)); i++) {
        if ((device->flags & MOTLEY_DEVICE_ON_REQUEST) || !has_rival(model->runtime, device))
            continue;
        MOTLEY_TRY(model_plan_again(model, device->name, error));
        for (int run = 0; run < RIVAL_RUNS && is_in_plan(model, device); run++)
            MOTLEY_TRY(model_run(model, error));
    }
    return model_plan_again(model, NULL, error);
}

/* Called before the runs and after, it leaves the difference. */
static void read_meters(explanation *study) {
    for (uint32_t i = 0; i < study->device_count; i++) {
        meter_reading *meter = &study->meters[i];
        double joules = 0;
        if (motley_runtime_device(study->model.runtime, i)->hardware_index == i &&
            meter->problem.status == MOTLEY_OK &&
            motley_runtime_energy(study->model.runtime, i, &joules, &meter->problem) == MOTLEY_OK)
            meter->joules = joules - meter->joules;
    }
}

static motley_status measure_runs(explanation *study, motley_error *error) {
    cli_model *model = &study->model;
    study->region_count = model_region_count(model);
    while (motley_runtime_device(model->runtime, study->device_count))
        study->device_count++;
    /* One more, since calloc may give NULL for nothing. */
    study->reports = calloc(study->runs * study->region_count + 1, sizeof *study->reports);
    study->run_ms = calloc(study->runs + 1, sizeof *study->run_ms);
    study->meters = calloc(study->device_count + 1, sizeof *study->meters);
    if (!study->reports || !study->run_ms || !study->meters)
        return OUT_OF_MEMORY(error);
    read_meters(study);
    for (size_t run = 0; run < study->runs; run++) {
        uint64_t start_ns = motley_runtime_now_ns(model->runtime);
        MOTLEY_TRY(model_run(model, error));
        study->run_ms[run] = run_clock_ms(model->runtime, start_ns);
        for (uint32_t i = 0; i < study->region_count; i++)
            study->reports[i * study->runs + run] = model_report(model, i);
    }
    read_meters(study);
    return MOTLEY_OK;
}

/* Reporting */

static int by_seconds(const void *a, const void *b) {
    return ascending(&((const motley_region_report *)a)->seconds,
                     &((const motley_region_report *)b)->seconds);
}

static size_t runs_on(const motley_region_report *reports, size_t runs,
                      const motley_device_info *device) {
    size_t count = 0;
    for (size_t run = 0; run < runs; run++)
        count += reports[run].device == device;
    return count;
}

/* On the device that ran the region most often: the prediction before the first of those runs, and
 * the median of them all. It reorders the region's reports. */
static motley_region_report summarize(const explanation *study, uint32_t region, size_t *out_runs) {
    motley_region_report *reports = &study->reports[region * study->runs];
    const motley_device_info *usual = NULL;
    *out_runs = 0;
    for (uint32_t i = 0; i < study->device_count; i++) {
        const motley_device_info *device = motley_runtime_device(study->model.runtime, i);
        size_t count = runs_on(reports, study->runs, device);
        if (count > *out_runs) {
            usual = device;
            *out_runs = count;
        }
    }
    if (!usual)
        return (motley_region_report){0};
    for (size_t run = 0, kept = 0; run < study->runs; run++)
        if (reports[run].device == usual)
            reports[kept++] = reports[run];
    motley_region_report summary = reports[0];
    qsort(reports, *out_runs, sizeof *reports, by_seconds);
    const motley_region_report *median = &reports[(*out_runs - 1) / 2];
    summary.seconds = median->seconds;
    summary.joules = median->joules;
    summary.price = median->price;
    return summary;
}

static json_t *describe_costs(const motley_region_report *costs) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "predicted_ms",
                     report_number(costs->predicted_seconds * 1e3), "measured_ms",
                     report_number(costs->seconds * 1e3), "predicted_joules",
                     report_number(costs->predicted_joules), "estimated_joules",
                     report_number(costs->joules), "predicted_price",
                     report_number(costs->predicted_price), "price", report_number(costs->price));
}

/* {operator: count}, in the order in which they first run. */
static json_t *count_operators(const motley_region_info *region) {
    json_t *counts = json_object();
    for (uint32_t i = 0; counts && i < region->node_count; i++) {
        json_t *name = text_json(region->nodes[i]->op);
        json_int_t count = json_integer_value(json_object_get(counts, json_string_value(name)));
        counts = report_merge(counts, json_pack("{s:I}", json_string_value(name), count + 1));
        json_decref(name);
    }
    return counts;
}

static json_t *describe_region(const motley_region_info *region,
                               const motley_region_report *summary, size_t runs) {
    const motley_device_info *device = summary->device ? summary->device : region->device;
    json_t *place =
        json_pack("{s:o, s:b, s:o, s:o, s:I, s:o, s:I, s:I}", "device", text_json(device->name),
                  "simulated", !!(device->flags & MOTLEY_DEVICE_SIMULATED), "planned_device",
                  text_json(region->device->name), "reason", text_json(region->reason), "nodes",
                  (json_int_t)region->node_count, "operators", count_operators(region), "runs",
                  (json_int_t)runs, "samples", (json_int_t)summary->samples);
    return report_merge(place, describe_costs(summary));
}

static json_t *describe_regions(const explanation *study) {
    json_t *regions = json_array();
    motley_region_report total = {0};
    for (uint32_t i = 0; i < study->region_count; i++) {
        size_t runs;
        motley_region_report summary = summarize(study, i, &runs);
        regions = report_append(
            regions, describe_region(motley_plan_region(study->model.plan, i), &summary, runs));
        total.predicted_seconds += summary.predicted_seconds;
        total.predicted_joules += summary.predicted_joules;
        total.predicted_price += summary.predicted_price;
        total.seconds += summary.seconds;
        total.joules += summary.joules;
        total.price += summary.price;
    }
    qsort(study->run_ms, study->runs, sizeof *study->run_ms, ascending);
    return json_pack("{s:o, s:o, s:f}", "regions", regions, "total", describe_costs(&total),
                     "run_ms", study->run_ms[(study->runs - 1) / 2]);
}

/* With a simulated device, the host's meter also counts the work of simulating it. */
static json_t *describe_meter(const explanation *study, const motley_device_info *device) {
    const meter_reading *meter = &study->meters[device->hardware_index];
    const char *reason = meter->problem.status == MOTLEY_OK ? NULL : meter->problem.message;
    if (is_simulated(study->model.runtime))
        reason = "the runs are simulated";
    return json_pack("{s:o, s:b, s:o, s:o}", "hardware", text_json(device->hardware), "metered",
                     !reason, "joules",
                     reason ? json_null() : report_number(meter->joules / (double)study->runs),
                     "reason", reason ? text_json(reason) : json_null());
}

static json_t *describe_meters(const explanation *study) {
    json_t *meters = json_array();
    for (uint32_t i = 0; i < study->device_count; i++) {
        const motley_device_info *device = motley_runtime_device(study->model.runtime, i);
        if (device->hardware_index == i)
            meters = report_append(meters, describe_meter(study, device));
    }
    return meters;
}

/* As text */

static void print_costs(const json_t *costs, const char *clock) {
    double predicted = number_field(costs, "predicted_ms"),
           measured = number_field(costs, "measured_ms");
    char miss[32] = "";
    if (measured > 0 && fabs(predicted / measured - 1) >= 0.0005)
        append_text(miss, sizeof miss, " (%+.1f%%)", (predicted / measured - 1) * 100);
    say("  time    predicted %.4g ms%s, %s %.4g ms", predicted, miss, clock, measured);
    say("  energy  predicted %s, then %s (estimates: time at busy power)",
        amount(number_field(costs, "predicted_joules"), "J").text,
        amount(number_field(costs, "estimated_joules"), "J").text);
    say("  price   predicted %.3g, then %.3g", number_field(costs, "predicted_price"),
        number_field(costs, "price"));
}

static void print_region(size_t index, const json_t *region) {
    char operators[512] = "";
    const char *name;
    const json_t *count;
    json_object_foreach (json_object_get(region, "operators"), name, count)
        append_text(operators, sizeof operators, "%s%lld %s", *operators ? ", " : "",
                    (long long)json_integer_value(count), name);
    const char *device = text_field(region, "device"),
               *planned = text_field(region, "planned_device");
    bool simulated = flag_field(region, "simulated");
    say("Region %zu on %s%s: %s", index, device, simulated ? " (simulated)" : "", operators);
    if (strcmp(device, planned) == 0)
        say("  why     %s", text_field(region, "reason"));
    else
        say("  why     the policy moved it while running; planned on %s: %s", planned,
            text_field(region, "reason"));
    if (number_field(region, "runs") == 0)
        say("  It never ran");
    else
        print_costs(region, simulated ? "simulated" : "measured");
}

static void print_explanation(const json_t *report) {
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(report, "inputs"), index, item)
        print_value("Input ", item);
    json_array_foreach (json_object_get(report, "regions"), index, item)
        print_region(index, item);
    const char *clock = flag_field(report, "simulated") ? "simulated" : "measured";
    say("All regions, one after another");
    print_costs(json_object_get(report, "total"), clock);
    say("A whole run under the policy %s: %s %.4g ms, the median of %.0f after %.0f to learn from",
        text_field(report, "policy"), clock, number_field(report, "run_ms"),
        number_field(report, "runs"), number_field(report, "warmup"));
    json_array_foreach (json_object_get(report, "energy"), index, item) {
        if (flag_field(item, "metered"))
            say("Energy of %s: metered %.3g J a run, for all that ran on it meanwhile",
                text_field(item, "hardware"), number_field(item, "joules"));
        else
            say("Energy of %s: only estimated; %s", text_field(item, "hardware"),
                text_field(item, "reason"));
    }
}

static motley_status study_model(invocation *call, explanation *study, motley_error *error) {
    const cli_options *options = call->options;
    cli_model *model = &study->model;
    MOTLEY_TRY(feeds_read(&study->feeds, call->runtime, options, error));
    bool calibrates = options->calibrate || lacks_calibration(call->runtime);
    if (calibrates)
        MOTLEY_TRY(motley_runtime_calibrate(call->runtime, error));
    MOTLEY_TRY(model_open_with_inputs(model, call, call->options->operands.items[0], &study->feeds,
                                      &options->dims, error));
    if (options->calibrate)
        MOTLEY_TRY(try_rivals(model, error));
    for (int64_t run = 0; run < options->warmup; run++)
        MOTLEY_TRY(model_run(model, error));
    MOTLEY_TRY(measure_runs(study, error));

    json_t *setup =
        json_pack("{s:o, s:o, s:b, s:b, s:I, s:I, s:o, s:o}", "inputs", model_inputs(model),
                  "policy", text_json(motley_runtime_policy(call->runtime)), "simulated",
                  is_simulated(call->runtime), "calibrated_now", calibrates, "warmup",
                  (json_int_t)options->warmup, "runs", (json_int_t)options->runs, "placement",
                  model_placement(model), "energy", describe_meters(study));
    call->report = report_merge(setup, describe_regions(study));
    if (call->report && !options->json)
        print_explanation(call->report);
    return MOTLEY_OK;
}

static motley_status explain(invocation *call, motley_error *error) {
    explanation study = {.runs = (size_t)call->options->runs};
    motley_status status = study_model(call, &study, error);
    model_close(&study.model);
    feeds_free(&study.feeds);
    free(study.reports);
    free(study.run_ms);
    free(study.meters);
    return status;
}

const cli_command explain_command = {
    .name = "explain",
    .summary = "Shows where each region of a model runs and why, and what it costs",
    .details =
        "It calibrates the devices if that was never done, and learns from the warm-up runs.\n"
        "What it predicts then stands beside the medians of the timed runs. Inputs are as for\n"
        "`motley bench`. With --calibrate it also times the model on each device that shares its\n"
        "hardware with another, so that later plans use the quickest.\n",
    .syntax = {.operand = "MODEL", .takes = TAKES_INPUTS | TAKES_TIMING | TAKES_CALIBRATE},
    .run = explain};
