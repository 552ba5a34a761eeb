#include "script.h"

typedef struct value_state {
    uint64_t readers;   /* as bits: the phases in which a segment takes it in */
    uint32_t holders;   /* as bits: the stages that have it so far */
    uint32_t listed[2]; /* by slot: 1 + the last segment that listed it */
    bool is_gathered;   /* on this stage */
} value_state;

typedef struct writer {
    rank_script *script;
    const mesh_layout *layout;
    uint32_t stage;
    value_state *values;
    uint32_t *members; /* by node: 1 + the last segment that had it */
    bool has_failed;
} writer;

/* Room comes in powers of two. */
static bool grow(writer *self, void *items, uint32_t count, size_t size) {
    void *array, *larger;
    memcpy(&array, items, sizeof array);
    if (count & (count - 1))
        return true;
    if ((larger = reallocarray(array, count ? 2 * (size_t)count : 1, size)))
        memcpy(items, &larger, sizeof larger);
    self->has_failed |= !larger;
    return larger;
}

static void add_id(writer *self, id_list *list, uint32_t id) {
    if (grow(self, &list->items, list->count, sizeof *list->items))
        list->items[list->count++] = id;
}

static void add_step(writer *self, script_step step) {
    rank_script *script = self->script;
    if (stage_of(self->layout, step.phase) == self->stage &&
        grow(self, &script->steps, script->step_count, sizeof step))
        script->steps[script->step_count++] = step;
}

/* Segments */

static uint64_t key_of(const node_place *place) {
    return (uint64_t)place->phase << 32 | place->level;
}

static bool has_own_place(const mesh_layout *layout, const motley_node *node) {
    bool is_result = false;
    for (uint32_t i = 0; i < node->output_count; i++)
        is_result |= node->outputs[i] && node->outputs[i]->flags & MOTLEY_VALUE_OUTPUT;
    return layout->nodes[node->id].is_needed && (is_result || !(node->flags & MOTLEY_NODE_BOUND));
}

static void find_members(writer *self, uint64_t key, uint32_t mark) {
    const mesh_layout *layout = self->layout;
    for (uint32_t id = layout->info->node_count; id-- > 0;) {
        const motley_node *node = layout->info->nodes[id];
        if (key_of(&layout->nodes[id]) == key && has_own_place(layout, node))
            self->members[id] = mark;
        for (uint32_t i = 0; self->members[id] == mark && i < node->input_count; i++)
            if (maker_of(layout, node->inputs[i]) &&
                node->inputs[i]->producer->flags & MOTLEY_NODE_BOUND)
                self->members[node->inputs[i]->producer->id] = mark;
    }
}

static void list_inputs(writer *self, segment *made, const motley_node *node, uint32_t mark) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        const motley_value *input = node->inputs[i];
        if (!input || is_constant(input) ||
            (input->producer && self->members[input->producer->id] == mark))
            continue;
        const bool is_gathered = must_gather(self->layout, node, i);
        value_state *state = &self->values[input->id];
        if (state->listed[is_gathered] != mark)
            add_id(self, &made->inputs, slot_of(input, is_gathered));
        state->listed[is_gathered] = mark;
        state->readers |= UINT64_C(1) << made->phase;
    }
}

static void find_segments(writer *self) {
    const mesh_layout *layout = self->layout;
    rank_script *script = self->script;
    for (uint64_t least = 0, key;; least = key + 1) {
        key = UINT64_MAX;
        FOR_EACH_NEEDED (node, layout) {
            const uint64_t own = key_of(&layout->nodes[node->id]);
            key = own >= least && own < key && has_own_place(layout, node) ? own : key;
        }
        if (key == UINT64_MAX ||
            !grow(self, &script->segments, script->segment_count, sizeof(segment)))
            return;
        segment *made = &script->segments[script->segment_count++];
        *made = (segment){.phase = (uint32_t)(key >> 32)};
        find_members(self, key, script->segment_count);
        FOR_EACH_NEEDED (node, layout)
            if (self->members[node->id] == script->segment_count) {
                add_id(self, &made->nodes, node->id);
                list_inputs(self, made, node, script->segment_count);
            }
    }
}

/* Steps */

