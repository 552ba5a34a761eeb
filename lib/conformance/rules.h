/* Every rule: its id, the interface that it binds, its name, and what it demands. */
#ifndef CONFORMANCE_RULES_H
#define CONFORMANCE_RULES_H

enum {
    ANY_PLUGIN = 1,
    PROCESSOR = 2,
    POLICY = 4,
    FRONTEND = 8,
    TRANSFORM = 16,
    MARKET = 32,
    RUNNER = 64,
    TRANSPORT = 128,
    ROUTER = 256
};

#define RULES(X)                                                                                   \
    X(ONE_SYMBOL, ANY_PLUGIN, "one-symbol", "exports motley_plugin_v1 and nothing else")           \
    X(NO_CORE, ANY_PLUGIN, "no-core", "reaches the core through the host table alone")             \
    X(LOADS, ANY_PLUGIN, "loads", "finds all its libraries and symbols")                           \
    X(PURE_DESCRIPTION, ANY_PLUGIN, "pure-description", "describes itself with no side effect")    \
    X(STRUCT_SIZES, ANY_PLUGIN, "struct-sizes", "starts each struct with its size")                \
    X(NAME, ANY_PLUGIN, "name", "has a valid name, and a file named after it")                     \
    X(INTERFACES, ANY_PLUGIN, "interfaces", "offers versioned, complete interfaces")               \
    X(SETTINGS, ANY_PLUGIN, "settings", "declares its settings, with type, default and help")      \
    X(STARTS, ANY_PLUGIN, "starts", "starts in a runtime")                                         \
    X(TWO_INSTANCES, ANY_PLUGIN, "two-instances", "runs twice at once, sharing nothing")           \
    X(FREES_MEMORY, ANY_PLUGIN, "frees-memory", "gives back the memory that it takes")             \
    X(ERROR_MESSAGES, ANY_PLUGIN, "error-messages", "says why a call failed")                      \
    X(NO_SIGNALS, ANY_PLUGIN, "no-signals", "handles no signal")                                   \
    X(NO_ENVIRONMENT, ANY_PLUGIN, "no-environment", "leaves the environment alone")                \
    X(NO_EXIT, ANY_PLUGIN, "no-exit", "never exits")                                               \
    X(NO_CRASH, ANY_PLUGIN, "no-crash", "never crashes")                                           \
    X(NO_HANG, ANY_PLUGIN, "no-hang", "ends each step within the time limit")                      \
    X(OFFERS_ONCE, PROCESSOR, "offers-once", "offers a node at most once")                         \
    X(OFFERS_ASKED, PROCESSOR, "offers-asked", "answers only for the nodes it is asked about")     \
    X(ESTIMATES, PROCESSOR, "estimates", "gives finite estimates, none below 0")                   \
    X(DECLINE_REASONS, PROCESSOR, "decline-reasons", "says why it declines a node")                \
    X(UNKNOWN_ATTRIBUTES, PROCESSOR, "unknown-attributes", "declines an unknown attribute")        \
    X(MATCHES_CPU, PROCESSOR, "matches-cpu", "computes what cpu does")                             \
    X(REBINDS, PROCESSOR, "rebinds", "does so too as free sizes change")                           \
    X(EMPTY_TENSORS, PROCESSOR, "empty-tensors", "does so too on empty tensors")                   \
    X(CONCURRENT_SESSIONS, PROCESSOR, "concurrent-sessions", "does so too on several threads")     \
    X(CHECKS_INDICES, PROCESSOR, "checks-indices", "refuses an index that is out of range")        \
    X(KEEPS_INPUTS, PROCESSOR, "keeps-inputs", "leaves its inputs as they were")                   \
    X(WHOLE_OUTPUTS, PROCESSOR, "whole-outputs", "writes all of each output")                      \
    X(STAYS_INSIDE, PROCESSOR, "stays-inside", "writes nothing outside its buffers")               \
    X(COMPLETES_ONCE, PROCESSOR, "completes-once", "ends each submit and copy exactly once")       \
    X(COPIES, PROCESSOR, "copies", "gives back the bytes that were copied to it")                  \
    X(PLACES, POLICY, "places", "places each group on one of its choices")                         \
    X(CHOOSES, POLICY, "chooses", "chooses one of a decision's choices")                           \
    X(KEEPS_TICKETS, POLICY, "keeps-tickets", "loses no ticket")                                   \
    X(POPS_ONCE, POLICY, "pops-once", "gives a ticket once for each push")                         \
    X(ANY_WORKER, POLICY, "any-worker", "lets any worker pop any ticket")                          \
    X(REMOVES, POLICY, "removes", "takes back a ticket if and only if it is queued")               \
    X(CONCURRENT_QUEUES, POLICY, "concurrent-queues", "is concurrent if it says so")               \
    X(SERIAL_RESULT, POLICY, "serial-result", "runs a task graph to the serial result")            \
    X(OWN_DOMAINS, FRONTEND, "own-domains", "answers for no domain but its own")                   \
    X(UNKNOWN_OPERATORS, FRONTEND, "unknown-operators", "calls an unknown operator unsupported")   \
    X(RECOGNISES, FRONTEND, "recognises", "rates any file from 0 to 100")                          \
    X(BAD_FILES, FRONTEND, "bad-files", "refuses a missing file, and noise")                       \
    X(POSTS_ALL, MARKET, "posts-all", "moves money only by postings, and overdraws nobody")        \
    X(BAD_MONEY, MARKET, "bad-money", "refuses bad, unfunded and foreign commands")                \
    X(CLEAN_REFUSALS, MARKET, "clean-refusals", "changes nothing when it refuses")                 \
    X(KEEPS_BUDGETS, MARKET, "keeps-budgets", "charges a job no more than its budget")             \
    X(FREES_ESCROW, MARKET, "frees-escrow", "leaves nothing in a settled job's escrow")            \
    X(SPONSORS, MARKET, "sponsors", "meters a sponsored job whose owner has no funds")             \
    X(REPLAYS, MARKET, "replays", "is rebuilt by a snapshot and the commands since")               \
    X(BAD_SNAPSHOTS, MARKET, "bad-snapshots", "refuses a snapshot that is cut short, and noise")   \
    X(JUDGES_REQUESTS, RUNNER, "judges-requests", "takes or refuses a request, always alike")      \
    X(STOPS, RUNNER, "stops", "stops when its job is stopped")                                     \
    X(WAITS_FOR_LAUNCH, TRANSPORT, "waits-for-launch", "claims no launch that there was not")      \
    X(LONE_RANK, TRANSPORT, "lone-rank", "as the only rank, keeps what it gives a collective")     \
    X(ROUTES, ROUTER, "routes", "chooses one of the replicas, or says that none will do")          \
    X(KEEPS_SESSIONS, ROUTER, "keeps-sessions", "keeps a session where it is")                     \
    X(SAME_PORTS, TRANSFORM, "same-ports", "gives a finished graph with the same ports")           \
    X(SAME_RESULTS, TRANSFORM, "same-results", "gives a graph with the same results")

#define RULE_ID(id, ...) RULE_##id,
typedef enum rule { RULES(RULE_ID) RULE_COUNT } rule;
#undef RULE_ID

#endif
