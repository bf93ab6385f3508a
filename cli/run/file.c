#include "run/file.h"

#include <math.h>
#include <stdlib.h>

#include "io/input.h"

enum {
  MOST_BYTES = 16 << 20,
  MOST_JOBS = 100000,
  MOST_GROUPS = 1 << 16,
  MOST_REPLICATES = 100000000
};

static const scheme schemes[] = {{"iid", SKF_RULE_IID, SKF_SPREAD_DRAWS},
                                 {"bernoulli", SKF_RULE_BERNOULLI, SKF_SPREAD_DRAWS},
                                 {"every", SKF_RULE_EVERY, SKF_SPREAD_DRAWS},
                                 {"bootstrap", SKF_RULE_IID, SKF_SPREAD_DATA},
                                 {"subsample", SKF_RULE_BERNOULLI, SKF_SPREAD_DATA}};
static const char *const scorings[] = {[SKF_SCORING_GIVEN] = "uniform",
                                       [SKF_SCORING_LEVERAGE] = "leverage",
                                       [SKF_SCORING_APPROXIMATE] = "approximate",
                                       [SKF_SCORING_NORM] = "norm"};

static const scheme *find_scheme(const char *name) {
  for (size_t i = 0; name && i < sizeof schemes / sizeof *schemes; i++)
    if (strcmp(name, schemes[i].name) == 0) return &schemes[i];
  return NULL;
}

static bool find_scoring(const char *name, skf_scoring *scoring) {
  for (*scoring = SKF_SCORING_NORM; *scoring != SKF_SCORING_GIVEN; --*scoring)
    if (strcmp(name, scorings[*scoring]) == 0) return true;
  return strcmp(name, scorings[SKF_SCORING_GIVEN]) == 0;
}

/* Also one written as 1e4. -1 for anything else. */
static int64_t whole_number(const json_t *value) {
  if (json_is_integer(value)) return json_integer_value(value);
  double number = json_is_real(value) ? json_real_value(value) : -1;
  return number >= 0 && number <= 0x1p53 && number == floor(number) ? (int64_t)number : -1;
}

static bool is_list(const json_t *value, size_t most) {
  return json_array_size(value) >= 1 && json_array_size(value) <= most;
}

/* Each returns NULL, or what the value should have been. */
typedef const char *value_check(const json_t *value);

static const char *check_version(const json_t *value) {
  return whole_number(value) == JOB_FILE_VERSION ? NULL : "1, the only version there is";
}

static const char *check_jobs(const json_t *value) {
  return is_list(value, MOST_JOBS) ? NULL : "a list of 1 to 100,000 jobs";
}

static const char *check_groups(const json_t *value) {
  return is_list(value, MOST_GROUPS) ? NULL : "a list of 1 to 65,536 groups";
}

static const char *check_levels(const json_t *value) {
  return is_list(value, MOST_GROUPS) ? NULL : "a list of 1 to 65,536 pairs [ROWS, DRAWS]";
}

static const char *check_level(const json_t *value) {
  bool sound = json_array_size(value) == 2 && whole_number(json_array_get(value, 0)) > 0 &&
               whole_number(json_array_get(value, 1)) > 0;
  return sound ? NULL : "a pair [ROWS, DRAWS] of whole numbers above 0";
}

static const char *check_object(const json_t *value) {
  return json_is_object(value) ? NULL : "an object";
}

static const char *check_text(const json_t *value) {
  return json_string_length(value) ? NULL : "a name in quotes";
}

static const char *check_flag(const json_t *value) {
  return json_is_boolean(value) ? NULL : "true or false";
}

static const char *check_whole(const json_t *value) {
  return whole_number(value) >= 0 ? NULL : "a whole number, 0 or more";
}

static const char *check_count(const json_t *value) {
  return whole_number(value) > 0 ? NULL : "a whole number above 0";
}

static const char *check_replicates(const json_t *value) {
  int64_t count = whole_number(value);
  return count > 0 && count <= MOST_REPLICATES ? NULL : "a whole number from 1 to 100,000,000";
}

static const char *check_penalty(const json_t *value) {
  return json_is_number(value) && json_number_value(value) >= 0 ? NULL : "a number, 0 or more";
}

static const char *check_share(const json_t *value) {
  double share = json_number_value(value);
  return share > 0 && share < 1 ? NULL : "a number between 0 and 1";
}

static const char *check_scheme(const json_t *value) {
  return find_scheme(json_string_value(value)) ? NULL
                                               : "iid, bernoulli, every, bootstrap or subsample";
}

