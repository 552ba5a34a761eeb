/* Starts a distributed job's ranks without ssh. The first rank's node runs MPICH's mpiexec with the
 * launcher "manual", which prints the arguments of a proxy for each host. Those are the job's
 * meeting: the pool carries them to the other nodes, and each starts its own proxy. */
#include "ranks.h"

#include "lib/text/file.h"

#include <errno.h>
#include <fcntl.h>
#include <motley/transport.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAUNCH_MARK "HYDRA_LAUNCH: "
#define PROXY_ID " --proxy-id "
#define PROXY "hydra_pmi_proxy"
#define SELF_ENDING "setpriv", "--pdeathsig", "KILL"

enum { TURN_MS = 20, PATIENCE_TURNS = 150, MAX_WORDS = 64, MAX_LINE = 4096, PIECE = 1 << 18 };

/* Finding the programs */

static bool find_in(const char *folder, int length, const char *name, char out_path[PATH_MAX]) {
    char path[PATH_MAX];
    return !path_print(path, "%.*s/%s", length, folder, name) && access(path, X_OK) == 0 &&
           realpath(path, out_path);
}

static bool find_beside(const char *program, const char *name, char out_path[PATH_MAX]) {
    return find_in(program, (int)(strrchr(program, '/') - program), name, out_path);
}

static bool find_on_path(const char *name, char out_path[PATH_MAX]) {
    for (const char *at = getenv("PATH"); at && *at; at += strspn(at, ":")) {
        const int length = (int)strcspn(at, ":");
        if (find_in(at, length, name, out_path))
            return true;
        at += length;
    }
    return false;
}

/* The command is installed beside the daemon; the second place is that of a build tree. */
void ranks_find_programs(struct node *self) {
    char own[PATH_MAX], other[PATH_MAX];
    const bool has_all = motley_runtime_interface(self->daemon->runtime, "mpi",
                                                  MOTLEY_TRANSPORT_INTERFACE, &(void *){NULL}) &&
                         realpath("/proc/self/exe", own) &&
                         (find_beside(own, "motley", self->command) ||
                          find_beside(own, "../../cli/motley", self->command)) &&
                         find_on_path("setpriv", other) &&
                         find_on_path("mpiexec.hydra", self->mpiexec) &&
                         find_beside(self->mpiexec, PROXY, other);
    if (!has_all)
        *self->mpiexec = '\0';
}

/* Processes. Each has a group of its own, and ends with the daemon. */

typedef struct launch {
    attempt *tried;
    const char *folder;
    int output[2]; /* of them all */
    pid_t mpiexec, proxy;
    char line[MAX_LINE], last_line[256];
    size_t line_size;
} launch;

static motley_status spawn(const launch *doing, const char *const *words, pid_t *out_pid,
                           motley_error *error) {
    char script[PATH_MAX + 32];
    (void)snprintf(script, sizeof script, "MOTLEY_RANK=%s/" RANK_SCRIPT, doing->folder);
    size_t count = 0;
    while (environ[count])
        count++;
    char **environment = calloc(count + 2, sizeof *environment), **next = environment;
    if (!environment)
        return OUT_OF_MEMORY(error);
    *next++ = script;
    /* A daemon that is itself a rank must not pass for one of these. */
    for (char **each = environ; *each; each++)
        if (strncmp(*each, "PMI_", strlen("PMI_")) != 0 &&
            strncmp(*each, "HYDRA_", strlen("HYDRA_")) != 0)
            *next++ = *each;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    (void)sigemptyset(&none), (void)sigfillset(&all);
    (void)posix_spawn_file_actions_init(&files), (void)posix_spawnattr_init(&attributes);
    (void)posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    (void)posix_spawn_file_actions_adddup2(&files, doing->output[1], STDOUT_FILENO);
    (void)posix_spawn_file_actions_adddup2(&files, doing->output[1], STDERR_FILENO);
    (void)posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                    POSIX_SPAWN_SETPGROUP);
    const int cause =
        posix_spawnp(out_pid, *words, &files, &attributes, (char *const *)words, environment);
    (void)posix_spawn_file_actions_destroy(&files), (void)posix_spawnattr_destroy(&attributes);
    free((void *)environment);
    return cause ? MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot start MPI: %s", strerror(cause))
                 : MOTLEY_OK;
}

