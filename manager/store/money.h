/*
 * The arithmetic of accounts, with no I/O. Amounts are millionths of a unit, and rates are such
 * amounts for a CPU-hour.
 */
#ifndef HYDRA_MANAGER_STORE_MONEY_H
#define HYDRA_MANAGER_STORE_MONEY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WHOLE_PERCENT 100

/* No rate, deposit, hold or charge is larger, and no balance is further from 0. So sums fit. */
#define MOST_AMOUNT 1000000000000000LL
#define MOST_BALANCE (1000 * MOST_AMOUNT)

typedef struct tariff {
    int64_t normal_rate;
    int64_t overrun_rate;
    bool allows_overrun;
} tariff;

/* One member's part of an account, or with a `user` of 0 the shared part, which bears any debt. */
typedef struct purse {
    int64_t user;
    int32_t percent;
    int64_t balance;
    int64_t held;
} purse;

/* What one user can draw on. */
typedef struct funds {
    purse personal;
    purse shared;
} funds;

typedef struct payment {
    int64_t personal;
    int64_t shared;
    int64_t overrun;
} payment;

/* For numbers from 0. They stop at MOST_BALANCE. */
int64_t capped_product(int64_t first, int64_t second);
int64_t capped_sum(int64_t first, int64_t second);

/* Rounded up. It stops at MOST_AMOUNT. */
int64_t price_of(int64_t cpu_ms, int64_t rate);

/* What is neither held nor owed. */
int64_t funds_available(const funds *funds);

/* As much of the amount as is available, personal units first. */
payment funds_draw(const funds *funds, int64_t amount);

/*
 * What a job pays once its own hold is released. Where over-run is allowed, it begins only when the
 * balances are spent, whatever other jobs hold. Where it is not, their holds are safe, and what the
 * funds do not cover is not charged.
 */
payment funds_charge(const funds *funds, const tariff *tariff, int64_t cpu_ms);

/*
 * In these, the first purse is the shared one, and its `percent` is of the whole. The others' are
 * of the rest, and add up to 100 unless nothing is left. Each sets one amount for each purse.
 */
void purses_divide_deposit(const purse *purses, size_t count, int64_t amount, int64_t *parts);

/* Parts below 0: by the percents where they can be. It fails if less than that is not held. */
bool purses_divide_withdrawal(const purse *purses, size_t count, int64_t amount, int64_t *parts);

/* The transfers, which add up to 0, after which all that is not held is divided by the percents. */
void purses_divide_again(const purse *purses, size_t count, int64_t *transfers);

#endif
