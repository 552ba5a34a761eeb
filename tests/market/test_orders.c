#include "desk.h"

enum { SELL = MOTLEY_MARKET_SELL };

/* Ann sells from node 1 and Bob from node 2; Cat and Dan have 100 credits each. */
static void begin(void) {
    desk_open("spot", "plugins.spot.fee=0", NULL);
    add_gpus(ANN, 1, 8, ONE, 0);
    add_gpus(BOB, 2, 8, ONE, 0);
    DO(DEPOSIT, CAT, .amount = N(100));
    DO(DEPOSIT, DAN, .amount = N(100));
}

#define SELLS(who, hours, each, ...)                                                               \
    ORDER, who, .node = (who), .resource = GPU, .quantity = N(hours), .price = N(each),            \
                .flags = SELL __VA_ARGS__
#define BUYS(who, hours, each, ...)                                                                \
    ORDER, who, .region = "eu", .resource = GPU, .quantity = N(hours), .price = N(each),           \
                ##__VA_ARGS__
#define LAST_ORDER HEARD(ORDER, order, -1)

static void assert_trade(int index, uint64_t sell_order, int64_t quantity, int64_t price) {
    ck_assert_uint_eq(HEARD(TRADE, trade, index).sell_order, sell_order);
    ck_assert_int_eq(HEARD(TRADE, trade, index).quantity, quantity);
    ck_assert_int_eq(HEARD(TRADE, trade, index).price, price);
}

static int64_t held_by(uint64_t owner) {
    ASK(OWNERS, owner);
    return HEARD(OWNER, owner, 0).held;
}

START_TEST(the_best_price_trades_first_and_then_the_oldest) {
    DO(SELLS(ANN, 2, 1.5));
    DO(SELLS(BOB, 2, 1.2));
    DO(SELLS(ANN, 2, 1.2));
    DO(BUYS(CAT, 5, 2));
    assert_trade(0, 2, N(2), N(1.2));
    assert_trade(1, 3, N(2), N(1.2));
    assert_trade(2, 1, N(1), N(1.5));
    ck_assert_uint_eq(LAST_ORDER.state, MOTLEY_ORDER_FILLED);
    ck_assert_int_eq(BALANCE(CASH, CAT), N(93.7));
    ck_assert_int_eq(BALANCE(CASH, ANN), N(3.9));
    ck_assert_int_eq(held_by(CAT), 0);
    ck_assert_uint_eq(ASK(HOLDINGS, CAT), 2);
    ck_assert_int_eq(HEARD(HOLDING, holding, 0).quantity, N(3));
    ck_assert_uint_eq(ASK(HOLDINGS, DAN), 0);
}
END_TEST

START_TEST(a_bid_holds_its_funds_until_it_ends) {
    DO(BUYS(CAT, 30, 3));
    ck_assert_int_eq(held_by(CAT), N(90));
    REFUSED(LIMIT, "has 100, of which open bids hold 90", WITHDRAW, CAT, .amount = N(11));
    REFUSED(LIMIT, "the bid needs 12 credits", BUYS(CAT, 4, 3));
    REFUSED(LIMIT, "raising the bid needs 30", AMEND, CAT, .id = 1, .price = N(4));
    DO(SELLS(ANN, 10, 1));
    ck_assert_int_eq(held_by(CAT), N(60));
    DO(CANCEL, CAT, .id = 1);
    ck_assert_int_eq(LAST_ORDER.filled, N(10));
    DO(WITHDRAW, CAT, .amount = N(70));
}
END_TEST

START_TEST(orders_that_may_not_rest_are_killed) {
    DO(SELLS(ANN, 3, 1));
    DO(BUYS(CAT, 4, 1, .flags = MOTLEY_MARKET_FILL_OR_KILL));
    ck_assert(LAST_ORDER.state == MOTLEY_ORDER_KILLED && !COUNT(TRADE));
    DO(BUYS(CAT, 1, 1, .flags = MOTLEY_MARKET_FILL_OR_KILL));
    ck_assert_uint_eq(LAST_ORDER.state, MOTLEY_ORDER_FILLED);
    DO(BUYS(CAT, 4, 1, .flags = MOTLEY_MARKET_IMMEDIATE));
    ck_assert(LAST_ORDER.state == MOTLEY_ORDER_KILLED && LAST_ORDER.filled == N(2));
    DO(SELLS(ANN, 3, 40));
    REFUSED(LIMIT, "needs 120 credits", BUYS(DAN, 9, 0));
    DO(BUYS(DAN, 2, 0));
    assert_trade(0, 5, N(2), N(40));
    ck_assert_uint_eq(ASK(ORDERS, HOUSE, .flags = MOTLEY_MARKET_OPERATOR), 1);
}
END_TEST

START_TEST(only_a_smaller_order_keeps_its_turn) {
    DO(SELLS(ANN, 3, 1));
    DO(SELLS(BOB, 3, 1));
    DO(AMEND, ANN, .id = 1, .quantity = N(2));
    DO(BUYS(CAT, 1, 1));
    assert_trade(0, 1, N(1), N(1));
    DO(AMEND, ANN, .id = 1, .quantity = N(2));
    DO(BUYS(CAT, 1, 1));
    assert_trade(0, 2, N(1), N(1));
}
END_TEST

