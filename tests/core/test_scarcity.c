/* Each allocation fails in turn. The work then either says so, or is done right all the same, and
 * its runtime stays of use. Under ASan an arena's objects fail one by one, and a leak shows. */
#include "tests/support/model.h"
#include "tests/support/scarcity.h"

#include <limits.h>
#include <math.h>
#include <motley/linalg.h>
#include <stdlib.h>

#define CASES "/usr/share/libonnx-testdata/data/node/test_"

typedef motley_status (*attempt)(void *context);

static void fail_each_in_turn(attempt work, void *context) {
    int number = 0, refusals = 0;
    for (bool has_failed = true; has_failed;) {
        test_error = (motley_error)MOTLEY_ERROR_INIT;
        fail_allocation(++number);
        motley_status status = work(context);
        has_failed = stop_failing();
        ck_assert_msg(status == MOTLEY_OK || (has_failed && status == MOTLEY_NO_MEMORY &&
                                              strstr(test_error.message, "memory")),
                      "allocation %d: status %d: %s", number, status, test_error.message);
        refusals += status != MOTLEY_OK;
    }
    ck_assert_int_gt(refusals, 0);
}

/* Starting */

static motley_status start_and_stop(void *options) {
    motley_runtime *runtime;
    MOTLEY_TRY(motley_runtime_create(options, &runtime, &test_error));
    const motley_plugin_info *plugin;
    for (uint32_t i = 0; (plugin = motley_runtime_plugin(runtime, i)); i++)
        ck_assert_msg(plugin->status == MOTLEY_OK || *plugin->problem, "%s", plugin->name);
    ck_assert_uint_eq(motley_runtime_threads(runtime), 2);
    motley_runtime_destroy(runtime);
    return MOTLEY_OK;
}

START_TEST(a_runtime_starts_or_says_that_memory_ran_out) {
    static const char more[] = "threads = 2; profiles = { cpu = { price_per_hour = 1.5; }; };";
    static const char site[] = "@include \"more.conf\"\nplugin_dirs = [ \".\" ];"
                               "plugins = { sim = { devices = [ \"h100\" ]; }; };";
    static const char costs[] = "motley-costs 1\ncost 0123456789abcdef 1 1 1\ndamaged";
    (void)scratch_file("more.conf", more, strlen(more));
    char config[PATH_MAX], costs_file[PATH_MAX + sizeof "costs_file="];
    (void)snprintf(config, sizeof config, "%s", scratch_file("site.conf", site, strlen(site)));
    (void)snprintf(costs_file, sizeof costs_file, "costs_file=%s",
                   scratch_file("costs", costs, strlen(costs)));
    /* Those that take long to start, where they are built. */
    const char *settings[] = {costs_file,
                              "plugins.onednn.enabled=false",
                              "plugins.cuda.enabled=false",
                              "plugins.opencl.enabled=false",
                              "plugins.webgpu.enabled=false",
                              "plugins.pjrt.enabled=false",
                              "plugins.ort.enabled=false"};
    motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .config_file = config, .settings = settings,
                    .setting_count = COUNT_OF(settings));
    fail_each_in_turn(start_and_stop, &options);
}
END_TEST

/* Models */

static const char *const cases[] = {"add_bcast",
                                    "basic_conv_with_padding",
                                    "gemm_all_attributes",
                                    "if",
                                    "loop11",
                                    "scan9_sum",
                                    "nonzero_example",
                                    "reshape_negative_dim",
                                    "lstm_defaults",
                                    "softmax_axis_1_expanded"};

typedef struct trial {
    const char *name;
    test_model model;
    motley_tensor *inputs[MODEL_MAX_PORTS], *expected;
} trial;

static motley_status load_tensor(const trial *self, const char *kind, uint32_t index,
                                 motley_tensor **out_tensor) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, CASES "%s/test_data_set_0/%s_%u.pb", self->name, kind, index);
    return motley_tensor_load(self->model.runtime, path, out_tensor, &test_error);
}

