/* The outputs of a run, as files or as summaries. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "model.h"
#include "paths.h"

output_names output_names_of(const cli_model *model);

/* Writes an output into `folder`, under a name that no other output of the model gets. The caller
 * frees the path, also after a failure. */
motley_status output_write(const cli_model *model, output_names *names, uint32_t index,
                           const char *folder, char **out_path, motley_error *error);

/* The range, the mean and the first values, as an object and as text. NaNs are counted apart. */
json_t *output_summary(const motley_view *view);
void print_output_summary(const motley_view *view);

#endif
