#include "space.h"

#include "host.h"
#include "subject.h"

enum { TRIP_BYTES = 4096, LARGEST_BLOCK = 16 << 20, BLOCKS = 16 };

static motley_status try_allocate(space where, uint64_t bytes, void **out_handle,
                                  motley_error *error) {
    const motley_processor *processor = &subject_loaded()->processor;
    return explained(processor->allocate(where.instance, where.number, bytes, out_handle, error),
                     error, "allocate");
}

void *space_allocate(space where, uint64_t bytes) {
    if (!where.number)
        return take(bytes, 1);
    void *handle = NULL;
    motley_error error = MOTLEY_ERROR_INIT;
    REQUIRE_OR_STOP(RULE_COPIES, try_allocate(where, bytes, &handle, &error) == MOTLEY_OK,
                    "cannot allocate %llu bytes: %s", (unsigned long long)bytes, error.message);
    return handle;
}

void space_free(space where, void *handle) {
    if (where.number)
        subject_loaded()->processor.free(where.instance, where.number, handle);
    else
        free(handle);
}

static void transfer(space where, bool is_write, void *handle, uint64_t offset, void *bytes,
                     uint64_t count) {
    if (!count)
        return;
    if (!where.number) {
        char *there = (char *)handle + offset;
        memcpy(is_write ? there : bytes, is_write ? bytes : there, count);
        return;
    }
    motley_view here = MOTLEY_INIT(motley_view, .dtype = MOTLEY_UINT8, .rank = 1,
                                   .dims = {(int64_t)count}, .data = bytes);
    motley_view there = here;
    there.data = handle;
    there.offset = offset;
    motley_copy copy =
        MOTLEY_INIT(motley_copy, .fence = fence_create(), .from_space = is_write ? 0 : where.number,
                    .to_space = is_write ? where.number : 0, .from = is_write ? &here : &there,
                    .to = is_write ? &there : &here);
    motley_error error = MOTLEY_ERROR_INIT;
    motley_status status = subject_loaded()->processor.copy(where.instance, &copy, &error);
    REQUIRE_OR_STOP(RULE_COPIES, fence_await(copy.fence, status, "copy", &error) == MOTLEY_OK, "%s",
                    error.message);
}

void space_write(space where, void *handle, uint64_t offset, const void *bytes, uint64_t count) {
    transfer(where, true, handle, offset, (void *)bytes, count);
}

void space_read(space where, void *handle, uint64_t offset, void *bytes, uint64_t count) {
    transfer(where, false, handle, offset, bytes, count);
}

/* Writes stretches at odd offsets of two buffers, and keeps a twin of each on the host. */
static void check_round_trips(space where) {
    unsigned char twins[2][TRIP_BYTES], back[TRIP_BYTES];
    void *handles[] = {space_allocate(where, TRIP_BYTES), space_allocate(where, TRIP_BYTES)};
    uint64_t seed = 1;
    for (uint32_t turn = 0; turn < 16; turn++) {
        unsigned char *twin = twins[turn % 2];
        uint32_t offset = turn < 2 ? 0 : random_below(&seed, TRIP_BYTES);
        uint32_t count = turn < 2 ? TRIP_BYTES : 1 + random_below(&seed, TRIP_BYTES - offset);
        for (uint32_t i = 0; i < count; i++)
            twin[offset + i] = (unsigned char)splitmix_next(&seed);
        space_write(where, handles[turn % 2], offset, twin + offset, count);
        uint32_t from = offset / 2;
        memset(back, 0, sizeof back);
        space_read(where, handles[turn % 2], from, back, TRIP_BYTES - from);
        REQUIRE_OR_STOP(RULE_COPIES, memcmp(back, twin + from, TRIP_BYTES - from) == 0,
                        "after a copy of %u bytes to offset %u, the buffer holds others", count,
                        offset);
    }
    space_free(where, handles[0]);
    space_free(where, handles[1]);
}

/* On a small device, the blocks add up to more than it holds. */
static void check_freeing(space where, uint64_t capacity) {
    uint64_t bytes = capacity && capacity / 4 < LARGEST_BLOCK ? capacity / 4 : LARGEST_BLOCK;
    space_free(where, space_allocate(where, bytes));
    for (int block = 1; block < BLOCKS; block++) {
        void *handle = NULL;
        motley_error error = MOTLEY_ERROR_INIT;
        REQUIRE_OR_STOP(RULE_FREES_MEMORY, try_allocate(where, bytes, &handle, &error) == MOTLEY_OK,
                        "no room for a block, though all %d before it were freed: %s", block,
                        error.message);
        space_free(where, handle);
    }
}

void space_check(space where, uint64_t capacity) {
    check_round_trips(where);
    check_freeing(where, capacity);
}
