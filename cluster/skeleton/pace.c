/* Sizing batches by horsepower, within what each worker has been seen to do. */
#include "cluster/skeleton/pace.h"

/* A batch should take this long: well over a round trip, and too short to leave others idle. */
#define BATCH_US (20.0 * US_PER_MS)
#define BATCH_GROWTH 4

/* A horsepower factor may be wrong for these items, so it moves a batch's time by at most this. */
#define MOST_SKEW 4

/* Toward the end batches shrink, but not to where the round trip is most of their time. */
#define SHORTEST_LAST_BATCH_US (2.0 * US_PER_MS)

/* A slower item is not made to wait behind another, since a worker may come free meanwhile. */
#define QUICK_ITEM_US (200.0 * US_PER_MS)

/* How many answers a worker's mean, and the group's, mostly consist of. */
#define PACE_MEMORY 16
#define WORK_MEMORY 8

static double within(double value, double least, double most) {
    return value < least ? least : value > most ? most : value;
}

static size_t whole_items(double count) {
    return (size_t)within(count + 0.5, 1, BATCH_MAX_ITEMS);
}

static void leave_group(group_pace *group, const pace *pace) {
    if (pace->answer_count > 0) {
        group->worker_count--;
        group->items_per_us =
            group->worker_count > 0 ? group->items_per_us - 1 / pace->mean_item_us : 0;
    }
}

void hy_pace_note(group_pace *group, pace *pace, double horsepower, size_t count, int64_t busy_us) {
    double item_us = (double)(busy_us > 0 ? busy_us : 1) / (double)count;
    leave_group(group, pace);

    /* The second answer replaces the first, which may include the worker's setting up. */
    int weight = pace->answer_count > 0 ? pace->answer_count : 1;
    pace->mean_item_us += (item_us - pace->mean_item_us) / weight;
    pace->answer_count += pace->answer_count < PACE_MEMORY;
    pace->last_item_us = item_us;
    pace->last_count = count;

    group->worker_count++;
    group->items_per_us += 1 / pace->mean_item_us;
    group->work_us +=
        (item_us * horsepower - group->work_us) / (group->work_us > 0 ? WORK_MEMORY : 1);
}

void hy_pace_forget(group_pace *group, pace *pace) {
    leave_group(group, pace);
    *pace = (struct pace){0};
}

bool hy_pace_is_quick(const pace *pace) {
    return pace->answer_count > 0 && pace->last_item_us < QUICK_ITEM_US;
}

size_t hy_pace_batch_items(const group_pace *group, const pace *pace, double horsepower) {
    if (pace->answer_count == 0) {
        return 1;
    }
    double measured = BATCH_US / pace->last_item_us;
    double rated = horsepower * BATCH_US / group->work_us;
    double fitting = within(rated, measured / MOST_SKEW, measured * MOST_SKEW);
    return whole_items(within(fitting, 1, (double)pace->last_count * BATCH_GROWTH));
}

double hy_pace_usual_item_us(const group_pace *group) {
    return group->items_per_us > 0 ? (double)group->worker_count / group->items_per_us
                                   : group->work_us;
}

double hy_pace_share(const group_pace *group, const pace *pace, size_t left_count) {
    bool is_known = pace->answer_count > 0 && group->items_per_us > 0;
    return (double)left_count / (is_known ? pace->mean_item_us * group->items_per_us : 1);
}

/* Half of its share, so that the rest can still go to whoever turns out to be free. */
size_t hy_pace_last_batch_items(const group_pace *group, const pace *pace, size_t left_count) {
    if (pace->answer_count == 0) {
        return 1;
    }
    return whole_items(within(hy_pace_share(group, pace, left_count) / 2,
                              SHORTEST_LAST_BATCH_US / pace->mean_item_us, BATCH_MAX_ITEMS));
}

bool hy_pace_would_lag(const group_pace *group, const pace *pace, size_t left_count) {
    return pace->answer_count > 1 && pace->mean_item_us > BATCH_US && group->items_per_us > 0 &&
           pace->mean_item_us >
               (double)left_count / group->items_per_us + hy_pace_usual_item_us(group);
}
