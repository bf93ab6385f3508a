#include "io/columns.h"

#include <inttypes.h>

#include "io/csv_output.h"
#include "io/unicode.h"

static bool refuse_name(const table *t, const char *name, failure *why) {
  if (!t->header_line)
    return REFUSE(why,
                  "there is no column \"%s\": no header was found, so the columns are named 0 "
                  "to %" PRId64 "; use --header if the first row has names",
                  name, t->column_count - 1);
  suggestion meant = {.word = name};
  for (int64_t i = 0; i < t->column_count; i++) {
    if (!is_utf8(t->columns[i].name))
      return REFUSE(why,
                    "there is no column \"%s\", but line %" PRId64 ", column %" PRId64
                    " is not UTF-8 text; " ENCODING_ADVICE,
                    name, t->header_line, i + 1);
    suggestion_offer(&meant, t->columns[i].name);
  }
  if (meant.best && *meant.best)
    return REFUSE(why, "there is no column \"%s\"; did you mean \"%s\"?", name, meant.best);
  char list[400] = "";
  size_t length = 0;
  int64_t listed = 0;
  for (; listed < t->column_count && length + sizeof(excerpt) + 4 < sizeof list; listed++)
    length += snprintf(list + length, sizeof list - length, "%s\"%s\"", listed ? ", " : "",
                       excerpt_of(span_of(t->columns[listed].name)).text);
  return REFUSE(why, "there is no column \"%s\"; line %" PRId64 " names %s%s", name, t->header_line,
                list, listed < t->column_count ? ", ..." : "");
}

static bool matches(const char *name, span wanted, bool exactly) {
  if (!exactly && *name == '\'' && looks_like_formula(name + 1) && *wanted.start != '\'') name++;
  span rest = span_of(name);
  if (exactly)
    return span_length(rest) == span_length(wanted) &&
           memcmp(name, wanted.start, span_length(wanted)) == 0;
  return same_but_for_case(rest, wanted);
}

/* Returns how many match, up to two. */
static int find_matches(const table *t, const char *name, int64_t *found) {
  span wanted = trimmed(span_of(name));
  int count = 0;
  for (int exactly = 1; exactly >= 0 && !count; exactly--)
    for (int64_t i = 0; i < t->column_count && count < 2; i++)
      if (matches(t->columns[i].name, wanted, exactly)) found[count++] = i;
  return count;
}

bool table_has(const table *t, const char *name) {
  int64_t found[2];
  return find_matches(t, name, found) > 0;
}

bool table_find(const table *t, const char *name, int64_t *index, failure *why) {
  int64_t found[2] = {0};
  int count = find_matches(t, name, found);
  *index = found[0];
  if (!count) return refuse_name(t, excerpt_of(trimmed(span_of(name))).text, why);
  return count == 1 ||
         REFUSE(why,
                "line %" PRId64 ": columns %" PRId64 " and %" PRId64
                " are both named \"%s\"; rename one",
                t->header_line, found[0] + 1, found[1] + 1, t->columns[found[1]].name);
}

bool table_find_unused(const table *t, const char *name, int64_t *index, failure *why) {
  TRY(table_find(t, name, index, why));
  return t->columns[*index].use == USE_NOTHING ||
         REFUSE(why, "the column \"%s\" is chosen twice", t->columns[*index].name);
}

bool table_choose_named(table *t, const char *name, column_use use, failure *why) {
  int64_t index;
  TRY(table_find_unused(t, name, &index, why));
  table_choose(t, index, use);
  return true;
}

static bool copy_names(const record *r, name_list *names, failure *why) {
  TRY(buffer_zeros(&names->list, (double)r->filled * sizeof(char *), why));
  TRY(buffer_zeros(&names->text, (double)r->text.size + (double)r->filled, why));
  names->names = (const char **)names->list.data;
  for (char *text = names->text.data; names->count < r->filled; names->count++) {
    span field = record_field(r, names->count);
    names->names[names->count] = text;
    text = (char *)mempcpy(text, field.start, span_length(field)) + 1;
  }
  return true;
}

bool split_names(const char *option, const char *value, char delimiter, name_list *names,
                 failure *why) {
  record r = {0};
  span text = span_of(value);
  bool succeeded = (take_record(&text, delimiter, &r, why) && !span_length(text) && r.filled) ||
                   REFUSE(why, "%s takes names with %c between them, as in a%c\"b%c c\"", option,
                          delimiter, delimiter, delimiter);
  succeeded = succeeded && copy_names(&r, names, why);
  record_free(&r);
  return succeeded;
}

void name_list_free(name_list *names) {
  buffer_free(&names->list);
  buffer_free(&names->text);
  *names = (name_list){0};
}
