/* A kind of job that does what its parameters say, in this order:
 *
 *     trail   a file to which it appends its id
 *     log     lines to log; `text` is each
 *     note    a text that it appends to its checkpoint "note"
 *     gate    a file for which it waits, half done
 *     ms      a time that it takes
 *     fail    a status to fail with, in attempts before `until`
 *     bytes   the size of an output "bulk"
 *     pure    whether it is repeatable
 *
 * Its output "report" is JSON, and differs in each attempt. */
#include <jansson.h>
#include <limits.h>
#include <motley/runner.h>
#include <sys/random.h>
#include <unistd.h>

static json_int_t number(const json_t *asked, const char *key) {
    return json_integer_value(json_object_get(asked, key));
}

static const char *text(const json_t *asked, const char *key) {
    return json_string_value(json_object_get(asked, key));
}

static void leave_trail(const motley_job *job, const char *path) {
    FILE *trail = path ? fopen(path, "ae") : NULL;
    if (!trail)
        return;
    (void)fprintf(trail, "%s\n", job->id);
    (void)fclose(trail);
}

static motley_status leave_note(motley_job *job, const char *note, motley_error *error) {
    const char *folder;
    char path[PATH_MAX];
    if (!note)
        return MOTLEY_OK;
    MOTLEY_TRY(job->folder(job, MOTLEY_FOLDER_CHECKPOINTS, &folder, error));
    (void)snprintf(path, sizeof path, "%s/note", folder);
    FILE *file = fopen(path, "ae");
    if (!file)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write %s", path);
    (void)fputs(note, file);
    (void)fclose(file);
    return MOTLEY_OK;
}

static motley_status take_time(motley_job *job, const json_t *asked, motley_error *error) {
    const char *gate = text(asked, "gate");
    for (json_int_t ms = number(asked, "ms"); (gate && access(gate, F_OK) != 0) || ms-- > 0;) {
        MOTLEY_TRY(job->checkpoint(job, 0.5, error));
        (void)usleep(1000);
    }
    return MOTLEY_OK;
}

static motley_status write_bulk(motley_job *job, json_int_t size, motley_error *error) {
    static const char zeros[1 << 16];
    for (uint64_t left = (uint64_t)size, step; left; left -= step) {
        step = left < sizeof zeros ? left : sizeof zeros;
        MOTLEY_TRY(job->write_bytes(job, "bulk", zeros, step, error));
    }
    return MOTLEY_OK;
}

static motley_status write_report(motley_job *job, motley_error *error) {
    unsigned long long nonce = 0;
    if (getrandom(&nonce, sizeof nonce, 0) < 0)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "no random bytes");
    char report[1024];
    int size =
        snprintf(report, sizeof report,
                 "{\"id\": \"%s\", \"attempt\": %u, \"threads\": %u, \"devices\": \"%.400s\", "
                 "\"prefer\": \"%.400s\", \"nonce\": %llu}",
                 job->id, job->attempt, job->threads, job->devices, job->prefer, nonce);
    return job->write_bytes(job, "report", report, (uint64_t)size, error);
}

static motley_status obey(motley_job *job, const json_t *asked, motley_error *error) {
    leave_trail(job, text(asked, "trail"));
    MOTLEY_TRY(leave_note(job, text(asked, "note"), error));
    MOTLEY_TRY(job->checkpoint(job, 0, error));
    for (json_int_t i = 0; i < number(asked, "log"); i++)
        job->log(job, text(asked, "text") ? text(asked, "text") : "a line");
    MOTLEY_TRY(take_time(job, asked, error));
    if (number(asked, "fail") && (!number(asked, "until") || job->attempt < number(asked, "until")))
        return MOTLEY_FAIL(error, (motley_status)number(asked, "fail"), "it was told to fail");
    MOTLEY_TRY(write_bulk(job, number(asked, "bytes"), error));
    if (json_is_true(json_object_get(asked, "pure")))
        job->mark_repeatable(job);
    return write_report(job, error);
}

static motley_status run(void *instance, motley_job *job, motley_error *error) {
    (void)instance;
    json_t *asked = json_loads(job->request->parameters, 0, NULL);
    motley_status status = obey(job, asked, error);
    json_decref(asked);
    return status;
}

static motley_status check(void *instance, const motley_job_request *request, motley_error *error) {
    (void)instance, (void)request, (void)error;
    return MOTLEY_OK;
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_runner table = MOTLEY_INIT(motley_runner, .check = check, .run = run);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_RUNNER_INTERFACE, .table = &table);
    static const motley_plugin plugin = MOTLEY_INIT(motley_plugin, .name = "probe", .version = "1",
                                                    .interface_count = 1, .interfaces = &interface);
    return &plugin;
}
