/* Settings, as a plugin reads them. */
#include "tests/support/support.h"

#include <locale.h>
#include <motley/plugin.h>
#include <sys/stat.h>

static const motley_host *host;
static char warnings[4096];

static motley_status keep_host(const motley_host *given, void **out_instance, motley_error *error) {
    (void)error;
    *out_instance = (void *)(host = given);
    return MOTLEY_OK;
}

static void keep_warning(void *context, int32_t level, const char *message) {
    (void)context;
    if (level == MOTLEY_LOG_WARNING)
        (void)snprintf(warnings, sizeof warnings, "%s", message);
}

#define SETTING(kind, key, ...)                                                                    \
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_##kind, .name = (key),                      \
                .default_value = __VA_ARGS__)

static motley_status start(const char *text, const char *override) {
    static const motley_setting settings[] = {
        SETTING(BOOL, "flag", "false"),  SETTING(INT, "count", "7"),
        SETTING(FLOAT, "ratio", "0.5"),  SETTING(SIZE, "size", "1KiB"),
        SETTING(DURATION, "wait", "1s"), SETTING(TEXT, "mode", "slow", .choices = "slow fast"),
        SETTING(TEXTS, "names", ""),     SETTING(PATHS, "paths", "")};
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = "probe/1", .table = settings);
    static const motley_plugin probe =
        MOTLEY_INIT(motley_plugin, .name = "p", .interfaces = &interface, .interface_count = 1,
                    .settings = settings, .setting_count = COUNT_OF(settings), .create = keep_host);
    const char *overrides[] = {"plugins.onednn.enabled=false", "plugins.cpu.enabled=false",
                               override};
    motley_runtime_options options = MOTLEY_INIT(
        motley_runtime_options, .config_file = scratch_file("site.conf", text, strlen(text)),
        .settings = overrides, .setting_count = override ? 3 : 2, .log = keep_warning,
        .plugins = &(const motley_plugin *){&probe}, .plugin_count = 1);
    motley_runtime *runtime;
    return motley_runtime_create(&options, &runtime, &test_error);
}

static void stop(void) {
    motley_runtime_destroy(host->runtime);
}

START_TEST(defaults_hold_without_a_value) {
    ASSERT_OK(start("", NULL));
    ck_assert_int_eq(host->setting_int(host, "count"), 7);
    ck_assert_int_eq(host->setting_int(host, "size"), 1024);
    ck_assert_double_eq(host->setting_float(host, "ratio"), 0.5);
    ck_assert_ptr_null(host->setting_text(host, "names", 0));
    stop();
}
END_TEST

START_TEST(every_type_reads_from_a_file_and_an_override_wins) {
    ASSERT_OK(
        start("plugins = { p = { flag = true; count = 5000000000L; ratio = 2; size = \"1.5 GiB\";\n"
              "wait = \"250ms\"; mode = \"slow\"; names = [\"a,b\", \"c\"];\n"
              "paths = [\"here\", \"/there\"]; }; };",
              "plugins.p.mode=fast"));
    ck_assert_int_eq(host->setting_int(host, "flag"), 1);
    ck_assert_int_eq(host->setting_int(host, "count"), 5000000000);
    ck_assert_double_eq(host->setting_float(host, "ratio"), 2);
    ck_assert_int_eq(host->setting_int(host, "size"), 1610612736);
    ck_assert_int_eq(host->setting_int(host, "wait"), 250000000);
    ck_assert_str_eq(host->setting_text(host, "mode", 0), "fast");
    ck_assert_str_eq(host->setting_text(host, "names", 0), "a,b");
    ck_assert_str_eq(host->setting_text(host, "paths", 0), scratch_path("here"));
    ck_assert_str_eq(host->setting_text(host, "paths", 1), "/there");
    stop();
}
END_TEST

