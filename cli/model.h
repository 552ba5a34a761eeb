/* A model that is ready to run, with a place for each input and output. */
#ifndef CLI_MODEL_H
#define CLI_MODEL_H

#include "command.h"
#include "feed.h"

#include <motley/motley.h>

/* The arrays are in the graph's order, and the model owns the tensors. */
typedef struct cli_model {
    motley_runtime *runtime;
    motley_graph *graph;
    const motley_graph_info *info;
    struct mesh *mesh; /* if it is not NULL, `shared` stands for the plan and the session */
    struct mesh_batch *shared;
    motley_plan *plan;
    motley_session *session;
    motley_tensor **inputs;
    const char **input_paths; /* those of the feeds; NULL for an input that came from no file */
    motley_tensor **outputs;
    json_t *input_index, *output_index; /* for port_named */
    double load_ms;                     /* to load and to prepare */
} cli_model;

/* Loads and prepares the model. Defaults that `feeds` names become inputs. The caller closes the
 * model, also after a failure. */
motley_status model_open(cli_model *model, motley_runtime *runtime, const char *path,
                         const feed_list *feeds, motley_error *error);

/* The same, with a plan for one set of inputs, which it holds: the feeds, and, unless `dims` is
 * NULL, random tensors for the rest. It runs on the command's mesh, if that has one. */
motley_status model_open_with_inputs(cli_model *model, const invocation *call, const char *path,
                                     const feed_list *feeds, const text_list *dims,
                                     motley_error *error);
/* Replaces the plan and the session of such a model. `prefer` is NULL for the settings' list. */
motley_status model_plan_again(cli_model *model, const char *prefer, motley_error *error);
void model_close(cli_model *model);
/* The position of the first input, or output, of that name; or MOTLEY_NONE. */
uint32_t port_named(const json_t *index, const char *name);
/* Empties an array of inputs or outputs, which may be NULL. */
void release_tensors(motley_tensor **tensors, uint32_t count);

/* Replaces all inputs with `feeds`, converted to the model's types. The feeds outlive the runs. */
motley_status model_feed(cli_model *model, const feed_list *feeds, motley_error *error);

/* The core checks this too, but cannot say which file is at fault. */
motley_status check_input_shape(const motley_value *input, const motley_view *given,
                                motley_error *error);

/* Fails unless every input has a tensor. */
motley_status model_check_inputs(const cli_model *model, motley_error *error);

/* Writes over the outputs of the run before. */
motley_status model_run(cli_model *model, motley_error *error);

uint32_t model_region_count(const cli_model *model);

/* How a region did in the last run. Its `device` is NULL if it has not run. */
motley_region_report model_report(const cli_model *model, uint32_t region);

/* The inputs that it has now, as [{name, dtype, shape}]. */
json_t *model_inputs(const cli_model *model);

/* What last ran where, or else was planned to, as [{device, nodes, regions, simulated}], and the
 * same as text. On a mesh it is null, since the ranks report it. */
json_t *model_placement(const cli_model *model);
void print_placement(const json_t *placement);

#endif
