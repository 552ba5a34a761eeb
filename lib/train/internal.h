/* What the parts of the trainer share. The graphs of a step grow from one another:
 *
 *   model     data, weights                                  -> prediction
 *   forward   data, labels, share, weights                   -> loss, and right answers or new
 *                                                               statistics
 *   step      data, labels, share, weights, moments, dials   -> loss, weights, moments
 *
 * `share` is 1 over the number of terms in the loss. The weights and the moments are the state. */
#ifndef LIB_TRAIN_INTERNAL_H
#define LIB_TRAIN_INTERNAL_H

#include "data.h"
#include "lib/graphs/copy.h"
#include "support/arrays.h"
#include "support/errors.h"
#include "support/hash.h"
#include "weights.h"

#include <inttypes.h>
#include <stdlib.h>

#define SHAPE_TEXT(view) motley_shape_text((view), NULL, (char[MOTLEY_SHAPE_TEXT_SIZE]){0})
#define SCALAR_SHAPE (&(motley_view)MOTLEY_INIT(motley_view, .dtype = MOTLEY_FLOAT32))
#define DIVERGED "; a lower learning rate, or data of a smaller scale, may help"

enum { IGNORED_LABEL = -100 };

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

typedef enum loss_form {
    OF_CLASSES, /* the index of the right class */
    OF_SHARES,  /* a share for each class */
    OF_CHANCES, /* the chance of each of several things apart */
    OF_VALUES   /* squared error */
} loss_form;

typedef struct objective {
    loss_form form;
    const motley_value *scores; /* in the model's graph: the output, or what it was made from */
    motley_view shape;          /* theirs, for one row */
    int32_t class_axis;
} objective;

/* The numbers that the optimiser takes anew in each step. */
enum { DIAL_RATE, DIAL_EPSILON, DIAL_KEEP, DIALS };

/* One graph for a number of rows, ready to run. */
typedef struct machine {
    int64_t rows;
    bool learns;
    motley_plan *plan;
    motley_session *session;
    motley_tensor **inputs, **outputs; /* it owns those that are not the state */
    uint32_t input_count, output_count;
} machine;

/* How far it has come. A checkpoint has this and the state. */
typedef struct history {
    int64_t steps;
    double epoch_loss, epoch_terms, point_loss, point_terms; /* sums that are under way */
    json_t *epochs, *curve;
} history;

typedef struct trainer {
    const train_request *request;
    const train_settings *settings;
    const motley_api *api;
    motley_error *error;
    trained_model model;
    data_set training, validation;
    json_t *classes;
    objective goal;
    int64_t batch;
    /* A step reads one and writes the other, so one that is stopped spoils nothing. */
    motley_tensor **state, **next_state;
    uint32_t state_count;
    machine machines[4]; /* whole batches and the last one, to learn and to judge */
    uint64_t identity;   /* of all that a checkpoint depends on */
    history past;
    const struct train_engine *engine;
    /* On a mesh. A follower has no state here, and an idle one takes no step. */
    struct spread *spread;
    uint32_t replica;
    bool is_follower, is_idle;
} trainer;

/* objective.c. `output` is the prediction's shape for a batch. It also checks the labels. */
motley_status objective_choose(trainer *self, const motley_view *output);
motley_status objective_check(const trainer *self, column *labels);
const char *objective_name(const objective *goal);
int64_t objective_terms(const objective *goal, const motley_view *labels);
uint32_t objective_loss(graph_builder *b, const objective *goal, uint32_t scores, uint32_t labels);
uint32_t objective_right(graph_builder *b, const objective *goal, uint32_t scores, uint32_t labels);

/* forward.c. The caller releases the graph, also after a failure. */
typedef enum purpose { TO_PREDICT, TO_JUDGE, TO_LEARN } purpose;
motley_status forward_graph(const trainer *self, int64_t rows, purpose aim,
                            motley_graph **out_graph);

/* backward.c: adds the gradients of output 0 to a copy of all of a graph. `gradients` has an entry
 * for each of its values, and `is_active` starts with the inputs that need one. */
void backward_add(graph_copy *copy, bool *is_active, uint32_t *gradients);

/* update.c */
uint32_t update_moment_count(const train_settings *settings); /* for each weight */
motley_status update_graph(const trainer *self, motley_graph *forward, motley_graph **out_graph);
/* The same inputs as `forward`, to its loss and then each weight's gradient or new statistic. If
 * they `move`, each comes from an Identity, which a mesh may place where it likes. */
motley_status gradient_graph(const trainer *self, motley_graph *forward, bool move,
                             motley_graph **out_graph);
/* Replaces the ids of the weight and its moments with those of their next values. */
void update_weight(graph_builder *b, const train_settings *settings, const uint32_t *dials,
                   uint32_t gradient, uint32_t *value, uint32_t *moments);
void update_dials(const trainer *self, int64_t total_steps, float out_dials[DIALS]);

typedef struct tally {
    double loss, terms, right; /* sums */
} tally;

/* What holds the state and takes the steps. */
struct train_engine {
    motley_status (*start)(trainer *self);
    /* Once the checkpoint is read. It plans the step for a whole batch, so that what cannot be
     * trained is known at the start. */
    motley_status (*prepare)(trainer *self);
    /* Learns from the rows unless `dials` is NULL, and else judges them. */
    motley_status (*run)(trainer *self, const data_set *set, const int64_t *rows, int64_t count,
                         const float *dials, tally *out_tally);
    /* Brings `state` up to date if the leader wants that, which every rank learns. */
    motley_status (*collect)(trainer *self, bool *is_wanted);
    void (*stop)(trainer *self);
};

/* stepper.c */
extern const struct train_engine train_here;
/* Counts the state, and makes it from the model unless this rank is not to hold it. */
motley_status stepper_make_state(trainer *self, bool holds_it);
/* [{device, nodes, regions, simulated}] of a whole batch's plan; NULL when memory is out. */
json_t *stepper_placement(const trainer *self);
/* Brings the state to host memory. */
motley_status stepper_fetch(const trainer *self, uint32_t mode, motley_error *error);
void stepper_stop(trainer *self);

/* checkpoint.c. Reading does nothing if there is no file. */
motley_status checkpoint_read(trainer *self);
motley_status checkpoint_write(const trainer *self, motley_error *error);

#endif
