#include "desk.h"

#define NO_FEE "plugins.spot.fee=0"
#define NIGHT_RATE "plugins.spot.tariffs=eu: 0.4 22=0.1"
#define OFFER HEARD(OFFER, offer, -1)
#define JOB HEARD(ESCROW, escrow, -1)
#define WAITS(part, ...)                                                                           \
    do {                                                                                           \
        ck_assert_int_eq(TRY(BUY, __VA_ARGS__), MOTLEY_PENDING);                                   \
        ck_assert_msg(strstr(OFFER.reason, part), "the reason is \"%s\"", OFFER.reason);           \
    } while (0)

static const char *const markets[] = {"fixed", "spot"};

static void open_funded(uint64_t owner, uint64_t job, int64_t budget) {
    DO(DEPOSIT, owner, .amount = budget);
    DO(ESCROW, owner, .job = job, .amount = budget);
}

START_TEST(the_default_market_is_the_price_list) {
    desk_open(NULL, NULL, NULL);
    ck_assert_str_eq(desk.market.name, "fixed");
    const int64_t want[] = {N(0.02), N(0.005), N(0.10), N(0.30), N(2),
                            N(4),    N(1),     N(0.05), N(0.10)};
    ASK(PRICES, ANN);
    ck_assert_mem_eq(OFFER.prices, want, sizeof want);
}
END_TEST

START_TEST(a_lone_user_gets_a_price_without_an_account) {
    desk_open(markets[_i], NULL, NULL);
    DO(ESCROW, ANN, .job = 1, .flags = MOTLEY_MARKET_SPONSORED);
    DO(BUY, ANN, .job = 1, .values[CORE] = N(4), .duration_ms = HOUR / 2);
    ck_assert(OFFER.cost == N(0.04) && OFFER.hourly == N(0.08));
    DO(SETTLE, ANN, .job = 1, .values = {[CORE] = N(3), [MEMORY] = N(10)});
    ck_assert(HEARD(USAGE, usage, 0).cost == N(0.06) && HEARD(USAGE, usage, 1).cost == N(0.05));
    ck_assert(JOB.state == MOTLEY_ESCROW_SETTLED && JOB.spent == N(0.11) && !JOB.exhausted);
    ck_assert(!BALANCE(CASH, ANN) && !ASK(JOBS, ANN));
}
END_TEST

START_TEST(a_budget_is_escrowed_metered_and_refunded) {
    desk_open("fixed", "plugins.fixed.fee=0.25", NULL);
    add_gpus(BOB, 1, 2, N(99), 0);
    open_funded(ANN, 7, N(10));
    ck_assert(BALANCE(ESCROW, 7) == N(10) && !BALANCE(CASH, ANN));
    DO(BUY, ANN, .job = 7, .values[GPU] = N(2), .duration_ms = HOUR);
    ck_assert(OFFER.provider == BOB && OFFER.prices[GPU] == N(2.5));
    ck_assert_int_eq(JOB.stop_ms, MIDNIGHT + 2 * HOUR);
    DO(METER, ANN, .job = 7, .values[GPU] = N(1));
    DO(SETTLE, ANN, .job = 7, .values[GPU] = N(0.5), .flags = MOTLEY_MARKET_COMPLETED);
    ck_assert(JOB.spent == N(3.75) && JOB.refunded == N(6.25) && !BALANCE(ESCROW, 7));
    ck_assert(BALANCE(CASH, BOB) == N(3) && BALANCE(CASH, HOUSE) == N(0.75));
    ck_assert_int_eq(BALANCE(CASH, ANN), N(6.25));
    REFUSED(USAGE, "there is no open job 7", SETTLE, ANN, .job = 7, .values[GPU] = N(1));
}
END_TEST

