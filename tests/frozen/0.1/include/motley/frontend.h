/* The "frontend/1" interface: reads files into graphs, and is the one place that knows what the
 * operators of its domains mean. Every function may be called from several threads at once. The
 * core starts each error about a node with the graph's and the node's names. */
#ifndef MOTLEY_FRONTEND_H
#define MOTLEY_FRONTEND_H

#include <motley/plugin.h>

#define MOTLEY_FRONTEND_INTERFACE "frontend/1"

/* What holds for a node whatever its inputs are. In the masks, bit N stands for input N. */
typedef struct motley_traits {
    uint32_t struct_size;
    uint32_t flags;             /* MOTLEY_NODE_IMPURE, _VIEW, _LATE, _TILE and _IN_PLACE */
    uint64_t shaping_inputs;    /* their elements decide the shape of an output */
    uint64_t shape_only_inputs; /* only their type and shape matter */
    const void *operation;      /* the front end's own, handed back in later calls */
    /* Inputs that a device can read in the smaller form that they are made from, as with quantised
     * weights. Their producer is not folded if all of its readers say so. */
    uint64_t unfolded_inputs;
} motley_traits;

#define MOTLEY_MAX_TRACKED 64

/* One question about a node's outputs: asked with symbols when the graph is finished, and with
 * numbers whenever sizes are bound. Given real shapes, and the elements of the shaping inputs,
 * the answer must be real shapes, unless the node is late or has children. */
typedef struct motley_inference {
    uint32_t struct_size;
    uint32_t reserved;
    const void *operation;
    /* One per input, NULL where it is left out. The type is known, the rank and dimensions may
     * not be, and `data` is set where the elements are known. */
    const motley_view *const *inputs;
    /* One per input: NULL, or an entry for each element of an int64 or int32 input that was
     * computed from shapes. Entry 0 means that the element in `data` holds. Any other is the
     * symbol that the element equals, or MOTLEY_UNKNOWN_DIM for any number at all, and that
     * element of `data` means nothing. */
    const int64_t *const *input_symbols;
    /* One per output, never NULL, with unknown rank: set the type, and what is known of the
     * shape. The core gives each MOTLEY_UNKNOWN_DIM a new symbol. */
    motley_view *const *outputs;
    /* Zeroed room for MOTLEY_MAX_TRACKED elements. A front end that knows elements of output 0
     * writes them to `elements`, in the output's type, marks the others in `symbols`, and points
     * the output's `data` at `elements`. It must do so for a node that has only shape-only
     * inputs. For the rest it is a short cut: the reference device computes them otherwise. */
    void *elements;
    int64_t *symbols;
} motley_inference;

/* The run of a node that has children. The core calls `steer`, runs the child that it names, and
 * calls it again, until it names none. All views are dense and in host memory. */
typedef struct motley_flow {
    uint32_t struct_size;
    uint32_t child; /* set it to the index of the child to run next; it is MOTLEY_NONE on entry */
    uint64_t turn;  /* how many children have run so far */
    const void *operation;
    const motley_view *const *inputs;  /* the node's */
    const motley_view *const *results; /* the last child's outputs; they outlast the next child */
    const motley_view **arguments;     /* set one per input of `child`; the core adds captures */
    const motley_view **outputs;       /* set one per output of the node at the end; copied */
    void *state;                       /* the front end's own; NULL on the first turn */
    void *kept;                        /* the same, but it lasts from run to run of a session */
} motley_flow;

#define MOTLEY_UNCUT (-1)
/* In place of an axis: each piece gives an output of the whole shape, and these add up. */
#define MOTLEY_SUMMED (-2)

enum { MOTLEY_CUT_RESTATES = 1 << 0 }; /* whoever asks heeds `length_attribute` */

/* Whether a node can run in pieces. Each piece is the same operator with the same attributes, on a
 * part of some inputs and the whole of the others, and gives a part of each output. All cut axes
 * are divided in the same proportions, but their lengths may differ. */
typedef struct motley_cut {
    uint32_t struct_size;
    int32_t axis;        /* the question: an axis of output 0, and so of the other outputs */
    int32_t *input_axes; /* one per input, MOTLEY_UNCUT on entry: set those that must be cut */
    /* MOTLEY_NONE on entry. Set it to an int64 input that must list the dimensions of the piece's
     * output 0, which are then all numbers. */
    uint32_t shape_input;
    uint32_t flags; /* of the question */
    /* NULL on entry. Set it to an attribute that must be the piece's length along the axis. */
    const char *length_attribute;
    uint64_t added_inputs; /* for MOTLEY_SUMMED, as bits: those that all pieces but one leave out */
} motley_cut;