static const char *const forms_of_three_threads[] = {
    "\xef\xbb\xbfthreads = 3;\n",
    "# Windows\r\nthreads = 3;\r\n",
    "# old Macintosh\rthreads = 3;\r",
    "threads = 3; # no newline",
    "\xc2\xa0threads\xc2\xa0= 3\xc2\xa0;",
    "plugin_dirs = [ \".\", /* more, */ ];\nthreads = 3;",
    "# 99999999999, \" and @include mean nothing here\nthreads: 3",
};

START_TEST(files_read_as_people_write_them) {
    ASSERT_OK(start(forms_of_three_threads[_i], NULL));
    ck_assert_uint_eq(motley_runtime_threads(host->runtime), 3);
    stop();
}
END_TEST

static const struct {
    const char *text, *override, *message;
} mistakes[] = {
    {"\npolicy = \"stael\";", NULL, "site.conf:2: unknown policy \"stael\"; found: "},
    {"\n\nthread = 2;", NULL, "site.conf:3: unknown setting \"thread\"; found: policy, market"},
    {"threads = \"2\";", NULL, "site.conf:1: threads takes a whole number, not \"2\""},
    {"threads = 2.5;", NULL, "site.conf:1: threads takes a whole number, not 2.5"},
    {"threads = -1;", NULL, "site.conf:1: threads takes 0 to 1024"},
    {"threads = 4294967298;", NULL, "site.conf:1: 4294967298 is too large"},
    {"threads = 0x100000002;", NULL, "site.conf:1: 0x100000002 is too large"},
    {"threads = 99999999999999999999L;", NULL, "is too large"},
    {"threads = 010;", NULL, "site.conf:1: 010: write a whole number without leading zeros"},
    {"plugins = {p = {ratio = .;};};", NULL, "site.conf:1: . is no number"},
    {"plugins = {p = {ratio = -.e5;};};", NULL, "site.conf:1: -.e5 is no number"},
    {"\npolicy = steal;", NULL, "site.conf:2: syntax error"},
    {"\nplugins.p.count = 1;", NULL, "site.conf:2: plugins.p.count: a name in a file has no dots"},
    {"policy = 'steal';", NULL, "site.conf:1: a text stands in straight double quotes"},
    {"policy = \u201csteal\u201d;", NULL, "site.conf:1: a text stands in straight double quotes"},
    {"threads = 1;\nthreads = 2;", NULL, "site.conf:2: duplicate setting"},
    {"\npolicy = \"steal;\n", NULL, "site.conf:2: this string never ends"},
    {"/* threads = 1;", NULL, "site.conf:1: this comment never ends"},
    {"plugin_dirs = [1];", NULL, "takes a list of paths, not this list"},
    {"plugin_dirs = [\"absent\"];", NULL, "absent: No such file"},
    {"devices = \"tpu\";", NULL, "site.conf:1: unknown device \"tpu\""},
    {"plugins = {p = {\ncuont = 1;};};", NULL, "site.conf:2: unknown setting \"plugins.p.cuont\""},
    {"plugins = {p = false;};", NULL, "unknown setting \"plugins.p\""},
    {"plugins = {p = {wait = 5;};};", NULL, "takes a duration such as \"250ms\", not 5"},
    {"plugins = {p = {ratio = .};};", NULL, ". is no number"},
    {"@include \"site.conf\"", NULL, "include itself"},
    {"\n@include \".\"", NULL, "site.conf:2: "},
    {"", "plugins.p.size=4 gigs", "takes a size such as \"4GiB\", not \"4 gigs\""},
    {"", "plugins.p.size=9999999999TiB", "takes a size"},
    {"", "plugins.p.mode=quick", "takes one of: slow fast, not \"quick\""},
    {"", "plugins.p.ratio=0,5", "takes a number"},
    {"", "plugins.p.flag=maybe", "takes true or false"},
    {"", "threads", "is not KEY=VALUE"},
    {"", "prefer=cpu", "switched off by plugins.cpu.enabled"},
};

