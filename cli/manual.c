#include "manual.h"

/* A leading \& keeps a line that starts with a point or an apostrophe from being a request. */
static void print_roff(span text) {
  fputs("\\&", stdout);
  for (const char *at = text.start; at < text.end; at++) {
    static const char signs[] = "\\-'`^~";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
    if (is_one_of(*at, signs))
      fputs(escapes[strchr(signs, *at) - signs], stdout);
    else
      putchar(*at);
  }
}

/* Prose is filled, and indented lines are kept as they are. */
static void print_paragraphs(const char *text) {
  bool verbatim = false, parted = true;
  for (span rest = span_of(text); rest.start < rest.end;) {
    span line = take_line(&rest);
    bool indented = span_starts(line, "  ");
    if (verbatim && !indented) puts(".EE");
    if (span_length(line) && parted) puts(".PP");
    if (indented && !verbatim) puts(".EX");
    verbatim = indented;
    parted = !span_length(line);
    if (parted) continue;
    print_roff(line);
    putchar('\n');
  }
  if (verbatim) puts(".EE");
}

static void print_option(const option_entry *entry) {
  fputs(".TP\n", stdout);
  if (entry->letter) printf("\\fB\\-%c\\fR, ", entry->letter);
  fputs("\\fB\\-\\-", stdout);
  print_roff(span_of(entry->name));
  fputs("\\fI", stdout);
  if (entry->value_name && !is_optional(entry)) putchar(' ');
  if (entry->value_name) print_roff(span_of(entry->value_name));
  fputs("\\fR\n", stdout);
  print_roff(span_of(entry->help));
  putchar('\n');
}

static void print_command(const command *c) {
  printf(".SH SKETCHFIT ");
  for (const char *at = c->name; *at; at++) putchar(is_letter(*at) ? *at & ~' ' : *at);
  fputs("\n\\fBsketchfit ", stdout);
  print_roff(span_of(c->usage));
  fputs("\\fR\n.PP\n", stdout);
  print_roff(span_of(c->summary));
  puts(".");
  print_paragraphs(c->details);
  option_list list = options_of(c);
  for (int i = 0; i < list.count; i++)
    if (list.entries[i]->letter != 'h') print_option(list.entries[i]);
}

void print_manual(const command *const *commands, int count) {
  printf(".TH SKETCHFIT 1 \"\" \"sketchfit %s\" \"User Commands\"\n", skf_version());
  puts(".nh\n.ad l\n"
       ".SH NAME\nsketchfit \\- least squares on GPUs and CPUs, as accurate as QR\n"
       ".SH SYNOPSIS\n.B sketchfit\n.I COMMAND\n.RI [ OPTIONS ]\n"
       ".SH DESCRIPTION");
  print_paragraphs("Each command prints a readable table, or with --json one JSON object. Messages "
                   "go to standard error. Any input may be compressed by gzip, and - is standard "
                   "input. An output replaces its file only once it is whole. Every command takes "
                   "--help.");
  for (int i = 0; i < count; i++) {
    printf(".TP\n.B %s\n", commands[i]->name);
    print_roff(span_of(commands[i]->summary));
    puts(".");
  }
  for (int i = 0; i < count; i++) print_command(commands[i]);
  puts(".SH EXIT STATUS\n"
       "0 for an answer, 2 for bad usage or input, and 1 for any other failure.\n"
       ".SH ENVIRONMENT\n"
       ".TP\n.B OMP_NUM_THREADS\nThe number of threads.\n"
       ".TP\n.B TMPDIR\nWhere a pipe is kept that must be read twice.");
}
