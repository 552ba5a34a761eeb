/* Options from a careless caller, or from the headers of a later release, are never ignored. */
#include "mock.h"

static test_model model;

static void begin(void) {
    model = model_begin(mock_runtime(NULL));
    model_output(&model, model_input(&model, VIEW(MOTLEY_FLOAT32, 1)));
    ASSERT_OK(model_start(&model, NULL));
}

static void end(void) {
    model_end_with_runtime(&model);
}

static motley_status create_runtime(const void *options) {
    motley_runtime *runtime = NULL;
    motley_status status = motley_runtime_create(options, &runtime, &test_error);
    motley_runtime_destroy(runtime);
    return status;
}

/* It gets as far as the file if the options pass. */
static motley_status load_graph(const void *options) {
    motley_graph *graph = NULL;
    motley_status status =
        motley_graph_load(model.runtime, scratch_path("absent"), options, &graph, &test_error);
    return strstr(test_error.message, "No such file") ? MOTLEY_OK : status;
}

static motley_status create_plan(const void *options) {
    motley_plan *plan = NULL;
    motley_status status = motley_plan_create(model.graph, options, &plan, &test_error);
    motley_plan_release(plan);
    return status;
}

static motley_status create_session(const void *options) {
    motley_session *session = NULL;
    motley_status status = motley_session_create(model.plan, options, &session, &test_error);
    motley_session_release(session);
    return status;
}

static motley_status do_nothing(void *context, motley_team *team, const motley_view *const *views,
                                motley_error *error) {
    (void)context, (void)team, (void)views, (void)error;
    return MOTLEY_OK;
}

static motley_status submit_task(const void *options) {
    const motley_task_desc desc = MOTLEY_INIT(motley_task_desc, .function = do_nothing);
    return motley_task_submit(model.runtime, &desc, options, NULL, &test_error);
}

static motley_status submit_run(const void *options) {
    const motley_view view = VIEW(MOTLEY_FLOAT32, 1);
    motley_tensor *input, *output = NULL;
    ASSERT_OK(motley_tensor_create(model.runtime, &view, &input, &test_error));
    motley_status status =
        motley_session_submit(model.session, &input, 1, &output, 1, options, NULL, &test_error);
    ASSERT_OK(motley_runtime_wait(model.runtime, NULL));
    motley_tensor_release(input);
    motley_tensor_release(output);
    return status;
}

#define CALL(function, type)                                                                       \
    { function, #type, sizeof(type) }
static const struct {
    motley_status (*with)(const void *options);
    const char *type;
    uint32_t size;
} calls[] = {
    CALL(create_runtime, motley_runtime_options), CALL(load_graph, motley_load_options),
    CALL(create_plan, motley_plan_options),       CALL(create_session, motley_session_options),
    CALL(submit_task, motley_task_options),       CALL(submit_run, motley_task_options)};

typedef union any_options {
    uint8_t bytes[256];
    uint32_t struct_size;
    void *aligned;
} any_options;

START_TEST(options_without_their_size_are_refused) {
    any_options options = {{0}};
    ASSERT_FAILS(calls[_i].with(&options), MOTLEY_USAGE, calls[_i].type);
    options.struct_size = 0xdeadbeef;
    ASSERT_FAILS(calls[_i].with(&options), MOTLEY_USAGE, "MOTLEY_INIT");
}
END_TEST

START_TEST(a_field_of_a_later_release_is_refused_only_if_it_is_set) {
    any_options options = {{0}};
    options.struct_size = calls[_i].size + 16;
    ASSERT_OK(calls[_i].with(&options));
    options.bytes[calls[_i].size + 15] = 1;
    test_error.message[0] = '\0';
    ASSERT_FAILS(calls[_i].with(&options), MOTLEY_UNSUPPORTED, "later release");
}
END_TEST

START_TEST(unknown_flags_are_refused) {
    const motley_load_options load =
        MOTLEY_INIT(motley_load_options, .flags = MOTLEY_LOAD_COPY | 1U << 30);
    const motley_task_options task = MOTLEY_INIT(motley_task_options, .flags = 1U << 29);
    ASSERT_FAILS(load_graph(&load), MOTLEY_UNSUPPORTED, "flags 0x40000000,");
    ASSERT_FAILS(submit_task(&task), MOTLEY_UNSUPPORTED, "flags 0x20000000,");
    ASSERT_FAILS(submit_run(&task), MOTLEY_UNSUPPORTED, "flags 0x20000000,");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, options_without_their_size_are_refused, 0, COUNT_OF(calls));
    tcase_add_loop_test(tests, a_field_of_a_later_release_is_refused_only_if_it_is_set, 0,
                        COUNT_OF(calls));
    tcase_add_test(tests, unknown_flags_are_refused);
}
