/* Learned costs: how long regions take on devices, as functions of size, kept between runs.
 * Any thread may call these. */
#ifndef CORE_COSTS_H
#define CORE_COSTS_H

#include "runtime.h"

/* What is known of one region, on one device with so many threads, at about one size. It lasts as
 * long as the runtime. */
typedef struct cost_cell cost_cell;

/* The file that keeps them, unless the user names one: "" without a home, NULL without memory. */
const char *costs_default_file(arena *memory);

/* Once the devices have their profiles. Reads what earlier processes learned. */
motley_status costs_create(motley_runtime *runtime, motley_error *error);
/* Once no work is running. Keeps what was learned. */
void costs_destroy(motley_runtime *runtime);

/* Equal for regions that do the same thing, whatever their names and free sizes. `positions`
 * gives by node id where each of `nodes` is among them; it may be NULL for a single one. */
uint64_t cost_signature(const motley_node *const *nodes, uint32_t count, const uint32_t *positions);

/* `work` measures the size; it grows with the flops and the bytes. NULL when memory is out or the
 * book is full, which the functions below take as a cell that never learns. */
cost_cell *costs_cell(motley_runtime *runtime, uint64_t signature, const device *where,
                      uint32_t threads, double work);

/* From the cell's measurements, else from the region's at other sizes, else `estimate` times the
 * hardware's correction. `*out_samples` is 0 in that last case. */
double costs_predict(motley_runtime *runtime, const cost_cell *cell, const device *where,
                     double work, double estimate, uint32_t *out_samples);

/* Called for every region of every run, so it is quick and allocates nothing. */
void costs_record(motley_runtime *runtime, cost_cell *cell, const device *where, double work,
                  double estimate, double seconds);

/* How many times longer than estimated the work on a device's hardware has been taking. Devices on
 * one hardware share it, so that it never tips the balance between them. */
double costs_correction(motley_runtime *runtime, const device *where);

/* A cell may hold a pace instead of a time; see rivals.h. It keeps the best one, since a device
 * that lost its place while the machine was busy would never be measured again. */
void costs_record_pace(cost_cell *cell, double pace);

/* The pace of `a` over that of `b`, at the sizes that both have run a few times; 0 without any. */
double costs_compare_paces(motley_runtime *runtime, uint64_t signature, const device *a,
                           const device *b, uint32_t threads);

#endif
