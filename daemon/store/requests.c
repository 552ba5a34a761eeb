/* Calls that answer an HTTP request. */
#include "store.h"

#include <stdlib.h>

int store_http_status(motley_status status) {
    static const int statuses[] = {402, 403, 404, 409, 507};
    return status >= STORE_UNFUNDED && status <= STORE_FULL ? statuses[status - STORE_UNFUNDED]
                                                            : http_status_of(status);
}

void store_fail_request(http_request *request, const motley_error *error) {
    http_fail(request, store_http_status(error->status), "%s", error->message);
}

void *store_request_new(motleyd *daemon, http_request *request, json_t *body, size_t size,
                        motley_status (*run)(store_call *, transaction *, motley_error *)) {
    store_request *made = calloc(1, size);
    if (!made) {
        json_decref(body);
        http_fail(request, 503, "out of memory");
        return NULL;
    }
    made->call.run = run;
    made->call.done = store_request_done;
    made->daemon = daemon;
    made->request = request;
    made->body = body;
    return made;
}

void store_request_done(store_call *call, const motley_error *error) {
    store_request *asked = (store_request *)call;
    if (error)
        store_fail_request(asked->request, error);
    else
        http_reply_json(asked->request, 200, json_incref(asked->reply));
    json_decref(asked->reply);
    json_decref(asked->body);
    free(asked);
}

void store_answer_read(motleyd *daemon, http_request *request,
                       motley_status (*run)(store_call *, transaction *, motley_error *)) {
    store_call *call = store_request_new(daemon, request, NULL, sizeof(store_request), run);
    if (call)
        store_read(daemon, call);
}
