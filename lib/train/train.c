/* The epochs: the order of the rows, the record of the losses, and when to write a checkpoint. */
#include "internal.h"
#include "lib/text/text.h"
#include "support/clock.h"

#include <math.h>

enum { DEFAULT_BATCH = 32, CURVE_POINTS = 200 };

/* Rows of a data set, by their indices. */
typedef struct selection {
    const data_set *set;
    int64_t *rows, count;
} selection;

typedef struct course {
    trainer self;
    selection learned, judged;
    int64_t *indices, *order; /* all rows, as the selections have them; and as this epoch does */
    bool has_whole_batches;   /* the model takes one number of rows and no other */
    int64_t epoch_steps, total_steps, first_step;
    double saved_at;
} course;

__attribute__((format(printf, 2, 3))) static void tell(const trainer *self, const char *format,
                                                       ...) {
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!self->is_follower)
        self->request->log(self->request->context, line);
}

/* The order depends on the seed and the epoch alone, so a resumed run has the same. */
static void shuffle(int64_t *rows, int64_t count, int64_t seed, int64_t epoch) {
    for (int64_t i = count; i > 1; i--) {
        const int64_t parts[] = {seed, epoch, i, 0};
        const int64_t other = (int64_t)(hash_more(0, parts, sizeof parts) % (uint64_t)i);
        const int64_t row = rows[other];
        rows[other] = rows[i - 1];
        rows[i - 1] = row;
    }
}

/* Getting ready */

static motley_status read_data(trainer *self) {
    const train_request *request = self->request;
    const motley_value *const *inputs = self->api->graph_describe(self->model.graph)->inputs;
    const char *label_column = self->settings->label_column;
    const uint32_t count = self->model.input_count;
    const bool validates = request->validation.count || request->validation.labels.name;
    if (validates && self->settings->validation > 0)
        return MOTLEY_FAIL(self->error, MOTLEY_USAGE,
                           "a validation set is a share of the data or files of its own, not both");
    MOTLEY_TRY(data_read(&self->training, &request->training, label_column, inputs, count, true,
                         &self->classes, self->error));
    const char *twins[2];
    if (data_find_twins(self->classes, twins))
        tell(self, "warning: \"%.100s\" and \"%.100s\" count as two classes", twins[0], twins[1]);
    if (validates)
        MOTLEY_TRY(data_read(&self->validation, &request->validation, label_column, inputs, count,
                             false, &self->classes, self->error));
    for (uint32_t i = 0; i < count; i++) {
        const column *learned = &self->training.columns[i], *judged = &self->validation.columns[i];
        MOTLEY_TRY(column_check(learned, self->error));
        if (validates && !motley_view_same_shape(&learned->wanted, &judged->wanted))
            return MOTLEY_FAIL(self->error, MOTLEY_INVALID, "%s has shape %s, but %s has %s",
                               judged->name, SHAPE_TEXT(&judged->source), learned->name,
                               SHAPE_TEXT(&learned->source));
        if (learned->read.headings && judged->read.headings &&
            !json_equal(learned->read.headings, judged->read.headings))
            return MOTLEY_FAIL(self->error, MOTLEY_INVALID,
                               "%s has other headings than %s, or another order of them",
                               judged->name, learned->name);
        if (validates)
            MOTLEY_TRY(column_check(judged, self->error));
    }
    return MOTLEY_OK;
}

static motley_status select_rows(course *run) {
    const trainer *self = &run->self;
    const int64_t rows = self->training.rows, others = self->validation.rows;
    const int64_t held = (int64_t)ceil(self->settings->validation * (double)rows - 1e-9);
    run->indices = calloc((size_t)(rows + others), sizeof *run->indices);
    if (!run->indices || !(run->order = calloc((size_t)rows, sizeof *run->order)))
        return OUT_OF_MEMORY(self->error);
    for (int64_t i = 0; i < rows + others; i++)
        run->indices[i] = i < rows ? i : i - rows;
    if (held && !self->settings->keeps_order)
        shuffle(run->indices, rows, self->settings->seed, -1);
    run->learned = (selection){&self->training, run->indices, rows - held};
    run->judged = (selection){others ? &self->validation : &self->training,
                              run->indices + rows - held, held + others};
    return held < rows ? MOTLEY_OK
                       : MOTLEY_FAIL(self->error, MOTLEY_USAGE,
                                     "the validation set leaves no row to learn from");
}

