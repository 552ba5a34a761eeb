/* What a model says of itself, as the attributes of its graph. */
#include "scope.h"

static motley_status add_texts(onnx_document *document, motley_graph *graph, const char *name,
                               const char *const *texts, size_t count) {
    const motley_attribute attribute = MOTLEY_INIT(motley_attribute, .kind = MOTLEY_ATTRIBUTE_TEXTS,
                                                   .name = name, .count = count, .texts = texts);
    return document->host->api->graph_add_attribute(graph, &attribute, &document->error);
}

static motley_status add_properties(onnx_document *document, motley_graph *graph) {
    const Onnx__ModelProto *model = document->message;
    const size_t count = model->n_metadata_props;
    if (!count)
        return MOTLEY_OK;
    const char **texts = document_array(document, 2 * count, sizeof *texts);
    if (!texts)
        return OUT_OF_MEMORY(document);
    for (size_t i = 0; i < count; i++) {
        texts[2 * i] = text_or_empty(model->metadata_props[i]->key);
        texts[2 * i + 1] = text_or_empty(model->metadata_props[i]->value);
    }
    return add_texts(document, graph, "metadata_props", texts, 2 * count);
}

motley_status read_metadata(onnx_document *document, motley_graph *graph) {
    const Onnx__ModelProto *model = document->message;
    const struct {
        const char *name, *text;
    } fields[] = {{"producer_name", model->producer_name},
                  {"producer_version", model->producer_version},
                  {"domain", model->domain},
                  {"doc_string", model->doc_string},
                  {"graph_name", model->graph->name},
                  {"graph_doc_string", model->graph->doc_string}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (*text_or_empty(fields[i].text))
            MOTLEY_TRY(add_texts(document, graph, fields[i].name, &fields[i].text, 1));
    const motley_attribute version =
        MOTLEY_INIT(motley_attribute, .kind = MOTLEY_ATTRIBUTE_INTS, .name = "model_version",
                    .count = 1, .ints = &model->model_version);
    if (model->has_model_version)
        MOTLEY_TRY(document->host->api->graph_add_attribute(graph, &version, &document->error));
    return add_properties(document, graph);
}
