/* What the parts of lib/mesh share. */
#ifndef LIB_MESH_INTERNAL_H
#define LIB_MESH_INTERNAL_H

#include "mesh.h"
#include "support/arrays.h"
#include "support/clock.h"
#include "support/errors.h"

#include <inttypes.h>
#include <stdlib.h>

/* Whether there was memory for so many zeroed items, of which there may be none. */
#define NEW_ARRAY(array, count) (((array) = calloc((size_t)(count) + 1, sizeof *(array))) != NULL)

enum { MAX_STAGES = 32, SIZES_TEXT_SIZE = 64 };

/* sizes.c. Zeros stand for "auto". */
extern const char *const mesh_axis_names[MESH_AXES];
motley_status sizes_read(const char *text, uint32_t ranks, uint32_t sizes[MESH_AXES],
                         motley_error *error);
const char *sizes_text(const uint32_t sizes[MESH_AXES], char text[SIZES_TEXT_SIZE]);

/* report.c */
motley_status report_collect(mesh *self, json_t **out_report, motley_error *error);

#endif