static motley_status choose_batch(course *run) {
    trainer *self = &run->self;
    const motley_value *input = self->api->graph_describe(self->model.graph)->inputs[0];
    const int64_t fixed = input->view->rank > 0 ? input->view->dims[0] : -1;
    const int64_t asked = self->settings->batch_size;
    run->has_whole_batches = fixed > 0;
    self->batch = fixed > 0 ? fixed : least(asked ? asked : DEFAULT_BATCH, run->learned.count);
    if (fixed > 0 && ((asked && asked != fixed) || run->learned.count < fixed ||
                      (run->judged.count && run->judged.count < fixed)))
        return MOTLEY_FAIL(self->error, MOTLEY_INVALID,
                           "the input \"%s\" takes batches of exactly %" PRId64
                           "; export the model with a free axis 0",
                           input->name, fixed);
    if (fixed > 0 && (run->learned.count % fixed || run->judged.count % fixed))
        tell(self,
             "the model takes batches of exactly %" PRId64 ", so each epoch leaves out %" PRId64
             " rows, and validation %" PRId64,
             fixed, run->learned.count % fixed, run->judged.count % fixed);
    run->epoch_steps = (run->learned.count + (fixed > 0 ? 0 : self->batch - 1)) / self->batch;
    run->total_steps = run->epoch_steps * self->settings->epochs;
    return MOTLEY_OK;
}

static motley_status choose_loss(trainer *self) {
    const uint32_t labels = self->model.input_count;
    motley_graph *graph = NULL;
    motley_status status = forward_graph(self, self->batch, TO_PREDICT, &graph);
    if (status == MOTLEY_OK)
        status =
            self->api->graph_check(graph, &self->request->plan_options, NULL, NULL, self->error);
    if (status == MOTLEY_OK)
        status = objective_choose(self, self->api->graph_describe(graph)->outputs[0]->view);
    self->api->graph_release(graph);
    MOTLEY_TRY(status);
    MOTLEY_TRY(objective_check(self, &self->training.columns[labels]));
    return self->validation.rows ? objective_check(self, &self->validation.columns[labels])
                                 : MOTLEY_OK;
}

/* The epochs and the rate are left out, so that a run may go on for longer, or more gently. */
static uint64_t identify(const trainer *self) {
    const train_settings *s = self->settings;
    const double settings[] = {(double)self->batch, self->goal.form, s->optimizer,  s->momentum,
                               s->weight_decay,     s->validation,   s->keeps_order};
    uint64_t hash = hash_more(self->model.hash ^ (uint64_t)s->seed, settings, sizeof settings);
    for (uint32_t i = 0; i <= self->training.input_count; i++) {
        const motley_view *values = &self->training.columns[i].source;
        hash = hash_more(hash, values->data, motley_view_bytes(values));
    }
    return hash;
}

static int64_t count_trained(const trained_model *model) {
    int64_t count = 0;
    for (uint32_t i = 0; i < model->weight_count; i++)
        count += model->weights[i].is_statistic ? 0 : motley_view_count(&model->weights[i].view);
    return count;
}

static motley_status get_ready(course *run) {
    trainer *self = &run->self;
    MOTLEY_TRY(weights_open(&self->model, self->request, self->error));
    MOTLEY_TRY(read_data(self));
    MOTLEY_TRY(select_rows(run));
    MOTLEY_TRY(choose_batch(run));
    MOTLEY_TRY(choose_loss(self));
    self->identity = identify(self);
    MOTLEY_TRY(self->engine->start(self));
    if (!(self->past.epochs = json_array()) || !(self->past.curve = json_array()))
        return OUT_OF_MEMORY(self->error);
    if (self->is_idle)
        return MOTLEY_OK;
    if (!self->is_follower)
        MOTLEY_TRY(checkpoint_read(self));
    run->first_step = self->past.steps;
    if (self->past.steps > run->total_steps)
        return MOTLEY_FAIL(self->error, MOTLEY_USAGE, "%s is past epoch %" PRId64 " already",
                           self->request->checkpoint, self->settings->epochs);
    MOTLEY_TRY(self->engine->prepare(self));
    tell(self,
         "%" PRId64 " weights learn by %s from %" PRId64 " rows, %" PRId64
         " at a time; %zu tensors stay as they are",
         count_trained(&self->model), objective_name(&self->goal), run->learned.count, self->batch,
         json_array_size(self->model.frozen));
    if (self->past.steps)
        tell(self, "it goes on from its checkpoint, after step %" PRId64 " of %" PRId64,
             self->past.steps, run->total_steps);
    return MOTLEY_OK;
}