static motley_status run_and_compare(trial *self) {
    const motley_graph_info *info = motley_graph_describe(self->model.graph);
    MOTLEY_TRY(motley_session_run(self->model.session, self->inputs, info->input_count,
                                  self->model.results, info->output_count, &test_error));
    const motley_view *got = model_result(&self->model, 0);
    const motley_view *want = motley_tensor_view(self->expected);
    ck_assert(got->dtype == want->dtype && motley_view_same_shape(got, want));
    if (got->dtype != MOTLEY_FLOAT32)
        ck_assert_mem_eq(got->data, want->data, motley_view_bytes(want));
    for (int64_t i = 0; got->dtype == MOTLEY_FLOAT32 && i < motley_view_count(want); i++)
        if (!(fabsf(((float *)got->data)[i] - ((float *)want->data)[i]) < 1e-4F))
            ck_abort_msg("%s: element %lld is wrong", self->name, (long long)i);
    return MOTLEY_OK;
}

static motley_status load_and_run(trial *self) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, CASES "%s/model.onnx", self->name);
    MOTLEY_TRY(motley_graph_load(self->model.runtime, path, NULL, &self->model.graph, &test_error));
    for (uint32_t i = 0; i < motley_graph_describe(self->model.graph)->input_count; i++)
        MOTLEY_TRY(load_tensor(self, "input", i, &self->inputs[i]));
    MOTLEY_TRY(load_tensor(self, "output", 0, &self->expected));
    MOTLEY_TRY(motley_graph_check(self->model.graph, NULL, NULL, NULL, &test_error));
    MOTLEY_TRY(model_start(&self->model, NULL));
    motley_status status = run_and_compare(self);
    if (status != MOTLEY_OK) /* the session must get over it */
        ASSERT_OK(run_and_compare(self));
    return status;
}

static motley_status try_model(void *context) {
    trial self = *(const trial *)context;
    motley_status status = load_and_run(&self);
    for (size_t i = 0; i < COUNT_OF(self.inputs); i++)
        motley_tensor_release(self.inputs[i]);
    motley_tensor_release(self.expected);
    model_end(&self.model);
    return status;
}

/* On devices with memory of their own, or on the host. The default policy would search for
 * milliseconds at each try. */
static motley_runtime *runtime_on(bool is_far) {
    return is_far
               ? test_runtime("plugins.sim.devices=h100,a100", "prefer=sim", "policy=steal", NULL)
               : test_runtime("devices=cpu", NULL);
}

START_TEST(a_model_gives_its_answer_or_says_that_memory_ran_out) {
    motley_runtime *runtime = runtime_on(_i);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fail_each_in_turn(try_model, &(trial){.name = cases[i], .model.runtime = runtime});
    motley_runtime_destroy(runtime);
}
END_TEST

/* Tiles, whose regions are tasks */

enum { SIDE = 3, TILES = SIDE * (SIDE + 1) / 2 };

/* With min(row, column) + 1 in each place, every element of the factor is 1. */
static motley_status factor(test_model *model, motley_tensor *tiles[TILES]) {
    void *instance;
    const motley_linalg *linalg =
        motley_runtime_interface(model->runtime, "linalg", MOTLEY_LINALG_INTERFACE, &instance);
    motley_linalg_problem problem =
        MOTLEY_INIT(motley_linalg_problem, .routine = MOTLEY_LINALG_CHOLESKY,
                    .dtype = MOTLEY_FLOAT32, .rows = SIDE, .tile = 1);
    MOTLEY_TRY(linalg->make_graph(instance, &problem, &model->graph, &test_error));
    for (uint32_t i = 0; i < TILES; i++) {
        motley_tile tile = {.struct_size = sizeof tile};
        MOTLEY_TRY(linalg->locate(instance, &problem, i, &tile, &test_error));
        motley_view view =
            with_data(VIEW(MOTLEY_FLOAT32, 1, 1), &(float){(float)tile.first_column + 1});
        MOTLEY_TRY(motley_tensor_create(model->runtime, &view, &tiles[i], &test_error));
        MOTLEY_TRY(motley_tensor_track(tiles[i], &test_error));
    }
    MOTLEY_TRY(model_start(model, NULL));
    MOTLEY_TRY(motley_session_run(model->session, tiles, TILES, tiles, TILES, &test_error));
    for (uint32_t i = 0; i < TILES; i++) {
        MOTLEY_TRY(motley_tensor_acquire(tiles[i], MOTLEY_READ, &test_error));
        ck_assert_float_eq(*(float *)motley_tensor_view(tiles[i])->data, 1);
    }
    return MOTLEY_OK;
}

