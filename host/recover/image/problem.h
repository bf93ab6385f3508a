/* An image problem, brought to a scale near 1 in the engine's memory.
 *
 * The unknown is the image times the coils' joint sensitivity, and the maps are divided by that.
 * So the operator's norm is at most 1, and dim regions converge as fast as bright ones. */
#ifndef SKF_RECOVER_IMAGE_PROBLEM_H
#define SKF_RECOVER_IMAGE_PROBLEM_H

#include <sketchfit/image.h>

#include "operator/transforms.h"

/* The caller's views. Those that are absent have NULL data. */
enum { SKF_KSPACE, SKF_MASK, SKF_MAPS, SKF_IMAGE, SKF_ZERO_FILLED, SKF_IMAGE_VIEWS };

/* Blocks have a row for each pixel or frequency, and diagonals are real. */
typedef struct {
  skf_engine *engine;
  skf_map fourier; /* centred and unitary */
  int64_t rows, cols;
  skf_matrix samples;   /* a column for each coil, and zero where not sampled */
  skf_matrix maps;      /* likewise; NULL data for one coil with no map */
  const void *mask;     /* centred, as the samples are */
  const void *filter;   /* the mask for the plain transform, over the number of pixels */
  const void *to_image; /* from the unknown to the image, but for the scales; NULL with no maps */
  double sample_scale, map_scale; /* that the caller's were divided by */
  int64_t count;                  /* of samples */
  double outer_level;             /* root mean square of the outermost ones */
  bool centre_missed;             /* the mask lacks low frequencies that the image needs */
} skf_image_problem;

/* Fills all but the first four fields, and checks what the views hold. */
skf_status skf_load_image_problem(const skf_matrix views[SKF_IMAGE_VIEWS], bool allow_zeros,
                                  skf_image_problem *p);

#endif