START_TEST(a_job_stops_at_its_budget) {
    desk_open(markets[_i], NULL, NULL);
    DO(DEPOSIT, ANN, .amount = N(50));
    DO(ESCROW, ANN, .job = 1, .amount = N(3));
    REFUSED(LIMIT, "would cost at least 4 credits, but its budget has 3", BUY, ANN, .job = 1,
            .values[GPU] = N(1), .duration_ms = 2 * HOUR);
    REFUSED(LIMIT, "2 credits an hour, and its limit is 1.5", BUY, ANN, .job = 1,
            .values[GPU] = N(1), .price = N(1.5));
    DO(BUY, ANN, .job = 1, .values[GPU] = N(1));
    DO(METER, ANN, .job = 1, .values[GPU] = N(1));
    ck_assert(!JOB.exhausted);
    DO(RELEASE, ANN, .job = 1, .values[GPU] = N(1));
    ck_assert(JOB.exhausted && JOB.spent == N(3) && HEARD(USAGE, usage, 0).unpaid == N(1));
    REFUSED(LIMIT, "its budget has nothing left", BUY, ANN, .job = 1, .values[GPU] = N(1));
    ck_assert_int_eq(BALANCE(CASH, ANN), N(47));
}
END_TEST

START_TEST(an_allowance_pays_first_and_renews) {
    desk_open("fixed", NULL, NULL);
    DO(ALLOW, ANN, .amount = N(5), .duration_ms = 24 * HOUR);
    REFUSED(LIMIT, "the account has 0", WITHDRAW, ANN, .amount = N(1));
    DO(DEPOSIT, ANN, .amount = N(4));
    REFUSED(LIMIT, "beyond the allowance, the budget needs 5", ESCROW, ANN, .job = 1,
            .amount = N(10));
    DO(ESCROW, ANN, .job = 1, .amount = N(8));
    DO(SETTLE, ANN, .job = 1, .values[GPU] = N(1));
    ck_assert(BALANCE(ALLOWANCE, ANN) == N(3) && BALANCE(CASH, ANN) == N(4));
    DO(ESCROW, ANN, .job = 2, .amount = N(2));
    pass_time(24 * HOUR * 400 + 1);
    DO(SETTLE, ANN, .job = 2);
    ck_assert(BALANCE(ALLOWANCE, ANN) == N(5) && BALANCE(CASH, ANN) == N(4));
    ck_assert_int_eq(market_due_ms(&desk.market), MIDNIGHT + 24 * HOUR * 401);
    DO(ALLOW, ANN);
    ck_assert(!BALANCE(ALLOWANCE, ANN) && market_due_ms(&desk.market) == MOTLEY_MARKET_NEVER);
}
END_TEST

START_TEST(serving_is_charged_as_far_as_the_funds_go) {
    desk_open("fixed", NULL, NULL);
    add_gpus(BOB, 1, 1, ONE, 0);
    DO(DEPOSIT, ANN, .amount = N(0.25));
    DO(CHARGE, ANN, .node = 1, .values[TOKENS] = N(2));
    ck_assert_int_eq(BALANCE(CASH, BOB), N(0.2));
    DO(CHARGE, ANN, .values[TOKENS] = N(2));
    ck_assert(BALANCE(CASH, HOUSE) == N(0.05) && HEARD(USAGE, usage, 0).unpaid == N(0.15));
}
END_TEST

/* 500 W at 0.4 a kWh and 0.8 for the hardware make a cost of 1. */
START_TEST(a_price_is_cost_times_demand_plus_the_fee) {
    desk_open("spot", "plugins.spot.fee=0.1", NIGHT_RATE);
    DO(NODE, BOB, .node = 1, .region = "eu", .values[GPU] = N(3));
    DO(LIST, BOB, .node = 1, .resource = GPU, .quantity = N(3), .price = N(0.8), .watts = N(500));
    ck_assert_int_eq(HEARD(LISTING, listing, 0).price, N(0.55));
    const int64_t prices[] = {N(0.825), N(1.375), N(1.925)}; /* factors of 0.75, 1.25 and 1.75 */
    for (uint64_t job = 1; job <= 3; job++) {
        open_funded(ANN, job, N(5));
        DO(BUY, ANN, .job = job, .values[GPU] = N(1));
        ck_assert_int_eq(OFFER.prices[GPU], prices[job - 1]);
    }
    ASK(LISTINGS, ANN);
    ck_assert_int_eq(HEARD(LISTING, listing, 0).price, N(2.2));
    DO(TARIFF, BOB, .region = "eu", .values = {N(2.4)});
    ASK(LISTINGS, ANN);
    ck_assert_int_eq(HEARD(LISTING, listing, 0).price, N(4.4));
    DO(METER, ANN, .job = 1, .values[GPU] = N(2));
    ck_assert_int_eq(JOB.spent, N(1.65));
}
END_TEST