/* The hosts only have to differ, as nobody connects to them by these names. */
static motley_status start_mpiexec(launch *doing, motley_error *error) {
    const struct node *own = doing->tried->daemon->node;
    char count[24], hosts[MAX_RANKS * 12];
    int used = 0;
    for (int rank = 0; rank < doing->tried->stored.spec.ranks; rank++)
        used += snprintf(hosts + used, sizeof hosts - (size_t)used, "%s127.0.0.%d", rank ? "," : "",
                         rank + 1);
    (void)snprintf(count, sizeof count, "%d", (int)doing->tried->stored.spec.ranks);
    const char *const words[] = {
        SELF_ENDING,  own->mpiexec, "-launcher", "manual",
        "-localhost", own->host,    "-hosts",    hosts,
        "-n",         count,        "-genvnone", "-wdir",
        "/",          "/bin/sh",    "-c",        "exec /bin/sh \"$MOTLEY_RANK\"",
        NULL};
    return spawn(doing, words, &doing->mpiexec, error);
}

static motley_status start_proxy(launch *doing, const char *meeting, motley_error *error) {
    char proxy[PATH_MAX], arguments[MAX_LINE + 32], *rest;
    const char *words[MAX_WORDS] = {SELF_ENDING, proxy};
    if (!find_beside(doing->tried->daemon->node->mpiexec, PROXY, proxy))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, PROXY " is gone");
    (void)snprintf(arguments, sizeof arguments, "%s" PROXY_ID "%d", meeting,
                   doing->tried->terms.rank);
    size_t count = 4;
    for (char *word = strtok_r(arguments, " ", &rest); word && count < MAX_WORDS - 1;
         word = strtok_r(NULL, " ", &rest))
        words[count++] = word;
    return spawn(doing, words, &doing->proxy, error);
}

static void end_process(pid_t pid) {
    if (pid && kill(-pid, SIGKILL) == 0)
        (void)waitpid(pid, NULL, 0);
}

/* What they print */

static void take_line(launch *doing, char *line) {
    attempt *tried = doing->tried;
    char *arguments = strstr(line, " --"), *id = strstr(line, PROXY_ID), *of = line;
    if (strncmp(line, LAUNCH_MARK, strlen(LAUNCH_MARK)) == 0 && id && arguments < id) {
        *id = '\0';
        attempt_set_meeting(tried, arguments + 1);
    }
    if (strncmp(line, "HYDRA_", strlen("HYDRA_")) == 0 || !line[strspn(line, " =")])
        return;
    line += strncmp(line, "motley: ", strlen("motley: ")) == 0 ? strlen("motley: ") : 0;
    attempt_log(tried, "%s", line);
    (void)snprintf(doing->last_line, sizeof doing->last_line, "%s", line);
    const double epoch =
        strncmp(line, "epoch ", strlen("epoch ")) == 0 ? strtod(line + strlen("epoch "), &of) : 0;
    if (epoch > 0 && strncmp(of, " of ", strlen(" of ")) == 0)
        (void)tried->job.checkpoint(&tried->job, epoch / strtod(of + strlen(" of "), NULL), NULL);
}

/* False if nothing came in a turn. */
static bool read_output(launch *doing, int wait_ms) {
    char piece[MAX_LINE];
    const ssize_t size = poll(&(struct pollfd){doing->output[0], POLLIN, 0}, 1, wait_ms) > 0
                             ? read(doing->output[0], piece, sizeof piece)
                             : 0;
    for (ssize_t i = 0; i < size; i++) {
        if (piece[i] != '\n' && doing->line_size < sizeof doing->line - 1)
            doing->line[doing->line_size++] = piece[i];
        if (piece[i] != '\n')
            continue;
        doing->line[doing->line_size] = '\0';
        doing->line_size = 0;
        take_line(doing, doing->line);
    }
    return size > 0;
}

static motley_status run_processes(launch *doing, int *out_exit, motley_error *error) {
    attempt *tried = doing->tried;
    pid_t *awaited = tried->terms.rank ? &doing->proxy : &doing->mpiexec;
    if (!tried->terms.rank)
        MOTLEY_TRY(start_mpiexec(doing, error));
    MOTLEY_TRY(tried->job.checkpoint(&tried->job, 0, error));
    while (!*awaited || waitpid(*awaited, out_exit, WNOHANG) == 0) {
        (void)read_output(doing, TURN_MS);
        MOTLEY_TRY(attempt_check_stop(tried, error));
        if (!doing->proxy && attempt_get_meeting(tried))
            MOTLEY_TRY(start_proxy(doing, attempt_get_meeting(tried), error));
    }
    *awaited = 0;
    while (read_output(doing, 0))
        continue;
    return MOTLEY_OK;
}

