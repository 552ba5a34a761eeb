/* motley token and motley owner. */
#include "cli/fields.h"
#include "commands.h"
#include "remote.h"
#include "table.h"

/* Tokens */

static motley_status create_token(invocation *call, motley_error *error) {
    if (json_object_set_new(call->fields, "owner", text_json(name_in(call))) != 0)
        return OUT_OF_MEMORY(error);
    MOTLEY_TRY(remote_call(call->server, "POST", call->fields, &call->report, error, "/v1/tokens"));
    if (call->options->json)
        return MOTLEY_OK;
    say("%s", text_field(call->report, "token"));
    tell("that is token %s, for %s with the role %s; it is not shown again",
         text_field(call->report, "id"), text_field(call->report, "owner"),
         text_field(call->report, "role"));
    return MOTLEY_OK;
}

static motley_status list_tokens(invocation *call, motley_error *error) {
    static const column columns[] = {{"id", "id", AS_IT_IS},
                                     {"owner", "owner", AS_IT_IS},
                                     {"role", "role", AS_IT_IS},
                                     {"created", "created_at", AS_TIME},
                                     {"expires", "expires_at", AS_TIME},
                                     {"name", "name", AS_IT_IS},
                                     {0}};
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/tokens"));
    print_table(call, "tokens", columns);
    return MOTLEY_OK;
}

static motley_status revoke_token(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "DELETE", NULL, &call->report, error, "/v1/tokens/%s",
                           name_in(call)));
    if (!call->options->json)
        say("%s: revoked", name_in(call));
    return MOTLEY_OK;
}

static const own_flag token_flags[] = {
    {"role", "client|user|admin|worker",
     "inference only; also its owner's jobs (the default); all; or only joining the pool", "role",
     FIELD_CHOICE},
    {"name", "TEXT", "what it is for", "name", FIELD_TEXT},
    {"expires-in", "DURATION", "by default it does not expire", "expires_in", FIELD_DURATION},
    {0}};

const cli_command token_create_command = {
    .name = "token create",
    .summary = "Makes a token for an owner, who is added if new",
    .details =
        FOR_ADMINISTRATORS "Standard output is the new token alone, which is shown only once.\n",
    .syntax = {"OWNER", .takes = TAKES_SERVER, .own_flags = token_flags},
    .run = create_token};

const cli_command token_list_command = {.name = "token list",
                                        .summary = "Lists the tokens, without their secrets",
                                        .details = FOR_ADMINISTRATORS,
                                        .syntax = {.takes = TAKES_SERVER},
                                        .run = list_tokens};

const cli_command token_revoke_command = {.name = "token revoke",
                                          .summary =
                                              "Ends a token, by the id that `token list` shows",
                                          .details = FOR_ADMINISTRATORS,
                                          .syntax = {"ID", .takes = TAKES_SERVER},
                                          .run = revoke_token};

/* Owners */

static const column owner_columns[] = {{"name", "name", AS_IT_IS},
                                       {"weight", "weight", AS_IT_IS},
                                       {"queued", "queued", AS_IT_IS},
                                       {"max queued", "max_queued", AS_IT_IS},
                                       {"stored", "stored_bytes", AS_BYTES},
                                       {"max stored", "max_stored_bytes", AS_BYTES},
                                       {"max priority", "max_priority", AS_IT_IS},
                                       {"max GPUs", "max_gpus", AS_IT_IS},
                                       {"max run time", "max_run_time", AS_SECONDS},
                                       {0}};

static motley_status list_owners(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/owners"));
    print_table(call, "owners", owner_columns);
    return MOTLEY_OK;
}

static motley_status show_owner(invocation *call, motley_error *error) {
    MOTLEY_TRY(remote_call(call->server, "GET", NULL, &call->report, error, "/v1/owners/%s",
                           name_in(call)));
    print_fields(call, call->report, owner_columns);
    return MOTLEY_OK;
}

static motley_status set_owner(invocation *call, motley_error *error) {
    if (!json_object_size(call->fields))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "no flag says what to set; see `motley owner set --help`");
    MOTLEY_TRY(remote_call(call->server, "PATCH", call->fields, &call->report, error,
                           "/v1/owners/%s", name_in(call)));
    print_fields(call, call->report, owner_columns);
    return MOTLEY_OK;
}

static const own_flag owner_flags[] = {
    {"weight", "N", "its share among the owners of jobs of one priority", "weight", FIELD_NUMBER},
    {"max-priority", PRIORITIES, "the highest that its jobs may have", "max_priority",
     FIELD_CHOICE | FIELD_OR_NONE},
    {"max-gpus", "N", "GPUs at one time", "max_gpus", FIELD_COUNT | FIELD_OR_NONE},
    {"max-queued", "N", "jobs that have not ended", "max_queued", FIELD_COUNT | FIELD_OR_NONE},
    {"max-stored-bytes", "SIZE", "of all its blobs", "max_stored_bytes",
     FIELD_SIZE | FIELD_OR_NONE},
    {"max-run-time", "DURATION", "of one job", "max_run_time", FIELD_DURATION | FIELD_OR_NONE},
    {0}};

const cli_command owner_list_command = {.name = "owner list",
                                        .summary =
                                            "Lists the owners, with their use and their caps",
                                        .details = "",
                                        .syntax = {.takes = TAKES_SERVER},
                                        .run = list_owners};

const cli_command owner_show_command = {.name = "owner show",
                                        .summary = "Shows one owner",
                                        .details = "",
                                        .syntax = {"NAME", .takes = TAKES_SERVER},
                                        .run = show_owner};

const cli_command owner_set_command = {
    .name = "owner set",
    .summary = "Sets an owner's weight and caps",
    .details = FOR_ADMINISTRATORS "The value `none` lifts a cap.\n",
    .syntax = {"NAME", .takes = TAKES_SERVER, .own_flags = owner_flags},
    .run = set_owner};
