/* From a view to a frame's PNG and WebP. */
#include "samples/render/painter.h"

#include <png.h>
#include <stdlib.h>
#include <webp/encode.h>

#define FULL_TURN_DEGREES 360.0
#define BYTES_PER_PIXEL 3
#define WEBP_QUALITY 88

static bool encode_png(const uint8_t *pixels, int size, ProtobufCBinaryData *png) {
    png_image image = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)size,
        .height = (png_uint_32)size,
        .format = PNG_FORMAT_RGB,
    };
    png->len = PNG_IMAGE_PNG_SIZE_MAX(image);
    png->data = malloc(png->len);
    return png->data &&
           png_image_write_to_memory(&image, png->data, &png->len, false, pixels, 0, NULL);
}

static bool encode_webp(const uint8_t *pixels, int size, ProtobufCBinaryData *webp) {
    webp->len =
        WebPEncodeRGB(pixels, size, size, size * BYTES_PER_PIXEL, WEBP_QUALITY, &webp->data);
    return webp->len > 0;
}

static void clear_frame(Render__Frame *frame) {
    free(frame->png.data);
    WebPFree(frame->webp.data);
    render__frame__init(frame);
}

const Render__Frame *painter_paint(painter *painter, const Render__View *view,
                                   hydra_status *status) {
    if (!painter->scene) {
        painter->scene = scene_create(painter->volume_file, view->detail, status);
    }
    double degrees = FULL_TURN_DEGREES * view->frame / view->frame_count;
    uint8_t *pixels =
        painter->scene ? scene_draw(painter->scene, degrees, view->size, status) : NULL;
    if (!pixels) {
        return NULL;
    }
    Render__Frame *frame = &painter->frame;
    clear_frame(frame);
    frame->number = view->frame;
    bool ok = (encode_png(pixels, view->size, &frame->png) &&
               encode_webp(pixels, view->size, &frame->webp)) ||
              hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory for a frame");
    free(pixels);
    return ok ? frame : NULL;
}

void painter_free(painter *painter) {
    clear_frame(&painter->frame);
    scene_destroy(painter->scene);
}
