#include "capacity.h"

#include <inttypes.h>
#include <math.h>

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

void load_add(machine_load *load, const grant *held) {
    load->cores += held->cores;
    load->memory += held->memory;
    load->common_cores += held->is_critical ? 0 : held->cores;
    load->common_memory += held->is_critical ? 0 : held->memory;
    load->used_gpus |= held->gpus;
    load->exclusive_gpus |= held->shares_gpus ? 0 : held->gpus;
    for (uint64_t left = held->gpus; left; left &= left - 1)
        load->gpu_memory[__builtin_ctzll(left)] += held->gpu_memory;
}

static uint64_t suitable_gpus(const node_capacity *has, const job_needs *needs, bool is_critical) {
    uint64_t found = 0;
    for (int i = 0; i < has->gpu_count - (is_critical ? 0 : has->reserved_gpus); i++) {
        if (has->cards[i].memory >= needs->gpu_memory &&
            has->cards[i].compute_capability >= needs->compute_capability)
            found |= UINT64_C(1) << i;
    }
    return found;
}

/* Critical jobs take the reserved cards first, and others the smallest that will do. A sharer takes
 * a card that is shared already, which leaves whole ones for those who need them. */
static double reluctance(const node_capacity *has, const machine_load *load, int gpu) {
    const double most_bytes = 1e15;
    return (double)has->cards[gpu].memory / most_bytes - (double)(load->used_gpus >> gpu & 1) -
           2 * (gpu >= has->gpu_count - has->reserved_gpus);
}

static uint64_t choose_gpus(const node_capacity *has, const machine_load *load,
                            const job_needs *needs, uint64_t candidates, int64_t most) {
    candidates &= ~(needs->shares_gpus ? load->exclusive_gpus : load->used_gpus);
    uint64_t chosen = 0;
    for (; most > 0; most--) {
        int best = -1;
        for (uint64_t left = candidates & ~chosen; left; left &= left - 1) {
            int gpu = __builtin_ctzll(left);
            if (load->gpu_memory[gpu] + needs->gpu_memory <= has->cards[gpu].memory &&
                (best < 0 || reluctance(has, load, gpu) < reluctance(has, load, best)))
                best = gpu;
        }
        if (best < 0)
            break;
        chosen |= UINT64_C(1) << best;
    }
    return chosen;
}

