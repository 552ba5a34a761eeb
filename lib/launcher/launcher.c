#include "launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LEADER_SECONDS = 2, DRAIN_MS = 1000 };

bool launcher_says_follower(void) {
    const char *rank = getenv("PMI_RANK");
    return rank && strcmp(rank, "0") != 0;
}

void launcher_yield_to_leader(void) {
    if (launcher_says_follower())
        (void)sleep(LEADER_SECONDS);
}

void launcher_drain(void) {
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        for (int waited = 0, unread = 1; unread && waited < DRAIN_MS; waited++)
            if (usleep(1000) != 0 || isatty(stream) || ioctl(stream, FIONREAD, &unread) != 0)
                break;
}

/* The line is that of PMI's first wire protocol. */
void launcher_abort(int32_t exit_status) {
    const char *text = getenv("PMI_FD");
    char line[64];
    const int length = snprintf(line, sizeof line, "cmd=abort exitcode=%d\n", exit_status);
    if (!text)
        return;
    launcher_drain();
    if (send((int)strtol(text, NULL, 10), line, (size_t)length, MSG_NOSIGNAL) == length)
        (void)sleep(LEADER_SECONDS);
}
