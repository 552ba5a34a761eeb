/* Learning, and predicting from what was learned. */
#include "cost_book.h"

#include "support/hash.h"

#include <math.h>

enum {
    MAX_CELLS = 1 << 15,
    STEPS_PER_DOUBLING = 8,
    MEAN_RUNS = 32,
    RESTORED_SAMPLES = 3 /* so few that this process's own soon outvote them */
};

/* Times have changed once their median leaves the mean by this ratio. Twice as far is an outlier.
 */
#define STEADY_RATIO 1.2

/* The correction follows about this much of the latest work. */
#define CORRECTION_MEMORY_SECONDS 1.0

static double bounded_work(double work) {
    return fmin(fmax(work, 1), 1e30);
}

static int32_t step_of(double work) {
    return (int32_t)lround(log2(work) * STEPS_PER_DOUBLING);
}

cost_cell *book_find(const cost_book *book, uint64_t series, double work) {
    int32_t step = step_of(bounded_work(work));
    cost_cell *cell = book->chains[series % COST_CHAINS];
    while (cell && (cell->series != series || cell->step != step))
        cell = cell->next;
    return cell;
}

static cost_cell *find_or_add(cost_book *book, uint64_t series, double work) {
    cost_cell *cell = book_find(book, series, work);
    if (cell || book->cell_count == MAX_CELLS || !ARENA_NEW(&book->memory, cell, 1))
        return cell;
    cell->series = series;
    cell->work = bounded_work(work);
    cell->step = step_of(cell->work);
    cell->next = book->chains[series % COST_CHAINS];
    book->chains[series % COST_CHAINS] = cell;
    book->cell_count++;
    return cell;
}

static uint64_t series_of(const cost_book *book, uint64_t signature, const device *where,
                          uint32_t threads) {
    return hash_word(hash_word(book->device_keys[where->index], signature), threads);
}

cost_cell *costs_cell(motley_runtime *runtime, uint64_t signature, const device *where,
                      uint32_t threads, double work) {
    cost_book *book = runtime->costs;
    uint64_t series = series_of(book, signature, where, threads);
    (void)pthread_mutex_lock(&book->lock);
    cost_cell *cell = find_or_add(book, series, work);
    (void)pthread_mutex_unlock(&book->lock);
    return cell;
}

/* The lower of two middles: delays are common and nothing runs faster than it can, so the second
 * run already overrules a cold first one. */
