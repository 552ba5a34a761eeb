/* Finishing graphs: order, folding, shape arithmetic, stages and children. */
#include "mock.h"

#define FLOATS(...)                                                                                \
    with_data(VIEW(MOTLEY_FLOAT32, ARGUMENT_COUNT(float, __VA_ARGS__)), (float[]){__VA_ARGS__})
#define INTS(...)                                                                                  \
    with_data(VIEW(MOTLEY_INT64, ARGUMENT_COUNT(int64_t, __VA_ARGS__)), (int64_t[]){__VA_ARGS__})
#define FLAG(value) with_data(SCALAR(MOTLEY_BOOL), &(uint8_t){value})

static test_model model;

static void begin(void) {
    model = model_begin(mock_runtime(NULL));
}

static void end(void) {
    model_end_with_runtime(&model);
}

static void assert_result(uint32_t index, motley_view want) {
    const motley_view *got = model_result(&model, index);
    ck_assert(got->dtype == want.dtype && motley_view_same_shape(got, &want));
    ck_assert_mem_eq(got->data, want.data, motley_view_bytes(&want));
}

static uint32_t blank_value(void) {
    uint32_t id = 0;
    motley_value_desc desc = MOTLEY_INIT(motley_value_desc, .name = "loose");
    ASSERT_OK(motley_graph_add_value(model.graph, &desc, &id, &test_error));
    return id;
}

static motley_status negate(uint32_t from, uint32_t to) {
    motley_node_desc desc =
        MOTLEY_INIT(motley_node_desc, .domain = "ai.onnx", .op = "Neg", .version = 13,
                    .inputs = &from, .input_count = 1, .outputs = &to, .output_count = 1);
    return motley_graph_add_node(model.graph, &desc, &test_error);
}

static const motley_value *value_with(uint32_t id) {
    return motley_graph_describe(model.graph)->values[id];
}

START_TEST(a_long_chain_given_backwards_runs_in_order) {
    enum { LENGTH = 20001 };
    model_output(&model, blank_value());
    for (uint32_t i = 1; i < LENGTH; i++)
        ASSERT_OK(negate(blank_value(), i - 1));
    ASSERT_OK(negate(model_input(&model, VIEW(MOTLEY_FLOAT32, 1)), LENGTH - 1));
    ASSERT_OK(model_start(&model, NULL));
    ASSERT_OK(model_run(&model, VIEWS(FLOATS(2))));
    assert_result(0, FLOATS(-2));
}
END_TEST

START_TEST(a_cycle_is_named) {
    uint32_t a = blank_value(), b = blank_value();
    ASSERT_OK(negate(a, b));
    ASSERT_OK(negate(b, a));
    model_output(&model, a);
    ASSERT_FAILS(model_start(&model, NULL), MOTLEY_INVALID, "\"loose\" depends on itself");
}
END_TEST

START_TEST(a_value_needs_exactly_one_source) {
    uint32_t a = blank_value(), b = blank_value();
    ASSERT_OK(negate(a, b));
    model_output(&model, b);
    if (_i)
        ASSERT_FAILS(negate(a, b), MOTLEY_INVALID, "two sources");
    ASSERT_FAILS(model_start(&model, NULL), _i ? MOTLEY_USAGE : MOTLEY_INVALID,
                 _i ? NULL : "nothing makes the value \"loose\"");
}
END_TEST

START_TEST(constants_fold_even_where_the_reference_is_not_allowed) {
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, 2));
    uint32_t squares = model_constant(&model, FLOATS(4, 9));
    uint32_t roots = model_node(&model, "Sqrt", IDS(squares), NULL);
    model_output(&model, model_node(&model, "Add", IDS(x, roots), NULL));
    model_output(&model, roots);
    (void)model_node(&model, "NoSuchOperator", IDS(x), NULL); /* unused, so harmless */
    ASSERT_OK(model_start(&model, "near"));
    ck_assert_uint_eq(model_nodes_on(&model, "near"), 1);
    ck_assert_msg(!value_with(squares)->view->data, "a spent constant is let go");
    ASSERT_OK(model_run(&model, VIEWS(FLOATS(10, 20))));
    assert_result(0, FLOATS(12, 23));
    assert_result(1, FLOATS(2, 3));
}
END_TEST

START_TEST(shape_arithmetic_is_done_at_bind_and_not_placed) {
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, -1));
    uint32_t negated = model_node(&model, "Neg", IDS(x), NULL); /* only its shape is needed */
    uint32_t shape = model_node(&model, "Shape", IDS(negated), NULL);
    uint32_t length = model_node(&model, "Cast", IDS(shape), "to=1");
    model_output(&model, model_node(&model, "Sqrt", IDS(length), NULL));
    ASSERT_OK(model_start(&model, "far0"));
    ck_assert_ptr_null(motley_plan_region(model.plan, 0));
    for (int64_t root = 0; root < 4; root++) {
        ASSERT_OK(model_run(&model, VIEWS(VIEW(MOTLEY_FLOAT32, root * root))));
        assert_result(0, FLOATS((float)root));
    }
}
END_TEST

