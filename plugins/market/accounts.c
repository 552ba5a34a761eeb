#include "accounts.h"

/* A reputation moves this part of the way to 100 for work done, and to 0 for work lost or wrong. */
enum { COMPLETED_DIVISOR = 32, FAULT_DIVISOR = 8, WRONG_DIVISOR = 2, SHORTEST_PERIOD_MS = 1000 };

static const owner stranger = {.reputation = 50 * ONE};

owner *owner_get(machine *market, uint64_t id) {
    owner *found = table_find(&market->owners, id);
    if (!found && (found = table_add(&market->owners, id, sizeof *found))) {
        found->cash = (account){.id = id, .kind = MOTLEY_ACCOUNT_CASH};
        found->allowance = (account){.id = id, .kind = MOTLEY_ACCOUNT_ALLOWANCE};
        found->stake = (account){.id = id, .kind = MOTLEY_ACCOUNT_STAKE};
        found->reputation = stranger.reputation;
    }
    return found;
}

const owner *owner_peek(const machine *market, uint64_t id) {
    const owner *found = table_find(&market->owners, id);
    return found ? found : &stranger;
}

motley_status check_cash(machine *market, const owner *payer, int64_t amount, const char *purpose) {
    if (amount <= free_cash(payer))
        return MOTLEY_OK;
    if (!payer->held)
        return REFUSE(market, MOTLEY_LIMIT, "%s needs %s credits, but the account has %s", purpose,
                      TEXT(amount), TEXT(payer->cash.amount));
    return REFUSE(market, MOTLEY_LIMIT,
                  "%s needs %s credits, but the account has %s, of which open bids hold %s",
                  purpose, TEXT(amount), TEXT(payer->cash.amount), TEXT(payer->held));
}

int64_t grantable(const machine *market) {
    return MOST + market->grants.amount + least(market->outside.amount, 0);
}

void post(machine *market, account *from, account *to, int64_t amount, uint32_t reason,
          uint64_t job_id) {
    if (!amount || from == to)
        return;
    from->amount -= amount;
    to->amount += amount;
    TELL(market, POSTING, posting, .from_kind = from->kind, .from = from->id, .to_kind = to->kind,
         .to = to->id, .amount = amount, .reason = reason, .job = job_id);
}

int64_t fee_share(const machine *market) {
    return market->fee * ONE / (ONE + market->fee);
}

static motley_status check_amount(machine *market, const command *given) {
    return given->amount ? MOTLEY_OK : REFUSE(market, MOTLEY_INVALID, "the amount must be above 0");
}

static motley_status refuse_excess(machine *market, const command *given) {
    return REFUSE(market, MOTLEY_LIMIT,
                  "%s more credits would overflow: the market holds at most %s in all",
                  TEXT(given->amount), TEXT(MOST));
}

motley_status apply_deposit(machine *market, const command *given) {
    MOTLEY_TRY(check_amount(market, given));
    if (given->amount > MOST + market->outside.amount + market->grants.amount)
        return refuse_excess(market, given);
    owner *payee = owner_get(market, given->owner);
    if (!payee)
        return NO_MEMORY(market);
    post(market, &market->outside, &payee->cash, given->amount, MOTLEY_POSTING_DEPOSIT, 0);
    return MOTLEY_OK;
}

motley_status apply_withdraw(machine *market, const command *given) {
    MOTLEY_TRY(check_amount(market, given));
    MOTLEY_TRY(
        check_cash(market, owner_peek(market, given->owner), given->amount, "the withdrawal"));
    owner *payer = owner_get(market, given->owner);
    post(market, &payer->cash, &market->outside, given->amount, MOTLEY_POSTING_WITHDRAWAL, 0);
    return MOTLEY_OK;
}

