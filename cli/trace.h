/* Spans on tracks: one for each thread, each device and each device's copies. A Chrome trace, which
 * Perfetto opens, goes straight to its file, so memory stays flat however long the run is. */
#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include "support/clock.h"

#include <motley/runtime.h>
#include <stdbool.h>

typedef struct trace_file trace_file;

/* Of real time, from a steady_ns. */
double ms_since(uint64_t start_ns);

/* For runs, whose clock is simulated when any device is. `start_ns` is from motley_runtime_now_ns.
 */
double run_clock_ms(const motley_runtime *runtime, uint64_t start_ns);
bool is_simulated(const motley_runtime *runtime);

/* `path` outlives the trace. One that ends in .svg gets a picture. */
motley_status trace_open(const char *path, trace_file **out_trace, motley_error *error);

/* Before the first span. */
void trace_use_simulated_clock(trace_file *trace, const motley_runtime *runtime);

/* From any thread. A failure to write shows when the trace is closed. */
void trace_add(trace_file *trace, const motley_span *span);

/* Ends the file and frees the trace; NULL is ignored. */
motley_status trace_close(trace_file *trace, motley_error *error);

#endif
