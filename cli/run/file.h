/* A job file: read, and checked as far as that needs no data. */
#ifndef CLI_RUN_FILE_H
#define CLI_RUN_FILE_H

#include <jansson.h>
#include <sketchfit/sketchfit.h>

#include "io/failure.h"

enum { JOB_FILE_VERSION = 1 };

typedef struct {
  json_t *root, *jobs, *defaults; /* defaults may be NULL */
} job_file;

/* Where a group's keys are looked for, in this order. Any may be NULL, and without a list of groups
 * the job is its own group. */
typedef struct {
  json_t *group, *job, *defaults;
} scope;

/* A refusal names the entry. Release file->root even on failure. */
bool read_job_file(const char *path, job_file *file, failure *why);

size_t group_count(const job_file *file, size_t job);
scope job_scope(const job_file *file, size_t job);
scope group_scope(const job_file *file, size_t job, size_t group);

/* The values of a checked file. The first two give NULL for a key that is absent. */
json_t *value_of(scope where, const char *key);
const char *text_of(scope where, const char *key);
int64_t whole_of(const json_t *value, int64_t otherwise);

typedef struct {
  const char *name;
  skf_rule rule;
  skf_spread spread;
} scheme;

const scheme *scheme_of(scope where);

/* *path is the file of scores, or NULL if there is none. */
skf_scoring scoring_of(scope where, const char **path);

#endif
