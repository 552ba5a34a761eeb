/* The settings, a row each. A group's rows stand together, as `config show` prints them so. */

/* NAME, TYPE, DEFAULT, whether a reload changes it (LIVE or FIXED), the least and the most for a
 * number, HELP, and the choices for a text. */
#define PROGRAM_SETTINGS(ROW)                                                                      \
    DAEMON_SETTINGS(ROW)                                                                           \
    HTTP_SETTINGS(ROW)                                                                             \
    SERVING_SETTINGS(ROW)                                                                          \
    LANGUAGE_SETTINGS(ROW)                                                                         \
    BLOB_SETTINGS(ROW)                                                                             \
    JOB_SETTINGS(ROW)                                                                              \
    POOL_SETTINGS(ROW)                                                                             \
    DISCOVERY_SETTINGS(ROW)                                                                        \
    FUNCTION_SETTINGS(ROW)                                                                         \
    KERNEL_SETTINGS(ROW)                                                                           \
    BILLING_SETTINGS(ROW)

/* clang-format off */

#define DAEMON_SETTINGS(ROW) \
    ROW("daemon.listen", TEXT, "127.0.0.1:8000", FIXED, 0, ANY, "the address and port", NULL) \
    ROW("daemon.data_dir", PATH, "", FIXED, 0, ANY, \
        "the folder of the store and the blobs; empty for ~/.local/share/motley", NULL) \
    ROW("daemon.store", TEXT, "", FIXED, 0, ANY, \
        "postgresql://... or sqlite:FILE; empty for a file in the data folder", NULL) \
    ROW("daemon.store_timeout", DURATION, "10s", FIXED, 100000000, 3600000000000, \
        "how long PostgreSQL may be silent, or another program may lock SQLite", NULL) \
    ROW("daemon.name", TEXT, "", FIXED, 0, ANY, "this node's name; empty for the host's", NULL) \
    ROW("daemon.tls_cert_file", PATH, "", LIVE, 0, ANY, "a certificate chain in PEM, for HTTPS", NULL) \
    ROW("daemon.tls_key_file", PATH, "", LIVE, 0, ANY, "its private key in PEM", NULL) \
    ROW("daemon.allow_plain_http", BOOL, "false", FIXED, 0, ANY, \
        "whether it may listen beyond loopback without TLS", NULL) \
    ROW("daemon.hosts", TEXTS, "", LIVE, 0, ANY, \
        "names by which clients may call it, besides its addresses", NULL) \
    ROW("daemon.drain_timeout", DURATION, "30s", LIVE, 0, ANY, \
        "how long running work may go on after SIGTERM", NULL) \
    ROW("daemon.log_level", TEXT, "info", LIVE, 0, ANY, "the least that is logged", \
        "error warning info debug") \
    ROW("daemon.log_format", TEXT, "json", LIVE, 0, ANY, "how a line is written", "json logfmt")

#define HTTP_SETTINGS(ROW) \
    ROW("http.max_headers", SIZE, "32KiB", LIVE, 1024, ANY, "of a request", NULL) \
    ROW("http.max_body", SIZE, "1MiB", LIVE, 1024, ANY, "of a request without tensors", NULL) \
    ROW("http.max_tensor_body", SIZE, "256MiB", LIVE, 1024, ANY, "of one with tensors", NULL) \
    ROW("http.max_buffered", SIZE, "1GiB", LIVE, 1024, ANY, "of all bodies at one time", NULL) \
    ROW("http.max_connections", INT, "4096", LIVE, 1, ANY, \
        "at one time, and two more for each worker", NULL) \
    ROW("http.header_timeout", DURATION, "10s", LIVE, 1, ANY, "for a request's headers", NULL) \
    ROW("http.idle_timeout", DURATION, "75s", LIVE, 1, ANY, "between requests", NULL) \
    ROW("http.stall_timeout", DURATION, "10s", LIVE, 1, ANY, \
        "how long a body may move slower than min_rate", NULL) \
    ROW("http.min_rate", SIZE, "1KiB", LIVE, 1, ANY, "a second", NULL)

