/* Work shared between simulated devices, of which "fast" has three times the speed of "slow". */
#include "numbers.h"

#include <motley/transform.h>
#include <stdlib.h>

enum { BATCH = 64, WIDTH = 48 };

#define BOTH "fast,slow"
#define GOOD_LINK 1e10

static const char *write_profile(const char *file, double flops, double link) {
    char text[256];
    const int size = snprintf(text, sizeof text,
                              "kind = \"gpu\"; float32_flops = %e; memory = \"1GiB\";\n"
                              "memory_bandwidth = 1e10; link_bandwidth = %e; busy_watts = 100;\n",
                              flops, link);
    return scratch_file(file, text, (size_t)size);
}

/* The devices are so slow that small tensors are large work. `setting` may be NULL. */
static motley_runtime *machine(double link, const char *setting) {
    char devices[1024];
    (void)snprintf(devices, sizeof devices, "plugins.sim.devices=%s,%s",
                   write_profile("fast.conf", 3e6, link), write_profile("slow.conf", 1e6, link));
    return test_runtime(devices, setting, NULL);
}

static uint32_t weights(test_model *model, motley_view shape, uint64_t *seed) {
    motley_view view = seeded(shape, seed);
    for (int64_t i = 0; i < motley_view_count(&view); i++)
        ((float *)view.data)[i] = (((float *)view.data)[i] - 0.5F) / 4;
    const uint32_t id = model_constant(model, view);
    free(view.data);
    return id;
}

static uint32_t dense(test_model *model, uint32_t x, uint64_t *seed) {
    return model_node(model, "MatMul", IDS(x, weights(model, FLOATS(WIDTH, WIDTH), seed)), NULL);
}

/* Two products, with `op` between them. */
static test_model layers(motley_runtime *runtime, int64_t batch, const char *op,
                         const char *attributes) {
    uint64_t seed = 2;
    test_model model = model_begin(runtime);
    const uint32_t hidden = dense(&model, model_input(&model, FLOATS(batch, WIDTH)), &seed);
    model_output(&model, dense(&model, model_node(&model, op, IDS(hidden), attributes), &seed));
    return model;
}

/* The output elements of the nodes of type `op` that are planned on a device. */
static int64_t elements_on(const test_model *model, const char *device, const char *op) {
    int64_t count = 0;
    const motley_region_info *region;
    for (uint32_t i = 0; (region = motley_plan_region(model->plan, i)); i++)
        for (uint32_t k = 0; k < region->node_count; k++)
            if (!strcmp(region->device->name, device) && !strcmp(region->nodes[k]->op, op))
                count += motley_view_count(region->nodes[k]->outputs[0]->view);
    return count;
}

static bool is_split(const test_model *model) {
    return elements_on(model, "fast", "Concat") || elements_on(model, "slow", "Concat");
}

/* Runs the model's plan, compares it with the cpu's, and returns its simulated seconds. */
static double run_and_compare(test_model *model, motley_view shape) {
    uint64_t seed = 3;
    const motley_view input = seeded(shape, &seed);
    ASSERT_OK(model_run(model, &input, 1)); /* sends the weights */
    const uint64_t start_ns = motley_runtime_now_ns(model->runtime);
    ASSERT_OK(model_run(model, &input, 1));
    const double seconds = (double)(motley_runtime_now_ns(model->runtime) - start_ns) * 1e-9;

    test_model whole = {.runtime = model->runtime, .graph = motley_graph_retain(model->graph)};
    ASSERT_OK(model_start(&whole, "cpu"));
    ASSERT_OK(model_run(&whole, &input, 1));
    for (uint32_t i = 0; i < motley_graph_describe(model->graph)->output_count; i++)
        assert_alike(model_result(model, i), model_result(&whole, i), "a result");
    model_end(&whole);
    free(input.data);
    return seconds;
}