START_TEST(an_owner_never_trades_with_itself) {
    DO(DEPOSIT, ANN, .amount = N(10));
    DO(SELLS(ANN, 1, 1));
    DO(SELLS(BOB, 1, 2));
    DO(BUYS(ANN, 1, 2));
    ck_assert_uint_eq(HEARD(ORDER, order, 0).state, MOTLEY_ORDER_CROSSED);
    ck_assert_uint_eq(COUNT(TRADE), 1);
    assert_trade(0, 2, N(1), N(2));
}
END_TEST

START_TEST(an_order_expires_at_its_own_time) {
    DO(BUYS(CAT, 1, 1, .until_ms = MIDNIGHT + HOUR));
    ck_assert_int_eq(market_due_ms(&desk.market), MIDNIGHT + HOUR);
    desk.now_ms += 5 * HOUR;
    motley_market_command late = COMMAND(MOTLEY_MARKET_CANCEL, CAT, .id = 1);
    ASSERT_FAILS(desk.market.table.apply(desk.market.state, &late, NULL, &test_error), MOTLEY_BUSY,
                 "tick");
    DO(SELLS(ANN, 1, 1));
    ck_assert_uint_eq(HEARD(ORDER, order, 0).state, MOTLEY_ORDER_EXPIRED);
    ck_assert_int_eq(HEARD(ORDER, time_ms, 0), MIDNIGHT + HOUR);
    ck_assert(!COUNT(TRADE) && !held_by(CAT));
}
END_TEST

START_TEST(depth_and_statistics_show_the_book) {
    DO(SELLS(ANN, 2, 1.5));
    DO(SELLS(BOB, 3, 1.5));
    DO(SELLS(BOB, 1, 1.25));
    DO(SELLS(BOB, 1, 9));
    DO(BUYS(CAT, 2, 1.5));
    DO(BUYS(DAN, 7, 1.1));
    ck_assert_uint_eq(ASK(DEPTH, CAT, .region = "eu", .resource = GPU), 3);
    ck_assert_uint_eq(ASK(DEPTH, CAT, .region = "eu", .resource = GPU, .id = 1), 2);
    motley_market_level bid = HEARD(LEVEL, level, 0), ask = HEARD(LEVEL, level, 1);
    ck_assert(!bid.flags && bid.price == N(1.1) && bid.quantity == N(7));
    ck_assert(ask.flags == SELL && ask.price == N(1.5) && ask.quantity == N(4));
    ck_assert_uint_eq(ask.order_count, 2);
    ck_assert_uint_eq(ASK(STATISTICS, CAT), 1);
    motley_market_statistics all = HEARD(STATISTICS, statistics, 0);
    ck_assert(all.bid == N(1.1) && all.ask == N(1.5) && all.spot == N(0.5));
    ck_assert(all.low == N(1.25) && all.high == N(1.5) && all.last == N(1.5));
    ck_assert(all.volume == N(2) && all.turnover == N(2.75) && all.capacity == N(16));
}
END_TEST

START_TEST(the_house_takes_its_fee_from_a_trade) {
    desk_reopen("spot", "plugins.spot.fee=0.25");
    DO(SELLS(ANN, 4, 2.5));
    DO(BUYS(CAT, 4, 2.5));
    ck_assert(BALANCE(CASH, ANN) == N(8) && BALANCE(CASH, HOUSE) == N(2));
}
END_TEST

START_TEST(a_listing_sells_no_more_than_its_node_has) {
    add_gpus(CAT, 3, 2, ONE, MIDNIGHT + 10 * HOUR);
    REFUSED(LIMIT, "node 3 has 2 of gpu-datacentre, so it cannot list 3", LIST, CAT, .node = 3,
            .resource = GPU, .quantity = N(3));
    REFUSED(LIMIT, "change that listing first", NODE, CAT, .node = 3, .region = "eu",
            .values[GPU] = N(1));
    DO(SELLS(CAT, 12, 1));
    REFUSED(LIMIT, "only 8 of gpu-datacentre left", SELLS(CAT, 9, 1));
    REFUSED(LIMIT, "only 8 of", AMEND, CAT, .id = 1, .quantity = N(21));
    DO(SELLS(CAT, 4, 2));
    DO(BUYS(DAN, 5, 1));
    pass_time(2 * HOUR);
    ck_assert_uint_eq(COUNT(ORDER), 0);
    pass_time(1); /* the 16 hours that are sold or on offer no longer fit */
    ck_assert(COUNT(ORDER) == 1 && LAST_ORDER.id == 2 && LAST_ORDER.state == MOTLEY_ORDER_EXPIRED);
    pass_time(8 * HOUR);
    ck_assert(LAST_ORDER.id == 1 && HEARD(HOLDING, holding, 0).quantity == 0);
    ck_assert_uint_eq(ASK(LISTINGS, DAN, .node = 3), 0);
}
END_TEST

