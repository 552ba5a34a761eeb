#include "weights.h"

#include <stdlib.h>

struct packed_weights {
    packed_weights *next;
    uint32_t folded_count; /* which says which constants are in them */
    dnnl_memory_t memory;  /* holds their layout */
    void *data;
    float bias[];
};

void weights_release(const device *owner, packed_weights *list) {
    while (list) {
        packed_weights *next = list->next;
        dnnl_memory_destroy(list->memory);
        if (list->data)
            owner->host->free(owner->host, list->data);
        free(list);
        list = next;
    }
}

static opaque_layout layout_of(const packed_weights *packed) {
    opaque_layout result = NULL;
    dnnl_memory_get_memory_desc(packed->memory, &result);
    return result;
}

/* Folding */

/* Returns whether any factor is other than 1. */
static bool fold_constants(const layer *source, float *factors, float *bias) {
    const float *given = constant_floats(source->bias);
    bool is_shared = given && motley_view_count(source->bias->view) == 1;
    bool scales = false;
    for (int64_t channel = 0; channel < source->channels; channel++) {
        affine all = {source->factor,
                      given ? source->bias_factor * given[is_shared ? 0 : channel] : 0};
        for (uint32_t i = 0; i < source->tail->folded_count; i++) {
            affine next = operation_affine(source->tail->fused[i], channel);
            all = (affine){all.factor * next.factor, all.shift * next.factor + next.shift};
        }
        factors[channel] = (float)all.factor;
        bias[channel] = (float)all.shift;
        scales |= factors[channel] != 1;
    }
    return scales;
}

static void scale_weights(const layer *source, const float *factors, int64_t count,
                          float *restrict scaled) {
    const float *given = constant_floats(operation_input(source->op, 1));
    int64_t run = source->channel_stride;
    for (int64_t at = 0, channel = 0; at < count; at += run) {
        float factor = factors[channel];
#pragma omp simd
        for (int64_t i = at; i < at + run; i++)
            scaled[i] = given[i] * factor;
        channel = channel + 1 < source->channels ? channel + 1 : 0;
    }
}

/* Packing */

/* What packing needs only while it runs. */
typedef struct workshop {
    float *factors;
    float *scaled;
    dnnl_primitive_desc_t descriptor;
    dnnl_primitive_t reorder;
    dnnl_memory_t from;
} workshop;

static dnnl_status_t run_reorder(builder *b, workshop *shop, const float *elements,
                                 dnnl_memory_t to) {
    dnnl_status_t status = dnnl_primitive_create(&shop->reorder, shop->descriptor);
    if (status == dnnl_success)
        status = dnnl_memory_create(&shop->from,
                                    library_argument_layout(shop->descriptor, DNNL_ARG_FROM),
                                    b->prepared->owner->engine, (void *)elements);
    if (status != dnnl_success)
        return status;
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, shop->from}, {DNNL_ARG_TO, to}};
    return dnnl_primitive_execute(shop->reorder, b->built->stream, 2, arguments);
}

static motley_status fill(builder *b, const layer *source, const request *reorder, workshop *shop,
                          packed_weights *packed) {
    const device *owner = b->prepared->owner;
    shop->factors = calloc((size_t)source->channels, sizeof *shop->factors);
    packed->data = owner->host->allocate(owner->host, dnnl_memory_desc_get_size(reorder->packed));
    if (!shop->factors || !packed->data)
        return OUT_OF_MEMORY(b->error);

    const float *elements = constant_floats(operation_input(source->op, 1));
    if (fold_constants(source, shop->factors, packed->bias)) {
        int64_t count = layout_count(&reorder->source);
        elements = shop->scaled =
            owner->host->allocate(owner->host, (uint64_t)count * sizeof(float));
        if (!shop->scaled)
            return OUT_OF_MEMORY(b->error);
        scale_weights(source, shop->factors, count, shop->scaled);
    }
    MOTLEY_TRY(builder_describe(b, reorder, &shop->descriptor));
    dnnl_status_t status =
        dnnl_memory_create(&packed->memory, reorder->packed, owner->engine, packed->data);
    if (status == dnnl_success)
        status = run_reorder(b, shop, elements, packed->memory);
    return library_check(status, "pack the weights", b->error);
}

