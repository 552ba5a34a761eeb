/* The kind of job "inference": a model over a data set, a batch of rows at a time. */
#ifndef PLUGINS_RUNNER_INFERENCE_H
#define PLUGINS_RUNNER_INFERENCE_H

#include "support/errors.h"

#include <motley/runner.h>
#include <pthread.h>
#include <stdbool.h>

typedef struct kept_plan {
    struct kept_plan *next;
    char *key;
    motley_plan *plan;
} kept_plan;

/* A loaded model. Only `plans` changes, under the runner's lock, and it only grows while in use. */
typedef struct model {
    struct model *next;
    char *key;
    motley_graph *graph;
    const motley_graph_info *info;
    bool is_pure;
    motley_error rows; /* why its rows may not be cut into batches; else its status is MOTLEY_OK */
    kept_plan *plans;
    uint32_t plan_count, users;
} model;

typedef struct runner {
    const motley_host *host;
    const motley_api *api;
    pthread_mutex_t lock;
    model *models; /* the last used first */
} runner;

/* One job's work. */
typedef struct inference {
    runner *owner;
    motley_job *job;
    model *used;
    motley_tensor **inputs; /* whole, and in the model's order */
} inference;

/* plans.c. A model, with its plans, is kept for later jobs after it is given back. */
motley_status model_take(runner *owner, motley_job *job, model **out_model, motley_error *error);
void model_give_back(runner *owner, model *used);
void models_forget(void *owner);
motley_status open_session(const inference *work, motley_tensor *const *batch,
                           motley_session **out_session, motley_error *error);

/* inputs.c */
motley_status read_inputs(inference *work, motley_error *error);

/* batches.c. `batch_size` is 0 if the job does not say. */
motley_status run_batches(const inference *work, int64_t batch_size, motley_error *error);

#endif
