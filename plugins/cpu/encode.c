/* Pack, Unpack and TfIdfVectorizer. */
#include "operators.h"
#include "plugins/shared/digits.h"

#include <stdlib.h>

typedef struct digit_job {
    const cpu_step *step;
    onnx_digits digits;
    axis_split codes;
    int64_t words, word_bytes; /* the first along the axis */
} digit_job;

/* Words are little-endian, so a row is a series of bytes whatever their size. */
static uint8_t *byte_at(const digit_job *job, void *words, int64_t row, int64_t byte) {
    const int64_t inner = job->codes.inner;
    const int64_t word = (row / inner * job->words + byte / job->word_bytes) * inner + row % inner;
    return (uint8_t *)words + word * job->word_bytes + byte % job->word_bytes;
}

static uint8_t *code_at(const digit_job *job, void *codes, int64_t row, int64_t index) {
    const int64_t inner = job->codes.inner;
    return (uint8_t *)codes + (row / inner * job->codes.length + index) * inner + row % inner;
}

static void pack_rows(void *context, int64_t begin, int64_t end, uint32_t slot) {
    const digit_job *job = context;
    const onnx_digits digits = job->digits;
    (void)slot;
    for (int64_t row = begin; row < end; row++)
        for (int64_t first = 0, bit = 0; first < job->codes.length; first += digits.count) {
            uint64_t number = 0;
            for (int64_t i = least(first + digits.count, job->codes.length); i-- > first;)
                number = number * (uint64_t)digits.radix + *code_at(job, job->step->in[0], row, i);
            for (int64_t at = bit; number; number >>= 8 - at % 8, at += 8 - at % 8)
                *byte_at(job, job->step->out[0], row, at / 8) |= (uint8_t)(number << at % 8);
            bit += digits.bits;
        }
}

static void unpack_rows(void *context, int64_t begin, int64_t end, uint32_t slot) {
    const digit_job *job = context;
    const onnx_digits digits = job->digits;
    (void)slot;
    for (int64_t row = begin; row < end; row++)
        for (int64_t first = 0, bit = 0; first < job->codes.length; first += digits.count) {
            uint64_t number = 0;
            for (int64_t at = bit; at < bit + digits.bits; at += 8 - at % 8)
                number |= (uint64_t)(*byte_at(job, job->step->in[0], row, at / 8) >> at % 8)
                          << (at - bit);
            number &= ((uint64_t)1 << digits.bits) - 1;
            for (int64_t i = first; i < least(first + digits.count, job->codes.length); i++) {
                *code_at(job, job->step->out[0], row, i) =
                    (uint8_t)(number % (uint64_t)digits.radix);
                number /= (uint64_t)digits.radix;
            }
            bit += digits.bits;
        }
}

static motley_status digits_run(const cpu_step *step, motley_error *error) {
    const bool packs = step->variant;
    const motley_view *codes = packs ? step->inputs[0] : step->outputs[0];
    const motley_view *words = packs ? step->outputs[0] : step->inputs[0];
    digit_job job = {.step = step, .word_bytes = dtype_size(words->dtype)};
    int32_t axis = 0;
    MOTLEY_TRY(onnx_digits_read(step->node, &job.digits, error));
    MOTLEY_TRY(step_axis(step, -1, &axis, error));
    job.codes = split_around(codes, axis, axis + 1);
    job.words = words->dims[axis];
    const uint8_t *given = step->in[0];
    for (int64_t i = packs ? motley_view_count(codes) : 0; i-- > 0;)
        if (given[i] >= job.digits.radix)
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "the code %u is not below %lld", given[i],
                               (long long)job.digits.radix);
    if (packs)
        memset(step->out[0], 0, motley_view_bytes(words));
    step_parallel(step, job.codes.outer * job.codes.inner, 100 * (double)job.codes.length,
                  packs ? pack_rows : unpack_rows, &job);
    return MOTLEY_OK;
}

const cpu_kernel digits_kernel = {.run = digits_run};

typedef struct gram {
    const int64_t *items;
    int64_t length, step, column;
} gram;

/* The step's `prepared`: the pool, in order. */
typedef struct gram_list {
    size_t count;
    gram grams[];
} gram_list;

