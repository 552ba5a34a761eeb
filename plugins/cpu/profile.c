#include "profile.h"

#include "packed/panels.h"
#include "support/clock.h"
#include "support/host_memory.h"

#include <cblas.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/utsname.h>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/prctl.h>
#endif

/* Guesses for one core of a server. */
#define HERTZ 3e9
#define BYTES_PER_SECOND 10e9
#define IDLE_WATTS 2.0
#define BUSY_WATTS 8.0
#define PRICE_PER_HOUR 0.02

/* Asks the processor itself: /proc/cpuinfo takes milliseconds on a large machine. Returns the
 * float32 operations of a cycle, taking two units that multiply and add. */
static double identify(cpu_profile *profile) {
    struct utsname system;
    if (uname(&system) == 0)
        (void)snprintf(profile->model, sizeof profile->model, "%s", system.machine);
#ifdef __x86_64__
    uint32_t words[12], highest;
    __cpuid(0, highest, words[0], words[2], words[1]);
    memcpy(profile->vendor, words, 3 * sizeof *words);
    bool has_brand = true;
    for (uint32_t *part = words, leaf = 0x80000002; part < words + 12; part += 4, leaf++)
        has_brand = has_brand && __get_cpuid(leaf, &part[0], &part[1], &part[2], &part[3]);
    if (has_brand)
        memcpy(profile->model, words, sizeof words);
    if (__builtin_cpu_supports("avx512f"))
        return 64;
    return __builtin_cpu_supports("fma") ? 32 : 8;
#else
    return 16;
#endif
}

static const char *trimmed(char *text) {
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text + strspn(text, " ");
}

static const char *vendor_name(const char *code) {
    if (strcmp(code, "GenuineIntel") == 0)
        return "Intel";
    return strcmp(code, "AuthenticAMD") == 0 ? "AMD" : code;
}

void profile_detect(cpu_profile *profile, uint32_t cores) {
    *profile = (cpu_profile){0};
    double flops = identify(profile) * HERTZ * cores;
    profile->shown = (motley_profile)MOTLEY_INIT(
        motley_profile, .name = trimmed(profile->model), .kind = "cpu",
        .vendor = vendor_name(trimmed(profile->vendor)),
        .source = "Detected; speed and power are estimates for the cores in use until measured",
        .float64_flops = flops / 2, .float32_flops = flops,
        .memory_bytes = (uint64_t)usable_host_memory(""),
        .memory_bandwidth = BYTES_PER_SECOND * cores, .idle_watts = IDLE_WATTS * cores,
        .busy_watts = BUSY_WATTS * cores, .price_per_hour = PRICE_PER_HOUR * cores);
}

bool profile_has_wide_sve(void) {
#if defined(__aarch64__) && defined(PR_SVE_GET_VL)
    const int state = prctl(PR_SVE_GET_VL);
    return state > 0 && (state & PR_SVE_VL_LEN_MASK) > 16;
#else
    return false;
#endif
}

/* Calibration */

enum {
    ORDER = 384, /* of the products: large enough for BLAS's full speed */
    ELEMENTS = ORDER * ORDER,
    PRODUCTS_PER_THREAD = 4,
    BLOCK_BYTES = 1 << 20,
    STREAM_BLOCKS = 256 /* more than most caches hold */
};
#define TRIAL_SECONDS 0.1

typedef struct trial {
    const cpu_device *device;
    motley_team *team;
    char *memory;
} trial;

/* All threads read the first matrix of the memory, and each writes one of its own. */
static void multiply64(void *context, int64_t begin, int64_t end, uint32_t slot) {
    double *in = (double *)((const trial *)context)->memory;
    for (int64_t i = begin; i < end; i++)
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, ORDER, ORDER, ORDER, 1, in, ORDER,
                    in, ORDER, 0, in + (size_t)(1 + slot) * ELEMENTS, ORDER);
}

