#include "claim.h"

#include "image.h"
#include "scan.h"

#include <math.h>
#include <stdlib.h>

/* Round figures for one core of about 3 GHz. They only need to rank devices. */
#define CALL_SECONDS 1e-6
#define FLOPS_PER_LANE 11e9
#define INDIRECT_FLOPS 25e9 /* of a convolution that is unfolded into a general product */
#define STREAM_BYTES_PER_SECOND 20e9
#define REORDER_BYTES_PER_SECOND 8e9 /* counting each byte once */

enum { TYPICAL_SIDE = 64 };

/* What will probably hold for a value, if its neighbours run here too. */
typedef struct forecast {
    bool is_permuted;    /* it is not row-major */
    bool takes_epilogue; /* a convolution or a product writes it */
} forecast;

typedef struct appraiser {
    motley_claim *claim;
    dnnl_engine_t engine;
    forecast *forecasts; /* by value id */
    int lanes;
    double threads;
} appraiser;

/* Rates */

/* The kernels fill their vectors with output channels, so a few channels leave lanes idle. */
static double direct_rate(const appraiser *a, int64_t channels) {
    double width = channels > 0 ? (double)channels : a->lanes;
    return FLOPS_PER_LANE * width / ceil(width / a->lanes);
}

static motley_view typical_input(const operation *op) {
    const motley_view *weights = operation_input(op, 1)->view;
    motley_view input = *operation_input(op, 0)->view;
    input.dims[0] = 1;
    input.dims[1] = weights->dims[1] * motley_node_int(op->node, "group", 1);
    const motley_attribute *dilations = motley_node_attribute(op->node, "dilations");
    for (int32_t axis = 2; axis < input.rank; axis++)
        if (input.dims[axis] < 0)
            input.dims[axis] =
                TYPICAL_SIDE + weights->dims[axis] * (dilations ? dilations->ints[axis - 2] : 1);
    return input;
}

/* Which convolutions get a kernel of their own depends on oneDNN's version and on the processor,
 * so this asks. It gives 0 where there is only reference code. */
static double convolution_rate(const appraiser *a, const operation *op) {
    motley_view input = typical_input(op);
    request wanted;
    dnnl_primitive_desc_t descriptor = NULL;
    if (image_request(op, &input, &wanted, NULL) != MOTLEY_OK ||
        library_describe(a->engine, &wanted, &descriptor) != dnnl_success)
        return 0;
    int64_t channels = wanted.destination.dims[1];
    int64_t groups = motley_node_int(op->node, "group", 1);
    double rate = direct_rate(a, channels > groups ? channels / groups : channels);
    if (!library_is_direct(descriptor))
        rate = library_is_reference(descriptor) ? 0 : fmin(rate, INDIRECT_FLOPS);
    dnnl_primitive_desc_destroy(descriptor);
    return rate;
}

/* Floating-point operations a second on one core; infinite where memory sets the pace. */
static double rate_for(const appraiser *a, const operation *op) {
    const motley_view *result = op->output->view;
    if (op->kind == OPERATION_CONVOLUTION)
        return convolution_rate(a, op);
    if (op->kind == OPERATION_PRODUCT)
        return direct_rate(a, result->rank ? result->dims[result->rank - 1] : 1);
    return INFINITY;
}

static double seconds_for(const appraiser *a, const operation *op, double rate) {
    double bytes = op->output->expected_bytes;
    for (uint32_t i = 0; i < op->input_count; i++)
        bytes += operation_input(op, i) ? operation_input(op, i)->expected_bytes : 0;
    double work = fmax(bytes / STREAM_BYTES_PER_SECOND, op->node->expected_flops / rate);
    switch (op->kind) {
    case OPERATION_VIEW:
        return 0;
    case OPERATION_TRANSPOSE: /* often free, but otherwise its reader pays for a copy */
        return (CALL_SECONDS + work / a->threads) / 2;
    case OPERATION_CONCAT:
        return CALL_SECONDS * op->input_count + work / a->threads;
    default:
        return CALL_SECONDS + work / a->threads;
    }
}

/* Forecasts */

static bool meets_permuted(const appraiser *a, const operation *op) {
    if (op->kind == OPERATION_CONVOLUTION || op->kind == OPERATION_POOL ||
        op->kind == OPERATION_GLOBAL_POOL || op->kind == OPERATION_TRANSPOSE)
        return true;
    for (uint32_t i = 0; i < op->input_count; i++)
        if (operation_input(op, i) && a->forecasts[operation_input(op, i)->id].is_permuted)
            return op->kind != OPERATION_PRODUCT && op->kind != OPERATION_LAYER_NORMALIZATION;
    return false;
}

static bool is_read_only_by(const motley_value *value, const finding *found) {
    uint32_t own_readers = 0;
    for (uint32_t i = 0; i < value->reader_count; i++)
        for (uint32_t j = 0; j < found->node_count; j++)
            own_readers += value->readers[i] == found->nodes[j];
    return own_readers == value->reader_count && !(value->flags & MOTLEY_VALUE_OUTPUT);
}

static bool will_fuse(const appraiser *a, const finding *found) {
    const operation *op = found->op;
    if (op->kind != OPERATION_UNARY && !op->is_affine && op->algorithm != dnnl_binary_add)
        return false;
    for (uint32_t i = 0; i < op->input_count; i++) {
        const motley_value *input = operation_input(op, i);
        if (a->forecasts[input->id].takes_epilogue && is_read_only_by(input, found))
            return true;
    }
    return false;
}

/* Offers */

static void make_offer(appraiser *a, const finding *found, double rate) {
    const operation *op = found->op;
    bool fuses = will_fuse(a, found);
    bool permutes = meets_permuted(a, op);
    a->forecasts[op->output->id] = (forecast){
        .is_permuted = permutes && op->kind != OPERATION_GLOBAL_POOL,
        .takes_epilogue = fuses || isfinite(rate),
    };
    motley_offer offer =
        MOTLEY_INIT(motley_offer, .node_count = found->node_count, .nodes = found->nodes,
                    .seconds = fuses ? 0 : seconds_for(a, op, rate), .edge_seconds = CALL_SECONDS);
    /* At an edge, a permuted value is reordered, a view is copied, and a fusion is lost. */
    if (permutes || fuses || op->kind == OPERATION_VIEW)
        offer.edge_seconds_per_byte =
            1 / (a->threads * (permutes ? REORDER_BYTES_PER_SECOND : STREAM_BYTES_PER_SECOND / 2));
    a->claim->offer(a->claim, &offer);
}

static motley_status appraise(void *context, const finding *found, motley_error *error) {
    (void)error;
    appraiser *a = context;
    double rate = found->op ? rate_for(a, found->op) : 0;
    if (found->op && rate > 0)
        make_offer(a, found, rate);
    else
        a->claim->decline(a->claim, found->nodes[0],
                          found->op ? "oneDNN has no fast code for it" : found->reason);
    return MOTLEY_OK;
}

motley_status claim_nodes(const device *owner, motley_claim *claim, motley_error *error) {
    appraiser a = {.claim = claim,
                   .engine = owner->engine,
                   .forecasts = calloc((size_t)claim->graph->value_count + 1, sizeof(forecast)),
                   .lanes = library_vector_width(),
                   .threads = owner->host->api->runtime_threads(owner->host->runtime)};
    if (!a.forecasts)
        return OUT_OF_MEMORY(error);
    motley_status status = scan_nodes(claim->nodes, claim->node_count, appraise, &a, error);
    free(a.forecasts);
    return status;
}
