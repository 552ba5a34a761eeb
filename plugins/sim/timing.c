/* How long work takes on a simulated device, and when it runs. */
#include "sim.h"
#include "support/splitmix.h"

#include <math.h>

#define OUTLIER_FACTOR 10.0
#define LEAST_NOISE_FACTOR 0.05
#define LONGEST_SECONDS 1e6 /* keeps an absurd profile from overflowing the clock */

double sim_random(uint64_t *state) {
    return fraction_from_bits(splitmix_next(state));
}

enum { INT8, FLOAT16, FLOAT32, FLOAT64, PRECISION_COUNT };

/* Indices and masks can be had from any unit, so they ask for the least. */
static int precision_of(const motley_value *value) {
    motley_dtype dtype = value ? value->view->dtype : MOTLEY_DTYPE_UNKNOWN;
    if (dtype == MOTLEY_FLOAT16 || dtype == MOTLEY_BFLOAT16)
        return FLOAT16;
    return dtype == MOTLEY_FLOAT64 ? FLOAT64 : dtype == MOTLEY_FLOAT32 ? FLOAT32 : INT8;
}

double sim_throughput(const sim_device *device, const motley_node *node, bool *out_is_lower) {
    const motley_profile *profile = &device->profile;
    const double rates[PRECISION_COUNT] = {profile->int8_ops, profile->float16_flops,
                                           profile->float32_flops, profile->float64_flops};
    int input = precision_of(motley_node_input(node, 0));
    int output = precision_of(motley_node_output(node, 0));
    int asked = input > output ? input : output, used = asked;
    while (used < PRECISION_COUNT && rates[used] <= 0)
        used++;
    *out_is_lower = used == PRECISION_COUNT;
    while (used > 0 && (used >= PRECISION_COUNT || rates[used] <= 0))
        used--;
    return rates[used];
}

/* A figure that the profile lacks sets no limit. */
static double time_for(double amount, double rate) {
    return rate > 0 ? amount / rate : 0;
}

double sim_node_seconds(const sim_device *device, const motley_node *node, double flops,
                        double bytes) {
    if (node->flags & MOTLEY_NODE_VIEW)
        return 0;
    bool is_lower;
    return device->owner->launch_seconds +
           fmax(time_for(flops, sim_throughput(device, node, &is_lower)),
                time_for(bytes, device->profile.memory_bandwidth));
}

double sim_copy_seconds(const sim_device *device, uint64_t bytes) {
    return device->profile.link_seconds + time_for((double)bytes, device->profile.link_bandwidth);
}

motley_status sim_admit(sim_device *device, sim_queue queue, motley_error *error) {
    (void)pthread_mutex_lock(&device->lock);
    if (queue == QUEUE_COMPUTE && device->regions_left-- == 0)
        device->is_lost = true;
    bool is_lost = device->is_lost;
    (void)pthread_mutex_unlock(&device->lock);
    if (is_lost)
        return MOTLEY_FAIL(error, MOTLEY_DEVICE_LOST,
                           "simulated device \"%s\" is lost, as plugins.sim.lose asks",
                           device->name);
    return MOTLEY_OK;
}

/* Normal around 1, by Box and Muller's method, and now and then far more. */
static double noise_factor(sim_device *device) {
    double radius = sqrt(-2 * log(1 - sim_random(&device->random_state)));
    double normal = radius * cos(2 * M_PI * sim_random(&device->random_state));
    double factor = fmax(1 + device->owner->noise * normal, LEAST_NOISE_FACTOR);
    bool is_outlier = sim_random(&device->random_state) < device->owner->outliers;
    return is_outlier ? factor * OUTLIER_FACTOR : factor;
}

static uint64_t later(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* A fence's token is the time at which its work ends. */
motley_status sim_enqueue(sim_device *device, sim_queue queue, double seconds, motley_fence *fence,
                          const uint64_t *waits, uint32_t wait_count) {
    const motley_host *host = device->owner->host;
    uint64_t start = host->now_ns(host);
    for (uint32_t i = 0; i < wait_count; i++)
        start = later(start, waits[i]);

    (void)pthread_mutex_lock(&device->lock);
    start = later(start, device->free_at_ns[queue]);
    double taken = fmin(seconds * noise_factor(device), LONGEST_SECONDS);
    uint64_t end = device->free_at_ns[queue] = start + later((uint64_t)llround(taken * 1e9), 1);
    (void)pthread_mutex_unlock(&device->lock);

    fence->token = end;
    host->complete_at(fence, start, end, NULL);
    return MOTLEY_PENDING;
}