START_TEST(shapes_follow_the_elements_of_inputs_and_of_computed_values) {
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, 4));
    uint32_t start = model_input(&model, VIEW(MOTLEY_INT64, 1));
    uint32_t stop = model_node(&model, "Add", IDS(start, start), NULL);
    uint32_t negated = model_node(&model, "Neg", IDS(x), NULL);
    model_output(&model, model_node(&model, "Slice", IDS(negated, start, stop), NULL));
    ASSERT_OK(model_start(&model, NULL));
    for (int round = 0; round < 2; round++) {
        ASSERT_OK(model_run(&model, VIEWS(FLOATS(1, 2, 3, 4), INTS(1))));
        assert_result(0, FLOATS(-2));
        ASSERT_OK(model_run(&model, VIEWS(FLOATS(5, 6, 7, 8), INTS(2))));
        assert_result(0, FLOATS(-7, -8));
    }
    ck_assert(motley_graph_describe(model.graph)->flags & MOTLEY_GRAPH_STEERED_BY_DATA);
}
END_TEST

START_TEST(a_kernel_may_size_its_output_while_it_runs) {
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, 3));
    model.domain = "mock";
    uint32_t kept = model_node(&model, "Positives", IDS(x), NULL);
    model.domain = "ai.onnx";
    model_output(&model, kept);
    model_output(&model, model_node(&model, "Neg", IDS(kept), NULL));
    model_output(&model, model_node(&model, "Shape", IDS(kept), NULL));
    ASSERT_OK(model_start(&model, "near,far0"));
    ASSERT_OK(model_run(&model, VIEWS(FLOATS(-1, -2, -3))));
    assert_result(2, INTS(0));
    ASSERT_OK(model_run(&model, VIEWS(FLOATS(1, -2, 3))));
    assert_result(0, FLOATS(1, 3));
    assert_result(1, FLOATS(-1, -3));
    assert_result(2, INTS(2));
}
END_TEST

/* y = x * step, `count` times over, where the child captures `step`. */
static void build_repeat(void) {
    uint32_t count = model_input(&model, VIEW(MOTLEY_INT64, 1));
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, -1));
    uint32_t step = model_node(&model, "Neg", IDS(x), NULL);
    test_model body = model_begin(model.runtime);
    uint32_t carried = model_input(&body, VIEW(MOTLEY_FLOAT32, -1));
    uint32_t captured = model_capture(&body, step);
    model_output(&body, model_node(&body, "Mul", IDS(carried, captured), NULL));
    model.domain = "mock";
    model_output(&model, model_node_with_children(&model, "Repeat", IDS(count, x), &body, 1, 1));
}

START_TEST(a_child_runs_as_often_as_its_front_end_says) {
    build_repeat();
    ASSERT_OK(model_start(&model, _i ? "far0" : "cpu"));
    ck_assert_uint_eq(model_nodes_on(&model, _i ? "far0" : "cpu"), 2);
    ASSERT_OK(model_run(&model, VIEWS(INTS(3), FLOATS(2, 3))));
    assert_result(0, FLOATS(-16, -81));
    ASSERT_OK(model_run(&model, VIEWS(INTS(0), FLOATS(5))));
    assert_result(0, FLOATS(5));
}
END_TEST

START_TEST(a_failure_inside_a_child_ends_the_flow) {
    build_repeat();
    ASSERT_OK(model_start(&model, "far0"));
    mock.only_stumbles = true;
    mock.fails_in = 9; /* in the child's second turn */
    ASSERT_FAILS(model_run(&model, VIEWS(INTS(3), FLOATS(2))), MOTLEY_FAILED, "it stumbled");
    ck_assert_int_eq(mock.flows, 0);
    ASSERT_OK(model_run(&model, VIEWS(INTS(1), FLOATS(2))));
    assert_result(0, FLOATS(-4));
}
END_TEST

START_TEST(a_child_moves_on_when_its_device_is_lost) {
    model.device = "far0";
    build_repeat();
    ASSERT_OK(model_start(&model, "far0,far1"));
    mock.fails_in = _i;
    ASSERT_OK(model_run(&model, VIEWS(INTS(3), FLOATS(2, 3))));
    ck_assert_int_le(mock.fails_in, 0);
    assert_result(0, FLOATS(-16, -81));
}
END_TEST

