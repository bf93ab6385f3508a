#include "plot/figure.h"

#include <float.h>
#include <math.h>
#include <wchar.h>

#include "io/output.h"

enum { TITLE_HEIGHT = 34, LEFT = 92, RIGHT = 18, ABOVE = 30, BELOW = 62 };
enum { CELL_WIDTH = LEFT + PANEL_WIDTH + RIGHT, CELL_HEIGHT = ABOVE + PANEL_HEIGHT + BELOW };

static const char *const colours[] = {"#1f5fa8", "#e08214", "#5aa05a"};

range empty_range(void) { return (range){INFINITY, -INFINITY}; }

void range_include(range *r, double value) {
  if (!isfinite(value)) return;
  if (value < r->low) r->low = value;
  if (value > r->high) r->high = value;
}

bool check_plot_output(const char *path, failure *why) {
  if (!span_ends(span_of(path), ".svg"))
    return REFUSE(why, "%s: the plot is SVG, so end the name in .svg", path);
  return check_writable(path, why);
}

/* Writes about `most` columns of text. XML has no way to hold a control character. */
static void write_escaped(FILE *file, const char *text, int most) {
  for (size_t left = strlen(text); left;) {
    wchar_t c = 0;
    size_t bytes = mbrtowc(&c, text, left, &(mbstate_t){0});
    if (bytes > left) bytes = 1;
    char one[8] = {0};
    memcpy(one, text, bytes);
    most -= print_safely(NULL, one);
    if (most < 1 && (most < 0 || bytes < left)) {
      fputs("\xe2\x80\xa6", file);
      return;
    }
    if (is_one_of(*text, "<>&"))
      fputs(*text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;", file);
    else
      print_safely(file, one);
    text += bytes;
    left -= bytes;
  }
}

static void write_text(FILE *file, double x, double y, const char *style, const char *text,
                       int most) {
  fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, style);
  write_escaped(file, text, most);
  fputs("</text>\n", file);
}

