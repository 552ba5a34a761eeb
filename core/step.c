/* One region at one set of sizes: binding it to a device, running it, and learning its cost. */
#include "residency.h"
#include "session.h"
#include "view.h"

static const region_choice *choice_at(const bound_step *bound, uint32_t choice) {
    return &bound->step->region->choices.items[choice];
}

motley_status step_bind(bound_step *bound, uint32_t choice, motley_team *crew,
                        motley_error *error) {
    const plan_region *region = bound->step->region;
    region_choice *chosen = &region->choices.items[choice];
    const motley_processor *processor = &chosen->device->owner->processor;
    step_variant *variant = &bound->variants[choice];
    MOTLEY_TRY(region_prepare(bound->owner->plan, region, chosen, crew, error));
    motley_sizes sizes = MOTLEY_INIT(
        motley_sizes, .values = (const motley_view *const *)bound->owner->sizes, .team = crew);
    motley_status status = MOTLEY_OK;
    if (processor->bind)
        status = processor->bind(chosen->prepared, &sizes, &variant->bound, &variant->scratch_bytes,
                                 error);
    variant->is_ready = status == MOTLEY_OK;
    return variant->is_ready ? status : error_within(error, status, chosen->device->info.name);
}

void step_unbind(bound_step *bound) {
    for (uint32_t i = 0; bound->variants && i < bound->step->region->choices.count; i++) {
        const motley_processor *processor = &choice_at(bound, i)->device->owner->processor;
        if (bound->variants[i].is_ready && processor->bind)
            processor->unbind(choice_at(bound, i)->prepared, bound->variants[i].bound);
    }
}

/* Costs */

double step_first_estimate(const bound_step *bound, uint32_t choice) {
    return choice_at(bound, choice)->offered.seconds * bound->size /
           bound->step->region->expected_work;
}

motley_choice step_forecast(const bound_step *bound, uint32_t choice) {
    motley_runtime *runtime = bound->owner->session->runtime;
    const region_choice *chosen = choice_at(bound, choice);
    uint32_t samples = 0;
    double seconds = costs_predict(runtime, bound->variants[choice].cell, chosen->device,
                                   bound->size, step_first_estimate(bound, choice), &samples);
    motley_choice forecast =
        choice_price(runtime, &chosen->offered, seconds, bound->step->region->is_tile);
    forecast.samples = samples;
    return forecast;
}

void step_record(const bound_step *bound, uint32_t choice, const motley_choice *forecast,
                 uint64_t start_ns, uint64_t end_ns) {
    start_ns = start_ns < end_ns ? start_ns : end_ns;
    double seconds = (double)(end_ns - start_ns) * 1e-9;
    motley_runtime *runtime = bound->owner->session->runtime;
    const plan_region *region = bound->step->region;
    const region_choice *chosen = choice_at(bound, choice);
    /* Background work on the workers gives way part way through, so its time says nothing. */
    if (bound->owner->session->crew.priority != MOTLEY_PRIORITY_BACKGROUND ||
        (chosen->device->info.flags & MOTLEY_DEVICE_ASYNCHRONOUS))
        costs_record(runtime, bound->variants[choice].cell, chosen->device, bound->size,
                     step_first_estimate(bound, choice), seconds);
    motley_choice spent = choice_price(runtime, &chosen->offered, seconds, region->is_tile);
    bound->owner->reports[region->index] = (motley_region_report)MOTLEY_INIT(
        motley_region_report, .samples = forecast->samples, .device = &chosen->device->info,
        .predicted_seconds = forecast->seconds, .predicted_joules = forecast->joules,
        .predicted_price = forecast->price, .seconds = seconds, .joules = spent.joules,
        .price = spent.price);
    span_between(runtime, start_ns, end_ns, "region", region->shown.nodes[0]->op, chosen->device);
}

motley_status motley_session_report(const motley_session *session, uint32_t index,
                                    motley_region_report *out_report, motley_error *error) {
    REQUIRE(session && index < session->plan->all_regions.count, error);
    REQUIRE(out_report && MOTLEY_HAS(out_report, price), error);
    uint32_t callers_size = out_report->struct_size;
    *out_report = session->reports[index];
    out_report->struct_size = callers_size;
    return MOTLEY_OK;
}

/* Running */

static void trace_step(const motley_work *work, const motley_span *given) {
    const bound_step *bound = CONTAINER_OF(work, bound_step, work);
    const motley_runtime *runtime = bound->owner->session->runtime;
    if (!given || given->struct_size < offsetof(motley_span, bytes) + sizeof given->bytes)
        return;
    const motley_span span =
        MOTLEY_INIT(motley_span, .worker = pool_worker(runtime->pool), .kind = "step",
                    .name = given->name ? given->name : "", .device = bound->running->info.name,
                    .start_ns = given->start_ns, .end_ns = given->end_ns, .flops = given->flops,
                    .bytes = given->bytes);
    runtime->options.trace(runtime->options.context, &span);
}

motley_status step_compute(bound_step *bound, uint32_t choice, const motley_choice *forecast,
                           motley_team *crew, uint64_t *out_end_ns, motley_error *error) {
    motley_runtime *runtime = bound->owner->session->runtime;
    const region_choice *chosen = choice_at(bound, choice);
    if (chosen->device->is_lost)
        return MOTLEY_FAIL(error, MOTLEY_DEVICE_LOST, "%s is lost", chosen->device->info.name);
    uint64_t real_start = steady_ns();
    uint64_t start = runtime->is_simulated ? motley_runtime_now_ns(runtime) : real_start;
    bound->work.team = crew;
    bound->work.trace_step = runtime->traces_steps ? trace_step : NULL;
    bound->running = chosen->device;
    motley_status status = submit_and_wait(chosen->device, chosen->prepared,
                                           bound->variants[choice].bound, &bound->work, error);
    *out_end_ns = start + (steady_ns() - real_start);
    if (status == MOTLEY_DEVICE_LOST && chosen->device->info.space == HOST_SPACE)
        device_lose(runtime, chosen->device, error_text(error));
    if (status != MOTLEY_OK)
        return error_within(error, status, chosen->device->info.name);
    step_record(bound, choice, forecast, start, *out_end_ns);
    return MOTLEY_OK;
}

motley_status work_late_output(const motley_work *work, const motley_value *value,
                               const motley_view *shape, void **out_data, motley_error *error) {
    REQUIRE(value && value->producer && (value->producer->flags & MOTLEY_NODE_LATE), error);
    REQUIRE(shape && shape->dtype == value->view->dtype && out_data, error);
    const bound_step *bound = CONTAINER_OF(work, bound_step, work);
    REQUIRE(value->producer == bound->step->region->shown.nodes[0], error);
    MOTLEY_TRY(view_check(shape, false, error));
    MOTLEY_TRY(frame_hold(bound->owner, value, shape, error));
    *out_data = work->values[value->id]->data;
    return MOTLEY_OK;
}
