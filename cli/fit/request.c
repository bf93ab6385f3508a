#include "fit/request.h"

#include <inttypes.h>

#include "io/columns.h"

typedef enum { ROLE_NONE, ROLE_TARGET, ROLE_WEIGHT, ROLE_EXCLUDED } role;

typedef struct {
  role role;
  bool categorical, numeric;
} column_plan;

typedef struct {
  const fit_options *options;
  table *table;
  request *request;
  column_plan *plans;
  int64_t predictors;
  failure *why;
} chooser;

typedef bool column_action(chooser *c, int64_t index);

/* A name that has the delimiter in it needs no quotes when it stands alone. */
static bool for_each_named(chooser *c, const char *option, const char *list, char delimiter,
                           column_action *act) {
  int64_t index;
  if (!list) return true;
  if (table_has(c->table, list)) return table_find(c->table, list, &index, c->why) && act(c, index);
  name_list names = {0};
  bool succeeded = split_names(option, list, delimiter, &names, c->why);
  for (int64_t i = 0; succeeded && i < names.count; i++)
    succeeded = table_find(c->table, names.names[i], &index, c->why) && act(c, index);
  name_list_free(&names);
  return succeeded;
}

static bool check_name(const chooser *c, int64_t index) {
  const char *name = c->table->columns[index].name;
  if (*name && is_utf8(name)) return true;
  return REFUSE(c->why, "line %" PRId64 ", column %" PRId64 " has %s", c->table->header_line,
                index + 1,
                *name ? "a name that is not UTF-8 text; " ENCODING_ADVICE
                      : "no name; name it, or leave it out with --columns");
}

static bool refuse_role(const chooser *c, int64_t index, const char *wanted) {
  static const char *const roles[] = {"", "the target", "the weight", "excluded"};
  return REFUSE(c->why, "\"%s\" is %s, so it cannot also be %s", c->table->columns[index].name,
                roles[c->plans[index].role], wanted);
}

static bool mark_target(chooser *c, int64_t index) {
  if (c->plans[index].role) return refuse_role(c, index, "another target");
  c->plans[index].role = ROLE_TARGET;
  return check_name(c, index) && buffer_append(&c->request->targets, &c->table->columns[index].name,
                                               sizeof(char *), c->why);
}

static bool mark_weight(chooser *c, int64_t index) {
  if (c->plans[index].role) return refuse_role(c, index, "the weight");
  c->plans[index].role = ROLE_WEIGHT;
  c->request->options.weights = c->table->columns[index].name;
  return check_name(c, index);
}

static bool mark_excluded(chooser *c, int64_t index) {
  if (!c->plans[index].role) c->plans[index].role = ROLE_EXCLUDED;
  return true;
}

static bool mark_categorical(chooser *c, int64_t index) {
  role present = c->plans[index].role;
  c->plans[index].categorical = true;
  return !present || present == ROLE_EXCLUDED || refuse_role(c, index, "categorical");
}

static bool mark_numeric(chooser *c, int64_t index) {
  c->plans[index].numeric = true;
  c->table->columns[index].likely_use = USE_NUMBER;
  return !c->plans[index].categorical ||
         REFUSE(c->why, "\"%s\" cannot be both --numeric and --categorical",
                c->table->columns[index].name);
}

static bool add_predictor(chooser *c, int64_t index) {
  column *chosen = &c->table->columns[index];
  if (c->plans[index].role) return refuse_role(c, index, "a predictor");
  if (chosen->use) return REFUSE(c->why, "--columns has \"%s\" twice", chosen->name);
  if (++c->predictors > SKF_REGRESSION_MOST_TERMS)
    return REFUSE(c->why, "the model has more terms than the limit of %d",
                  SKF_REGRESSION_MOST_TERMS);
  TRY(check_name(c, index));
  bool categorical = c->plans[index].categorical;
  chosen->guessed = !categorical && !c->plans[index].numeric;
  if (chosen->guessed) TRY(table_guess_late_use(c->table, index, c->why));
  if (chosen->guessed && chosen->padded)
    return REFUSE(c->why,
                  "column %" PRId64 " (%s) has leading zeros, as codes do; name it in "
                  "--categorical, --numeric or --exclude",
                  index + 1, chosen->name);
  if (chosen->guessed && chosen->coded)
    return REFUSE(c->why,
                  "column %" PRId64 " (%s) is named as a code, and repeats whole numbers; name it "
                  "in --categorical, --numeric or --exclude",
                  index + 1, chosen->name);
  if (!categorical && chosen->likely_use != USE_LEVEL) {
    table_choose(c->table, index, chosen->likely_use);
    return true;
  }
  int64_t most = c->options->most_levels ? c->options->most_levels : SKF_REGRESSION_MOST_LEVELS;
  TRY(table_choose_levels(c->table, index, most, c->why));
  chosen->levels->declared = categorical;
  return true;
}

static bool warn_if_unused(chooser *c, int64_t index) {
  const column *named = &c->table->columns[index];
  if (!named->use) print_message("\"%s\" is --categorical, but is not a predictor", named->name);
  return true;
}