static motley_status try_tiles(void *runtime) {
    test_model model = {.runtime = runtime};
    motley_status status = factor(&model, model.results);
    model_end(&model);
    return status;
}

START_TEST(tiles_are_factored_or_it_is_said_that_memory_ran_out) {
    motley_runtime *runtime = runtime_on(_i);
    fail_each_in_turn(try_tiles, runtime);
    motley_runtime_destroy(runtime);
}
END_TEST

/* Tasks */

enum { READERS = 40 };

static motley_status count_up(void *context, motley_team *team, const motley_view *const *views,
                              motley_error *error) {
    (void)context, (void)team, (void)error;
    ++*(int32_t *)views[0]->data;
    return MOTLEY_OK;
}

static motley_status look(void *context, motley_team *team, const motley_view *const *views,
                          motley_error *error) {
    (void)context, (void)team, (void)views, (void)error;
    return MOTLEY_OK;
}

static void count_call(void *calls, const motley_error *error) {
    *(int *)calls += !error;
}

/* Each task that was accepted runs, and is heard of, once. */
static motley_status submit_tasks(motley_runtime *runtime, motley_tensor *counter) {
    int accepted = 0, writes = 0, calls = 0;
    motley_status status = MOTLEY_OK;
    motley_task_options options =
        MOTLEY_INIT(motley_task_options, .callback = count_call, .callback_context = &calls);
    for (int i = 0; status == MOTLEY_OK && i <= READERS + 1; i++) {
        uint32_t mode = i % (READERS + 1) ? MOTLEY_READ : MOTLEY_READ_WRITE;
        motley_task_desc desc =
            MOTLEY_INIT(motley_task_desc, .tensor_count = 1, .tensors = &counter, .modes = &mode,
                        .function = mode == MOTLEY_READ ? look : count_up);
        status = motley_task_submit(runtime, &desc, &options, NULL, &test_error);
        accepted += status == MOTLEY_OK;
        writes += status == MOTLEY_OK && mode != MOTLEY_READ;
    }
    ASSERT_OK(motley_runtime_wait(runtime, &test_error));
    (void)motley_runtime_dispatch(runtime);
    ck_assert_int_eq(calls, accepted);
    ck_assert_int_eq(*(int32_t *)motley_tensor_view(counter)->data, writes);
    return status;
}

static motley_status try_tasks(void *runtime) {
    int32_t count = 0;
    motley_tensor *lent = NULL, *alias = NULL, *tracked = NULL;
    motley_view view = with_data(VIEW(MOTLEY_INT32, 1), &count);
    motley_status status = motley_tensor_create(runtime, &view, &tracked, &test_error);
    status = status ? status : motley_tensor_set_name(tracked, "counter", &test_error);
    status = status ? status : motley_tensor_track(tracked, &test_error);
    status = status ? status : motley_tensor_wrap(runtime, &view, NULL, NULL, &lent, &test_error);
    status = status ? status : motley_tensor_alias(lent, &view, &alias, &test_error);
    status = status ? status : submit_tasks(runtime, alias);
    status = status ? status : submit_tasks(runtime, tracked);
    motley_tensor_release(lent);
    motley_tensor_release(alias);
    motley_tensor_release(tracked);
    return status;
}

START_TEST(a_task_is_run_or_refused) {
    motley_runtime *runtime = test_runtime("threads=2", NULL);
    fail_each_in_turn(try_tasks, runtime);
    motley_runtime_destroy(runtime);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_runtime_starts_or_says_that_memory_ran_out);
    tcase_add_loop_test(tests, a_model_gives_its_answer_or_says_that_memory_ran_out, 0, 2);
    tcase_add_loop_test(tests, tiles_are_factored_or_it_is_said_that_memory_ran_out, 0, 2);
    tcase_add_test(tests, a_task_is_run_or_refused);
}
