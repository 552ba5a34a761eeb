/* The sizes of a mesh, as users write them. */
#include "internal.h"

const char *const mesh_axis_names[MESH_AXES] = {"data", "pipeline", "tensor"};

static motley_status refuse(const char *text, motley_error *error) {
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "unknown mesh \"%.100s\"; it is auto, data, pipeline or tensor, or sizes "
                       "such as pipeline=2,tensor=2",
                       text);
}

/* One axis may come without a size, and then takes the ranks that the others leave. */
static bool read_terms(const char *text, uint32_t sizes[MESH_AXES], mesh_axis *out_free) {
    for (const char *at = text;; at++) {
        const size_t length = strcspn(at, "=,");
        mesh_axis axis = MESH_DATA;
        while (axis < MESH_AXES && (strlen(mesh_axis_names[axis]) != length ||
                                    strncmp(at, mesh_axis_names[axis], length) != 0))
            axis++;
        at += length;
        if (axis == MESH_AXES || sizes[axis] || (*at != '=' && *out_free != MESH_AXES))
            return false;
        sizes[axis] = 1;
        if (*at == '=') {
            const size_t digits = strspn(++at, "0123456789");
            if (digits > 6 || !digits || !(sizes[axis] = (uint32_t)strtoul(at, NULL, 10)))
                return false;
            at += digits;
        } else {
            *out_free = axis;
        }
        if (*at != ',')
            return !*at;
    }
}

motley_status sizes_read(const char *text, uint32_t ranks, uint32_t sizes[MESH_AXES],
                         motley_error *error) {
    mesh_axis free_axis = MESH_AXES;
    memset(sizes, 0, MESH_AXES * sizeof *sizes);
    if (strcmp(text, "auto") == 0)
        return MOTLEY_OK;
    if (!read_terms(text, sizes, &free_axis))
        return refuse(text, error);
    uint64_t product = 1;
    for (mesh_axis axis = MESH_DATA; axis < MESH_AXES; axis++)
        product *= sizes[axis] += !sizes[axis];
    if (free_axis == MESH_AXES ? product != ranks : ranks % product)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "the mesh %s takes %s%" PRIu64 " ranks, but there %s %u", text,
                           free_axis == MESH_AXES ? "" : "a multiple of ", product,
                           ranks == 1 ? "is" : "are", ranks);
    if (free_axis != MESH_AXES)
        sizes[free_axis] = (uint32_t)(ranks / product);
    return sizes[MESH_PIPELINE] <= MAX_STAGES
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_LIMIT, "a pipeline has at most %d stages", MAX_STAGES);
}

const char *sizes_text(const uint32_t sizes[MESH_AXES], char text[SIZES_TEXT_SIZE]) {
    int used = 0;
    for (mesh_axis axis = MESH_DATA; axis < MESH_AXES; axis++)
        if (sizes[axis] > 1)
            used += snprintf(text + used, (size_t)(SIZES_TEXT_SIZE - used), "%s%s=%u",
                             used ? "," : "", mesh_axis_names[axis], sizes[axis]);
    if (!used)
        (void)snprintf(text, SIZES_TEXT_SIZE, "one rank");
    return text;
}
