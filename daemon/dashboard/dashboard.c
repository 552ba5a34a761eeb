#include "dashboard.h"

#include "daemon/access/access.h"
#include "support/embedded.h"

#include <string.h>

/* The files of web/ that the page loads: each one's stem and extension. */
#define FILES(ROW)                                                                                 \
    ROW(api, js)                                                                                   \
    ROW(app, js)                                                                                   \
    ROW(charts, js)                                                                                \
    ROW(devices, js)                                                                               \
    ROW(dom, js)                                                                                   \
    ROW(format, js)                                                                                \
    ROW(icon, svg)                                                                                 \
    ROW(job, js)                                                                                   \
    ROW(jobs, js)                                                                                  \
    ROW(market, js)                                                                                \
    ROW(models, js)                                                                                \
    ROW(nodes, js)                                                                                 \
    ROW(pool, js)                                                                                  \
    ROW(style, css)                                                                                \
    ROW(timeline, js)                                                                              \
    ROW(widgets, js)

#define TYPE_css "text/css; charset=utf-8"
#define TYPE_js "text/javascript; charset=utf-8"
#define TYPE_svg "image/svg+xml"

EMBED_FILE(web_index, "daemon/dashboard/web/index.html");
#define EMBED(stem, extension) EMBED_FILE(web_##stem, "daemon/dashboard/web/" #stem "." #extension);
FILES(EMBED)

#define ENTRY(stem, extension) {#stem "." #extension, TYPE_##extension, web_##stem},
static const struct { const char *name, *type, *text; } files[] = {FILES(ENTRY)};

/* With Trusted Types required and none allowed, no script can turn a text into markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static void send_text(http_request *request, const char *type, const char *text) {
    struct evbuffer *body = evbuffer_new();
    if (body && evbuffer_add_reference(body, text, strlen(text), NULL, NULL) == 0) {
        http_set_header(request, "Content-Security-Policy", policy);
        http_set_header(request, "Referrer-Policy", "no-referrer");
        http_set_header(request, "Cache-Control", "no-cache");
        http_reply(request, 200, type, body, true);
    } else {
        http_reply_json(request, 200, NULL);
    }
    if (body)
        evbuffer_free(body);
}

static void answer_page(http_request *request, void *context) {
    (void)context;
    send_text(request, "text/html; charset=utf-8", web_index);
}

static void answer_file(http_request *request, void *context) {
    (void)context;
    const char *name = http_parameter(request, "file");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].name, name) == 0) {
            send_text(request, files[i].type, files[i].text);
            return;
        }
    http_fail(request, 404, "the dashboard has no file \"%.64s\"", name);
}

static motley_status start(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {{"GET", "/", answer_page, ROLE_NONE, 0},
                                        {"GET", "/dashboard/{file}", answer_file, ROLE_NONE, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), NULL, error);
}

const motleyd_part dashboard_part = {.start = start};
