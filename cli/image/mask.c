/* sketchfit mask */
#include <sketchfit/image.h>

#include "image/commands.h"
#include "image/files.h"
#include "report.h"

typedef struct {
  number_list shape;
  double fraction, decay;
  int scheme;
  bool lines;
  const char *output;
} mask_settings;

static const char *parse_mask_scheme(const char *text, void *value) {
  return choose_word(text, "multilevel, uniform or half-half", value);
}

#define AT(member) offsetof(mask_settings, member)
static const option_entry mask_options[] = {
    {0, 0, "shape", "ROWSxCOLS", parse_sides, AT(shape), "of k-space"},
    {0, 0, "fraction", "F", parse_positive, AT(fraction), "to sample, on average (0.25)"},
    {0, 0, "scheme", "S", parse_mask_scheme, AT(scheme),
     "multilevel (default), uniform or half-half"},
    {0, 0, "decay", "D", parse_positive, AT(decay),
     "multilevel: each octave is D times sparser (4; with --lines, 3)"},
    {0, 0, "lines", NULL, parse_flag, AT(lines), "sample whole rows, as a Cartesian scanner does"},
    {0, 'o', "output", "MASK", parse_text, AT(output), "write it to .npy, .cfl or text"},
    {0}};

static bool make_mask(skf_context *ctx, const settings *s, array *ones, picture *mask,
                      failure *why) {
  const mask_settings *own = s->own;
  const int64_t *sides = own->shape.values;
  if (own->shape.count != 2 || !sides[0] || !sides[1])
    return REFUSE(why, "mask needs --shape with two positive lengths, as in 256x256");
  if (own->output) TRY(check_picture_output(own->output, why));
  TRY(array_create(ones, element_of(SKF_FLOAT32), 2, sides, why));
  TRY(array_create(&mask->values, (element){.kind = 'b', .bytes = 1}, 2, sides, why));
  skf_mask_options options = {.size = sizeof options,
                              .seed = s->seed,
                              .fraction = own->fraction,
                              .decay = own->decay,
                              .scheme = own->scheme,
                              .lines = own->lines};
  skf_matrix view = array_view(ones);
  int64_t count;
  TRY(accept_status(ctx, skf_mask(ctx, &options, &view, &count), why));
  for (int64_t i = 0; i < array_size(ones); i++)
    mask->values.data[i] = (char)(array_entry(ones, i) != 0);
  if (own->output) TRY(write_picture(own->output, mask, why));
  json_t *facts = json_pack("{sI sf ss}", "count", (json_int_t)count, "fraction",
                            (double)count / (double)array_size(ones), "scheme",
                            skf_mask_scheme_name(options.scheme));
  return print_and_release(facts, s->json, why);
}

static bool run_mask(skf_context *ctx, const settings *s, failure *why) {
  array ones = {0};
  picture mask = {0};
  bool succeeded = make_mask(ctx, s, &ones, &mask, why);
  array_free(&ones);
  array_free(&mask.values);
  return succeeded;
}

const command mask_command = {
    .id = COMMAND_READER,
    .name = "mask",
    .usage = "mask --shape ROWSxCOLS -o MASK [OPTIONS]",
    .summary = "Choose which frequencies of an image to sample",
    .details =
        "The mask is centred, and nonzero where sampled. Its centre always is; the other places\n"
        "toss coins, so the count varies a little with the seed.\n\n"
        "Examples:\n"
        "  sketchfit mask --shape 256x256 --fraction 0.25 -o mask.npy\n"
        "  sketchfit mask --shape 320x256 --fraction 0.3 --scheme half-half --lines -o mask.cfl\n",
    .options = mask_options,
    .own_size = sizeof(mask_settings),
    .run = run_mask};
