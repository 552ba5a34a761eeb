#include "lower.h"

#include "operators.h"
#include "support/numbering.h"

#include <stdlib.h>

struct builder {
    hlo body;
    const motley_view *const *views;
    numbering values;
    tensor *tensors;  /* by place in `values`; number 0 until the function has it */
    tensor *extremes; /* two for each check */
    lowered *module;
};

static motley_dtype widened(motley_dtype dtype) {
    return dtype == MOTLEY_FLOAT16 || dtype == MOTLEY_BFLOAT16 ? MOTLEY_FLOAT32 : dtype;
}

static bool is_constant(const motley_value *value) {
    return value->flags & MOTLEY_VALUE_CONSTANT;
}

bool is_weight(const motley_node *node, uint32_t input) {
    const motley_value *value = node->inputs[input];
    bool is_unread = input < 32 && (operator_find(node)->unread >> input & 1);
    return value && !is_unread && is_constant(value) && motley_view_count(value->view) > 1;
}

/* What a lowering may use */

static tensor single_number(builder *b, const motley_view *view) {
    tensor scalar = widened(view->dtype) == MOTLEY_FLOAT32
                        ? hlo_scalar(&b->body, MOTLEY_FLOAT32, operand_float(view, 0))
                        : hlo_integer(&b->body, view->dtype, operand_int(view, 0));
    return hlo_reshape(&b->body, scalar, tensor_like(view));
}

tensor step_input(const step *at, uint32_t index) {
    builder *b = at->whole;
    const motley_value *value = at->node->inputs[index];
    const motley_view *view = at->views[index];
    tensor *known = &b->tensors[place_of(&b->values, value->id)];
    if (motley_view_count(view) == 0)
        return hlo_full(at->out, tensor_of_type(tensor_like(view), widened(view->dtype)), 0);
    if (is_constant(value) && motley_view_count(view) == 1)
        return single_number(b, view);
    if (!known->number) {
        *known = tensor_like(view);
        known->number = ++b->body.value_count;
        b->module->parameters[b->module->parameter_count++] = value;
    }
    return hlo_convert(at->out, *known, widened(view->dtype));
}

tensor step_output_type(const step *at, uint32_t index) {
    const motley_view *view = at->whole->views[at->node->outputs[index]->id];
    return tensor_of_type(tensor_like(view), widened(view->dtype));
}

motley_status step_give(const step *at, uint32_t index, tensor value) {
    uint32_t id = at->node->outputs[index]->id;
    tensor type = tensor_like(at->whole->views[id]);
    at->whole->tensors[place_of(&at->whole->values, id)] =
        hlo_convert(at->out, hlo_reshape(at->out, value, type), type.dtype);
    return MOTLEY_OK;
}

void step_check_indices(const step *at, tensor indices, int32_t axis, int64_t size) {
    static const char *const combiners[] = {"minimum", "maximum"};
    lowered *module = at->whole->module;
    for (size_t i = 0; i < 2; i++) {
        tensor extreme = hlo_reduce(at->out, combiners[i], indices, axes_between(0, indices.rank));
        at->whole->extremes[2 * (size_t)module->check_count + i] =
            hlo_reshape(at->out, extreme, (tensor){.rank = 1, .dims = {1}});
    }
    module->checks[module->check_count++] = (index_check){at->node, axis, size};
}

/* The function */

static bool has_elements(const builder *b, const motley_value *value) {
    return value && motley_view_count(b->views[value->id]) > 0;
}

static motley_status lower_node(builder *b, const motley_node *node, const char *precision,
                                motley_error *error) {
    bool is_needed = false;
    for (uint32_t i = 0; i < node->output_count; i++)
        is_needed |= has_elements(b, node->outputs[i]);
    if (!is_needed)
        return MOTLEY_OK;
    const motley_view **views = calloc((size_t)node->input_count + 1, sizeof *views);
    if (!views)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < node->input_count; i++)
        views[i] = node->inputs[i] ? b->views[node->inputs[i]->id] : NULL;

    const operator_row *row = operator_find(node);
    step at = {b, &b->body, node, row->word, views, .precision = precision, .error = error};
    at.result = step_output_type(&at, 0);
    /* No device multiplies in fewer bits than bfloat16 has, so the fastest way loses nothing. */
    if (views[0] && views[0]->dtype == MOTLEY_BFLOAT16)
        at.precision = "DEFAULT";
    motley_status status = row->lower(&at);
    free(views);
    return status;
}

