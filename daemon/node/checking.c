/* Holds the outputs that a stranger claimed against those of this node's own run. */
#include "attempt.h"
#include "lib/tensorfile/tensorfile.h"

#include <math.h>

/* Processors round differently, and a deep network adds that up. The first is of the largest value.
 */
#define ABSOLUTE_SHARE 1e-3
#define RELATIVE 1e-2

static bool are_close(const motley_view *claimed, const motley_view *own) {
    long double largest = 0;
    for (int64_t i = 0, count = motley_view_count(own); i < count; i++) {
        const long double value = fabsl(tensorfile_get(own, i));
        largest = isfinite(value) && value > largest ? value : largest;
    }
    return tensorfile_compare(claimed, own,
                              (tensorfile_tolerance){ABSOLUTE_SHARE * (double)largest, RELATIVE},
                              &(motley_error)MOTLEY_ERROR_INIT) == MOTLEY_OK;
}

static motley_status compare_tensors(attempt *tried, job_input *claimed, const blob_draft *own,
                                     bool *out_agree, motley_error *error) {
    motley_runtime *runtime = tried->daemon->runtime;
    motley_tensor *theirs = NULL, *ours = NULL;
    MOTLEY_TRY(attempt_open_blob(tried, claimed, error));
    MOTLEY_TRY(own->path ? tensorfile_read(runtime, own->path, &ours, error)
                         : tensorfile_borrow(runtime, own->blob.content, (uint64_t)own->blob.size,
                                             &ours, error));
    *out_agree = tensorfile_borrow(runtime, claimed->bytes, (uint64_t)claimed->blob.size, &theirs,
                                   &(motley_error)MOTLEY_ERROR_INIT) == MOTLEY_OK &&
                 are_close(motley_tensor_view(theirs), motley_tensor_view(ours));
    motley_tensor_release(theirs);
    motley_tensor_release(ours);
    return MOTLEY_OK;
}

static bool is_checkpoint(const char *name) {
    return strncmp(name, MOTLEY_CHECKPOINTS, strlen(MOTLEY_CHECKPOINTS)) == 0;
}

/* Tensors must be close, and all else equal. Checkpoints do not count, as a browser keeps none. */
motley_status attempt_check_claim(attempt *tried, motley_error *error) {
    json_t *claim = stored_job_claimed(&tried->stored);
    job_input *claimed = tried->blobs + tried->blob_count - json_object_size(claim);
    size_t unmatched = 0;
    bool agree = true;
    for (const job_output *own = tried->outputs; own; own = own->next)
        unmatched += !is_checkpoint(own->name);
    for (void *at = json_object_iter(claim); agree && at;
         at = json_object_iter_next(claim, at), claimed++) {
        const job_output *own = tried->outputs;
        if (is_checkpoint(json_object_iter_key(at)))
            continue;
        while (own && strcmp(own->name, json_object_iter_key(at)) != 0)
            own = own->next;
        unmatched--;
        agree = own && strcmp(own->draft.blob.cid.text, claimed->blob.cid.text) == 0;
        if (!agree && own && own->shape.struct_size && own->draft.blob.size == claimed->blob.size)
            MOTLEY_TRY(compare_tensors(tried, claimed, &own->draft, &agree, error));
    }
    tried->result.confirms_claim = agree && !unmatched;
    return MOTLEY_OK;
}
