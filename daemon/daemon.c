/* The daemon's life: starting its parts, reloading on SIGHUP, and draining on SIGTERM. */
#include "daemon.h"

#include "access/access.h"
#include "blobs/blobs.h"
#include "chores.h"
#include "daemon/client/client.h"
#include "daemon/discovery/discovery.h"
#include "daemon/functions/functions.h"
#include "daemon/jobs/scheduler.h"
#include "daemon/kernels/kernels.h"
#include "daemon/routing/routing.h"
#include "daemon/worker/worker.h"
#include "dashboard/dashboard.h"
#include "language/language.h"
#include "log.h"
#include "market/billing.h"
#include "monitor/monitor.h"
#include "serving/serving.h"
#include "store/store.h"
#include "supervisor.h"

#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

static const motleyd_part *const coordinator_parts[] = {&chores_part,
                                                        &monitor_part,
                                                        &client_part,
                                                        &store_part,
                                                        &access_part,
                                                        &blobs_part,
                                                        &billing_part,
                                                        &node_part,
                                                        &scheduler_part,
                                                        &serving_part,
                                                        &language_part,
                                                        &functions_part,
                                                        &kernels_part,
                                                        &routing_part,
                                                        &discovery_part,
                                                        &dashboard_part,
                                                        NULL};

static const motleyd_part *const worker_parts[] = {
    &chores_part,    &monitor_part, &client_part,  &access_part,   &blobs_part,
    &billing_part,   &node_part,    &serving_part, &language_part, &kernels_part,
    &discovery_part, &worker_part,  NULL};

typedef struct life {
    motleyd daemon;
    motley_runtime_options options;
    size_t parts_begun, parts_started;
    bool has_followed; /* it was a further rank of a mesh, and so never a daemon */
    int signals, lock;
    struct event *on_signal, *on_callbacks, *on_drain_tick;
    uint64_t drain_end_ns;
} life;

void daemon_notify(motleyd *daemon, uint32_t notices) {
    for (const motleyd_part *const *part = daemon->parts; *part && !daemon->has_stopped; part++)
        if ((*part)->hear)
            (*part)->hear(daemon, notices);
}

static void log_for_runtime(void *context, int32_t level, const char *message) {
    (void)context;
    log_event(level == MOTLEY_LOG_WARNING ? LOG_WARNING : LOG_DEBUG, message, NULL);
}

/* Its own lines would be in neither of the log's formats. */
static void log_for_libevent(int severity, const char *message) {
    log_event(severity >= EVENT_LOG_WARN ? LOG_WARNING : LOG_DEBUG, message, NULL);
}

static uint64_t limit_of(const program_settings *values, const char *key) {
    return (uint64_t)setting_int(values, key);
}

/* A worker needs no certain port, so by default it leaves the usual one to a coordinator. */
static const char *find_listen(const motleyd *daemon, const program_settings *values) {
    const motley_setting_info *given;
    for (uint32_t i = 0; (given = motley_runtime_setting(daemon->runtime, i)); i++)
        if (daemon->parts == worker_parts && strcmp(given->key, "daemon.listen") == 0 &&
            strcmp(given->origin, "default") == 0)
            return "127.0.0.1:0";
    return setting_text(values, "daemon.listen", 0);
}

static http_options read_http_options(motleyd *daemon, const program_settings *values) {
    http_options options = {.listen = find_listen(daemon, values),
                            .tls_cert = setting_text(values, "daemon.tls_cert_file", 0),
                            .tls_key = setting_text(values, "daemon.tls_key_file", 0),
                            .allow_plain = setting_int(values, "daemon.allow_plain_http"),
                            .limits = {.max_headers = limit_of(values, "http.max_headers"),
                                       .max_body = limit_of(values, "http.max_body"),
                                       .max_tensor_body = limit_of(values, "http.max_tensor_body"),
                                       .max_buffered = limit_of(values, "http.max_buffered"),
                                       .max_connections = limit_of(values, "http.max_connections"),
                                       .header_timeout_ns = limit_of(values, "http.header_timeout"),
                                       .idle_timeout_ns = limit_of(values, "http.idle_timeout"),
                                       .stall_timeout_ns = limit_of(values, "http.stall_timeout"),
                                       .min_rate = limit_of(values, "http.min_rate")},
                            .admit = access_admit,
                            .divert = routing_divert,
                            .answered = monitor_answered,
                            .context = daemon};
    options.hosts = setting_texts(values, "daemon.hosts", &options.host_count);
    return options;
}

static void configure_log(const motleyd *daemon) {
    log_configure(setting_text(daemon->settings, "daemon.log_level", 0),
                  setting_text(daemon->settings, "daemon.log_format", 0));
}

static void tell_of_restart(const char *key) {
    log_event(LOG_WARNING, "a changed setting takes effect only after a restart", "{s:o}", "key",
              text_json(key));
}

