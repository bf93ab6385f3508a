#include "image/panels.h"

#include <float.h>
#include <math.h>
#include <spng.h>

#include "image/files.h"
#include "io/output.h"

enum { PANELS = 3, GAP = 8, SMALLEST_SIDE = 256, WHITE = 255, GREY = 128 };

typedef struct {
  buffer pixels;
  int64_t width, height;
  failure *why;
} canvas;

bool check_panels_output(const char *path, failure *why) {
  if (!span_ends(span_of(path), ".png"))
    return REFUSE(why, "%s: end the plot's name in .png", path);
  return check_writable(path, why);
}

static void encode(FILE *file, const void *content) {
  const canvas *c = content;
  struct spng_ihdr form = {.width = (uint32_t)c->width,
                           .height = (uint32_t)c->height,
                           .bit_depth = 8,
                           .color_type = SPNG_COLOR_TYPE_GRAYSCALE};
  spng_ctx *png = spng_ctx_new(SPNG_CTX_ENCODER);
  int error = png ? spng_set_png_file(png, file) : SPNG_EMEM;
  if (!error) error = spng_set_ihdr(png, &form);
  if (!error)
    error =
        spng_encode_image(png, c->pixels.data, c->pixels.size, SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE);
  spng_ctx_free(png);
  if (error && !ferror(file))
    set_failure(c->why, 1, "cannot make the PNG: %s", spng_strerror(error));
}

static bool is_sampled(const array *sampled, int64_t pixel, int64_t pixels) {
  for (int64_t i = pixel; i < array_size(sampled); i += pixels)
    if (array_entry(sampled, i) != 0) return true;
  return false;
}

bool write_panels(const char *path, const array *sampled, const array *zero_filled,
                  const array *image, failure *why) {
  const int64_t rows = image->shape[0], cols = image->shape[1];
  const int64_t zoom = (SMALLEST_SIDE - 1) / (rows > cols ? rows : cols) + 1;
  canvas c = {.width = PANELS * (zoom * cols + GAP) - GAP, .height = zoom * rows, .why = why};
  TRY(buffer_zeros(&c.pixels, (double)c.width * (double)c.height, why));
  memset(c.pixels.data, GREY, c.pixels.size);
  const double peak = fmax(largest_magnitude(image), DBL_MIN);
  for (int64_t y = 0; y < c.height; y++)
    for (int64_t col = 0; col < cols; col++) {
      int64_t pixel = y / zoom * cols + col;
      const double levels[PANELS] = {is_sampled(sampled, pixel, rows * cols),
                                     cabs(array_entry(zero_filled, pixel)) / peak,
                                     cabs(array_entry(image, pixel)) / peak};
      for (int panel = 0; panel < PANELS; panel++)
        memset(c.pixels.data + y * c.width + panel * (zoom * cols + GAP) + col * zoom,
               (int)lround(WHITE * fmin(levels[panel], 1)), zoom);
    }
  bool succeeded = write_file(path, encode, &c, why);
  buffer_free(&c.pixels);
  return succeeded;
}
