/* Runs CUnit tests on one back end: sketchfit-tests cpu|emulated|cuda [SUITE [TEST]].
 * The tests of NAME_test.c form the suite NAME. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <CUnit/CUnit.h>
#include <sketchfit/sketchfit.h>
#include <string.h>

#include "core/context.h"
#include "core/matrix.h"

typedef enum { TEST_CPU, TEST_EMULATED, TEST_CUDA } test_backend;

extern test_backend backend;

/* A context on that back end, made afresh for each test. */
extern skf_context *context;

/* Another one, for the caller to destroy. `device` in the options is ignored. */
skf_context *test_context(skf_context_options options);

/* Enters the back end of `context`, for calling its operations directly. The harness leaves it. */
skf_engine *test_engine(void);

/* Says what a loop is trying, for the messages of failed checks. */
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Announces that the test cannot run here; the test then returns. */
void skip_test(const char *reason);

void register_test(const char *file, const char *name, void (*body)(void));
bool check(bool holds, const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool check_status(skf_status got, skf_status wanted, const char *file, int line);
bool check_at_most(double value, double limit, const char *text, const char *file, int line);

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void register_##name(void) {                                 \
    register_test(__FILE__, #name, name);                                                          \
  }                                                                                                \
  static void name(void)

/* Each returns whether it held. NaN fails CHECK_AT_MOST. */
#define CHECK(condition) check((condition), __FILE__, __LINE__, "%s", #condition)
#define CHECK_STATUS(call, wanted) check_status((call), (wanted), __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(call, SKF_OK)
#define CHECK_MESSAGE(words)                                                                       \
  check(strstr(skf_message(context), (words)) != NULL, __FILE__, __LINE__, "\"%s\" lacks \"%s\"",  \
        skf_message(context), (words))
#define CHECK_AT_MOST(value, limit) check_at_most((value), (limit), #value, __FILE__, __LINE__)

#endif
