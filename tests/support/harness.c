#include "support/harness.h"

#include <CUnit/Basic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/matrices.h"

enum { MOST_TESTS = 512, SKIPPED = 77 };

test_backend backend;
skf_context *context;

static struct {
  const char *file, *name;
  void (*body)(void);
} tests[MOST_TESTS];
static int test_count;
static char current_case[256];

void register_test(const char *file, const char *name, void (*body)(void)) {
  if (test_count == MOST_TESTS) abort();
  tests[test_count].file = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
  tests[test_count].name = name;
  tests[test_count++].body = body;
}

void describe_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
}

void skip_test(const char *reason) { printf("SKIPPED (%s) ", reason); }

bool check(bool holds, const char *file, int line, const char *format, ...) {
  char text[1024] = "";
  if (!holds) {
    int used = snprintf(text, sizeof text, "[%s] ", current_case);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
  }
  CU_assertImplementation(holds, line, text, file, "", CU_FALSE);
  return holds;
}

bool check_status(skf_status got, skf_status wanted, const char *file, int line) {
  return check(got == wanted, file, line, "status is %s, not %s: %s", skf_status_name(got),
               skf_status_name(wanted), skf_message(context));
}

bool check_at_most(double value, double limit, const char *text, const char *file, int line) {
  return check(value <= limit, file, line, "%s is %.4g, above %.4g", text, value, limit);
}

skf_context *test_context(skf_context_options options) {
  options.size = sizeof options;
  options.device = backend == TEST_CPU ? SKF_DEVICE_CPU : SKF_DEVICE_CUDA;
  skf_context *created;
  skf_status status = skf_context_create(&options, &created);
  if (status == SKF_OK) return created;
  bool no_gpu = status == SKF_NO_DEVICE && backend == TEST_CUDA;
  printf("%s: %s\n", no_gpu ? "SKIPPED" : "FAILED", skf_message(created));
  skf_context_destroy(created);
  exit(no_gpu ? SKIPPED : EXIT_FAILURE);
}

skf_engine *test_engine(void) {
  skf_engine *engine = NULL;
  if (!CHECK_OK(skf_choose_engine(context, false, 0, 0, &engine))) abort();
  return engine;
}

static void set_up(void) {
  current_case[0] = '\0';
  context = test_context((skf_context_options){0});
  seed_random(1);
}

static void tear_down(void) {
  CHECK_OK(skf_call_end(context, SKF_OK, true));
  free_matrices();
  skf_context_destroy(context);
}

static bool in_suite(const char *file, const char *suite) {
  size_t length = strlen(suite);
  return !strncmp(file, suite, length) && !strcmp(file + length, "_test.c");
}

int main(int argc, char **argv) {
  static const char *const names[] = {"cpu", "emulated", "cuda"};
  while (argc > 1 && backend <= TEST_CUDA && strcmp(argv[1], names[backend]) != 0) backend++;
  if (argc < 2 || backend > TEST_CUDA) {
    fputs("usage: sketchfit-tests cpu|emulated|cuda [SUITE [TEST]]\n", stderr);
    return 2;
  }
  setenv("SKETCHFIT_CUDA_MODULE", backend == TEST_EMULATED ? EMULATED_MODULE : CUDA_MODULE, 1);
  setenv("SKETCHFIT_FFTW_MODULE", FFTW_MODULE, 1);
  setbuf(stdout, NULL);
  skf_context_destroy(test_context((skf_context_options){0}));

  CU_initialize_registry();
  CU_pSuite suite = CU_add_suite_with_setup_and_teardown(argv[1], NULL, NULL, set_up, tear_down);
  for (int i = 0; i < test_count; i++)
    if ((argc < 3 || in_suite(tests[i].file, argv[2])) &&
        (argc < 4 || !strcmp(tests[i].name, argv[3])))
      CU_add_test(suite, tests[i].name, tests[i].body);
  CU_basic_set_mode(CU_BRM_VERBOSE);
  CU_basic_run_tests();
  bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failure_records() == 0;
  CU_cleanup_registry();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
