/* The arithmetic of accounts. */
#include "manager/store/money.h"

#define MS_PER_HOUR 3600000

__extension__ typedef __int128 wide;

static int64_t at_most(wide value, int64_t most) {
    return value < most ? (int64_t)value : most;
}

static int64_t at_least_zero(int64_t value) {
    return value > 0 ? value : 0;
}

static int64_t scale_up(int64_t value, int64_t numerator, int64_t denominator) {
    return at_most(((wide)value * numerator + denominator - 1) / denominator, MOST_AMOUNT);
}

int64_t capped_product(int64_t first, int64_t second) {
    return at_most((wide)first * second, MOST_BALANCE);
}

int64_t capped_sum(int64_t first, int64_t second) {
    return at_most((wide)first + second, MOST_BALANCE);
}

int64_t price_of(int64_t cpu_ms, int64_t rate) {
    return scale_up(cpu_ms, rate, MS_PER_HOUR);
}

/* ---- Spending ---- */

static int64_t available_in(const purse *purse) {
    return at_least_zero(purse->balance - purse->held);
}

int64_t funds_available(const funds *funds) {
    return available_in(&funds->personal) + available_in(&funds->shared);
}

payment funds_draw(const funds *funds, int64_t amount) {
    int64_t personal = at_most(amount, available_in(&funds->personal));
    return (payment){.personal = personal,
                     .shared = at_most(amount - personal, available_in(&funds->shared))};
}

payment funds_charge(const funds *funds, const tariff *tariff, int64_t cpu_ms) {
    int64_t price = price_of(cpu_ms, tariff->normal_rate);
    if (!tariff->allows_overrun) {
        return funds_draw(funds, price);
    }
    struct funds whole = *funds;
    whole.personal.held = whole.shared.held = 0;
    payment paid = funds_draw(&whole, price);
    int64_t uncovered = price - paid.personal - paid.shared;
    if (uncovered > 0) {
        paid.overrun = at_most(scale_up(uncovered, tariff->overrun_rate, tariff->normal_rate),
                               at_least_zero(MOST_BALANCE + whole.shared.balance - paid.shared));
    }
    return paid;
}

/* ---- Dividing ---- */

static int64_t percent_of(int64_t amount, int32_t percent) {
    return (int64_t)((wide)amount * percent / WHOLE_PERCENT);
}

/* Rounding the running total, and not each part, loses nothing. */
static void divide(const purse *purses, size_t count, int64_t amount, int64_t *parts) {
    int64_t personal = amount - percent_of(amount, purses[0].percent);
    int32_t percent_so_far = 0;
    int64_t given = 0;
    for (size_t i = 1; i < count; i++) {
        percent_so_far += purses[i].percent;
        parts[i] = percent_of(personal, percent_so_far) - given;
        given += parts[i];
    }
    parts[0] = amount - given;
}

void purses_divide_deposit(const purse *purses, size_t count, int64_t amount, int64_t *parts) {
    int64_t repaid = at_most(amount, at_least_zero(-purses[0].balance));
    divide(purses, count, amount - repaid, parts);
    parts[0] += repaid;
}

bool purses_divide_withdrawal(const purse *purses, size_t count, int64_t amount, int64_t *parts) {
    divide(purses, count, amount, parts);
    int64_t pool = 0;
    int64_t missing = amount;
    for (size_t i = 0; i < count; i++) {
        int64_t unheld = purses[i].balance - purses[i].held;
        pool += unheld;
        parts[i] = -at_most(parts[i], at_least_zero(unheld));
        missing += parts[i];
    }
    for (size_t i = 0; i < count; i++) {
        int64_t more =
            at_most(missing, at_least_zero(purses[i].balance - purses[i].held + parts[i]));
        parts[i] -= more;
        missing -= more;
    }
    return pool >= amount;
}

void purses_divide_again(const purse *purses, size_t count, int64_t *transfers) {
    int64_t pool = 0;
    for (size_t i = 0; i < count; i++) {
        pool += purses[i].balance - purses[i].held;
    }
    divide(purses, count, at_least_zero(pool), transfers);
    transfers[0] = 0;
    for (size_t i = 1; i < count; i++) {
        transfers[i] -= purses[i].balance - purses[i].held;
        transfers[0] -= transfers[i];
    }
}
