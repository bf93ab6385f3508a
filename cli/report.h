/* What commands print: one JSON object, or readable text. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <jansson.h>

#include "io/array.h"

/* True for a status with a sound answer; otherwise the library's message is the failure. */
bool accept_status(const skf_context *ctx, skf_status status, failure *why);

/* Whether a single solve with this status wrote x and its report, sound or not. */
bool has_report(skf_status status);

/* null unless finite. */
json_t *json_number(double value);

/* "cpu" or "cuda:0". */
json_t *json_device(skf_device device, int index);

/* The keys that solve and fit share. */
json_t *json_of_solve(const skf_lstsq_report *report, bool checked);

/* Repeats on standard error the warning, if any, of json_of_solve. */
void print_warning(const json_t *facts);

/* An array in C order that is too long for a tree of JSON values. One of integers holds skf_status
 * values if `statuses` is set. One with no data is left out. */
typedef struct {
  const char *key;
  const array *values;
  bool statuses;
} json_list;

/* Prints the object with the lists as further keys. NULL stands for a failed allocation. */
bool print_json(const json_t *object, const json_list *lists, int list_count, failure *why);

/* Prints a line for each key whose value is a number or a string. */
void print_facts(json_t *object);

/* Prints an object that has no lists, in either form, and gives up the reference to it. */
bool print_and_release(json_t *object, bool as_json, failure *why);

/* A number for a readable table: "-" if it is not finite. */
excerpt number_text(double value, int digits);

/* The same for an entry of an array, which may be complex. */
excerpt entry_text(const array *a, int64_t offset, int digits);

#endif
