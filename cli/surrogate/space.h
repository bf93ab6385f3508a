/* What design and surrogate share: the options that describe a space, and tables of points. */
#ifndef CLI_SURROGATE_SPACE_H
#define CLI_SURROGATE_SPACE_H

#include <sketchfit/basis.h>

#include "io/array.h"
#include "io/columns.h"
#include "options.h"

enum { MOST_REPEATS = 16384 };

/* The values of an option that may be given many times. */
typedef struct {
  int64_t count;
  const char *texts[MOST_REPEATS];
} text_list;

typedef struct {
  bool given, automatic;
  int64_t value;
} degree_choice;

/* The first member of each command's own options. */
typedef struct {
  text_list inputs;
  degree_choice degree;
  skf_index_set index_set;
  const char *indices, *pool;
  int64_t features;
  double length_scale;
} space_options;

value_parser parse_repeated, parse_degree_choice, parse_index_set;

#define SPACE_AT(member) offsetof(space_options, member)
/* clang-format off */
#define SPACE_OPTION_ENTRIES                                                                       \
  {0, 0, "input", "NAME=LAW", parse_repeated, SPACE_AT(inputs), "once for each input: see below"}, \
  {0, 0, "degree", "D", parse_degree_choice, SPACE_AT(degree),                                     \
   "of the polynomials; for surrogate, also auto"},                                                \
  {0, 0, "index-set", "SET", parse_index_set, SPACE_AT(index_set),                                 \
   "total (default), hyperbolic or tensor"},                                                       \
  {0, 0, "indices", "FILE", parse_text, SPACE_AT(indices),                                         \
   "in place of a degree: a row for each term, a column for each input"},                          \
  {0, 0, "features", "N", parse_size, SPACE_AT(features),                                          \
   "in place of a degree: so many random features"},                                               \
  {0, 0, "length-scale", "L", parse_positive, SPACE_AT(length_scale),                              \
   "of features, in standard deviations (the root of the inputs' number)"},                        \
  {0, 0, "pool", "TABLE", parse_text, SPACE_AT(pool),                                              \
   "candidates that stand for an irregular domain or dependent inputs"}
/* clang-format on */

#define LAWS_HELP                                                                                  \
  "Laws, in the input's own units:\n"                                                              \
  "  uniform:LOW:HIGH      arcsine:LOW:HIGH      periodic:LOW:HIGH\n"                              \
  "  normal:MEAN:SD        lognormal:MEAN:SD, both of the logarithm\n"                             \
  "  gamma:SHAPE:SCALE     beta:ALPHA:BETA[:LOW:HIGH]\n"

/* Start from zeros, and free it even on failure. */
typedef struct {
  input in;
  table table;
  parsed rows;
} loaded_table;

void loaded_table_free(loaded_table *t);

/* Some slots of all its rows. */
skf_matrix slots_view(const loaded_table *t, int64_t first, int64_t count);

/* Likewise. */
typedef struct {
  skf_space space;
  buffer inputs, names, indices;
  loaded_table pool;
  skf_matrix pool_view;
  const skf_matrix *given_pool; /* NULL without --pool */
} described_space;

/* Also reads the pool. An input with no law is left uniform from NaN to NaN, for take_ranges. */
bool describe_space(const settings *s, described_space *d, failure *why);
void described_space_free(described_space *d);

/* Gives such inputs the range of these points and the pool, and says so. */
bool take_ranges(described_space *d, skf_matrix points, failure *why);

/* Gives the inputs' columns the next slots. */
bool choose_inputs(table *t, const skf_space *space, failure *why);

/* Opens a table and does that. */
bool open_points(loaded_table *t, const char *path, const settings *s, const skf_space *space,
                 failure *why);

/* Whether the table has a column of this name that is not in use. */
bool has_unused(const table *t, const char *name);

#endif
