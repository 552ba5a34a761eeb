/* Charges for what outside endpoints did. Each such request is slow, so it has a write of its own.
 */
#include "daemon/log.h"
#include "internal.h"

#include <math.h>
#include <stdlib.h>

typedef struct outside_bill {
    store_call call;
    struct billing *state;
    int64_t owner, node, price;
    device_use line;
    bool is_sponsored, has_funds;
    char name[];
} outside_bill;

static motley_status pay(store_call *call, transaction *within, motley_error *error) {
    outside_bill *due = (outside_bill *)call;
    (void)error;
    due->is_sponsored = store_is_sponsored(within, due->owner);
    (void)store_pay_for(within,
                        &MARKET_COMMAND(CHARGE, .owner = (uint64_t)due->owner, .price = due->price,
                                        .flags = MOTLEY_MARKET_FIXED |
                                                 (due->is_sponsored ? MOTLEY_MARKET_SPONSORED : 0)),
                        0, &(use_list){due->node, &due->line, .count = 1}, NULL);
    due->has_funds = store_spendable(within, due->owner) > 0;
    return MOTLEY_OK;
}

static void after_paying(store_call *call, const motley_error *error) {
    outside_bill *due = (outside_bill *)call;
    if (error)
        log_event(LOG_ERROR, "an outside endpoint's work goes unpaid", "{s:s,s:o}", "model",
                  due->name, "error", text_json(error->message));
    else if (!due->is_sponsored)
        billing_note_payer(due->state, due->owner, due->has_funds);
    free(due);
}

void billing_charge_outside(motleyd *daemon, int64_t owner, const outside_use *use) {
    const size_t size = strlen(use->name) + sizeof "outside:";
    outside_bill *due = malloc(sizeof *due + size);
    if (!due)
        return;
    const int64_t us = (int64_t)use->ns / 1000;
    *due = (outside_bill){{.run = pay, .done = after_paying},
                          daemon->billing,
                          owner,
                          daemon->billing->node,
                          use->price,
                          .line = {due->name, MOTLEY_RESOURCE_TOKENS, false,
                                   use->tokens * (MOTLEY_MARKET_ONE / 1000000), us,
                                   use->watts > 0 ? us : 0, llround((double)us * use->watts)}};
    (void)snprintf(due->name, size, "outside:%s", use->name);
    store_write(daemon, &due->call);
}

typedef struct funds_question {
    store_call call;
    int64_t owner, funds;
    funds_listener *tell;
    void *context;
} funds_question;

static motley_status read_funds(store_call *call, transaction *within, motley_error *error) {
    funds_question *asked = (funds_question *)call;
    (void)error;
    asked->funds = store_is_sponsored(within, asked->owner) ? INT64_MAX
                                                            : store_spendable(within, asked->owner);
    return MOTLEY_OK;
}

static void tell_funds(store_call *call, const motley_error *error) {
    funds_question *asked = (funds_question *)call;
    asked->tell(asked->context, asked->funds, error);
    free(asked);
}

/* As a write, so that it comes after those that wait. */
void billing_ask_funds(motleyd *daemon, int64_t owner, funds_listener *tell, void *context) {
    funds_question *asked = malloc(sizeof *asked);
    if (!asked) {
        motley_error error = MOTLEY_ERROR_INIT;
        (void)OUT_OF_MEMORY(&error);
        tell(context, 0, &error);
        return;
    }
    *asked = (funds_question){{.run = read_funds, .done = tell_funds}, owner, 0, tell, context};
    store_write(daemon, &asked->call);
}