#define MOTLEY_SAMPLE_ROWS 2

/* What a node makes of the rows of a batch. Beside its form in a run of one row alone, a value in
 * a run of N rows is one of three things:
 *
 *   rows     along one axis it is N equal parts, and part I is the value for row I alone
 *   counts   a list of at most 64 integers, of which some, marked by bits, are N times as large
 *   fixed    the same: its axis is MOTLEY_UNCUT, and it has no marks */
typedef struct motley_rows {
    uint32_t struct_size;
    int32_t axis;    /* the answer for every output; MOTLEY_UNCUT on entry */
    uint64_t counts; /* the answer for output 0; 0 on entry */
    const int32_t *input_axes;
    const uint64_t *input_counts;
} motley_rows;

/* One step back through a node of a finished graph, whose shapes are all numbers. The ids are those
 * of `graph`, which is unfinished and has a copy of the node. A gradient has its value's type and
 * shape, and MOTLEY_NONE stands for zeros. */
typedef struct motley_gradient {
    uint32_t struct_size;
    uint32_t reserved;
    motley_graph *graph;
    const uint32_t *inputs; /* MOTLEY_NONE where one is left out */
    const uint32_t *outputs;
    const uint32_t *output_gradients; /* at least one is there */
    const uint8_t *is_wanted;         /* one per input */
    uint32_t *input_gradients;        /* MOTLEY_NONE on entry: set those that are wanted */
} motley_gradient;

typedef struct motley_frontend {
    uint32_t struct_size;
    uint32_t reserved;

    /* Whether the front end answers for this domain. */
    int32_t (*has_domain)(void *instance, const char *domain);

    /* Checks the operator, the version, the attributes and the number of inputs and outputs. Of
     * the node's values it may read only which are left out. MOTLEY_UNSUPPORTED marks the node;
     * any other failure ends the load. */
    motley_status (*describe)(void *instance, const motley_node *node, motley_traits *traits,
                              motley_error *error);

    /* Fails as `describe` does. The node's children are finished by now. */
    motley_status (*infer)(void *instance, const motley_node *node,
                           const motley_inference *inference, motley_error *error);

    /* Floating-point operations for the shapes in `inference`, outputs included. These are
     * numbers, but for an estimate they need not agree with each other. */
    double (*flops)(void *instance, const motley_node *node, const motley_inference *inference);

    /* Required of a front end that has nodes with children. `end_flow` is called however the run
     * of the node ends, if `state` is set, and for `kept` when the session ends. */
    motley_status (*steer)(void *instance, const motley_node *node, motley_flow *flow,
                           motley_error *error);
    void (*end_flow)(void *instance, void *state);

    /* Optional. How sure the front end is, from 0 to 100, that the file is its to read or to
     * explain; the surest one gets it. */
    int32_t (*recognise)(void *instance, const char *path);

    /* Optional. Fills the empty `graph`; the core finishes it. `options` is never NULL. The core
     * starts the errors of both with the path. */
    motley_status (*load_graph)(void *instance, const char *path,
                                const motley_load_options *options, motley_graph *graph,
                                motley_error *error);
    motley_status (*load_tensor)(void *instance, const char *path, motley_tensor **out_tensor,
                                 motley_error *error);

    /* Optional. For a node of a finished graph: whether its outputs can be computed apart along
     * `cut->axis`, whose length is a number above 1, or as MOTLEY_SUMMED. The axes that it names
     * are numbers too. */
    int32_t (*cut)(void *instance, const motley_node *node, motley_cut *cut);

    /* Optional. For a node with an input that is not fixed: whether its outputs are certainly one
     * of the three things above, for every N. `inference` has just been answered, for a run of
     * MOTLEY_SAMPLE_ROWS rows. */
    int32_t (*follow_rows)(void *instance, const motley_node *node,
                           const motley_inference *inference, motley_rows *rows);

    /* Optional. Called for each input of each child before that is finished, and after the node's
     * own inputs are. `view` is what the child declares, perhaps with no type: amend it. */
    void (*type_argument)(void *instance, const motley_node *node, uint32_t child, uint32_t input,
                          motley_view *view);

    /* Optional. Adds nodes that compute the wanted gradients; the core leaves out any that nothing
     * needs. MOTLEY_UNSUPPORTED says why there is none. */
    motley_status (*gradient)(void *instance, const motley_node *node,
                              const motley_gradient *gradient, motley_error *error);
} motley_frontend;

#endif