static void write_line(FILE *file, double x0, double y0, double x1, double y1, const char *style) {
  fprintf(file, "<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x0, y0, x1, y1, style);
}

static void write_box(FILE *file, double x, double y, double width, double height,
                      const char *fill) {
  fprintf(file, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y,
          width, height, fill);
}

figure figure_begin(FILE *file, const char *title, int across, int down) {
  int width = across * CELL_WIDTH, height = TITLE_HEIGHT + down * CELL_HEIGHT;
  fprintf(file,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
          "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n",
          width, height, width, height);
  write_box(file, 0, 0, width, height, "white");
  write_text(file, width / 2.0, 24, "text-anchor=\"middle\" font-size=\"16\"", title, width / 9);
  return (figure){.file = file, .across = across};
}

void figure_end(const figure *f) { fputs("</svg>\n", f->file); }

/* Halves, so that the widest range does not overflow. */
static double half_width(range r) { return r.high / 2 - r.low / 2; }
static double position(range r, double value) { return (value / 2 - r.low / 2) / half_width(r); }

double panel_x(const panel *p, double x) { return p->left + PANEL_WIDTH * position(p->x, x); }
double panel_y(const panel *p, double y) { return p->top + PANEL_HEIGHT * (1 - position(p->y, y)); }

static range with_margin(range r) {
  if (!(r.low <= r.high)) return (range){0, 1};
  double size = fmax(fabs(r.low), fabs(r.high)), margin = 0.08 * half_width(r);
  if (margin <= 1e-14 * size || margin < 1e-300) margin = size > 1e-290 ? size / 10 : 1;
  return (range){fmax(r.low - margin, -DBL_MAX), fmin(r.high + margin, DBL_MAX)};
}

enum { MOST_TICKS = 12 };

typedef struct {
  int count;
  double values[MOST_TICKS];
  char texts[MOST_TICKS][32];
} ticks;

/* Round numbers, with the digits that tell them apart. Long ones get more room. */
static ticks ticks_for(range r) {
  double size = fmax(fabs(r.low), fabs(r.high));
  double rough = half_width(r) / (size > 1e3 * half_width(r) ? 1.6 : 3.2);
  double unit = pow(10, floor(log10(rough))), ratio = rough / unit;
  double step = unit * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
  int digits = (int)fmin(fmax(ceil(log10(size / unit)) + 1, 6), 17);
  ticks made = {0};
  for (double first = ceil(r.low / step); made.count < MOST_TICKS; made.count++) {
    double value = (first + made.count) * step + 0.0;
    if (!(value <= r.high)) break;
    made.values[made.count] = value;
    snprintf(made.texts[made.count], sizeof *made.texts, "%.*g", digits, value);
  }
  return made;
}

/* Within a decade, the usual ticks; within three, 1, 2 and 5 times each power; then only powers. */
static ticks logarithmic_ticks(range r) {
  static const double multiples[] = {1, 2, 5};
  double decades = r.high - r.low;
  ticks made = decades < 1 ? ticks_for((range){pow(10, r.low), pow(10, r.high)}) : (ticks){0};
  for (int i = 0; i < made.count; i++) made.values[i] = log10(made.values[i]);
  int step = decades < 3 ? 1 : 3 * (int)ceil(decades / 6);
  for (int i = 0; decades >= 1 && made.count < MOST_TICKS; i += step) {
    int power = (int)floor(r.low) + i / 3;
    double value = power + log10(multiples[i % 3]);
    if (value > r.high) break;
    if (value < r.low) continue;
    made.values[made.count] = value;
    snprintf(made.texts[made.count++], sizeof *made.texts, "%g", pow(10, value));
  }
  return made;
}

static panel next_panel(figure *f, const char *title, range x, range y, bool logarithmic) {
  int column = f->panels % f->across, row = f->panels / f->across;
  f->panels++;
  panel p = {f->file, column * CELL_WIDTH + LEFT, TITLE_HEIGHT + row * CELL_HEIGHT + ABOVE, x, y};
  write_text(p.file, p.left + PANEL_WIDTH / 2.0, p.top - 9,
             "text-anchor=\"middle\" font-weight=\"bold\"", title, 48);
  ticks across = logarithmic ? logarithmic_ticks(x) : ticks_for(x);
  double free_from = -INFINITY;
  for (int i = 0; i < across.count; i++) {
    double at = panel_x(&p, across.values[i]), half = 3.5 * (double)strlen(across.texts[i]) + 3;
    if (at - half < free_from) continue;
    free_from = at + half;
    write_line(p.file, at, p.top, at, p.top + PANEL_HEIGHT + 4, "stroke=\"#e4e4e4\"");
    write_text(p.file, at, p.top + PANEL_HEIGHT + 17, "text-anchor=\"middle\" font-size=\"11\"",
               across.texts[i], 32);
  }
  fprintf(p.file, "<path d=\"M%.1f %.1fh%dv%dh-%dz\" fill=\"none\" stroke=\"#888\"/>\n", p.left,
          p.top, PANEL_WIDTH, PANEL_HEIGHT, PANEL_WIDTH);
  return p;
}

static panel next_axes(figure *f, const char *title, axis x, axis y, bool logarithmic) {
  panel p = next_panel(f, title, with_margin(x.values), with_margin(y.values), logarithmic);
  ticks up = ticks_for(p.y);
  for (int i = 0; i < up.count; i++) {
    double at = panel_y(&p, up.values[i]);
    write_line(p.file, p.left + 1, at, p.left + PANEL_WIDTH - 1, at, "stroke=\"#e4e4e4\"");
    write_text(p.file, p.left - 6, at + 4, "text-anchor=\"end\" font-size=\"11\"", up.texts[i], 32);
  }
  write_text(p.file, p.left + PANEL_WIDTH / 2.0, p.top + PANEL_HEIGHT + 37,
             "text-anchor=\"middle\"", x.label, 52);
  write_text(p.file, -(p.top + PANEL_HEIGHT / 2.0), p.left - 68,
             "text-anchor=\"middle\" transform=\"rotate(-90)\"", y.label, 46);
  return p;
}

panel figure_panel(figure *f, const char *title, axis x, axis y) {
  return next_axes(f, title, x, y, false);
}

panel figure_log_panel(figure *f, const char *title, axis x, axis y) {
  return next_axes(f, title, x, y, true);
}

void panel_point(const panel *p, double x, double y) {
  if (!isfinite(x) || !isfinite(y)) return;
  fprintf(p->file, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.2\" fill=\"%s\" opacity=\".6\"/>\n",
          panel_x(p, x), panel_y(p, y), colours[0]);
}

void panel_guide(const panel *p, double intercept, double slope) {
  range x = p->x;
  if (slope != 0) {
    double bottom = (p->y.low - intercept) / slope, top = (p->y.high - intercept) / slope;
    x = (range){fmax(x.low, fmin(bottom, top)), fmin(x.high, fmax(bottom, top))};
  } else if (intercept < p->y.low || intercept > p->y.high) {
    return;
  }
  if (!(x.low < x.high)) return;
  write_line(p->file, panel_x(p, x.low), panel_y(p, intercept + slope * x.low), panel_x(p, x.high),
             panel_y(p, intercept + slope * x.high), "stroke=\"#c0392b\" stroke-dasharray=\"5 4\"");
}

void panel_note(const panel *p, const char *text) {
  write_text(p->file, p->left + PANEL_WIDTH / 2.0, p->top + PANEL_HEIGHT + 53,
             "text-anchor=\"middle\" font-size=\"10\" fill=\"#666\"", text, 62);
}

void figure_bars(figure *f, const char *title, const char *const *labels, int64_t label_count,
                 const bar_series *series, int series_count) {
  range values = {0, 0};
  for (int s = 0; s < series_count; s++)
    for (int64_t i = 0; i < label_count; i++) range_include(&values, series[s].values[i]);
  range shown = values.low < values.high ? with_margin(values) : (range){0, 1};
  if (values.low == 0) shown.low = 0;
  panel p = next_panel(f, title, shown, (range){0, 1}, false);
  double group = PANEL_HEIGHT / (double)label_count;
  double thickness = fmin(0.75 * group / series_count, 22), zero = panel_x(&p, 0);
  for (int64_t i = 0; i < label_count; i++) {
    double middle = p.top + group * ((double)i + 0.5);
    write_text(p.file, p.left - 6, middle + 4, "text-anchor=\"end\" font-size=\"11\"", labels[i],
               13);
    for (int s = 0; s < series_count; s++) {
      if (!isfinite(series[s].values[i])) continue;
      double end = panel_x(&p, series[s].values[i]);
      write_box(p.file, fmin(zero, end), middle + thickness * (s - series_count / 2.0),
                fabs(end - zero), thickness, colours[s % 3]);
    }
  }
  for (int s = 0; s < series_count; s++) {
    double left = p.left + PANEL_WIDTH * (s + 0.15) / series_count;
    write_box(p.file, left, p.top + PANEL_HEIGHT + 28, 10, 10, colours[s % 3]);
    write_text(p.file, left + 15, p.top + PANEL_HEIGHT + 37, "", series[s].name, 14);
  }
}
