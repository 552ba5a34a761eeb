#include "fusion.h"

#include <stdlib.h>

/* A step counts once as a reader, however many of its ports have the value. */
static void count_as_reader(region_step *step, bool reads) {
    for (uint32_t i = 0; i < step->input_count; i++) {
        region_value *value = step->ports[i].value;
        if (!value || value->is_counted)
            continue;
        value->is_counted = true;
        value->reader_count = reads ? value->reader_count + 1 : value->reader_count - 1;
        if (reads || value->reader == step)
            value->reader = reads ? step : NULL;
    }
    for (uint32_t i = 0; i < step->input_count; i++)
        if (step->ports[i].value)
            step->ports[i].value->is_counted = false;
}

static void attach(region_step *step) {
    count_as_reader(step, true);
    for (uint32_t i = 0; i < step->output_count; i++)
        if (step->ports[step->input_count + i].value)
            step->ports[step->input_count + i].value->writer = step;
}

static void detach(region_step *step) {
    count_as_reader(step, false);
}

void step_drop(region_step *step) {
    detach(step);
    step_release(step);
}

void step_connect(region_step *step, region_value *const *inputs, uint32_t count,
                  region_value *result) {
    detach(step);
    for (uint32_t i = 0; i <= count; i++)
        step->ports[i] = (region_port){.value = i < count ? inputs[i] : result};
    step->input_count = count;
    step->output_count = 1;
    attach(step);
}

void step_move(region_step *from, region_step *to) {
    detach(from);
    *to = *from;
    *from = (region_step){.node = to->node};
    attach(to);
}

region_step *only_reader(const region_value *value) {
    return value && value->reader_count == 1 && !value->is_output ? value->reader : NULL;
}

region_step *private_writer(const region_value *value) {
    return only_reader(value) ? value->writer : NULL;
}

const chain_link *only_link(const region_step *step) {
    const cpu_chain *chain = step && step->kernel == &chain_kernel ? step->prepared : NULL;
    return chain && chain->link_count == 1 ? chain->links : NULL;
}

bool step_is_float32(const region_step *step) {
    for (uint32_t i = 0; i < step->input_count + step->output_count; i++)
        if (step->ports[i].value && step->ports[i].value->value->view->dtype != MOTLEY_FLOAT32)
            return false;
    return step_result(step);
}

static void count_readers(cpu_region *region) {
    for (uint32_t i = 0; i < region->value_count; i++)
        region->values[i].reader_count = 0;
    for (uint32_t i = 0; i < region->step_count; i++)
        if (region->steps[i].kernel)
            attach(&region->steps[i]);
}

typedef bool (*fusion_pass)(cpu_region *region, region_step *step);

static bool is_for(fusion_pass pass, const region_step *step) {
    return step_is_float32(step) || pass == fuse_quantised ||
           (pass == fuse_epilogue && step->kernel->adds);
}

static motley_status run_pass(cpu_region *region, fusion_pass pass, bool goes_back,
                              motley_error *error) {
    count_readers(region);
    for (uint32_t i = 0; i < region->step_count; i++) {
        region_step *step = &region->steps[goes_back ? region->step_count - 1 - i : i];
        if (step->kernel && is_for(pass, step) && !pass(region, step))
            return OUT_OF_MEMORY(error);
    }
    return MOTLEY_OK;
}

motley_status fuse_region(cpu_region *region, motley_error *error) {
    MOTLEY_TRY(run_pass(region, fuse_quantised, false, error));
    MOTLEY_TRY(run_pass(region, fuse_pattern, false, error));
    MOTLEY_TRY(run_pass(region, make_chain, false, error));
    MOTLEY_TRY(run_pass(region, fuse_attention, false, error));
    MOTLEY_TRY(run_pass(region, fuse_epilogue, false, error));
    return run_pass(region, join_chains, true, error);
}

motley_status fuse_prepared(cpu_region *region, motley_error *error) {
    return run_pass(region, fuse_stack, false, error);
}
