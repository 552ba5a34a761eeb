/* Runs users' programs confined. The work is runc's, under a warden of ours for each program. */
#include "internal.h"

#include <dlfcn.h>

static bool find_program(const char *name, char path[PATH_MAX]) {
    if (*name == '/')
        return !path_print(path, "%s", name) && access(path, X_OK) == 0;
    for (const char *folder = SYSTEM_PATH; *folder; folder += *folder == ':') {
        const int length = (int)strcspn(folder, ":");
        if (!path_print(path, "%.*s/%s", length, folder, name) && access(path, X_OK) == 0)
            return true;
        folder += length;
    }
    return false;
}

static bool lies_in(const char *path, const char *folder) {
    char real[PATH_MAX];
    const size_t length = realpath(folder, real) ? strlen(real) : 0;
    return length && strncmp(path, real, length) == 0 && (length == 1 || path[length] == '/');
}

/* `folder` is within the host's data, which no program may see. */
static motley_status check_folders(const sandbox *self, const char *folder, motley_error *error) {
    const char *shown = lies_in(folder, "/usr") ? "/usr" : NULL, *entry;
    for (uint32_t i = 0; (entry = self->host->setting_text(self->host, "pythons", i)); i++) {
        const char *sign = strchr(entry, '=');
        if (!sign || sign[1] != '/')
            return MOTLEY_FAIL(error, MOTLEY_USAGE,
                               "plugins.sandbox.pythons takes NAME=/FOLDER, not \"%s\"", entry);
        shown = lies_in(folder, sign + 1) ? sign + 1 : shown;
    }
    return shown ? MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                               "the data folder lies in %s, which programs see", shown)
                 : MOTLEY_OK;
}

static motley_status get_ready(sandbox *self, const char *folder, motley_error *error) {
    const motley_host *host = self->host;
    const char *runc = host->setting_text(host, "runc", 0), *slash;
    const int64_t user = host->setting_int(host, "user");
    Dl_info module;
    if (!dladdr((void *)motley_plugin_v1, &module) || !(slash = strrchr(module.dli_fname, '/')) ||
        path_print(self->tools, "%.*s/sandbox", (int)(slash - module.dli_fname),
                   module.dli_fname) ||
        path_print(self->warden, "%s/motley-warden", self->tools) ||
        access(self->warden, X_OK) != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "%s is missing", self->warden);
    if (!find_program(runc, self->runc))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "%s is not installed; `scripts/setup --all` does that", runc);
    if (!find_program("tini-static", self->init))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "tini-static is not installed; `scripts/setup --all` does that");
    if (user < 1 || user >= UINT32_MAX)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "plugins.sandbox.user takes the number of a user other than root");
    self->user = geteuid() == 0 ? (uid_t)user : geteuid();
    /* Beside the folder of the kind that starts first, and so of every kind. */
    if (path_print(self->images, "%.*s/images.d", (int)(strrchr(folder, '/') - folder), folder))
        return fail_on_disk(ENAMETOOLONG, folder, error);
    MOTLEY_TRY(check_folders(self, folder, error));
    return box_probe(self, error);
}

static motley_status start(void *instance, const char *folder, uint32_t flags,
                           motley_error *error) {
    sandbox *self = instance;
    if (!self->has_started)
        (void)get_ready(self, folder, &self->obstacle);
    self->has_started = true;
    if (self->obstacle.status != MOTLEY_OK)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "there is no sandbox: %s",
                           self->obstacle.message);
    char path[PATH_MAX];
    if ((flags & SANDBOX_NEEDS_IMAGE) == SANDBOX_NEEDS_IMAGE &&
        !(find_program("skopeo", path) && find_program("umoci", path)))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "images need skopeo and umoci; `scripts/setup --all` installs them");
    return MOTLEY_OK;
}

static const char *tools(void *instance) {
    return ((const sandbox *)instance)->tools;
}

static motley_status run(void *instance, motley_job *job, const sandbox_program *program,
                         motley_error *error) {
    box *opened = NULL;
    char output[PATH_MAX];
    motley_status status = layout_open(instance, job, program, &opened, error);
    if (status == MOTLEY_OK)
        status = box_finish(opened, job, error);
    if (status == MOTLEY_OK && !path_print(output, "%s/written/output", opened->home))
        status = job->write_folder(job, output, error);
    box_close(opened);
    return status;
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    sandbox *self = *out_instance = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    self->host = host;
    self->obstacle.struct_size = sizeof self->obstacle;
    return MOTLEY_OK;
}

static const sandbox_table table = {start,      tools,    request_check, run,       layout_open,
                                    box_resume, box_send, box_receive,   box_pause, box_close};

static const motley_interface interface =
    MOTLEY_INIT(motley_interface, .name = SANDBOX_INTERFACE, .table = &table);

#define SETTING(key, kind, value, words)                                                           \
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_##kind, .name = (key),                      \
                .default_value = (value), .help = (words))

static const motley_setting settings[] = {
    SETTING("memory", SIZE, "2GiB", "The limit of a program whose job asks for no memory"),
    SETTING("timeout", DURATION, "1d",
            "That of a job that names none; for a function's call it is a minute"),
    SETTING("processes", INT, "512", "The most processes and threads of a program"),
    SETTING("disk", SIZE, "16GiB", "The most that a program's files may take"),
    SETTING("grace", DURATION, "5s", "How long a program that handles SIGTERM has after it"),
    SETTING("network", TEXTS, "", "The owners whose jobs may ask for the network, or *"),
    SETTING("pythons", TEXTS, "", "Python environments, each as NAME=/FOLDER"),
    SETTING("registries", TEXTS, "",
            "Where images may be fetched from: hosts, each perhaps with a path"),
    SETTING("max_images", INT, "8", "How many unpacked images are kept"),
    SETTING("max_image_size", SIZE, "64GiB",
            "The most that an image may take while it is unpacked"),
    SETTING("user", INT, "61000",
            "The number of the user that programs are, if the daemon is root"),
    SETTING("runc", TEXT, "runc", "The program that starts containers")};

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .name = "sandbox", .version = PACKAGE_VERSION,
                    .summary = "Confines the programs of jobs, for the kinds that run them",
                    .interface_count = 1, .interfaces = &interface,
                    .setting_count = sizeof settings / sizeof *settings, .settings = settings,
                    .create = create, .destroy = free);
    return &plugin;
}
