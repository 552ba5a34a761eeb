/* Between ranks.c, which runs a rank, and rank_command.c, which says what that is. */
#ifndef DAEMON_NODE_RANKS_H
#define DAEMON_NODE_RANKS_H

#include "node.h"

/* In the rank's folder. */
#define RANK_SCRIPT "rank.sh"
#define RANK_OUTPUTS "out"
#define RANK_REPORT "report.json"

motley_status rank_lay_out(attempt *tried, const char *folder, motley_error *error);

#endif
