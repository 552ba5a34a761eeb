/* Binds a stage to real sizes: infers its shapes, does its shape arithmetic, has the processors
 * bind their regions, and lays out the arenas. A session keeps the latest few. */
#include "bulk.h"
#include "rivals.h"
#include "session.h"
#include "view.h"

enum { BINDINGS_KEPT = 16 };

void binding_destroy(binding *dying) {
    for (uint32_t i = 0; i < dying->step_count; i++)
        step_unbind(&dying->steps[i]);
    arena_free(&dying->memory);
}

static bool matches(const binding *sized, const frame *running, const plan_stage *stage) {
    if (sized->threads != running->session->crew.shown.threads)
        return false;
    for (uint32_t i = 0; i < stage->entries.count; i++) {
        const stage_entry *entry = &stage->entries.items[i];
        const motley_view *then = sized->values.items[i].view;
        const motley_view *now = running->current[entry->value->info.id];
        if (!motley_view_same_shape(then, now) ||
            (entry->is_key && memcmp(then->data, now->data, motley_view_bytes(now)) != 0))
            return false;
    }
    return true;
}

/* The frame's tables */

static void fill_tables(frame *running, const binding *sized, bool is_shown) {
    for (uint32_t i = 0; i < sized->values.count; i++)
        running->sizes[sized->values.items[i].id] = is_shown ? sized->values.items[i].view : NULL;
    for (uint32_t where = 0; sized->slot_views && where < running->session->runtime->spaces.count;
         where++) {
        motley_view *own = sized->slot_views[where];
        for (uint32_t i = 0; own && i < sized->values.count; i++)
            running->views[where][sized->values.items[i].id] =
                running->sizes[sized->values.items[i].id];
        for (uint32_t i = 0; own && is_shown && i < sized->stage->slots.count; i++)
            running->views[where][sized->stage->slots.items[i]->value->info.id] = &own[i];
    }
}

/* With NULL, it leaves the tables empty. */
static void show(frame *running, const binding *sized) {
    if (running->shown == sized)
        return;
    if (running->shown)
        fill_tables(running, running->shown, false);
    if ((running->shown = sized))
        fill_tables(running, sized, true);
}

/* False when memory is out, as it was if `view` is NULL. */
static bool set_size(binding *sized, const frame *running, uint32_t id, motley_view *view) {
    if (!view || !LIST_PUSH(&sized->memory, sized->values, ((sized_value){id, view})))
        return false;
    running->sizes[id] = view;
    return true;
}

/* Shapes */

/* The binding's own view of a value. With `has_elements` it gets room for them, and a copy if
 * `from` has them. */
static motley_view *add_view(binding *sized, const motley_view *from, bool has_elements) {
    motley_view *view;
    if (!ARENA_NEW(&sized->memory, view, 1))
        return NULL;
    *view = view_shape(from);
    if (!has_elements)
        return view;
    size_t bytes = motley_view_bytes(from);
    view->data = from->data ? arena_copy(&sized->memory, from->data, bytes, 1)
                            : arena_allocate(&sized->memory, bytes, 1);
    return view->data ? view : NULL;
}

/* Processors rely on what was inferred with symbols, so a run that contradicts it must stop. That
 * takes an odd model, such as one that reshapes to a computed 0, which means "as before". */
static motley_status check_symbols(const frame *running, const graph_value *value,
                                   motley_error *error) {
    const motley_session *session = running->session;
    const motley_view *expected = &value->view, *real = running->sizes[value->info.id];
    bool agrees = real->dtype == expected->dtype &&
                  (expected->rank < 0 || real->rank < 0 || expected->rank == real->rank);
    for (int32_t axis = 0; agrees && axis < expected->rank && axis < real->rank; axis++) {
        int64_t known = expected->dims[axis], size = real->dims[axis];
        if (known < 0 && size >= 0 && 0 - (uint64_t)known < session->plan->graph->symbol_limit) {
            symbol_size *met = &session->symbols[-known];
            if (met->binding_number != session->bindings_made)
                *met = (symbol_size){session->bindings_made, size};
            known = met->size;
        }
        agrees = size < 0 || size == known;
    }
    if (agrees)
        return MOTLEY_OK;
    char text[MOTLEY_SHAPE_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_INVALID,
                       "\"%s\" turns out to be %s %s, which contradicts the model's other shapes",
                       value->info.name, motley_dtype_name(real->dtype),
                       motley_shape_text(real, NULL, text));
}

