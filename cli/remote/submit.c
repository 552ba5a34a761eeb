/* motley job submit. */
#include "cli/fields.h"
#include "commands.h"
#include "inputs.h"
#include "jobs.h"

/* Every command takes these, but here they set a runtime that runs nothing. */
static void warn_of_local_settings(const cli_options *options) {
    static const struct {
        const char *setting, *advice;
    } local[] = {
        {"devices=", "; a job has --prefer"}, {"threads=", "; a job has --cores"}, {"policy=", ""}};
    for (uint32_t i = 0; i < options->settings.count; i++)
        for (size_t which = 0; which < COUNT_OF(local); which++) {
            int length = (int)strlen(local[which].setting);
            if (strncmp(options->settings.items[i], local[which].setting, (size_t)length) == 0)
                tell("warning: --%.*s does not reach the daemon%s", length - 1,
                     local[which].setting, local[which].advice);
        }
}

static motley_status send_job(invocation *call, upload_tally *tally, motley_error *error) {
    const text_list *operands = &call->options->operands;
    warn_of_local_settings(call->options);
    if (own_flag_text(call->options, "mesh") && !own_flag_text(call->options, "nodes"))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--mesh needs --nodes");
    if (!json_object_get(call->fields, "kind") &&
        json_object_set_new(call->fields, "kind", json_string("inference")) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(remote_add_key(call->fields, error));
    if (!operands->count && strcmp(text_field(call->fields, "kind"), "inference") == 0)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "MODEL is missing; see `motley job submit --help`");
    MOTLEY_TRY(inputs_send(call, operands->count ? operands->items[0] : NULL, tally, error));
    return remote_call(call->server, "POST", call->fields, &call->report, error, "/v1/jobs");
}

static motley_status follow_job(invocation *call, motley_error *error) {
    const cli_options *options = call->options;
    const char *id = text_field(call->report, "id");
    if (!*id)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "the daemon's answer is not a job");
    if (!options->output_dir && !own_flag_text(options, "wait")) {
        if (!options->json)
            say("%s", id);
        /* One that can never run fails at once. */
        return strcmp(text_field(call->report, "state"), "failed") == 0 ? job_check(call, error)
                                                                        : MOTLEY_OK;
    }
    if (!options->json)
        tell("job %s is submitted; it goes on if this command is stopped", id);
    MOTLEY_TRY(job_wait(call, error));
    if (!options->output_dir)
        job_print(call);
    MOTLEY_TRY(job_check(call, error));
    return options->output_dir ? job_fetch(call, error) : MOTLEY_OK;
}

static motley_status submit_job(invocation *call, motley_error *error) {
    upload_tally tally = {0};
    MOTLEY_TRY(send_job(call, &tally, error));
    const motley_status status = follow_job(call, error);
    call->report = report_merge(call->report,
                                json_pack("{s:I, s:I}", "sent_bytes", (json_int_t)tally.sent_bytes,
                                          "skipped_bytes", (json_int_t)tally.skipped_bytes));
    return status;
}

static const own_flag submit_flags[] = {
    {.name = "input",
     "NAME=FILE",
     "a tensor; or for a program any file or folder, whose NAME may be left out"},
    {"kind", "NAME", "inference, the default; train, script, container, wasm or function", "kind",
     FIELD_TEXT},
    {"parameter", "KEY=VALUE", "one of that kind's own, as JSON or text; may repeat", "parameters",
     FIELD_PAIR},
    {"batch-size", "N", "for inference: rows in one run", "parameters.batch_size", FIELD_COUNT},
    {"name", "TEXT", "for people", "name", FIELD_TEXT},
    {"priority", PRIORITIES, "normal by default", "priority", FIELD_CHOICE},
    {"budget", "AMOUNT", "the most that it may cost", "budget", FIELD_DECIMAL},
    {"deadline", "WHEN", "a time, or a duration from now, past which it fails", "deadline",
     FIELD_TIME},
    {"retries", "N", "after a failure that may pass", "retries", FIELD_COUNT},
    {"cache", NULL, "let an earlier result of the same job answer it", "cache", FIELD_TEXT},
    {"idempotency-key", "KEY", "the same command again then gives the same job", "idempotency_key",
     FIELD_TEXT},
    {"deterministic", NULL, "each run gives the same outputs, so a check may fault a stranger's",
     "deterministic", FIELD_TEXT},
    {"nodes", "N", "run it across so many nodes at once", "distributed.nodes", FIELD_COUNT},
    {"mesh", "SIZES", "how they share it: auto, data, pipeline, tensor, or as in data=2,tensor=2",
     "distributed.mesh", FIELD_TEXT},
    {"cores", "N", "the cores that it needs", "requirements.cores", FIELD_COUNT},
    {"memory", "SIZE", "the memory", "requirements.memory", FIELD_SIZE},
    {"gpus", "N|MIN-MAX", "the GPUs", "requirements.gpus", FIELD_RANGE},
    {"gpu-memory", "SIZE", "the least memory of each", "requirements.gpu_memory", FIELD_SIZE},
    {"compute-capability", "X.Y", "and its least compute capability",
     "requirements.compute_capability", FIELD_DECIMAL},
    {"share-gpus", NULL, "let other jobs use its GPUs too", "requirements.share_gpus", FIELD_TEXT},
    {"prefer", "A,B", "the node's plugins or devices that get all they can run",
     "requirements.prefer", FIELD_LIST},
    {"formats", "A,B", "the weight formats that its node must run", "requirements.formats",
     FIELD_LIST},
    {"node", "NAME", "the one node that may run it", "requirements.node", FIELD_TEXT},
    {"trusted", NULL, "keep it off strangers' nodes", "requirements.trusted", FIELD_TEXT},
    {"max-latency", "DURATION", "the longest that it may wait to start", "requirements.max_latency",
     FIELD_DURATION},
    {"duration", "DURATION", "how long it is expected to take", "requirements.duration",
     FIELD_DURATION},
    {"max-price", "AMOUNT", "the most for an hour of all that it holds", "requirements.max_price",
     FIELD_DECIMAL},
    {"region", "NAME", "where it must run", "requirements.region", FIELD_TEXT},
    {"min-reputation", "N", "of its provider, up to 100", "requirements.min_reputation",
     FIELD_DECIMAL},
    {"auction", "DURATION", "let providers bid for it so long; needs --duration",
     "requirements.auction", FIELD_DURATION},
    {.name = "wait", .help = "wait until it has ended; --output-dir does so too"},
    {0}};

const cli_command job_submit_command = {
    .name = "job submit",
    .summary = "Sends a model and its inputs to the daemon, as a job",
    .details =
        "A model's external data goes with it, and nothing that the daemon has is sent again.\n"
        "A content id may stand for any file. Unless it waits, it prints the job's id alone.\n",
    .syntax = {"[MODEL]", .takes = TAKES_SERVER | TAKES_OUTPUT_DIR, .own_flags = submit_flags},
    .run = submit_job};
