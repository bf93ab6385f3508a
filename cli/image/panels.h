/* A reconstruction as a PNG file. */
#ifndef CLI_IMAGE_PANELS_H
#define CLI_IMAGE_PANELS_H

#include "io/array.h"

bool check_panels_output(const char *path, failure *why);

/* Side by side: where `sampled` is nonzero in any coil, and the magnitudes of the two images, on
 * the scale of the second. All are in C order. */
bool write_panels(const char *path, const array *sampled, const array *zero_filled,
                  const array *image, failure *why);

#endif