START_TEST(a_branch_that_does_not_fit_fails_only_when_taken) {
    uint32_t flag = model_input(&model, SCALAR(MOTLEY_BOOL));
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, 2));
    test_model branches[] = {model_begin(model.runtime), model_begin(model.runtime)};
    uint32_t three = model_constant(&branches[0], FLOATS(1, 2, 3));
    uint32_t captured = model_capture(&branches[0], x);
    model_output(&branches[0], model_node(&branches[0], "Add", IDS(captured, three), NULL));
    model_output(&branches[1], model_capture(&branches[1], x));
    model_output(&model, model_node_with_children(&model, "If", IDS(flag), branches, 2, 1));
    ASSERT_OK(model_start(&model, NULL));
    ASSERT_FAILS(model_run(&model, VIEWS(FLAG(1), FLOATS(7, 8))), MOTLEY_INVALID, "Add");
    ASSERT_OK(model_run(&model, VIEWS(FLAG(0), FLOATS(7, 8))));
    assert_result(0, FLOATS(7, 8));
}
END_TEST

static void count_report(void *context, const motley_node *node, const char *reason) {
    ck_assert(*node->op == 'X' && *reason);
    ++*(int *)context;
}

START_TEST(every_unsupported_node_is_reported_at_once) {
    uint32_t flag = model_input(&model, SCALAR(MOTLEY_BOOL));
    uint32_t first = model_node(&model, "X1", IDS(flag), NULL);
    uint32_t between = model_node(&model, "Not", IDS(first), NULL);
    model_output(&model, model_node(&model, "X2", IDS(between), NULL));
    test_model branches[] = {model_begin(model.runtime), model_begin(model.runtime)};
    for (int i = 0; i < 2; i++) {
        uint32_t captured = model_capture(&branches[i], flag);
        branches[i].domain = "nobody's";
        model_output(&branches[i], model_node(&branches[i], "X3", IDS(captured), NULL));
    }
    model_output(&model, model_node_with_children(&model, "If", IDS(flag), branches, 2, 1));
    ASSERT_FAILS(model_start(&model, NULL), MOTLEY_UNSUPPORTED, "X1");
    int reported = 0;
    ASSERT_FAILS(motley_graph_check(model.graph, NULL, count_report, &reported, &test_error),
                 MOTLEY_UNSUPPORTED, "3 more");
    ck_assert_int_eq(reported, 4);
}
END_TEST

START_TEST(sizes_that_overflow_are_refused) {
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, 1));
    uint32_t shape = model_input(&model, VIEW(MOTLEY_INT64, 2));
    model_output(&model, model_node(&model, "Expand", IDS(x, shape), NULL));
    ASSERT_OK(model_start(&model, NULL));
    ASSERT_FAILS(model_run(&model, VIEWS(FLOATS(1), INTS(1LL << 32, 1LL << 32))), MOTLEY_LIMIT,
                 "Expand");
}
END_TEST

START_TEST(a_graph_keeps_copies_of_its_attributes) {
    char text[] = "a maker";
    const motley_attribute fact =
        MOTLEY_INIT(motley_attribute, .kind = MOTLEY_ATTRIBUTE_TEXTS, .name = "producer_name",
                    .count = 1, .texts = (const char *[]){text});
    for (int i = 0; i < 20; i++)
        ASSERT_OK(motley_graph_add_attribute(model.graph, &fact, &test_error));
    text[0] = 'X';
    model_output(&model, model_input(&model, VIEW(MOTLEY_FLOAT32, 1)));
    ASSERT_OK(model_start(&model, NULL));
    const motley_graph_info *info = motley_graph_describe(model.graph);
    ck_assert_uint_eq(info->attribute_count, 20);
    ck_assert_str_eq(info->attributes[19]->name, "producer_name");
    ck_assert_str_eq(info->attributes[0]->texts[0], "a maker");
    ASSERT_FAILS(motley_graph_add_attribute(model.graph, &fact, &test_error), MOTLEY_USAGE, "OPEN");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, a_graph_keeps_copies_of_its_attributes);
    tcase_add_test(tests, a_long_chain_given_backwards_runs_in_order);
    tcase_add_test(tests, a_cycle_is_named);
    tcase_add_loop_test(tests, a_value_needs_exactly_one_source, 0, 2);
    tcase_add_test(tests, constants_fold_even_where_the_reference_is_not_allowed);
    tcase_add_test(tests, shape_arithmetic_is_done_at_bind_and_not_placed);
    tcase_add_test(tests, shapes_follow_the_elements_of_inputs_and_of_computed_values);
    tcase_add_test(tests, a_kernel_may_size_its_output_while_it_runs);
    tcase_add_loop_test(tests, a_child_runs_as_often_as_its_front_end_says, 0, 2);
    tcase_add_test(tests, a_failure_inside_a_child_ends_the_flow);
    tcase_add_loop_test(tests, a_child_moves_on_when_its_device_is_lost, 1, 16);
    tcase_add_test(tests, a_branch_that_does_not_fit_fails_only_when_taken);
    tcase_add_test(tests, every_unsupported_node_is_reported_at_once);
    tcase_add_test(tests, sizes_that_overflow_are_refused);
}
