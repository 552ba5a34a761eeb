/* Between the sandbox plugin and `motley-warden run|probe`, which are of one build.
 *
 * The warden's standard input is a file with the plan, a JSON object:
 *
 *   runc, user                         who runs it, and as which user of the host
 *   command, environment, directory
 *   binds: [{source, target, writable}]
 *   image: {root, layers}              without it, the program sees the host's /usr
 *   memory, processes, file_size, cores, priority, network, channel
 *
 * The program's log goes to its output, and with `channel` the program gets descriptor 3. The
 * warden takes letters on the control socket, and answers with one report. If that socket closes,
 * as it does when the daemon is killed, the program ends at once. */
#ifndef PLUGINS_RUNNER_SANDBOX_WARDEN_PROTOCOL_H
#define PLUGINS_RUNNER_SANDBOX_WARDEN_PROTOCOL_H

enum { WARDEN_CHANNEL = 3, WARDEN_CONTROL, WARDEN_DESCRIPTORS };
enum { WARDEN_PAUSE = 'p', WARDEN_RESUME = 'r', WARDEN_TERMINATE = 't' };

typedef struct warden_report {
    enum {
        ENDED_BY_ITSELF,
        ENDED_BY_DISK,
        ENDED_BY_MEMORY,
        ENDED_BY_SHORTAGE, /* of the machine's memory, or the daemon's, within its own limit */
        ENDED_BY_PROCESSES,
        ENDED_BY_SANDBOX
    } ending;
    int number;        /* its exit status, or the signal */
    char problem[600]; /* the sandbox's; "" if runc has said it in the log */
} warden_report;

/* The first process of a namespace must reap orphans, and ignores signals that it does not handle.
 * So that is tini, which ends with the program's status, or with this and its signal. */
#define INIT_PATH "/job/init"
enum { SIGNAL_STATUS = 128 };

#endif
