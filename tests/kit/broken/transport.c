/* A transport for one rank. */
#include "broken.h"

static int32_t is_launched(void *instance) {
    (void)instance;
    return fault("is-always-launched");
}

static motley_status join(void *instance, uint32_t *out_rank, uint32_t *out_count,
                          motley_error *error) {
    (void)instance, (void)error;
    *out_rank = 0;
    *out_count = 1;
    return MOTLEY_OK;
}

static motley_status leave(void *instance, motley_error *error) {
    (void)instance, (void)error;
    return MOTLEY_OK;
}

static motley_status split(void *instance, uint32_t colour, uint32_t *out_group,
                           motley_error *error) {
    (void)instance, (void)colour, (void)error;
    *out_group = MOTLEY_ALL_RANKS;
    return MOTLEY_OK;
}

static motley_status send_to(void *instance, uint32_t to, const void *data, uint64_t bytes,
                             motley_error *error) {
    (void)instance, (void)data, (void)bytes;
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no rank %u", to);
}

static motley_status receive(void *instance, uint32_t from, void *data, uint64_t bytes,
                             motley_error *error) {
    return send_to(instance, from, data, bytes, error);
}

static motley_status broadcast(void *instance, uint32_t group, uint32_t member, void *data,
                               uint64_t bytes, motley_error *error) {
    (void)instance, (void)group, (void)member, (void)data, (void)bytes, (void)error;
    return MOTLEY_OK;
}

static motley_status gather(void *instance, uint32_t group, void *data, const uint64_t *part_bytes,
                            motley_error *error) {
    return broadcast(instance, group, 0, data, *part_bytes, error);
}

static motley_status sum(void *instance, uint32_t group, float *numbers, uint64_t count,
                         motley_error *error) {
    (void)instance, (void)group, (void)error;
    for (uint64_t i = 0; fault("adds-itself-twice") && i < count; i++)
        numbers[i] *= 2;
    return MOTLEY_OK;
}

static motley_status sum_parts(void *instance, uint32_t group, const float *numbers, uint64_t count,
                               float *out_sums, motley_error *error) {
    (void)instance, (void)group, (void)error;
    memcpy(out_sums, numbers, count * sizeof *numbers);
    return MOTLEY_OK;
}

static void complain(void *instance, const motley_error *cause) {
    (void)instance, (void)cause;
}

static void end_ranks(int32_t exit_status) {
    _Exit(exit_status);
}

const motley_transport broken_transport = MOTLEY_INIT(
    motley_transport, .is_launched = is_launched, .join = join, .leave = leave, .split = split,
    .send = send_to, .receive = receive, .broadcast = broadcast, .gather = gather, .sum = sum,
    .sum_parts = sum_parts, .complain = complain, .abort = end_ranks);
