/* Learned costs, and their file. The functions under test are hidden in the library, so this
 * program has its own copy of them, which works on a real runtime's book. */
#include "core/costs.h"
#include "tests/support/model.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REGION = 7, OTHER_REGION = 8 };
#define WORK 1e6
#define ASSERT_NEAR(got, want) ck_assert_double_eq_tol((got), (want), 1e-6 * (want))

static char warnings[2048];

static void keep_warning(void *context, int32_t level, const char *message) {
    (void)context;
    if (level == MOTLEY_LOG_WARNING)
        (void)snprintf(warnings, sizeof warnings, "%s", message);
}

/* Its costs are in the scratch file "costs", unless `override` says otherwise. */
static motley_runtime *start(const char *override) {
    char file[256];
    (void)snprintf(file, sizeof file, "costs_file=%s", scratch_path("costs"));
    const char *overrides[] = {"plugins.onednn.enabled=false", "threads=1", file, override};
    motley_runtime_options options =
        MOTLEY_INIT(motley_runtime_options, .settings = overrides,
                    .setting_count = override ? 4 : 3, .log = keep_warning);
    motley_runtime *runtime;
    warnings[0] = '\0';
    ASSERT_OK(motley_runtime_create(&options, &runtime, &test_error));
    return runtime;
}

static void record_against(motley_runtime *runtime, uint64_t region, double work, double estimate,
                           double seconds) {
    const device *cpu = runtime->reference;
    costs_record(runtime, costs_cell(runtime, region, cpu, 1, work), cpu, work, estimate, seconds);
}

static void record(motley_runtime *runtime, uint64_t region, double work, double seconds) {
    record_against(runtime, region, work, seconds, seconds);
}

/* -1 where nothing measured is behind the prediction. */
static double learned(motley_runtime *runtime, uint64_t region, double work) {
    uint32_t samples;
    const cost_cell *cell = costs_cell(runtime, region, runtime->reference, 1, work);
    double seconds = costs_predict(runtime, cell, runtime->reference, work, 1, &samples);
    return samples ? seconds : -1;
}

static void learn_in_new_runtime(const char *override, uint64_t region, double seconds) {
    motley_runtime *runtime = start(override);
    record(runtime, region, WORK, seconds);
    motley_runtime_destroy(runtime);
}

static double learned_by_new_runtime(const char *override, uint64_t region) {
    motley_runtime *runtime = start(override);
    double seconds = learned(runtime, region, WORK);
    motley_runtime_destroy(runtime);
    return seconds;
}

static const char *stored_text(void) {
    static char text[1 << 20];
    FILE *file = fopen(scratch_path("costs"), "r");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
    return text;
}

START_TEST(a_cold_run_or_an_outlier_spoils_nothing_and_a_lasting_change_is_followed) {
    motley_runtime *runtime = start(NULL);
    ck_assert(learned(runtime, REGION, WORK) < 0);
    record(runtime, REGION, WORK, 0.5);
    for (int run = 0; run < 20; run++) {
        record(runtime, REGION, WORK, run == 10 ? 3 : 0.01);
        ASSERT_NEAR(learned(runtime, REGION, WORK), 0.01);
    }
    record(runtime, REGION, WORK, NAN);
    for (int run = 0; run < 4; run++)
        record(runtime, REGION, WORK, 0.03);
    ASSERT_NEAR(learned(runtime, REGION, WORK), 0.03);
    ck_assert(learned(runtime, OTHER_REGION, WORK) < 0);
    motley_runtime_destroy(runtime);
}
END_TEST

START_TEST(noise_is_averaged_out) {
    motley_runtime *runtime = start(NULL);
    for (int run = 0; run < 100; run++) {
        record(runtime, REGION, WORK, run % 2 ? 0.0094 : 0.0106);
        if (run > 40)
            ck_assert_double_eq_tol(learned(runtime, REGION, WORK), 0.01, 0.0001);
    }
    motley_runtime_destroy(runtime);
}
END_TEST

static double affine_seconds(double work) {
    return 1e-3 + work * 1e-9;
}

START_TEST(other_sizes_follow_from_those_measured) {
    motley_runtime *runtime = start(NULL);
    record(runtime, REGION, WORK, affine_seconds(WORK));
    ASSERT_NEAR(learned(runtime, REGION, 3 * WORK), 3 * affine_seconds(WORK));
    record(runtime, REGION, 8 * WORK, affine_seconds(8 * WORK));
    const double sizes[] = {WORK / 100, 3 * WORK, 100 * WORK};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ASSERT_NEAR(learned(runtime, REGION, sizes[i]), affine_seconds(sizes[i]));
    motley_runtime_destroy(runtime);
}
END_TEST

