#include "rule.h"

ROUTER_MODULE("tensor", "Sends requests to tensor-parallel groups", TENSOR_GROUPS,
              "tensor-parallel group", FEWEST_FOR_ITS_CORES)
