#include "builder.h"

#include <stdlib.h>

/* What libraries want of their buffers. */
enum { BLOCK_ALIGNMENT = 256, TABLE_ALIGNMENT = 16 };

_Static_assert(sizeof(kernel_arguments) <= 900 && sizeof(map_arguments) <= sizeof(kernel_arguments),
               "backend.h promises this size, and a step has room for it");
_Static_assert(MAX_RANK == MOTLEY_MAX_RANK, "a walk takes any tensor");

bool builder_check(builder *self, motley_status status) {
    if (self->status == MOTLEY_OK)
        self->status = status;
    return self->status == MOTLEY_OK;
}

/* Returns the list, with room for `count` items unless the builder has failed. */
static void *grown(builder *self, void *items, size_t *room, size_t count, size_t size) {
    if (self->status != MOTLEY_OK || count <= *room)
        return items;
    void *larger = reallocarray(items, 2 * count, size);
    if (!larger) {
        builder_check(self, OUT_OF_MEMORY(self->error));
        return items;
    }
    *room = 2 * count;
    return larger;
}

static bool check_count(builder *self, double count) {
    if (count > INT32_MAX && self->status == MOTLEY_OK)
        self->status = MOTLEY_FAIL(self->error, MOTLEY_LIMIT,
                                   "a tensor of %.0f elements is past the GPU kernels' limit of %d",
                                   count, INT32_MAX);
    return self->status == MOTLEY_OK;
}

/* Tensors */

static tensor value_in_place(const builder *self, const motley_value *value) {
    const motley_view *view = self->views[value->id];
    return tensor_dense((place){PLACE_VALUE, value->id, 0}, view->dtype, view->rank, view->dims);
}

static bool leaves_region(const builder *self, const motley_value *value) {
    return *region_slot(self->region, value) < self->region->shown->output_count;
}

tensor builder_read(const builder *self, const motley_value *value) {
    if (!value)
        return (tensor){0};
    const uint32_t slot = *region_slot(self->region, value);
    return slot == MOTLEY_NONE ? value_in_place(self, value) : self->made[slot];
}

input_views builder_views(const builder *self, const motley_node *node) {
    input_views views = {0};
    for (uint32_t i = 0; i < node->input_count && i < sizeof views.items / sizeof *views.items; i++)
        views.items[i] = node->inputs[i] ? self->views[node->inputs[i]->id] : NULL;
    return views;
}

