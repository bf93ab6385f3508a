/* One job of a job file, in the library's terms, and what became of it. */
#ifndef CLI_RUN_ORDER_H
#define CLI_RUN_ORDER_H

#include "options.h"
#include "run/file.h"
#include "run/store.h"

enum { FIGURE_X, FIGURE_MEAN, FIGURE_DEVIATIONS, FIGURE_LOWER, FIGURE_UPPER, FIGURE_COUNT };

/* Start from zeros, and free it even on failure. */
typedef struct {
  const char *name; /* NULL if it has none */
  skf_job job;
  skf_job_result result;
  bool blameless; /* it failed outside the library, and not for its input: a full disk, say */
  buffer parts, groups, scorings, statuses; /* the job's arrays */
  array figures[FIGURE_COUNT];              /* (n) or (n, k), as B is a vector or a matrix */
  array each;
  char *each_path;
} order;

/* Reads the job's data, and makes room for its outputs. */
bool prepare_order(skf_context *ctx, const settings *s, const job_file *file, size_t index,
                   store *data, order *made, failure *why);
void order_free(order *made);

/* Prints a result for each. */
bool print_orders(const settings *s, const order *orders, size_t count, failure *why);

#endif