static int compare_grams(const void *left, const void *right) {
    const gram *a = left, *b = right;
    for (int64_t i = 0; a->length == b->length && i < a->length; i++)
        if (a->items[i * a->step] != b->items[i * b->step])
            return a->items[i * a->step] < b->items[i * b->step] ? -1 : 1;
    return (a->length > b->length) - (a->length < b->length);
}

static motley_status grams_prepare(cpu_step *step, motley_error *error) {
    const motley_attribute *pool = motley_node_attribute(step->node, "pool_int64s");
    const motley_attribute *starts = motley_node_attribute(step->node, "ngram_counts");
    const motley_attribute *columns = motley_node_attribute(step->node, "ngram_indexes");
    gram_list *list = step->prepared = calloc(1, sizeof *list + columns->count * sizeof(gram));
    if (!list)
        return OUT_OF_MEMORY(error);
    for (int64_t length = 1; length <= (int64_t)starts->count; length++) {
        const int64_t end =
            length < (int64_t)starts->count ? starts->ints[length] : (int64_t)pool->count;
        for (int64_t at = starts->ints[length - 1]; at < end && list->count < columns->count;
             at += length, list->count++)
            list->grams[list->count] =
                (gram){pool->ints + at, length, 1, columns->ints[list->count]};
    }
    qsort(list->grams, list->count, sizeof(gram), compare_grams);
    for (size_t i = 1; i < list->count; i++)
        if (!compare_grams(&list->grams[i - 1], &list->grams[i]))
            return MOTLEY_FAIL(error, MOTLEY_INVALID, "pool_int64s has a gram twice");
    return MOTLEY_OK;
}

static void count_grams(const cpu_step *step, const int64_t *items, int64_t count, float *out) {
    const motley_node *node = step->node;
    const gram_list *list = step->prepared;
    const int64_t longest = least(motley_node_int(node, "max_gram_length", 0),
                                  (int64_t)motley_node_attribute(node, "ngram_counts")->count);
    for (int64_t length = motley_node_int(node, "min_gram_length", 1); length <= longest;
         length++) {
        const int64_t skips = length > 1 ? motley_node_int(node, "max_skip_count", 0) : 0;
        for (int64_t apart = 1; apart - 1 <= skips && (length - 1) * apart < count; apart++)
            for (int64_t first = 0; first + (length - 1) * apart < count; first++) {
                const gram wanted = {items + first, length, apart, 0};
                const gram *found =
                    bsearch(&wanted, list->grams, list->count, sizeof(gram), compare_grams);
                if (found)
                    out[found->column]++;
            }
    }
}

/* Weights go by column, as in ONNX Runtime and ONNX's reference, and not by place in the pool. */
static void weigh_rows(void *context, int64_t begin, int64_t end, uint32_t slot) {
    const cpu_step *step = context;
    const int32_t last = step->inputs[0]->rank - 1;
    const int64_t count = step->inputs[0]->dims[last], width = step->outputs[0]->dims[last];
    const char *mode = motley_node_text(step->node, "mode", "");
    const bool keeps_counts = strncmp(mode, "TF", 2) == 0, weighs = strcmp(mode, "TF") != 0;
    const motley_attribute *weights = motley_node_attribute(step->node, "weights");
    (void)slot;
    for (int64_t row = begin; row < end; row++) {
        float *out = (float *)step->out[0] + row * width;
        memset(out, 0, (size_t)width * sizeof *out);
        if (count)
            count_grams(step, (const int64_t *)step->in[0] + row * count, count, out);
        for (int64_t i = 0; weighs && i < width; i++)
            if (out[i] > 0)
                out[i] = (keeps_counts ? out[i] : 1) *
                         (weights && weights->count ? (float)weights->floats[i] : 1);
    }
}

static motley_status grams_run(const cpu_step *step, motley_error *error) {
    const int32_t last = step->inputs[0]->rank - 1;
    (void)error;
    step_parallel(step, dims_product(step->inputs[0], 0, last),
                  500 * (double)step->inputs[0]->dims[last] + (double)step->outputs[0]->dims[last],
                  weigh_rows, step);
    return MOTLEY_OK;
}

const cpu_kernel grams_kernel = {.prepare = grams_prepare, .run = grams_run, .computed_inputs = 1};
