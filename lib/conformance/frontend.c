/* What can be asked of a front end without knowing its operators or its format. */
#include "checks.h"
#include "rig.h"

#include <sys/mman.h>
#include <unistd.h>

enum { NOISE_BYTES = 512, NOISES = 8 };

static void check_unknown_operator(const motley_frontend *frontend, void *instance,
                                   const char *domain) {
    if (!frontend->has_domain(instance, domain))
        return;
    step("describing an unknown operator of \"%s\"", domain);
    motley_node node =
        MOTLEY_INIT(motley_node, .name = "", .domain = domain, .op = "FromTheFuture", .version = 1);
    motley_traits traits = MOTLEY_INIT(motley_traits, .flags = 0);
    motley_error error = MOTLEY_ERROR_INIT;
    motley_status status = frontend->describe(instance, &node, &traits, &error);
    require(RULE_UNKNOWN_OPERATORS, explained(status, &error, "describe") == MOTLEY_UNSUPPORTED,
            "`describe` returned %d, not MOTLEY_UNSUPPORTED", status);
}

/* A front end cannot list its domains, so the kit tries the likely ones. */
static void check_domains(const subject *tested, void *instance) {
    const motley_frontend *frontend = &tested->frontend;
    step("asking about domains");
    require(RULE_OWN_DOMAINS, !frontend->has_domain(instance, "example.nobodys.domain"),
            "it answers for \"example.nobodys.domain\"");
    char ours[CONFORMANCE_TEXT_SIZE];
    (void)snprintf(ours, sizeof ours, "motley.%s", tested->plugin.name);
    const char *likely[] = {tested->plugin.name, ours,         "ai.onnx", "ai.onnx.ml",
                            "com.microsoft",     "com.example"};
    for (size_t i = 0; i < COUNT_OF(likely); i++)
        check_unknown_operator(frontend, instance, likely[i]);
    excuse(RULE_UNKNOWN_OPERATORS, "the kit could not guess a domain of its");
}

static void require_refusal(motley_status status, const motley_error *error, const char *function) {
    require(RULE_BAD_FILES, explained(status, error, function) > MOTLEY_PENDING, "`%s` succeeded",
            function);
}

static void check_file(const motley_frontend *frontend, const rig *tested, const char *path) {
    if (frontend->recognise) {
        int32_t score = frontend->recognise(tested->instance, path);
        require(RULE_RECOGNISES, score >= 0 && score <= 100, "`recognise` returned %d", score);
    }
    if (frontend->load_graph) {
        motley_graph *graph;
        MUST(motley_graph_create(tested->runtime, path, &graph, &error));
        motley_load_options options = MOTLEY_INIT(motley_load_options, .override_count = 0);
        motley_error error = MOTLEY_ERROR_INIT;
        require_refusal(frontend->load_graph(tested->instance, path, &options, graph, &error),
                        &error, "load_graph");
        motley_graph_release(graph);
    }
    if (frontend->load_tensor) {
        motley_tensor *tensor = NULL;
        motley_error error = MOTLEY_ERROR_INIT;
        require_refusal(frontend->load_tensor(tested->instance, path, &tensor, &error), &error,
                        "load_tensor");
    }
}

/* The file is in memory, so a crash leaves none behind. */
static void check_noise(const motley_frontend *frontend, const rig *tested, uint64_t seed) {
    step("reading a file of noise");
    uint64_t noise[NOISE_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = splitmix_next(&seed);
    int file = memfd_create("noise", 0);
    if (file < 0 || write(file, noise, sizeof noise) != sizeof noise)
        give_up(MOTLEY_FAILED, "cannot make a file in memory");
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    check_file(frontend, tested, path);
    (void)close(file);
}

void check_frontend(void) {
    const subject *loaded = subject_load();
    rig tested = rig_start(NULL, RULE_STARTS);
    check_domains(loaded, tested.instance);
    step("reading a file that does not exist");
    check_file(&loaded->frontend, &tested, "/proc/self/no such file");
    for (uint64_t seed = 0; seed < NOISES; seed++)
        check_noise(&loaded->frontend, &tested, seed);
    excuse(RULE_RECOGNISES, "it has no `recognise`");
    excuse(RULE_BAD_FILES, "it reads no files");
    rig_end(&tested);
}
