/* systemd's protocol of notices, which is one datagram and so needs no library. */
#ifndef DAEMON_SUPERVISOR_H
#define DAEMON_SUPERVISOR_H

/* Sends a state such as "READY=1" to $NOTIFY_SOCKET, if that is set. A failure is logged. */
void supervisor_tell(const char *state);

#endif