START_TEST(a_batch_is_shared_in_proportion_to_speed) {
    static const char *const policies[] = {"policy=latency", "policy=steal", "policy=round-robin"};
    test_model model = layers(machine(GOOD_LINK, policies[_i]), BATCH, "Relu", NULL);
    ASSERT_OK(model_start(&model, "fast"));
    const double alone = run_and_compare(&model, FLOATS(BATCH, WIDTH));
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert_int_eq(elements_on(&model, "fast", "Relu"), (int64_t)BATCH * 3 / 4 * WIDTH);
    ck_assert_int_eq(elements_on(&model, "slow", "Relu"), (int64_t)BATCH / 4 * WIDTH);
    ck_assert_double_eq_tol(run_and_compare(&model, FLOATS(BATCH, WIDTH)) / alone, 0.75, 0.02);
    model_end_with_runtime(&model);
}

START_TEST(a_product_with_one_row_is_shared_by_columns) {
    uint64_t seed = 4;
    test_model model = model_begin(machine(GOOD_LINK, NULL));
    const uint32_t x = model_input(&model, FLOATS(1, WIDTH));
    const uint32_t w = weights(&model, FLOATS(400, WIDTH), &seed);
    const uint32_t bias = weights(&model, FLOATS(400), &seed);
    model_output(&model, model_node(&model, "Gemm", IDS(x, w, bias), "transB=1"));
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert_int_eq(elements_on(&model, "fast", "Gemm"), 300);
    ck_assert_int_eq(elements_on(&model, "slow", "Gemm"), 100);
    run_and_compare(&model, FLOATS(1, WIDTH));
    model_end_with_runtime(&model);
}

START_TEST(a_node_that_mixes_all_elements_runs_whole_between_shared_ones) {
    test_model model = layers(machine(GOOD_LINK, NULL), BATCH, "Trilu", NULL);
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert_int_eq(elements_on(&model, "slow", "MatMul"), 2 * (int64_t)BATCH / 4 * WIDTH);
    ck_assert_int_eq(elements_on(&model, "fast", "Trilu") * elements_on(&model, "slow", "Trilu"),
                     0);
    run_and_compare(&model, FLOATS(BATCH, WIDTH));
    model_end_with_runtime(&model);
}

START_TEST(nothing_is_split_unless_it_pays_and_is_wanted) {
    static const struct {
        double link;
        const char *setting;
    } cases[] = {{1e4, "threads=2"},
                 {GOOD_LINK, "plugins.split.min_gain=0.3"},
                 {GOOD_LINK, "plugins.split.enabled=false"},
                 {GOOD_LINK, "policy=energy"},
                 {GOOD_LINK, "policy=cost"},
                 {GOOD_LINK, "prefer=slow"}};
    test_model model = layers(machine(cases[_i].link, cases[_i].setting), BATCH, "Relu", NULL);
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert(!is_split(&model));
    run_and_compare(&model, FLOATS(BATCH, WIDTH));
    model_end_with_runtime(&model);
}

START_TEST(small_work_stays_whole) {
    test_model model = model_begin(machine(GOOD_LINK, NULL));
    const uint32_t x = model_input(&model, FLOATS(4, 4));
    model_output(&model, model_node(&model, "MatMul", IDS(x, x), NULL));
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert(!is_split(&model));
    model_end_with_runtime(&model);
}

START_TEST(a_node_keeps_the_device_that_it_asks_for) {
    uint64_t seed = 5;
    test_model model = model_begin(machine(GOOD_LINK, NULL));
    const uint32_t hidden = dense(&model, model_input(&model, FLOATS(BATCH, WIDTH)), &seed);
    const motley_value_desc value = MOTLEY_INIT(motley_value_desc, .name = "y");
    uint32_t y = 0;
    ASSERT_OK(motley_graph_add_value(model.graph, &value, &y, &test_error));
    const motley_node_desc node = MOTLEY_INIT(
        motley_node_desc, .domain = model.domain, .version = model.version, .op = "Tanh",
        .inputs = &hidden, .input_count = 1, .outputs = &y, .output_count = 1, .device = "slow");
    ASSERT_OK(motley_graph_add_node(model.graph, &node, &test_error));
    model_output(&model, y);
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert(is_split(&model));
    ck_assert_int_eq(elements_on(&model, "slow", "Tanh"), (int64_t)BATCH * WIDTH);
    model_end_with_runtime(&model);
}

