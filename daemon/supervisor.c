#include "supervisor.h"

#include "log.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int send_to(const char *name, const char *state) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = strlen(name);
    if ((*name != '/' && *name != '@') || length >= sizeof address.sun_path)
        return EAFNOSUPPORT;
    memcpy(address.sun_path, name, length);
    if (*name == '@') /* an abstract name, in which every byte of the size counts */
        *address.sun_path = '\0';
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    const int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0)
        return errno;
    const int cause =
        sendto(sender, state, strlen(state), 0, (const struct sockaddr *)&address, size) < 0 ? errno
                                                                                             : 0;
    (void)close(sender);
    return cause;
}

void supervisor_tell(const char *state) {
    const char *name = getenv("NOTIFY_SOCKET");
    const int cause = name && *name ? send_to(name, state) : 0;
    if (cause)
        log_event(LOG_WARNING, "NOTIFY_SOCKET takes no notice", "{s:s,s:s}", "state", state,
                  "error", strerror(cause));
}
