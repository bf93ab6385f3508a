/* A row of two panels for each output, or one row for all of them if there are many. */
#include <math.h>

#include "io/output.h"
#include "plot/cloud.h"
#include "surrogate/show.h"

enum { MOST_ROWS = 4, MOST_BARS = 16 };

typedef struct {
  const skf_surrogate_summary *summary;
  int rows;
  cloud clouds[MOST_ROWS];
} drawing;

/* The inputs that matter most, largest first. */
static void draw_indices(figure *f, const skf_space *space, const char *name,
                         const skf_output_summary *of) {
  const char *labels[MOST_BARS];
  double first[MOST_BARS], total[MOST_BARS];
  bool shown[SKF_MOST_BASIS_INPUTS] = {0};
  int64_t count = space->input_count < MOST_BARS ? space->input_count : MOST_BARS;
  for (int64_t bar = 0; bar < count; bar++) {
    int64_t best = 0;
    while (shown[best]) best++;
    for (int64_t j = best; j < space->input_count; j++)
      if (!shown[j] && of->sobol_total[j] > of->sobol_total[best]) best = j;
    shown[best] = true;
    labels[bar] = space->inputs[best].name;
    first[bar] = of->sobol_first[best];
    total[bar] = of->sobol_total[best];
  }
  char title[160];
  const char *what = count < space->input_count ? "Largest Sobol indices" : "Sobol indices";
  snprintf(title, sizeof title, "%s of %s", isnan(of->sobol_total[0]) ? "No Sobol indices" : what,
           excerpt_of(span_of(name)).text);
  figure_bars(f, title, labels, count, (bar_series[]){{"first order", first}, {"total", total}}, 2);
}

static void draw_agreement(figure *f, const char *name, const skf_output_summary *of,
                           const cloud *points) {
  range both = points->x;
  range_include(&both, points->y.low);
  range_include(&both, points->y.high);
  char text[160], label[80] = "observed (some samples cannot be left out)";
  if (isfinite(of->loo_error))
    snprintf(label, sizeof label, "observed (leave-one-out error %.3g)", of->loo_error);
  snprintf(text, sizeof text, "Predicted against observed %s", excerpt_of(span_of(name)).text);
  panel p =
      figure_panel(f, text, (axis){label, both}, (axis){"predicted without that sample", both});
  panel_guide(&p, 0, 1);
  panel_cloud(&p, points);
}

static void draw(FILE *file, const void *content) {
  const drawing *d = content;
  const skf_surrogate_summary *summary = d->summary;
  bool together = summary->output_count > MOST_ROWS;
  figure f = figure_begin(file, "Surrogate", 2, d->rows);
  for (int row = 0; row < d->rows; row++) {
    const skf_output_summary *of = together ? &summary->whole : &summary->outputs[row];
    draw_indices(&f, &summary->space, together ? "all outputs" : of->name, of);
    draw_agreement(&f, together ? "outputs" : of->name, of, &d->clouds[row]);
  }
  figure_end(&f);
}

bool plot_surrogate(const char *path, const skf_surrogate_summary *summary, skf_matrix observed,
                    skf_matrix left_out, failure *why) {
  drawing d = {.summary = summary, .rows = observed.cols > MOST_ROWS ? 1 : (int)observed.cols};
  bool succeeded = true;
  for (int row = 0; succeeded && row < d.rows; row++) succeeded = cloud_open(&d.clouds[row], why);
  for (int64_t run = 0; succeeded && run < observed.rows; run++)
    for (int64_t output = 0; output < observed.cols; output++)
      cloud_add(&d.clouds[output % d.rows], ((double *)observed.data)[run * observed.ld + output],
                ((double *)left_out.data)[run * left_out.ld + output]);
  succeeded = succeeded && write_file(path, draw, &d, why);
  for (int row = 0; row < d.rows; row++) cloud_free(&d.clouds[row]);
  return succeeded;
}