#define SERVING_SETTINGS(ROW) \
    ROW("serving.models", PATH, "", FIXED, 0, ANY, "the folder of the models to serve", NULL) \
    ROW("serving.memory_limit", SIZE, "0", LIVE, 0, ANY, \
        "for the weights of loaded models; 0 is a quarter of the machine's memory", NULL) \
    ROW("serving.instances", INT, "0", LIVE, 0, 1024, \
        "runs of one model at a time; 0 is one for each core, up to 4", NULL) \
    ROW("serving.max_queued", INT, "1024", LIVE, 1, ANY, "requests that wait for one model", NULL) \
    ROW("serving.max_batch", INT, "64", LIVE, 1, ANY, "rows that are joined into one run", NULL) \
    ROW("serving.batch_budget", DURATION, "50ms", LIVE, 0, ANY, \
        "requests are joined only while their run is expected to take no longer", NULL) \
    ROW("serving.quick_run", DURATION, "100us", LIVE, 0, 10000000, \
        "a run that is known to be quicker is done by the thread that reads requests", NULL) \
    ROW("serving.poll", DURATION, "200us", LIVE, 0, 10000000, \
        "while quick runs come closer together than this, that thread does not sleep", NULL) \
    ROW("serving.max_run_memory", SIZE, "0", LIVE, 0, ANY, \
        "the working memory of one run; 0 is a quarter of the machine's memory", NULL) \
    ROW("serving.max_run_time", DURATION, "5min", LIVE, 1, ANY, "after which a run is stopped", NULL) \
    ROW("serving.max_answer", SIZE, "1GiB", LIVE, 1, ANY, "of one request", NULL) \
    ROW("serving.max_sequences", INT, "1024", LIVE, 1, ANY, "open on one model", NULL) \
    ROW("serving.sequence_idle", DURATION, "60s", LIVE, 1, ANY, \
        "how long a sequence is kept after its last step", NULL)

#define LANGUAGE_SETTINGS(ROW) \
    ROW("language.max_streams", INT, "8", LIVE, 1, 1024, "texts that a model writes at one time", NULL) \
    ROW("language.max_context", INT, "0", LIVE, 0, 16777216, \
        "the most tokens of one text, with its prompt; 0 is the model's limit", NULL) \
    ROW("language.step_tokens", INT, "256", LIVE, 1, 65536, \
        "tokens of prompts that one step reads, while the other texts wait", NULL) \
    ROW("language.mesh", TEXT, "", FIXED, 0, ANY, \
        "under mpiexec, how its ranks share each model: tensor, pipeline, data or sizes", NULL) \
    ROW("language.max_requests", INT, "256", LIVE, 1, 4096, "that run or wait", NULL) \
    ROW("language.max_loaded", INT, "2", LIVE, 1, ANY, "models, beyond which idle ones go", NULL) \
    ROW("language.keep_warm", DURATION, "10min", LIVE, 0, ANY, \
        "how long an idle model stays loaded", NULL)

#define BLOB_SETTINGS(ROW) \
    ROW("blobs.dir", PATH, "", FIXED, 0, ANY, \
        "the folder that coordinators share; empty for the first one's, or the data folder's", NULL) \
    ROW("blobs.max_size", SIZE, "1TiB", LIVE, 1, ANY, "of one blob", NULL) \
    ROW("blobs.keep", DURATION, "7d", LIVE, 1, ANY, \
        "how long a blob that no job needs is kept after its last use", NULL) \
    ROW("blobs.min_free", SIZE, "64MiB", LIVE, 0, ANY, \
        "the free disk space below which new blobs and jobs are refused", NULL)

