/* sketchfit image */
#include <inttypes.h>
#include <sketchfit/image.h>

#include "image/commands.h"
#include "image/files.h"
#include "image/panels.h"
#include "io/output.h"
#include "report.h"
#include "solve/problem.h"

typedef struct {
  const char *mask, *coils, *output, *plot;
  double penalty, tolerance;
  int64_t iterations, levels;
  int wavelet;
  bool allow_zeros, allow_missing_centre;
} image_settings;

/* In the order of their taps: none, 2 and 4. */
static const char *const wavelet_names[] = {"auto", "haar", "daubechies"};

static const char *parse_wavelet(const char *text, void *value) {
  return choose_word(text, "auto, haar or daubechies", value);
}

#define AT(member) offsetof(image_settings, member)
static const option_entry image_options[] = {
    {0, 0, "mask", "MASK", parse_text, AT(mask),
     "nonzero where sampled (default: where k-space is not zero)"},
    {0, 0, "coils", "MAPS", parse_text, AT(coils), "sensitivities, in the shape of k-space"},
    {0, 'o', "output", "IMAGE", parse_text, AT(output), "write the complex image to .npy or .cfl"},
    {0, 0, "plot", "FILE", parse_text, AT(plot),
     "draw the mask, the zero-filled image and the result to a .png"},
    {0, 0, "penalty", "P", parse_positive, AT(penalty),
     "threshold, as a fraction of the peak (default: from the noise)"},
    {0, 0, "wavelet", "W", parse_wavelet, AT(wavelet), "auto (default), haar or daubechies"},
    {0, 0, "levels", "L", parse_degree, AT(levels), "of the wavelets, from 1 to 6 (3)"},
    {0, 0, "tolerance", "T", parse_positive, AT(tolerance),
     "stop at this relative change in one iteration (2e-4)"},
    {0, 0, "max-iterations", "N", parse_size, AT(iterations), "give up after this many (2000)"},
    {0, 0, "allow-zeros", NULL, parse_flag, AT(allow_zeros),
     "accept k-space that is zero at over a tenth of the mask"},
    {0, 0, "allow-missing-centre", NULL, parse_flag, AT(allow_missing_centre),
     "accept a mask that lacks the lowest frequencies"},
    {0}};

enum { KSPACE, MASK, MAPS, IMAGE, ZERO_FILLED, PICTURES };

static const int64_t *sides_of(const array *a) { return a->shape + a->dimensions - 2; }

/* Reads a file whose images must have the sides of k-space's. */
static bool read_beside(const char *path, const settings *s, picture *all, int which,
                        failure *why) {
  if (!path) return true;
  TRY(read_picture(path, &s->table, &all[which], why));
  const array *kspace = &all[KSPACE].values, *a = &all[which].values;
  const int64_t *sides = sides_of(kspace);
  int64_t size = which == MASK ? sides[0] * sides[1] : array_size(kspace);
  if (memcmp(sides_of(a), sides, 2 * sizeof *sides) == 0 && array_size(a) == size)
    return check_finite(a, why);
  if (which == MASK && memcmp(sides_of(a), sides, 2 * sizeof *sides) == 0)
    return REFUSE(why, "the mask %s is %s, but must be (rows, cols): all coils share one", a->name,
                  shape_text(a).text);
  return REFUSE(why, "the %s %s is %s, which does not match the k-space %s, %s%s",
                which == MASK ? "mask" : "coils' file", a->name, shape_text(a).text, kspace->name,
                shape_text(kspace).text, kspace->dimensions == 3 ? "; coils come first" : "");
}

static bool load(const settings *s, picture *all, failure *why) {
  const image_settings *own = s->own;
  const array *kspace = &all[KSPACE].values;
  if (!own->output && !own->plot) return REFUSE(why, "image needs -o IMAGE, or --plot FILE");
  if (own->output) TRY(check_picture_output(own->output, why));
  const char *inputs[] = {s->operands[0], own->mask, own->coils};
  for (int i = 0; own->output && i <= MAPS; i++)
    if (inputs[i]) TRY(check_not_input(own->output, inputs[i], why));
  if (own->plot) TRY(check_panels_output(own->plot, why));
  TRY(read_picture(s->operands[0], &s->table, &all[KSPACE], why));
  TRY(read_beside(own->mask, s, all, MASK, why) && read_beside(own->coils, s, all, MAPS, why));
  if (kspace->dimensions == 3 && kspace->shape[0] > 1 && !own->coils)
    return REFUSE(why, "%s has %" PRId64 " coils, so give their sensitivities with --coils",
                  kspace->name, kspace->shape[0]);
  element type =
      element_of(fits_single_precision(kspace->element) ? SKF_COMPLEX64 : SKF_COMPLEX128);
  all[IMAGE].flat_axis = all[KSPACE].flat_axis;
  return array_create(&all[IMAGE].values, type, 2, sides_of(kspace), why) &&
         array_create(&all[ZERO_FILLED].values, type, 2, sides_of(kspace), why);
}

