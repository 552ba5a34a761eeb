/* The page that makes a browser a worker. docs/workers.md describes it. */
#include "daemon/access/access.h"
#include "dashboard.h"
#include "support/embedded.h"

#include <string.h>

#define FOLDER "daemon/dashboard/web/volunteer/"

#define SCRIPTS(ROW)                                                                               \
    ROW(attempt)                                                                                   \
    ROW(binary)                                                                                    \
    ROW(blobs)                                                                                     \
    ROW(coordinator)                                                                               \
    ROW(descriptors)                                                                               \
    ROW(failure)                                                                                   \
    ROW(files)                                                                                     \
    ROW(link)                                                                                      \
    ROW(log)                                                                                       \
    ROW(memory)                                                                                    \
    ROW(numbers)                                                                                   \
    ROW(page)                                                                                      \
    ROW(runner)                                                                                    \
    ROW(task)                                                                                      \
    ROW(threads)                                                                                   \
    ROW(wasi)

EMBED_FILE(volunteer_index, FOLDER "index.html");
EMBED_FILE(volunteer_style, FOLDER "page.css");
#define EMBED(stem) EMBED_FILE(volunteer_##stem, FOLDER #stem ".js");
SCRIPTS(EMBED)

#define ENTRY(stem) {#stem ".js", "text/javascript; charset=utf-8", volunteer_##stem},
static const struct {
    const char *name, *type, *text;
} files[] = {{"page.css", "text/css; charset=utf-8", volunteer_style}, SCRIPTS(ENTRY)};

/* Unlike the dashboard, it may compile WebAssembly, and name the script of its threads. */
static const char policy[] = DASHBOARD_POLICY
    "script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; trusted-types runner";

static void answer_page(http_request *request, void *context) {
    (void)context;
    dashboard_send(request, policy, "text/html; charset=utf-8", volunteer_index);
}

static void answer_file(http_request *request, void *context) {
    (void)context;
    const char *name = http_parameter(request, "file");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].name, name) == 0) {
            dashboard_send(request, policy, files[i].type, files[i].text);
            return;
        }
    http_fail(request, 404, "the volunteers' page has no file \"%.64s\"", name);
}

motley_status volunteer_add_routes(motleyd *daemon, motley_error *error) {
    static const http_route routes[] = {
        {"GET", "/volunteer", answer_page, ROLE_NONE, 0},
        {"GET", "/dashboard/volunteer/{file}", answer_file, ROLE_NONE, 0}};
    return http_server_add_routes(daemon->http, routes, COUNT_OF(routes), NULL, error);
}
