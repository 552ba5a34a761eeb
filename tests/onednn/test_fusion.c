/* What is fused, what must not be, and random graphs that mix the two. */
#include "spelled.h"

#include <math.h>
#include <oneapi/dnnl/dnnl_version.h>

static uint32_t convolve(trial *t, uint32_t x, int64_t channels) {
    uint32_t weights =
        trial_constant_near(t, FLOATS(channels, channels, 3, 3), 0, 0.5F / sqrtf((float)channels));
    return NODE(t, "Conv", "pads=1,1,1,1", x, weights);
}

static uint32_t linear(trial *t, uint32_t x, int64_t width) {
    uint32_t weights = trial_constant_near(t, FLOATS(width, width), 0, 1.5F / sqrtf((float)width));
    return NODE(t, "Add", NULL, trial_constant(t, FLOATS(width)),
                NODE(t, "MatMul", NULL, x, weights));
}

START_TEST(a_residual_block_is_its_convolutions_and_a_reorder_at_each_edge) {
    trial *t = trial_begin(1);
    uint32_t x = convolve(t, trial_input(t, FLOATS(2, 20, 9, 9)), 20);
    uint32_t y = NODE(t, "Relu", NULL, trial_batch_normalization(t, convolve(t, x, 20), 20));
    y = NODE(t, "Mul", NULL, convolve(t, y, 20), trial_constant(t, FLOATS(20, 1, 1)));
    y = NODE(t, "Sub", NULL, trial_constant(t, FLOATS(1, 20, 1, 1)), y);
    trial_compare(t, NODE(t, "HardSigmoid", NULL, NODE(t, "Add", NULL, x, y)));
    ck_assert_uint_eq(t->primitives, 5);
    ck_assert_uint_eq(t->reorders, 2);
    ck_assert_uint_eq(t->packings, 3);
    trial_end(t);
}
END_TEST

START_TEST(a_spelled_activation_joins_its_product) {
    trial *t = trial_begin(2);
    trial_compare(t, spell_activation(t, linear(t, trial_input(t, FLOATS(2, 7, 40)), 40), _i));
    ck_assert_uint_eq(t->primitives, 1);
    trial_end(t);
}
END_TEST

START_TEST(a_spelled_layer_normalization_is_one_primitive) {
    trial *t = trial_begin(3);
    trial_compare(t, spell_layer_normalization(t, trial_input(t, FLOATS(2, 5, 37)), 37, _i));
    ck_assert_uint_eq(t->primitives, 1);
    trial_end(t);
}
END_TEST

static uint32_t heads(trial *t, uint32_t x, const char *order) {
    return NODE(t, "Transpose", order, trial_reshape(t, linear(t, x, 48), FLOATS(0, 0, 3, 16)));
}

START_TEST(attention_copies_only_its_mask_at_any_length) {
    trial *t = trial_begin(4);
    uint32_t x = trial_input(t, FLOATS(-1, -1, 48));
    uint32_t mask = trial_input(t, FLOATS(-1, 1, 1, -1));
    uint32_t y = NODE(t, "MatMul", NULL, heads(t, x, "perm=0,2,1,3"), heads(t, x, "perm=0,2,3,1"));
    y = NODE(t, "Add", NULL, NODE(t, "Div", NULL, y, trial_scalar(t, 4)), mask);
    y = NODE(t, "MatMul", NULL, NODE(t, "Softmax", NULL, y), heads(t, x, "perm=0,2,1,3"));
    y = trial_reshape(t, NODE(t, "Transpose", "perm=0,2,1,3", y), FLOATS(0, 0, 48));
    model_output(&t->model, y);
    trial_plan(t);
    for (int64_t length = 1; length < 140; length += 1 + length / 2) {
        int64_t batch = 1 + length % 3;
        trial_compare_at(t, VIEWS(FLOATS(batch, length, 48), FLOATS(batch, 1, 1, length)));
        /* For oneDNN 3, the three operands and the result are copied too. */
        const unsigned copies = DNNL_VERSION_MAJOR >= 3 && length > 1 ? 4 : 0;
        ck_assert_uint_eq(t->primitives, 7 + copies);
        ck_assert_uint_eq(t->reorders, 1 + copies);
    }
    trial_end(t);
}
END_TEST

/* Value `_i / 2` of a fusable chain is also an output, or has a second reader. */
START_TEST(a_value_that_is_needed_elsewhere_is_not_fused_away) {
    trial *t = trial_begin(5);
    uint32_t chain[5] = {convolve(t, trial_input(t, FLOATS(1, 8, 5, 5)), 8)};
    chain[1] = convolve(t, NODE(t, "Tanh", NULL, chain[0]), 8);
    chain[2] = trial_batch_normalization(t, chain[1], 8);
    chain[3] = NODE(t, "Add", NULL, chain[2], chain[0]);
    chain[4] = NODE(t, "Relu", NULL, chain[3]);
    model_output(&t->model, chain[4]);
    trial_compare(t, _i % 2 ? chain[_i / 2] : NODE(t, "Sub", NULL, chain[4], chain[_i / 2]));
    trial_end(t);
}
END_TEST