static const char *check_scores(const json_t *value) {
  const char *text = json_string_value(value);
  skf_scoring scoring;
  return text && (strpbrk(text, "./") || find_scoring(text, &scoring))
             ? NULL
             : "uniform, norm, leverage, approximate, or a path with a . or / in it";
}

enum { TOP = 1, DEFAULTS = 2, JOB = 4, GROUP = 8, JOBS = DEFAULTS | JOB, GROUPS = JOBS | GROUP };

static const struct {
  const char *name;
  unsigned places;
  value_check *check;
} keys[] = {{"version", TOP, check_version},
            {"defaults", TOP, check_object},
            {"jobs", TOP, check_jobs},
            {"name", JOB, check_text},
            {"groups", JOB, check_groups},
            {"each", JOB, check_text},
            {"ridge", JOBS, check_penalty},
            {"seed", JOBS, check_whole},
            {"replicates", JOBS, check_replicates},
            {"confidence", JOBS, check_share},
            {"score_target", JOBS, check_flag},
            {"residual", JOBS, check_flag},
            {"distortion", JOBS, check_flag},
            {"a", GROUPS, check_text},
            {"b", GROUPS, check_text},
            {"weights", GROUPS, check_text},
            {"scheme", GROUPS, check_scheme},
            {"count", GROUPS, check_count},
            {"scores", GROUPS, check_scores},
            {"allow_zeros", GROUPS, check_flag},
            {"block_rows", GROUPS, check_count},
            {"fixed", JOB | GROUP, check_whole},
            {"levels", JOB | GROUP, check_levels}};

static bool accept_value(const char *place, const json_t *value, value_check *check, failure *why) {
  const char *expected = check(value);
  if (!expected) return true;
  char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
  set_failure(why, EXIT_BAD_INPUT, "%s must be %s, not %s", place, expected,
              excerpt_of(span_of(text ? text : "that")).text);
  free(text);
  return false;
}

static const char *home_of(unsigned places) {
  if (places & TOP) return "at the top of the file";
  return places & DEFAULTS ? "in a job or the defaults" : "in a job";
}

static bool check_key(const char *place, unsigned kind, const char *key, const json_t *value,
                      failure *why) {
  char entry[192];
  snprintf(entry, sizeof entry, "%s%s%s", place, *place ? "." : "", excerpt_of(span_of(key)).text);
  suggestion meant = {.word = key};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
    bool allowed = keys[i].places & kind;
    if (strcmp(key, keys[i].name) == 0)
      return allowed ? accept_value(entry, value, keys[i].check, why)
                     : REFUSE(why, "%s belongs %s", entry, home_of(keys[i].places));
    if (allowed) suggestion_offer(&meant, keys[i].name);
  }
  if (meant.best) return REFUSE(why, "%s is an unknown key; did you mean %s?", entry, meant.best);
  return REFUSE(why, "%s is an unknown key; see `sketchfit run --help`", entry);
}

static bool check_keys(const char *place, unsigned kind, json_t *object, failure *why) {
  const char *key;
  json_t *value;
  TRY(accept_value(*place ? place : "the file", object, check_object, why));
  json_object_foreach(object, key, value) TRY(check_key(place, kind, key, value, why));
  return true;
}

/* The rules that join a group's keys. */
static bool check_group(const char *place, scope where, failure *why) {
  const scheme *chosen = scheme_of(where);
  json_t *levels = json_object_get(where.group, "levels");
  bool fixed = json_object_get(where.group, "fixed"), every = chosen->rule == SKF_RULE_EVERY;
  if (!text_of(where, "a")) return REFUSE(why, "%s needs the key a: the file of A", place);
  if (!text_of(where, "b")) return REFUSE(why, "%s needs the key b: the file of B", place);
  if (fixed && levels) return REFUSE(why, "%s has both fixed and levels; choose one", place);
  if ((fixed || levels) && (every || chosen->spread == SKF_SPREAD_DATA))
    return REFUSE(why, "%s.%s needs the scheme iid or bernoulli", place,
                  fixed ? "fixed" : "levels");
  if (every && json_object_get(where.group, "count"))
    return REFUSE(why, "%s.count has no meaning in the scheme every", place);
  bool whole = every || (chosen->spread == SKF_SPREAD_DATA && chosen->rule == SKF_RULE_IID);
  if (!whole && !levels && !value_of(where, "count"))
    return REFUSE(why, "%s needs the key count: how many rows to draw", place);
  for (size_t level = 0; level < json_array_size(levels); level++) {
    char entry[128];
    snprintf(entry, sizeof entry, "%s.levels[%zu]", place, level);
    TRY(accept_value(entry, json_array_get(levels, level), check_level, why));
  }
  return true;
}