static void multiply32(void *context, int64_t begin, int64_t end, uint32_t slot) {
    const trial *setup = context;
    const loop_table *loops = setup->device->float32;
    float *in = (float *)setup->memory, *out = in + (size_t)(1 + slot) * ELEMENTS;
    const panel_product packed = {
        .rows = ORDER, .columns = ORDER, .panels = in, .out = out, .out_step = ORDER};
    for (int64_t i = begin; i < end; i++) {
        if (loops->layers)
            panels_multiply(loops, packed, in, ORDER, ORDER);
        else
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, ORDER, ORDER, ORDER, 1, in,
                        ORDER, in, ORDER, 0, out, ORDER);
    }
}

static void copy_blocks(void *context, int64_t begin, int64_t end, uint32_t slot) {
    char *from = ((const trial *)context)->memory;
    char *to = from + (size_t)STREAM_BLOCKS / 2 * BLOCK_BYTES;
    (void)slot;
    memcpy(to + begin * BLOCK_BYTES, from + begin * BLOCK_BYTES,
           (size_t)(end - begin) * BLOCK_BYTES);
}

/* Items a second in the best round, which other programs disturbed least. */
static double best_rate(trial *setup, motley_loop_body body, int64_t items) {
    double best = INFINITY, began = steady_seconds(), start = began;
    for (int round = 0; round < 2 || start - began < TRIAL_SECONDS; round++) {
        setup->device->host->parallel_for(setup->team, items, 1, body, setup);
        double end = steady_seconds();
        best = fmin(best, end - start);
        start = end;
    }
    return (double)items / best;
}

typedef struct reading {
    double seconds, joules; /* the joules are NaN without a meter */
} reading;

static reading take_reading(energy_meter *meter) {
    reading now = {.seconds = steady_seconds()};
    if (meter_read(meter, &now.joules, NULL) != MOTLEY_OK)
        now.joules = NAN;
    return now;
}

static double watts_since(energy_meter *meter, reading start) {
    reading end = take_reading(meter);
    return (end.joules - start.joules) / (end.seconds - start.seconds);
}

static double measure_idle_watts(energy_meter *meter) {
    reading start = take_reading(meter);
    if (!isnan(start.joules))
        (void)usleep((useconds_t)(TRIAL_SECONDS * 1e6));
    return watts_since(meter, start);
}

motley_status profile_measure(const cpu_device *device, energy_meter *meter, motley_team *team,
                              motley_profile *profile, motley_error *error) {
    const motley_host *host = device->host;
    size_t bytes = (size_t)fmax((double)STREAM_BLOCKS * BLOCK_BYTES,
                                (1.0 + team->threads) * ELEMENTS * sizeof(double));
    trial setup = {device, team, host->allocate(host, bytes)};
    if (!setup.memory)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    double idle_watts = measure_idle_watts(meter);
    memset(setup.memory, 0x3f, bytes); /* an ordinary number in either precision */
    profile->memory_bandwidth = best_rate(&setup, copy_blocks, STREAM_BLOCKS / 2) * 2 * BLOCK_BYTES;

    int64_t products = (int64_t)team->threads * PRODUCTS_PER_THREAD;
    reading start = take_reading(meter);
    /* In this order, since the float32 results lie where the float64 operand does. */
    profile->float64_flops = best_rate(&setup, multiply64, products) * 2 * ORDER * ELEMENTS;
    profile->float32_flops = best_rate(&setup, multiply32, products) * 2 * ORDER * ELEMENTS;
    double busy_watts = watts_since(meter, start);
    host->free(host, setup.memory);

    if (busy_watts > 0 && idle_watts > 0) { /* a virtual machine's counters may stand still */
        profile->idle_watts = fmin(idle_watts, busy_watts);
        profile->busy_watts = busy_watts;
        profile->flags |= MOTLEY_PROFILE_MEASURED_POWER;
    }
    return MOTLEY_OK;
}
