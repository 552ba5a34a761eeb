/* What the node's hardware counts as in the market, and the adding up of its use. `meters` never
 * changes, so any thread may use it. */
#ifndef DAEMON_MARKET_METERS_H
#define DAEMON_MARKET_METERS_H

#include "daemon/matching/machine.h"
#include "daemon/store/usage.h"

typedef struct meters {
    motley_runtime *runtime;
    const motley_device_info *host; /* the first on the host's cores, or NULL */
    bool has_other_hardware;
    uint32_t count;
    uint32_t resources[]; /* by device */
} meters;

/* Reads billing.tiers. The caller frees them. */
motley_status meters_make(motley_runtime *runtime, const program_settings *settings,
                          meters **out_meters, motley_error *error);

/* Such as "cpu" or "cuda0": what receipts call a device's hardware. */
const char *meters_name(const meters *all, uint32_t device);

/* Sets the tiers of its cards, and counts its accelerators. */
void meters_classify(const meters *all, machine *here);

/* Has the policy see these prices, by resource. */
void meters_set_prices(const meters *all, const int64_t prices[MOTLEY_RESOURCE_COUNT]);

/* The use of one attempt, or of one owner's requests. */
typedef struct tally {
    uint64_t host_ns;
    double core_ns;
    int64_t memory_bytes; /* held for host_ns */
    int64_t tokens, sent_bytes;
    struct {
        int64_t held; /* a capacity, for host_ns */
        uint64_t busy_ns;
    } hardware[]; /* by hardware_index */
} tally;

/* Empty, or with `held` what that holds. NULL when memory is out. The caller frees it. */
tally *tally_new(const meters *all, const machine *here, const grant *held);

/* Adds `share` of the time that the session's last run took on hardware other than the host. */
void tally_add_run(const meters *all, tally *sum, const motley_session *session, double share);

/* The caller frees them. NULL when memory is out. */
device_use *tally_lines(const meters *all, const tally *sum, size_t *out_count);

#endif
