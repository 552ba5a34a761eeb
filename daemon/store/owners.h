/* Owners, their caps and their tokens. */
#ifndef DAEMON_STORE_OWNERS_H
#define DAEMON_STORE_OWNERS_H

#include "daemon/caller.h"
#include "store.h"

enum { TOKEN_HASH_SIZE = 32, TOKEN_ID_SIZE = 17 };
#define NO_CAP (-1)

typedef struct owner_caps {
    double weight;
    int64_t max_priority;
    int64_t max_gpus; /* this and the rest may be NO_CAP */
    int64_t max_queued;
    int64_t max_stored_bytes;
    int64_t max_run_us;
} owner_caps;

typedef struct owner_record {
    int64_t id;
    char name[OWNER_SIZE];
    owner_caps caps;
    int64_t queued;
    int64_t stored_bytes;
    double recent_use;
    int64_t used_us;
} owner_record;

typedef struct token_record {
    uint8_t hash[TOKEN_HASH_SIZE]; /* first, as the key to search by */
    int64_t expires_us;            /* 0 for never */
    caller holder;
} token_record;

/* What checking a request needs, so that it never waits for the store. */
typedef struct token_table {
    int64_t owner_count;
    size_t count;
    token_record tokens[]; /* in the order of their hashes */
} token_table;

typedef struct new_token {
    char id[TOKEN_ID_SIZE];
    uint8_t hash[TOKEN_HASH_SIZE];
    const char *owner;
    const char *name;
    role role;
    int64_t lifetime_us; /* 0 for no end */
} new_token;

bool store_get_owner(transaction *within, int64_t id, owner_record *out_owner);
motley_status store_find_owner(transaction *within, const char *name, owner_record *out_owner,
                               motley_error *error);
void store_set_caps(transaction *within, int64_t id, const owner_caps *caps);

/* As the API gives them: the one with this id, or with 0 all. The caller releases the list. */
json_t *store_list_owners(transaction *within, int64_t id);

/* Adds the owner too, if it is new. Returns the token as the API gives it, less its secret. */
json_t *store_add_token(transaction *within, const new_token *token);
json_t *store_list_tokens(transaction *within);

/* Refuses to revoke the last administrator's token. */
motley_status store_revoke_token(transaction *within, const char *id, motley_error *error);
bool store_has_administrator(transaction *within);

/* The caller frees it. */
token_table *store_token_table(transaction *within);

#endif