START_TEST(a_residual_is_not_summed_over_a_view_that_is_still_needed) {
    trial *t = trial_begin(6);
    uint32_t x = linear(t, trial_input(t, FLOATS(6, 16)), 16);
    uint32_t view = trial_reshape(t, x, FLOATS(1, 6, 16));
    uint32_t y = NODE(t, "Add", NULL, linear(t, trial_input(t, FLOATS(6, 16)), 16), x);
    trial_compare(t, NODE(t, "Mul", NULL, y, view));
    trial_end(t);
}
END_TEST

START_TEST(constants_that_cannot_go_into_the_weights_are_applied_after_them) {
    trial *t = trial_begin(7);
    uint32_t y = convolve(t, trial_input(t, FLOATS(1, 4, 4, 4)), 4);
    const uint32_t constants[] = {trial_constant(t, FLOATS(4)), trial_constant(t, FLOATS(4, 1)),
                                  trial_constant(t, FLOATS(3, 1, 4, 1, 1)),
                                  trial_scalar(t, INFINITY)};
    trial_compare(t, NODE(t, "Mul", NULL, y, constants[_i]));
    trial_end(t);
}
END_TEST

/* Random graphs. Every value is [batch, side, side, side], so that any two can meet. */

enum { GRAPH_STEPS = 14 };

static uint32_t random_operand(trial *t, int64_t side) {
    motley_view shape = FLOATS(1, 1, 1);
    shape.dims[trial_pick(t, 0, 2)] = trial_chance(t, 4) ? 1 : side;
    return trial_constant_near(t, shape, 1, 0.5F);
}

static uint32_t random_step(trial *t, uint32_t x, uint32_t other, int64_t side) {
    static const char *const orders[] = {"perm=0,2,3,1", "perm=0,3,1,2", "perm=0,2,1,3",
                                         "perm=0,1,3,2"};
    static const char *const arithmetic[] = {"Add", "Sub", "Mul", "Div"};
    int64_t kind = trial_pick(t, 0, 15);
    trial_tell(t, " step%d", (int)kind);
    switch (kind) {
    case 0:
    case 1:
        return convolve(t, x, side);
    case 2:
        return linear(t, x, side);
    case 3:
        return NODE(t, "Div", NULL, NODE(t, "MatMul", NULL, x, other),
                    trial_scalar(t, (float)side));
    case 4:
        return trial_batch_normalization(t, x, side);
    case 5:
        return NODE(t, "Relu", NULL, x);
    case 6:
        return spell_activation(t, x, (int)trial_pick(t, 0, SPELLED_ACTIVATIONS - 1));
    case 7:
        return spell_layer_normalization(t, x, side, 0);
    case 8:
        return NODE(t, arithmetic[trial_pick(t, 0, 3)], NULL, x, random_operand(t, side));
    case 9:
        return NODE(t, "Sub", NULL, x, NODE(t, "GlobalAveragePool", NULL, other));
    case 10:
        return NODE(t, "Transpose", orders[trial_pick(t, 0, 3)], x);
    case 11:
        return NODE(t, "Softmax", trial_chance(t, 2) ? "axis=1" : NULL, x);
    case 12:
        return NODE(t, "MaxPool", "kernel_shape=2,1 strides=2,1",
                    NODE(t, "Concat", "axis=2", x, other));
    case 13:
        return trial_reshape(t, NODE(t, "Flatten", NULL, x), FLOATS(-1, side, side, side));
    default:
        return NODE(t, "Add", NULL, other, x);
    }
}

START_TEST(random_graphs_agree_with_cpu) {
    trial *t = trial_begin(8);
    for (int graph = 0; graph < 100; graph++) {
        int64_t side = trial_pick(t, 1, 10);
        uint32_t values[GRAPH_STEPS + 1] = {trial_input(t, FLOATS(-1, side, side, side))};
        for (int i = 0; i < GRAPH_STEPS; i++) {
            uint32_t x = values[trial_chance(t, 6) ? trial_pick(t, 0, i) : i];
            values[i + 1] = random_step(t, x, values[trial_pick(t, 0, i)], side);
            if (i + 1 == GRAPH_STEPS || trial_chance(t, 6))
                model_output(&t->model, values[i + 1]);
        }
        trial_plan(t);
        trial_compare_at(t, VIEWS(FLOATS(1, side, side, side)));
        trial_compare_at(t, VIEWS(FLOATS(trial_pick(t, 0, 3), side, side, side)));
        trial_restart(t);
    }
    trial_end(t);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_residual_block_is_its_convolutions_and_a_reorder_at_each_edge);
    tcase_add_loop_test(tests, a_spelled_activation_joins_its_product, 0, SPELLED_ACTIVATIONS);
    tcase_add_loop_test(tests, a_spelled_layer_normalization_is_one_primitive, 0,
                        SPELLED_NORMALIZATIONS);
    tcase_add_test(tests, attention_copies_only_its_mask_at_any_length);
    tcase_add_loop_test(tests, a_value_that_is_needed_elsewhere_is_not_fused_away, 0, 8);
    tcase_add_test(tests, a_residual_is_not_summed_over_a_view_that_is_still_needed);
    tcase_add_loop_test(tests, constants_that_cannot_go_into_the_weights_are_applied_after_them, 0,
                        4);
    tcase_add_test(tests, random_graphs_agree_with_cpu);
}
