/* Trains the weights of an ONNX model. Each step, from the forward pass to the optimiser, is one
 * graph that the runtime plans like any other. `error` is never NULL here. */
#ifndef LIB_TRAIN_H
#define LIB_TRAIN_H

#include <jansson.h>
#include <motley/plugin.h>
#include <stdbool.h>

enum { LOSS_CROSS_ENTROPY, LOSS_SQUARED_ERROR, LOSS_BY_LABELS };
enum { OPTIMIZER_ADAM, OPTIMIZER_SGD };
enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE };

/* It points into the JSON that it was read from. What was left out has its default, or is NULL. */
typedef struct train_settings {
    int64_t epochs, batch_size, seed; /* a batch of 0 suits the model */
    int loss, optimizer, schedule;
    double learning_rate, momentum, weight_decay;
    double validation; /* the share of the rows that is held out */
    bool keeps_order;
    const json_t *frozen, *only; /* patterns */
    const char *predicts;        /* the model's output */
    const char *label_column;
    int64_t checkpoint_us;
} train_settings;

motley_status train_settings_read(const json_t *fields, train_settings *out_settings,
                                  motley_error *error);

/* A tensor whose axis 0 is the rows, or else the bytes of a CSV file. */
typedef struct train_file {
    const char *name;  /* for messages; NULL if there is no such file */
    const char *input; /* of the model; NULL for its only one */
    const motley_view *tensor;
    const void *bytes;
    uint64_t size;
} train_file;

static inline bool train_is_tensor_file(const void *bytes, uint64_t size) {
    static const char mark[] = "\x93NUMPY";
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

enum { MAX_DATA_FILES = 16 };

typedef struct train_files {
    train_file data[MAX_DATA_FILES], labels;
    uint32_t count;
} train_files;

/* The callbacks are called on the thread that trains. */
typedef struct train_request {
    const motley_api *api;
    motley_runtime *runtime;
    const char *model, *output; /* paths; the output appears whole or not at all */
    const char *checkpoint;     /* a path, from which it goes on if the file is there */
    bool keeps_checkpoint;      /* also at the end */
    train_settings settings;
    train_files training, validation;
    motley_plan_options plan_options;
    motley_session_options session_options;
    /* NULL, or &train_on_mesh with this rank, whose devices and cores it then uses. The leader
     * alone touches the checkpoint and the output, is told of the progress, and has a full report.
     */
    const struct train_engine *engine;
    struct mesh *mesh;

    void *context;
    motley_status (*run)(void *context, motley_session *session, motley_tensor *const *inputs,
                         uint32_t input_count, motley_tensor **outputs, uint32_t output_count,
                         motley_error *error);
    /* After each step. Any status but MOTLEY_OK, here or above, ends the training with that, once a
     * checkpoint is written. */
    motley_status (*progress)(void *context, double share, int64_t epoch, double loss,
                              motley_error *error);
    void (*log)(void *context, const char *line);
} train_request;

/* From lib/train/libspread.la, which needs the core itself. */
extern const struct train_engine train_on_mesh;

/* The caller releases the report, which docs/training.md describes. */
motley_status train_model(const train_request *request, json_t **out_report, motley_error *error);

/* A report's losses as an SVG picture, which the caller frees. NULL when memory is out. */
char *train_plot(const json_t *report);

#endif