static bool add_other_columns(chooser *c) {
  const table *t = c->table;
  if (t->has_row_labels)
    print_message("%s: the first column has no name, so it is taken as row labels", t->in->name);
  for (int64_t i = t->has_row_labels; i < t->column_count; i++)
    if (!c->plans[i].role) TRY(add_predictor(c, i));
  return true;
}

static bool start_interaction(chooser *c) {
  if (c->request->interactions.size / sizeof(skf_interaction) == SKF_REGRESSION_MOST_TERMS)
    return REFUSE(c->why, "there are more interactions than the limit of %d",
                  SKF_REGRESSION_MOST_TERMS);
  return buffer_append(&c->request->interactions, &(skf_interaction){0}, sizeof(skf_interaction),
                       c->why);
}

/* A factor is a predictor too. */
static bool add_factor(chooser *c, int64_t index) {
  request *r = c->request;
  if (!c->table->columns[index].use) TRY(add_predictor(c, index));
  ((skf_interaction *)(r->interactions.data + r->interactions.size))[-1].count++;
  return buffer_append(&r->factors, &c->table->columns[index].name, sizeof(char *), c->why);
}

static bool add_all_pairs(chooser *c) {
  const table *t = c->table;
  for (int64_t first = 0; first < t->slots; first++)
    for (int64_t second = first + 1; second < t->slots; second++)
      TRY(start_interaction(c) && add_factor(c, table_column_in_slot(t, first)) &&
          add_factor(c, table_column_in_slot(t, second)));
  return true;
}

/* Commas part the interactions, and colons their factors. Quotes hide either. */
static bool add_interactions(chooser *c, const char *list) {
  if (!list) return true;
  if (strcmp(list, "all") == 0) return add_all_pairs(c);
  buffer copy = {0};
  bool succeeded = buffer_append(&copy, list, strlen(list) + 1, c->why), quoted = false;
  for (char *start = copy.data, *at = start; succeeded && at < copy.data + copy.size; at++) {
    quoted ^= *at == '"';
    if (*at && (quoted || *at != ',')) continue;
    *at = '\0';
    succeeded = start_interaction(c) && for_each_named(c, "--interactions", start, ':', add_factor);
    start = at + 1;
  }
  buffer_free(&copy);
  return succeeded;
}

static bool choose_columns(chooser *c) {
  const fit_options *own = c->options;
  table *t = c->table;
  int64_t weight;
  TRY(table_guess_uses(t, c->why));
  TRY(for_each_named(c, "--target", own->targets, ',', mark_target));
  if (own->weights) TRY(table_find(t, own->weights, &weight, c->why) && mark_weight(c, weight));
  TRY(for_each_named(c, "--exclude", own->excluded, ',', mark_excluded));
  TRY(for_each_named(c, "--categorical", own->categorical, ',', mark_categorical));
  TRY(for_each_named(c, "--numeric", own->numeric, ',', mark_numeric));
  TRY(own->columns ? for_each_named(c, "--columns", own->columns, ',', add_predictor)
                   : add_other_columns(c));
  TRY(add_interactions(c, own->interactions));
  TRY(for_each_named(c, "--categorical", own->categorical, ',', warn_if_unused));
  for (int64_t i = 0; i < t->column_count; i++) {
    if (c->plans[i].role == ROLE_TARGET) table_choose(t, i, USE_NUMBER);
    if (c->plans[i].role == ROLE_WEIGHT) table_choose(t, i, USE_WEIGHT);
  }
  return true;
}

bool make_request(const settings *s, table *t, request *r, failure *why) {
  const fit_options *own = s->own;
  r->options = (skf_regression_options){.size = sizeof r->options,
                                        .degree = own->degree,
                                        .most_levels = own->most_levels,
                                        .ridge = s->ridge,
                                        .confidence = own->confidence,
                                        .no_intercept = own->no_intercept,
                                        .errors = own->errors,
                                        .method = s->method,
                                        .check = s->check,
                                        .seed = s->seed,
                                        .count = s->count,
                                        .keep_totals = own->keep_totals};
  buffer plans = {0};
  TRY(buffer_zeros(&plans, (double)t->column_count * sizeof(column_plan), why));
  bool succeeded = choose_columns(&(chooser){own, t, r, (column_plan *)plans.data, 0, why});
  buffer_free(&plans);
  TRY(succeeded);

  skf_interaction *interactions = (skf_interaction *)r->interactions.data;
  const char *const *factors = (const char *const *)r->factors.data;
  r->options.targets = (const char *const *)r->targets.data;
  r->options.target_count = (int64_t)(r->targets.size / sizeof(char *));
  r->options.interactions = interactions;
  r->options.interaction_count = (int64_t)(r->interactions.size / sizeof *interactions);
  for (int64_t i = 0; i < r->options.interaction_count; factors += interactions[i++].count)
    interactions[i].columns = factors;
  return true;
}

void request_free(request *r) {
  buffer_free(&r->targets);
  buffer_free(&r->interactions);
  buffer_free(&r->factors);
}
