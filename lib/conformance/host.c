#include "host.h"

#include "subject.h"
#include "support/clock.h"

#include <errno.h>
#include <semaphore.h>
#include <time.h>

typedef struct watched_host {
    motley_host shown; /* first: this is what the plugin gets */
    const motley_host *core;
    atomic_long blocks; /* allocated and not freed */
    struct watched_host *older;
} watched_host;

typedef struct watched_fence {
    motley_fence shown;
    atomic_uint endings;
    sem_t ended;
    motley_error *failure; /* NULL for success */
} watched_fence;

static watched_host *newest; /* set in a child only */

/* The core finds the plugin by the address of its table, so each call that takes the table has to
 * be passed on here. */
_Static_assert(offsetof(motley_host, read_profile) + sizeof(void *) == sizeof(motley_host),
               "host_watch must learn of the host's new functions");

static const motley_host *core_of(const motley_host *host) {
    return ((const watched_host *)host)->core;
}

static void log_message(const motley_host *host, int32_t level, const char *message) {
    core_of(host)->log(core_of(host), level, message);
}

static uint64_t now_ns(const motley_host *host) {
    return core_of(host)->now_ns(core_of(host));
}

static motley_status read_profile(const motley_host *host, const char *name,
                                  const motley_profile **out_profile, motley_error *error) {
    return core_of(host)->read_profile(core_of(host), name, out_profile, error);
}

static const char *declared(const char *name) {
    const motley_plugin *plugin = &subject_loaded()->plugin;
    bool is_declared = strcmp(name, "enabled") == 0;
    for (uint32_t i = 0; i < plugin->setting_count; i++)
        is_declared |= strcmp(SIZED_AT(plugin->settings, i)->name, name) == 0;
    require(RULE_SETTINGS, is_declared, "it reads \"%s\", which it never declared", name);
    return name;
}

static int64_t setting_int(const motley_host *host, const char *name) {
    return core_of(host)->setting_int(core_of(host), declared(name));
}

static double setting_float(const motley_host *host, const char *name) {
    return core_of(host)->setting_float(core_of(host), declared(name));
}

static const char *setting_text(const motley_host *host, const char *name, uint32_t index) {
    return core_of(host)->setting_text(core_of(host), declared(name), index);
}

static void *allocate(const motley_host *host, uint64_t bytes) {
    void *memory = core_of(host)->allocate(core_of(host), bytes);
    ((watched_host *)host)->blocks += memory != NULL;
    return memory;
}

static void deallocate(const motley_host *host, void *memory) {
    ((watched_host *)host)->blocks -= memory != NULL;
    core_of(host)->free(core_of(host), memory);
}

/* Fences */

motley_fence *fence_create(void) {
    watched_fence *fence = take(1, sizeof *fence);
    fence->shown.struct_size = sizeof fence->shown;
    (void)sem_init(&fence->ended, 0, 0);
    return &fence->shown;
}

static bool ends_first(watched_fence *fence) {
    return require(RULE_COMPLETES_ONCE, fence->endings++ == 0,
                   "work ended twice; call `complete` once, and only with MOTLEY_PENDING");
}

static void complete(motley_fence *shown, const motley_error *error) {
    watched_fence *fence = (watched_fence *)shown;
    if (!ends_first(fence))
        return;
    if (error) {
        fence->failure = take(1, sizeof *error);
        motley_error_set(fence->failure,
                         error->status > MOTLEY_PENDING ? error->status : MOTLEY_FAILED, "%s",
                         error->message);
    }
    (void)sem_post(&fence->ended);
}

static void complete_at(motley_fence *fence, uint64_t start_ns, uint64_t end_ns,
                        const motley_error *error) {
    require(RULE_COMPLETES_ONCE, start_ns <= end_ns, "simulated work ended before it began");
    complete(fence, error);
}

static bool has_ended_in_time(watched_fence *fence) {
    const struct timespec until = timespec_of(clock_ns(CLOCK_REALTIME) + patience_ns());
    while (sem_timedwait(&fence->ended, &until) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

motley_status fence_await(motley_fence *shown, motley_status returned, const char *function,
                          motley_error *error) {
    watched_fence *fence = (watched_fence *)shown;
    if (returned != MOTLEY_PENDING) {
        (void)ends_first(fence);
        return explained(returned, error, function);
    }
    REQUIRE_OR_STOP(RULE_COMPLETES_ONCE, has_ended_in_time(fence),
                    "`%s` returned MOTLEY_PENDING, and never called `complete`", function);
    if (!fence->failure)
        return MOTLEY_OK;
    motley_error_set(error, fence->failure->status, "%s", fence->failure->message);
    return explained(fence->failure->status, error, function);
}

motley_host *host_watch(const motley_host *core) {
    watched_host *host = take(1, sizeof *host);
    host->core = core;
    host->older = newest;
    newest = host;
    host->shown = *core;
    host->shown.log = log_message;
    host->shown.setting_int = setting_int;
    host->shown.setting_float = setting_float;
    host->shown.setting_text = setting_text;
    host->shown.allocate = allocate;
    host->shown.free = deallocate;
    host->shown.now_ns = now_ns;
    host->shown.complete = complete;
    host->shown.complete_at = complete_at;
    host->shown.read_profile = read_profile;
    return &host->shown;
}

void host_close(const motley_runtime *runtime) {
    for (const watched_host *host = newest; host; host = host->older)
        if (host->shown.runtime == runtime)
            require(RULE_FREES_MEMORY, host->blocks == 0,
                    "%ld blocks from the host's `allocate` were never freed", (long)host->blocks);
}
