/* The web pages at / and /volunteer, and their files. They hold no data, so they need no token. */
#ifndef DAEMON_DASHBOARD_H
#define DAEMON_DASHBOARD_H

#include "daemon/daemon.h"

extern const motleyd_part dashboard_part;

/* The start of a Content Security Policy, to which each page adds what its scripts may do. */
#define DASHBOARD_POLICY                                                                           \
    "default-src 'none'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "  \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "

/* `text` lasts as long as the program. */
void dashboard_send(http_request *request, const char *policy, const char *type, const char *text);

motley_status volunteer_add_routes(motleyd *daemon, motley_error *error);

#endif
