/* motley inspect */
#include "command.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { LINE_WIDTH = 96 };

/* Adds one to `counts[OPERATOR]` for each node, those of children too. */
static bool count_operators(const motley_graph_info *info, json_t *counts) {
    for (uint32_t i = 0; i < info->node_count; i++) {
        const motley_node *node = info->nodes[i];
        bool is_plain = strcmp(node->domain, "ai.onnx") == 0;
        char name[256];
        (void)snprintf(name, sizeof name, "%s%s%s", is_plain ? "" : node->domain,
                       is_plain ? "" : ".", node->op);
        json_t *text = text_json(name);
        const char *key = json_string_value(text);
        json_int_t before = json_integer_value(json_object_get(counts, key));
        bool counted = json_object_set_new(counts, key, json_integer(before + 1)) == 0;
        json_decref(text);
        for (uint32_t child = 0; counted && child < node->child_count; child++)
            counted = count_operators(node->children[child], counts);
        if (!counted)
            return false;
    }
    return true;
}

static json_int_t count_nodes(const motley_graph_info *info) {
    json_int_t count = info->node_count;
    for (uint32_t i = 0; i < info->node_count; i++)
        for (uint32_t child = 0; child < info->nodes[i]->child_count; child++)
            count += count_nodes(info->nodes[i]->children[child]);
    return count;
}

static json_t *describe_operators(const motley_graph_info *info) {
    json_t *counts = json_object();
    if (count_operators(info, counts))
        return counts;
    json_decref(counts);
    return NULL;
}

/* Those of the values that have all of `flags`. */
static json_t *describe_values(const motley_value *const *values, uint32_t count, uint32_t flags) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < count; i++) {
        const motley_value *value = values[i];
        if ((value->flags & flags) == flags)
            list = report_append(list, report_value(value->name, value->view, value->dim_names));
    }
    return list;
}

/* An object of one member, whose name need not be UTF-8. It takes `value`. */
static json_t *named_json(const char *name, json_t *value) {
    json_t *key = text_json(name);
    json_t *object = json_pack("{s:o}", json_string_value(key), value);
    json_decref(key);
    return object;
}

/* An ONNX model's own properties are a list of keys and values in turn. */
static json_t *describe_attribute(const motley_attribute *fact) {
    if (strcmp(fact->name, "metadata_props") != 0 || !fact->texts)
        return fact->count && fact->texts  ? text_json(fact->texts[0])
               : fact->count && fact->ints ? json_integer(fact->ints[0])
                                           : json_null();
    json_t *properties = json_object();
    for (uint64_t i = 0; i + 1 < fact->count; i += 2)
        properties =
            report_merge(properties, named_json(fact->texts[i], text_json(fact->texts[i + 1])));
    return properties;
}

static json_t *describe_metadata(const motley_graph_info *info) {
    json_t *facts = json_object();
    for (uint32_t i = 0; i < info->attribute_count; i++)
        facts = report_merge(
            facts, named_json(info->attributes[i]->name, describe_attribute(info->attributes[i])));
    return facts;
}

static void on_unsupported(void *context, const motley_node *node, const char *reason) {
    json_t **list = context;
    *list =
        report_append(*list, json_pack("{s:o, s:o, s:o, s:i, s:o}", "name", text_json(node->name),
                                       "op", text_json(node->op), "domain", text_json(node->domain),
                                       "version", node->version, "reason", text_json(reason)));
}

static json_t *describe_model(const motley_graph_info *info, json_t *unsupported) {
    struct stat file;
    json_t *values = json_pack(
        "{s:o, s:o, s:o}", "inputs", describe_values(info->inputs, info->input_count, 0),
        "defaults", describe_values(info->values, info->value_count, MOTLEY_VALUE_OVERRIDABLE),
        "outputs", describe_values(info->outputs, info->output_count, 0));
    json_t *sizes = json_pack("{s:I, s:I, s:I}", "nodes", count_nodes(info), "weight_bytes",
                              (json_int_t)info->constant_bytes, "file_bytes",
                              (json_int_t)(stat(info->name, &file) == 0 ? file.st_size : 0));
    json_t *nodes = json_pack("{s:o, s:o, s:o}", "operators", describe_operators(info),
                              "unsupported", unsupported, "metadata", describe_metadata(info));
    return report_merge(report_merge(values, sizes), nodes);
}

