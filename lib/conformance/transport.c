/* A transport, as far as one process can try it. */
#include "checks.h"
#include "rig.h"

#define REQUIRE_CALL(function, ...)                                                                \
    REQUIRE_OR_STOP(RULE_LONE_RANK,                                                                \
                    explained(table->function(instance, __VA_ARGS__), &error, #function) ==        \
                        MOTLEY_OK,                                                                 \
                    "`" #function "` failed: %s", error.message)

static void use_alone(const motley_transport *table, void *instance) {
    motley_error error = MOTLEY_ERROR_INIT;
    float numbers[] = {1, -2, 3};
    uint32_t groups[] = {MOTLEY_ALL_RANKS, MOTLEY_NONE};
    REQUIRE_CALL(split, 7, &groups[1], &error);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        REQUIRE_CALL(broadcast, groups[i], 0, numbers, sizeof numbers, &error);
        REQUIRE_CALL(gather, groups[i], numbers, &(uint64_t){sizeof numbers}, &error);
        REQUIRE_CALL(sum, groups[i], numbers, COUNT_OF(numbers), &error);
        float sums[COUNT_OF(numbers)] = {0};
        REQUIRE_CALL(sum_parts, groups[i], numbers, COUNT_OF(numbers), sums, &error);
        require(RULE_LONE_RANK, sums[0] == 1 && sums[1] == -2 && sums[2] == 3,
                "1, -2 and 3 came back as %g, %g and %g", sums[0], sums[1], sums[2]);
    }
    REQUIRE_CALL(leave, &error);
}

void check_transport(void) {
    const motley_transport *table = &subject_load()->transport;
    rig tested = rig_start(NULL, RULE_STARTS);
    motley_error error = MOTLEY_ERROR_INIT;
    uint32_t rank = MOTLEY_NONE, count = 0;
    step("joining it as the only rank");
    REQUIRE_OR_STOP(RULE_WAITS_FOR_LAUNCH, !table->is_launched(tested.instance),
                    "`is_launched` is true, though the kit is no launcher");
    const motley_status status =
        explained(table->join(tested.instance, &rank, &count, &error), &error, "join");
    if (status == MOTLEY_OK &&
        require(RULE_LONE_RANK, rank == 0 && count == 1, "it is rank %u of %u", rank, count))
        use_alone(table, tested.instance);
    excuse(RULE_LONE_RANK, "it does not join without its launcher, so it was NEVER run");
    rig_end(&tested);
}
