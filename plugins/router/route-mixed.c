#include "rule.h"

ROUTER_MODULE("mixed", "Sends requests to the node or group that is least busy for its cores",
              ALL_REPLICAS, "node or first rank of a group", FEWEST_FOR_ITS_CORES)
