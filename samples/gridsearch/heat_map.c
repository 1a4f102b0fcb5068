/* The grid's scores as a picture. */
#include <math.h>

#include "samples/gridsearch/grid.h"

/* In pixels. */
#define CELL_WIDTH 52
#define CELL_HEIGHT 34
#define LEFT 70
#define TOP 72
#define LINE 20
#define KEY_GAP 24
#define KEY_WIDTH 16
#define RIGHT 110
#define BOTTOM 60
#define LEAST_WIDTH 620

#define CHANNELS 3
/* Beyond this share of the range, a cell is dark enough for white text. */
#define DARK_SHARE 0.82

/* From the worst score to the best. Most of the change is near the best, where the choice is. */
static const struct shade {
    double share;
    int channels[CHANNELS];
} shades[] = {
    {0, {250, 249, 235}},  {0.5, {190, 226, 190}}, {0.7, {90, 175, 185}},
    {0.9, {30, 115, 175}}, {1, {15, 40, 105}},
};
#define SHADE_COUNT (sizeof shades / sizeof *shades)

typedef struct picture {
    FILE *stream;
    const grid *grid;
    double worst;
    double best;
    int right; /* edges of the cells */
    int bottom;
} picture;

static void write_colour(FILE *stream, double share) {
    const struct shade *above = shades + 1;
    while (above < shades + SHADE_COUNT - 1 && share > above->share) {
        above++;
    }
    const struct shade *below = above - 1;
    double mix = (share - below->share) / (above->share - below->share);
    fputc('#', stream);
    for (int i = 0; i < CHANNELS; i++) {
        fprintf(stream, "%02lx", lround(below->channels[i] * (1 - mix) + above->channels[i] * mix));
    }
}

static int left_of(cell cell) {
    return LEFT + cell.cost * CELL_WIDTH;
}

static int top_of(const picture *picture, cell cell) {
    return picture->bottom - (cell.gamma + 1) * CELL_HEIGHT;
}

static void start_text(const picture *picture, int x, int y, const char *style) {
    fprintf(picture->stream, "<text x='%d' y='%d' dy='0.35em' %s>", x, y, style);
}

static void start_box(const picture *picture, int x, int y, int width, int height) {
    fprintf(picture->stream, "<rect x='%d' y='%d' width='%d' height='%d' ", x, y, width, height);
}

static void draw_cell(const picture *picture, cell cell) {
    double score = grid_score(picture->grid, cell);
    double range = picture->best - picture->worst;
    double share = range > 0 ? fmax(score - picture->worst, 0) / range : 1;
    int x = left_of(cell);
    int y = top_of(picture, cell);
    start_box(picture, x, y, CELL_WIDTH, CELL_HEIGHT);
    fputs("stroke='white' fill='", picture->stream);
    write_colour(picture->stream, share);
    fputs("'/>", picture->stream);
    start_text(picture, x + CELL_WIDTH / 2, y + CELL_HEIGHT / 2,
               share > DARK_SHARE ? "fill='white'" : "");
    fprintf(picture->stream, score > -100 ? "%.1f</text>\n" : "%.2g</text>\n", score);
}

static void draw_axes(const picture *picture) {
    const grid *grid = picture->grid;
    for (cell each = {0}; each.cost < grid->costs.count; each.cost++) {
        start_text(picture, left_of(each) + CELL_WIDTH / 2, picture->bottom + LINE * 3 / 4, "");
        fprintf(picture->stream, "%g</text>\n", axis_exponent(grid->costs, each.cost));
    }
    for (cell each = {0}; each.gamma < grid->gammas.count; each.gamma++) {
        start_text(picture, LEFT - LINE / 2, top_of(picture, each) + CELL_HEIGHT / 2,
                   "text-anchor='end'");
        fprintf(picture->stream, "%g</text>\n", axis_exponent(grid->gammas, each.gamma));
    }
    start_text(picture, (LEFT + picture->right) / 2, picture->bottom + 2 * LINE, "");
    fputs("log₂ C</text>\n", picture->stream);
    start_text(picture, -(TOP + picture->bottom) / 2, LINE, "transform='rotate(-90)'");
    fputs("log₂ gamma</text>\n", picture->stream);
}

static void draw_key(const picture *picture) {
    FILE *stream = picture->stream;
    fputs("<linearGradient id='key' x2='0' y1='1' y2='0'>", stream);
    for (size_t i = 0; i < SHADE_COUNT; i++) {
        fprintf(stream, "<stop offset='%g' stop-color='", shades[i].share);
        write_colour(stream, shades[i].share);
        fputs("'/>", stream);
    }
    fputs("</linearGradient>\n", stream);
    int x = picture->right + KEY_GAP;
    start_box(picture, x, TOP, KEY_WIDTH, picture->bottom - TOP);
    fputs("fill='url(#key)'/>\n", stream);
    start_text(picture, x + KEY_WIDTH + LINE / 4, TOP + LINE / 4, "text-anchor='start'");
    fprintf(stream, "%.1f%%</text>\n", picture->best);
    start_text(picture, x + KEY_WIDTH + LINE / 4, picture->bottom - LINE / 4,
               "text-anchor='start'");
    fprintf(stream, "%.1f%%</text>\n", picture->worst);
}

static void draw_best(const picture *picture, cell best, const char *subtitle) {
    const grid *grid = picture->grid;
    start_box(picture, left_of(best), top_of(picture, best), CELL_WIDTH, CELL_HEIGHT);
    fputs("fill='none' stroke='darkorange' stroke-width='3'/>\n", picture->stream);
    start_text(picture, LEFT, LINE * 5 / 4, "text-anchor='start' font-size='17'");
    fprintf(picture->stream, "Best %s: %.2f%% at C = %g, gamma = %g</text>\n",
            grid_score_name(grid), picture->best, exp2(axis_exponent(grid->costs, best.cost)),
            exp2(axis_exponent(grid->gammas, best.gamma)));
    start_text(picture, LEFT, LINE * 5 / 2, "text-anchor='start' fill='dimgray'");
    fprintf(picture->stream, "%s</text>\n", subtitle);
}

/* A regression's score has no floor, and one wild cell must not take the whole range of colour. */
static double find_worst(const grid *grid, double best) {
    double worst = best;
    for (cell each = {0}; each.cost < grid->costs.count; each.cost++) {
        for (each.gamma = 0; each.gamma < grid->gammas.count; each.gamma++) {
            worst = fmin(worst, grid_score(grid, each));
        }
    }
    return best > 0 ? fmax(worst, 0) : worst;
}

void grid_draw(const grid *grid, const char *subtitle, FILE *stream) {
    cell best = grid_best(grid);
    picture picture = {
        .stream = stream,
        .grid = grid,
        .best = grid_score(grid, best),
        .worst = find_worst(grid, grid_score(grid, best)),
        .right = LEFT + grid->costs.count * CELL_WIDTH,
        .bottom = TOP + grid->gammas.count * CELL_HEIGHT,
    };
    fprintf(stream,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%g' height='%d' font-size='13' "
            "font-family='sans-serif' text-anchor='middle'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            fmax(picture.right + RIGHT, LEAST_WIDTH), picture.bottom + BOTTOM);
    for (cell each = {0}; each.cost < grid->costs.count; each.cost++) {
        for (each.gamma = 0; each.gamma < grid->gammas.count; each.gamma++) {
            draw_cell(&picture, each);
        }
    }
    draw_axes(&picture);
    draw_key(&picture);
    draw_best(&picture, best, subtitle);
    fputs("</svg>\n", stream);
}
