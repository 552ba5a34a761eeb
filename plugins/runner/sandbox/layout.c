/* What a program sees: its files, its environment and its command. */
#include "internal.h"

#include <fcntl.h>

static int let_enter(void *context, const tree_entry *entry) {
    (void)context;
    return S_ISDIR(entry->info.st_mode) && fchmodat(entry->folder, entry->name, 0755, 0) != 0
               ? errno
               : 0;
}

motley_status make_readable(const char *path, motley_error *error) {
    int cause = make_folder(path);
    cause = cause ? cause : chmod(path, 0755) == 0 ? walk_tree(path, let_enter, NULL) : errno;
    return cause ? fail_on_disk(cause, "cannot lay out its files", error) : MOTLEY_OK;
}

static int hand_over(void *user, const tree_entry *entry) {
    const uid_t id = *(const uid_t *)user;
    if (entry->info.st_uid == id)
        return SKIP_FOLDER;
    return fchownat(entry->folder, entry->name, id, id, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
}

motley_status make_writable(const sandbox *self, const char *path, motley_error *error) {
    int cause = make_folder(path);
    if (!cause && self->user != geteuid())
        cause = chown(path, self->user, self->user) == 0
                    ? walk_tree(path, hand_over, (void *)&self->user)
                    : errno;
    return cause ? fail_on_disk(cause, "cannot make its folders", error) : MOTLEY_OK;
}

/* The plan */

json_t *plan_new(const box *self, const limits *asked) {
    json_t *plan =
        json_pack("{s:s,s:I,s:I,s:I,s:I,s:b,s:[],s:s,s:{s:s,s:s,s:s}}", "runc", self->owner->runc,
                  "user", (json_int_t)self->owner->user, "memory", (json_int_t)self->memory,
                  "processes", (json_int_t)self->processes, "file_size", (json_int_t)self->disk + 1,
                  "network", asked->has_network, "binds", "directory", "/tmp", "environment",
                  "PATH", SYSTEM_PATH, "HOME", "/tmp", "LANG", "C.UTF-8");
    plan_bind(plan, self->owner->tools, TOOL_FOLDER, false);
    plan_bind(plan, self->owner->init, INIT_PATH, false);
    return plan;
}

/* A plan that lacks a part is emptied, so that it is never run. */
static void need(json_t *plan, int failed) {
    if (failed)
        (void)json_object_clear(plan);
}

void plan_bind(json_t *plan, const char *source, const char *target, bool is_writable) {
    need(plan, json_array_append_new(json_object_get(plan, "binds"),
                                     json_pack("{s:s,s:s,s:b}", "source", source, "target", target,
                                               "writable", is_writable)));
}

/* Takes `value`. */
static void set_variable(json_t *plan, const char *name, json_t *value) {
    need(plan, json_object_set_new(json_object_get(plan, "environment"), name, value));
}

/* Files */

static motley_status add_inputs(const box *self, motley_job *job, uint32_t flags, json_t *plan,
                                motley_error *error) {
    char folder[PATH_MAX];
    if (path_print(folder, "%s/inputs", self->home))
        return fail_on_disk(ENAMETOOLONG, "its folder", error);
    for (uint32_t i = 0; i < job->request->input_count; i++)
        if (is_own_file(job->request, i, flags))
            MOTLEY_TRY(job->place_input(job, i, folder, error));
    MOTLEY_TRY(make_readable(folder, error));
    plan_bind(plan, folder, INPUT_FOLDER, false);
    set_variable(plan, "MOTLEY_INPUTS", json_string(INPUT_FOLDER));
    const char *main_file;
    if (!*job->request->model || path_print(folder, "%s/model", self->home))
        return MOTLEY_OK;
    MOTLEY_TRY(job->place_model(job, folder, &main_file, error));
    plan_bind(plan, folder, "/job/model", false);
    set_variable(plan, "MOTLEY_MODEL", json_sprintf("/job/model/%s", main_file));
    return make_readable(folder, error);
}

static motley_status add_outputs(box *self, motley_job *job, json_t *plan, motley_error *error) {
    char folder[PATH_MAX];
    const char *checkpoints;
    MOTLEY_TRY(job->folder(job, MOTLEY_FOLDER_CHECKPOINTS, &checkpoints, error));
    if (path_print(folder, "%s/written/output", self->home) ||
        path_print(self->checkpoints, "%s", checkpoints))
        return fail_on_disk(ENAMETOOLONG, "its folder", error);
    MOTLEY_TRY(make_writable(self->owner, folder, error));
    MOTLEY_TRY(make_writable(self->owner, checkpoints, error));
    plan_bind(plan, folder, OUTPUT_FOLDER, true);
    plan_bind(plan, checkpoints, "/job/checkpoints", true);
    set_variable(plan, "MOTLEY_OUTPUT", json_string(OUTPUT_FOLDER));
    set_variable(plan, "MOTLEY_CHECKPOINTS", json_string("/job/checkpoints"));
    set_variable(plan, "MOTLEY_JOB", json_string(job->id));
    set_variable(plan, "MOTLEY_ATTEMPT", json_sprintf("%u", job->attempt));
    return MOTLEY_OK;
}

/* An environment keeps its path, which its scripts name. So does the installation that its
 * interpreter is a link into. */
static motley_status add_python(const char *folder, json_t *plan, motley_error *error) {
    char path[PATH_MAX], real[PATH_MAX];
    if (path_print(path, "%s/bin/python3", folder) || !realpath(path, real))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "plugins.sandbox.pythons: %s: %s", path,
                           strerror(errno));
    plan_bind(plan, folder, folder, false);
    set_variable(plan, "PATH", json_sprintf("%s/bin:" SYSTEM_PATH, folder));
    char *last = strrchr(real, '/');
    const bool is_in_bin = last - real > (long)strlen("/bin") &&
                           strncmp(last - strlen("/bin"), "/bin", strlen("/bin")) == 0;
    if (is_in_bin)
        last[-(long)strlen("/bin")] = '\0';
    if (is_in_bin && strncmp(real, "/usr", strlen("/usr")) != 0 && strcmp(real, folder) != 0)
        plan_bind(plan, real, real, false);
    return MOTLEY_OK;
}