START_TEST(hours_that_cannot_be_delivered_are_refunded_from_the_stake) {
    DO(DEPOSIT, ANN, .amount = N(4));
    DO(STAKE, ANN, .amount = N(4));
    DO(SELLS(ANN, 5, 2));
    DO(BUYS(CAT, 5, 2));
    REFUSED(LIMIT, "still owes 5", LIST, ANN, .node = 1, .resource = GPU);
    REFUSED(LIMIT, "owes hours", UNSTAKE, ANN, .amount = N(1));
    DO(NODE, HOUSE, .node = 1, .flags = MOTLEY_MARKET_OPERATOR);
    ck_assert(BALANCE(CASH, CAT) == N(100) && BALANCE(CASH, ANN) == N(4) && !BALANCE(STAKE, ANN));
}
END_TEST

START_TEST(going_over_to_fixed_prices_frees_what_bids_hold) {
    DO(BUYS(CAT, 30, 3));
    desk_reopen("fixed", NULL);
    ck_assert_uint_eq(LAST_ORDER.state, MOTLEY_ORDER_CANCELLED);
    REFUSED(UNSUPPORTED, "market = \"spot\"", BUYS(CAT, 1, 1));
    DO(WITHDRAW, CAT, .amount = N(100));
}
END_TEST

START_TEST(a_bad_order_is_refused_with_the_reason) {
    DO(BUYS(CAT, 1, 1));
    REFUSED(USAGE, "open order 1 is another owner's", CANCEL, DAN, .id = 1);
    REFUSED(USAGE, "open order 1 is another owner's", AMEND, DAN, .id = 1, .price = 1);
    REFUSED(USAGE, "there is no open order 2", CANCEL, CAT, .id = 2);
    REFUSED(USAGE, "node 1 is another owner's", ORDER, BOB, .node = 1, .resource = GPU,
            .quantity = 1, .flags = SELL);
    REFUSED(USAGE, "does not list core", ORDER, BOB, .node = 2, .quantity = 1, .flags = SELL);
    REFUSED(LIMIT, "needs 1 credits, but the account has 0", BUYS(9, 1, 1));
    REFUSED(INVALID, "the price -0.000000001 is negative", AMEND, CAT, .id = 1, .price = -1);
    REFUSED(INVALID, "quantity -1 is negative", ORDER, CAT, .quantity = -ONE);
    REFUSED(INVALID, "too large", ORDER, CAT, .quantity = INT64_MAX);
    REFUSED(INVALID, "overflows", BUYS(CAT, 4000000000, 1.000000001));
    REFUSED(INVALID, "overflows", SELLS(ANN, 5, 4000000000));
    REFUSED(INVALID, "overflows", AMEND, CAT, .id = 1, .price = N(70000), .quantity = N(70000));
    REFUSED(INVALID, "above 0", BUYS(CAT, 0, 1));
    REFUSED(INVALID, "passed 5 ms ago", BUYS(CAT, 1, 1, .until_ms = MIDNIGHT - 5));
    REFUSED(INVALID, "no resource 9", ORDER, CAT, .quantity = 1, .resource = 9);
    REFUSED(INVALID, "flags", BUYS(CAT, 1, 1, .flags = MOTLEY_MARKET_SPONSORED));
    REFUSED(INVALID, "region's name", ORDER, CAT, .quantity = 1, .region = "e u");
    motley_market_command unterminated = COMMAND(MOTLEY_MARKET_ORDER, CAT, .quantity = 1);
    memset(unterminated.region, 'a', sizeof unterminated.region);
    ASSERT_FAILS(desk_submit(unterminated), MOTLEY_INVALID, "region's name");
    REFUSED(USAGE, "no node is in the region \"us\"", ORDER, CAT, .quantity = 1, .region = "us");
    DO(CANCEL, DAN, .id = 1, .flags = MOTLEY_MARKET_OPERATOR);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, begin, desk_close);
    tcase_add_test(tests, the_best_price_trades_first_and_then_the_oldest);
    tcase_add_test(tests, a_bid_holds_its_funds_until_it_ends);
    tcase_add_test(tests, orders_that_may_not_rest_are_killed);
    tcase_add_test(tests, only_a_smaller_order_keeps_its_turn);
    tcase_add_test(tests, an_owner_never_trades_with_itself);
    tcase_add_test(tests, an_order_expires_at_its_own_time);
    tcase_add_test(tests, depth_and_statistics_show_the_book);
    tcase_add_test(tests, the_house_takes_its_fee_from_a_trade);
    tcase_add_test(tests, a_listing_sells_no_more_than_its_node_has);
    tcase_add_test(tests, hours_that_cannot_be_delivered_are_refunded_from_the_stake);
    tcase_add_test(tests, going_over_to_fixed_prices_frees_what_bids_hold);
    tcase_add_test(tests, a_bad_order_is_refused_with_the_reason);
}