/* Periods that ended before `past_ms` while nobody ticked would only top up a full allowance. */
void allowance_renew(machine *market, owner *renewed, int64_t past_ms) {
    int64_t lacking = renewed->allowed - renewed->allowance.amount;
    if (lacking > 0)
        post(market, &market->grants, &renewed->allowance, least(lacking, grantable(market)),
             MOTLEY_POSTING_ALLOWANCE, 0);
    else
        post(market, &renewed->allowance, &market->grants, -lacking, MOTLEY_POSTING_ALLOWANCE, 0);
    if (renewed->period_ms)
        renewed->renews_ms +=
            ((past_ms - renewed->renews_ms) / renewed->period_ms + 1) * renewed->period_ms;
    else
        renewed->renews_ms = 0;
    timer_set(market, &renewed->renewal, ALLOWANCE_RENEWS,
              renewed->period_ms ? renewed->renews_ms : NEVER);
}

motley_status apply_allow(machine *market, const command *given) {
    if (given->amount && given->duration_ms < SHORTEST_PERIOD_MS)
        return REFUSE(market, MOTLEY_INVALID, "an allowance needs a period of a second or more");
    if (given->amount - owner_peek(market, given->owner)->allowance.amount > grantable(market))
        return refuse_excess(market, given);
    owner *allowed = owner_get(market, given->owner);
    if (!allowed)
        return NO_MEMORY(market);
    allowed->allowed = given->amount;
    allowed->period_ms = given->amount ? given->duration_ms : 0;
    allowed->renews_ms = market->now_ms;
    allowance_renew(market, allowed, market->now_ms);
    return MOTLEY_OK;
}

motley_status apply_stake(machine *market, const command *given) {
    MOTLEY_TRY(check_amount(market, given));
    MOTLEY_TRY(check_cash(market, owner_peek(market, given->owner), given->amount, "the stake"));
    owner *provider = owner_get(market, given->owner);
    post(market, &provider->cash, &provider->stake, given->amount, MOTLEY_POSTING_STAKE, 0);
    return MOTLEY_OK;
}

motley_status apply_unstake(machine *market, const command *given) {
    MOTLEY_TRY(check_amount(market, given));
    int64_t stake = owner_peek(market, given->owner)->stake.amount;
    if (given->amount > stake)
        return REFUSE(market, MOTLEY_LIMIT, "the stake is only %s credits", TEXT(stake));
    owner *provider = owner_get(market, given->owner);
    bool owes = false, lists = false;
    FOR_EACH_RECORD (node, own, &market->nodes)
        for (uint32_t resource = 0; own->provider == provider && resource < RESOURCES; resource++) {
            owes |= own->jobs || own->listings[resource].owed;
            lists |= own->listings[resource].capacity != 0;
        }
    if (owes)
        return REFUSE(
            market, MOTLEY_LIMIT,
            "the stake stays while the provider runs jobs or owes hours that it has sold");
    if (lists && stake - given->amount < market->min_stake)
        return REFUSE(market, MOTLEY_LIMIT, "a provider with listings keeps a stake of %s credits",
                      TEXT(market->min_stake));
    post(market, &provider->stake, &provider->cash, given->amount, MOTLEY_POSTING_STAKE, 0);
    return MOTLEY_OK;
}

void record_outcome(owner *provider, uint32_t flags) {
    if (flags & MOTLEY_MARKET_WRONG) {
        provider->wrong++;
        provider->reputation -= provider->reputation / WRONG_DIVISOR;
    } else if (flags & MOTLEY_MARKET_FAULT) {
        provider->faults++;
        provider->reputation -= provider->reputation / FAULT_DIVISOR;
    } else if (flags & MOTLEY_MARKET_COMPLETED) {
        provider->completed++;
        provider->reputation +=
            (100 * ONE - provider->reputation + COMPLETED_DIVISOR - 1) / COMPLETED_DIVISOR;
    }
}

motley_status apply_report(machine *market, const command *given) {
    owner *provider = owner_get(market, given->owner);
    if (!provider)
        return NO_MEMORY(market);
    record_outcome(provider, given->flags);
    post(market, &provider->stake, &market->house->cash,
         least(given->amount, provider->stake.amount), MOTLEY_POSTING_FORFEIT, 0);
    return MOTLEY_OK;
}