/* Learning */

static json_t *mean_of(double sum, double terms) {
    return isfinite(sum / terms) ? json_real(sum / terms) : json_null();
}

static motley_status judge(course *run, tally *out_sum) {
    const selection *judged = &run->judged;
    const int64_t batch = run->self.batch;
    for (int64_t done = 0; judged->count - done >= (run->has_whole_batches ? batch : 1);
         done += batch) {
        tally part;
        MOTLEY_TRY(run->self.engine->run(&run->self, judged->set, judged->rows + done,
                                         least(batch, judged->count - done), NULL, &part));
        *out_sum = (tally){out_sum->loss + part.loss, out_sum->terms + part.terms,
                           out_sum->right + part.right};
    }
    return MOTLEY_OK;
}

static motley_status end_epoch(course *run, double seconds) {
    trainer *self = &run->self;
    history *past = &self->past;
    tally judged = {0};
    MOTLEY_TRY(judge(run, &judged));
    const bool has_accuracy = judged.terms && self->goal.form != OF_VALUES;
    json_t *record = json_pack(
        "{s:o,s:f,s:o*,s:o*}", "loss", mean_of(past->epoch_loss, past->epoch_terms), "seconds",
        seconds, "validation_loss", judged.terms ? mean_of(judged.loss, judged.terms) : NULL,
        "validation_accuracy", has_accuracy ? mean_of(judged.right, judged.terms) : NULL);
    if (json_array_append_new(past->epochs, record) != 0)
        return OUT_OF_MEMORY(self->error);
    char loss[48] = "", accuracy[48] = "";
    if (judged.terms)
        (void)snprintf(loss, sizeof loss, "; validation loss %.4g", judged.loss / judged.terms);
    if (has_accuracy)
        (void)snprintf(accuracy, sizeof accuracy, ", accuracy %.1f%%",
                       100 * judged.right / judged.terms);
    /* A job's log is bounded, so of very many epochs it gets a thousand. */
    const int64_t number = (int64_t)json_array_size(past->epochs), all = self->settings->epochs;
    if ((all - number) % ((all + 999) / 1000) == 0)
        tell(self, "epoch %" PRId64 " of %" PRId64 ": loss %.4g%s%s", number, all,
             past->epoch_loss / past->epoch_terms, loss, accuracy);
    past->epoch_loss = past->epoch_terms = 0;
    return MOTLEY_OK;
}

static motley_status take_step(course *run, double *out_loss) {
    trainer *self = &run->self;
    history *past = &self->past;
    const int64_t first = past->steps % run->epoch_steps * self->batch;
    float dials[DIALS];
    tally made;
    update_dials(self, run->total_steps, dials);
    MOTLEY_TRY(self->engine->run(self, run->learned.set, run->order + first,
                                 least(self->batch, run->learned.count - first), dials, &made));
    if (!isfinite(made.loss))
        return MOTLEY_FAIL(self->error, MOTLEY_INVALID,
                           "the loss is no longer finite in step %" PRId64 DIVERGED,
                           past->steps + 1);
    past->steps++;
    past->epoch_loss += made.loss;
    past->epoch_terms += made.terms;
    past->point_loss += made.loss;
    past->point_terms += made.terms;
    *out_loss = past->epoch_loss / past->epoch_terms;
    if ((run->total_steps - past->steps) % ((run->total_steps + CURVE_POINTS - 1) / CURVE_POINTS))
        return MOTLEY_OK;
    json_t *point = json_pack("[fo]", (double)past->steps / (double)run->epoch_steps,
                              mean_of(past->point_loss, past->point_terms));
    past->point_loss = past->point_terms = 0;
    return json_array_append_new(past->curve, point) == 0 ? MOTLEY_OK : OUT_OF_MEMORY(self->error);
}

/* This is where the ranks of a mesh can still put their state together, so a stop is saved here. */
static motley_status after_step(course *run, int64_t epoch, double loss) {
    trainer *self = &run->self;
    const train_request *request = self->request;
    const double share = (double)self->past.steps / (double)run->total_steps;
    const motley_status status =
        self->is_follower
            ? MOTLEY_OK
            : request->progress(request->context, share, epoch + 1, loss, self->error);
    bool is_due = status == MOTLEY_OK ? steady_seconds() - run->saved_at >=
                                            (double)self->settings->checkpoint_us / 1e6
                                      : request->mesh != NULL;
    MOTLEY_TRY(self->engine->collect(self, &is_due));
    if (is_due && !self->is_follower)
        MOTLEY_TRY(checkpoint_write(self, self->error));
    run->saved_at = is_due ? steady_seconds() : run->saved_at;
    return status;
}

