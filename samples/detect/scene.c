/* Drawing scenes. Lengths within a figure are fractions of its height. */
#include "samples/detect/scene.h"

#include <math.h>
#include <stdbool.h>

#define HORIZON 120
#define BUILDINGS 7
#define TREES 4
#define POSTS 5
#define NOISE 7.0F
#define WHITE 255.0F

#define SHORTEST_FIGURE 85.0F
#define TALLEST_FIGURE 160.0F
#define WINDOW_PER_FIGURE 1.15F /* a margin, so that the window holds the whole outline */
#define RADIANS_PER_FRAME 0.45F

typedef struct point {
    float x;
    float y;
} point;

/* SplitMix64. */
float random_between(uint64_t *state, float least, float most) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return least + (most - least) * ldexpf((float)((bits ^ bits >> 31) >> 40), -24);
}

/* ---- Shapes ---- */

static int clamp(float value, int most) {
    return (int)fminf(fmaxf(value, 0), (float)most);
}

static void fill(scene *scene, point corner, float width, float height, float shade) {
    for (int y = clamp(corner.y, FRAME_HEIGHT); y < clamp(corner.y + height, FRAME_HEIGHT); y++) {
        for (int x = clamp(corner.x, FRAME_WIDTH); x < clamp(corner.x + width, FRAME_WIDTH); x++) {
            scene->pixels[y * FRAME_WIDTH + x] = (uint8_t)shade;
        }
    }
}

static float distance_to_line(point at, point from, point to) {
    point along = {to.x - from.x, to.y - from.y};
    float length_squared = along.x * along.x + along.y * along.y;
    float projection = (at.x - from.x) * along.x + (at.y - from.y) * along.y;
    float part = length_squared > 0 ? fminf(fmaxf(projection / length_squared, 0), 1) : 0;
    return hypotf(at.x - from.x - part * along.x, at.y - from.y - part * along.y);
}

/* A line with round ends and a soft edge. */
static void stroke(scene *scene, point from, point to, float radius, float shade) {
    float reach = radius + 1;
    int right = clamp(fmaxf(from.x, to.x) + reach, FRAME_WIDTH);
    int bottom = clamp(fmaxf(from.y, to.y) + reach, FRAME_HEIGHT);
    for (int y = clamp(fminf(from.y, to.y) - reach, FRAME_HEIGHT); y < bottom; y++) {
        for (int x = clamp(fminf(from.x, to.x) - reach, FRAME_WIDTH); x < right; x++) {
            float distance = distance_to_line((point){(float)x, (float)y}, from, to);
            float cover = fminf(fmaxf(radius + 0.5F - distance, 0), 1);
            uint8_t *pixel = &scene->pixels[y * FRAME_WIDTH + x];
            *pixel = (uint8_t)(cover * shade + (1 - cover) * (float)*pixel);
        }
    }
}

/* ---- The street ---- */

static void draw_building(scene *scene, uint64_t *random) {
    float width = random_between(random, 50, 110);
    float height = random_between(random, 45, HORIZON);
    point corner = {random_between(random, -width / 2, FRAME_WIDTH), HORIZON - height};
    float shade = random_between(random, 115, 185);
    fill(scene, corner, width, height, shade);
    float spacing = random_between(random, 14, 24);
    for (int row = 1; (float)row < height / spacing - 0.5F; row++) {
        for (int column = 1; (float)column < width / spacing; column++) {
            point window = {corner.x + ((float)column - 0.5F) * spacing,
                            corner.y + ((float)row - 0.5F) * spacing};
            fill(scene, window, spacing / 2, spacing / 2, shade - 35);
        }
    }
}

/* A trunk under a crown, or a post under a lamp: upright things that are not people. */
static void draw_upright(scene *scene, uint64_t *random, float thickness, float crown) {
    point foot = {.x = random_between(random, 0, FRAME_WIDTH)};
    foot.y = random_between(random, HORIZON + 10, HORIZON + 70);
    point top = {foot.x, foot.y - random_between(random, 60, 120)};
    stroke(scene, foot, top, thickness, random_between(random, 60, 100));
    float radius = crown * random_between(random, 0.7F, 1.3F);
    stroke(scene, top, top, radius, random_between(random, 85, 125));
}

static void draw_street(scene *scene, uint64_t *random) {
    fill(scene, (point){0, 0}, FRAME_WIDTH, HORIZON, random_between(random, 195, 230));
    fill(scene, (point){0, HORIZON}, FRAME_WIDTH, FRAME_HEIGHT, random_between(random, 130, 165));
    for (int i = 0; i < BUILDINGS; i++) {
        draw_building(scene, random);
    }
    for (int i = 0; i < TREES; i++) {
        draw_upright(scene, random, 4, 24);
    }
    for (int i = 0; i < POSTS; i++) {
        draw_upright(scene, random, 2, 5);
    }
}

/* ---- Figures ---- */

static void draw_limbs(scene *scene, point joint, float length, float swing, float radius,
                       float shade) {
    for (int side = -1; side <= 1; side += 2) {
        float angle = (float)side * swing;
        point end = {joint.x + length * sinf(angle), joint.y + length * cosf(angle)};
        stroke(scene, joint, end, radius, shade);
    }
}

static float choose_clothes(uint64_t *random) {
    bool is_light = random_between(random, 0, 1) < 0.3F;
    return is_light ? random_between(random, 215, 245) : random_between(random, 15, 75);
}

/* Each walks to and fro, so that it stays in view. Those further off are smaller. */
static box draw_figure(scene *scene, uint64_t *random, int rank, int moment) {
    float nearness = ((float)rank + random_between(random, 0, 1)) / SCENE_FIGURES;
    float height = SHORTEST_FIGURE + nearness * (TALLEST_FIGURE - SHORTEST_FIGURE);
    float top = HORIZON - 45 + nearness * 20;
    box window = {.width = height * WINDOW_PER_FIGURE / 2, .height = height * WINDOW_PER_FIGURE};
    float room = FRAME_WIDTH - window.width;
    float walked = random_between(random, 0, 2 * room);
    walked += (float)moment * random_between(random, 2, 5);
    window.left = fabsf(fmodf(walked, 2 * room) - room);
    window.top = top - (window.height - height) / 2;

    float x = window.left + window.width / 2;
    float stride = fabsf(sinf(random_between(random, 0, 3) + (float)moment * RADIANS_PER_FRAME));
    point head = {x, top + 0.07F * height};
    point shoulders = {x, top + 0.22F * height};
    point hips = {x, top + 0.5F * height};
    float shirt = choose_clothes(random);
    draw_limbs(scene, hips, 0.47F * height, 0.08F + 0.24F * stride, 0.042F * height,
               choose_clothes(random));
    draw_limbs(scene, shoulders, 0.33F * height, 0.3F + 0.2F * stride, 0.028F * height, shirt);
    stroke(scene, shoulders, hips, random_between(random, 0.07F, 0.095F) * height, shirt);
    stroke(scene, head, head, 0.068F * height, choose_clothes(random));
    return window;
}

void scene_draw(scene *scene, uint64_t seed, int moment) {
    uint64_t random = seed;
    draw_street(scene, &random);
    for (int i = 0; i < SCENE_FIGURES; i++) {
        scene->figures[i] = draw_figure(scene, &random, i, moment);
    }
    random ^= (uint64_t)moment << 32;
    for (int i = 0; i < FRAME_PIXELS; i++) {
        float noisy = (float)scene->pixels[i] + random_between(&random, -NOISE, NOISE);
        scene->pixels[i] = (uint8_t)fminf(fmaxf(noisy, 0), WHITE);
    }
}
