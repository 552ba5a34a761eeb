/* A transport for a computation of one rank, which has nobody to write to. */
#include <motley/transport.h>
#include <stdlib.h>

static int32_t is_launched(void *instance) {
    (void)instance;
    return 0;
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
    return MOTLEY_FAIL(error, MOTLEY_USAGE, "there is no other rank %u", to);
}

static motley_status receive(void *instance, uint32_t from, void *data, uint64_t bytes,
                             motley_error *error) {
    return send_to(instance, from, data, bytes, error);
}

static motley_status check_call(uint32_t group, const void *data, uint64_t size,
                                motley_error *error) {
    return group == MOTLEY_ALL_RANKS && (data || !size)
               ? MOTLEY_OK
               : MOTLEY_FAIL(error, MOTLEY_USAGE, "no group %u, or no data", group);
}

static motley_status broadcast(void *instance, uint32_t group, uint32_t member, void *data,
                               uint64_t bytes, motley_error *error) {
    return member ? send_to(instance, member, data, bytes, error)
                  : check_call(group, data, bytes, error);
}

static motley_status gather(void *instance, uint32_t group, void *data, const uint64_t *part_bytes,
                            motley_error *error) {
    (void)instance;
    return check_call(group, data, part_bytes[0], error);
}

static motley_status sum_parts(void *instance, uint32_t group, const float *numbers, uint64_t count,
                               float *out_sums, motley_error *error) {
    (void)instance;
    MOTLEY_TRY(check_call(group, numbers, count, error));
    for (uint64_t i = 0; i < count; i++)
        out_sums[i] = numbers[i];
    return MOTLEY_OK;
}

static motley_status sum(void *instance, uint32_t group, float *numbers, uint64_t count,
                         motley_error *error) {
    return sum_parts(instance, group, numbers, count, numbers, error);
}

static void complain(void *instance, const motley_error *cause) {
    const motley_host *host = instance;
    host->log(host, MOTLEY_LOG_WARNING, cause->message);
}

const motley_plugin *motley_plugin_v1(void) {
    static const motley_transport transport = MOTLEY_INIT(
        motley_transport, .is_launched = is_launched, .join = join, .leave = leave, .split = split,
        .send = send_to, .receive = receive, .broadcast = broadcast, .gather = gather, .sum = sum,
        .sum_parts = sum_parts, .complain = complain, .abort = _Exit);
    static const motley_interface interface =
        MOTLEY_INIT(motley_interface, .name = MOTLEY_TRANSPORT_INTERFACE, .table = &transport);
    static const motley_plugin plugin = MOTLEY_INIT(motley_plugin, .name = "alone", .version = "1",
                                                    .interface_count = 1, .interfaces = &interface);
    return &plugin;
}