START_TEST(the_correction_follows_long_regions_and_not_tiny_ones) {
    motley_runtime *runtime = start(NULL);
    for (int run = 0; run < 10; run++) {
        record_against(runtime, REGION, WORK, 0.01, 0.02);
        for (int tiny = 0; tiny < 50; tiny++)
            record_against(runtime, OTHER_REGION, 10, 3e-6, 90e-6);
    }
    motley_runtime_destroy(runtime);
    runtime = start(NULL);
    uint32_t samples;
    ck_assert_double_eq_tol(costs_predict(runtime, NULL, runtime->reference, WORK, 5, &samples), 10,
                            0.2);
    ck_assert_uint_eq(samples, 0);
    motley_runtime_destroy(runtime);
}
END_TEST

static void *record_often(void *runtime) {
    for (int run = 0; run < 2000; run++) {
        double work = WORK * (1 + run % 50);
        record(runtime, REGION, work, work * 1e-9);
        (void)learned(runtime, REGION, work * 77);
    }
    return NULL;
}

START_TEST(threads_may_learn_at_once) {
    motley_runtime *runtime = start(NULL);
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, record_often, runtime), 0);
    (void)record_often(runtime);
    ck_assert_int_eq(pthread_join(other, NULL), 0);
    ASSERT_NEAR(learned(runtime, REGION, 7 * WORK), 7e-3);
    motley_runtime_destroy(runtime);
}
END_TEST

static uint64_t softmax_signature(motley_runtime *runtime, motley_view input, const char *op,
                                  const char *attributes) {
    test_model model = model_begin(runtime);
    model_output(&model, model_node(&model, op, IDS(model_input(&model, input)), attributes));
    ASSERT_OK(model_start(&model, "cpu"));
    const motley_region_info *region = motley_plan_region(model.plan, 0);
    uint64_t signature = cost_signature(region->nodes, region->node_count, NULL);
    model_end(&model);
    return signature;
}

START_TEST(a_signature_tells_operators_attributes_types_and_fixed_sizes_apart) {
    motley_runtime *runtime = start(NULL);
    motley_view rows = VIEW(MOTLEY_FLOAT32, -1, 3);
    uint64_t plain = softmax_signature(runtime, rows, "Softmax", "axis=0");
    ck_assert(plain == softmax_signature(runtime, rows, "Softmax", "axis=0"));
    ck_assert(plain != softmax_signature(runtime, rows, "LogSoftmax", "axis=0"));
    ck_assert(plain != softmax_signature(runtime, rows, "Softmax", "axis=1"));
    ck_assert(plain !=
              softmax_signature(runtime, VIEW(MOTLEY_FLOAT64, -1, 3), "Softmax", "axis=0"));
    ck_assert(plain !=
              softmax_signature(runtime, VIEW(MOTLEY_FLOAT32, -1, 4), "Softmax", "axis=0"));
    motley_runtime_destroy(runtime);
}
END_TEST

START_TEST(costs_are_kept_for_the_same_device_whatever_the_locale) {
    (void)setlocale(LC_ALL, "de_DE.UTF-8"); /* where it is installed */
    learn_in_new_runtime(NULL, REGION, 0.0123456);
    ASSERT_NEAR(learned_by_new_runtime(NULL, REGION), 0.0123456);
    ck_assert_ptr_nonnull(strstr(stored_text(), " 1e6 123456e-7 1\n"));
    ck_assert(learned_by_new_runtime("plugins.cpu.isa=portable", REGION) < 0);
    ck_assert(learned_by_new_runtime("costs_file=", REGION) < 0);
    ck_assert_str_eq(warnings, "");
}
END_TEST

START_TEST(runtimes_that_overlap_keep_each_others_news) {
    learn_in_new_runtime(NULL, REGION, 0.5);
    motley_runtime *slow = start(NULL);
    learn_in_new_runtime(NULL, REGION, 0.25);
    record(slow, OTHER_REGION, WORK, 2);
    motley_runtime_destroy(slow);
    ASSERT_NEAR(learned_by_new_runtime(NULL, REGION), 0.25);
    ASSERT_NEAR(learned_by_new_runtime(NULL, OTHER_REGION), 2);
}
END_TEST

