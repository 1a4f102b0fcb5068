/* The arithmetic of accounts. */
#include "manager/store/money.h"

#include "cluster/program/units.h"
#include "tests/cluster/support.h"

#define UNIT ((int64_t)MICROUNITS_PER_UNIT)
#define HOUR_MS 3600000LL

enum {
    SHARED,
    A,
    B,
    PURSE_COUNT
};

static const tariff doubling = {UNIT, 2 * UNIT, true};
static const tariff strict = {UNIT, 2 * UNIT, false};

static void add_to(purse *purses, const int64_t *amounts) {
    for (int i = 0; i < PURSE_COUNT; i++) {
        purses[i].balance += amounts[i];
    }
}

static void deposit(purse *purses, int64_t amount) {
    int64_t parts[PURSE_COUNT];
    purses_divide_deposit(purses, PURSE_COUNT, amount, parts);
    add_to(purses, parts);
}

static void use(purse *purses, int user, const tariff *tariff, int64_t hours) {
    payment paid = funds_charge(&(funds){purses[user], purses[SHARED]}, tariff, hours * HOUR_MS);
    purses[user].balance -= paid.personal;
    purses[SHARED].balance -= paid.shared + paid.overrun;
}

static void assert_balances(const purse *purses, int64_t shared, int64_t a, int64_t b) {
    assert_int_equal(purses[SHARED].balance, shared);
    assert_int_equal(purses[A].balance, a);
    assert_int_equal(purses[B].balance, b);
}

static void personal_units_go_first_and_a_deposit_repays_debt(void **state) {
    (void)state;
    purse purses[] = {{.percent = 40}, {.percent = 75}, {.percent = 25}};
    deposit(purses, 100 * UNIT);
    assert_balances(purses, 40 * UNIT, 45 * UNIT, 15 * UNIT);
    use(purses, A, &doubling, 50);
    assert_balances(purses, 35 * UNIT, 0, 15 * UNIT);
    use(purses, B, &doubling, 60);
    assert_balances(purses, -20 * UNIT, 0, 0);
    deposit(purses, 30 * UNIT);
    assert_balances(purses, 4 * UNIT, 9 * UNIT / 2, 3 * UNIT / 2);
}

static void dividing_loses_nothing_and_respects_the_method(void **state) {
    (void)state;
    purse unshared[] = {{.percent = 0}, {.percent = 33}, {.percent = 67}};
    deposit(unshared, 7);
    assert_balances(unshared, 0, 2, 5);
    purse shared[] = {{.percent = 100}, {.percent = 33}, {.percent = 67}};
    deposit(shared, 7);
    assert_balances(shared, 7, 0, 0);
}

static void dividing_again_leaves_holds_where_they_are(void **state) {
    (void)state;
    purse purses[] = {{.balance = 100, .held = 20}, {.percent = 75}, {.percent = 25}};
    int64_t transfers[PURSE_COUNT];
    purses_divide_again(purses, PURSE_COUNT, transfers);
    add_to(purses, transfers);
    assert_balances(purses, 20, 60, 20);
    purses[SHARED] = (purse){.balance = -90};
    purses_divide_again(purses, PURSE_COUNT, transfers);
    add_to(purses, transfers);
    assert_balances(purses, -10, 0, 0);
}

static void others_holds_are_safe_only_where_overrun_is_forbidden(void **state) {
    (void)state;
    purse purses[] = {{.balance = 10 * UNIT, .held = 8 * UNIT}, {0}, {0}};
    use(purses, A, &strict, 5);
    assert_balances(purses, 8 * UNIT, 0, 0);
    use(purses, A, &doubling, 5);
    assert_balances(purses, 3 * UNIT, 0, 0);
}

static void prices_round_up_and_nothing_overflows(void **state) {
    (void)state;
    assert_int_equal(price_of(0, UNIT), 0);
    assert_int_equal(price_of(1, UNIT), 1);
    assert_int_equal(price_of(INT64_MAX, MOST_AMOUNT), MOST_AMOUNT);
    assert_int_equal(capped_product(INT64_MAX, INT64_MAX), MOST_BALANCE);
    assert_int_equal(capped_sum(INT64_MAX, INT64_MAX), MOST_BALANCE);
    funds indebted = {.shared.balance = 5 - MOST_BALANCE};
    assert_int_equal(funds_charge(&indebted, &(tariff){1, MOST_AMOUNT, true}, INT64_MAX).overrun,
                     5);
    assert_int_equal(funds_charge(&indebted, &(tariff){0, UNIT, true}, HOUR_MS).overrun, 0);
}

static void units_are_read_and_written_exactly(void **state) {
    (void)state;
    static const char *const good[] = {"0", "100", "0.000001", "4.5", "999999999999.999999"};
    int64_t amount;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(units_parse(good[i], &amount));
        assert_string_equal(units_exactly(amount).text, good[i]);
    }
    static const char *const bad[] = {"", ".", "-1", "1e3", "0.0000001", "1,5", "1234567890123"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(units_parse(bad[i], &amount));
    }
    assert_string_equal(units_exactly(-UNIT / 4).text, "-0.25");
    assert_string_equal(units_exactly(INT64_MIN).text, "-9223372036854.775808");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(personal_units_go_first_and_a_deposit_repays_debt),
        cmocka_unit_test(dividing_loses_nothing_and_respects_the_method),
        cmocka_unit_test(dividing_again_leaves_holds_where_they_are),
        cmocka_unit_test(others_holds_are_safe_only_where_overrun_is_forbidden),
        cmocka_unit_test(prices_round_up_and_nothing_overflows),
        cmocka_unit_test(units_are_read_and_written_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
