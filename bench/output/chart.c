/* An SVG chart: a panel for each case, with a bar for each method's time and the error beside it.
 */
#include <math.h>
#include <string.h>

#include "output/output.h"
#include "output/text.h"

/* In pixels. */
enum {
  MARGIN = 20,
  HEADER = 76,
  PANEL_WIDTH = 450,
  PANEL_HEADER = 24,
  PANEL_GAP = 22,
  NAME_WIDTH = 140,
  BAR_WIDTH = 160,
  ERROR_END = 420,
  LINE = 21,
  TITLE_CHARACTERS = 50 /* that fit beside the error's heading */
};

static void write_text(FILE *file, double x, double y, const char *attributes, const char *text) {
  fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
  for (; *text; text++)
    if (strchr("<>&", *text))
      fprintf(file, "&#%d;", *text);
    else
      fputc(*text >= ' ' && *text <= '~' ? *text : '?', file);
  fputs("</text>\n", file);
}

static void write_result(FILE *file, const bench_result *result, double longest, int x, int y) {
  bool is_ours = !strncmp(result->key, BENCH_OURS, strlen(BENCH_OURS));
  const char *weight = is_ours ? "font-weight=\"bold\"" : "";
  const char *colour = is_ours ? "#1f6feb" : result->outcome == BENCH_TIMED ? "#d0d7de" : "#8c959f";
  write_text(file, x, y, weight, result->name);
  if (result->outcome == BENCH_REFUSED) {
    write_text(file, x + NAME_WIDTH, y, "", "refused");
    return;
  }
  double width = fmax(1.5, BAR_WIDTH * result->seconds / longest);
  fprintf(file, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>\n",
          x + NAME_WIDTH, y - 11, width, colour);
  write_text(file, x + NAME_WIDTH + width + 6, y, weight, bench_time_text(result->seconds).text);
  if (result->outcome == BENCH_TIMED) return;
  bench_text attributes = {"text-anchor=\"end\" "};
  bench_append(&attributes, "%s", weight);
  write_text(file, x + ERROR_END, y, attributes.text,
             result->outcome == BENCH_FAILED ? "fails"
                                             : bench_error_text(result->errors.forward).text);
}

static void write_panel(FILE *file, const bench_case *item, int x, int y) {
  bench_text title = bench_case_text(&item->spec), attributes = {""};
  bench_append(&attributes, "font-weight=\"bold\" font-size=\"%.1f\"",
               13 * fmin(1, (double)TITLE_CHARACTERS / strlen(title.text)));
  write_text(file, x, y, attributes.text, title.text);
  write_text(file, x + ERROR_END, y, "text-anchor=\"end\" fill=\"#59636e\"", "error");
  fprintf(file, "<path d=\"M%d %dh%d\" stroke=\"#d0d7de\"/>\n", x, y + 6, ERROR_END);
  double longest = 0;
  for (int i = 0; i < item->result_count; i++) longest = fmax(longest, item->results[i].seconds);
  for (int i = 0; i < item->result_count; i++)
    write_result(file, &item->results[i], longest, x, y + PANEL_HEADER + i * LINE);
}

void bench_write_chart(FILE *file, const bench_machine *machine, const bench_plan *plan) {
  int count = bench_suite_end(plan, 0), lines = 0;
  for (int i = 0; i < count; i++) lines = fmax(lines, plan->cases[i].result_count);
  int panel_height = PANEL_HEADER + lines * LINE + PANEL_GAP - LINE / 2;
  int width = MARGIN + 2 * PANEL_WIDTH - (PANEL_WIDTH - ERROR_END) + MARGIN;
  int height = HEADER + (count + 1) / 2 * panel_height - MARGIN / 2;
  fprintf(file,
          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
          "viewBox=\"0 0 %d %d\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" "
          "fill=\"#1f2328\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
          width, height, width, height);
  write_text(file, MARGIN, 28, "font-size=\"16\" font-weight=\"bold\"",
             "Least squares: time from call to answer, and relative error in x");
  bench_text note = bench_machine_text(machine);
  bench_append(&note, ". Shorter is faster; each panel has its own scale.");
  write_text(file, MARGIN, 47, "fill=\"#59636e\"", note.text);
  for (int i = 0; i < count; i++)
    write_panel(file, &plan->cases[i], MARGIN + i % 2 * PANEL_WIDTH, HEADER + i / 2 * panel_height);
  fputs("</svg>\n", file);
}
