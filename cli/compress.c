/* motley compress */
#include "lib/compress/compress.h"
#include "command.h"
#include "lib/tensorfile/tensorfile.h"
#include "model.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_BLOCK = 32, LONG_PATH = 2 * PATH_MAX + 32 };

static const own_flag flags[] = {
    {.name = "bits", "8|4|1", "for each weight"},
    {.name = "output", "FILE", "where the copy goes"},
    {.name = "block", "N", "the 4-bit weights that share a scale (default 32)"},
    {.name = "dim", "NAME=N", "the size of a free dimension in random inputs (default 1)"},
    {0}};

/* The copy is made in a folder beside its place, and moves there once it has run. */
typedef struct compression {
    int64_t bits, block;
    const char *output, *name;
    char folder[LONG_PATH], copy[LONG_PATH];
    text_list dims;
    feed_list feeds, samples;
    cli_model before, after;
    compress_result result;
} compression;

static motley_status read_flags(const cli_options *options, compression *self,
                                motley_error *error) {
    MOTLEY_TRY(own_flag_count(options, "bits", 1, 8, &self->bits, error));
    MOTLEY_TRY(own_flag_count(options, "block", 16, 256, &self->block, error));
    self->output = own_flag_text(options, "output");
    if ((self->bits != 8 && self->bits != 4 && self->bits != 1) || !self->output)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "it needs --bits 8, 4 or 1, and --output FILE");
    if (self->block & (self->block - 1))
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--block takes a power of 2");
    self->name = strrchr(self->output, '/') ? strrchr(self->output, '/') + 1 : self->output;
    if (!*self->name || strlen(self->output) >= PATH_MAX)
        return MOTLEY_FAIL(error, MOTLEY_USAGE, "--output must name a file");
    self->dims.items = calloc(options->own.count, sizeof *self->dims.items);
    uint32_t position = 0;
    for (const char *text; self->dims.items && (text = own_flag_next(options, "dim", &position));)
        self->dims.items[self->dims.count++] = (char *)text;
    return self->dims.items ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

static motley_status make_copy(compression *self, const char *path, motley_error *error) {
    (void)snprintf(self->folder, sizeof self->folder, "%s.XXXXXX", self->output);
    if (!mkdtemp(self->folder)) {
        *self->folder = '\0';
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write %s: %s", self->output,
                           strerror(errno));
    }
    (void)snprintf(self->copy, sizeof self->copy, "%.*s/%.*s", PATH_MAX + 8, self->folder, PATH_MAX,
                   self->name);
    return compress_model(path, self->folder, self->output, (int)self->bits, self->block,
                          &self->result, error);
}

/* With `to` NULL, it removes the file. */
static motley_status move_file(const char *from, const char *to, const char *suffix,
                               motley_error *error) {
    char source[LONG_PATH + 8], target[LONG_PATH];
    (void)snprintf(source, sizeof source, "%s%s", from, suffix);
    (void)snprintf(target, sizeof target, "%s%s", to ? to : "", suffix);
    return (to ? rename(source, target) : unlink(source)) == 0
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_FAILED, "cannot write %s: %s", target, strerror(errno));
}

/* Both are null if the shapes differ, as they may where values decide them. */
static json_t *measure(const char *name, const motley_view *want, const motley_view *got) {
    const bool is_comparable = motley_view_same_shape(want, got);
    long double squares = 0, errors = 0, largest = 0;
    for (int64_t i = 0; is_comparable && i < motley_view_count(want); i++) {
        const long double a = tensorfile_get(want, i), b = tensorfile_get(got, i);
        const long double off = a == b || (isnan(a) && isnan(b)) ? 0 : fabsl(a - b);
        squares += isfinite(a) ? a * a : 0;
        errors += off * off;
        largest = off > largest || isnan(off) ? off : largest;
    }
    return json_pack("{s:o,s:o,s:o}", "name", text_json(name), "relative_error",
                     report_number(!is_comparable ? NAN
                                   : errors == 0  ? 0
                                                  : (double)sqrtl(errors / squares)),
                     "largest_error", report_number(is_comparable ? (double)largest : NAN));
}

