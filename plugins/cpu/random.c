/* Operators that draw random numbers. Each number is a hash of the node's seed, the run and its own
 * place, so threads do not change it. With a seed, the runs of a plan give the same series of
 * tensors every time; it is not NumPy's or ONNX Runtime's. */
#include "convert.h"
#include "operators.h"
#include "support/splitmix.h"
#include "walk.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The step's `prepared`. */
typedef struct random_source {
    uint64_t seed;
    atomic_uint_fast64_t runs;
} random_source;

/* From 0 to below 1. */
static double uniform_at(uint64_t stream, int64_t index) {
    return fraction_from_bits(splitmix_at(stream, (uint64_t)index));
}

static motley_status random_prepare(cpu_step *step, motley_error *error) {
    const motley_attribute *seed = motley_node_attribute(step->node, "seed");
    const motley_host *host = step->device->host;
    random_source *source = step->prepared = calloc(1, sizeof *source);
    if (!source)
        return OUT_OF_MEMORY(error);
    if (seed)
        memcpy(&source->seed,
               seed->kind == MOTLEY_ATTRIBUTE_INTS ? (const void *)seed->ints : seed->floats,
               sizeof source->seed);
    else
        source->seed = splitmix_at(host->now_ns(host), (uintptr_t)source);
    return MOTLEY_OK;
}

static uint64_t next_stream(const cpu_step *step) {
    random_source *source = step->prepared;
    return splitmix_at(source->seed,
                       atomic_fetch_add_explicit(&source->runs, 1, memory_order_relaxed));
}

typedef struct draw_job {
    const cpu_step *step;
    uint64_t stream;
    double start, scale;
} draw_job;

static double draw(const draw_job *job, int64_t index) {
    const double first = uniform_at(job->stream, 2 * index);
    if (job->step->variant == DRAW_BERNOULLI)
        return first < step_real(job->step, 0, index);
    if (job->step->variant == DRAW_UNIFORM)
        return job->start + job->scale * first;
    const double angle = 2 * M_PI * uniform_at(job->stream, 2 * index + 1);
    return job->start + job->scale * sqrt(-2 * log(1 - first)) * cos(angle);
}

static void draw_range(void *context, int64_t begin, int64_t end, uint32_t slot) {
    const draw_job *job = context;
    (void)slot;
    for (int64_t i = begin; i < end; i++)
        ((double *)job->step->out[0])[i] = draw(job, i);
}

static motley_status random_run(const cpu_step *step, motley_error *error) {
    const motley_node *node = step->node;
    draw_job job = {step, next_stream(step), motley_node_float(node, "mean", 0),
                    motley_node_float(node, "scale", 1)};
    (void)error;
    if (step->variant == DRAW_UNIFORM) {
        job.start = motley_node_float(node, "low", 0);
        job.scale = motley_node_float(node, "high", 1) - job.start;
    }
    step_parallel(step, motley_view_count(step->outputs[0]), 100, draw_range, &job);
    return MOTLEY_OK;
}

const cpu_kernel random_kernel = {.prepare = random_prepare,
                                  .run = random_run,
                                  .arithmetic = arithmetic_in_float64,
                                  .computed_outputs = 1};

static motley_status multinomial_bind(cpu_step *step, motley_error *error) {
    (void)error;
    *(uint64_t *)step->state = step_reserve(step, step->inputs[0]->dims[1], sizeof(double));
    return MOTLEY_OK;
}

/* The first class whose running total is above `target`. */
static int64_t find_class(const double *totals, int64_t classes, double target) {
    int64_t low = 0;
    for (int64_t high = classes - 1; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (totals[middle] > target)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static motley_status multinomial_run(const cpu_step *step, motley_error *error) {
    const int64_t classes = step->inputs[0]->dims[1], *dims = step->outputs[0]->dims;
    const uint64_t stream = next_stream(step);
    double *totals = (double *)(step->scratch + *(const uint64_t *)step->state);
    for (int64_t row = 0; row < dims[0]; row++) {
        step->loops->softmax(totals, (const double *)step->in[0] + row * classes, classes, false);
        for (int64_t i = 1; i < classes; i++)
            totals[i] += totals[i - 1];
        if (!(totals[classes - 1] > 0))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "row %lld of \"%s\" gives no probabilities",
                               (long long)row, step->node->inputs[0]->name);
        for (int64_t i = row * dims[1]; i < (row + 1) * dims[1]; i++)
            ((double *)step->out[0])[i] =
                (double)find_class(totals, classes, uniform_at(stream, i) * totals[classes - 1]);
    }
    return MOTLEY_OK;
}

const cpu_kernel multinomial_kernel = {.prepare = random_prepare,
                                       .bind = multinomial_bind,
                                       .run = multinomial_run,
                                       .state_size = sizeof(uint64_t),
                                       .arithmetic = arithmetic_in_float64,
                                       .computed_inputs = 1,
                                       .computed_outputs = 1};

enum { DROPPED, RATIO, TRAINS };

typedef struct drop_job {
    const cpu_step *step;
    uint64_t stream;
    double ratio;
} drop_job;

static void drop_range(void *context, int64_t begin, int64_t end, uint32_t slot) {
    enum { AT_ONCE = 256 };
    const drop_job *job = context;
    const motley_dtype dtype = job->step->inputs[DROPPED]->dtype;
    const int64_t size = dtype_size(dtype);
    const double scale = 1 / (1 - job->ratio);
    uint8_t *mask = step_optional_out(job->step, 1);
    double numbers[AT_ONCE];
    (void)slot;
    for (int64_t first = begin; first < end; first += AT_ONCE) {
        const int64_t count = least(AT_ONCE, end - first);
        convert(numbers, MOTLEY_FLOAT64, (char *)job->step->in[DROPPED] + first * size, dtype,
                count);
        for (int64_t i = 0; i < count; i++) {
            const bool keeps = uniform_at(job->stream, first + i) >= job->ratio;
            numbers[i] *= keeps ? scale : 0;
            if (mask)
                mask[first + i] = keeps;
        }
        convert((char *)job->step->out[0] + first * size, dtype, numbers, MOTLEY_FLOAT64, count);
    }
}

static motley_status dropout_run(const cpu_step *step, motley_error *error) {
    const uint8_t *trains = step_optional_in(step, TRAINS);
    const double *given = step_optional_in(step, RATIO);
    const double ratio = !trains || !*trains ? 0 : given ? *given : 0.5;
    const int64_t count = motley_view_count(step->inputs[DROPPED]);
    if (!(ratio >= 0 && ratio < 1))
        return MOTLEY_FAIL(error, MOTLEY_INVALID, "the ratio is %g, but must be from 0 to below 1",
                           ratio);
    if (ratio > 0) {
        step_parallel(step, count, 20, drop_range, &(drop_job){step, next_stream(step), ratio});
        return MOTLEY_OK;
    }
    if (motley_node_output(step->node, 1)) {
        const motley_dtype dtype = step->outputs[1]->dtype;
        const any_element kept = element_from(1, dtype);
        fill_dense(step, step->out[1], &kept, count, dtype_size(dtype));
    }
    copy_dense(step, step->out[0], step->in[DROPPED], count,
               dtype_size(step->inputs[DROPPED]->dtype));
    return MOTLEY_OK;
}

const cpu_kernel dropout_kernel = {.prepare = random_prepare,
                                   .run = dropout_run,
                                   .arithmetic = arithmetic_in_float64,
                                   .computed_inputs = 1 << RATIO,
                                   .in_place_inputs = 1};
