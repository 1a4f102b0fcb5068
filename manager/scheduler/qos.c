/* Grading nodes against each other, and weighing their grades into a quality of service. */
#include "manager/scheduler/qos.h"

#include <math.h>

#define PARAMETER(name) HYDRA__V1__WEIGHT__PARAMETER__##name
#define PROFILE(name) HYDRA__V1__POLICY__PROFILE__##name

#define BAND_COUNT 5
#define POINTS_PER_BAND 2
#define BEST_POINTS (BAND_COUNT * POINTS_PER_BAND)
#define MOST_WEIGHT 5

/* So that rounding cannot push a reading on a band's edge into the worse band. */
#define EDGE_TOLERANCE 1e-9

/* Readings that are all within this part of the highest differ only by noise. */
#define LEAST_RELATIVE_SPAN 0.02

/* ---- Readings ---- */

static double measured(bool is_there, double value) {
    return is_there && isfinite(value) ? value : NAN;
}

static void read_cpu(const Hydra__V1__Report__Cpu *cpu, double *values) {
    values[PARAMETER(FLOPS)] = measured(hydra__v1__report__cpu__has_flops(cpu), cpu->flops);
    values[PARAMETER(SPEED)] = measured(hydra__v1__report__cpu__has_speed_mhz(cpu), cpu->speed_mhz);
    values[PARAMETER(CACHE)] =
        measured(hydra__v1__report__cpu__has_cache_bytes(cpu), (double)cpu->cache_bytes);
    values[PARAMETER(LOAD)] =
        measured(hydra__v1__report__cpu__has_busy_percent(cpu), cpu->busy_percent);
}

static void read_sensors(const Hydra__V1__Report *report, double *values) {
    values[PARAMETER(POWER)] =
        measured(hydra__v1__report__has_power_watts(report), report->power_watts);
    values[PARAMETER(TEMPERATURE)] =
        measured(hydra__v1__report__has_temperature_celsius(report), report->temperature_celsius);
    values[PARAMETER(FAN)] = measured(hydra__v1__report__has_fan_rpm(report), report->fan_rpm);
}

readings readings_of(const Hydra__V1__Report *report) {
    readings made;
    for (int i = 0; i < PARAMETER_END; i++) {
        made.values[i] = NAN;
    }
    if (!report) {
        return made;
    }
    read_sensors(report, made.values);
    if (report->cpu) {
        read_cpu(report->cpu, made.values);
    }
    const Hydra__V1__Report__Space *memory = report->memory;
    if (memory && memory->total_bytes > 0) {
        double available = (double)memory->available_bytes / (double)memory->total_bytes;
        made.values[PARAMETER(MEMORY)] = 100 * (1 - available);
    }
    const Hydra__V1__Report__Traffic *network = report->network_traffic;
    if (network) {
        made.values[PARAMETER(NETWORK)] = measured(true, network->read_rate + network->write_rate);
    }
    return made;
}

/* ---- Grades ---- */

scale scale_empty(void) {
    return (scale){readings_of(NULL), readings_of(NULL)};
}

void scale_include(scale *scale, const readings *readings) {
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        double value = readings->values[i];
        if (isnan(scale->lowest.values[i]) || value < scale->lowest.values[i]) {
            scale->lowest.values[i] = value;
        }
        if (isnan(scale->highest.values[i]) || value > scale->highest.values[i]) {
            scale->highest.values[i] = value;
        }
    }
}

static uint8_t points_for(double distance_from_best, double span) {
    int points = BEST_POINTS;
    for (int edge = 1; edge < BAND_COUNT; edge++) {
        if (distance_from_best > span * (edge + EDGE_TOLERANCE) / BAND_COUNT) {
            points -= POINTS_PER_BAND;
        }
    }
    return (uint8_t)points;
}

grades grade(const scale *scale, const readings *readings) {
    grades made = {0};
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        double value = readings->values[i];
        double lowest = scale->lowest.values[i];
        double highest = scale->highest.values[i];
        bool is_higher_better = i <= PARAMETER(CACHE);
        double distance_from_best = is_higher_better ? highest - value : value - lowest;
        bool are_alike = highest - lowest <= LEAST_RELATIVE_SPAN * fabs(highest);
        if (!isnan(value)) {
            made.points[i] =
                are_alike ? BEST_POINTS : points_for(distance_from_best, highest - lowest);
        }
    }
    return made;
}

const char *grade_letter(int points) {
    static const char *const letters[] = {"", "E", "D", "C", "B", "A"};
    return letters[points / POINTS_PER_BAND];
}

/* ---- Weights ---- */

/* In the parameters' order: FLOPS, speed, cache, load, memory, network, power, temperature, fan. */
static const weights profiles[] = {
    [PROFILE(BALANCED)] = {{0, 3, 3, 3, 3, 3, 3, 3, 3, 3}},
    [PROFILE(POWER)] = {{0, 1, 1, 1, 1, 1, 1, 5, 5, 5}},
    [PROFILE(PERFORMANCE)] = {{0, 5, 4, 3, 5, 2, 1, 1, 1, 1}},
    [PROFILE(FIRST_FREE)] = {{0}},
};

bool policy_check(const Hydra__V1__Policy *policy, hydra_status *status) {
    if (!policy) {
        return true;
    }
    if ((unsigned)policy->profile > PROFILE(FIRST_FREE)) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "there is no profile %d",
                                (int)policy->profile);
    }
    if (policy->profile == PROFILE(FIRST_FREE) && policy->n_weights > 0) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "first-free takes no weights");
    }
    bool is_seen[PARAMETER_END] = {false};
    for (size_t i = 0; i < policy->n_weights; i++) {
        const Hydra__V1__Weight *weight = policy->weights[i];
        if (weight->parameter < FIRST_PARAMETER || weight->parameter >= PARAMETER_END ||
            is_seen[weight->parameter] || weight->weight < 1 || weight->weight > MOST_WEIGHT) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "each weight must name a different parameter, and be from 1 "
                                    "to %d",
                                    MOST_WEIGHT);
        }
        is_seen[weight->parameter] = true;
    }
    return true;
}

static bool names_profile(const Hydra__V1__Policy *policy) {
    return policy && policy->profile != PROFILE(PROFILE_UNSPECIFIED);
}

Hydra__V1__Policy__Profile profile_of(const Hydra__V1__Policy *cluster,
                                      const Hydra__V1__Policy *job) {
    if (names_profile(job)) {
        return job->profile;
    }
    bool has_own_weights = job && job->n_weights > 0;
    if (!names_profile(cluster) || (has_own_weights && cluster->profile == PROFILE(FIRST_FREE))) {
        return PROFILE(BALANCED);
    }
    return cluster->profile;
}

static void lay_over(weights *weights, const Hydra__V1__Policy *policy) {
    for (size_t i = 0; policy && i < policy->n_weights; i++) {
        weights->values[policy->weights[i]->parameter] = (uint8_t)policy->weights[i]->weight;
    }
}

weights weights_of(const Hydra__V1__Policy *cluster, const Hydra__V1__Policy *job) {
    weights made = profiles[profile_of(cluster, job)];
    lay_over(&made, names_profile(job) ? NULL : cluster);
    lay_over(&made, job);
    return made;
}

double qos_of(const grades *grades, const weights *weights) {
    int points = 0;
    int weight = 0;
    for (int i = FIRST_PARAMETER; i < PARAMETER_END; i++) {
        points += grades->points[i] * weights->values[i];
        weight += grades->points[i] > 0 ? weights->values[i] : 0;
    }
    return weight > 0 ? (double)points / weight : 0;
}
