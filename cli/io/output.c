#include "io/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "io/signals.h"
#include "replace.h"

bool check_writable(const char *path, failure *why) {
  hold_signals();
  int error = skf_check_replaceable(path);
  release_signals();
  return !error || REFUSE(why, "%s: cannot write it: %s", path, strerror(error));
}

bool check_not_input(const char *output, const char *input, failure *why) {
  struct stat written, read;
  if (!output || stat(output, &written) != 0 || stat(input, &read) != 0) return true;
  bool same =
      S_ISREG(read.st_mode) && written.st_dev == read.st_dev && written.st_ino == read.st_ino;
  return !same || REFUSE(why, "%s is the input, which would be lost; name another output", output);
}

/* Remembers the first error, since errno belongs to whichever thread met it. */
typedef struct {
  gzFile file;
  int error;
} sink;

static ssize_t write_to_sink(void *cookie, const char *data, size_t bytes) {
  sink *s = cookie;
  if (!s->error && gzfwrite(data, 1, bytes, s->file) != bytes) s->error = errno ? errno : EIO;
  return s->error ? 0 : (ssize_t)bytes;
}

/* Closes the descriptor, and returns an errno value or 0. */
static int fill_file(int descriptor, bool compress, file_writer *writer, const void *content) {
  sink s = {.file = gzdopen(descriptor, compress ? "wb1" : "wbT")};
  if (!s.file) {
    close(descriptor);
    return ENOMEM;
  }
  FILE *file = fopencookie(&s, "w", (cookie_io_functions_t){.write = write_to_sink});
  if (file) writer(file, content);
  if ((!file || fclose(file) != 0) && !s.error) s.error = ENOMEM;
  if (gzclose(s.file) != Z_OK && !s.error) s.error = errno ? errno : EIO;
  return s.error;
}

/* A pipe gets no draft, and opening one may wait for ever, so signals are then let through. */
static int open_guarded_draft(const char *path, skf_draft *draft) {
  struct stat about;
  if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) return skf_open_draft(path, draft);
  hold_signals();
  int error = skf_open_draft(path, draft);
  if (!error) remove_on_signal(draft->name);
  release_signals();
  return error;
}

bool write_file(const char *path, file_writer *writer, const void *content, failure *why) {
  why->exit_status = 0;
  skf_draft draft;
  int error = open_guarded_draft(path, &draft);
  if (!error) {
    error = fill_file(draft.descriptor, span_ends(span_of(path), ".gz"), writer, content);
    error = skf_finish_draft(&draft, why->exit_status ? ECANCELED : error);
    remove_on_signal(NULL);
  }
  if (why->exit_status) return false;
  return !error || FAIL(why, "%s: cannot write it: %s", path, strerror(error));
}

void write_items(FILE *file, int64_t count, item_formatter *format, const void *content) {
  enum { RUN = 4096 };
  int error = 0;
#pragma omp parallel for ordered schedule(static, 1) if (count > 4 * RUN)
  for (int64_t first = 0; first < count; first += RUN) {
    char text[RUN * ITEM_CHARS], *end = text;
    for (int64_t i = first; i < first + RUN && i < count; i++) end = format(end, content, i);
#pragma omp ordered
    if (!error && fwrite(text, end - text, 1, file) != 1 && ferror(file)) error = errno;
  }
  if (error) errno = error;
}
