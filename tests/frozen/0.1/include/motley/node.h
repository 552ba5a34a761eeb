/* A finished graph, as embedders, front ends and processors read it. The graph owns all of
 * this, and none of it changes, so any thread may read it. */
#ifndef MOTLEY_NODE_H
#define MOTLEY_NODE_H

#include <motley/base.h>
#include <string.h>

typedef struct motley_node motley_node;
typedef struct motley_graph_info motley_graph_info;

enum {
    MOTLEY_VALUE_INPUT = 1 << 0,
    MOTLEY_VALUE_OUTPUT = 1 << 1,
    MOTLEY_VALUE_CONSTANT = 1 << 2,    /* `view->data` holds it, if a placed node reads it */
    MOTLEY_VALUE_OVERRIDABLE = 1 << 3, /* a constant that motley_load_options can make an input */
    MOTLEY_VALUE_CAPTURE = 1 << 4,     /* a value of the enclosing graph */
    MOTLEY_VALUE_BOUND = 1 << 5        /* shape arithmetic: known once sizes are bound */
};

typedef struct motley_value {
    uint32_t struct_size;
    uint32_t id; /* its index in the graph's `values` */
    const char *name;
    const motley_view *view;      /* dense; the rank may be unknown, and dimensions symbols */
    const char *const *dim_names; /* the model's label for each dimension; may be or hold NULL */
    const motley_node *producer;  /* NULL for an input, a capture or a constant */
    /* The nodes that read its elements during a run, each once. A node that needs only its
     * shape is not among them; one whose child captures it is. */
    const motley_node *const *readers;
    uint32_t reader_count;
    uint32_t flags;
    double expected_bytes; /* an estimate, with a typical size for each symbol */
} motley_value;

enum {
    MOTLEY_ATTRIBUTE_INTS = 1,
    MOTLEY_ATTRIBUTE_FLOATS = 2,
    MOTLEY_ATTRIBUTE_TEXTS = 3,
    MOTLEY_ATTRIBUTE_TENSOR = 4
};

/* A single number or text is a list of one. */
typedef struct motley_attribute {
    uint32_t struct_size;
    uint32_t kind;
    const char *name;
    uint64_t count;
    const int64_t *ints;
    const double *floats;
    const char *const *texts;
    const motley_view *tensor;
} motley_attribute;

enum {
    /* What the front end says of the operator: */
    MOTLEY_NODE_IMPURE = 1 << 0, /* equal inputs may give other outputs, so it is never folded */
    MOTLEY_NODE_VIEW = 1 << 1,   /* its only output is the bytes of input 0, in another shape */
    MOTLEY_NODE_LATE = 1 << 2,   /* its output shapes are known only once it has run */
    MOTLEY_NODE_TILE = 1 << 3,   /* a task of its own, on one core, beside others like it */
    /* For a tile: its only output may be given the very memory of input 0, of the same shape. */
    MOTLEY_NODE_IN_PLACE = 1 << 4,
    /* When the core runs it; a node with none of these is placed on a device: */
    MOTLEY_NODE_FOLDED = 1 << 8,   /* once, when the graph was finished */
    MOTLEY_NODE_BOUND = 1 << 9,    /* when sizes are bound */
    MOTLEY_NODE_CONTROL = 1 << 10, /* through its children, as the front end steers */
    MOTLEY_NODE_UNUSED = 1 << 11   /* never: no output depends on it */
};

struct motley_node {
    uint32_t struct_size;
    uint32_t id;        /* its index in the graph's `nodes` */
    const char *name;   /* may be "" */
    const char *domain; /* "ai.onnx" for ONNX's default one */
    const char *op;
    int32_t version; /* of the domain, as the model imports it */
    uint32_t flags;
    uint32_t input_count;
    uint32_t output_count;
    const motley_value *const *inputs; /* NULL where an optional one is left out */
    const motley_value *const *outputs;
    uint32_t attribute_count;
    uint32_t child_count;
    const motley_attribute *const *attributes;
    const motley_graph_info *const *children;
    double expected_flops; /* estimates, with a typical size for each symbol */
    double expected_bytes;
    const char *device; /* the one that its maker asks for, or NULL */
};

enum {
    /* The elements of its inputs, and not only their shapes, may decide sizes or branches. */
    MOTLEY_GRAPH_STEERED_BY_DATA = 1 << 0
};

struct motley_graph_info {
    uint32_t struct_size;
    motley_status status; /* not MOTLEY_OK for a child that cannot run on what it captures */
    const char *name;     /* the file, for a graph that was loaded */
    uint32_t input_count;
    uint32_t output_count;
    const motley_value *const *inputs;
    const motley_value *const *outputs;
    uint32_t value_count;
    uint32_t node_count;
    const motley_value *const *values;
    const motley_node *const *nodes; /* each after those that it depends on */
    uint64_t constant_bytes;         /* as given, before folding; children included */
    uint32_t flags;
    uint32_t attribute_count;
    /* Facts about the model, such as who made it. docs/onnx.md names those of an ONNX file. */
    const motley_attribute *const *attributes;
};

/* NULL for an optional input or output that is left out. */
static inline const motley_value *motley_node_input(const motley_node *node, uint32_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline const motley_value *motley_node_output(const motley_node *node, uint32_t index) {
    return index < node->output_count ? node->outputs[index] : NULL;
}

static inline int motley_node_is(const motley_node *node, const char *domain, const char *op) {
    return node && strcmp(node->op, op) == 0 && strcmp(node->domain, domain) == 0;
}

/* NULL when the node has no such attribute. The front end has refused one of the wrong kind. */
static inline const motley_attribute *motley_node_attribute(const motley_node *node,
                                                            const char *name) {
    for (uint32_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i]->name, name) == 0)
            return node->attributes[i];
    return NULL;
}

static inline int64_t motley_node_int(const motley_node *node, const char *name, int64_t absent) {
    const motley_attribute *found = motley_node_attribute(node, name);
    return found && found->ints && found->count ? found->ints[0] : absent;
}

static inline double motley_node_float(const motley_node *node, const char *name, double absent) {
    const motley_attribute *found = motley_node_attribute(node, name);
    return found && found->floats && found->count ? found->floats[0] : absent;
}

static inline const char *motley_node_text(const motley_node *node, const char *name,
                                           const char *absent) {
    const motley_attribute *found = motley_node_attribute(node, name);
    return found && found->texts && found->count ? found->texts[0] : absent;
}

/* The first attribute that is not a word of the space-separated `known`, or NULL. */
static inline const char *motley_node_unknown_attribute(const motley_node *node,
                                                        const char *known) {
    for (uint32_t i = 0; i < node->attribute_count; i++) {
        const char *name = node->attributes[i]->name;
        const char *word = known;
        size_t length = strcspn(word, " ");
        while (*word && (length != strlen(name) || strncmp(word, name, length) != 0)) {
            word += length + (word[length] == ' ');
            length = strcspn(word, " ");
        }
        if (!*word)
            return name;
    }
    return NULL;
}

#endif