static motley_status start_for(test_model *model, const motley_view *shapes, uint32_t count) {
    const motley_view *pointers[] = {&shapes[0], &shapes[count - 1]};
    const motley_plan_options options = MOTLEY_INIT(
        motley_plan_options, .devices = BOTH, .input_shapes = pointers, .input_shape_count = count);
    if (!motley_graph_describe(model->graph))
        ASSERT_OK(motley_graph_finish(model->graph, &test_error));
    MOTLEY_TRY(motley_plan_create(model->graph, &options, &model->plan, &test_error));
    return motley_session_create(model->plan, NULL, &model->session, &test_error);
}

START_TEST(a_free_batch_is_shared_once_its_size_is_promised) {
    test_model model = layers(machine(GOOD_LINK, NULL), MOTLEY_UNKNOWN_DIM, "Relu", NULL);
    ASSERT_FAILS(start_for(&model, VIEWS(FLOATS(BATCH, 5))), MOTLEY_INVALID, "numbers that fit");
    ASSERT_FAILS(start_for(&model, VIEWS(FLOATS(-1, WIDTH))), MOTLEY_INVALID, "numbers that fit");
    ASSERT_FAILS(start_for(&model, VIEWS(FLOATS(1), FLOATS(1))), MOTLEY_USAGE, "for each input");
    ASSERT_OK(start_for(&model, VIEWS(FLOATS(BATCH, WIDTH))));
    ck_assert_int_eq(elements_on(&model, "slow", "Relu"), (int64_t)BATCH / 4 * WIDTH);
    run_and_compare(&model, FLOATS(BATCH, WIDTH));
    ASSERT_FAILS(model_run(&model, VIEWS(FLOATS(3, WIDTH))), MOTLEY_INVALID, "[64,48]");

    ASSERT_OK(model_start(&model, BOTH));
    for (int64_t batch = 0; batch < 3; batch++)
        run_and_compare(&model, FLOATS(batch * 7, WIDTH));
    model_end_with_runtime(&model);
}

START_TEST(promised_sizes_that_contradict_each_other_fail_the_run) {
    test_model model = model_begin(machine(GOOD_LINK, NULL));
    const uint32_t a = model_input(&model, FLOATS(-1)), b = model_input(&model, FLOATS(-1));
    model_output(&model, model_node(&model, "Add", IDS(a, b), NULL));
    ASSERT_OK(start_for(&model, VIEWS(FLOATS(2), FLOATS(3))));
    ASSERT_FAILS(model_run(&model, VIEWS(FLOATS(2), FLOATS(3))), MOTLEY_INVALID, "Add");
    model_end_with_runtime(&model);
}

START_TEST(the_share_of_a_lost_device_runs_on_the_other) {
    test_model model = layers(machine(GOOD_LINK, "plugins.sim.lose=slow"), BATCH, "Relu", NULL);
    ASSERT_OK(model_start(&model, BOTH));
    ck_assert(is_split(&model));
    run_and_compare(&model, FLOATS(BATCH, WIDTH));
    model_end_with_runtime(&model);
}

/* Takes squares, and gives one. Many of these mix the rows or the columns. */
static uint32_t random_node(test_model *model, uint32_t a, uint32_t b, uint64_t *seed) {
    const int64_t axis = random_between(seed, 0, 1);
    const uint32_t axes = model_constant(model, INTS(axis));
    switch (random_between(seed, 0, 7)) {
    case 0:
        return model_node(model, "Tanh", IDS(dense(model, a, seed)), NULL);
    case 1:
        return model_node(model, "Softmax", IDS(a), axis ? "axis=1" : "axis=0");
    case 2:
        return model_node(model, "Gemm", IDS(a, b, a),
                          axis ? "transA=1 alpha=0.02" : "transB=1 alpha=0.02");
    case 3:
        return model_node(model, "Transpose", IDS(a), NULL);
    case 4:
        return model_node(model, "Sub", IDS(a, model_node(model, "ReduceMean", IDS(b, axes), NULL)),
                          NULL);
    case 5:
        a = model_node(model, "Reshape", IDS(a, model_constant(model, INTS(-1, WIDTH / 2))), NULL);
        a = model_node(model, "Softmax", IDS(a), NULL);
        return model_node(model, "Reshape", IDS(a, model_node(model, "Shape", IDS(b), NULL)), NULL);
    case 6:
        a = model_node_with_outputs(model, "Split", IDS(a),
                                    axis ? "axis=1 num_outputs=2" : "num_outputs=2", 2);
        return model_node(model, "Concat", IDS(a + 1, a), axis ? "axis=1" : "axis=0");
    default:
        return model_node(model, "Mul", IDS(a, b), NULL);
    }
}

