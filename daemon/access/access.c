/* Checks tokens against a copy of the store's, and writes the first one. */
#include "daemon/log.h"
#include "daemon/matching/traits.h"
#include "internal.h"
#include "lib/files/files.h"
#include "lib/text/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCHEME "Bearer "
#define CHALLENGE SCHEME "realm=\"motley\""

struct access {
    store_call reading; /* first */
    motleyd *daemon;
    token_table *table, *fresh;
    bool is_reading, is_stale;
    char *join_token;
};

/* A secret is 256 random bits, so a fast hash is as safe as a slow one. */
static void hash_secret(const char *secret, uint8_t hash[TOKEN_HASH_SIZE]) {
    (void)crypto_generichash(hash, TOKEN_HASH_SIZE, (const uint8_t *)secret, strlen(secret), NULL,
                             0);
}

void token_draw(new_token *token, char secret[SECRET_SIZE]) {
    uint8_t random[32];
    randombytes_buf(random, sizeof random);
    char *digits = stpcpy(secret, "motley_");
    (void)sodium_bin2hex(digits, SECRET_SIZE - (size_t)(digits - secret), random, sizeof random);
    hash_secret(secret, token->hash);
    randombytes_buf(random, sizeof random);
    (void)sodium_bin2hex(token->id, TOKEN_ID_SIZE, random, TOKEN_ID_SIZE / 2);
}

void access_replace_tokens(motleyd *daemon, token_table *table) {
    free(daemon->access->table);
    daemon->access->table = table;
    daemon->access->is_stale |= daemon->access->is_reading; /* that may be from before this */
}

bool access_has_one_owner(const motleyd *daemon) {
    return daemon->access->table->owner_count == 1;
}

/* The time that this takes tells only of hashes, from which no secret follows. */
static int by_hash(const void *a, const void *b) {
    return memcmp(a, b, TOKEN_HASH_SIZE);
}

/* NULL if it has none. */
static const char *secret_of(const http_request *request) {
    const char *header = http_header(request, "Authorization");
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return NULL;
    return header + strlen(SCHEME) + strspn(header + strlen(SCHEME), " ");
}

static bool has_node_secret(const motleyd *daemon, const http_request *request) {
    const char *secret = secret_of(request);
    return secret && strlen(secret) == NODE_SECRET_SIZE - 1 &&
           sodium_memcmp(secret, daemon->node_secret, NODE_SECRET_SIZE - 1) == 0;
}

/* It gets no more than the route needs, and never an administrator's. */
static bool admit_for_owner(http_request *request, const char *named, role needed,
                            bool is_forwarded) {
    char *name;
    caller *who = http_note(request);
    *who = (caller){.owner_id = strtoll(named, &name, 10),
                    .role = needed,
                    .max_stored_bytes = NO_CAP,
                    .max_run_us = NO_CAP,
                    .is_forwarded = is_forwarded};
    if (who->owner_id > 0 && who->owner_id <= INT32_MAX && *name == ' ' && needed <= ROLE_USER &&
        text_is_printable(name) && strlen(name + 1) < sizeof who->owner) {
        memcpy(who->owner, name + 1, strlen(name));
        return true;
    }
    http_fail(request, 403, CALLER_HEADER " is not \"ID NAME\", or not for this route");
    return false;
}

/* NULL, with the reason, unless the request has a token that holds. */
static const token_record *find_token(const motleyd *daemon, const http_request *request,
                                      const char **out_problem) {
    const char *secret = secret_of(request);
    *out_problem = "this needs a token: send \"Authorization: Bearer TOKEN\"";
    if (!secret)
        return NULL;
    uint8_t hash[TOKEN_HASH_SIZE];
    hash_secret(secret, hash);
    const token_table *table = daemon->access->table;
    const token_record *token = bsearch(hash, table->tokens, table->count, sizeof *token, by_hash);
    *out_problem = token ? "this token has expired" : "this token is unknown, or was revoked";
    return token && (!token->expires_us || token->expires_us > wall_us()) ? token : NULL;
}

bool access_admit(http_request *request, const http_route *route, void *context) {
    _Static_assert(sizeof(caller) <= HTTP_NOTE_SIZE, "a caller is the request's note");
    const motleyd *daemon = context;
    role needed = route->access & ACCESS_ROLE;
    if (needed == ROLE_NONE)
        return true;
    caller *who = http_note(request);
    const char *named = http_header(request, CALLER_HEADER);
    if (named && has_node_secret(daemon, request))
        return admit_for_owner(request, named, needed, true);
    if (!named && (route->access & ACCESS_OPEN_ALONE) && access_has_one_owner(daemon) &&
        http_server_is_loopback(daemon->http)) {
        *who = (caller){.owner = FIRST_OWNER,
                        .role = needed,
                        .owner_id = FIRST_OWNER_ID,
                        .max_stored_bytes = NO_CAP,
                        .max_run_us = NO_CAP};
        return true;
    }
    const char *problem;
    const token_record *token = find_token(daemon, request, &problem);
    if (!token) {
        http_set_header(request, "WWW-Authenticate",
                        secret_of(request) ? CHALLENGE ", error=\"invalid_token\"" : CHALLENGE);
        http_fail(request, 401, "%s", problem);
        return false;
    }
    *who = token->holder;
    if (named && (route->access & ACCESS_BY_WORKERS) && who->role >= ROLE_ADMIN &&
        caller_is_house(who))
        return admit_for_owner(request, named, needed, false);
    if (who->role == ROLE_ADMIN ||
        (who->role == ROLE_WORKER ? needed == ROLE_WORKER : who->role >= needed))
        return true;
    http_fail(request, 403, "this needs the role \"%s\", and the token has \"%s\"",
              role_names[needed], role_names[who->role]);
    return false;
}