static motley_status pack(builder *b, const layer *source, const request *reorder,
                          packed_weights **list) {
    const device *owner = b->prepared->owner;
    packed_weights *packed = calloc(1, sizeof *packed + (size_t)source->channels * sizeof(float));
    if (!packed)
        return OUT_OF_MEMORY(b->error);
    workshop shop = {0};
    motley_status status = fill(b, source, reorder, &shop, packed);
    free(shop.factors);
    if (shop.scaled)
        owner->host->free(owner->host, shop.scaled);
    dnnl_memory_destroy(shop.from);
    dnnl_primitive_destroy(shop.reorder);
    dnnl_primitive_desc_destroy(shop.descriptor);
    if (status != MOTLEY_OK) {
        weights_release(owner, packed);
        return status;
    }
    owner->host->log(owner->host, MOTLEY_LOG_DEBUG, "packed the weights of a layer");
    packed->folded_count = source->tail->folded_count;
    packed->next = *list;
    *list = packed;
    return MOTLEY_OK;
}

/* Choosing a form */

typedef struct choice {
    request form;
    dnnl_primitive_desc_t descriptor;
    const packed_weights *packed;
} choice;

/* The first form with a direct kernel for weights in this layout; NULL leaves it open. */
static bool choose_direct(const builder *b, const request *forms, uint32_t count,
                          opaque_layout packed, choice *chosen) {
    for (uint32_t i = 0; i < count; i++) {
        chosen->form = forms[i];
        chosen->form.packed = packed;
        dnnl_primitive_desc_t descriptor = NULL;
        if (library_describe(b->prepared->owner->engine, &chosen->form, &descriptor) !=
            dnnl_success)
            continue;
        if (library_is_direct(descriptor)) {
            chosen->descriptor = descriptor;
            return true;
        }
        dnnl_primitive_desc_destroy(descriptor);
    }
    return false;
}

/* Called with the region's lock. */
static motley_status choose(builder *b, const layer *source, const request *forms, uint32_t count,
                            choice *chosen) {
    packed_weights **list = &b->prepared->packs[source->op - b->prepared->operations];
    uint32_t folded_count = source->tail->folded_count;
    for (chosen->packed = *list; chosen->packed; chosen->packed = chosen->packed->next)
        if (chosen->packed->folded_count == folded_count &&
            choose_direct(b, forms, count, layout_of(chosen->packed), chosen))
            return MOTLEY_OK;
    if (!choose_direct(b, forms, count, NULL, chosen)) {
        chosen->form = forms[0];
        MOTLEY_TRY(builder_describe(b, &chosen->form, &chosen->descriptor));
    }

    request reorder = {.kind = dnnl_reorder,
                       .source = chosen->form.weights,
                       .packed = library_argument_layout(chosen->descriptor, DNNL_ARG_WEIGHTS)};
    for (chosen->packed = *list; chosen->packed; chosen->packed = chosen->packed->next)
        if (chosen->packed->folded_count == folded_count &&
            dnnl_memory_desc_equal(layout_of(chosen->packed), reorder.packed))
            return MOTLEY_OK;
    MOTLEY_TRY(pack(b, source, &reorder, list));
    chosen->packed = *list;
    return MOTLEY_OK;
}

motley_status weights_emit(builder *b, const layer *source, const request *forms,
                           uint32_t form_count, place from, place to) {
    choice chosen = {0};
    pthread_mutex_lock(&b->prepared->lock);
    motley_status status = choose(b, source, forms, form_count, &chosen);
    pthread_mutex_unlock(&b->prepared->lock);

    place weights;
    place bias;
    if (status == MOTLEY_OK)
        status = builder_fixed(b, chosen.packed->data, &weights);
    if (status == MOTLEY_OK)
        status = builder_fixed(b, chosen.packed->bias, &bias);
    if (status != MOTLEY_OK) {
        dnnl_primitive_desc_destroy(chosen.descriptor);
        return status;
    }
    return program_add_step(b->built, &chosen.form, chosen.descriptor,
                            ARGUMENTS({DNNL_ARG_SRC, from}, {DNNL_ARG_WEIGHTS, weights},
                                      {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, to}),
                            b->error);
}
