/* motley job list, show, logs, cancel and fetch. */
#include "jobs.h"

#include "blobs.h"
#include "cli/fields.h"
#include "cli/paths.h"
#include "cli/progress.h"
#include "commands.h"
#include "support/plain_path.h"
#include "table.h"

#include <stdlib.h>

enum { DEFAULT_LIMIT = 50 };

static bool has_state(const json_t *job, const char *state) {
    return strcmp(text_field(job, "state"), state) == 0;
}

static bool has_ended(const json_t *job) {
    return has_state(job, "completed") || has_state(job, "failed") || has_state(job, "cancelled");
}

/* The daemon holds its answer until the job ends or a moment has passed, which paces a loop. */
static motley_status get_job(remote *server, const char *id, bool waits, json_t **job,
                             motley_error *error) {
    MOTLEY_TRY(waits ? remote_call(server, "GET", NULL, job, error, "/v1/jobs/%s?wait=500ms", id)
                     : remote_call(server, "GET", NULL, job, error, "/v1/jobs/%s", id));
    if (!*text_field(*job, "state") || !*text_field(*job, "id"))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the daemon's answer is not a job");
    return MOTLEY_OK;
}

motley_status job_wait(invocation *call, motley_error *error) {
    while (!has_ended(call->report)) {
        const char *reason = text_field(call->report, "reason");
        char text[256] = "";
        append_text(text, sizeof text, "%s%s%s", text_field(call->report, "state"),
                    *reason ? ": " : "", reason);
        progress_show(number_field(call->report, "progress"), text);
        MOTLEY_TRY(
            get_job(call->server, text_field(call->report, "id"), true, &call->report, error));
    }
    progress_clear();
    return MOTLEY_OK;
}

motley_status job_check(const invocation *call, motley_error *error) {
    const json_t *job = call->report;
    const char *id = text_field(job, "id"), *reason = text_field(job, "reason");
    if (has_state(job, "completed"))
        return MOTLEY_OK;
    if (!has_ended(job))
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "job %s is still %s; add --wait", id,
                           text_field(job, "state"));
    return MOTLEY_FAIL(error, MOTLEY_FAILED, "job %s %s%s%s", id,
                       has_state(job, "failed") ? "failed" : "was cancelled", *reason ? ": " : "",
                       reason);
}

static const char *name_at(const void *names, uint32_t index) {
    return ((const char *const *)names)[index];
}

/* A program's files keep their folders. */
static motley_status make_place(const char *folder, const char *name, char **out_path,
                                motley_error *error) {
    if (asprintf(out_path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name) <
        0)
        return OUT_OF_MEMORY(error);
    char *slash = strrchr(*out_path, '/');
    *slash = '\0';
    const motley_status status = strchr(name, '/') ? make_folder(*out_path, error) : MOTLEY_OK;
    *slash = '/';
    if (status != MOTLEY_OK)
        free(*out_path);
    return status;
}

static motley_status fetch_output(invocation *call, output_names *names, uint32_t index,
                                  json_t *files, motley_error *error) {
    const char *name = name_at(names->context, index);
    const char *id = text_field(json_object_get(call->report, "outputs"), name);
    bool is_tensor = strcmp(text_field(call->report, "kind"), "inference") == 0;
    char *path = NULL;
    if (is_tensor || !is_plain_path(name) || !text_is_printable(name))
        path = output_path(names, index, call->options->output_dir, is_tensor ? ".npy" : "");
    else
        MOTLEY_TRY(make_place(call->options->output_dir, name, &path, error));
    uint64_t size = 0;
    motley_status status =
        path ? blob_fetch(call->server, id, path, &size, error) : OUT_OF_MEMORY(error);
    if (status == MOTLEY_OK &&
        json_array_append_new(files, json_pack("{s:s, s:o, s:I}", "name", name, "file",
                                               text_json(path), "size", (json_int_t)size)) != 0)
        status = OUT_OF_MEMORY(error);
    progress_clear();
    char size_text[BYTES_TEXT_SIZE];
    if (status == MOTLEY_OK && !call->options->json)
        say("%s: %s in %s", name, bytes_text(size, size_text), path);
    free(path);
    return status;
}

motley_status job_fetch(invocation *call, motley_error *error) {
    MOTLEY_TRY(make_folder(call->options->output_dir, error));
    json_t *outputs = json_object_get(call->report, "outputs"), *files = json_array();
    if (json_object_set_new(call->report, "files", files) != 0)
        return OUT_OF_MEMORY(error);
    const char **keys = calloc(json_object_size(outputs) + 1, sizeof *keys);
    if (!keys)
        return OUT_OF_MEMORY(error);
    output_names names = {name_at, keys, 0, NULL};
    for (void *each = json_object_iter(outputs); each; each = json_object_iter_next(outputs, each))
        keys[names.count++] = json_object_iter_key(each);
    motley_status status = MOTLEY_OK;
    for (uint32_t i = 0; status == MOTLEY_OK && i < names.count; i++)
        status = fetch_output(call, &names, i, files, error);
    json_decref(names.claims);
    free(keys);
    return status;
}

