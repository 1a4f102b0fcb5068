/* The rules for a node's report. */
#include "cluster/program/report.h"

#include <hydra/json.h>

#include "hydra/v1/report.hydra.h"
#include "tests/cluster/support.h"

static hydra_status check_json(const char *json) {
    const hydra_proto_file *file = &hydra_v1_report_proto;
    hydra_status status = {0};
    hydra_schema *schema = must(hydra_schema_create(&file, 1, NULL));
    Hydra__V1__Report *report = hydra_json_to_message(schema, &hydra__v1__report__descriptor, json,
                                                      strlen(json), NULL, NULL);
    assert_non_null(report);
    assert_true(report_check(report, &status) == (status.code == HYDRA_OK));
    hydra_message_free(report);
    hydra_schema_destroy(schema);
    return status;
}

static void an_empty_or_ordinary_report_passes(void **state) {
    (void)state;
    assert_int_equal(check_json("{}").code, HYDRA_OK);
    assert_int_equal(check_json("{\"cpu\": {}, \"fanRpm\": 0, \"temperatureCelsius\": -5,"
                                " \"labels\": [\"rack=2\"], \"devices\": [{\"id\": \"a\"}]}")
                         .code,
                     HYDRA_OK);
}

static void a_bad_value_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{\"powerWatts\": \"NaN\"}", "power_watts is nan"},
        {"{\"temperatureCelsius\": \"Infinity\"}", "temperature_celsius"},
        {"{\"fanRpm\": -1}", "fan_rpm"},
        {"{\"horsepower\": 0}", "horsepower"},
        {"{\"withdrawnCpus\": -1}", "withdrawn_cpus"},
        {"{\"cpu\": {\"flops\": 0}}", "cpu.flops"},
        {"{\"cpu\": {\"busyPercent\": 101}}", "cpu.busy_percent"},
        {"{\"load\": {\"fiveMinutes\": \"NaN\"}}", "load.five_minutes"},
        {"{\"memory\": {\"totalBytes\": 1, \"availableBytes\": 2}}", "memory"},
        {"{\"networkTraffic\": {\"writeRate\": -2}}", "network_traffic"},
        {"{\"battery\": {\"chargePercent\": 200}}", "battery"},
        {"{\"labels\": [\"two words\"]}", "a label is"},
        {"{\"devices\": [{}]}", "device's id"},
        {"{\"devices\": [{\"id\": \"a\"}, {\"id\": \"a\"}]}", "same id"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        hydra_status status = check_json(cases[i][0]);
        assert_int_equal(status.code, HYDRA_INVALID_ARGUMENT);
        assert_contains(status.message, cases[i][1]);
    }
}

static void labels_and_devices_are_limited(void **state) {
    (void)state;
    char *labels[REPORT_MAX_LABELS + 1];
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        labels[i] = "a";
    }
    Hydra__V1__Report report = HYDRA__V1__REPORT__INIT;
    report.labels = labels;
    report.n_labels = REPORT_MAX_LABELS;
    assert_true(report_check(&report, NULL));
    report.n_labels++;
    hydra_status status;
    assert_false(report_check(&report, &status));
    assert_contains(status.message, "count of labels is 65");

    Hydra__V1__Device device = HYDRA__V1__DEVICE__INIT;
    Hydra__V1__Device *devices[REPORT_MAX_DEVICES + 1];
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        devices[i] = &device;
    }
    report.n_labels = 0;
    report.devices = devices;
    report.n_devices = COUNT_OF(devices);
    assert_false(report_check(&report, &status));
    assert_contains(status.message, "count of devices is 65");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_or_ordinary_report_passes),
        cmocka_unit_test(a_bad_value_is_named),
        cmocka_unit_test(labels_and_devices_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
