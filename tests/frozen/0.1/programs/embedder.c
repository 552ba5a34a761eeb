/* Embeds Motley, and prints what each part of the API gives it. Its argument is a model of
 * y = a - b. */
#include <motley/kernels.h>
#include <motley/linalg.h>
#include <motley/motley.h>
#include <poll.h>
#include <stdlib.h>

static motley_error error = MOTLEY_ERROR_INIT;
static motley_runtime *runtime;

static void must(motley_status status) {
    if (status != MOTLEY_OK) {
        (void)fprintf(stderr, "status %d: %s\n", status, error.message);
        _Exit(EXIT_FAILURE);
    }
}

static motley_tensor *floats(int64_t rows, int64_t columns, const float *numbers) {
    const motley_view view =
        MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32, .rank = 1 + !!columns,
                    .dims = {rows, columns}, .data = (void *)numbers);
    motley_tensor *tensor = NULL;
    must(motley_tensor_create(runtime, &view, &tensor, &error));
    return tensor;
}

/* It releases the tensor. */
static void print(const char *label, motley_tensor *tensor) {
    const motley_view *view = motley_tensor_view(tensor);
    printf("%s:", label);
    for (int64_t i = 0; i < motley_view_count(view); i++)
        printf(" %g", ((const float *)view->data)[i]);
    printf("\n");
    motley_tensor_release(tensor);
}

static void start(void) {
    static const motley_setting own[] = {
        MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_TEXT, .name = "own.greeting",
                    .default_value = "hello", .help = "what to say"),
        MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_SIZE, .name = "own.room",
                    .default_value = "1KiB", .help = "how much to keep")};
    const char *settings[] = {"policy=steal", "own.room=3KiB"};
    const motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .setting_count = 2, .settings = settings,
                    .own_setting_count = 2, .own_settings = own);
    must(motley_runtime_create(&options, &runtime, &error));
    printf("policy: %s\n", motley_runtime_policy(runtime));
    const motley_setting_info *setting;
    for (uint32_t i = 0; (setting = motley_runtime_setting(runtime, i)); i++)
        if (strcmp(setting->key, "own.room") == 0)
            printf("setting: %lld\n", (long long)setting->integer);
}

/* It releases the graph. */
static motley_session *open_session(motley_graph *graph) {
    const motley_plan_options where = MOTLEY_INIT(motley_plan_options, .devices = "cpu");
    const motley_session_options how = MOTLEY_INIT(motley_session_options, .threads = 1);
    motley_plan *plan = NULL;
    motley_session *session = NULL;
    must(motley_plan_create(graph, &where, &plan, &error));
    must(motley_session_create(plan, &how, &session, &error));
    motley_plan_release(plan);
    motley_graph_release(graph);
    return session;
}

static void run_model(const char *path) {
    const motley_load_options copying = MOTLEY_INIT(motley_load_options, .flags = MOTLEY_LOAD_COPY);
    motley_graph *graph = NULL;
    must(motley_graph_load(runtime, path, &copying, &graph, &error));
    const motley_graph_info *info = motley_graph_describe(graph);
    const motley_value *last = info->inputs[info->input_count - 1];
    printf("graph: %s %s%s\n", info->nodes[0]->op, last->name,
           motley_shape_text(last->view, last->dim_names, (char[MOTLEY_SHAPE_TEXT_SIZE]){0}));
    motley_session *session = open_session(graph);
    motley_tensor *inputs[] = {floats(2, 0, (float[]){5, 7}), floats(2, 0, (float[]){1, 9})};
    motley_tensor *output = NULL;
    printf("refusal: %d\n", motley_session_run(session, inputs, 1, &output, 1, &error));
    must(motley_session_run(session, inputs, 2, &output, 1, &error));
    print("model", output);
    motley_region_report report = MOTLEY_INIT(motley_region_report, .samples = 0);
    must(motley_session_report(session, 0, &report, &error));
    printf("device: %s\n", report.device->name);
    motley_tensor_release(inputs[0]);
    motley_tensor_release(inputs[1]);
    motley_session_release(session);
}

