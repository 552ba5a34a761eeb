/* One warden, as the daemon sees it: its start, its log, the limits on time and disk, and its end.
 */
#include "internal.h"
#include "lib/text/text.h"
#include "support/clock.h"
#include "support/quantity.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <sysexits.h>

enum { LOOK_MS = 20, MEASURE_MS = 200, NS_PER_MS = 1000000, LEAST_FILE_BYTES = 4096 };
enum { READS_AT_ONCE = 16 };

#define PROGRESS_MARK "motley:progress "

static void close_if_open(int *descriptor) {
    if (*descriptor >= 0)
        (void)close(*descriptor);
    *descriptor = -1;
}

box *box_new(const sandbox *owner) {
    box *self = calloc(1, sizeof *self);
    if (self) {
        self->owner = owner;
        self->control = self->log = self->channel = self->used.lock = -1;
    }
    return self;
}

/* Starting */

/* `given` has the warden's descriptors in order. Each first moves above all of their places. */
static int spawn_warden(box *self, const char *verb, int given[WARDEN_DESCRIPTORS]) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    int cause = 0, moved[WARDEN_DESCRIPTORS];
    (void)sigemptyset(&none);
    (void)sigfillset(&all);
    (void)posix_spawn_file_actions_init(&actions);
    (void)posix_spawnattr_init(&attributes);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                    POSIX_SPAWN_SETSIGDEF);
    for (int i = 0; i < WARDEN_DESCRIPTORS; i++) {
        moved[i] = fcntl(given[i], F_DUPFD_CLOEXEC, WARDEN_DESCRIPTORS);
        cause = cause          ? cause
                : moved[i] < 0 ? errno
                               : posix_spawn_file_actions_adddup2(&actions, moved[i], i);
    }
    char *arguments[] = {"motley-warden", (char *)verb, NULL};
    cause = cause ? cause
                  : posix_spawn(&self->warden, self->owner->warden, &actions, &attributes,
                                arguments, arguments + 2);
    for (int i = 0; i < WARDEN_DESCRIPTORS; i++)
        close_if_open(&moved[i]);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    return cause;
}

static motley_status start_warden(box *self, const char *verb, const json_t *plan,
                                  motley_error *error) {
    int log[2] = {-1, -1}, control[2] = {-1, -1}, channel[2] = {-1, -1};
    int file = memfd_create("plan", MFD_CLOEXEC);
    const bool is_ready = file >= 0 && json_dumpfd(plan, file, JSON_COMPACT) == 0 &&
                          pipe2(log, O_CLOEXEC) == 0 && fcntl(log[0], F_SETFL, O_NONBLOCK) == 0 &&
                          socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) == 0 &&
                          socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0;
    const int cause =
        is_ready ? spawn_warden(self, verb, (int[]){file, log[1], log[1], channel[1], control[1]})
                 : errno;
    self->log = log[0];
    self->control = control[0];
    self->channel = channel[0];
    for (int **end = (int *[]){&file, &log[1], &control[1], &channel[1], NULL}; *end; end++)
        close_if_open(*end);
    if (cause)
        self->warden = 0;
    return cause ? MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot start %s: %s", self->owner->warden,
                               strerror(cause))
                 : MOTLEY_OK;
}

motley_status box_spawn(box *self, json_t *plan, motley_error *error) {
    if (!json_object_get(plan, "runc"))
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory, or a path that is not UTF-8");
    MOTLEY_TRY(start_warden(self, "run", plan, error));
    (void)box_resume(self);
    return MOTLEY_OK;
}

/* The log */

static void end_line(box *self, motley_job *job) {
    char escaped[MAX_LOG_LINE * TEXT_ESCAPE_SIZE + 1];
    self->line[self->line_size] = '\0';
    self->line_size = 0;
    if (strncmp(self->line, PROGRESS_MARK, strlen(PROGRESS_MARK)) == 0 &&
        parse_real(self->line + strlen(PROGRESS_MARK), &self->progress))
        return;
    text_escape(self->line, true, escaped);
    job->log(job, escaped);
    if (*escaped)
        (void)snprintf(self->last_line, sizeof self->last_line, "%.*s",
                       (int)sizeof self->last_line - 1, escaped);
}

/* A bar that is drawn over and over keeps only its last state. Returns whether more may wait. */
static bool read_log(box *self, motley_job *job) {
    char bytes[MAX_LOG_LINE];
    for (int turn = 0; turn < READS_AT_ONCE; turn++) {
        const ssize_t size = self->log < 0 ? 0 : read(self->log, bytes, sizeof bytes);
        if (!size)
            close_if_open(&self->log);
        if (size <= 0)
            return false;
        for (const char *at = bytes; at < bytes + size; at++) {
            if (self->has_returned && *at != '\n' && *at != '\r')
                self->line_size = 0;
            self->has_returned = *at == '\r';
            if (*at == '\n' || self->line_size == MAX_LOG_LINE)
                end_line(self, job);
            if (*at != '\n' && *at != '\r')
                self->line[self->line_size++] = (char)(*at ? *at : ' ');
        }
    }
    return true;
}

