/* motley plugin check */
#include "command.h"
#include "lib/conformance/conformance.h"
#include "support/quantity.h"

#include <stdlib.h>

#define SECOND_NS INT64_C(1000000000)

enum { DEFAULT_TIMEOUT_SECONDS = 60 };

static const char *const status_names[] = {[CONFORMANCE_SKIPPED] = "skipped",
                                           [CONFORMANCE_PASSED] = "passed",
                                           [CONFORMANCE_FAILED] = "failed"};

static uint32_t count_rules(const conformance_report *verdict, conformance_status status) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < verdict->rule_count; i++)
        count += verdict->rules[i].status == status;
    return count;
}

static json_t *describe_verdict(const conformance_report *verdict) {
    json_t *rules = json_array(), *operators = json_array();
    for (uint32_t i = 0; i < verdict->rule_count; i++) {
        const conformance_rule *rule = &verdict->rules[i];
        rules = report_append(rules, json_pack("{s:s, s:s, s:s, s:o}", "name", rule->name, "demand",
                                               rule->demand, "status", status_names[rule->status],
                                               "reason", text_json(rule->reason)));
    }
    for (uint32_t i = 0; i < verdict->operator_count; i++) {
        const conformance_operator *tally = &verdict->operators[i];
        operators = report_append(
            operators, json_pack("{s:o, s:i, s:i, s:i, s:o}", "name", text_json(tally->name),
                                 "agreed", tally->agreed, "differed", tally->differed, "declined",
                                 tally->declined, "reason", text_json(tally->reason)));
    }
    return json_pack("{s:o, s:i, s:i, s:i, s:o, s:o}", "plugin", text_json(verdict->plugin),
                     "passed", count_rules(verdict, CONFORMANCE_PASSED), "failed",
                     count_rules(verdict, CONFORMANCE_FAILED), "skipped",
                     count_rules(verdict, CONFORMANCE_SKIPPED), "rules", rules, "operators",
                     operators);
}

/* Operators that it declines altogether share one line. */
static void print_operators(const conformance_report *verdict) {
    char declined[2048] = "";
    say("%-20s %6s %8s %8s", "OPERATOR", "AGREED", "DIFFERED", "DECLINED");
    for (uint32_t i = 0; i < verdict->operator_count; i++) {
        const conformance_operator *tally = &verdict->operators[i];
        if (tally->agreed || tally->differed)
            say("%-20s %6u %8u %8u%s%s", tally->name, tally->agreed, tally->differed,
                tally->declined, tally->declined ? "  " : "", tally->reason);
        else
            append_text(declined, sizeof declined, " %s", tally->name);
    }
    if (*declined)
        say("Declined in every case:%s", declined);
    say("%s", "");
}

static void print_verdict(const conformance_report *verdict) {
    if (verdict->operator_count)
        print_operators(verdict);
    for (uint32_t i = 0; i < verdict->rule_count; i++) {
        const conformance_rule *rule = &verdict->rules[i];
        say("%-8s %-20s %s",
            rule->status == CONFORMANCE_FAILED ? "FAILED" : status_names[rule->status], rule->name,
            rule->status == CONFORMANCE_PASSED ? rule->demand : rule->reason);
    }
    say("%u passed, %u failed, %u skipped", count_rules(verdict, CONFORMANCE_PASSED),
        count_rules(verdict, CONFORMANCE_FAILED), count_rules(verdict, CONFORMANCE_SKIPPED));
}

static motley_status conclude(invocation *call, const conformance_report *verdict,
                              motley_error *error) {
    if (!(call->report = describe_verdict(verdict)))
        return OUT_OF_MEMORY(error);
    if (!call->options->json)
        print_verdict(verdict);
    char broken[512] = "";
    for (uint32_t i = 0; i < verdict->rule_count; i++)
        if (verdict->rules[i].status == CONFORMANCE_FAILED)
            append_text(broken, sizeof broken, "%s%s", *broken ? ", " : "", verdict->rules[i].name);
    if (*broken)
        return MOTLEY_FAIL(error, MOTLEY_FAILED, "%s breaks: %s", call->options->operands.items[0],
                           broken);
    return MOTLEY_OK;
}

/* In whole seconds, rounded up. */
static motley_status read_timeout(const cli_options *given, uint32_t *out_seconds,
                                  motley_error *error) {
    const char *text = own_flag_text(given, "timeout");
    int64_t ns = DEFAULT_TIMEOUT_SECONDS * SECOND_NS;
    if (text && (!parse_duration(text, &ns) || ns <= 0 || ns > 86400 * SECOND_NS))
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "--timeout takes a duration such as 90s, up to 1d, not \"%s\"", text);
    *out_seconds = (uint32_t)((ns + SECOND_NS - 1) / SECOND_NS);
    return MOTLEY_OK;
}

static motley_status check_plugin(invocation *call, motley_error *error) {
    const cli_options *given = call->options;
    conformance_options options = {.file = given->operands.items[0],
                                   .runtime = *call->runtime_options};
    MOTLEY_TRY(read_timeout(given, &options.timeout_seconds, error));
    conformance_report *verdict = malloc(sizeof *verdict);
    if (!verdict)
        return OUT_OF_MEMORY(error);
    motley_status status = conformance_check(&options, verdict, error);
    if (status == MOTLEY_OK)
        status = conclude(call, verdict, error);
    free(verdict);
    return status;
}

static const own_flag flags[] = {{.name = "timeout",
                                  .value = "DURATION",
                                  .help = "the longest that one step may take (default 60s)"},
                                 {0}};

const cli_command plugin_check_command = {
    .name = "plugin check",
    .summary = "Tests a module against the plugin contract",
    .details = "It names each rule that is broken, and compares a processor with cpu, operator by\n"
               "operator. The module runs in child processes, with the settings given here.\n",
    .syntax = {.operand = "FILE", .own_flags = flags},
    .starts_own_runtimes = true,
    .run = check_plugin};