static void double_items(void *numbers, int64_t begin, int64_t end, uint32_t slot) {
    (void)slot;
    for (int64_t i = begin; i < end; i++)
        ((float *)numbers)[i] *= 2;
}

static motley_status double_all(void *context, motley_team *team, const motley_view *const *views,
                                motley_error *failure) {
    (void)context;
    motley_parallel_for(team, motley_view_count(views[0]), 1, double_items, views[0]->data);
    return motley_checkpoint(team, failure);
}

static void count_end(void *count, const motley_error *failure) {
    must(failure ? failure->status : MOTLEY_OK);
    ++*(int *)count;
}

static void run_tasks(void) {
    motley_tensor *tensor = floats(3, 0, (float[]){1, 2, 3});
    int ended = 0;
    const motley_task_desc task =
        MOTLEY_INIT(motley_task_desc, .function = double_all, .tensor_count = 1, .tensors = &tensor,
                    .modes = (const uint32_t[]){MOTLEY_READ_WRITE});
    const motley_task_options options =
        MOTLEY_INIT(motley_task_options, .callback = count_end, .callback_context = &ended,
                    .priority = MOTLEY_PRIORITY_HIGH);
    for (int i = 0; i < 3; i++)
        must(motley_task_submit(runtime, &task, &options, NULL, &error));
    struct pollfd watched = {.fd = motley_runtime_fd(runtime), .events = POLLIN};
    while (ended < 3 && poll(&watched, 1, -1) > 0)
        motley_runtime_dispatch(runtime);
    print("tasks", tensor);
}

static void factorise(void) {
    void *instance = NULL;
    const motley_linalg *linalg =
        motley_runtime_interface(runtime, "linalg", MOTLEY_LINALG_INTERFACE, &instance);
    const motley_linalg_problem problem =
        MOTLEY_INIT(motley_linalg_problem, .routine = MOTLEY_LINALG_CHOLESKY,
                    .dtype = MOTLEY_FLOAT32, .rows = 2, .tile = 2);
    motley_graph *graph = NULL;
    must(linalg->make_graph(instance, &problem, &graph, &error));
    motley_session *session = open_session(graph);
    motley_tensor *tile = floats(2, 2, (float[]){4, 0, 6, 25});
    motley_task *task = NULL;
    must(motley_session_submit(session, &tile, 1, &tile, 1, NULL, &task, &error));
    must(motley_task_wait(task, &error));
    print("cholesky", tile);
    motley_task_release(task);
    motley_session_release(session);
}

static motley_status add_up(void *total, motley_turn *turn, motley_error *failure) {
    (void)failure;
    for (uint32_t i = 0; i < turn->count; i++)
        *(uint64_t *)total += turn->messages[i]->tag * turn->messages[i]->size;
    return MOTLEY_OK;
}

static void send_messages(void) {
    uint64_t total = 0;
    motley_kernels *kernels = NULL;
    motley_address address = 0;
    const motley_kernel_desc kernel =
        MOTLEY_INIT(motley_kernel_desc, .flags = MOTLEY_KERNEL_ACTIVATE_ON_LAUNCH, .id = "adder",
                    .receive = add_up, .context = &total);
    const motley_message messages[] = {
        MOTLEY_INIT(motley_message, .size = 3, .data = "one", .tag = 10),
        MOTLEY_INIT(motley_message, .size = 5, .data = "seven", .tag = 100)};
    motley_receipt receipt = MOTLEY_INIT(motley_receipt, .queued = 0);
    must(motley_kernels_create(runtime, NULL, &kernels, &error));
    must(motley_kernel_create(kernels, &kernel, &address, &error));
    must(motley_kernel_launch(kernels, address, &error));
    must(motley_kernel_send(kernels, address, messages, 2, 0, &receipt, &error));
    motley_kernels_destroy(kernels);
    printf("kernel: %u %llu\n", receipt.queued, (unsigned long long)total);
}

int main(int count, char **arguments) {
    if (count != 2)
        return EXIT_FAILURE;
    start();
    run_model(arguments[1]);
    run_tasks();
    factorise();
    send_messages();
    motley_runtime_destroy(runtime);
    return EXIT_SUCCESS;
}
