/* An operator of your own: Power, in the domain com.example, raises each element of a float32
 * tensor to its attribute `exponent`. One module says what the operator means, as a front end,
 * and computes it, as a processor. ONNX models that use it then run like any other.
 *
 *     cc -O2 -shared -fPIC power.c $(pkg-config --cflags motley) -o power.so
 *     motley plugin check power.so
 *     motley run model.onnx --input x=x.npy --output-dir out --plugin-dir . */
#include <motley/frontend.h>
#include <motley/processor.h>

#define DOMAIN_NAME "com.example"

/* What the operator means */

static int64_t exponent_of(const motley_node *node) {
    return motley_node_int(node, "exponent", -1);
}

static int32_t has_domain(void *instance, const char *domain) {
    (void)instance;
    return strcmp(domain, DOMAIN_NAME) == 0;
}

static motley_status describe(void *instance, const motley_node *node, motley_traits *traits,
                              motley_error *error) {
    (void)instance, (void)traits;
    if (!motley_node_is(node, DOMAIN_NAME, "Power") ||
        motley_node_unknown_attribute(node, "exponent"))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "only Power, with an exponent, is known");
    if (node->input_count != 1 || node->output_count != 1 || !node->inputs[0] || !node->outputs[0])
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "Power has one input and one output");
    if (exponent_of(node) < 0 || exponent_of(node) > 64)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the exponent must be an integer from 0 to 64");
    return MOTLEY_OK;
}

/* Asked first with symbols for the free sizes, and later with numbers. Copying serves for both. */
static motley_status infer(void *instance, const motley_node *node,
                           const motley_inference *inference, motley_error *error) {
    (void)instance, (void)node;
    const motley_view *x = inference->inputs[0];
    motley_view *y = inference->outputs[0];
    if (x->dtype != MOTLEY_FLOAT32)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "Power takes float32, not %s",
                           motley_dtype_name(x->dtype));
    y->dtype = x->dtype;
    y->rank = x->rank;
    memcpy(y->dims, x->dims, sizeof y->dims);
    return MOTLEY_OK;
}

static double flops(void *instance, const motley_node *node, const motley_inference *inference) {
    (void)instance;
    return (double)motley_view_count(inference->outputs[0]) * (double)exponent_of(node);
}

/* How it is computed */

static const motley_device_info *device(void *instance, uint32_t index) {
    static const motley_device_info info =
        MOTLEY_INIT(motley_device_info, .name = "power", .kind = "cpu", .hardware = "host",
                    .description = "The operator Power, in plain C");
    (void)instance;
    return index == 0 ? &info : NULL;
}

/* The front end has refused what is wrong with a node, so its name says enough. */
static motley_status claim(void *instance, uint32_t index, motley_claim *asked,
                           motley_error *error) {
    (void)instance, (void)index, (void)error;
    for (const motley_node *const *node = asked->nodes; node < asked->nodes + asked->node_count;
         node++) {
        motley_offer offer = MOTLEY_INIT(motley_offer, .node_count = 1, .nodes = node,
                                         .seconds = (*node)->expected_flops / 1e9);
        if (motley_node_is(*node, DOMAIN_NAME, "Power"))
            asked->offer(asked, &offer);
        else
            asked->decline(asked, *node, "it knows only Power");
    }
    return MOTLEY_OK;
}

/* The node outlasts the region, and is all that a run needs. */
static motley_status prepare(void *instance, uint32_t index, const motley_region *region,
                             motley_team *team, void **out_prepared, motley_error *error) {
    (void)instance, (void)index, (void)team, (void)error;
    *out_prepared = (void *)region->nodes[0];
    return MOTLEY_OK;
}

static void release(void *prepared) {
    (void)prepared;
}

static motley_status submit(void *prepared, void *bound, const motley_work *work,
                            motley_error *error) {
    (void)bound, (void)error;
    const motley_node *node = prepared;
    const motley_view *input = work->values[node->inputs[0]->id];
    const int64_t count = motley_view_count(input), exponent = exponent_of(node);
    const float *x = input->data;
    float *y = work->values[node->outputs[0]->id]->data;
    for (int64_t i = 0; i < count; i++) {
        y[i] = 1;
        for (int64_t k = 0; k < exponent; k++)
            y[i] *= x[i];
    }
    return MOTLEY_OK;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_frontend frontend =
        MOTLEY_INIT(motley_frontend, .has_domain = has_domain, .describe = describe, .infer = infer,
                    .flops = flops);
    static const motley_processor processor =
        MOTLEY_INIT(motley_processor, .device = device, .claim = claim, .prepare = prepare,
                    .submit = submit, .release = release);
    static const motley_interface interfaces[] = {
        MOTLEY_INIT(motley_interface, .name = MOTLEY_FRONTEND_INTERFACE, .table = &frontend),
        MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor)};
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "power", .version = "1.0", .summary = "An example: a new operator",
        .interface_count = 2, .interfaces = interfaces);
    return &plugin;
}
