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
    FUNCTION_SETTINGS(ROW)                                                                         \
    KERNEL_SETTINGS(ROW)                                                                           \
    BILLING_SETTINGS(ROW)

/* clang-format off */

#define DAEMON_SETTINGS(ROW) \
    ROW("daemon.listen", TEXT, "127.0.0.1:8000", FIXED, 0, ANY, "the address and port", NULL) \
    ROW("daemon.data_dir", PATH, "", FIXED, 0, ANY, \
        "the folder of the store and the blobs; empty for ~/.local/share/motley", NULL) \
    ROW("daemon.store", TEXT, "", FIXED, 0, ANY, \
        "sqlite:FILE; empty for a file in the data folder", NULL) \
    ROW("daemon.name", TEXT, "", FIXED, 0, ANY, "this node's name; empty for the host's", NULL) \
    ROW("daemon.tls_cert", PATH, "", LIVE, 0, ANY, "a certificate chain in PEM, for HTTPS", NULL) \
    ROW("daemon.tls_key", PATH, "", LIVE, 0, ANY, "its private key in PEM", NULL) \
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
    ROW("http.max_connections", INT, "4096", LIVE, 1, ANY, "at one time", NULL) \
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
    ROW("serving.max_queue", INT, "1024", LIVE, 1, ANY, "requests that wait for one model", NULL) \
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
    ROW("language.streams", INT, "8", LIVE, 1, 1024, "texts that a model writes at one time", NULL) \
    ROW("language.context", INT, "0", LIVE, 0, 16777216, \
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
        "waiting jobs of an owner who has no cap of its own", NULL) \
    ROW("jobs.max_log", SIZE, "1MiB", LIVE, 4096, ANY, "of one attempt at a job", NULL) \
    ROW("jobs.keep_warm", DURATION, "30s", LIVE, 0, ANY, \
        "how long models stay loaded for jobs after the last has ended", NULL) \
    ROW("jobs.keep", DURATION, "30d", LIVE, 1, ANY, \
        "how long a job and its outputs are kept after it has ended", NULL)

#define FUNCTION_SETTINGS(ROW) \
    ROW("functions.max", INT, "256", LIVE, 0, ANY, "functions of one owner", NULL) \
    ROW("functions.max_calls", INT, "8", LIVE, 1, 256, "calls of one owner at a time", NULL) \
    ROW("functions.max_queue", INT, "1024", LIVE, 0, ANY, "those that may wait", NULL)

#define KERNEL_SETTINGS(ROW) \
    ROW("kernels.max", INT, "10000", LIVE, 0, 1000000, "persistent kernels of one owner", NULL) \
    ROW("kernels.messaging", BOOL, "true", FIXED, 0, ANY, \
        "whether kernels may send to each other", NULL) \
    ROW("kernels.queue", INT, "1024", FIXED, 1, 1 << 24, "messages in a kernel's queue", NULL) \
    ROW("kernels.max_message", SIZE, "64KiB", FIXED, 1, 1 << 30, "of a message", NULL) \
    ROW("kernels.max_hops", INT, "8", FIXED, 1, 1000000, \
        "how often a message may be passed on", NULL) \
    ROW("kernels.max_queued", SIZE, "256MiB", FIXED, 1, ANY, \
        "all of one owner's messages; and the memory of one run", NULL)

#define BILLING_SETTINGS(ROW) \
    ROW("billing.require_funds", BOOL, "false", LIVE, 0, ANY, \
        "whether an owner that never had funds is refused, rather than sponsored", NULL) \
    ROW("billing.tiers", TEXTS, "", FIXED, 0, ANY, \
        "DEVICE=TIER, for a GPU whose tier does not follow from its memory", NULL) \
    ROW("billing.cloud_prices", PATH, "", LIVE, 0, ANY, \
        "a file of clouds' list prices; empty for the shipped one", NULL)

/* clang-format on */
