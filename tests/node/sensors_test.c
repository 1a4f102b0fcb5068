/* The sensors, on made-up trees. */
#include "node/monitor/sensors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "tests/node/fake_tree.h"

#define HWMON "sys/class/hwmon/"
#define RAPL "sys/class/powercap/intel-rapl"
#define SUPPLY "sys/class/power_supply/"

static double read_once(void (*probe)(const char *, sensor_reading *), const path *root) {
    sensor_reading reading = NO_READING;
    probe(root->text, &reading);
    return reading.value;
}

static void missing_sensors_are_absent(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, HWMON "hwmon0/name", "coretemp\n");
    put(&root, HWMON "hwmon0/temp1_input", "");
    put(&root, HWMON "hwmon0/temp2_input", "0\n");
    put(&root, HWMON "hwmon0/fan1_input", "65535\n");
    put(&root, HWMON "hwmon0/power1_input", "0\n");
    assert_true(isnan(read_once(probe_temperature, &root)));
    assert_true(isnan(read_once(probe_fans, &root)));
    assert_true(isnan(read_once(probe_power_meters, &root)));
    assert_true(isnan(read_once(probe_rapl, &root)));
    assert_true(isnan(read_once(probe_battery, &root)));
}

static void temperature_is_the_mean_of_the_cpus_sensors(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, HWMON "hwmon0/name", "nvme\n");
    put(&root, HWMON "hwmon0/temp1_input", "30000\n");
    put(&root, "sys/class/thermal/thermal_zone0/type", "cpu-thermal\n");
    put(&root, "sys/class/thermal/thermal_zone0/temp", "48500\n");
    assert_near(read_once(probe_temperature, &root), 48.5);

    /* (40 + 50 + 66) / 3 = 52, without the disk or the sensor that is not connected. */
    put(&root, HWMON "hwmon1/name", "coretemp\n");
    put(&root, HWMON "hwmon1/temp1_input", "40000\n");
    put(&root, HWMON "hwmon1/temp1_crit", "100000\n");
    put(&root, HWMON "hwmon1/temp2_input", "50000\n");
    put(&root, HWMON "hwmon1/temp3_input", "-128000\n");
    put(&root, HWMON "hwmon2/device/name", "coretemp\n");
    put(&root, HWMON "hwmon2/device/temp1_input", "66000\n");
    assert_near(read_once(probe_temperature, &root), 52);
}

static void still_fans_count_only_when_none_turns(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, HWMON "hwmon0/name", "nct6775\n");
    put(&root, HWMON "hwmon0/fan1_input", "0\n");
    assert_near(read_once(probe_fans, &root), 0);
    put(&root, HWMON "hwmon0/fan2_input", "1000\n");
    put(&root, HWMON "hwmon0/fan3_input", "2000\n");
    assert_near(read_once(probe_fans, &root), 1500);
}

static void a_whole_machines_meter_replaces_its_parts(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, HWMON "hwmon0/name", "amdgpu\n");
    put(&root, HWMON "hwmon0/power1_average", "30000000\n");
    assert_true(isnan(read_once(probe_power_meters, &root)));

    /* Two supplies draw 100 + 120 W. Channel 2 is what the first gives out. */
    put(&root, HWMON "hwmon1/name", "pmbus\n");
    put(&root, HWMON "hwmon1/power1_input", "100000000\n");
    put(&root, HWMON "hwmon1/power2_input", "90000000\n");
    put(&root, HWMON "hwmon2/name", "pmbus\n");
    put(&root, HWMON "hwmon2/power1_input", "120000000\n");
    assert_near(read_once(probe_power_meters, &root), 220);

    put(&root, HWMON "hwmon3/name", "power_meter\n");
    put(&root, HWMON "hwmon3/device/power1_average", "225000000\n");
    assert_near(read_once(probe_power_meters, &root), 225);
}

static void put_zone(const path *root, const char *zone, const char *name, const char *energy) {
    path directory;
    assert_true(hy_path_format(&directory, NULL, "%s/" RAPL "%s", root->text, zone));
    put(&directory, "name", name);
    put(&directory, "energy_uj", energy);
    put(&directory, "max_energy_range_uj", "262000000000\n");
}

static void put_zones(const path *root, const char *uptime, const char *package, const char *dram) {
    put(root, "proc/uptime", uptime);
    put_zone(root, ":0", "package-0\n", package);
    put_zone(root, ":0:0", "core\n", package);
    put_zone(root, ":0:1", "dram\n", dram);
    put_zone(root, ":1", "psys\n", package);
    put_zone(root, "-mmio:0", "package-0\n", package);
}

static void rapl_counts_each_joule_once_through_a_wrap(void **state) {
    (void)state;
    path root = scratch_directory();
    sensor_reading watts = NO_READING;
    put_zones(&root, "100", "261500000000", "0");
    probe_rapl(root.text, &watts);
    assert_true(isnan(watts.value));

    /* In 10 s the package takes 400 J and the memory 50 J: 45 W. */
    put_zones(&root, "110", "261900000000", "50000000");
    probe_rapl(root.text, &watts);
    assert_near(watts.value, 45);
    probe_rapl(root.text, &watts);
    assert_near(watts.value, 45);

    /* 100 J to the end of the range, 500 J after it, and 50 J: 65 W. */
    put_zones(&root, "120", "500000000", "100000000");
    probe_rapl(root.text, &watts);
    assert_near(watts.value, 65);
}

