/* Grades and QoS, against values worked out in the comments. */
#include "manager/scheduler/qos.h"

#include "tests/cluster/support.h"

#define PARAMETER(name) HYDRA__V1__WEIGHT__PARAMETER__##name
#define PROFILE(name) HYDRA__V1__POLICY__PROFILE__##name
#define TOLERANCE 1e-6F

static readings one_reading(int parameter, double value) {
    readings made = readings_of(NULL);
    made.values[parameter] = value;
    return made;
}

static void assert_letters(int parameter, const double *values, const char *expected) {
    scale scale = scale_empty();
    for (size_t i = 0; expected[i]; i++) {
        readings each = one_reading(parameter, values[i]);
        scale_include(&scale, &each);
    }
    for (size_t i = 0; expected[i]; i++) {
        readings each = one_reading(parameter, values[i]);
        assert_int_equal(grade_letter(grade(&scale, &each).points[parameter])[0], expected[i]);
    }
}

/* From 40 to 90 the bands are 10 wide, with edges at 50, 60, 70 and 80. */
static void five_equal_bands_run_from_the_best_value_to_the_worst(void **state) {
    (void)state;
    const double values[] = {40, 50, 51, 65, 70, 79, 81, 90};
    for (int parameter = FIRST_PARAMETER; parameter < PARAMETER_END; parameter++) {
        bool is_higher_better = parameter == PARAMETER(FLOPS) || parameter == PARAMETER(SPEED) ||
                                parameter == PARAMETER(CACHE);
        assert_letters(parameter, values, is_higher_better ? "EDDCBBAA" : "AABCCDEE");
    }
}

/* From 0.1 to 0.6 the edges are 0.2 to 0.5, none of which a double holds exactly. */
static void rounding_does_not_move_a_value_over_an_edge(void **state) {
    (void)state;
    assert_letters(PARAMETER(LOAD), (const double[]){0.1, 0.2, 0.3, 0.4, 0.5, 0.6}, "AABCDE");
}

static void all_equal_but_for_noise_is_an_a(void **state) {
    (void)state;
    assert_letters(PARAMETER(FAN), (const double[]){0, 0}, "AA");
    assert_letters(PARAMETER(FLOPS), (const double[]){3e9}, "A");
    assert_letters(PARAMETER(FLOPS), (const double[]){6.94e9, 6.86e9, 6.9e9}, "AAA");
    assert_letters(PARAMETER(FLOPS), (const double[]){100, 97}, "AE");
}

static Hydra__V1__Policy policy_of(Hydra__V1__Policy__Profile profile) {
    Hydra__V1__Policy made = HYDRA__V1__POLICY__INIT;
    made.profile = profile;
    return made;
}

static float qos_under(const grades *grades, const Hydra__V1__Policy *cluster,
                       const Hydra__V1__Policy *job) {
    weights weights = weights_of(cluster, job);
    return (float)qos_of(grades, &weights);
}

/*
 * A node with FLOPS A (10), load C (6) and temperature E (2), and no other sensor:
 *   balanced      (3*10 + 3*6 + 3*2) / 9  = 6
 *   power         (1*10 + 1*6 + 5*2) / 7  = 26/7
 *   performance   (5*10 + 5*6 + 1*2) / 11 = 82/11
 *   power, load=4 (1*10 + 4*6 + 5*2) / 10 = 4.4
 */
static void qos_is_the_weighted_mean_of_the_grades_that_a_node_has(void **state) {
    (void)state;
    grades node = {
        .points = {[PARAMETER(FLOPS)] = 10, [PARAMETER(LOAD)] = 6, [PARAMETER(TEMPERATURE)] = 2}};
    Hydra__V1__Policy power = policy_of(PROFILE(POWER));
    Hydra__V1__Policy performance = policy_of(PROFILE(PERFORMANCE));
    assert_float_equal(qos_under(&node, NULL, NULL), 6, TOLERANCE);
    assert_float_equal(qos_under(&node, &power, NULL), 26.0F / 7, TOLERANCE);
    assert_float_equal(qos_under(&node, &power, &performance), 82.0F / 11, TOLERANCE);

    Hydra__V1__Weight load = HYDRA__V1__WEIGHT__INIT;
    load.parameter = PARAMETER(LOAD);
    load.weight = 4;
    Hydra__V1__Policy custom = policy_of(PROFILE(PROFILE_UNSPECIFIED));
    custom.weights = (Hydra__V1__Weight *[]){&load};
    custom.n_weights = 1;
    assert_float_equal(qos_under(&node, &power, &custom), 4.4F, TOLERANCE);
    assert_float_equal(qos_under(&(grades){0}, NULL, NULL), 0, TOLERANCE);

    assert_true(policy_check(&custom, NULL));
    load.weight = 6;
    assert_false(policy_check(&custom, NULL));
    load.weight = 5;
    load.parameter = PARAMETER_END;
    assert_false(policy_check(&custom, NULL));
}

static void a_missing_sensor_neither_gets_a_grade_nor_stretches_the_scale(void **state) {
    (void)state;
    Hydra__V1__Report reports[] = {HYDRA__V1__REPORT__INIT, HYDRA__V1__REPORT__INIT};
    hydra__v1__report__set_power_watts(&reports[0], 200);
    readings metered = readings_of(&reports[0]);
    readings unmetered = readings_of(&reports[1]);
    scale scale = scale_empty();
    scale_include(&scale, &metered);
    scale_include(&scale, &unmetered);
    assert_int_equal(grade(&scale, &metered).points[PARAMETER(POWER)], 10);
    assert_int_equal(grade(&scale, &unmetered).points[PARAMETER(POWER)], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(five_equal_bands_run_from_the_best_value_to_the_worst),
        cmocka_unit_test(rounding_does_not_move_a_value_over_an_edge),
        cmocka_unit_test(all_equal_but_for_noise_is_an_a),
        cmocka_unit_test(qos_is_the_weighted_mean_of_the_grades_that_a_node_has),
        cmocka_unit_test(a_missing_sensor_neither_gets_a_grade_nor_stretches_the_scale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