typedef struct first_call {
    store_call call;
    char path[PATH_MAX];
    char secret[SECRET_SIZE];
    token_table *table;
} first_call;

static int write_private_file(const first_call *first, const char *folder) {
    char temporary[PATH_MAX], line[SECRET_SIZE + 1];
    int cause = path_print(temporary, "%s.new", first->path);
    if (cause || (unlink(temporary) != 0 && errno != ENOENT))
        return cause ? cause : errno;
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno;
    cause = write_all(
        file, line,
        (size_t)snprintf(line, sizeof line, "%s%s", first->secret, *first->secret ? "\n" : ""));
    if (!cause && (fsync(file) != 0 || rename(temporary, first->path) != 0))
        cause = errno;
    (void)close(file);
    return cause ? cause : sync_folder(folder);
}

static motley_status read_tokens(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    ((first_call *)call)->table = store_token_table(within);
    return store_has_administrator(within) ? MOTLEY_OK : STORE_ABSENT;
}

static motley_status add_first_token(store_call *call, transaction *within, motley_error *error) {
    first_call *first = (first_call *)call;
    new_token token = {.owner = FIRST_OWNER, .name = "admin.token", .role = ROLE_ADMIN};
    token_draw(&token, first->secret);
    json_decref(store_add_token(within, &token));
    transaction_announce(within, NOTICE_ACCESS);
    return read_tokens(call, within, error);
}

/* An empty file asks for a new token. That is how an operator recovers from losing it, and how the
 * next start goes on if this one dies between the store and the file. */
static motley_status ensure_first_token(motleyd *daemon, first_call *first, motley_error *error) {
    int cause = path_print(first->path, "%s/admin.token", daemon->data_dir);
    motley_status status = store_write_now(daemon, &first->call, error);
    access_replace_tokens(daemon, first->table);
    struct stat info;
    if (status != STORE_ABSENT && (status || stat(first->path, &info) != 0 || info.st_size))
        return status;
    cause = cause ? cause : write_private_file(first, daemon->data_dir);
    if (cause)
        return fail_on_disk(cause, first->path, error);
    first->call.run = add_first_token;
    status = store_write_now(daemon, &first->call, error);
    access_replace_tokens(daemon, first->table);
    if (status != MOTLEY_OK)
        return status;
    cause = write_private_file(first, daemon->data_dir);
    if (cause)
        return fail_on_disk(cause, first->path, error);
    log_event(LOG_INFO, "wrote an administrator's token", "{s:o}", "file", text_json(first->path));
    return MOTLEY_OK;
}

/* Other coordinators' changes */

static motley_status read_again(store_call *call, transaction *within, motley_error *error) {
    (void)error;
    ((struct access *)call)->fresh = store_token_table(within);
    return MOTLEY_OK;
}

static void hear(motleyd *daemon, uint32_t notices) {
    struct access *state = daemon->access;
    if (!(notices & NOTICE_ACCESS) || daemon->is_draining)
        return;
    state->is_stale = state->is_reading;
    if (state->is_reading)
        return;
    state->is_reading = true;
    store_read(daemon, &state->reading);
}

static void take_fresh(store_call *call, const motley_error *error) {
    struct access *state = (struct access *)call;
    state->is_reading = false;
    if (error || state->is_stale)
        free(state->fresh);
    else
        access_replace_tokens(state->daemon, state->fresh);
    state->fresh = NULL;
    if (state->is_stale)
        hear(state->daemon, NOTICE_ACCESS);
}

/* A worker knows one token: that with which it joins, which is its own administrator's. */

const char *access_join_token(const motleyd *daemon) {
    return daemon->access->join_token;
}

static motley_status read_join_token(struct access *state, motley_error *error) {
    const char *path = setting_text(state->daemon->settings, "pool.token_file", 0);
    if (!*path)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--join needs --token-file");
    text_buffer text = {0};
    const motley_status status = text_read_token(path, &text, error);
    char *token = state->join_token = text.data;
    if (status != MOTLEY_OK)
        return error->status = MOTLEY_USAGE;
    if (!(state->table = calloc(1, sizeof *state->table + sizeof *state->table->tokens)))
        return OUT_OF_MEMORY(error);
    state->table->count = 1;
    state->table->tokens->holder =
        (caller){FIRST_OWNER, ROLE_ADMIN, FIRST_OWNER_ID, NO_CAP, NO_CAP, false};
    hash_secret(token, state->table->tokens->hash);
    return MOTLEY_OK;
}

/* The part */

static motley_status start(motleyd *daemon, motley_error *error) {
    struct access *state = daemon->access = calloc(1, sizeof *state);
    if (!state)
        return OUT_OF_MEMORY(error);
    state->reading = (store_call){.run = read_again, .done = take_fresh};
    state->daemon = daemon;
    if (!daemon->store)
        return read_join_token(state, error);
    first_call first = {.call.run = read_tokens};
    motley_status status = ensure_first_token(daemon, &first, error);
    sodium_memzero(first.secret, sizeof first.secret);
    return status == MOTLEY_OK ? access_add_routes(daemon, error) : status;
}

static void destroy(motleyd *daemon) {
    if (daemon->access) {
        free(daemon->access->table);
        free(daemon->access->join_token);
    }
    free(daemon->access);
}

const motleyd_part access_part = {.start = start, .hear = hear, .destroy = destroy};
