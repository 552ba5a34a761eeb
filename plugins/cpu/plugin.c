/* The reference processor: every operator, on the host's cores. */
#include "binding.h"
#include "blas_threads.h"
#include "claim.h"
#include "profile.h"

#include <stdlib.h>
#include <unistd.h>

/* Where the system does not say, or counts a cache that several cores share. */
enum { USUAL_CACHE_BYTES = 512 << 10, MAX_CACHE_BYTES = 2 << 20 };

typedef struct cpu_instance {
    cpu_device device; /* first: the kernels see no more */
    loop_table loops;  /* the instruction set's, less what the settings turn off */
    cpu_profile profile;
    energy_meter meter;
    char description[96];
} cpu_instance;

typedef struct instruction_set {
    const char *name, *title;
    const loop_table *loops;
    const code_loops *codes;
    bool is_present;
} instruction_set;

static motley_status choose_instruction_set(const char *name, instruction_set *out_set,
                                            motley_error *error) {
#if defined(__x86_64__)
    const bool has_vnni =
        __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw");
#endif
    const instruction_set best_first[] = {
#if defined(__x86_64__)
        {"avx512", "AVX-512", &avx512_loops, has_vnni ? &vnni_codes : &avx2_codes,
         __builtin_cpu_supports("avx512f")},
        {"avx2", "AVX2", &avx2_loops, &avx2_codes,
         __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
#elif defined(__aarch64__)
        {"neon", "NEON", &neon_loops, &portable_codes, true},
#endif
        {"portable", "portable loops", &portable_loops, &portable_codes, true},
    };
    for (size_t i = 0; i < sizeof best_first / sizeof *best_first; i++) {
        *out_set = best_first[i];
        if (out_set->is_present && (strcmp(name, "auto") == 0 || strcmp(name, out_set->name) == 0))
            return MOTLEY_OK;
    }
    return MOTLEY_FAIL(error, MOTLEY_USAGE,
                       "plugins.cpu.isa is \"%s\", which this processor lacks; use \"auto\"", name);
}

/* OpenBLAS has kernels for vectors that our loops do not know: RISC-V's, and wide SVE. */
static bool wants_own_products(const motley_host *host, const instruction_set *set) {
    const char *choice = host->setting_text(host, "products", 0);
    if (strcmp(choice, "auto") != 0)
        return strcmp(choice, "own") == 0;
    return set->loops != &portable_loops && !profile_has_wide_sve();
}

static int64_t second_cache_bytes(void) {
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    return bytes > 0 ? least(bytes, MAX_CACHE_BYTES) : USUAL_CACHE_BYTES;
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    instruction_set set;
    MOTLEY_TRY(choose_instruction_set(host->setting_text(host, "isa", 0), &set, error));
    cpu_instance *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    profile_detect(&self->profile, host->api->runtime_threads(host->runtime));
    meter_init(&self->meter, host->setting_text(host, "powercap_dir", 0));
    self->loops = *set.loops;
    if (!wants_own_products(host, &set))
        self->loops.layers = NULL;
    (void)snprintf(self->description, sizeof self->description, "The host's cores, with %s%s",
                   set.title, self->loops.layers ? "" : " and OpenBLAS");
    self->device = (cpu_device){
        .host = host,
        .float32 = &self->loops,
        .codes = set.codes,
        .fuses = host->setting_int(host, "fuse"),
        .uses_winograd = host->setting_int(host, "winograd"),
        .cache_bytes = second_cache_bytes(),
        .info = MOTLEY_INIT(motley_device_info, .name = "cpu", .kind = "cpu", .hardware = "host",
                            .flags = MOTLEY_DEVICE_REFERENCE | MOTLEY_DEVICE_MERGES,
                            .description = self->description, .profile = &self->profile.shown)};
    blas_use_one_thread();
    *out_instance = self;
    return MOTLEY_OK;
}

static void destroy(void *instance) {
    meter_destroy(&((cpu_instance *)instance)->meter);
    free(instance);
}

static const motley_device_info *describe(void *instance, uint32_t index) {
    return index == 0 ? &((const cpu_device *)instance)->info : NULL;
}

static motley_status calibrate(void *instance, uint32_t index, motley_team *team,
                               motley_profile *profile, motley_error *error) {
    cpu_instance *self = instance;
    (void)index;
    return profile_measure(&self->device, &self->meter, team, profile, error);
}

static motley_status read_energy(void *instance, uint32_t index, double *out_joules,
                                 motley_error *error) {
    (void)index;
    return meter_read(&((cpu_instance *)instance)->meter, out_joules, error);
}

static const motley_processor processor = MOTLEY_INIT(
    motley_processor, .device = describe, .claim = claim_nodes, .prepare = region_prepare,
    .release = region_release, .bind = region_bind, .unbind = region_unbind,
    .submit = region_submit, .calibrate = calibrate, .read_energy = read_energy);

static const motley_interface interface =
    MOTLEY_INIT(motley_interface, .name = MOTLEY_PROCESSOR_INTERFACE, .table = &processor);

static const motley_setting settings[] = {
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_TEXT, .name = "isa", .default_value = "auto",
                .choices = "auto portable avx2 avx512 neon",
                .help = "The instruction set of the float32 loops; OpenBLAS chooses its own"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_TEXT, .name = "products",
                .default_value = "auto", .choices = "auto own openblas",
                .help = "Whose kernels run float32 products and convolutions"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_BOOL, .name = "fuse",
                .default_value = "true",
                .help = "Whether to fuse nodes, pack weights and keep images channels-last"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_BOOL, .name = "winograd",
                .default_value = "true",
                .help = "Whether 3x3 convolutions may use Winograd's method, which rounds more"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_PATH, .name = "powercap_dir",
                .default_value = "/sys/class/powercap",
                .help = "Where the kernel shows the energy counters"),
};

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin =
        MOTLEY_INIT(motley_plugin, .name = "cpu", .version = "0.1.0",
                    .summary = "The reference processor, on the host's cores", .interface_count = 1,
                    .interfaces = &interface, .setting_count = sizeof settings / sizeof *settings,
                    .settings = settings, .create = create, .destroy = destroy);
    return &plugin;
}