void job_print(const invocation *call) {
    static const column fields[] = {{"id", "id", AS_IT_IS},
                                    {"name", "name", AS_IT_IS},
                                    {"kind", "kind", AS_IT_IS},
                                    {"owner", "owner", AS_IT_IS},
                                    {"state", "state", AS_IT_IS},
                                    {"reason", "reason", AS_IT_IS},
                                    {"progress", "progress", AS_PERCENT},
                                    {"priority", "priority", AS_IT_IS},
                                    {"budget", "budget", AS_IT_IS},
                                    {"deadline", "deadline", AS_TIME},
                                    {"requires", "requirements", AS_NEEDS},
                                    {"distributed", "distributed", AS_IT_IS},
                                    {"deterministic", "deterministic", AS_IT_IS},
                                    {"parameters", "parameters", AS_IT_IS},
                                    {"model", "model", AS_IT_IS},
                                    {"inputs", "inputs", AS_IT_IS},
                                    {"outputs", "outputs", AS_IT_IS},
                                    {"nodes", "nodes", AS_IT_IS},
                                    {"attempts", "attempts", AS_IT_IS},
                                    {"cached", "cached", AS_IT_IS},
                                    {"created", "created_at", AS_TIME},
                                    {"started", "started_at", AS_TIME},
                                    {"ended", "ended_at", AS_TIME},
                                    {"duration", "duration_ms", AS_MILLISECONDS},
                                    {"cost", "cost", AS_IT_IS},
                                    {0}};
    static const column receipt[] = {{"device", "device", AS_IT_IS},
                                     {"resource", "resource", AS_IT_IS},
                                     {"time", "seconds", AS_SECONDS},
                                     {"estimated J", "estimated_joules", AS_IT_IS},
                                     {"cost", "cost", AS_IT_IS},
                                     {"simulated", "simulated", AS_IT_IS},
                                     {0}};
    print_fields(call, call->report, fields);
    print_further_table(call, "receipt", receipt);
}

/* The commands */

static motley_status list_jobs(invocation *call, motley_error *error) {
    static const column columns[] = {{"id", "id", AS_IT_IS},
                                     {"state", "state", AS_IT_IS},
                                     {"done", "progress", AS_PERCENT},
                                     {"owner", "owner", AS_IT_IS},
                                     {"priority", "priority", AS_IT_IS},
                                     {"created", "created_at", AS_TIME},
                                     {"name", "name", AS_IT_IS},
                                     {"reason", "reason", AS_IT_IS},
                                     {0}};
    const json_t *limit = json_object_get(call->fields, "limit");
    size_t most = limit ? (size_t)json_integer_value(limit) : DEFAULT_LIMIT;
    MOTLEY_TRY(
        remote_list(call->server, "/v1/jobs", call->fields, "jobs", most, &call->report, error));
    print_table(call, "jobs", columns);
    const json_t *next = json_object_get(call->report, "next");
    if (next && !json_is_null(next) && !limit && !call->options->json)
        tell("these are the newest %d; --limit 0 lists all", DEFAULT_LIMIT);
    return MOTLEY_OK;
}

static motley_status show_job(invocation *call, motley_error *error) {
    bool waits = own_flag_text(call->options, "wait");
    MOTLEY_TRY(
        get_job(call->server, call->options->operands.items[0], false, &call->report, error));
    if (waits)
        MOTLEY_TRY(job_wait(call, error));
    job_print(call);
    return waits ? job_check(call, error) : MOTLEY_OK;
}

static motley_status fetch_job(invocation *call, motley_error *error) {
    if (!call->options->output_dir)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--output-dir is missing");
    MOTLEY_TRY(
        get_job(call->server, call->options->operands.items[0], false, &call->report, error));
    if (own_flag_text(call->options, "wait"))
        MOTLEY_TRY(job_wait(call, error));
    /* One that did not complete may have left checkpoints. */
    if (json_object_size(json_object_get(call->report, "outputs")) ||
        job_check(call, error) == MOTLEY_OK)
        MOTLEY_TRY(job_fetch(call, error));
    return job_check(call, error);
}