static void print_values(const char *title, const json_t *values, size_t most) {
    size_t count = json_array_size(values);
    say("%s:%s", title, count ? "" : " none");
    for (size_t i = 0; i < count && i < most; i++)
        print_value("  ", json_array_get(values, i));
    if (count > most)
        say("  and %zu more, which --json lists", count - most);
}

static void print_operators(json_t *counts) {
    char line[512] = "";
    const char *name;
    json_t *count;
    say("Operators:%s", json_object_size(counts) ? "" : " none");
    json_object_foreach (counts, name, count) {
        if (*line && strlen(line) + strlen(name) > LINE_WIDTH - 16) {
            say("  %s,", line);
            *line = '\0';
        }
        append_text(line, sizeof line, "%s%s %lld", *line ? ", " : "", name,
                    (long long)json_integer_value(count));
    }
    if (*line)
        say("  %s", line);
}

static void print_unsupported(const json_t *nodes) {
    say("Unsupported nodes:%s", json_array_size(nodes) ? "" : " none");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *name = text_field(node, "name");
        say("  %s%s%s%s: %s", text_field(node, "op"), *name ? " \"" : "", name, *name ? "\"" : "",
            text_field(node, "reason"));
    }
}

static void print_model(const char *path, const json_t *report) {
    enum { MOST_DEFAULTS = 8 }; /* old exporters list every weight as one */
    char file[BYTES_TEXT_SIZE];
    char weights[BYTES_TEXT_SIZE];
    size_t nodes = (size_t)number_field(report, "nodes");
    say("%s: %s, %zu node%s, %s of weights", path,
        bytes_text((uint64_t)number_field(report, "file_bytes"), file), nodes, plural(nodes),
        bytes_text((uint64_t)number_field(report, "weight_bytes"), weights));
    print_values("Inputs", json_object_get(report, "inputs"), SIZE_MAX);
    const json_t *defaults = json_object_get(report, "defaults");
    if (json_array_size(defaults))
        print_values("Inputs with a default", defaults, MOST_DEFAULTS);
    print_values("Outputs", json_object_get(report, "outputs"), SIZE_MAX);
    print_operators(json_object_get(report, "operators"));
    print_unsupported(json_object_get(report, "unsupported"));
}

static motley_status inspect_graph(invocation *call, motley_graph *graph, motley_error *error) {
    json_t *unsupported = json_array();
    motley_status status = motley_graph_check(graph, NULL, on_unsupported, &unsupported, error);
    /* Listing unsupported nodes is this command's work, and no failure of it. */
    if (status != MOTLEY_OK && (status != MOTLEY_UNSUPPORTED || !json_array_size(unsupported))) {
        json_decref(unsupported);
        return status;
    }
    const motley_graph_info *info = motley_graph_describe(graph);
    call->report = describe_model(info, unsupported);
    if (call->report && !call->options->json)
        print_model(info->name, call->report);
    return MOTLEY_OK;
}

static motley_status inspect(invocation *call, motley_error *error) {
    motley_graph *graph = NULL;
    MOTLEY_TRY(
        motley_graph_load(call->runtime, call->options->operands.items[0], NULL, &graph, error));
    motley_status status = inspect_graph(call, graph, error);
    motley_graph_release(graph);
    return status;
}

const cli_command inspect_command = {
    .name = "inspect",
    .summary = "Shows a model's inputs, outputs, operators and size",
    .details = "It also lists every node that no device can run, or none of those in --devices.\n",
    .syntax = {.operand = "MODEL"},
    .run = inspect};