static bool check_job(const job_file *file, size_t index, failure *why) {
  json_t *job = json_array_get(file->jobs, index);
  char place[80];
  int length = snprintf(place, sizeof place, "jobs[%zu]", index);
  TRY(check_keys(place, JOB, job, why));
  if (!json_object_get(job, "groups")) return check_group(place, group_scope(file, index, 0), why);
  if (json_object_get(job, "fixed") || json_object_get(job, "levels"))
    return REFUSE(why, "%s has groups, so fixed and levels belong in those", place);
  for (size_t group = 0; group < group_count(file, index); group++) {
    scope where = group_scope(file, index, group);
    snprintf(place + length, sizeof place - length, ".groups[%zu]", group);
    TRY(check_keys(place, GROUP, where.group, why) && check_group(place, where, why));
    if (scheme_of(where)->spread != scheme_of(group_scope(file, index, 0))->spread)
      return REFUSE(why, "%s.scheme: bootstrap and subsample cannot be mixed with other schemes",
                    place);
  }
  return true;
}

static bool check_file(job_file *file, failure *why) {
  /* A later version may well have keys that this one lacks. */
  json_t *version = json_object_get(file->root, "version");
  if (version) TRY(accept_value("version", version, check_version, why));
  TRY(check_keys("", TOP, file->root, why));
  file->jobs = json_object_get(file->root, "jobs");
  file->defaults = json_object_get(file->root, "defaults");
  if (!version) return REFUSE(why, "it needs the key version; add \"version\": 1");
  if (!file->jobs) return REFUSE(why, "it needs the key jobs: a list of them");
  if (file->defaults) TRY(check_keys("defaults", DEFAULTS, file->defaults, why));
  for (size_t job = 0; job < json_array_size(file->jobs); job++) TRY(check_job(file, job, why));
  return true;
}

static bool parse(input *in, job_file *file, failure *why) {
  span text;
  json_error_t error;
  TRY(skip_byte_order_mark(in, why) && input_peek(in, MOST_BYTES + 1, &text, why));
  if (!span_length(text)) return REFUSE(why, "the file is empty");
  if (span_length(text) > MOST_BYTES) return REFUSE(why, "a job file may have at most 16 MiB");
  file->root = json_loadb(text.start, span_length(text), JSON_REJECT_DUPLICATES, &error);
  return file->root || REFUSE(why, "line %d, column %d: %s", error.line, error.column, error.text);
}

bool read_job_file(const char *path, job_file *file, failure *why) {
  input in;
  *file = (job_file){0};
  bool succeeded = input_open(&in, path, why) && parse(&in, file, why) && check_file(file, why);
  input_close(&in);
  return succeeded || FAILED_IN(why, in.name);
}

size_t group_count(const job_file *file, size_t job) {
  json_t *groups = json_object_get(json_array_get(file->jobs, job), "groups");
  return groups ? json_array_size(groups) : 1;
}

scope job_scope(const job_file *file, size_t job) {
  return (scope){NULL, json_array_get(file->jobs, job), file->defaults};
}

scope group_scope(const job_file *file, size_t job, size_t group) {
  scope where = job_scope(file, job);
  json_t *groups = json_object_get(where.job, "groups");
  where.group = groups ? json_array_get(groups, group) : where.job;
  return where;
}

json_t *value_of(scope where, const char *key) {
  json_t *value = json_object_get(where.group, key);
  if (!value) value = json_object_get(where.job, key);
  return value ? value : json_object_get(where.defaults, key);
}

const char *text_of(scope where, const char *key) {
  return json_string_value(value_of(where, key));
}

int64_t whole_of(const json_t *value, int64_t otherwise) {
  return value ? whole_number(value) : otherwise;
}

const scheme *scheme_of(scope where) {
  const scheme *named = find_scheme(text_of(where, "scheme"));
  return named ? named : &schemes[0];
}

skf_scoring scoring_of(scope where, const char **path) {
  skf_scoring scoring = SKF_SCORING_GIVEN;
  *path = text_of(where, "scores");
  if (*path && find_scoring(*path, &scoring)) *path = NULL;
  return scoring;
}