/* Only a runtime can check a whole config, plugins' keys included, so a second one reads it. */
static motley_status reload(motleyd *daemon, motley_error *error) {
    motley_runtime_options options = *daemon->options;
    options.trace = NULL;
    motley_runtime *reader;
    MOTLEY_TRY(motley_runtime_create(&options, &reader, error));
    program_settings *fresh = NULL;
    motley_status status = program_settings_copy(reader, &fresh, error);
    motley_runtime_destroy(reader);
    if (status == MOTLEY_OK)
        status =
            motley_runtime_set_policy(daemon->runtime, setting_text(fresh, "policy", 0), error);
    if (status == MOTLEY_OK) {
        http_options http = read_http_options(daemon, fresh);
        status = http_server_reload(daemon->http, &http, error);
    }
    if (status == MOTLEY_OK) {
        program_settings_update(daemon->settings, fresh, tell_of_restart);
        configure_log(daemon);
        for (const motleyd_part *const *part = daemon->parts; *part; part++)
            if ((*part)->configure)
                (*part)->configure(daemon);
    } else {
        (void)motley_runtime_set_policy(daemon->runtime,
                                        setting_text(daemon->settings, "policy", 0), NULL);
    }
    program_settings_free(fresh);
    return status;
}

static void on_drain_tick(evutil_socket_t none, short what, void *context) {
    (void)none, (void)what;
    life *state = context;
    bool is_idle = true;
    for (const motleyd_part *const *part = state->daemon.parts; *part; part++)
        is_idle &= !(*part)->is_idle || (*part)->is_idle(&state->daemon);
    is_idle &= http_server_drain(state->daemon.http);
    if (!is_idle && steady_ns() < state->drain_end_ns)
        return;
    if (!is_idle)
        log_event(LOG_WARNING, "the drain is cut short; running jobs are queued again", NULL);
    (void)event_base_loopbreak(state->daemon.base);
}

/* A second signal ends the wait. */
static void drain(life *state) {
    motleyd *daemon = &state->daemon;
    state->drain_end_ns =
        daemon->is_draining ? 0 : steady_ns() + limit_of(daemon->settings, "daemon.drain_timeout");
    if (daemon->is_draining)
        return;
    daemon->is_draining = true;
    (void)http_server_drain(daemon->http);
    log_event(LOG_INFO, "draining", NULL);
    supervisor_tell("STOPPING=1");
    timer_set(state->on_drain_tick, 10000);
}

static void on_signal(evutil_socket_t signals, short what, void *context) {
    (void)what;
    life *state = context;
    motley_error error = MOTLEY_ERROR_INIT;
    struct signalfd_siginfo caught;
    if (read(signals, &caught, sizeof caught) != sizeof caught)
        return;
    if (caught.ssi_signo != SIGHUP)
        drain(state);
    else if (reload(&state->daemon, &error) == MOTLEY_OK)
        log_event(LOG_INFO, "reloaded", NULL);
    else
        log_event(LOG_ERROR, "the config was not reloaded, and the old one holds", "{s:o}", "error",
                  text_json(error.message));
}

static void on_callbacks(evutil_socket_t descriptor, short what, void *runtime) {
    (void)descriptor, (void)what;
    (void)motley_runtime_dispatch(runtime);
}

/* Before any thread starts, so that all of them inherit the mask. */
static motley_status catch_signals(life *state, motley_error *error) {
    sigset_t caught;
    (void)sigemptyset(&caught);
    (void)sigaddset(&caught, SIGHUP);
    (void)sigaddset(&caught, SIGINT);
    (void)sigaddset(&caught, SIGTERM);
    (void)pthread_sigmask(SIG_BLOCK, &caught, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    state->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return state->signals < 0 ? MOTLEY_FAIL(error, MOTLEY_FAILED, "signalfd: %s", strerror(errno))
                              : MOTLEY_OK;
}

static motley_status make_loop(life *state, motley_error *error) {
    event_set_log_callback(log_for_libevent);
    struct event_config *config = event_config_new();
    if (!config)
        return OUT_OF_MEMORY(error);
    (void)event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = state->daemon.base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot make an event loop: %s", strerror(errno));
    motley_runtime *runtime = state->daemon.runtime;
    state->on_signal = event_new(base, state->signals, EV_READ | EV_PERSIST, on_signal, state);
    state->on_callbacks =
        event_new(base, motley_runtime_fd(runtime), EV_READ | EV_PERSIST, on_callbacks, runtime);
    state->on_drain_tick = event_new(base, -1, EV_PERSIST, on_drain_tick, state);
    if (!state->on_signal || !state->on_callbacks || !state->on_drain_tick ||
        event_add(state->on_signal, NULL) != 0 || event_add(state->on_callbacks, NULL) != 0)
        return OUT_OF_MEMORY(error);
    return MOTLEY_OK;
}

static motley_status choose_parts(motleyd *daemon, motley_error *error) {
    const program_settings *values = daemon->settings;
    const bool joins = setting_text(values, "pool.join", 0) != NULL;
    daemon->parts = joins ? worker_parts : coordinator_parts;
    if (joins &&
        (setting_int(values, "pool.coordinator_only") || *setting_text(values, "daemon.store", 0)))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--join makes a worker, which has no --store and is no coordinator");
    if (!joins && *setting_text(values, "pool.token_file", 0))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--token-file is for a worker, and needs --join");
    return MOTLEY_OK;
}

static motley_status read_settings(life *state, motley_error *error) {
    motleyd *daemon = &state->daemon;
    if (sodium_init() < 0)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "libsodium cannot start");
    MOTLEY_TRY(motley_runtime_create(daemon->options, &daemon->runtime, error));
    MOTLEY_TRY(program_settings_copy(daemon->runtime, &daemon->settings, error));
    configure_log(daemon);
    return choose_parts(daemon, error);
}