static void print_report(const compression *self, const json_t *report) {
    const compress_result *result = &self->result;
    char before[BYTES_TEXT_SIZE], after[BYTES_TEXT_SIZE];
    say("%s%s: %s, from %s; %.1f times smaller", self->output,
        result->has_data_file ? " and its .data" : "", bytes_text(result->bytes_after, after),
        bytes_text(result->bytes_before, before),
        (double)result->bytes_before / (double)result->bytes_after);
    say("%" PRIu64 " weights have %" PRId64 " bit%s, %" PRIu64 " others 8, and %" PRIu64
        " stay float32",
        result->weights, self->bits, plural((size_t)self->bits), result->byte_weights,
        result->float_weights);
    if (result->opset_after != result->opset_before)
        say("Its opset rose from %" PRId64 " to %" PRId64, result->opset_before,
            result->opset_after);
    say("The error on %s inputs, as a share of each output's norm:", text_field(report, "samples"));
    const json_t *outputs = json_object_get(report, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        if (json_is_number(json_object_get(output, "relative_error")))
            say("  %s: %.3g%%, and at most %.3g in an element", text_field(output, "name"),
                100 * number_field(output, "relative_error"),
                number_field(output, "largest_error"));
        else
            say("  %s: beyond measure, as its shape changed or it is no longer finite",
                text_field(output, "name"));
    }
}

static json_t *report_on(const compression *self) {
    const compress_result *result = &self->result;
    json_t *outputs = json_array();
    bool is_random = false;
    for (uint32_t i = 0; i < self->before.info->input_count; i++)
        is_random |= !self->before.input_paths[i];
    for (uint32_t i = 0; i < self->before.info->output_count; i++)
        outputs = report_append(outputs, measure(self->before.info->outputs[i]->name,
                                                 motley_tensor_view(self->before.outputs[i]),
                                                 motley_tensor_view(self->after.outputs[i])));
    return json_pack("{s:o,s:I,s:I,s:I,s:I,s:I,s:I,s:I,s:s,s:o}", "file", text_json(self->output),
                     "bits", (json_int_t)self->bits, "bytes_before",
                     (json_int_t)result->bytes_before, "bytes_after",
                     (json_int_t)result->bytes_after, "weights", (json_int_t)result->weights,
                     "byte_weights", (json_int_t)result->byte_weights, "float_weights",
                     (json_int_t)result->float_weights, "opset", (json_int_t)result->opset_after,
                     "samples", is_random ? "random" : "the given", "outputs", outputs);
}

static motley_status compress_and_measure(invocation *call, compression *self,
                                          motley_error *error) {
    const char *path = call->options->operands.items[0];
    MOTLEY_TRY(read_flags(call->options, self, error));
    MOTLEY_TRY(feeds_read(&self->feeds, call->runtime, call->options, error));
    MOTLEY_TRY(model_open_with_inputs(&self->before, call, path, &self->feeds, &self->dims, error));
    MOTLEY_TRY(model_run(&self->before, error));
    MOTLEY_TRY(make_copy(self, path, error));
    for (uint32_t i = 0; i < self->before.info->input_count; i++)
        MOTLEY_TRY(feeds_add(&self->samples, self->before.info->inputs[i]->name, "a sample",
                             self->before.inputs[i], error));
    MOTLEY_TRY(model_open_with_inputs(&self->after, call, self->copy, &self->samples, NULL, error));
    MOTLEY_TRY(model_run(&self->after, error));
    if (self->result.has_data_file)
        MOTLEY_TRY(move_file(self->copy, self->output, ".data", error));
    MOTLEY_TRY(move_file(self->copy, self->output, "", error));
    call->report = report_on(self);
    if (call->report && !call->options->json)
        print_report(self, call->report);
    if (self->bits == 1 && self->result.weights)
        tell("note: one bit ruins a model that was not trained for it, and only Motley opens the "
             "copy");
    return MOTLEY_OK;
}

static motley_status compress(invocation *call, motley_error *error) {
    compression self = {.block = DEFAULT_BLOCK};
    const motley_status status = compress_and_measure(call, &self, error);
    if (*self.folder) {
        (void)move_file(self.copy, NULL, ".data", NULL);
        (void)move_file(self.copy, NULL, "", NULL);
        (void)rmdir(self.folder);
    }
    model_close(&self.before);
    model_close(&self.after);
    feeds_free(&self.feeds);
    feeds_free(&self.samples);
    free(self.dims.items);
    return status;
}

const cli_command compress_command = {
    .name = "compress",
    .summary = "Quantises a model's weights, and measures the error",
    .details =
        "The error is measured on the inputs that are given, and on random ones for the rest.\n"
        "One bit ruins a model that was not trained for it.\n",
    .syntax = {.operand = "MODEL", .takes = TAKES_INPUTS, .own_flags = flags},
    .run = compress};