START_TEST(a_job_buys_from_the_cheapest_node_that_will_do) {
    desk_open("spot", NO_FEE, NULL);
    add_gpus(BOB, 1, 4, N(2), 0);
    add_gpus(CAT, 2, 1, N(1), 0);
    add_gpus(DAN, 3, 1, N(1.5), 0);
    DO(REPORT, CAT, .flags = MOTLEY_MARKET_FAULT);
    ck_assert_uint_eq(ASK(QUOTE, ANN, .values[GPU] = N(1), .duration_ms = HOUR), 3);
    ck_assert(HEARD(OFFER, offer, 0).node == 2 && HEARD(OFFER, offer, 0).cost == N(0.625));
    ck_assert_uint_eq(OFFER.node, 1);
    for (uint64_t job = 1; job <= 4; job++)
        open_funded(ANN, job, N(20));
    DO(BUY, ANN, .job = 1, .values[GPU] = N(1), .reputation = N(50));
    ck_assert_uint_eq(OFFER.node, 3);
    DO(BUY, ANN, .job = 2, .values[GPU] = N(3));
    ck_assert_uint_eq(OFFER.node, 1);
    WAITS("waiting for capacity", ANN, .job = 3, .values[GPU] = N(2));
    WAITS("no node lists", ANN, .job = 3, .values[GPU] = N(5));
    WAITS("no node lists", ANN, .job = 3, .values[GPU] = N(1), .region = "us");
    WAITS("demand to fall", ANN, .job = 3, .values[GPU] = N(1), .price = N(1));
    DO(NODE, CAT, .node = 2, .region = "eu", .values[GPU] = N(1), .flags = MOTLEY_MARKET_OFFLINE);
    WAITS("this node does not sell", ANN, .job = 3, .node = 2, .values[GPU] = N(1));
    DO(RELEASE, ANN, .job = 2);
    DO(BUY, ANN, .job = 3, .values[GPU] = N(2));
}
END_TEST

START_TEST(work_with_a_loose_deadline_waits_for_cheaper_hours) {
    desk_open("spot", NO_FEE, NIGHT_RATE);
    DO(NODE, BOB, .node = 1, .region = "eu", .values[GPU] = N(3));
    DO(LIST, BOB, .node = 1, .resource = GPU, .quantity = N(3), .watts = N(1000));
    open_funded(ANN, 1, N(5));
    open_funded(ANN, 2, N(5));
    pass_time(12 * HOUR);
    WAITS("22:00 UTC", ANN, .job = 1, .values[GPU] = N(1), .duration_ms = 2 * HOUR,
          .until_ms = MIDNIGHT + 30 * HOUR);
    ck_assert(OFFER.start_ms == MIDNIGHT + 22 * HOUR && OFFER.cost == N(0.15));
    WAITS("21:00 UTC", ANN, .job = 1, .values[GPU] = N(1), .duration_ms = 2 * HOUR,
          .until_ms = MIDNIGHT + 25 * HOUR);
    DO(BUY, ANN, .job = 2, .values[GPU] = N(1), .duration_ms = 2 * HOUR,
       .until_ms = MIDNIGHT + 23 * HOUR);
    ck_assert_int_eq(OFFER.cost, N(0.6));
    DO(SETTLE, ANN, .job = 2);
    pass_time(10 * HOUR);
    DO(BUY, ANN, .job = 1, .values[GPU] = N(1), .duration_ms = 2 * HOUR,
       .until_ms = MIDNIGHT + 30 * HOUR);
    ck_assert_int_eq(OFFER.cost, N(0.15));
}
END_TEST