static motley_status move_store(life *state, const char *url, motley_error *error) {
    MOTLEY_TRY(read_settings(state, error));
    MOTLEY_TRY(daemon_open_folder(&state->daemon, &state->lock, error));
    MOTLEY_TRY(store_move(&state->daemon, url, blobs_move, error));
    log_event(LOG_INFO, "moved the store; from now on, start motleyd with --store", "{s:o}",
              "blobs", text_json(state->daemon.blob_dir));
    return MOTLEY_OK;
}

static motley_status start(life *state, motley_error *error) {
    motleyd *daemon = &state->daemon;
    MOTLEY_TRY(catch_signals(state, error));
    MOTLEY_TRY(read_settings(state, error));
    MOTLEY_TRY(language_join(daemon, &state->has_followed, error));
    if (state->has_followed)
        return MOTLEY_OK;
    MOTLEY_TRY(make_loop(state, error));
    http_options http = read_http_options(daemon, daemon->settings);
    MOTLEY_TRY(http_server_create(daemon->base, &http, &daemon->http, error));
    MOTLEY_TRY(daemon_open_folder(daemon, &state->lock, error));
    for (; daemon->parts[state->parts_started]; state->parts_started++) {
        const motleyd_part *part = daemon->parts[state->parts_begun++];
        MOTLEY_TRY(part->start(daemon, error));
        if (part->configure)
            part->configure(daemon);
    }
    log_event(LOG_INFO, "listening", "{s:s,s:o,s:s}", "url", http_server_url(daemon->http),
              "data_dir", text_json(daemon->data_dir), "version", motley_version());
    supervisor_tell("READY=1");
    return MOTLEY_OK;
}

/* A callback may start a chore or a task, and either may call back. */
static void settle(motleyd *daemon) {
    bool called_back;
    do {
        called_back = chores_flush(daemon);
        (void)motley_runtime_wait(daemon->runtime, NULL);
        called_back |= motley_runtime_dispatch(daemon->runtime) > 0;
    } while (called_back);
}

static motley_status finish(life *state, motley_status status, motley_error *error) {
    motleyd *daemon = &state->daemon;
    const motleyd_part *const *parts = daemon->parts;
    daemon->is_draining = true;
    daemon->has_stopped = true;
    for (size_t i = state->parts_started; i-- > 0;)
        if (parts[i]->stop)
            parts[i]->stop(daemon);
    if (daemon->runtime)
        settle(daemon);
    if (daemon->http) {
        http_server_destroy(daemon->http); /* which ends the uploads that are under way */
        settle(daemon);
    }
    for (size_t i = state->parts_begun; i-- > 0;)
        if (parts[i]->destroy)
            parts[i]->destroy(daemon);
    struct event *events[] = {state->on_signal, state->on_callbacks, state->on_drain_tick};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    if (daemon->base)
        event_base_free(daemon->base);
    status = language_leave(daemon, status, error);
    motley_runtime_destroy(daemon->runtime);
    program_settings_free(daemon->settings);
    if (state->signals >= 0)
        (void)close(state->signals);
    if (state->lock >= 0)
        (void)close(state->lock);
    return status;
}

motley_status daemon_run(const motley_runtime_options *options, const char *move_to,
                         motley_error *error) {
    life state = {.options = *options, .signals = -1, .lock = -1};
    state.options.log = log_for_runtime;
    state.options.trace = monitor_trace;
    state.options.context = &state.daemon;
    program_settings_declare(&state.options);
    state.daemon =
        (motleyd){.options = &state.options, .parts = coordinator_parts, .started_us = wall_us()};
    motley_status status = move_to ? move_store(&state, move_to, error) : start(&state, error);
    if (status == MOTLEY_OK && !move_to && !state.has_followed &&
        event_base_dispatch(state.daemon.base) < 0)
        status = MOTLEY_FAIL(error, MOTLEY_FAILED, "the event loop failed: %s", strerror(errno));
    if (status == MOTLEY_OK && state.daemon.worker)
        status = worker_outcome(&state.daemon, error);
    status = finish(&state, status, error);
    if (status == MOTLEY_OK && !move_to)
        log_event(LOG_INFO, "stopped", NULL);
    return status;
}
