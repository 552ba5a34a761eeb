#include "rule.h"

ROUTER_MODULE("round-robin", "Sends requests to each node in turn", ALL_REPLICAS,
              "node or first rank of a group", IN_TURN)
