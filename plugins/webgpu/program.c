#include "lower/lower.h"

#include <inttypes.h>
#include <stdlib.h>

/* Mesa's software drivers end a thread's loops, without a word, after 65,535 turns in all. */
enum { MOST_SOFTWARE_TURNS = 60000 };

motley_status check_binding(const webgpu_device *device, const motley_value *value, uint64_t bytes,
                            motley_error *error) {
    if (bytes <= device->largest_operand)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY,
                       "\"%s\" has %" PRIu64 " bytes, and the adapter binds at most %" PRIu64,
                       value->name, bytes, device->largest_operand);
}

static operand operand_of(const builder *build, const motley_value *value) {
    if (!value)
        return (operand){0};
    value_home home = *region_home(build->built->region, value);
    return (operand){.place = home.lifetime ? IN_SCRATCH : IN_VALUE,
                     .value = (home.owner ? home.owner : value)->id,
                     .offset = home.lifetime ? build->lifetimes[home.lifetime - 1].offset : 0,
                     .bytes = motley_view_bytes(shape_of(build, value))};
}

static motley_status connect(const builder *build, const operation *lowered, const launch *wanted,
                             step *added, motley_error *error) {
    webgpu_device *device = build->built->region->device;
    const motley_value *values[] = {[PORT_OUTPUT] = wanted->output,
                                    [PORT_A] = wanted->a,
                                    [PORT_B] = wanted->b,
                                    [PORT_BIAS] = wanted->bias,
                                    [PORT_ADDEND] = lowered->addend};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++)
        added->operands[i] = operand_of(build, values[i]);
    if (lowered->batch_norm)
        added->operands[PORT_TABLE] = (operand){.place = IN_TABLE,
                                                .offset = lowered->table_offset,
                                                .bytes = table_bytes(lowered->batch_norm)};
    added->arguments.flags |= (wanted->bias ? 1U << HAS_BIAS : 0) |
                              (lowered->batch_norm ? 1U << HAS_TABLE : 0) |
                              (lowered->addend ? 1U << HAS_ADDEND : 0);
    if (wanted->kernel != KERNEL_gather)
        return MOTLEY_OK;
    added->operands[PORT_FAULT] = (operand){.place = IN_FAULT, .bytes = sizeof(kernel_fault)};
    return build->built->fault ? MOTLEY_OK
                               : buffer_take(device, BUFFER_STORAGE, sizeof(kernel_fault),
                                             &build->built->fault, error);
}

static bool has_group_for_each(kernel_id kernel) {
    return kernel == KERNEL_tiled_product || kernel == KERNEL_reduce || kernel == KERNEL_softmax ||
           kernel == KERNEL_normalize_layer;
}

motley_status emit(builder *build, const operation *lowered, const launch *wanted,
                   motley_error *error) {
    program *built = build->built;
    webgpu_device *device = built->region->device;
    if (!wanted->count)
        return MOTLEY_OK;
    if (device->is_software && wanted->turns > MOST_SOFTWARE_TURNS)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "its sums are too long for a software adapter, which cuts loops short");
    if (built->step_count == build->capacity) {
        build->capacity = 2 * build->capacity + built->region->operation_count;
        step *grown = realloc(built->steps, build->capacity * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY(error);
        built->steps = grown;
    }
    int64_t share = has_group_for_each(wanted->kernel) ? 1 : GROUP_SIZE;
    step *added = &built->steps[built->step_count];
    *added = (step){.node = lowered->node,
                    .groups = (uint32_t)((wanted->count + share - 1) / share),
                    .arguments = wanted->arguments};
    added->arguments.count = (int32_t)wanted->count;
    added->arguments.step = (int32_t)built->step_count++;
    memcpy(added->arguments.parameters, lowered->parameters, sizeof lowered->parameters);
    MOTLEY_TRY(connect(build, lowered, wanted, added, error));
    added->choice =
        (kernel_choice){.kernel = wanted->kernel,
                        .variant = wanted->variant,
                        .activation = wanted->is_partial ? IDENTITY : lowered->activation};
    return pipeline_find(device, added->choice, &added->pipeline, error);
}

static motley_status check_value(const builder *build, const motley_value *value,
                                 motley_error *error) {
    return value ? check_binding(build->built->region->device, value,
                                 motley_view_bytes(shape_of(build, value)), error)
                 : MOTLEY_OK;
}

static motley_status lower_operation(builder *build, const operation *lowered,
                                     motley_error *error) {
    for (uint32_t i = 0; i < operation_read_count(lowered); i++)
        MOTLEY_TRY(check_value(build, operation_read(lowered, i), error));
    MOTLEY_TRY(check_value(build, lowered->output, error));
    return lowered->lower(build, lowered, error);
}

static motley_status fill_program(program *built, const motley_sizes *sizes,
                                  motley_lifetime *lifetimes, uint64_t *out_scratch_bytes,
                                  motley_error *error) {
    const webgpu_region *region = built->region;
    webgpu_device *device = region->device;
    builder build = {.built = built, .sizes = sizes, .lifetimes = lifetimes};
    for (uint32_t i = 0; i < region->lifetime_count; i++) {
        lifetimes[i] = region->lifetimes[i];
        lifetimes[i].bytes = motley_view_bytes(shape_of(&build, region->inner_values[i]));
    }
    MOTLEY_TRY(device->host->lay_out(lifetimes, region->lifetime_count, out_scratch_bytes, error));
    for (uint32_t i = 0; i < region->operation_count; i++) {
        const operation *lowered = &region->operations[i];
        motley_status status = lower_operation(&build, lowered, error);
        if (status != MOTLEY_OK)
            return error_at_node(error, status, lowered->node);
    }
    built->argument_stride =
        round_up(sizeof(kernel_arguments), device->limits.minUniformBufferOffsetAlignment);
    return buffer_take(device, BUFFER_ARGUMENTS, built->step_count * built->argument_stride,
                       &built->arguments, error);
}

motley_status program_bind(const webgpu_region *region, const motley_sizes *sizes,
                           program **out_program, uint64_t *out_scratch_bytes,
                           motley_error *error) {
    program *built = calloc(1, sizeof *built);
    if (!built)
        return OUT_OF_MEMORY(error);
    built->region = region;
    motley_lifetime *lifetimes = calloc(region->lifetime_count + 1, sizeof *lifetimes);
    motley_status status = lifetimes
                               ? fill_program(built, sizes, lifetimes, out_scratch_bytes, error)
                               : OUT_OF_MEMORY(error);
    free(lifetimes);
    if (status == MOTLEY_OK)
        *out_program = built;
    else
        program_unbind(built);
    return status;
}

void program_unbind(program *bound) {
    webgpu_device *device = bound->region->device;
    for (uint32_t i = 0; i < bound->step_count; i++)
        if (bound->steps[i].bindings)
            device->wgpu->BindGroupRelease(bound->steps[i].bindings);
    buffer_give_back(device, bound->arguments);
    buffer_give_back(device, bound->fault);
    free(bound->steps);
    free(bound);
}
