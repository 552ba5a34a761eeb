#include "child.h"

#include "support/clock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_NS = 1000000, ALIGNMENT = 64 };

/* Set in the child only. */
static struct {
    findings *found;
    const conformance_options *options;
    pthread_mutex_t lock;
} child = {.lock = PTHREAD_MUTEX_INITIALIZER};

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        (void)vsnprintf(text, sizeof(text), format, arguments);                                    \
        va_end(arguments);                                                                         \
    } while (0)

/* The first breach of a rule is the one that is kept. */
static void record(findings *found, rule tested, bool holds, const char *reason) {
    conformance_rule *entry = &found->report.rules[tested];
    if (entry->status == CONFORMANCE_FAILED)
        return;
    entry->status = holds ? CONFORMANCE_PASSED : CONFORMANCE_FAILED;
    entry->reason[0] = '\0';
    if (!holds)
        (void)snprintf(entry->reason, sizeof entry->reason, "%.250s: %.500s", found->step, reason);
}

/* In the child */

findings *child_findings(void) {
    return child.found;
}

const conformance_options *child_options(void) {
    return child.options;
}

void step(const char *format, ...) {
    (void)pthread_mutex_lock(&child.lock);
    FORMAT_INTO(child.found->step, format);
    child.found->steps++;
    (void)pthread_mutex_unlock(&child.lock);
}

bool require(rule tested, bool holds, const char *format, ...) {
    char reason[CONFORMANCE_TEXT_SIZE];
    reason[0] = '\0';
    if (!holds)
        FORMAT_INTO(reason, format);
    (void)pthread_mutex_lock(&child.lock);
    record(child.found, tested, holds, reason);
    (void)pthread_mutex_unlock(&child.lock);
    return holds;
}

void excuse(rule untested, const char *format, ...) {
    conformance_rule *entry = &child.found->report.rules[untested];
    (void)pthread_mutex_lock(&child.lock);
    if (entry->status == CONFORMANCE_SKIPPED)
        FORMAT_INTO(entry->reason, format);
    (void)pthread_mutex_unlock(&child.lock);
}

bool is_broken(rule tested) {
    (void)pthread_mutex_lock(&child.lock);
    bool broken = child.found->report.rules[tested].status == CONFORMANCE_FAILED;
    (void)pthread_mutex_unlock(&child.lock);
    return broken;
}

/* The lock stays taken, so that no thread is cut off in the middle of a finding. */
static _Noreturn void end_child(ending how) {
    (void)pthread_mutex_lock(&child.lock);
    child.found->ending = how;
    (void)fflush(stdout);
    _exit(0);
}

void stop(void) {
    end_child(STOPPED);
}

void give_up(motley_status status, const char *format, ...) {
    FORMAT_INTO(child.found->trouble.message, format);
    child.found->trouble.status = status;
    end_child(GAVE_UP);
}

void *take(size_t count, size_t size) {
    size_t bytes;
    void *memory;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        posix_memalign(&memory, ALIGNMENT, bytes ? bytes : 1) != 0)
        give_up(MOTLEY_NO_MEMORY, "out of memory");
    return memset(memory, 0, bytes);
}

uint64_t patience_ns(void) {
    return child.options->timeout_seconds * UINT64_C(500000000);
}

static void on_exit_called(void) {
    end_child(EXITED);
}

static _Noreturn void be_child(void (*check)(void)) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        (void)signal(faults[i], SIG_DFL); /* a sanitizer's handler would hide which it was */
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)dup2(STDERR_FILENO, STDOUT_FILENO); /* what a plugin prints must not spoil the report */
    (void)atexit(on_exit_called);
    check();
    end_child(FINISHED);
}

/* In the parent */

/* Returns false if the child had to be killed. */
static bool await_child(pid_t id, findings *found, uint32_t timeout_seconds, int *out_status) {
    unsigned steps = found->steps;
    double step_began = steady_seconds();
    while (waitpid(id, out_status, WNOHANG) == 0) {
        if (steps != found->steps) {
            steps = found->steps;
            step_began = steady_seconds();
        } else if (steady_seconds() - step_began > timeout_seconds) {
            (void)kill(id, SIGKILL);
            (void)waitpid(id, out_status, 0);
            return false;
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    return true;
}

static void judge_ending(findings *found, bool in_time, int status, uint32_t timeout_seconds) {
    char reason[128];
    (void)snprintf(reason, sizeof reason, "no end after %u s", timeout_seconds);
    record(found, RULE_NO_HANG, in_time, reason);
    record(found, RULE_NO_EXIT, found->ending != EXITED, "it called exit");
    if (WIFSIGNALED(status))
        (void)snprintf(reason, sizeof reason, "%s", strsignal(WTERMSIG(status)));
    else
        (void)snprintf(reason, sizeof reason, "the process ended abruptly, with status %d",
                       WEXITSTATUS(status));
    record(found, RULE_NO_CRASH, !in_time || (found->ending != CUT_OFF && status == 0), reason);
}

motley_status child_run(void (*check)(void), const conformance_options *options, findings *found,
                        motley_error *error) {
    found->ending = CUT_OFF;
    (void)fflush(NULL);
    pid_t id = fork();
    if (id < 0)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot start a process: %s", strerror(errno));
    if (id == 0) {
        child.found = found;
        child.options = options;
        be_child(check);
    }
    int status = 0;
    bool in_time = await_child(id, found, options->timeout_seconds, &status);
    if (found->ending == GAVE_UP)
        return MOTLEY_FAIL(error, found->trouble.status, "%.1000s", found->trouble.message);
    judge_ending(found, in_time, status, options->timeout_seconds);
    return MOTLEY_OK;
}