/* An epoch has ended only once it is in the record, so one that was stopped while it was being
 * judged is judged again. */
static motley_status run_epoch(course *run, int64_t epoch) {
    trainer *self = &run->self;
    const double start = steady_seconds();
    memcpy(run->order, run->learned.rows, (size_t)run->learned.count * sizeof *run->order);
    if (!self->settings->keeps_order)
        shuffle(run->order, run->learned.count, self->settings->seed, epoch);
    while (self->past.steps < (epoch + 1) * run->epoch_steps) {
        double loss;
        MOTLEY_TRY(take_step(run, &loss));
        MOTLEY_TRY(after_step(run, epoch, loss));
    }
    return end_epoch(run, steady_seconds() - start);
}

static motley_status learn(course *run) {
    trainer *self = &run->self;
    motley_status status = MOTLEY_OK;
    run->saved_at = steady_seconds();
    while (status == MOTLEY_OK &&
           (int64_t)json_array_size(self->past.epochs) < self->settings->epochs)
        status = run_epoch(run, (int64_t)json_array_size(self->past.epochs));
    if (status == MOTLEY_OK)
        status = self->engine->collect(self, &(bool){true});
    if (self->is_follower || (status != MOTLEY_OK && self->request->mesh))
        return status;
    if (status == MOTLEY_OK)
        status = weights_save(&self->model, self->request, self->state, self->error);
    /* Weights that have diverged are not worth keeping. */
    const bool keeps =
        status == MOTLEY_OK ? self->request->keeps_checkpoint : status != MOTLEY_INVALID;
    motley_error later = MOTLEY_ERROR_INIT;
    if (keeps && self->past.steps > run->first_step && checkpoint_write(self, &later) != MOTLEY_OK)
        tell(self, "%s", later.message);
    if (status == MOTLEY_OK && !keeps)
        (void)remove(self->request->checkpoint);
    return status;
}

static json_t *report_on(const course *run) {
    const trainer *self = &run->self;
    if (self->is_follower)
        return json_object();
    json_t *trained = json_array();
    for (uint32_t i = 0; i < self->model.weight_count; i++)
        if (!self->model.weights[i].is_statistic)
            (void)json_array_append_new(trained, text_json(self->model.weights[i].name));
    json_t *last = json_array_get(self->past.epochs, json_array_size(self->past.epochs) - 1);
    return json_pack(
        "{s:O,s:O*,s:O*,s:s,s:I,s:I,s:I,s:I,s:o,s:O,s:O*,s:o,s:O,s:O}", "loss",
        json_object_get(last, "loss"), "validation_loss", json_object_get(last, "validation_loss"),
        "validation_accuracy", json_object_get(last, "validation_accuracy"), "objective",
        objective_name(&self->goal), "batch_size", (json_int_t)self->batch, "steps",
        (json_int_t)self->past.steps, "resumed_at", (json_int_t)run->first_step, "weights",
        (json_int_t)count_trained(&self->model), "trained", trained, "frozen", self->model.frozen,
        "classes", self->classes, "placement", stepper_placement(self), "epochs", self->past.epochs,
        "curve", self->past.curve);
}

motley_status train_model(const train_request *request, json_t **out_report, motley_error *error) {
    course *run = calloc(1, sizeof *run);
    if (!run)
        return OUT_OF_MEMORY(error);
    trainer *self = &run->self;
    self->request = request;
    self->settings = &request->settings;
    self->api = request->api;
    self->error = error;
    self->engine = request->engine ? request->engine : &train_here;
    motley_status status = get_ready(run);
    if (status == MOTLEY_OK && !self->is_idle)
        status = learn(run);
    if (status == MOTLEY_OK && !(*out_report = report_on(run)))
        status = OUT_OF_MEMORY(error);
    self->engine->stop(self);
    weights_close(&self->model, self->api);
    data_free(&self->training);
    data_free(&self->validation);
    json_decref(self->classes);
    json_decref(self->past.epochs);
    json_decref(self->past.curve);
    free(run->indices);
    free(run->order);
    free(run);
    return status;
}
