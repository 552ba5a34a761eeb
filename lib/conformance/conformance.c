/* Runs the checks that apply to a module, and draws up the report. */
#include "checks.h"
#include "child.h"

#include <sys/mman.h>

#define RULE_ROW(id, ...) {__VA_ARGS__},
static const struct {
    uint32_t interface;
    const char *name;
    const char *demand;
} rules[] = {RULES(RULE_ROW)};

_Static_assert(COUNT_OF(rules) <= CONFORMANCE_MAX_RULES, "the report has room for every rule");

static const struct {
    uint32_t interface;
    void (*run)(void);
} checks[] = {
    {ANY_PLUGIN, check_symbols},  {ANY_PLUGIN, check_description}, {ANY_PLUGIN, check_instances},
    {PROCESSOR, check_processor}, {POLICY, check_placing},         {POLICY, check_queues},
    {POLICY, check_task_graph},   {FRONTEND, check_frontend},      {TRANSFORM, check_transform},
    {MARKET, check_market},       {RUNNER, check_runner},          {TRANSPORT, check_transport},
    {ROUTER, check_router}};

/* A rule that first held in a check that was cut short has not been through all of its tests. */
static void withdraw_passes(findings *found, const conformance_status *before) {
    for (rule id = 0; id < RULE_COUNT; id++) {
        conformance_rule *entry = &found->report.rules[id];
        if (entry->status == CONFORMANCE_PASSED)
            entry->status = before[id];
        if (entry->status == CONFORMANCE_SKIPPED && !*entry->reason)
            (void)strcpy(entry->reason, "a failure ended the checks early");
    }
}

static motley_status run_checks(const conformance_options *options, findings *found,
                                motley_error *error) {
    found->interfaces = ANY_PLUGIN;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!(checks[i].interface & found->interfaces))
            continue;
        conformance_status before[RULE_COUNT];
        for (rule id = 0; id < RULE_COUNT; id++)
            before[id] = found->report.rules[id].status;
        MOTLEY_TRY(child_run(checks[i].run, options, found, error));
        if (found->ending != FINISHED) {
            withdraw_passes(found, before);
            break;
        }
    }
    return MOTLEY_OK;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

/* A wild plugin could have written anywhere in the findings, so no count or text is trusted. */
static void draw_up(const findings *found, conformance_report *report) {
    *report = found->report;
    TERMINATE(report->plugin);
    report->rule_count = 0;
    for (rule id = 0; id < RULE_COUNT; id++) {
        conformance_rule entry = found->report.rules[id];
        if (!(rules[id].interface & found->interfaces))
            continue;
        entry.name = rules[id].name;
        entry.demand = rules[id].demand;
        TERMINATE(entry.reason);
        if (entry.status != CONFORMANCE_SKIPPED && entry.status != CONFORMANCE_PASSED)
            entry.status = CONFORMANCE_FAILED;
        if (entry.status == CONFORMANCE_SKIPPED && !*entry.reason)
            (void)strcpy(entry.reason, "nothing that it did put this to the test");
        report->rules[report->rule_count++] = entry;
    }
    if (report->operator_count > CONFORMANCE_MAX_OPERATORS)
        report->operator_count = 0;
    for (uint32_t i = 0; i < report->operator_count; i++) {
        TERMINATE(report->operators[i].name);
        TERMINATE(report->operators[i].reason);
    }
}

motley_status conformance_check(const conformance_options *options, conformance_report *out_report,
                                motley_error *error) {
    findings *found =
        mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (found == MAP_FAILED)
        return MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    motley_status status = run_checks(options, found, error);
    if (status == MOTLEY_OK)
        draw_up(found, out_report);
    (void)munmap(found, sizeof *found);
    return status;
}
