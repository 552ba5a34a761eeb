/* Runs the steps of a binding. */
#include "binding.h"

#include "convert.h"

#include <stddef.h>

/* Never NULL, since C forbids adding even 0 to that, as a step on empty tensors would. */
static char *scratch_of(const motley_work *work) {
    static max_align_t none;
    return work->scratch ? work->scratch : &none;
}

static void *locate(const bound_port *port, const motley_work *work) {
    if (!port->at || port->constant)
        return port->constant;
    char *base = scratch_of(work);
    if (port->value_id != MOTLEY_NONE)
        base = work->values[port->value_id] ? work->values[port->value_id]->data : NULL;
    return base ? base + port->offset : NULL;
}

static motley_status run_step(bound_step *bound, const motley_work *work, motley_error *error) {
    cpu_step *step = &bound->step;
    const uint32_t input_count = step->input_count, port_count = input_count + step->output_count;
    step->team = work->team;
    step->work = work;
    step->scratch = scratch_of(work) + (bound->scratch ? bound->scratch->offset : 0);

    /* The step's outputs follow its inputs in each array. */
    for (uint32_t i = 0; i < port_count; i++) {
        const bound_port *port = &bound->ports[i];
        void *data = locate(port, work);
        step->in[i] = port->converted ? step->scratch + port->conversion : data;
        if (port->converted && i < input_count)
            convert_in_parallel(step, step->in[i], step->loops->dtype, data, step->inputs[i]->dtype,
                                motley_view_count(step->inputs[i]));
    }
    MOTLEY_TRY(bound->kernel->run(step, error));
    for (uint32_t i = input_count; i < port_count; i++)
        if (bound->ports[i].converted)
            convert_in_parallel(step, locate(&bound->ports[i], work), step->inputs[i]->dtype,
                                step->in[i], step->loops->dtype,
                                motley_view_count(step->inputs[i]));
    return MOTLEY_OK;
}

static void report_step(const bound_step *bound, const motley_work *work, uint64_t start_ns) {
    const cpu_step *step = &bound->step;
    const motley_host *host = step->device->host;
    const uint64_t end_ns = host->now_ns(host);
    const char *method = step->method ? step->method : bound->kernel->method;
    const motley_view *result = step->outputs[0] ? step->outputs[0] : step->inputs[0];
    char name[2 * MOTLEY_SHAPE_TEXT_SIZE], shape[MOTLEY_SHAPE_TEXT_SIZE];
    (void)snprintf(name, sizeof name, "%.64s %s%s%s", step->node->op,
                   motley_shape_text(result, NULL, shape), method ? " " : "", method ? method : "");
    motley_span span = MOTLEY_INIT(motley_span, .name = name, .start_ns = start_ns,
                                   .end_ns = end_ns, .flops = step->flops, .bytes = step->bytes);
    work->trace_step(work, &span);
}

motley_status region_submit(void *prepared, void *bound, const motley_work *work,
                            motley_error *error) {
    const motley_host *host = ((const cpu_region *)prepared)->device->host;
    bound_step *first = ((cpu_binding *)bound)->steps;
    const bool reports = work->trace_step;
    for (bound_step *each = first; each; each = each->next) {
        if (each != first)
            MOTLEY_TRY(host->checkpoint(work->team, error));
        const uint64_t start_ns = reports ? host->now_ns(host) : 0;
        motley_status status = run_step(each, work, error);
        if (status != MOTLEY_OK)
            return error_at_node(error, status, each->step.node);
        if (reports)
            report_step(each, work, start_ns);
    }
    return MOTLEY_OK;
}