/* With a last line that has no end. A program that still runs could write for ever, so its log is
 * read only once. */
static void drain_log(box *self, motley_job *job) {
    while (read_log(self, job) && job->checkpoint(job, self->progress, NULL) == MOTLEY_OK &&
           !self->warden) {
    }
    if (self->line_size)
        end_line(self, job);
}

/* Limits */

static int add_size(void *total, const tree_entry *entry) {
    const int64_t stored = entry->info.st_blocks * 512,
                  size = entry->info.st_size > stored ? entry->info.st_size : stored;
    *(int64_t *)total += size > LEAST_FILE_BYTES ? size : LEAST_FILE_BYTES;
    /* An overlay's own folder is closed to all; so may others be, unless the daemon is root. */
    return S_ISDIR(entry->info.st_mode) &&
                   faccessat(entry->folder, entry->name, R_OK | X_OK, 0) != 0
               ? SKIP_FOLDER
               : 0;
}

static motley_status fail_on_space(const box *self, motley_error *error) {
    char text[BYTES_TEXT_SIZE];
    return MOTLEY_FAIL(error, MOTLEY_LIMIT, "its files passed its limit on disk space, %s",
                       bytes_text((uint64_t)self->disk, text));
}

/* The pauses grow with the folders, so that measuring takes a twentieth of a core at most. */
static motley_status check_disk(box *self, motley_error *error) {
    const uint64_t start = steady_ns();
    char written[PATH_MAX];
    int64_t total = 0;
    int cause = path_print(written, "%s/written", self->home);
    cause = cause ? cause : walk_tree(written, add_size, &total);
    cause = cause || !*self->checkpoints ? cause : walk_tree(self->checkpoints, add_size, &total);
    self->next_measure_ns = start + (uint64_t)MEASURE_MS * NS_PER_MS + 20 * (steady_ns() - start);
    if (cause == ENAMETOOLONG)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "its folders are nested too deeply");
    return total > self->disk ? fail_on_space(self, error) : MOTLEY_OK;
}

static motley_status look(box *self, motley_job *job, motley_error *error) {
    const uint64_t now = steady_ns();
    MOTLEY_TRY(job->checkpoint(job, self->progress, error));
    if (now >= self->deadline_ns)
        return MOTLEY_FAIL(error, MOTLEY_TIMED_OUT, "it ran past its timeout, %g s",
                           (double)self->time_us / 1e6);
    return now >= self->next_measure_ns ? check_disk(self, error) : MOTLEY_OK;
}

/* Ending */

static void reap(box *self) {
    close_if_open(&self->control);
    while (self->warden && waitpid(self->warden, NULL, 0) < 0 && errno == EINTR) {
    }
    self->warden = 0;
}

static bool take_report(box *self, warden_report *out_report) {
    *out_report = (warden_report){0};
    /* A command that the warden never read shows as a reset, before what it sent. */
    ssize_t size;
    while ((size = recv(self->control, out_report, sizeof *out_report, 0)) < 0 &&
           (errno == EINTR || errno == ECONNRESET)) {
    }
    reap(self);
    return size == sizeof *out_report;
}

static motley_status explain_end(box *self, motley_job *job, motley_error *error) {
    warden_report report;
    char text[BYTES_TEXT_SIZE];
    const bool has_report = take_report(self, &report);
    drain_log(self, job);
    const char *colon = *self->last_line ? ": " : "";
    MOTLEY_TRY(job->checkpoint(job, self->progress, error));
    if (!has_report)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "its sandbox was killed");
    if (report.ending == ENDED_BY_MEMORY)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "it passed its limit on memory, %s",
                           bytes_text((uint64_t)self->memory, text));
    if (report.ending == ENDED_BY_SHORTAGE)
        return MOTLEY_FAIL(error, MOTLEY_FAILED,
                           "it was killed because its node ran out of memory");
    if (report.ending == ENDED_BY_PROCESSES)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT,
                           "it passed its limit on processes and threads, %lld",
                           (long long)self->processes);
    if (report.ending == ENDED_BY_SANDBOX)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it cannot be started: %s",
                           *report.problem ? report.problem : self->last_line);
    MOTLEY_TRY(report.ending == ENDED_BY_DISK ? fail_on_space(self, error)
                                              : check_disk(self, error));
    const char *signal =
        report.number > SIGNAL_STATUS ? sigabbrev_np(report.number - SIGNAL_STATUS) : NULL;
    if (signal)
        return MOTLEY_FAIL(error, MOTLEY_INVALID,
                           "it ended with status %d, that of the signal SIG%s%s%s", report.number,
                           signal, colon, self->last_line);
    return report.number
               ? MOTLEY_FAIL(error, report.number == EX_TEMPFAIL ? MOTLEY_FAILED : MOTLEY_INVALID,
                             "it ended with status %d%s%s", report.number, colon, self->last_line)
               : MOTLEY_OK;
}

