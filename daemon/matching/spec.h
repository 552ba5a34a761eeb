/* What a job asks for, as JSON has it. Any thread may call these. */
#ifndef DAEMON_MATCHING_SPEC_H
#define DAEMON_MATCHING_SPEC_H

#include "daemon/daemon.h"

enum {
    MAX_RANKS = 64,
    MAX_GPUS = 64,
    MAX_KIND = 64,
    MAX_JOB_INPUTS = 1024,
    MAX_OUTPUTS = 4096,
    MAX_FILE_NAME = 1024
};

typedef struct job_needs {
    int64_t cores; /* 0: it holds one, and also uses those that are idle */
    int64_t memory;
    int64_t min_gpus, max_gpus;
    int64_t gpu_memory; /* on each */
    double compute_capability;
    bool shares_gpus;
    json_t *prefer; /* a list of names, or NULL */
    int64_t max_latency_us;
    const json_t *formats; /* the same */
    const char *node;
    bool is_trusted;
    /* For the market: */
    int64_t duration_us; /* expected */
    int64_t max_price;   /* for an hour of all that it holds */
    int64_t min_reputation;
    const char *region;
    int64_t auction_us; /* for how long providers may bid */
} job_needs;

/* It points into the JSON that it was read from. What was left out is NULL or 0. */
typedef struct job_spec {
    const char *kind, *name, *model, *idempotency_key;
    json_t *inputs, *parameters;
    int32_t priority;
    int64_t retries;
    int64_t budget; /* in billionths of a credit */
    bool may_use_cache, is_deterministic;
    int64_t ranks;    /* 1 unless it is distributed */
    const char *mesh; /* likewise NULL */
    job_needs needs;
} job_spec;

/* `spec->retries` is left as it is if the job does not say. The deadline is not read, as one that
 * counts from now may be read only once. */
motley_status spec_read(const json_t *json, job_spec *spec, motley_error *error);

/* With every field; spec_read reads it back. NULL when memory is out. */
json_t *spec_describe(const job_spec *spec);

/* For a key of `files` that becomes a path below a folder of the job's own. */
motley_status check_file_name(const json_t *files, const char *name, motley_error *error);

/* For a blob, or for its start. */
bool looks_like_manifest(const char *bytes, size_t size);

/* Gives {model, files} for a manifest, which the caller releases, and NULL for any other blob. */
motley_status manifest_read(const char *bytes, size_t size, json_t **out_manifest,
                            motley_error *error);

/* Whether it asks for certain nodes, or for several. */
bool spec_is_choosy(const job_spec *spec);

typedef bool blob_visitor(void *context, const char *what, const char *name, const char *cid);

/* Calls `visit` for the model, each file of `manifest`, which may be NULL, and each input, until it
 * returns false. The second does so for {NAME: CID}. */
bool spec_visit_blobs(const job_spec *spec, const json_t *manifest, blob_visitor *visit,
                      void *context);
bool visit_named_blobs(json_t *cids, const char *what, blob_visitor *visit, void *context);
motley_status check_named_cids(json_t *object, const char *what, size_t most, motley_error *error);

const char *priority_name(int32_t priority);
motley_status field_priority(const json_t *object, const char *key, int32_t *out,
                             motley_error *error);

#endif
