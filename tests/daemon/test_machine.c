/* The node's memory, read from made-up copies of /sys and /proc. */
#include "lib/files/files.h"
#include "support/host_memory.h"
#include "tests/support/support.h"

static void put(const char *folder, const char *name, const char *text) {
    char path[PATH_MAX];
    ck_assert(!make_folder(scratch_path(folder)) && !path_print(path, "%s/%s", folder, name));
    (void)scratch_file(path, text, strlen(text));
}

START_TEST(the_tightest_limit_above_the_daemon_holds) {
    const int64_t present = usable_host_memory(scratch_path(""));
    put("proc/self", "cgroup", "0::/unit/motleyd\n");
    put("sys/fs/cgroup/unit/motleyd", "memory.max", "max\n");
    ck_assert_int_eq(usable_host_memory(scratch_path("")), present);
    put("sys/fs/cgroup/unit", "memory.max", "8192\n");
    ck_assert_int_eq(usable_host_memory(scratch_path("")), 8192);
    put("sys/fs/cgroup", "memory.max", "4096\n");
    ck_assert_int_eq(usable_host_memory(scratch_path("")), 4096);
}
END_TEST

START_TEST(a_first_version_cgroup_is_read_too) {
    const int64_t present = usable_host_memory(scratch_path("absent"));
    put("proc/self", "cgroup", "5:cpu:/\n4:memory:/box\n");
    put("sys/fs/cgroup/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    ck_assert_int_eq(usable_host_memory(scratch_path("")), present);
    put("sys/fs/cgroup/memory/box", "memory.limit_in_bytes", "8192\n");
    ck_assert_int_eq(usable_host_memory(scratch_path("")), 8192);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_tightest_limit_above_the_daemon_holds);
    tcase_add_test(tests, a_first_version_cgroup_is_read_too);
}