static motley_status infer_node(binding *sized, const frame *running, const graph_node *node,
                                motley_error *error) {
    const motley_view *const *values = (const motley_view *const *)running->sizes;
    FOR_EACH_USE (use, node) {
        const motley_value *used = &use->value->info;
        if ((used->flags & MOTLEY_VALUE_CONSTANT) && !values[used->id] &&
            !set_size(sized, running, used->id, &use->value->view))
            return OUT_OF_MEMORY(error);
    }
    MOTLEY_TRY(inquiry_ask(running->room, node, values, error));
    bool is_bound = node->info.flags & MOTLEY_NODE_BOUND;
    if (node_is_placed(node))
        running->node_sizes[node->info.id] = inquiry_work(running->room, node);
    FOR_EACH_OUTPUT (output, node) {
        const motley_view *answer = &running->room->answers[output_index];
        if (!set_size(sized, running, output->info.id, add_view(sized, answer, is_bound)))
            return OUT_OF_MEMORY(error);
        MOTLEY_TRY(check_symbols(running, output, error));
    }
    if (!is_bound || (node->info.output_count == 1 && inquiry_has_elements(running->room)))
        return MOTLEY_OK;
    return reference_run(running->plan->graph, node, values, error);
}

static motley_status infer_shapes(binding *sized, const frame *running, const plan_stage *stage,
                                  motley_error *error) {
    for (uint32_t i = 0; i < stage->entries.count; i++) {
        uint32_t id = stage->entries.items[i].value->info.id;
        if (!set_size(sized, running, id,
                      add_view(sized, running->current[id], stage->entries.items[i].is_key)))
            return OUT_OF_MEMORY(error);
        MOTLEY_TRY(check_symbols(running, stage->entries.items[i].value, error));
    }
    for (uint32_t i = 0; i < stage->inferred.count; i++) {
        motley_status status = infer_node(sized, running, stage->inferred.items[i], error);
        if (status != MOTLEY_OK)
            return error_at_node(error, status, &stage->inferred.items[i]->info);
    }
    return MOTLEY_OK;
}

/* The values that get an address in each run have views of their own in each space. */
static bool add_slot_views(binding *sized, const frame *running, uint32_t where) {
    const plan_stage *stage = sized->stage;
    if (sized->slot_views[where])
        return true;
    if (!ARENA_NEW(&sized->memory, sized->slot_views[where], stage->slots.count))
        return false;
    for (uint32_t i = 0; i < stage->slots.count; i++)
        sized->slot_views[where][i] = *running->sizes[stage->slots.items[i]->value->info.id];
    return true;
}

static bool add_views_in_spaces(binding *sized, const frame *running) {
    bool added =
        ARENA_NEW(&sized->memory, sized->slot_views, running->session->runtime->spaces.count) &&
        add_slot_views(sized, running, HOST_SPACE);
    for (uint32_t i = 0; i < sized->stage->region_count; i++) {
        const plan_region *region = sized->stage->steps.items[i].region;
        for (uint32_t k = 0; added && k < region->choices.count; k++)
            added = add_slot_views(sized, running, region->choices.items[k].device->info.space);
    }
    return added;
}

/* Steps */

/* A dispatched region is bound to a device only when it first goes there. */
static motley_status add_region_step(binding *sized, bound_step *bound, motley_error *error) {
    const plan_region *region = bound->step->region;
    motley_session *session = bound->owner->session;
    if (!ARENA_NEW(&sized->memory, bound->variants, region->choices.count))
        return OUT_OF_MEMORY(error);
    bound->work = (motley_work)MOTLEY_INIT(
        motley_work, .values = (const motley_view *const *)bound->owner->sizes);
    bound->threads = region->is_tile ? 1 : sized->threads;
    for (uint32_t i = 0; i < region->shown.node_count; i++)
        bound->size += bound->owner->node_sizes[region->shown.nodes[i]->id];
    for (uint32_t i = 0; i < region->choices.count; i++)
        bound->variants[i].cell =
            costs_cell(session->runtime, region->signature, region->choices.items[i].device,
                       bound->threads, bound->size);
    if (bound->owner->plan->manner == RUNS_DISPATCHED)
        return MOTLEY_OK;
    team alone = {.shown = MOTLEY_INIT(motley_team, .threads = 1),
                  .workers = session->runtime->pool};
    return step_bind(bound, 0, region->is_tile ? &alone.shown : &session->crew.shown, error);
}