static void write_module(FILE *to, const builder *b, const char *body, const tensor *results,
                         uint32_t count) {
    (void)fputs("module @motley {\nfunc.func public @main(", to);
    for (uint32_t i = 0; i < b->module->parameter_count; i++) {
        tensor parameter = b->tensors[place_of(&b->values, b->module->parameters[i]->id)];
        (void)fprintf(to, "%s%%%u: %s", i ? ", " : "", parameter.number, hlo_type(parameter).text);
    }
    (void)fputs(") -> (", to);
    for (uint32_t i = 0; i < count; i++)
        (void)fprintf(to, "%s%s", i ? ", " : "", hlo_type(results[i]).text);
    (void)fprintf(to, ") {\n%s  \"func.return\"(", body);
    for (uint32_t i = 0; i < count; i++)
        (void)fprintf(to, "%s%%%u", i ? ", " : "", results[i].number);
    (void)fputs(") : (", to);
    for (uint32_t i = 0; i < count; i++)
        (void)fprintf(to, "%s%s", i ? ", " : "", hlo_type(results[i]).text);
    (void)fputs(") -> ()\n}\n}\n", to);
}

/* Fills `results`, and returns their number. */
static uint32_t list_results(builder *b, const motley_region *region, tensor *results) {
    lowered *module = b->module;
    for (uint32_t i = 0; i < region->output_count; i++) {
        if (has_elements(b, region->outputs[i])) {
            results[module->result_count] =
                b->tensors[place_of(&b->values, region->outputs[i]->id)];
            module->results[module->result_count++] = region->outputs[i];
        }
    }
    if (!module->check_count)
        return module->result_count;
    uint32_t count = 2 * module->check_count;
    results[module->result_count] =
        hlo_emit(&b->body, "concatenate", (tensor){0, MOTLEY_INT64, 1, {count}}, b->extremes, count,
                 NULL, "dimension = 0 : i64");
    return module->result_count + 1;
}

static bool close_stream(FILE *stream) {
    bool has_failed = ferror(stream);
    return fclose(stream) == 0 && !has_failed;
}

/* The signature comes first in the text, but is known only once the body is written. */
static motley_status write_text(builder *b, const motley_region *region, const char *precision,
                                tensor *results, motley_error *error) {
    char *body = NULL;
    size_t body_size, module_size;
    if (!(b->body.text = open_memstream(&body, &body_size)))
        return OUT_OF_MEMORY(error);
    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; status == MOTLEY_OK && i < region->node_count; i++)
        status = lower_node(b, region->nodes[i], precision, error);
    uint32_t count = list_results(b, region, results);
    FILE *whole =
        close_stream(b->body.text) && body ? open_memstream(&b->module->text, &module_size) : NULL;
    if (whole && status == MOTLEY_OK)
        write_module(whole, b, body, results, count);
    free(body);
    return whole && close_stream(whole) && b->module->text ? status : OUT_OF_MEMORY(error);
}

motley_status lower_region(const motley_region *region, const motley_view *const *views,
                           const char *precision, lowered *out_lowered, motley_error *error) {
    numbering values;
    const bool is_numbered = numbering_of_values(&values, region->nodes, region->node_count);
    size_t outputs = (size_t)region->output_count + 1;
    *out_lowered = (lowered){.parameters = calloc(values.length, sizeof *out_lowered->parameters),
                             .results = calloc(outputs, sizeof *out_lowered->results),
                             .checks = calloc(region->node_count, sizeof(index_check))};
    tensor *tensors = calloc(values.length, sizeof(tensor));
    tensor *extremes = calloc(2 * (size_t)region->node_count, sizeof(tensor));
    builder b = {.views = views,
                 .values = values,
                 .tensors = tensors,
                 .extremes = extremes,
                 .module = out_lowered};
    tensor *results = calloc(outputs, sizeof(tensor));
    bool has_room = is_numbered && out_lowered->parameters && out_lowered->results &&
                    out_lowered->checks && tensors && extremes && results;
    motley_status status =
        has_room ? write_text(&b, region, precision, results, error) : OUT_OF_MEMORY(error);
    free(results);
    free(extremes);
    free(tensors);
    numbering_free(&values);
    return status;
}

void lowered_free(lowered *module) {
    free(module->text);
    free(module->parameters);
    free(module->results);
    free(module->checks);
}
