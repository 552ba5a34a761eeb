#include "readings.h"

#include <stdlib.h>

/* Without `items`, it only counts. */
static void add(reading_list *list, const char *name, Onnx__NodeProto *node, size_t input) {
    if (list->items && name)
        list->items[list->count] = (reading){name, node, input, list->count, false};
    list->count += name != NULL;
}

static void add_graph(void *list, Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_output; i++)
        add(list, graph->output[i]->name, NULL, 0);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; k < graph->node[i]->n_input; k++)
            add(list, graph->node[i]->input[k], graph->node[i], k);
}

static int by_name(const void *left, const void *right) {
    const reading *a = left, *b = right;
    const int names = strcmp(a->name, b->name);
    return names ? names : (a->order > b->order) - (a->order < b->order);
}

reading_list readings_list(draft *self, Onnx__GraphProto *graph) {
    reading_list list = {0};
    graphs_visit(graph, add_graph, &list);
    list = (reading_list){draft_take(self, (list.count + 1) * sizeof(reading)), 0};
    graphs_visit(graph, add_graph, &list);
    qsort(list.items, list.count, sizeof(reading), by_name);
    return list;
}

reading_list readings_of(reading_list all, const char *name) {
    size_t first = 0, end = all.count;
    while (first < end) {
        const size_t middle = first + (end - first) / 2;
        if (strcmp(all.items[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < all.count && strcmp(all.items[end].name, name) == 0)
        end++;
    return (reading_list){all.items + first, end - first};
}