static place add_block(builder *self, uint64_t bytes) {
    self->blocks =
        grown(self, self->blocks, &self->block_room, self->block_count + 1, sizeof *self->blocks);
    if (self->status != MOTLEY_OK)
        return (place){0};
    const uint32_t now = self->program->step_count;
    self->blocks[self->block_count] = (motley_lifetime)MOTLEY_INIT(
        motley_lifetime, .first = now, .last = now,
        .bytes = (bytes + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT);
    return (place){PLACE_SCRATCH, (uint32_t)self->block_count++, 0};
}

tensor builder_scratch(builder *self, motley_dtype dtype, int32_t rank, const int64_t *dims) {
    tensor made = tensor_dense((place){0}, dtype, rank, dims);
    double count = 1;
    for (int32_t axis = 0; axis < rank; axis++)
        count *= (double)dims[axis];
    if (check_count(self, count))
        made.where = add_block(self, (uint64_t)(tensor_count(&made) * size_of(dtype)));
    return made;
}

tensor builder_make(builder *self, const motley_value *value) {
    if (!value)
        return (tensor){0};
    tensor made = value_in_place(self, value);
    if (!leaves_region(self, value))
        made = builder_scratch(self, made.dtype, made.rank, made.dims);
    return self->made[*region_slot(self->region, value)] = made;
}

void builder_alias(builder *self, const motley_value *value, const tensor *elements) {
    if (value && leaves_region(self, value)) {
        const tensor output = builder_make(self, value);
        builder_copy(self, &output, elements);
    } else if (value) {
        self->made[*region_slot(self->region, value)] = *elements;
    }
}

tensor builder_dense(builder *self, tensor source) {
    if (tensor_is_dense(&source))
        return tensor_dense(source.where, source.dtype, source.rank, source.dims);
    const tensor copy = builder_scratch(self, source.dtype, source.rank, source.dims);
    builder_copy(self, &copy, &source);
    return copy;
}

void *builder_table(builder *self, motley_dtype dtype, int64_t count, tensor *out_table) {
    const size_t start = self->table_bytes;
    *out_table = tensor_dense((place){PLACE_TABLES, 0, (int64_t)start}, dtype, 1, &count);
    if (!check_count(self, (double)count))
        return NULL;
    const size_t bytes = ((size_t)(count * size_of(dtype)) / TABLE_ALIGNMENT + 1) * TABLE_ALIGNMENT;
    self->tables = grown(self, self->tables, &self->table_room, start + bytes, 1);
    if (self->status != MOTLEY_OK)
        return NULL;
    self->table_bytes += bytes;
    return memset(self->tables + start, 0, bytes);
}

/* Steps */

static program_step *add_step(builder *self, const place *ports, uint32_t port_count) {
    gpu_program *program = self->program;
    program->steps = grown(self, program->steps, &self->step_room, (size_t)program->step_count + 1,
                           sizeof *program->steps);
    if (self->status != MOTLEY_OK)
        return NULL;
    program_step *step = &program->steps[program->step_count];
    *step = (program_step){.node = self->node};
    for (uint32_t i = 0; i < port_count; i++) {
        step->ports[i] = ports[i];
        if (ports[i].kind == PLACE_SCRATCH)
            self->blocks[ports[i].index].last = program->step_count;
    }
    program->step_count++;
    return step;
}

static place fault_place(builder *self) {
    if (self->program->fault.kind == PLACE_NONE) {
        const tensor fault = builder_scratch(self, MOTLEY_UINT8, 1, &(int64_t){sizeof(gpu_fault)});
        builder_fill(self, &fault, 0);
        self->program->fault = fault.where;
    }
    return self->program->fault;
}

void builder_launch(builder *self, launch_request request, const void *arguments, size_t bytes) {
    if (!request.items)
        return;
    place ports[GPU_PORTS] = {0};
    kernel_head head = {.count = (uint32_t)request.items};
    for (uint32_t i = 0; i < request.port_count; i++) {
        ports[i] = request.ports[i].where;
        head.types[i] = kernel_type(request.ports[i].dtype);
        head.sizes[i] = (uint32_t)size_of(request.ports[i].dtype);
    }
    if (request.can_fault)
        ports[FAULT_PORT] = fault_place(self);
    program_step *step = add_step(self, ports, GPU_PORTS);
    if (!step)
        return;
    const int64_t per_group = GPU_GROUP_SIZE / (request.width ? request.width : 1);
    head.step = self->program->step_count;
    step->kernel = request.kernel;
    step->groups = (uint32_t)((request.items + per_group - 1) / per_group);
    step->argument_bytes = (uint32_t)bytes;
    memcpy(&step->arguments, arguments, bytes);
    step->arguments.head = head;
}

void builder_call(builder *self, void *plan, const place ports[CALL_PORTS],
                  uint64_t workspace_bytes) {
    const gpu_device_options *options = &self->region->device->options;
    place all[CALL_PORTS];
    memcpy(all, ports, sizeof all);
    all[CALL_WORKSPACE] = workspace_bytes ? add_block(self, workspace_bytes) : (place){0};
    program_step *step = add_step(self, all, CALL_PORTS);
    if (!step) {
        options->backend->drop_plan(options->context, plan);
        return;
    }
    step->is_call = true;
    step->plan = plan;
}

void builder_copy(builder *self, const tensor *to, const tensor *from) {
    const tensor ports[] = {*to, tensor_broadcast(from, to->rank, to->dims)};
    const copy_arguments arguments = {.walk = tensor_walk(ports, 2, EVERY_AXIS)};
    LAUNCH(self, arguments, ports, .kernel = KERNEL_COPY, .items = tensor_count(to));
}

void builder_fill(builder *self, const tensor *to, uint64_t bits) {
    const tensor ports[] = {*to};
    const copy_arguments arguments = {.fill = bits, .walk = tensor_walk(to, 1, EVERY_AXIS)};
    LAUNCH(self, arguments, ports, .kernel = KERNEL_COPY, .items = tensor_count(to));
}

/* The end */

static void settle(const builder *self, place *where) {
    if (where->kind == PLACE_SCRATCH)
        where->offset += (int64_t)self->blocks[where->index].offset;
}

motley_status builder_finish(builder *self, uint64_t *out_scratch_bytes) {
    gpu_program *program = self->program;
    const gpu_device_options *options = &program->device->options;
    *out_scratch_bytes = 0;
    if (program->fault.kind == PLACE_SCRATCH)
        self->blocks[program->fault.index].last = program->step_count;
    if (self->block_count)
        MOTLEY_TRY(options->host->lay_out(self->blocks, (uint32_t)self->block_count,
                                          out_scratch_bytes, self->error));
    settle(self, &program->fault);
    for (uint32_t i = 0; i < program->step_count; i++)
        for (uint32_t port = 0; port < GPU_PORTS; port++)
            settle(self, &program->steps[i].ports[port]);
    if (!self->table_bytes)
        return MOTLEY_OK;
    return options->backend->upload(options->context, self->tables, self->table_bytes,
                                    &program->tables, self->error);
}