#define JOB_SETTINGS(ROW) \
    ROW("jobs.cores", INT, "0", LIVE, 0, 1024, "the cores for jobs; 0 is the core budget", NULL) \
    ROW("jobs.memory", SIZE, "0", LIVE, 0, ANY, "the memory for jobs; 0 is the machine's", NULL) \
    ROW("jobs.reserved_memory", SIZE, "0", LIVE, 0, ANY, "of that, for critical jobs only", NULL) \
    ROW("jobs.reserved_gpus", INT, "0", LIVE, 0, 64, "GPUs for critical jobs only", NULL) \
    ROW("jobs.retries", INT, "2", LIVE, 0, 100, "for a job that does not say", NULL) \
    ROW("jobs.retry_delay", DURATION, "1s", LIVE, 0, 3600000000000, \
        "before the first retry; it then doubles", NULL) \
    ROW("jobs.max_restarts", INT, "100", LIVE, 0, ANY, \
        "how often a job starts again after its node died", NULL) \
    ROW("jobs.lease", DURATION, "15s", LIVE, 100000000, 86400000000000, \
        "how long a lease lasts unless it is renewed", NULL) \
    ROW("jobs.share_half_life", DURATION, "10min", LIVE, 1000000, ANY, \
        "how soon an owner's past use counts half as much", NULL) \
    ROW("jobs.max_queued", INT, "1000000", LIVE, 0, ANY, \
        "jobs that have not ended, of an owner who has no cap of its own", NULL) \
    ROW("jobs.max_log", SIZE, "1MiB", LIVE, 4096, ANY, "of one attempt at a job", NULL) \
    ROW("jobs.keep_warm", DURATION, "30s", LIVE, 0, ANY, \
        "how long models stay loaded for jobs after the last has ended", NULL) \
    ROW("jobs.keep", DURATION, "30d", LIVE, 1, ANY, \
        "how long a job and its outputs are kept after it has ended", NULL)

#define POOL_SETTINGS(ROW) \
    ROW("pool.join", TEXTS, "", FIXED, 0, ANY, \
        "makes this a worker: its coordinators' URLs, and \"discover\" for those it finds", NULL) \
    ROW("pool.token_file", PATH, "", FIXED, 0, ANY, "the token with which it joins", NULL) \
    ROW("pool.coordinator_only", BOOL, "false", FIXED, 0, ANY, "whether it runs no jobs", NULL) \
    ROW("pool.ca_file", PATH, "", FIXED, 0, ANY, \
        "the authorities, in PEM, of other nodes' certificates; empty for the system's", NULL) \
    ROW("pool.address", TEXT, "", FIXED, 0, ANY, \
        "the URL at which other nodes reach this one; empty for where it listens", NULL) \
    ROW("pool.region", TEXT, "", FIXED, 0, ANY, "where this node is, for the market", NULL) \
    ROW("pool.stake", TEXT, "0", FIXED, 0, ANY, \
        "credits that a worker's owner stakes at least, from its cash, when it joins", NULL) \
    ROW("pool.formats", TEXTS, "", FIXED, 0, ANY, \
        "the weight formats that it offers; empty for all that its devices run", NULL) \
    ROW("pool.bandwidth", SIZE, "0", LIVE, 0, ANY, \
        "a second, from its coordinator; 0 to measure it", NULL) \
    ROW("pool.max_cache", SIZE, "50GiB", LIVE, 0, ANY, "of the blobs that a worker keeps", NULL) \
    ROW("pool.carry_every", DURATION, "30s", LIVE, 1, ANY, \
        "how often a running job's new checkpoints are stored, in a pool of several nodes", NULL) \
    ROW("pool.max_nodes", INT, "10000", LIVE, 0, 1000000, "past which no stranger may join", NULL) \
    ROW("pool.keep_offline", DURATION, "7d", LIVE, 1, ANY, \
        "how long a node that is offline stays on the list", NULL) \
    ROW("pool.straggler_factor", FLOAT, "2", LIVE, 0, 1000, \
        "a job that takes this many times its usual runs on an idle node too; 0 for never", NULL) \
    ROW("pool.check_share", FLOAT, "0.05", LIVE, 0, 1, \
        "of strangers' results, which a trusted node computes again", NULL) \
    ROW("pool.forfeit", TEXT, "1", LIVE, 0, ANY, "credits of stake that a wrong one costs", NULL) \
    ROW("pool.max_stranger_cost", TEXT, "10", LIVE, 0, ANY, \
        "credits that a job without a budget may cost before strangers' nodes are ruled out", NULL) \
    ROW("pool.max_stranger_output", SIZE, "1GiB", LIVE, 1, ANY, \
        "all that a stranger's node may send for one attempt at a job", NULL) \
    ROW("pool.router", TEXT, "mixed", FIXED, 0, ANY, \
        "the plugin that chooses a node for a request for inference", NULL) \
    ROW("pool.group", TEXT, "", FIXED, 0, ANY, "the nodes with which it serves models", NULL) \
    ROW("pool.group_mesh", TEXT, "tensor", FIXED, 0, ANY, "how they share the work", \
        "tensor pipeline") \
    ROW("pool.group_rank", INT, "0", FIXED, 0, 4095, "its place among them; 0 takes requests", NULL) \
    ROW("pool.group_size", INT, "1", FIXED, 1, 4096, "how many they are", NULL)