static void gather(writer *self, uint32_t phase, uint32_t id) {
    if (stage_of(self->layout, phase) != self->stage || self->values[id].is_gathered)
        return;
    self->values[id].is_gathered = true;
    add_step(self, (script_step){STEP_GATHER, phase, .subject = id});
}

static void give_output(writer *self, segment *made, const motley_value *value) {
    const mesh_layout *layout = self->layout;
    const node_place *maker = maker_of(layout, value);
    if (!maker || !(value->flags & MOTLEY_VALUE_OUTPUT || self->values[value->id].readers) ||
        self->values[value->id].holders || maker->phase != made->phase)
        return;
    add_id(self, &made->outputs, slot_of(value, false));
    self->values[value->id].holders = 1U << stage_of(layout, made->phase);
    if (maker->how.axis == MOTLEY_SUMMED)
        add_step(self, (script_step){STEP_SUM, made->phase, .subject = value->id});
    if (value->flags & MOTLEY_VALUE_OUTPUT && maker->is_forward &&
        layout->cuts[value->id].axis != MOTLEY_UNCUT)
        gather(self, made->phase, value->id);
}

static void run_segment(writer *self, uint32_t index) {
    segment *made = &self->script->segments[index];
    for (uint32_t i = 0; i < made->inputs.count; i++)
        if (made->inputs.items[i] % 2)
            gather(self, made->phase, made->inputs.items[i] / 2);
    add_step(self, (script_step){STEP_RUN, made->phase, .subject = index});
    for (uint32_t i = 0; i < made->nodes.count; i++) {
        const motley_node *node = self->layout->info->nodes[made->nodes.items[i]];
        for (uint32_t k = 0; k < node->output_count; k++)
            give_output(self, made, node->outputs[k]);
    }
}

/* A value goes only from stage to next stage, so that none waits for one further on. */
static void pass_on(writer *self, uint32_t phase) {
    const mesh_layout *layout = self->layout;
    const uint32_t from = stage_of(layout, phase), to = stage_of(layout, phase + 1);
    for (uint32_t id = 0; id < layout->info->value_count; id++) {
        value_state *state = &self->values[id];
        uint32_t wanting = 0;
        for (uint32_t later = phase + 1; later < 2 * layout->stages; later++)
            wanting |= (uint32_t)(state->readers >> later & 1) << stage_of(layout, later);
        /* A stage that lies behind gets it on the way back. */
        wanting &= ~state->holders & (to > from ? ~0U << to : ~0U);
        if (!wanting || !(state->holders >> from & 1) || state->holders >> to & 1)
            continue;
        state->holders |= 1U << to;
        add_step(self, (script_step){STEP_SEND, phase, id, to});
        add_step(self, (script_step){STEP_RECEIVE, phase + 1, id, from});
    }
}

static void write_steps(writer *self) {
    const mesh_layout *layout = self->layout;
    const rank_script *script = self->script;
    for (uint32_t i = 0; i < layout->info->input_count; i++) {
        const uint32_t id = layout->info->inputs[i]->id;
        self->values[id].holders = layout->homes[id] ? 1U << layout->homes[id]->stage : ~0U;
    }
    for (uint32_t index = 0, phase = 0; index < script->segment_count; index++) {
        for (; phase < script->segments[index].phase; phase++)
            pass_on(self, phase);
        run_segment(self, index);
    }
}

motley_status script_write(rank_script *self, const mesh_layout *layout, uint32_t stage,
                           motley_error *error) {
    writer own = {self, layout, .stage = stage};
    *self = (rank_script){0};
    own.has_failed = !NEW_ARRAY(own.values, layout->info->value_count) ||
                     !NEW_ARRAY(own.members, layout->info->node_count);
    if (!own.has_failed)
        find_segments(&own);
    if (!own.has_failed)
        write_steps(&own);
    free(own.values);
    free(own.members);
    return own.has_failed ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

void script_free(rank_script *self) {
    for (segment *each = self->segments; each && each < self->segments + self->segment_count;
         each++) {
        motley_session_release(each->session);
        free(each->nodes.items);
        free(each->inputs.items);
        free(each->outputs.items);
    }
    free(self->segments);
    free(self->steps);
}