static void rapl_gives_nothing_that_it_cannot_be_sure_of(void **state) {
    (void)state;
    static const char *const steps[][3] = {
        {"100", "900000000", "0"},          /* the first reading */
        {"110", "", "50000000"},            /* the package's counter cannot be read */
        {"120", "1000000000", "100000000"}, /* and has nothing to be compared with */
        {"130", "5", "150000000"},          /* it was reset: a wrap would mean 26 kW */
        {"900", "900000000", "200000000"},  /* it may have gone round twice */
        {"910", "900000000", "200000000"},  /* nothing moves */
    };
    path root = scratch_directory();
    sensor_reading watts = NO_READING;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        put_zones(&root, steps[i][0], steps[i][1], steps[i][2]);
        probe_rapl(root.text, &watts);
        assert_true(isnan(watts.value));
    }
}

static void put_battery(const path *root, const char *name, const char *charge, const char *size) {
    path directory = path_under(root, name);
    put(&directory, "type", "Battery\n");
    put(&directory, "capacity", charge);
    put(&directory, "energy_full", size);
}

static void batteries_count_by_their_size(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, SUPPLY "AC/type", "Mains\n");
    put_battery(&root, SUPPLY "BAT0", "100\n", "20000000\n");
    put_battery(&root, SUPPLY "BAT1", "20\n", "60000000\n");
    put(&root, SUPPLY "BAT1/status", "Discharging\n");
    put_battery(&root, SUPPLY "mouse", "5\n", "60000000\n");
    put(&root, SUPPLY "mouse/scope", "Device\n");

    /* (100 * 20 + 20 * 60) / 80 = 40 */
    sensor_reading battery = NO_READING;
    probe_battery(root.text, &battery);
    assert_near(battery.value, 40);
    assert_true(battery.is_discharging);
}

static void ipmitools_output_is_read(void **state) {
    (void)state;
    ipmi_reading reading =
        parse_ipmi_output("\n    Instantaneous power reading:            220 Watts\n"
                          "    Maximum during sampling period:         400 Watts\n"
                          "Inlet Temp       | 04h | ok  |  7.1 | 19 degrees C\n"
                          "Temp             | 0Eh | ok  |  3.1 | 40 degrees C\n"
                          "CPU2 Temp        | 0Fh | unc |  7.2 | 90 degrees C\n"
                          "CPU3 Temp        | 10h | ns  |  3.3 | No Reading\n"
                          "CPU1_DIMM1 Temp  | 40h | ok  | 32.1 | 30 degrees C\n"
                          "Fan1 RPM         | 30h | ok  |  7.1 | 3000 RPM\n"
                          "Fan2 RPM         | 31h | ok  |  7.1 | 5000 RPM\n"
                          "Fan3 RPM         | 32h | ns  |  7.1 | Disabled\n");
    assert_near(reading.power_watts, 220);
    assert_near(reading.temperature_celsius, 65);
    assert_near(reading.fan_rpm, 4000);

    reading = parse_ipmi_output("Instantaneous power reading: 0 Watts\nError | |\n");
    assert_true(isnan(reading.power_watts) && isnan(reading.temperature_celsius) &&
                isnan(reading.fan_rpm));
}

static void note_done(void *is_done) {
    *(bool *)is_done = true;
}

/* Refreshes until the sensor has the value, which may be NAN. */
static void await_value(struct event_base *base, sensors *sensors, sensor_kind kind, double value) {
    int64_t deadline_ms = monotonic_ms() + 50LL * MS_PER_SECOND;
    for (;;) {
        bool is_done = false;
        sensors_refresh(sensors, note_done, &is_done);
        while (!is_done) {
            event_base_loop(base, EVLOOP_ONCE);
        }
        double found = sensors_latest(sensors, kind).value;
        if (found == value || (isnan(found) && isnan(value))) {
            return;
        }
        assert_true(monotonic_ms() < deadline_ms);
    }
}

static void a_stuck_sensor_loses_only_its_own_value(void **state) {
    (void)state;
    path root = scratch_directory();
    put(&root, HWMON "hwmon0/name", "k10temp\n");
    put(&root, HWMON "hwmon0/temp1_input", "40000\n");
    struct event_base *base = must(event_base_new());
    sensors *sensors = sensors_create(base, &(sensors_options){root.text, 10, 20});
    await_value(base, sensors, TEMPERATURE_SENSORS, 40);

    /* Reading a pipe waits for as long as it is held open. */
    path sensor = path_under(&root, HWMON "hwmon0/temp1_input");
    path stuck = path_under(&root, "stuck");
    assert_int_equal(mkfifo(stuck.text, S_IRWXU), 0);
    int holder = open(stuck.text, O_RDWR | O_CLOEXEC);
    assert_int_equal(rename(stuck.text, sensor.text), 0);
    await_value(base, sensors, TEMPERATURE_SENSORS, NAN);
    put(&root, HWMON "hwmon0/fan1_input", "900\n");
    await_value(base, sensors, FAN_SENSORS, 900);

    assert_true(hy_file_replace(sensor.text, "50000\n", NULL));
    assert_true(hy_write_all(holder, "45000\n", strlen("45000\n")));
    await_value(base, sensors, TEMPERATURE_SENSORS, 50);
    close(holder);
    sensors_destroy(sensors);
    event_base_free(base);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_sensors_are_absent),
        cmocka_unit_test(temperature_is_the_mean_of_the_cpus_sensors),
        cmocka_unit_test(still_fans_count_only_when_none_turns),
        cmocka_unit_test(a_whole_machines_meter_replaces_its_parts),
        cmocka_unit_test(rapl_counts_each_joule_once_through_a_wrap),
        cmocka_unit_test(rapl_gives_nothing_that_it_cannot_be_sure_of),
        cmocka_unit_test(batteries_count_by_their_size),
        cmocka_unit_test(ipmitools_output_is_read),
        cmocka_unit_test(a_stuck_sensor_loses_only_its_own_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