START_TEST(the_book_and_the_file_are_bounded_and_keep_the_newest) {
    motley_runtime *runtime = start(NULL);
    for (uint64_t region = 100; region < 40000; region++)
        record(runtime, region, WORK, 0.001);
    ck_assert_ptr_null(costs_cell(runtime, REGION, runtime->reference, 1, WORK));
    motley_runtime_destroy(runtime);
    learn_in_new_runtime(NULL, REGION, 0.5);
    ASSERT_NEAR(learned_by_new_runtime(NULL, REGION), 0.5);
    size_t lines = 0;
    for (const char *line = stored_text(); (line = strstr(line + 1, "\ncost "));)
        lines++;
    ck_assert_uint_eq(lines, 4096);
}
END_TEST

START_TEST(a_file_cut_anywhere_is_a_warning_and_is_mended) {
    learn_in_new_runtime(NULL, REGION, 0.125);
    char whole[512];
    size_t size = (size_t)snprintf(whole, sizeof whole, "%.500s", stored_text());
    for (size_t cut = strlen("motley-costs "); cut < size - 1; cut += 3) {
        scratch_file("costs", whole, cut);
        double seconds = learned_by_new_runtime(NULL, REGION);
        ck_assert_msg(strstr(warnings, "damaged"), "no warning at byte %zu", cut);
        ck_assert(seconds < 0 || fabs(seconds - 0.125) < 1e-9);
        (void)learned_by_new_runtime(NULL, REGION);
        ck_assert_str_eq(warnings, "");
    }
}
END_TEST

START_TEST(a_file_saved_by_an_editor_is_read_alike) {
    static const char *const line_ends[] = {"\r\n", "\r", " \t\n", "\n  \n"};
    learn_in_new_runtime(NULL, REGION, 0.25);
    char saved[1024] = "\xef\xbb\xbf";
    for (const char *line = stored_text(); *line; line = strchr(line, '\n') + 1)
        (void)snprintf(saved + strlen(saved), sizeof saved - strlen(saved), "%.*s%s",
                       (int)strcspn(line, "\n"), line, line_ends[_i]);
    (void)scratch_file("costs", saved, strlen(saved));
    learn_in_new_runtime(NULL, OTHER_REGION, 0.5);
    ck_assert_str_eq(warnings, "");
    ASSERT_NEAR(learned_by_new_runtime(NULL, REGION), 0.25);
}
END_TEST

START_TEST(a_newer_or_foreign_file_is_left_alone) {
    const char *const texts[] = {"motley-costs 2\nwho knows\n", "Dear diary\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        scratch_file("costs", texts[i], strlen(texts[i]));
        learn_in_new_runtime(NULL, REGION, 1);
        ck_assert_ptr_nonnull(strstr(warnings, i ? "not a file of learned costs" : "newer"));
        ck_assert_str_eq(stored_text(), texts[i]);
    }
    struct stat info;
    ck_assert(unlink(scratch_path("costs")) == 0 && mkfifo(scratch_path("costs"), 0600) == 0);
    learn_in_new_runtime(NULL, REGION, 1);
    ck_assert_ptr_nonnull(strstr(warnings, "not a regular file"));
    ck_assert(stat(scratch_path("costs"), &info) == 0 && S_ISFIFO(info.st_mode));
}
END_TEST

START_TEST(a_folder_that_cannot_be_made_is_no_error) {
    char file[256];
    (void)snprintf(file, sizeof file, "costs_file=%s/deep/costs", scratch_file("plain", "", 0));
    learn_in_new_runtime(file, REGION, 1);
    ck_assert_str_eq(warnings, "");
    ck_assert(learned_by_new_runtime(file, REGION) < 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_cold_run_or_an_outlier_spoils_nothing_and_a_lasting_change_is_followed);
    tcase_add_test(tests, noise_is_averaged_out);
    tcase_add_test(tests, other_sizes_follow_from_those_measured);
    tcase_add_test(tests, the_correction_follows_long_regions_and_not_tiny_ones);
    tcase_add_test(tests, threads_may_learn_at_once);
    tcase_add_test(tests, a_signature_tells_operators_attributes_types_and_fixed_sizes_apart);
    tcase_add_test(tests, costs_are_kept_for_the_same_device_whatever_the_locale);
    tcase_add_test(tests, runtimes_that_overlap_keep_each_others_news);
    tcase_add_test(tests, the_book_and_the_file_are_bounded_and_keep_the_newest);
    tcase_add_loop_test(tests, a_file_saved_by_an_editor_is_read_alike, 0, 4);
    tcase_add_test(tests, a_file_cut_anywhere_is_a_warning_and_is_mended);
    tcase_add_test(tests, a_newer_or_foreign_file_is_left_alone);
    tcase_add_test(tests, a_folder_that_cannot_be_made_is_no_error);
}