START_TEST(mistakes_are_named_with_their_place) {
    ASSERT_FAILS(start(mistakes[_i].text, mistakes[_i].override), MOTLEY_USAGE,
                 mistakes[_i].message);
}
END_TEST

START_TEST(an_included_file_is_found_beside_its_includer_and_keeps_its_lines) {
    const char *part = "\xef\xbb\xbf# part\nplugins = {p = {paths = [\"x\",];};};\nthreads = 1;";
    ck_assert_int_eq(mkdir(scratch_path("sub"), 0700), 0);
    (void)scratch_file("sub/part.conf", part, strlen(part));
    ASSERT_OK(start("@include \"sub/part.conf\"\n", NULL));
    ck_assert_str_eq(host->setting_text(host, "paths", 0), scratch_path("sub/x"));
    stop();
    ASSERT_FAILS(start("threads = 2;\n@include \"sub/part.conf\"", NULL), MOTLEY_USAGE,
                 "part.conf:3: duplicate");
    ASSERT_FAILS(start("@include \"sub/part.conf\"\nwrong = 1;", NULL), MOTLEY_USAGE,
                 "site.conf:2: unknown");
    (void)scratch_file("sub/item.conf", "\"/b\"", strlen("\"/b\""));
    ASSERT_OK(start("plugins = {p = {paths = [\"/a\",\n@include \"sub/item.conf\"\n];};};", NULL));
    ck_assert_str_eq(host->setting_text(host, "paths", 0), "/a");
    ck_assert_str_eq(host->setting_text(host, "paths", 1), "/b");
    stop();
    (void)scratch_file("a\\\"b.conf", "threads = 1;", strlen("threads = 1;"));
    ASSERT_OK(start("@include \"a\\\\\\\"b.conf\"", NULL));
    stop();
}
END_TEST

START_TEST(a_key_of_an_absent_plugin_is_a_warning) {
    ASSERT_OK(start("plugins = { abacus = { memory_limit = \"20GiB\"; }; };", NULL));
    ck_assert_ptr_nonnull(strstr(warnings, "plugins.abacus.memory_limit is ignored"));
    stop();
}
END_TEST

START_TEST(the_callers_locale_survives) {
    locale_t own = newlocale(LC_ALL_MASK, "C.UTF-8", (locale_t)0);
    ck_assert_ptr_nonnull(own);
    (void)uselocale(own);
    ASSERT_OK(start("threads = 1;", NULL));
    ck_assert_ptr_eq(uselocale(LC_GLOBAL_LOCALE), own);
    freelocale(own);
    stop();
}
END_TEST

START_TEST(damaged_files_are_refused_or_read_but_never_crash) {
    static const char whole[] =
        "# c\nthreads = 2; /* d */ plugins = { p = { names = [\"a\\\"\", ];\n"
        "size = \"4GiB\"; ratio = 1e-3; }; };\n";
    uint64_t seed = 3;
    int refused = 0;
    for (int round = 0; round < 200; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        text[random_between(&seed, 0, sizeof whole - 2)] = "\0\"\\/*#@,{}[]9L\xff"[round % 15];
        motley_status status = start(text, NULL);
        ck_assert(status == MOTLEY_OK || strstr(test_error.message, "site.conf:"));
        refused += status != MOTLEY_OK;
        if (status == MOTLEY_OK)
            stop();
    }
    ck_assert_int_gt(refused, 100);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, defaults_hold_without_a_value);
    tcase_add_test(tests, every_type_reads_from_a_file_and_an_override_wins);
    tcase_add_loop_test(tests, files_read_as_people_write_them, 0,
                        COUNT_OF(forms_of_three_threads));
    tcase_add_loop_test(tests, mistakes_are_named_with_their_place, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, an_included_file_is_found_beside_its_includer_and_keeps_its_lines);
    tcase_add_test(tests, a_key_of_an_absent_plugin_is_a_warning);
    tcase_add_test(tests, the_callers_locale_survives);
    tcase_add_test(tests, damaged_files_are_refused_or_read_but_never_crash);
}
