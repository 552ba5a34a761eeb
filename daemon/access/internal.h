/* Between the checking of tokens and the routes that manage them. */
#ifndef DAEMON_ACCESS_INTERNAL_H
#define DAEMON_ACCESS_INTERNAL_H

#include "access.h"
#include "daemon/store/owners.h"

enum { SECRET_SIZE = sizeof "motley_" + 64 };

/* Makes a new secret, and fills in the token's id and hash. */
void token_draw(new_token *token, char secret[SECRET_SIZE]);

/* Takes `table`. */
void access_replace_tokens(motleyd *daemon, token_table *table);

motley_status access_add_routes(motleyd *daemon, motley_error *error);

#endif
