/* The setting language.mesh: rank 0 is the daemon, and the other ranks only follow its models. */
#include "internal.h"
#include "lib/generate/chorus.h"

#include <signal.h>
#include <unistd.h>

struct language_group {
    mesh ranks;
    chorus chorus;
};

static void log_line(const char *line) {
    log_event(LOG_INFO, "mesh", "{s:o}", "note", text_json(line));
}

static motley_status follow(motleyd *daemon, mesh *ranks, motley_error *error) {
    const char *models = setting_text(daemon->settings, "serving.models", 0);
    log_event(LOG_INFO, "following", "{s:i,s:i}", "rank", (int)ranks->rank, "ranks",
              (int)ranks->count);
    if (!models || !*models)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "language.mesh needs --models on every rank");
    return chorus_follow(ranks, models, true, error);
}

motley_status language_join(motleyd *daemon, bool *out_has_followed, motley_error *error) {
    const char *sizes = setting_text(daemon->settings, "language.mesh", 0);
    if (!sizes || !*sizes)
        return MOTLEY_OK;
    struct language_group *group = daemon->language_group = malloc(sizeof *group);
    if (!group)
        return OUT_OF_MEMORY(error);
    mesh *ranks = &group->ranks;
    *group = (struct language_group){{daemon->runtime, .tell = log_line}, CHORUS_INIT(ranks)};
    MOTLEY_TRY(mesh_find_transport(ranks, error));
    if (!ranks->transport)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "language.mesh needs ranks: start it with `mpiexec -n N motleyd ...`");
    motley_status status = mesh_join(ranks, sizes, error);
    *out_has_followed = ranks->rank != 0;
    if (status == MOTLEY_OK && ranks->rank)
        status = follow(daemon, ranks, error);
    if (status != MOTLEY_OK) {
        error->status = status;
        group->chorus.failure = *error;
        mesh_fail(ranks, error);
    }
    return status;
}

motley_status language_leave(motleyd *daemon, motley_status status, motley_error *error) {
    struct language_group *group = daemon->language_group;
    motley_error problem = MOTLEY_ERROR_INIT;
    if (!group)
        return status;
    if (status == MOTLEY_OK && (chorus_end(&group->chorus, &problem) != MOTLEY_OK ||
                                mesh_leave(&group->ranks, NULL, &problem) != MOTLEY_OK))
        status = MOTLEY_FAIL(error, MOTLEY_FAILED, "its mesh failed: %s", problem.message);
    mesh_free(&group->ranks);
    free(group);
    return status;
}

chorus *group_chorus(const motleyd *daemon) {
    return daemon->language_group ? &daemon->language_group->chorus : NULL;
}

void group_check(const motleyd *daemon) {
    const motley_error *failure =
        daemon->language_group ? chorus_failure(&daemon->language_group->chorus) : NULL;
    if (!failure)
        return;
    log_event(LOG_ERROR, "the mesh failed, so the daemon stops", "{s:o}", "reason",
              text_json(failure->message));
    (void)kill(getpid(), SIGTERM);
}

uint32_t group_size(const motleyd *daemon) {
    return daemon->language_group ? daemon->language_group->ranks.count : 1;
}

const char *language_mesh_kind(const motleyd *daemon, uint32_t *out_ranks) {
    const mesh *ranks = daemon->language_group ? &daemon->language_group->ranks : NULL;
    *out_ranks = group_size(daemon);
    return !ranks                            ? NULL
           : ranks->sizes[MESH_PIPELINE] > 1 ? "pipeline"
           : ranks->sizes[MESH_TENSOR] > 1   ? "tensor"
                                             : NULL;
}
