#include "lower.h"
#include "plugins/shared/window.h"

void shapes_of_inputs(const builder *build, const motley_node *node,
                      const motley_view *out_views[MOST_OPERANDS]) {
    for (uint32_t i = 0; i < MOST_OPERANDS; i++)
        out_views[i] = shape_of(build, motley_node_input(node, i));
}

int64_t broadcast_stride(const motley_view *view, int32_t rank, int32_t axis) {
    int32_t own = axis - (rank - view->rank);
    return own < 0 || view->dims[own] == 1 ? 0 : dims_product(view, own + 1, view->rank);
}

void add_axis(kernel_axis *axes, int32_t *count, int64_t size, int64_t first_stride,
              int64_t second_stride, int64_t third_stride) {
    kernel_axis added = {(int32_t)size,
                         {(int32_t)first_stride, (int32_t)second_stride, (int32_t)third_stride}};
    if (!*count || axes[*count - 1].size == 1) {
        *count = *count ? *count : 1;
        axes[*count - 1] = added;
        return;
    }
    kernel_axis *inner = &axes[*count - 1];
    bool continues = true;
    for (int i = 0; i < 3; i++)
        continues &= added.strides[i] == (int64_t)inner->size * inner->strides[i];
    if (continues || size == 1)
        inner->size = (int32_t)((int64_t)inner->size * added.size);
    else
        axes[(*count)++] = added;
}

motley_status read_window(const builder *build, const motley_node *node,
                          kernel_arguments *arguments, motley_error *error) {
    const motley_view *inputs[MOST_OPERANDS];
    shapes_of_inputs(build, node, inputs);
    onnx_window window;
    MOTLEY_TRY(onnx_window_read(node, inputs[0], inputs[1], &window, error));
    static const window_axis unit = {1, 1, 1, 1, 1, 0, 0};
    for (int32_t i = 0; i < 2; i++) {
        const window_axis *axis = i + window.rank < 2 ? &unit : &window.axes[i + window.rank - 2];
        double reach = (double)axis->input + (double)axis->pad_begin + (double)axis->pad_end +
                       (double)axis->stride + (double)axis->kernel * (double)axis->dilation;
        if (reach > INT32_MAX)
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "its window does not fit in 32 bits");
        arguments->input[i] = (int32_t)axis->input;
        arguments->output[i] = (int32_t)axis->output;
        arguments->kernel[i] = (int32_t)axis->kernel;
        arguments->stride[i] = (int32_t)axis->stride;
        arguments->dilation[i] = (int32_t)axis->dilation;
        arguments->pad_begin[i] = (int32_t)axis->pad_begin;
        arguments->pad_end[i] = (int32_t)axis->pad_end;
    }
    return MOTLEY_OK;
}