/* Results */

static motley_status copy_output(attempt *tried, const char *name, const char *path, char *piece,
                                 motley_error *error) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    motley_status status = MOTLEY_OK;
    for (ssize_t size = 1; size && status == MOTLEY_OK;)
        status = file < 0 || (size = read(file, piece, PIECE)) < 0
                     ? attempt_fail_on_disk(errno, "cannot read an output", error)
                     : tried->job.write_bytes(&tried->job, name, piece, (uint64_t)size, error);
    if (file >= 0)
        (void)close(file);
    return status;
}

/* Under the names that they have when one node makes them. */
static motley_status gather_outputs(const launch *doing, const json_t *report,
                                    motley_error *error) {
    attempt *tried = doing->tried;
    const json_t *outputs = json_object_get(report, "outputs");
    char path[PATH_MAX], *piece = malloc(PIECE);
    motley_status status = piece ? MOTLEY_OK : OUT_OF_MEMORY(error);
    (void)path_print(path, "%s/" RANK_OUTPUTS, doing->folder);
    if (status == MOTLEY_OK && !outputs)
        status = tried->job.write_folder(&tried->job, path, error);
    for (size_t i = 0; status == MOTLEY_OK && i < json_array_size(outputs); i++) {
        const char *name = "", *file = "";
        (void)json_unpack(json_array_get(outputs, i), "{s:s,s:s}", "name", &name, "file", &file);
        (void)path_print(path, "%s/%s", doing->folder, file);
        status = copy_output(tried, name, path, piece, error);
    }
    (void)path_print(path, "%s/" RANK_REPORT, doing->folder);
    if (status == MOTLEY_OK)
        status = copy_output(tried, RANK_REPORT, path, piece, error);
    free(piece);
    return status;
}

/* By the command's exit status. A rank that was killed leaves no report, and is worth a retry. */
static motley_status take_result(const launch *doing, int exit, motley_error *error) {
    static const motley_status statuses[] = {MOTLEY_FAILED,  MOTLEY_FAILED,      MOTLEY_INVALID,
                                             MOTLEY_INVALID, MOTLEY_UNSUPPORTED, MOTLEY_LIMIT};
    char path[PATH_MAX];
    json_t *report = NULL;
    if (!path_print(path, "%s/" RANK_REPORT, doing->folder))
        (void)text_read_json(path, JSON_ALLOW_NUL, &report, &(motley_error)MOTLEY_ERROR_INIT);
    const char *cause = json_string_value(json_object_get(report, "error"));
    const motley_status told =
        cause && WIFEXITED(exit) && (size_t)WEXITSTATUS(exit) < COUNT_OF(statuses)
            ? statuses[WEXITSTATUS(exit)]
            : MOTLEY_FAILED;
    const motley_status status =
        report && !cause && !exit
            ? gather_outputs(doing, report, error)
            : MOTLEY_FAIL(error, told, "%s",
                          cause ? cause : "one of its ranks died; its log has more");
    json_decref(report);
    return status;
}

/* The first rank knows best why the job failed, so another waits a little for it to say so. */
static motley_status take_proxy_exit(const launch *doing, int exit, motley_error *error) {
    for (int turn = 0; exit && turn < PATIENCE_TURNS; turn++) {
        MOTLEY_TRY(attempt_check_stop(doing->tried, error));
        (void)usleep(TURN_MS * 1000);
    }
    return exit ? MOTLEY_FAIL(error, MOTLEY_FAILED, "MPI failed: %s", doing->last_line) : MOTLEY_OK;
}

motley_status ranks_run(attempt *tried, motley_error *error) {
    launch doing = {.tried = tried};
    int exit = 0;
    MOTLEY_TRY(ranks_check(&tried->stored.spec, error));
    MOTLEY_TRY(tried->job.folder(&tried->job, MOTLEY_FOLDER_SCRATCH, &doing.folder, error));
    MOTLEY_TRY(rank_lay_out(tried, doing.folder, error));
    if (pipe2(doing.output, O_CLOEXEC) != 0)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot make a pipe: %s", strerror(errno));
    const motley_status status = run_processes(&doing, &exit, error);
    end_process(doing.proxy);
    end_process(doing.mpiexec);
    (void)close(doing.output[0]);
    (void)close(doing.output[1]);
    return status ? status
                  : (tried->terms.rank ? take_proxy_exit : take_result)(&doing, exit, error);
}