static motley_lifetime lifetime(uint32_t first, uint32_t last, uint64_t bytes) {
    return (motley_lifetime)MOTLEY_INIT(motley_lifetime, .first = first, .last = last,
                                        .bytes = bytes);
}

static motley_status lay_out_arena(binding *sized, const frame *running, motley_error *error) {
    const plan_stage *stage = sized->stage;
    motley_lifetime *lifetimes;
    uint32_t count = 0;
    if (!ARENA_NEW(&sized->memory, lifetimes, (size_t)stage->slots.count + stage->region_count) ||
        !ARENA_NEW(&sized->memory, sized->of_slots, stage->slots.count))
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < stage->slots.count; i++) {
        const plan_slot *slot = stage->slots.items[i];
        if (slot->storage != SLOT_INNER)
            continue;
        sized->of_slots[i] = &lifetimes[count++];
        *sized->of_slots[i] = lifetime(slot->writer, slot->last_step,
                                       motley_view_bytes(running->sizes[slot->value->info.id]));
    }
    for (uint32_t i = 0; i < stage->region_count; i++) {
        sized->steps[i].scratch = &lifetimes[count++];
        *sized->steps[i].scratch = lifetime(i, i, sized->steps[i].variants->scratch_bytes);
    }
    MOTLEY_TRY(lay_out(lifetimes, count, &sized->arena_bytes, error));
    sized->arena_bytes += !sized->arena_bytes; /* even an empty value has an address */
    return MOTLEY_OK;
}

static motley_status fill_binding(binding *sized, frame *running, const plan_stage *stage,
                                  motley_error *error) {
    sized->stage = stage;
    sized->threads = running->session->crew.shown.threads;
    running->session->bindings_made++;
    show(running, sized);
    if (!ARENA_NEW(&sized->memory, sized->steps, stage->steps.count))
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(infer_shapes(sized, running, stage, error));
    for (uint32_t i = 0; i < stage->steps.count; i++) {
        bound_step *bound = &sized->steps[sized->step_count++];
        *bound = (bound_step){.owner = running, .step = &stage->steps.items[i]};
        if (bound->step->region)
            MOTLEY_TRY(add_region_step(sized, bound, error));
    }
    if (running->plan->manner == RUNS_IN_ORDER) {
        rivals_bind(sized, running);
        return lay_out_arena(sized, running, error);
    }
    if (!add_views_in_spaces(sized, running))
        return OUT_OF_MEMORY(error);
    fill_tables(running, sized, true);
    return jobs_create(running, sized, stage, error);
}

static motley_status create_binding(frame *running, const plan_stage *stage, binding **out_binding,
                                    motley_error *error) {
    arena memory = {0};
    binding *sized;
    if (!ARENA_NEW(&memory, sized, 1))
        return OUT_OF_MEMORY(error);
    sized->memory = memory;
    uint64_t start = span_start(running->session->runtime);
    motley_status status = fill_binding(sized, running, stage, error);
    span_end(running->session->runtime, start, "bind", running->plan->graph->info.name, NULL);
    if (status == MOTLEY_OK) {
        *out_binding = sized;
        return status;
    }
    show(running, NULL);
    binding_destroy(sized);
    return status;
}

motley_status binding_select(frame *running, motley_error *error) {
    const plan_stage *stage = &running->plan->stages[running->stage];
    binding **latest = &running->bindings[running->stage], **link = latest, *found = NULL;
    for (uint32_t age = 1; *link && !found; age++) {
        binding *candidate = *link;
        if (matches(candidate, running, stage)) {
            *link = candidate->older;
            found = candidate;
        } else if (age == BINDINGS_KEPT) {
            *link = NULL;
            binding_destroy(candidate);
        } else {
            link = &candidate->older;
        }
    }
    if (!found)
        MOTLEY_TRY(create_binding(running, stage, &found, error));
    show(running, found);
    found->older = *latest;
    running->bound = *latest = found;
    return MOTLEY_OK;
}