START_TEST(the_newest_background_work_is_outbid) {
    desk_open("spot", NO_FEE, NULL);
    add_gpus(BOB, 1, 3, N(1), 0);
    for (uint64_t job = 1; job <= 5; job++)
        open_funded(ANN, job, N(9));
    for (uint64_t job = 1; job <= 3; job++)
        DO(BUY, ANN, .job = job, .values[GPU] = N(1),
           .flags = job < 3 ? MOTLEY_MARKET_BACKGROUND : 0);
    WAITS("capacity", ANN, .job = 4, .values[GPU] = N(1), .flags = MOTLEY_MARKET_BACKGROUND);
    WAITS("capacity", ANN, .job = 4, .values[GPU] = N(3));
    DO(BUY, ANN, .job = 4, .values[GPU] = N(1));
    ck_assert(COUNT(ESCROW) == 2 && OFFER.prices[GPU] == N(2));
    ck_assert(HEARD(ESCROW, escrow, 0).job == 2 &&
              HEARD(ESCROW, escrow, 0).state == MOTLEY_ESCROW_OUTBID);
    DO(RELEASE, ANN, .job = 2, .values[GPU] = N(2));
    ck_assert(JOB.state == MOTLEY_ESCROW_WAITING && JOB.escrowed == N(6.5));
    DO(SETTLE, ANN, .job = 4);
    DO(BUY, ANN, .job = 2, .values[GPU] = N(1), .flags = MOTLEY_MARKET_BACKGROUND);
}
END_TEST

START_TEST(a_job_uses_holdings_and_then_asks) {
    desk_open("spot", NO_FEE, NULL);
    add_gpus(BOB, 1, 1, N(2), 0);
    open_funded(ANN, 1, N(20));
    DO(DEPOSIT, ANN, .amount = N(1));
    DO(ORDER, BOB, .node = 1, .resource = GPU, .quantity = N(10), .price = N(0.5),
       .flags = MOTLEY_MARKET_SELL);
    DO(ORDER, ANN, .region = "eu", .resource = GPU, .quantity = N(2), .price = N(0.5));
    DO(AMEND, BOB, .id = 1, .price = N(0.75));
    DO(BUY, ANN, .job = 1, .values[GPU] = N(1), .duration_ms = 5 * HOUR);
    ck_assert(OFFER.cost == N(2.25) && HEARD(ORDER, order, 0).left == N(5));
    DO(SETTLE, ANN, .job = 1, .values[GPU] = N(6));
    ck_assert(HEARD(USAGE, usage, 0).prepaid == N(1) && !HEARD(USAGE, usage, 0).cost);
    ck_assert(HEARD(USAGE, usage, 1).cost == N(2.25) && HEARD(USAGE, usage, 2).cost == N(2.5));
    ck_assert_uint_eq(ASK(HOLDINGS, ANN), 0);
}
END_TEST

START_TEST(hours_that_are_sold_ahead_are_kept_for_their_buyer) {
    desk_open("spot", NO_FEE, NULL);
    add_gpus(BOB, 1, 1, N(1), MIDNIGHT + 10 * HOUR);
    DO(DEPOSIT, CAT, .amount = N(9));
    DO(ORDER, CAT, .region = "eu", .resource = GPU, .quantity = N(9), .price = N(1));
    DO(ORDER, BOB, .node = 1, .resource = GPU, .quantity = N(9), .flags = MOTLEY_MARKET_SELL);
    open_funded(ANN, 1, N(20));
    WAITS("sold ahead", ANN, .job = 1, .values[GPU] = N(1), .duration_ms = 2 * HOUR);
    DO(ESCROW, CAT, .job = 2);
    DO(BUY, CAT, .job = 2, .values[GPU] = N(1), .duration_ms = 9 * HOUR);
}
END_TEST

START_TEST(reputation_and_stake_follow_the_record) {
    desk_open("spot", "plugins.spot.min_stake=10", NULL);
    DO(NODE, BOB, .node = 1, .values[GPU] = N(1));
    REFUSED(LIMIT, "needs a stake of 10", LIST, BOB, .node = 1, .resource = GPU, .quantity = N(1));
    DO(DEPOSIT, BOB, .amount = N(12));
    DO(STAKE, BOB, .amount = N(12));
    DO(LIST, BOB, .node = 1, .resource = GPU, .quantity = N(1));
    REFUSED(LIMIT, "keeps a stake of 10", UNSTAKE, BOB, .amount = N(3));
    open_funded(ANN, 1, N(9));
    DO(BUY, ANN, .job = 1, .values[GPU] = N(1));
    DO(RELEASE, ANN, .job = 1, .flags = MOTLEY_MARKET_COMPLETED);
    DO(REPORT, BOB, .flags = MOTLEY_MARKET_WRONG, .amount = N(5));
    ASK(OWNERS, BOB);
    motley_market_owner bob = HEARD(OWNER, owner, 0);
    ck_assert(bob.reputation == N(25.78125) && bob.completed == 1 && bob.wrong == 1);
    ck_assert(bob.stake == N(7) && BALANCE(CASH, HOUSE) == N(5));
    WAITS("no node lists", ANN, .job = 1, .values[GPU] = N(1));
    for (int i = 0; i < 900; i++)
        DO(REPORT, BOB, .flags = MOTLEY_MARKET_COMPLETED);
    ASK(OWNERS, BOB);
    ck_assert_int_eq(HEARD(OWNER, owner, 0).reputation, N(100));
}
END_TEST

