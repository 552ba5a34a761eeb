#include "rule.h"

ROUTER_MODULE("affinity", "Keeps sessions on their nodes, and sends the rest to the least busy",
              ALL_REPLICAS, "node or first rank of a group", FEWEST_REQUESTS)