#define DISCOVERY_SETTINGS(ROW) \
    ROW("discovery.enabled", BOOL, "false", FIXED, 0, ANY, \
        "whether it says hello over UDP, and listens for others", NULL) \
    ROW("discovery.key_file", PATH, "", FIXED, 0, ANY, "the pool's key: 16 bytes or more", NULL) \
    ROW("discovery.port", INT, "50050", FIXED, 1, 65535, "to listen on and to send to", NULL) \
    ROW("discovery.bind", TEXT, "0.0.0.0", FIXED, 0, ANY, "the IPv4 address to listen on", NULL) \
    ROW("discovery.broadcast", BOOL, "true", FIXED, 0, ANY, \
        "whether hellos go to each network that this machine is on", NULL) \
    ROW("discovery.peers", TEXTS, "", FIXED, 0, ANY, "HOST or HOST:PORT, to send them to", NULL)

#define FUNCTION_SETTINGS(ROW) \
    ROW("functions.max_per_owner", INT, "256", LIVE, 0, ANY, "functions of one owner", NULL) \
    ROW("functions.max_calls", INT, "8", LIVE, 1, 256, "calls of one owner at a time", NULL) \
    ROW("functions.max_queued", INT, "1024", LIVE, 0, ANY, "those that may wait", NULL)

#define KERNEL_SETTINGS(ROW) \
    ROW("kernels.max_per_owner", INT, "10000", LIVE, 0, 1000000, "persistent kernels of one owner", NULL) \
    ROW("kernels.messaging", BOOL, "true", FIXED, 0, ANY, \
        "whether kernels may send to each other", NULL) \
    ROW("kernels.max_queued", INT, "1024", FIXED, 1, 1 << 24, "messages in a kernel's queue", NULL) \
    ROW("kernels.max_message", SIZE, "64KiB", FIXED, 1, 1 << 30, "of a message", NULL) \
    ROW("kernels.max_hops", INT, "8", FIXED, 1, 1000000, \
        "how often a message may be passed on", NULL) \
    ROW("kernels.memory_limit", SIZE, "256MiB", FIXED, 1, ANY, \
        "all of one owner's messages; and the memory of one run", NULL)

#define BILLING_SETTINGS(ROW) \
    ROW("billing.require_funds", BOOL, "false", LIVE, 0, ANY, \
        "whether an owner that never had funds is refused, rather than sponsored", NULL) \
    ROW("billing.tiers", TEXTS, "", FIXED, 0, ANY, \
        "DEVICE=TIER, for a GPU whose tier does not follow from its memory", NULL) \
    ROW("billing.cloud_prices_file", PATH, "", LIVE, 0, ANY, \
        "a file of clouds' list prices; empty for the shipped one", NULL)

/* clang-format on */