START_TEST(bad_money_is_refused_with_the_reason) {
    desk_open(markets[_i], NULL, NULL);
    open_funded(ANN, 1, N(5));
    REFUSED(INVALID, "the amount -5 is negative", DEPOSIT, ANN, .amount = -5 * ONE);
    REFUSED(INVALID, "is negative", WITHDRAW, ANN, .amount = INT64_MIN);
    REFUSED(INVALID, "above 0", DEPOSIT, ANN);
    REFUSED(INVALID, "too large", DEPOSIT, ANN, .amount = MOTLEY_MARKET_MAX + 1);
    REFUSED(LIMIT, "would overflow", DEPOSIT, BOB, .amount = MOTLEY_MARKET_MAX);
    REFUSED(LIMIT, "would overflow", ALLOW, BOB, .amount = MOTLEY_MARKET_MAX, .duration_ms = HOUR);
    REFUSED(LIMIT, "would overflow", ESCROW, BOB, .job = 2, .amount = MOTLEY_MARKET_MAX,
            .flags = MOTLEY_MARKET_SPONSORED);
    REFUSED(INVALID, "period", ALLOW, BOB, .amount = N(1));
    REFUSED(LIMIT, "the budget needs 1 credits, but the account has 0", ESCROW, BOB, .job = 2,
            .amount = N(1));
    REFUSED(USAGE, "already open", ESCROW, ANN, .job = 1);
    REFUSED(USAGE, "job 1 is another owner's", SETTLE, BOB, .job = 1);
    REFUSED(INVALID, "the core -1 is negative", METER, ANN, .job = 1, .values[CORE] = -ONE);
    REFUSED(INVALID, "overflows", METER, ANN, .job = 1, .values = {1, [GPU] = MOTLEY_MARKET_MAX});
    REFUSED(INVALID, "no resource 20", METER, ANN, .job = 1, .values[20] = 1);
    REFUSED(INVALID, "year 9999", BUY, ANN, .job = 1, .duration_ms = INT64_MAX);
    REFUSED(INVALID, "from 0 to 100", BUY, ANN, .job = 1, .reputation = N(101));
    ASSERT_FAILS(desk_submit(COMMAND(99, ANN, )), MOTLEY_UNSUPPORTED, "no such command: 99");
    DO(DEPOSIT, BOB, .amount = MOTLEY_MARKET_MAX - N(5));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, desk_close);
    tcase_add_test(tests, the_default_market_is_the_price_list);
    tcase_add_loop_test(tests, a_lone_user_gets_a_price_without_an_account, 0, 2);
    tcase_add_test(tests, a_budget_is_escrowed_metered_and_refunded);
    tcase_add_loop_test(tests, a_job_stops_at_its_budget, 0, 2);
    tcase_add_test(tests, an_allowance_pays_first_and_renews);
    tcase_add_test(tests, serving_is_charged_as_far_as_the_funds_go);
    tcase_add_test(tests, a_price_is_cost_times_demand_plus_the_fee);
    tcase_add_test(tests, a_job_buys_from_the_cheapest_node_that_will_do);
    tcase_add_test(tests, work_with_a_loose_deadline_waits_for_cheaper_hours);
    tcase_add_test(tests, the_newest_background_work_is_outbid);
    tcase_add_test(tests, a_job_uses_holdings_and_then_asks);
    tcase_add_test(tests, hours_that_are_sold_ahead_are_kept_for_their_buyer);
    tcase_add_test(tests, reputation_and_stake_follow_the_record);
    tcase_add_loop_test(tests, bad_money_is_refused_with_the_reason, 0, 2);
}
