/* Holds the state, and runs the graphs on it. */
#include "internal.h"

/* Where the state starts among a machine's inputs: after the data, the labels and the share. */
static uint32_t first_state(const trainer *self) {
    return self->model.input_count + 2;
}

static uint32_t state_taken(const trainer *self, const machine *used) {
    return used->learns ? self->state_count : self->model.weight_count;
}

static motley_status add_state(trainer *self, motley_view view, bool has_values, bool holds_it) {
    motley_tensor **made = &self->state[self->state_count++];
    view.data = has_values ? view.data : NULL;
    return holds_it ? self->api->tensor_create(self->request->runtime, &view, made, self->error)
                    : MOTLEY_OK;
}

motley_status stepper_make_state(trainer *self, bool holds_it) {
    const weight *weights = self->model.weights;
    const uint32_t count = self->model.weight_count, each = update_moment_count(self->settings);
    self->state = calloc(count, (1 + each) * sizeof *self->state);
    self->next_state = calloc(count, (1 + each) * sizeof *self->state);
    if (!self->state || !self->next_state)
        return OUT_OF_MEMORY(self->error);
    for (uint32_t i = 0; i < count; i++)
        MOTLEY_TRY(add_state(self, weights[i].view, true, holds_it));
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t k = 0; !weights[i].is_statistic && k < each; k++)
            MOTLEY_TRY(add_state(self, weights[i].view, false, holds_it));
    return MOTLEY_OK;
}

static motley_status start(trainer *self) {
    MOTLEY_TRY(stepper_make_state(self, true));
    for (uint32_t i = 0; i < self->state_count; i++) {
        motley_view shape = *self->api->tensor_view(self->state[i]);
        shape.data = NULL;
        MOTLEY_TRY(self->api->tensor_create(self->request->runtime, &shape, &self->next_state[i],
                                            self->error));
    }
    return MOTLEY_OK;
}

/* Where devices have memory of their own, the state stays there from step to step. */
static motley_status track_state(const trainer *self, const motley_plan *plan) {
    bool leaves_host = false;
    const motley_region_info *region;
    for (uint32_t i = 0; (region = self->api->plan_region(plan, i)); i++)
        leaves_host |= region->device->space != 0;
    for (uint32_t i = 0; leaves_host && i < self->state_count; i++) {
        MOTLEY_TRY(self->api->tensor_track(self->state[i], self->error));
        MOTLEY_TRY(self->api->tensor_track(self->next_state[i], self->error));
    }
    return MOTLEY_OK;
}

static motley_status plan_machine(trainer *self, machine *made, motley_graph *graph) {
    const motley_api *api = self->api;
    const motley_graph_info *info = api->graph_describe(graph);
    MOTLEY_TRY(api->plan_create(graph, &self->request->plan_options, &made->plan, self->error));
    MOTLEY_TRY(api->session_create(made->plan, &self->request->session_options, &made->session,
                                   self->error));
    made->inputs = calloc(info->input_count, sizeof *made->inputs);
    made->outputs = calloc(info->output_count, sizeof *made->outputs);
    if (!made->inputs || !made->outputs)
        return OUT_OF_MEMORY(self->error);
    made->input_count = info->input_count;
    made->output_count = info->output_count;
    for (uint32_t i = 0; i < info->input_count; i++)
        if (i < first_state(self) || i >= first_state(self) + state_taken(self, made))
            MOTLEY_TRY(api->tensor_create(self->request->runtime, info->inputs[i]->view,
                                          &made->inputs[i], self->error));
    return made == self->machines ? track_state(self, made->plan) : MOTLEY_OK;
}

static motley_status find_machine(trainer *self, int64_t rows, bool learns, machine **out_machine) {
    machine *used = *out_machine = &self->machines[2 * !learns + (rows != self->batch)];
    if (used->rows)
        return MOTLEY_OK;
    *used = (machine){.rows = rows, .learns = learns};
    motley_graph *forward = NULL, *step = NULL;
    motley_status status = forward_graph(self, rows, learns ? TO_LEARN : TO_JUDGE, &forward);
    if (status == MOTLEY_OK && learns)
        status = update_graph(self, forward, &step);
    if (status == MOTLEY_OK)
        status = plan_machine(self, used, learns ? step : forward);
    self->api->graph_release(forward);
    self->api->graph_release(step);
    return status;
}