static motley_status add_image(const box *self, json_t *plan, motley_error *error) {
    const json_t *variables = json_object_get(self->used.config, "Env");
    const char *directory = json_string_value(json_object_get(self->used.config, "WorkingDir"));
    char layers[PATH_MAX], part[PATH_MAX];
    if (path_print(layers, "%s/written/layers", self->home))
        return fail_on_disk(ENAMETOOLONG, "its folder", error);
    for (const char *const *name = (const char *const[]){"upper", "work", NULL}; *name; name++)
        MOTLEY_TRY(path_print(part, "%s/%s", layers, *name)
                       ? fail_on_disk(ENAMETOOLONG, "its folder", error)
                       : make_writable(self->owner, part, error));
    need(plan,
         json_object_set_new(plan, "image",
                             json_pack("{s:s,s:s}", "root", self->used.root, "layers", layers)));
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *entry = json_string_value(json_array_get(variables, i));
        const char *sign = entry ? strchr(entry, '=') : NULL;
        if (sign && sign != entry)
            need(plan, json_object_setn_new(json_object_get(plan, "environment"), entry,
                                            (size_t)(sign - entry), json_string(sign + 1)));
    }
    if (directory && *directory == '/')
        need(plan, json_object_set_new(plan, "directory", json_string(directory)));
    return MOTLEY_OK;
}

/* As Docker has it: an entry point of the job's own also drops the image's command. */
static motley_status add_command(const box *self, const sandbox_program *program, json_t *plan,
                                 motley_error *error) {
    const json_t *config = self->used.config;
    const json_t *parts[] = {
        program->entry_point ? program->entry_point : json_object_get(config, "Entrypoint"),
        program->command || program->entry_point ? program->command
                                                 : json_object_get(config, "Cmd")};
    json_t *command = json_array();
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        need(plan, json_array_size(parts[i]) && json_array_extend(command, (json_t *)parts[i]));
    const bool is_empty = !json_array_size(command);
    need(plan, json_object_set_new(plan, "command", command));
    return is_empty ? MOTLEY_FAIL(error, MOTLEY_INVALID,
                                  "neither the job nor its image has a \"command\"")
                    : MOTLEY_OK;
}

static void add_grant(const motley_job *job, uint32_t cores, const limits *asked, json_t *plan) {
    static const char *const counts[] = {"MOTLEY_CORES", "OMP_NUM_THREADS", "GOMAXPROCS"};
    for (size_t i = 0; cores && i < sizeof counts / sizeof *counts; i++)
        set_variable(plan, counts[i], json_sprintf("%u", cores));
    set_variable(plan, "PYTHONUNBUFFERED", json_string("1"));
    need(plan, json_object_set_new(plan, "cores", json_integer(cores)) ||
                   json_object_set_new(plan, "priority", json_integer(job->priority)) ||
                   (asked->environment &&
                    json_object_update(json_object_get(plan, "environment"), asked->environment)));
}

static motley_status lay_out(box *self, motley_job *job, const sandbox_program *program,
                             const limits *asked, json_t *plan, motley_error *error) {
    const bool has_image = asked->image || asked->image_input >= 0;
    const bool answers = program->flags & SANDBOX_ANSWERS_CALLS;
    need(plan, json_object_set_new(plan, "directory",
                                   json_string(answers ? INPUT_FOLDER : OUTPUT_FOLDER)) ||
                   json_object_set_new(plan, "channel", json_boolean(answers)));
    if (has_image) {
        MOTLEY_TRY(image_open(self->owner, job, asked, &self->used, error));
        MOTLEY_TRY(add_image(self, plan, error));
    }
    MOTLEY_TRY(add_inputs(self, job, program->flags, plan, error));
    if (!answers)
        MOTLEY_TRY(add_outputs(self, job, plan, error));
    if (asked->python)
        MOTLEY_TRY(add_python(asked->python, plan, error));
    if (program->library)
        plan_bind(plan, program->library, "/job/library", false);
    MOTLEY_TRY(gpus_add(plan, "", job->gpus, job->gpu_count, has_image, error));
    /* Calls pass no queue, so idle cores are not theirs to use. */
    add_grant(job, job->threads ? job->threads : answers, asked, plan);
    return add_command(self, program, plan, error);
}

motley_status layout_open(void *instance, motley_job *job, const sandbox_program *program,
                          box **out_box, motley_error *error) {
    const sandbox *owner = instance;
    const char *home = program->home;
    limits asked;
    box *self = *out_box = box_new(owner);
    if (!self)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(
        limits_read(owner, job->request, program->parameters, program->flags, &asked, error));
    if (!home)
        MOTLEY_TRY(job->folder(job, MOTLEY_FOLDER_SCRATCH, &home, error));
    if (path_print(self->home, "%s", home))
        return fail_on_disk(ENAMETOOLONG, "its folder", error);
    self->time_us = asked.time_us;
    self->disk = asked.disk;
    self->processes = asked.processes;
    self->memory = job->memory_bytes ? (int64_t)job->memory_bytes
                                     : owner->host->setting_int(owner->host, "memory");
    json_t *plan = plan_new(self, &asked);
    motley_status status = lay_out(self, job, program, &asked, plan, error);
    if (status == MOTLEY_OK)
        status = box_spawn(self, plan, error);
    json_decref(plan);
    return status;
}
