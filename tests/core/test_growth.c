/* Large graphs. A table as long as the graph, made for each of its parts, costs the square of its
 * size. The bytes that are asked of the allocator show that without a clock. */
#include "mock.h"
#include "tests/support/allocations.h"

enum { USUAL = 150, MOST_GROWTH = 13 /* not 10, since lists double */ };

static test_model model;

/* Each adds a part that negates `x`. */

static uint32_t negation(uint32_t x) {
    return model_node(&model, "Neg", IDS(x), NULL);
}

static uint32_t stage_with_a_child(uint32_t x) {
    test_model body = model_begin(model.runtime);
    uint32_t carried = model_input(&body, VIEW(MOTLEY_FLOAT32, -1));
    model_output(&body, model_node(&body, "Neg", IDS(carried), NULL));
    uint32_t once = model_constant(&model, with_data(VIEW(MOTLEY_INT64, 1), &(int64_t){1}));
    model.domain = "mock";
    return model_node_with_children(&model, "Repeat", IDS(once, x), &body, 1, 1);
}

static const struct {
    uint32_t (*add_part)(uint32_t x);
    const char *devices;
} shapes[] = {{negation, "cpu"}, {stage_with_a_child, "cpu"}, {stage_with_a_child, "far0"}};

static size_t bytes_to_run(motley_runtime *runtime, int shape, int parts) {
    const size_t before = allocated_bytes;
    model = model_begin(runtime);
    uint32_t x = model_input(&model, VIEW(MOTLEY_FLOAT32, -1));
    for (int i = 0; i < parts; i++)
        x = shapes[shape].add_part(x);
    model_output(&model, x);
    ASSERT_OK(model_start(&model, shapes[shape].devices));
    ASSERT_OK(model_run(&model, VIEWS(with_data(VIEW(MOTLEY_FLOAT32, 1), &(float){3}))));
    ck_assert_float_eq(*(float *)model_result(&model, 0)->data, parts % 2 ? -3 : 3);
    model_end(&model);
    return allocated_bytes - before;
}

START_TEST(ten_times_the_parts_take_about_ten_times_the_bytes) {
    motley_runtime *runtime = mock_runtime(NULL);
    const size_t usual = bytes_to_run(runtime, _i, USUAL + 1);
    ck_assert_uint_lt(bytes_to_run(runtime, _i, 10 * USUAL), MOST_GROWTH * usual);
    motley_runtime_destroy(runtime);
}
END_TEST

/* Output i is minus input i, and all are windows on one array: the inputs apart, and the outputs
 * apart. On `far0`, their copies are many enough for the dispatcher to take them in batches. */
START_TEST(many_outputs_may_overlap_many_inputs) {
    enum { PORTS = 100 /* the mock holds 256 values */, WIDTH = 2, PITCH = 3 };
    float memory[PORTS * PITCH + PITCH], before[PORTS * PITCH + PITCH];
    motley_tensor *ports[2][PORTS];
    model = model_begin(mock_runtime(NULL));
    for (size_t i = 0; i < sizeof memory / sizeof *memory; i++)
        memory[i] = before[i] = (float)i;
    for (size_t i = 0; i < PORTS; i++) {
        const motley_view window = VIEW(MOTLEY_FLOAT32, WIDTH);
        model_output(&model, negation(model_input(&model, window)));
        const size_t starts[2] = {i * PITCH, i * 7 % PORTS * PITCH + i % 2};
        for (int side = 0; side < 2; side++) {
            const motley_view view = with_data(window, memory + starts[side]);
            ASSERT_OK(
                motley_tensor_wrap(model.runtime, &view, NULL, NULL, &ports[side][i], &test_error));
        }
    }
    ASSERT_OK(model_start(&model, _i ? "far0" : "cpu"));
    ASSERT_OK(motley_session_run(model.session, ports[0], PORTS, ports[1], PORTS, &test_error));
    for (size_t i = 0; i < PORTS; i++) {
        const float *got = motley_tensor_view(ports[1][i])->data;
        ck_assert(got[0] == -before[i * PITCH] && got[1] == -before[i * PITCH + 1]);
        motley_tensor_release(ports[0][i]);
        motley_tensor_release(ports[1][i]);
    }
    model_end_with_runtime(&model);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, ten_times_the_parts_take_about_ten_times_the_bytes, 0,
                        sizeof shapes / sizeof *shapes);
    tcase_add_loop_test(tests, many_outputs_may_overlap_many_inputs, 0, 2);
}
