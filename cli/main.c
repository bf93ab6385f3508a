#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "image/commands.h"
#include "io/signals.h"
#include "manual.h"
#include "options.h"
#include "predict/predict.h"
#include "ranks/launch.h"
#include "recover/command.h"
#include "report.h"
#include "surrogate/commands.h"

/* In the order of the help. */
static const command *const commands[] = {
    &solve_command,    &fit_command,    &design_command, &surrogate_command, &predict_command,
    &leverage_command, &sample_command, &sketch_command, &plan_command,      &run_jobs_command,
    &recover_command,  &mask_command,   &image_command,  &info_command,
};
enum { COMMAND_COUNT = sizeof commands / sizeof(const command *) };

static void print_help(FILE *file) {
  fputs("Usage: sketchfit COMMAND [OPTIONS]\n\n"
        "Least squares on GPUs and CPUs, as accurate as QR.\n\nCommands:\n",
        file);
  for (int i = 0; i < COMMAND_COUNT; i++)
    fprintf(file, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
  fputs("\nExamples:\n"
        "  sketchfit solve A.npy b.npy -o x.npy\n"
        "  sketchfit fit houses.csv --target price --columns area,age\n\n"
        "`sketchfit COMMAND --help` lists its options; `sketchfit --version` gives the version.\n"
        "Exit status: 0 for an answer, 2 for bad usage or input, 1 for any other failure.\n",
        file);
}

static bool find_command(const char *name, const command **found, failure *why) {
  suggestion meant = {.word = name};
  for (int i = 0; i < COMMAND_COUNT; i++) {
    *found = commands[i];
    if (strcmp(name, commands[i]->name) == 0) return true;
    suggestion_offer(&meant, commands[i]->name);
  }
  if (meant.best) return REFUSE(why, "there is no command %s; did you mean %s?", name, meant.best);
  return REFUSE(why, "there is no command %s; see `sketchfit --help`", name);
}

static bool run_command(const command *c, const settings *s, failure *why) {
  if (started_as_rank() && c != &info_command) return run_on_ranks(c, s, why);
  skf_context_options options = context_options(s);
  skf_context *ctx = NULL;
  skf_status status = skf_context_create(&options, &ctx);
  bool succeeded = accept_status(ctx, status, why) && c->run(ctx, s, why);
  skf_context_destroy(ctx);
  return succeeded;
}

static bool run(int count, char **arguments, failure *why) {
  const char *first = arguments[0];
  bool help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
  if (strcmp(first, "--version") == 0) {
    printf("sketchfit %s\n", skf_version());
  } else if (strcmp(first, "--manual") == 0) {
    print_manual(commands, COMMAND_COUNT);
  } else if (help && count == 1) {
    print_help(stdout);
  } else {
    const command *c;
    TRY(find_command(arguments[help], &c, why));
    settings s = {.help = help, .own = calloc(1, c->own_size + 1)};
    if (!s.own) return FAIL(why, "out of memory");
    bool succeeded = parse_options(c, count - help, arguments + help, &s, why);
    if (succeeded && s.help) print_command_help(c);
    succeeded = succeeded && (s.help || run_command(c, &s, why));
    free(s.own);
    return succeeded;
  }
  return true;
}

int main(int count, char **arguments) {
  setlocale(LC_CTYPE, "C.UTF-8");
  /* A failed write is then an error like any other, with a message. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  catch_signals();
  if (count < 2) {
    print_help(stderr);
    return EXIT_BAD_INPUT;
  }
  failure why = {0};
  bool succeeded = run(count - 1, arguments + 1, &why);
  bool written = fflush(stdout) == 0 && !ferror(stdout);
  if (!written) print_message("cannot write to standard output: %s", strerror(errno));
  if (!succeeded && *why.message) print_message("%s", why.message);
  leave_ranks();
  return succeeded ? !written : why.exit_status;
}
