/* What the fuzzers found, each with the verdict that it gets now. */
#include "targets.h"
#include "tests/support/support.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The file is in findings/TARGET. */
static const struct {
    const char *file;
    motley_status status;
    const char *cause;
} findings[] = {
    {"image/cut-short.jpg", MOTLEY_INVALID, "JPEG image is damaged"},
    {"model/unique-of-nothing.onnx", MOTLEY_OK, NULL},
#ifdef WITH_DAEMON
    {"http/coding-in-trailer", MOTLEY_OK, NULL},
    {"jobs/result-without-use", MOTLEY_INVALID, "takes a whole number"},
    {"records/asks-without-capacity", MOTLEY_INVALID, "snapshot"},
    {"records/negative-holdings", MOTLEY_INVALID, "snapshot"},
    {"inference/logging-cut-short", MOTLEY_INVALID, "400 {\"error\":\"the body is not valid JSON"},
    {"inference/trace-cut-short", MOTLEY_INVALID, "400 {\"error\":\"the body is not valid JSON"},
#endif
};

START_TEST(a_finding_gets_its_verdict) {
    static uint8_t bytes[1 << 16];
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/tests/fuzz/findings/%s", getenv("MOTLEY_SOURCE"),
                   findings[_i].file);
    FILE *file = fopen(path, "rbe");
    ck_assert_msg(file, "%s is missing", path);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    (void)fclose(file);
    const fuzz_target *target = fuzz_targets;
    while (strncmp(findings[_i].file, target->name, strlen(target->name)) != 0)
        target++;
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    fuzz_begin();
    assert_status(fuzz_run(target, bytes, size, &test_error), findings[_i].status,
                  findings[_i].cause, findings[_i].file, 0);
    fuzz_end();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_finding_gets_its_verdict, 0, COUNT_OF(findings));
}
