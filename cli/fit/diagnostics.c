#include "fit/diagnostics.h"

#include <inttypes.h>
#include <math.h>

#include "io/output.h"
#include "plot/cloud.h"
#include "plot/quantiles.h"
#include "report.h"

typedef struct {
  cloud residuals, leverage;
  quantiles normal;
} target_plots;

typedef struct {
  const skf_regression_summary *summary;
  target_plots targets[MOST_PLOTTED_TARGETS];
  buffer values;
} diagnostics;

static bool add_block(skf_context *ctx, const skf_regression *fit, const skf_table *part,
                      diagnostics *d, failure *why) {
  enum { FITTED, RESIDUALS, STANDARDISED, LEVERAGE, OUTPUTS };
  int64_t rows = part->rows, targets = d->summary->target_count;
  if (!rows) return true;
  TRY(buffer_reserve(&d->values, OUTPUTS * rows * targets * sizeof(double), why));
  skf_matrix views[OUTPUTS];
  const double *values[OUTPUTS];
  for (int i = 0; i < OUTPUTS; i++) {
    values[i] = (const double *)d->values.data + i * rows * targets;
    views[i] =
        skf_view(values[i], rows, i == LEVERAGE ? 1 : targets, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  }
  skf_prediction_outputs outputs = {.size = sizeof outputs,
                                    .values = &views[FITTED],
                                    .residuals = &views[RESIDUALS],
                                    .standardised = &views[STANDARDISED],
                                    .leverage = &views[LEVERAGE]};
  TRY(accept_status(ctx, skf_regression_predict(ctx, fit, part, &outputs, NULL), why));
  for (int64_t k = 0; k < targets; k++)
    for (int64_t i = 0, at = k * rows; i < rows; i++, at++) {
      cloud_add(&d->targets[k].residuals, values[FITTED][at], values[RESIDUALS][at]);
      /* A row of leverage 1 has no standardised residual, but is the one most worth seeing. */
      double standardised = values[STANDARDISED][at];
      cloud_add(&d->targets[k].leverage, log10(values[LEVERAGE][i]),
                isnan(standardised) ? 0 : standardised);
      quantiles_add(&d->targets[k].normal, standardised);
    }
  return true;
}

static void draw_target(figure *f, const skf_regression_summary *s, const char *name,
                        const target_plots *plots) {
  char fitted[sizeof(excerpt) + 8];
  snprintf(fitted, sizeof fitted, "fitted %s", excerpt_of(span_of(name)).text);
  panel p = figure_panel(f, "Residuals against fitted values", (axis){fitted, plots->residuals.x},
                         (axis){s->weights ? "weighted residual" : "residual", plots->residuals.y});
  panel_cloud(&p, &plots->residuals);
  panel_guide(&p, 0, 0);

  figure_quantiles(f, "Normal quantiles", "standardised residual", &plots->normal);

  p = figure_log_panel(f, "Leverage", (axis){"leverage (log scale)", plots->leverage.x},
                       (axis){"standardised residual", plots->leverage.y});
  panel_cloud(&p, &plots->leverage);
  panel_guide(&p, 0, 0);
}

static void draw(FILE *file, const void *content) {
  const diagnostics *d = content;
  const skf_regression_summary *s = d->summary;
  char title[2 * sizeof(excerpt)];
  snprintf(title, sizeof title, "Regression of %s%s: %" PRId64 " rows, %" PRId64 " term%s",
           excerpt_of(span_of(s->targets[0].name)).text, s->target_count > 1 ? " and others" : "",
           s->rows_used, s->term_count, plural(s->term_count));
  figure f = figure_begin(file, title, 3, (int)s->target_count);
  for (int64_t k = 0; k < s->target_count; k++)
    draw_target(&f, s, s->targets[k].name, &d->targets[k]);
  figure_end(&f);
}

static bool gather(skf_context *ctx, const skf_regression *fit, feed *rows, diagnostics *d,
                   failure *why) {
  for (target_plots *t = d->targets; t < d->targets + d->summary->target_count; t++)
    TRY(cloud_open(&t->residuals, why) && cloud_open(&t->leverage, why) &&
        quantiles_open(&t->normal, why));
  for (int64_t index = 0;; index++) {
    skf_table part;
    if (feed_block(rows, index, &part)) return FAILED_IN(why, rows->table->in->name);
    if (!part.columns) return true;
    TRY(add_block(ctx, fit, &part, d, why));
  }
}

bool plot_regression(skf_context *ctx, const skf_regression *fit, feed *rows, const char *path,
                     failure *why) {
  diagnostics d = {.summary = skf_regression_summarise(fit)};
  bool succeeded = gather(ctx, fit, rows, &d, why) && write_file(path, draw, &d, why);
  for (target_plots *t = d.targets; t < d.targets + MOST_PLOTTED_TARGETS; t++) {
    cloud_free(&t->residuals);
    cloud_free(&t->leverage);
    quantiles_free(&t->normal);
  }
  buffer_free(&d.values);
  return succeeded;
}