/* One that cannot be cancelled does not spare the others. The last refusal is the result. */
static motley_status cancel_jobs(invocation *call, motley_error *error) {
    const text_list *ids = &call->options->operands;
    motley_status result = MOTLEY_OK;
    json_t *jobs = json_array();
    for (uint32_t i = 0; i < ids->count && (result == MOTLEY_OK || result == MOTLEY_INVALID); i++) {
        json_t *job = NULL;
        motley_error problem = MOTLEY_ERROR_INIT;
        motley_status status =
            remote_call(call->server, "DELETE", NULL, &job, &problem, "/v1/jobs/%s", ids->items[i]);
        if (status != MOTLEY_OK) {
            if (result != MOTLEY_OK)
                tell("%s", error->message);
            result = MOTLEY_FAIL(error, status, "%s", problem.message);
            continue;
        }
        if (!call->options->json)
            say("%s: %s", ids->items[i], text_field(job, "state"));
        jobs = report_append(jobs, job);
    }
    call->report = json_pack("{s:o}", "jobs", jobs);
    return result;
}

static void print_log_line(const json_t *line) {
    enum { PIECE = 2048 }; /* `say` cuts a much longer line */
    const char *text = text_field(line, "text");
    do {
        int length = (int)strcspn(text, "\n");
        if (length > PIECE)
            length = (int)text_cut(text, PIECE);
        say("%s %.*s", text_field(line, "time"), length, text);
        text += length + (text[length] == '\n');
    } while (*text);
}

/* Reads on from `*after` until there is no more. Lines are kept only for --json. */
static motley_status read_log(invocation *call, json_int_t *after, motley_error *error) {
    for (json_int_t before = -1; *after > before;) {
        before = *after;
        char number[32];
        (void)snprintf(number, sizeof number, "%lld", (long long)*after);
        json_t *page = NULL;
        MOTLEY_TRY(remote_call(call->server, "GET", NULL, &page, error, "/v1/jobs/%s/logs?after=%s",
                               call->options->operands.items[0], number));
        json_t *lines = json_object_get(page, "lines");
        for (size_t i = 0; i < json_array_size(lines); i++) {
            *after = json_integer_value(json_object_get(json_array_get(lines, i), "number"));
            if (!call->options->json)
                print_log_line(json_array_get(lines, i));
        }
        bool is_lost = call->options->json && json_array_size(lines) &&
                       json_array_extend(json_object_get(call->report, "lines"), lines) != 0;
        json_decref(page);
        if (is_lost)
            return OUT_OF_MEMORY(error);
    }
    return fflush(stdout) == 0 ? MOTLEY_OK
                               : MOTLEY_FAIL(error, MOTLEY_FAILED, "the log is cut short");
}

static motley_status show_logs(invocation *call, motley_error *error) {
    call->report = json_pack("{s:[]}", "lines");
    json_int_t after = 0;
    json_t *job = NULL;
    motley_status status = read_log(call, &after, error);
    /* The log is read after the state, so that no line is missed at the end. */
    while (status == MOTLEY_OK && own_flag_text(call->options, "follow") && !has_ended(job)) {
        status = get_job(call->server, call->options->operands.items[0], true, &job, error);
        if (status == MOTLEY_OK)
            status = read_log(call, &after, error);
    }
    json_decref(job);
    return status;
}

static const own_flag list_flags[] = {
    {"state", "queued|starting|running|completed|failed|cancelled", "only those", "state",
     FIELD_CHOICE},
    {"owner", "NAME", "only that owner's", "owner", FIELD_TEXT},
    {"limit", "N", "at most so many (default 50); 0 for all", "limit", FIELD_COUNT},
    {0}};
static const own_flag wait_flags[] = {
    {.name = "wait", .help = "first wait until the job has ended"}, {0}};
static const own_flag log_flags[] = {{.name = "follow", .help = "go on until the job has ended"},
                                     {0}};

const cli_command job_list_command = {.name = "job list",
                                      .summary = "Lists jobs, the newest first",
                                      .details = "An administrator sees every owner's.\n",
                                      .syntax = {.takes = TAKES_SERVER, .own_flags = list_flags},
                                      .run = list_jobs};

const cli_command job_show_command = {
    .name = "job show",
    .summary = "Shows a job, and why it waits or failed",
    .details = "With --wait, the exit status is 1 unless the job completes.\n",
    .syntax = {"ID", .takes = TAKES_SERVER, .own_flags = wait_flags},
    .run = show_job};

const cli_command job_logs_command = {
    .name = "job logs",
    .summary = "Prints a job's log",
    .details = "",
    .syntax = {"ID", .takes = TAKES_SERVER, .own_flags = log_flags},
    .run = show_logs};

const cli_command job_cancel_command = {.name = "job cancel",
                                        .summary = "Cancels jobs",
                                        .details = "One that has ended stays as it is.\n",
                                        .syntax = {"ID", .repeats = true, .takes = TAKES_SERVER},
                                        .run = cancel_jobs};

const cli_command job_fetch_command = {
    .name = "job fetch",
    .summary = "Writes a completed job's outputs into --output-dir",
    .details = "Each is checked against its content id before it replaces a file.\n",
    .syntax = {"ID", .takes = TAKES_SERVER | TAKES_OUTPUT_DIR, .own_flags = wait_flags},
    .run = fetch_job};
