/* Finds a node's row, and answers the core's questions from it. */
#include "operator.h"

static const onnx_operator *const families[] = {
    onnx_elementwise_operators, onnx_reshape_operators,   onnx_layout_operators,
    onnx_gather_operators,      onnx_matmul_operators,    onnx_conv_operators,
    onnx_normalize_operators,   onnx_reduce_operators,    onnx_generate_operators,
    onnx_resize_operators,      onnx_control_operators,   onnx_einsum_operators,
    onnx_encode_operators,      onnx_loop_operators,      onnx_loss_operators,
    onnx_random_operators,      onnx_rearrange_operators, onnx_recurrent_operators,
    onnx_sample_operators,      onnx_select_operators,    onnx_signal_operators,
    onnx_language_operators,    onnx_attention_operators, onnx_quantize_operators};

static motley_status find_row(const motley_node *node, const onnx_operator **out_row,
                              motley_error *error) {
    int32_t first = INT32_MAX, last = 0;
    for (size_t family = 0; family < COUNT_OF(families); family++)
        for (const onnx_operator *row = families[family]; row->name; row++) {
            if (!motley_node_is(node, row->domain ? row->domain : ONNX_DOMAIN, row->name))
                continue;
            if (row->first <= node->version && node->version <= row->last) {
                *out_row = row;
                return MOTLEY_OK;
            }
            first = row->first < first ? row->first : first;
            last = row->last > last ? row->last : last;
        }
    if (!last)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "the operator %s%s is not supported",
                           node->op,
                           strcmp(node->domain, MICROSOFT_DOMAIN) ? "" : " of " MICROSOFT_DOMAIN);
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                       "%s is supported in opsets %d to %d, but the model imports opset %d",
                       node->op, first, last, node->version);
}

motley_status onnx_describe(void *instance, const motley_node *node, motley_traits *traits,
                            motley_error *error) {
    (void)instance;
    const onnx_operator *row;
    MOTLEY_TRY(find_row(node, &row, error));
    MOTLEY_TRY(onnx_check_signature(row, node, error));
    traits->flags = row->flags;
    if (row->impure_with && motley_node_input(node, row->impure_with))
        traits->flags |= MOTLEY_NODE_IMPURE;
    traits->shaping_inputs = row->shaping;
    traits->shape_only_inputs = row->shape_only;
    traits->operation = row;
    return MOTLEY_OK;
}

static onnx_query query_of(const motley_node *node, const motley_inference *inference,
                           motley_error *error) {
    return (onnx_query){.node = node,
                        .inference = inference,
                        .inputs = inference->inputs,
                        .input = node->input_count ? inference->inputs[0] : NULL,
                        .output = inference->outputs[0],
                        .error = error};
}

static bool is_trackable(const motley_view *view) {
    int64_t count = motley_view_count(view);
    return count >= 0 && count <= MOTLEY_MAX_TRACKED &&
           (view->dtype == MOTLEY_INT64 || view->dtype == MOTLEY_INT32 ||
            view->dtype == MOTLEY_BOOL);
}

static void track(const onnx_operator *row, const onnx_query *query) {
    if (!is_trackable(query->output))
        return;
    for (uint32_t i = 0; i < query->node->input_count; i++)
        if (query->inputs[i] && !(query->inputs[i]->data && is_trackable(query->inputs[i])))
            return;
    element elements[MOTLEY_MAX_TRACKED];
    if (!row->track(query, elements))
        return;
    /* The core keeps symbols for integers alone. */
    if (query->output->dtype == MOTLEY_BOOL)
        for (int64_t i = motley_view_count(query->output); i-- > 0;)
            if (elements[i].symbol)
                return;
    publish_elements(query, elements);
}

motley_status onnx_infer(void *instance, const motley_node *node, const motley_inference *inference,
                         motley_error *error) {
    (void)instance;
    const onnx_operator *row = inference->operation;
    onnx_query query = query_of(node, inference, error);
    MOTLEY_TRY(onnx_check_types(row, &query));
    if (!row->any_rank && query.input->rank < 0)
        return MOTLEY_OK;
    MOTLEY_TRY(row->infer(&query));
    if (row->track)
        track(row, &query);
    return MOTLEY_OK;
}

double onnx_flops(void *instance, const motley_node *node, const motley_inference *inference) {
    (void)instance;
    const onnx_operator *row = inference->operation;
    onnx_query query = query_of(node, inference, NULL);
    if (row->flops)
        return row->flops(&query);
    return row->flags & MOTLEY_NODE_VIEW ? 0 : shape_volume(query.output);
}

static bool has_ranks(const motley_value *const *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (values[i] && values[i]->view->rank < 0)
            return false;
    return true;
}

int32_t onnx_cut(void *instance, const motley_node *node, motley_cut *cut) {
    (void)instance;
    const onnx_operator *row;
    if (find_row(node, &row, NULL) != MOTLEY_OK || !row->cut ||
        !has_ranks(node->inputs, node->input_count) ||
        !(cut->axis == MOTLEY_SUMMED ? cut_depth(node, row->cut, cut) : row->cut(node, cut)))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (cut->input_axes[i] != MOTLEY_UNCUT &&
            node->inputs[i]->view->dims[cut->input_axes[i]] < 2)
            return false;
    return true;
}

int32_t onnx_follow_rows(void *instance, const motley_node *node, const motley_inference *inference,
                         motley_rows *rows) {
    (void)instance;
    const onnx_operator *row = inference->operation;
    const onnx_query query = query_of(node, inference, NULL);
    bool has_rows = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (query.inputs[i] && query.inputs[i]->rank < 0)
            return false;
        has_rows |= rows->input_axes[i] != MOTLEY_UNCUT;
    }
    if (query.output->rank < 0)
        return false;
    if (!has_rows)
        return row->counts && row->counts(&query, rows);
    return row->rows ? row->rows(&query, rows) : row->cut && rows_by_cut(&query, row->cut, rows);
}
