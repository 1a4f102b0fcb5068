/*
 * HOG and a linear SVM for one level of the pyramid, in OpenCL C 1.2. The four kernels run in this
 * order, each on rows of `columns` work-items and a few spare ones. The constants are hog.h's,
 * which the host passes as -D options.
 */

#define BLOCK_FEATURES (4 * BINS)
#define ROW_FEATURES (WINDOW_COLUMNS * BLOCK_FEATURES)

float pixel_at(global const uchar *pixels, int x, int y) {
    return pixels[min(y, FRAME_HEIGHT - 1) * FRAME_WIDTH + min(x, FRAME_WIDTH - 1)];
}

/* A work-item for each pixel of the level. */
kernel void shrink(global const uchar *pixels, global float *image, int columns, float scale) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= columns) {
        return;
    }
    float2 source = (convert_float2(at) + 0.5f) * scale - 0.5f;
    int2 corner = convert_int2(source);
    float2 part = source - convert_float2(corner);
    float upper =
        mix(pixel_at(pixels, corner.x, corner.y), pixel_at(pixels, corner.x + 1, corner.y), part.x);
    float lower = mix(pixel_at(pixels, corner.x, corner.y + 1),
                      pixel_at(pixels, corner.x + 1, corner.y + 1), part.x);
    image[at.y * columns + at.x] = mix(upper, lower, part.y);
}

/* A work-item for each cell, so that no two add to one histogram. */
kernel void count_votes(global const float *image, global float *cells, int columns) {
    int column = get_global_id(0);
    int row = get_global_id(1);
    if (column >= columns) {
        return;
    }
    int width = columns * CELL;
    int height = get_global_size(1) * CELL;
    float votes[BINS] = {0};
    for (int y = row * CELL; y < (row + 1) * CELL; y++) {
        global const float *above = image + max(y - 1, 0) * width;
        global const float *line = image + y * width;
        global const float *below = image + min(y + 1, height - 1) * width;
        for (int x = column * CELL; x < (column + 1) * CELL; x++) {
            float across = line[min(x + 1, width - 1)] - line[max(x - 1, 0)];
            float down = below[x] - above[x];
            float strength = sqrt(across * across + down * down);
            float position = (atan2(down, across) * M_1_PI_F + 2) * BINS;
            int bin = (int)position;
            votes[bin % BINS] += strength * (bin + 1 - position);
            votes[(bin + 1) % BINS] += strength * (position - bin);
        }
    }
    for (int bin = 0; bin < BINS; bin++) {
        cells[(row * columns + column) * BINS + bin] = votes[bin];
    }
}

/* A work-item for each block, which is stored at the place of its first cell. */
kernel void normalise(global const float *cells, global float *blocks, int columns) {
    int column = get_global_id(0);
    if (column >= columns) {
        return;
    }
    int cell_columns = columns + 1;
    int corner = get_global_id(1) * cell_columns + column;
    float block[BLOCK_FEATURES];
    float energy = NOISE_FLOOR;
    for (int i = 0; i < BLOCK_FEATURES; i++) {
        int row = i / (2 * BINS);
        block[i] = cells[(corner + row * cell_columns) * BINS + i % (2 * BINS)];
        energy += block[i] * block[i];
    }
    float factor = rsqrt(energy);
    for (int i = 0; i < BLOCK_FEATURES; i++) {
        blocks[corner * BLOCK_FEATURES + i] = fmin(block[i] * factor, CLIP);
    }
}

/* A work-item for each window. One row of its blocks lies together in memory. */
kernel void score(global const float *blocks, global float *scores, int columns,
                  global const float *model) {
    int column = get_global_id(0);
    if (column >= columns) {
        return;
    }
    int cell_columns = columns + WINDOW_COLUMNS;
    int corner = get_global_id(1) * cell_columns + column;
    float4 sums = 0;
    for (int row = 0; row < WINDOW_ROWS; row++) {
        global const float *features = blocks + (corner + row * cell_columns) * BLOCK_FEATURES;
        for (int i = 0; i < ROW_FEATURES / 4; i++) {
            sums += vload4(i, features) * vload4(i, model + row * ROW_FEATURES);
        }
    }
    float bias = model[WINDOW_ROWS * ROW_FEATURES];
    scores[get_global_id(1) * columns + column] = dot(sums, (float4)1) + bias;
}