static int64_t room(int64_t total, int64_t used, int64_t reserved, int64_t common_used,
                    bool is_critical) {
    int64_t left = is_critical ? total - used : least(total - used, total - reserved - common_used);
    return left > 0 ? left : 0;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static fit fit_in(const node_capacity *has, const machine_load *load, const job_spec *spec,
                  int64_t most_gpus, const char *wording, grant *out_grant, char *why) {
    const job_needs *needs = &spec->needs;
    bool is_critical = spec->priority == MOTLEY_PRIORITY_CRITICAL;
    uint64_t suitable = suitable_gpus(has, needs, is_critical);
    uint64_t gpus = choose_gpus(has, load, needs, suitable, least(most_gpus, needs->max_gpus));
    if (__builtin_popcountll(gpus) < needs->min_gpus) {
        *out_grant = (grant){.gpus = suitable};
        if (why)
            (void)snprintf(why, WHY_SIZE, "%" PRId64 " GPU%s%s, and %s %d", needs->min_gpus,
                           plural(needs->min_gpus),
                           needs->gpu_memory || needs->compute_capability > 0
                               ? " with that gpu_memory and compute_capability"
                               : "",
                           wording, __builtin_popcountll(gpus));
        return LACKS_GPUS;
    }
    *out_grant = (grant){.cores = needs->cores ? needs->cores : 1,
                         .memory = needs->memory,
                         .gpus = gpus,
                         .gpu_memory = needs->gpu_memory,
                         .shares_gpus = needs->shares_gpus,
                         .is_critical = is_critical};
    int64_t cores =
        room(has->cores, load->cores, has->reserved_cores, load->common_cores, is_critical);
    int64_t memory =
        room(has->memory, load->memory, has->reserved_memory, load->common_memory, is_critical);
    char sizes[2][BYTES_TEXT_SIZE];
    if (out_grant->cores <= cores && needs->memory <= memory)
        return FITS;
    if (why && out_grant->cores > cores)
        (void)snprintf(why, WHY_SIZE, "%" PRId64 " core%s, and %s %" PRId64, out_grant->cores,
                       plural(out_grant->cores), wording, cores);
    else if (why)
        (void)snprintf(why, WHY_SIZE, "%s of memory, and %s %s",
                       bytes_text((uint64_t)needs->memory, sizes[0]), wording,
                       bytes_text((uint64_t)memory, sizes[1]));
    return LACKS_ROOM;
}

fit capacity_fit(const node_capacity *has, const machine_load *load, const job_spec *spec,
                 int64_t most_gpus, grant *out_grant, char *why) {
    return fit_in(has, load, spec, most_gpus, "running and earlier jobs leave", out_grant, why);
}

motley_status capacity_check(const node_capacity *has, const job_spec *spec, motley_error *error) {
    static const machine_load empty;
    bool reserves = (has->reserved_cores || has->reserved_memory || has->reserved_gpus) &&
                    spec->priority != MOTLEY_PRIORITY_CRITICAL;
    char why[WHY_SIZE];
    grant unused;
    *why = '\0';
    if (fit_in(has, &empty, spec, MAX_GPUS,
               reserves ? "beside what is reserved for critical jobs this node has"
                        : "this node has",
               &unused, error ? why : NULL) != FITS)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it can never run: it needs %s", why);
    if (has->has_only_gpus && !spec->needs.min_gpus)
        return MOTLEY_FAIL(
            error, MOTLEY_UNSUPPORTED,
            "it can never run: this node's devices are all GPUs, and it asks for none");
    return MOTLEY_OK;
}

double capacity_share(const node_capacity *has, const grant *held) {
    double share = fmax((double)held->cores / fmax((double)has->cores, 1),
                        (double)held->memory / fmax((double)has->memory, 1));
    return has->gpu_count ? fmax(share, (double)__builtin_popcountll(held->gpus) / has->gpu_count)
                          : share;
}

/* In the market */

/* A job that shares a card holds the part that its memory is. */
int64_t capacity_of_card(const card *gpu, const grant *held) {
    if (!held->shares_gpus)
        return MOTLEY_MARKET_ONE;
    return held->gpu_memory && gpu->memory
               ? (int64_t)((__int128)held->gpu_memory * MOTLEY_MARKET_ONE / gpu->memory)
               : 0;
}

void capacity_of_grant(const node_capacity *has, const grant *held,
                       int64_t out[MOTLEY_RESOURCE_COUNT]) {
    memset(out, 0, MOTLEY_RESOURCE_COUNT * sizeof *out);
    out[MOTLEY_RESOURCE_CORE] = held->cores * MOTLEY_MARKET_ONE;
    out[MOTLEY_RESOURCE_MEMORY] = held->memory; /* a byte is a billionth of a GB */
    for (uint64_t left = held->gpus; left; left &= left - 1) {
        const card *gpu = &has->cards[__builtin_ctzll(left)];
        out[gpu->resource] += capacity_of_card(gpu, held);
    }
}

void capacity_of_node(const node_capacity *has, int64_t out[MOTLEY_RESOURCE_COUNT]) {
    const grant whole = {.cores = has->cores,
                         .memory = has->memory,
                         .gpus = has->gpu_count ? UINT64_MAX >> (64 - has->gpu_count) : 0};
    capacity_of_grant(has, &whole, out);
    out[MOTLEY_RESOURCE_ACCELERATOR] += has->accelerators * MOTLEY_MARKET_ONE;
}