static double lower_median(const double *values, uint32_t count) {
    double sorted[COST_WINDOW] = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = i;
        for (; place > 0 && sorted[place - 1] > values[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = values[i];
    }
    return sorted[(count - 1) / 2];
}

/* The median withstands outliers and follows a change quickly, but it wanders by half of the noise,
 * and plans would wander with it. So while the median stays near, a long mean is used. */
static void add_sample(cost_cell *cell, double seconds_per_work) {
    uint32_t samples = cell->samples;
    samples += samples < UINT32_MAX;
    cell->recent[cell->oldest] = seconds_per_work;
    cell->oldest = (cell->oldest + 1) % COST_WINDOW;
    double median = lower_median(cell->recent, samples < COST_WINDOW ? samples : COST_WINDOW);
    double least = median / STEADY_RATIO, most = median * STEADY_RATIO, rate = cell->rate;
    if (!cell->steady_runs || rate < least || rate > most) {
        rate = median;
        cell->steady_runs = 1;
    } else if (seconds_per_work >= least / STEADY_RATIO &&
               seconds_per_work <= most * STEADY_RATIO) {
        cell->steady_runs += cell->steady_runs < MEAN_RUNS;
        rate += (seconds_per_work - rate) / cell->steady_runs;
    }
    atomic_store_explicit(&cell->rate, rate, memory_order_relaxed);
    atomic_store_explicit(&cell->samples, samples, memory_order_release);
}

void book_restore(cost_book *book, uint64_t series, double work, double seconds, uint32_t samples) {
    cost_cell *cell = find_or_add(book, series, work);
    while (cell && cell->samples < samples && cell->samples < RESTORED_SAMPLES)
        add_sample(cell, seconds / bounded_work(work));
}

static double cell_seconds(const cost_cell *cell) {
    return cell->rate * cell->work;
}

/* The measured cell of a series that is nearest to `step`, on the side that `direction` gives. */
static const cost_cell *neighbour(const cost_book *book, uint64_t series, int32_t step,
                                  int32_t direction) {
    const cost_cell *nearest = NULL;
    for (const cost_cell *cell = book->chains[series % COST_CHAINS]; cell; cell = cell->next)
        if (cell->series == series && cell->samples && (cell->step - step) * direction > 0 &&
            (!nearest || (cell->step - nearest->step) * direction < 0))
            nearest = cell;
    return nearest;
}

static double slope_between(const cost_cell *a, const cost_cell *b) {
    return (cell_seconds(b) - cell_seconds(a)) / (b->work - a->work);
}

/* A line through the measured sizes on both sides. Past the last one, the line comes from a size
 * at least a doubling further in, which noise tilts little, or else from the origin. */
static uint32_t predict_from_other_sizes(const cost_book *book, const cost_cell *cell, double work,
                                         double *out_seconds) {
    const cost_cell *below = neighbour(book, cell->series, cell->step, -1);
    const cost_cell *above = neighbour(book, cell->series, cell->step, 1);
    const cost_cell *near = below ? below : above;
    if (!near)
        return 0;
    double slope = near->rate;
    if (below && above) {
        slope = slope_between(below, above);
    } else {
        int32_t inward = below ? -1 : 1;
        const cost_cell *far =
            neighbour(book, cell->series, near->step + inward * (STEPS_PER_DOUBLING - 1), inward);
        if (far)
            slope = fmin(fmax(slope_between(near, far), 0), slope);
    }
    *out_seconds = fmax(cell_seconds(near) + slope * (work - near->work), 0);
    return near->samples;
}

double costs_predict(motley_runtime *runtime, const cost_cell *cell, const device *where,
                     double work, double estimate, uint32_t *out_samples) {
    cost_book *book = runtime->costs;
    *out_samples = cell ? cell->samples : 0;
    if (*out_samples)
        return cell->rate * bounded_work(work);
    double seconds = estimate * costs_correction(runtime, where);
    if (cell) {
        (void)pthread_mutex_lock(&book->lock);
        *out_samples = predict_from_other_sizes(book, cell, bounded_work(work), &seconds);
        (void)pthread_mutex_unlock(&book->lock);
    }
    return seconds;
}

/* A running geometric mean of measured over estimated time. A sample weighs as the shorter of the
 * two, so neither a stall nor a wild estimate gains weight by being wrong. */
static void correct(hardware_costs *hardware, double estimate, double seconds) {
    double shorter = estimate < seconds ? estimate : seconds;
    if (!(shorter > OVERHEAD_SECONDS / 10) || !isfinite(estimate) ||
        atomic_flag_test_and_set_explicit(&hardware->is_busy, memory_order_acquire))
        return;
    double weight = shorter * shorter / (shorter + OVERHEAD_SECONDS);
    double before = hardware->correction;
    hardware->correction =
        before * pow(seconds / estimate / before, weight / (hardware->weight + weight));
    hardware->weight = fmin(hardware->weight + weight, CORRECTION_MEMORY_SECONDS);
    hardware->has_new_correction = true;
    atomic_flag_clear_explicit(&hardware->is_busy, memory_order_release);
}

/* Of two threads that record at once, one drops its sample rather than wait. */
void costs_record(motley_runtime *runtime, cost_cell *cell, const device *where, double work,
                  double estimate, double seconds) {
    if (!cell || !(seconds >= 0) || !isfinite(seconds) ||
        atomic_flag_test_and_set_explicit(&cell->is_busy, memory_order_acquire))
        return;
    work = bounded_work(work);
    add_sample(cell, seconds / work);
    atomic_store_explicit(&cell->is_news, true, memory_order_relaxed);
    atomic_flag_clear_explicit(&cell->is_busy, memory_order_release);
    correct(&runtime->costs->hardware[where->info.hardware_index], estimate, cell->rate * work);
}

double costs_correction(motley_runtime *runtime, const device *where) {
    return runtime->costs->hardware[where->info.hardware_index].correction;
}

void costs_record_pace(cost_cell *cell, double pace) {
    if (!(pace > 0) || !isfinite(pace) ||
        atomic_flag_test_and_set_explicit(&cell->is_busy, memory_order_acquire))
        return;
    if (!cell->samples || pace < cell_seconds(cell))
        cell->rate = pace / cell->work;
    if (cell->samples < RESTORED_SAMPLES)
        cell->samples++;
    atomic_store_explicit(&cell->is_news, true, memory_order_relaxed);
    atomic_flag_clear_explicit(&cell->is_busy, memory_order_release);
}

static bool has_pace(const cost_cell *cell) {
    return cell && cell->samples >= RESTORED_SAMPLES && cell->rate > 0;
}

double costs_compare_paces(motley_runtime *runtime, uint64_t signature, const device *a,
                           const device *b, uint32_t threads) {
    cost_book *book = runtime->costs;
    uint64_t series = series_of(book, signature, a, threads);
    uint64_t other_series = series_of(book, signature, b, threads);
    double logarithms = 0;
    uint32_t count = 0;
    (void)pthread_mutex_lock(&book->lock);
    for (const cost_cell *cell = book->chains[series % COST_CHAINS]; cell; cell = cell->next) {
        if (cell->series != series || !has_pace(cell))
            continue;
        const cost_cell *other = book_find(book, other_series, cell->work);
        if (has_pace(other)) {
            logarithms += log(cell_seconds(cell) / cell_seconds(other));
            count++;
        }
    }
    (void)pthread_mutex_unlock(&book->lock);
    return count ? exp(logarithms / count) : 0;
}