static bool print_report(const settings *s, skf_status status, const skf_image_report *report,
                         skf_matrix kspace, skf_matrix image, failure *why) {
  json_t *facts = json_pack(
      "{ss sI sI sI sI sI ss so so so so so}", "status", skf_status_name(status), "iterations",
      (json_int_t)report->iterations, "rows", (json_int_t)image.rows, "cols",
      (json_int_t)image.cols, "coils", (json_int_t)(kspace.rows / image.rows), "samples",
      (json_int_t)report->samples, "wavelet", wavelet_names[report->taps / 2], "penalty",
      json_number(report->penalty), "change", json_number(report->change), "residual_norm",
      json_number(report->residual_norm), "device",
      json_device(report->device, report->device_index), "seconds", json_number(report->seconds));
  return print_and_release(facts, s->json, why);
}

static bool reconstruct(skf_context *ctx, const settings *s, picture *all, failure *why) {
  const image_settings *own = s->own;
  TRY(load(s, all, why));
  skf_matrix views[PICTURES];
  for (int i = 0; i < PICTURES; i++)
    if (all[i].values.data) views[i] = picture_view(&all[i]);
  skf_image_options options = {.size = sizeof options,
                               .mask = own->mask ? &views[MASK] : NULL,
                               .maps = own->coils ? &views[MAPS] : NULL,
                               .zero_filled = own->plot ? &views[ZERO_FILLED] : NULL,
                               .penalty = own->penalty,
                               .tolerance = own->tolerance,
                               .max_iterations = own->iterations,
                               .taps = 2 * own->wavelet,
                               .levels = (int32_t)own->levels,
                               .allow_zeros = own->allow_zeros,
                               .allow_missing_centre = own->allow_missing_centre};
  skf_image_report report = {.size = sizeof report};
  skf_status status = skf_image(ctx, &views[KSPACE], &options, &views[IMAGE], &report);
  /* Outside a mask NaN is no fault, and only the library's message knows that. */
  if (status == SKF_NON_FINITE && !own->mask) TRY(check_finite(&all[KSPACE].values, why));
  if (status != SKF_NOT_CONVERGED) TRY(accept_status(ctx, status, why));
  if (own->output && status == SKF_OK) TRY(write_picture(own->output, &all[IMAGE], why));
  if (own->plot)
    TRY(write_panels(own->plot, &all[own->mask ? MASK : KSPACE].values, &all[ZERO_FILLED].values,
                     &all[IMAGE].values, why));
  TRY(print_report(s, status, &report, views[KSPACE], views[IMAGE], why));
  return status == SKF_OK ||
         FAIL(why, "%s%s", skf_message(ctx), own->output ? "; the image was not written" : "");
}

static bool run_image(skf_context *ctx, const settings *s, failure *why) {
  picture all[PICTURES] = {0};
  bool succeeded = reconstruct(ctx, s, all, why);
  for (int i = 0; i < PICTURES; i++) array_free(&all[i].values);
  return succeeded;
}

const command image_command = {
    .id = COMMAND_READER,
    .name = "image",
    .usage = "image KSPACE --mask MASK [--coils MAPS] -o IMAGE [OPTIONS]",
    .summary = "Reconstruct an image from undersampled k-space, with one coil or several",
    .details =
        "k-space and masks are centred and unitary, and coils come first: (coils, rows, cols).\n"
        "Files are arrays as for solve, or BART's .cfl and .hdr.\n\n"
        "Examples:\n"
        "  sketchfit image kspace.npy --mask mask.npy -o image.npy --plot image.png\n"
        "  sketchfit image kspace.cfl --coils maps.cfl -o image.cfl\n",
    .operand_count = 1,
    .options = image_options,
    .own_size = sizeof(image_settings),
    .run = run_image};
