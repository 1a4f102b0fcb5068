/* What a task takes of a node, and what a node has left. */
#include "manager/scheduler/resources.h"

int count_devices(const demand *demand, const capacity *node, const resources *available) {
    return __builtin_popcountll(available->devices & node->matching[demand->device_filter]);
}

shortage find_shortage(const demand *demand, const capacity *node, const resources *available) {
    if (demand->device_count > 0 && count_devices(demand, node, available) < demand->device_count) {
        return SHORT_OF_DEVICES;
    }
    if (demand->memory_bytes > 0 && available->memory_bytes < demand->memory_bytes) {
        return SHORT_OF_MEMORY;
    }
    if (demand->disk_bytes > 0 && available->disk_bytes < demand->disk_bytes) {
        return SHORT_OF_DISK;
    }
    return available->cpus < demand->cpus ? SHORT_OF_CPUS : NO_SHORTAGE;
}

device_set pick_devices(const demand *demand, const capacity *node, const resources *available) {
    device_set left = available->devices & node->matching[demand->device_filter];
    device_set picked = 0;
    for (int i = 0; i < demand->device_count && left; i++) {
        device_set gpus = left & node->matching[ANY_GPU];
        device_set lowest = (device_set)1 << __builtin_ctzll(gpus ? gpus : left);
        picked |= lowest;
        left &= ~lowest;
    }
    return picked;
}

void hold_back(const demand *demand, const capacity *node, resources *available) {
    shortage shortage = find_shortage(demand, node, available);
    available->devices &= ~pick_devices(demand, node, available);
    if (shortage != SHORT_OF_DEVICES) {
        available->memory_bytes -= demand->memory_bytes;
        available->disk_bytes -= demand->disk_bytes;
    }
    if (shortage == SHORT_OF_CPUS || shortage == NO_SHORTAGE) {
        available->cpus -= demand->cpus;
    }
}

static int64_t fewer_if_short(int64_t count, int64_t available, int64_t each) {
    return each > 0 && available / each < count ? available / each : count;
}

int count_seats(const demand *demand, const gang_shape *shape, const capacity *node,
                const resources *available) {
    int64_t count = fewer_if_short(shape->most_per_node, available->cpus, demand->cpus);
    count = fewer_if_short(count, available->memory_bytes, demand->memory_bytes);
    count = fewer_if_short(count, available->disk_bytes, demand->disk_bytes);
    count = fewer_if_short(count, count_devices(demand, node, available), demand->device_count);
    return count < (shape->is_on_one_node ? shape->rank_count : 1) ? 0 : (int)count;
}

demand demand_times(const demand *demand, int count) {
    return (struct demand){demand->cpus * count, demand->memory_bytes * count,
                           demand->disk_bytes * count, demand->device_count * count,
                           demand->device_filter};
}