START_TEST(seeded_graphs_give_the_results_of_one_device) {
    enum { GRAPHS = 40, STEPS = 8 };
    motley_runtime *runtime = machine(GOOD_LINK, "plugins.split.min_gain=0");
    uint32_t split_count = 0;
    for (uint64_t graph = 0, seed = 6; graph < GRAPHS; graph++) {
        test_model model = model_begin(runtime);
        uint32_t values[STEPS + 1] = {model_input(&model, FLOATS(graph % 2 ? -1 : WIDTH, WIDTH))};
        for (int64_t i = 0; i < STEPS; i++)
            values[i + 1] =
                random_node(&model, values[i], values[random_between(&seed, 0, i)], &seed);
        model_output(&model, values[STEPS]);
        model_output(&model, values[random_between(&seed, 0, STEPS)]);
        if (graph % 4 == 1)
            ASSERT_OK(model_start(&model, BOTH));
        else
            ASSERT_OK(start_for(&model, VIEWS(FLOATS(WIDTH, WIDTH))));
        split_count += elements_on(&model, "slow", "MatMul") || elements_on(&model, "slow", "Gemm");
        run_and_compare(&model, FLOATS(WIDTH, WIDTH));
        model_end(&model);
    }
    ck_assert_uint_gt(split_count, GRAPHS / 2);
    motley_runtime_destroy(runtime);
}

static uint32_t offer_count;

static motley_status count_offer(void *instance, const motley_transform_request *request,
                                 motley_graph **out_graph, motley_error *error) {
    (void)instance, (void)request, (void)out_graph, (void)error;
    offer_count++;
    return MOTLEY_OK;
}

START_TEST(a_transform_is_asked_on_one_piece_of_hardware_unless_it_opts_out) {
    offer_count = 0;
    const motley_transform transform = MOTLEY_INIT(
        motley_transform, .flags = _i ? MOTLEY_TRANSFORM_ACROSS_HARDWARE : 0, .apply = count_offer);
    const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_TRANSFORM_INTERFACE, .table = &transform);
    const motley_plugin counter =
        MOTLEY_INIT(motley_plugin, .name = "counter", .version = "1", .summary = "Counts",
                    .interface_count = 1, .interfaces = &interface);
    const motley_runtime_options options = MOTLEY_INIT(
        motley_runtime_options, .plugins = (const motley_plugin *[]){&counter}, .plugin_count = 1,
        .settings = (const char *[]){"plugins.sim.devices=h100"}, .setting_count = 1);
    motley_runtime *runtime = NULL;
    ASSERT_OK(motley_runtime_create(&options, &runtime, &test_error));
    test_model model = layers(runtime, BATCH, "Relu", NULL);
    ASSERT_OK(model_start(&model, "cpu"));
    ASSERT_OK(model_start(&model, "h100"));
    ck_assert_uint_eq(offer_count, _i ? 0 : 2);
    ASSERT_OK(model_start(&model, "cpu,h100"));
    ck_assert_uint_eq(offer_count, _i ? 1 : 3);
    model_end_with_runtime(&model);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_batch_is_shared_in_proportion_to_speed, 0, 3);
    tcase_add_test(tests, a_product_with_one_row_is_shared_by_columns);
    tcase_add_test(tests, a_node_that_mixes_all_elements_runs_whole_between_shared_ones);
    tcase_add_loop_test(tests, nothing_is_split_unless_it_pays_and_is_wanted, 0, 6);
    tcase_add_test(tests, small_work_stays_whole);
    tcase_add_test(tests, a_node_keeps_the_device_that_it_asks_for);
    tcase_add_test(tests, a_free_batch_is_shared_once_its_size_is_promised);
    tcase_add_test(tests, promised_sizes_that_contradict_each_other_fail_the_run);
    tcase_add_test(tests, the_share_of_a_lost_device_runs_on_the_other);
    tcase_add_test(tests, seeded_graphs_give_the_results_of_one_device);
    tcase_add_loop_test(tests, a_transform_is_asked_on_one_piece_of_hardware_unless_it_opts_out, 0,
                        2);
}