static void command(const box *self, char letter) {
    (void)send(self->control, &letter, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Returns MOTLEY_PENDING once the socket is ready for `events`, and else how the program ended. */
static motley_status watch(box *self, motley_job *job, short events, motley_error *error) {
    for (;;) {
        struct pollfd watched[] = {{self->control, POLLIN, 0},
                                   {self->log, POLLIN, 0},
                                   {events ? self->channel : -1, events, 0}};
        (void)poll(watched, sizeof watched / sizeof *watched, LOOK_MS);
        if (watched[1].revents)
            (void)read_log(self, job);
        MOTLEY_TRY(look(self, job, error));
        if (watched[2].revents)
            return MOTLEY_PENDING;
        if (watched[0].revents)
            return explain_end(self, job, error);
    }
}

/* A program that is stopped from outside gets a moment in which to write a checkpoint. */
motley_status box_finish(box *self, motley_job *job, motley_error *error) {
    const motley_status status = watch(self, job, 0, error);
    const motley_host *host = self->owner->host;
    const uint64_t end_ns = steady_ns() + (uint64_t)host->setting_int(host, "grace");
    if (status == MOTLEY_CANCELLED && self->warden)
        command(self, WARDEN_TERMINATE);
    while (status == MOTLEY_CANCELLED && self->warden && steady_ns() < end_ns) {
        (void)read_log(self, job);
        if (poll(&(struct pollfd){self->control, POLLIN, 0}, 1, LOOK_MS) > 0)
            break;
    }
    reap(self);
    drain_log(self, job);
    return status;
}

motley_status box_probe(const sandbox *owner, motley_error *error) {
    box *self = box_new(owner);
    json_t *plan = json_pack("{s:I}", "user", (json_int_t)owner->user);
    motley_status status =
        self && plan ? start_warden(self, "probe", plan, error) : OUT_OF_MEMORY(error);
    warden_report report;
    if (status == MOTLEY_OK && (!take_report(self, &report) || report.ending != ENDED_BY_ITSELF))
        status = MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s",
                             *report.problem ? report.problem : "the warden was killed");
    json_decref(plan);
    box_close(self);
    return status;
}

void box_close(box *self) {
    if (!self)
        return;
    reap(self);
    close_if_open(&self->log);
    close_if_open(&self->channel);
    image_close(&self->used);
    free(self);
}

/* Calls */

bool box_resume(box *self) {
    const uint64_t now = steady_ns();
    if (self->is_paused)
        command(self, WARDEN_RESUME);
    self->is_paused = false;
    self->progress = 0;
    *self->last_line = '\0';
    self->deadline_ns = now + (uint64_t)self->time_us * 1000;
    self->next_measure_ns =
        self->next_measure_ns ? self->next_measure_ns : now + (uint64_t)MEASURE_MS * NS_PER_MS;
    struct pollfd watched[] = {{self->control, POLLIN, 0}, {self->channel, POLLIN, 0}};
    return poll(watched, sizeof watched / sizeof *watched, 0) == 0;
}

void box_pause(box *self) {
    if (!self->is_paused)
        command(self, WARDEN_PAUSE);
    self->is_paused = true;
}

/* With no `events`, the socket is closed, and only the program's end can say why. */
static motley_status await(box *self, motley_job *job, short events, motley_error *error) {
    const motley_status status = watch(self, job, events, error);
    if (status != MOTLEY_PENDING || events == POLLIN)
        drain_log(self, job);
    if (status == MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "it ended without an answer%s%s",
                           *self->last_line ? ": " : "", self->last_line);
    return status == MOTLEY_PENDING ? MOTLEY_OK : status;
}

motley_status box_send(box *self, motley_job *job, const void *bytes, size_t size,
                       motley_error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(self->channel, (const char *)bytes + done, size - done,
                                  MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0)
            MOTLEY_TRY(await(self, job, errno == EAGAIN ? POLLOUT : 0, error));
        done += sent < 0 ? 0 : (size_t)sent;
    }
    return MOTLEY_OK;
}

motley_status box_receive(box *self, motley_job *job, void *bytes, size_t *size,
                          motley_error *error) {
    for (short events = POLLIN;;) {
        MOTLEY_TRY(await(self, job, events, error));
        const ssize_t got = recv(self->channel, bytes, *size, MSG_DONTWAIT);
        if (got > 0) {
            *size = (size_t)got;
            return MOTLEY_OK;
        }
        events = got < 0 && errno == EAGAIN ? POLLIN : 0;
    }
}