static motley_status prepare(trainer *self) {
    return find_machine(self, self->batch, true, &(machine *){NULL});
}

json_t *stepper_placement(const trainer *self) {
    json_t *placement = json_array();
    const motley_device_info *device;
    for (uint32_t i = 0;
         self->machines->plan && (device = self->api->runtime_device(self->request->runtime, i));
         i++) {
        const motley_region_info *region;
        int nodes = 0, regions = 0;
        for (uint32_t k = 0; (region = self->api->plan_region(self->machines->plan, k)); k++) {
            nodes += region->device == device ? (int)region->node_count : 0;
            regions += region->device == device;
        }
        if (regions)
            (void)json_array_append_new(placement,
                                        json_pack("{s:s,s:i,s:i,s:b}", "device", device->name,
                                                  "nodes", nodes, "regions", regions, "simulated",
                                                  (device->flags & MOTLEY_DEVICE_SIMULATED) != 0));
    }
    return placement;
}

static float *number_in(const trainer *self, const motley_tensor *scalar) {
    return self->api->tensor_view(scalar)->data;
}

static motley_status run_on_state(trainer *self, machine *used) {
    const size_t taken = state_taken(self, used) * sizeof *self->state;
    const size_t given = used->learns ? taken : 0;
    memcpy(used->inputs + first_state(self), self->state, taken);
    memcpy(used->outputs + 1, self->next_state, given);
    const motley_status status =
        self->request->run(self->request->context, used->session, used->inputs, used->input_count,
                           used->outputs, used->output_count, self->error);
    memset(used->inputs + first_state(self), 0, taken);
    memset(used->outputs + 1, 0, given);
    return status;
}

static motley_status run(trainer *self, const data_set *set, const int64_t *rows, int64_t count,
                         const float *dials, tally *out_tally) {
    machine *used;
    MOTLEY_TRY(find_machine(self, count, dials != NULL, &used));
    for (uint32_t i = 0; i <= set->input_count; i++)
        column_gather(&set->columns[i], rows, count, self->api->tensor_view(used->inputs[i])->data);
    const double terms = (double)objective_terms(
        &self->goal, self->api->tensor_view(used->inputs[set->input_count]));
    *number_in(self, used->inputs[set->input_count + 1]) = terms ? (float)(1 / terms) : 0;
    for (uint32_t i = 0; dials && i < DIALS; i++)
        *number_in(self, used->inputs[used->input_count - DIALS + i]) = dials[i];
    MOTLEY_TRY(run_on_state(self, used));
    *out_tally = (tally){terms * *number_in(self, used->outputs[0]), terms,
                         dials ? 0 : *number_in(self, used->outputs[1])};
    if (dials) {
        motley_tensor **before = self->state;
        self->state = self->next_state;
        self->next_state = before;
    }
    return MOTLEY_OK;
}

motley_status stepper_fetch(const trainer *self, uint32_t mode, motley_error *error) {
    for (uint32_t i = 0; i < self->state_count; i++)
        MOTLEY_TRY(self->api->tensor_acquire(self->state[i], mode, error));
    return MOTLEY_OK;
}

static motley_status collect(trainer *self, bool *is_wanted) { /* NOLINT: the table's type */
    return *is_wanted ? stepper_fetch(self, MOTLEY_READ, self->error) : MOTLEY_OK;
}

static void release_all(const motley_api *api, motley_tensor **tensors, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        api->tensor_release(tensors[i]);
    free(tensors);
}

void stepper_stop(trainer *self) {
    for (machine *each = self->machines; each < self->machines + COUNT_OF(self->machines); each++) {
        self->api->session_release(each->session);
        self->api->plan_release(each->plan);
        release_all(self->api, each->inputs, each->input_count);
        release_all(self->api, each->outputs, each->output_count);
    }
    release_all(self->api, self->state, self->state_count);
    release_all(self->api, self->next_state, self->state_count);
}

const struct train_engine train_here = {start, prepare, run, collect, stepper_stop};
