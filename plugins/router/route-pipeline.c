#include "rule.h"

ROUTER_MODULE("pipeline", "Sends requests to the first stages of pipelines", PIPELINES,
              "first stage of a pipeline", FEWEST_FOR_ITS_CORES)
