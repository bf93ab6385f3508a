#include "fit/feed.h"

bool describe_rows(const table *t, const double *values, int64_t rows, buffer *columns,
                   skf_table *part, failure *why) {
  TRY(buffer_reserve(columns, t->slots * sizeof(skf_column), why));
  skf_column *described = (skf_column *)columns->data;
  for (const column *c = t->columns; c < t->columns + t->column_count; c++) {
    if (c->use == USE_NOTHING) continue;
    skf_column *slot = &described[c->slot];
    *slot = (skf_column){.name = c->name,
                         .values = rows ? values + c->slot : NULL,
                         .step = t->slots,
                         .type = c->use == USE_DATE ? SKF_DATES : SKF_NUMBERS};
    if (c->use != USE_LEVEL) continue;
    slot->type = SKF_CATEGORIES;
    slot->levels = c->levels->names;
    slot->level_count = c->levels->count;
  }
  *part = (skf_table){described, t->slots, rows};
  return true;
}

static bool start_pass(feed *f) {
  if (f->passes++) TRY(table_rewind(f->table, f->why));
  progress_clear(&f->bar);
  f->bar = progress_start(f->passes == 1 ? "rows" : "rows, read again");
  f->rows_read = 0;
  return true;
}

/* The first block has the columns even if there are no rows. */
static bool read_next(feed *f, int64_t index, skf_table *part) {
  *part = (skf_table){0};
  if (!index) TRY(start_pass(f));
  if (index && input_is_spent(f->table->in)) return true;
  f->rows.values.size = 0;
  int64_t rows;
  do { /* the library would have to gather blocks that are not well taller than wide */
    TRY(table_read(f->table, &f->rows, f->why));
    rows = table_row_count(f->table, &f->rows);
  } while (rows < 2 * (f->table->slots + 2) && !input_is_spent(f->table->in));
  f->rows_read += rows;
  progress_update(&f->bar, f->rows_read, input_fraction(f->table->in));
  return describe_rows(f->table, (const double *)f->rows.values.data, rows, &f->columns, part,
                       f->why);
}

int feed_block(void *user, int64_t index, skf_table *part) {
  feed *f = user;
  bool succeeded = read_next(f, index, part);
  if (!part->columns) progress_clear(&f->bar);
  return !succeeded;
}

void feed_free(feed *f) {
  progress_clear(&f->bar);
  buffer_free(&f->rows.values);
  buffer_free(&f->columns);
}
