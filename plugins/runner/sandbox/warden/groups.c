/* A program's control groups, below the daemon's own, so that its limits hold for them too. Version
 * 1 has a tree for each controller, and version 2 one for all. */
#include "warden.h"

#include <dirent.h>
#include <inttypes.h>

#define TREES "/sys/fs/cgroup"
#define PREFIX "motley-job-"
/* In version 2 a group has either processes or children with limits, so the daemon moves here. */
#define LEAF "motleyd"
#define ADVICE                                                                                     \
    "; start it as a service with Delegate=yes, or under `systemd-run --scope -p Delegate=yes`, "  \
    "with --user unless you are root"

enum { MEMORY, PIDS, CPU, CONTROLLERS };
enum { PERIOD_US = 100000, RUNC_THREADS = 64 };

static const char *const controllers[] = {"memory", "pids", "cpu"};

static bool is_unified;
static int parents[CONTROLLERS], groups[CONTROLLERS], made;
static char name[64];
static pid_t maker;

static bool lists(const char *list, size_t length, const char *wanted) {
    for (const char *word = list; word < list + length; word += strcspn(word, ",:") + 1)
        if (strcspn(word, ",:") == strlen(wanted) && strncmp(word, wanted, strlen(wanted)) == 0)
            return true;
    return !length && !*wanted;
}

/* In a container, the top of a tree may be the daemon's own group. */
static int open_own_group(const char *controller) {
    char line[PATH_MAX], path[PATH_MAX] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        const char *list = strchr(line, ':'), *own = list ? strchr(list + 1, ':') : NULL;
        if (own && lists(list + 1, (size_t)(own - list - 1), controller))
            (void)path_print(path, TREES "/%s%.*s", controller, (int)strcspn(own + 1, "\n"),
                             own + 1);
    }
    if (file)
        (void)fclose(file);
    char *last = strrchr(path, '/');
    if (is_unified && last && strcmp(last + 1, LEAF) == 0)
        *last = '\0';
    if (access(path, F_OK) != 0)
        (void)path_print(path, TREES "/%s", controller);
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        give_up("there are no control groups in %s", path);
    return folder;
}

static void enable_controllers(int parent) {
    static const char wanted[] = "+memory +pids +cpu";
    if (write_text(parent, "cgroup.subtree_control", wanted))
        return;
    const bool has_moved = errno == EBUSY &&
                           (mkdirat(parent, LEAF, 0755) == 0 || errno == EEXIST) &&
                           write_text(parent, LEAF "/cgroup.procs", "%d", getppid()) &&
                           write_text(parent, LEAF "/cgroup.procs", "0");
    if (has_moved && write_text(parent, "cgroup.subtree_control", wanted))
        return;
    const int cause = errno;
    if (has_moved && write_text(parent, "cgroup.procs", "%d", getppid()) &&
        write_text(parent, "cgroup.procs", "0"))
        (void)unlinkat(parent, LEAF, AT_REMOVEDIR);
    errno = cause;
    give_up("the daemon has no control group of its own with memory, pids and cpu" ADVICE);
}

/* A zombie, which may wait long to be reaped, has no program either. */
static bool has_ended(long process) {
    char path[PATH_MAX], target[1];
    return !path_print(path, "/proc/%ld/exe", process) && readlink(path, target, 1) < 0 &&
           errno == ENOENT;
}

/* Those of wardens that were killed. They are empty by now. */
static void sweep(int parent) {
    DIR *listing = fdopendir(dup(parent));
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            has_ended(strtol(entry->d_name + strlen(PREFIX), NULL, 10)))
            (void)unlinkat(parent, entry->d_name, AT_REMOVEDIR);
    if (listing)
        (void)closedir(listing);
}

static void set(int controller, const char *old_name, const char *new_name, int64_t value) {
    const char *file = is_unified ? new_name : old_name;
    if (!write_text(groups[controller], file, "%" PRId64, value))
        give_up("cannot set its limit %s", file);
}

static void set_limits(const json_t *plan) {
    static const int weights[] = {1, 100, 200, 400}; /* by priority */
    const int64_t memory = number_of(plan, "memory"), quota = number_of(plan, "cores") * PERIOD_US;
    const int weight = weights[number_of(plan, "priority") + 1];
    set(MEMORY, "memory.limit_in_bytes", "memory.max", memory);
    /* Where swap is not counted, the file is not there. */
    (void)write_text(groups[MEMORY], is_unified ? "memory.swap.max" : "memory.swappiness", "0");
    (void)write_text(groups[MEMORY], "memory.memsw.limit_in_bytes", "%" PRId64, memory);
    set(PIDS, "pids.max", "pids.max", number_of(plan, "processes") + RUNC_THREADS);
    set(CPU, "cpu.shares", "cpu.weight", is_unified ? weight : weight * 1024 / 100);
    /* Version 1 refuses a quota above its parent's, which then holds anyway. */
    if (quota &&
        !write_text(groups[CPU], is_unified ? "cpu.max" : "cpu.cfs_quota_us", "%" PRId64, quota) &&
        errno != EINVAL)
        give_up("cannot limit its cores");
}

void groups_create(const json_t *plan, bool is_probe) {
    is_unified = access(TREES "/cgroup.controllers", F_OK) == 0;
    maker = getpid();
    (void)snprintf(name, sizeof name, PREFIX "%d", maker);
    for (int i = 0; i < CONTROLLERS; i++) {
        if (is_unified && i) {
            groups[i] = groups[0];
            continue;
        }
        parents[i] = open_own_group(is_unified ? "" : controllers[i]);
        if (is_unified)
            enable_controllers(parents[i]);
        if (is_probe)
            sweep(parents[i]);
        (void)unlinkat(parents[i], name, AT_REMOVEDIR);
        if (mkdirat(parents[i], name, 0755) != 0)
            give_up("cannot make a control group for %s" ADVICE, controllers[i]);
        made++;
        groups[i] = openat(parents[i], name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (!is_probe)
        set_limits(plan);
}

void groups_join(void) {
    for (int i = 0; i < made; i++)
        if (!write_text(groups[i], "cgroup.procs", "0"))
            give_up("cannot join its control group");
}

void groups_tighten(const json_t *plan) {
    set(PIDS, "pids.max", "pids.max", number_of(plan, "processes") + 1); /* and tini */
}

/* The number after `key`, in a file of such lines. */
static int64_t read_count(int controller, const char *file_name, const char *key) {
    char text[1024] = "\n";
    const int file = openat(groups[controller], file_name, O_RDONLY | O_CLOEXEC);
    const bool is_read = file >= 0 && read(file, text + 1, sizeof text - 2) > 0;
    if (file >= 0)
        (void)close(file);
    const char *found = is_read ? strstr(text, key) : NULL;
    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

/* "oom_kill" counts kills for any want of memory, and "oom" only that of the group's own limit.
 * Version 1 lacks the second. */
void groups_check(void) {
    if (read_count(MEMORY, is_unified ? "memory.events" : "memory.oom_control", "\noom_kill ")) {
        const bool is_own = !is_unified || read_count(MEMORY, "memory.events", "\noom ");
        finish((warden_report){.ending = is_own ? ENDED_BY_MEMORY : ENDED_BY_SHORTAGE});
    }
    if (read_count(PIDS, "pids.events", "\nmax "))
        finish((warden_report){.ending = ENDED_BY_PROCESSES});
}

void groups_remove(void) {
    for (int i = 0; i < made && getpid() == maker; i++)
        (void)unlinkat(parents[i], name, AT_REMOVEDIR);
}
