#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

typedef struct {
  char path[PATH_MAX]; /* with links followed */
  char draft[PATH_MAX + 32];
  mode_t mode;
  bool is_stream; /* a pipe or device, which is written directly */
} destination;

/* These return false with errno set. */
static bool find_destination(const char *path, destination *to) {
  *to = (destination){0};
  struct stat about;
  if (stat(path, &about) == 0) {
    errno = EISDIR;
    if (S_ISDIR(about.st_mode) || access(path, W_OK) != 0) return false;
    to->is_stream = !S_ISREG(about.st_mode);
    to->mode = about.st_mode & ACCESSPERMS;
    return to->is_stream || realpath(path, to->path);
  }
  if (errno != ENOENT) return false;
  mode_t mask = umask(0);
  umask(mask);
  to->mode = DEFFILEMODE & ~mask;
  snprintf(to->path, sizeof to->path, "%s", path);
  return true;
}

static int open_draft(destination *to) {
  const char *slash = strrchr(to->path, '/');
  snprintf(to->draft, sizeof to->draft, "%.*s.sketchfit-XXXXXX",
           slash ? (int)(slash + 1 - to->path) : 0, to->path);
  return mkostemp(to->draft, O_CLOEXEC);
}

bool check_writable(const char *path, failure *why) {
  destination to;
  bool found = find_destination(path, &to);
  if (found && to.is_stream) return true;
  int descriptor = found ? open_draft(&to) : -1;
  if (descriptor < 0) return REFUSE(why, "%s: cannot write it: %s", path, strerror(errno));
  close(descriptor);
  unlink(to.draft);
  return true;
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

/* A signal handler can reach nothing but a global. */
static const char *volatile unfinished_draft;

static void remove_draft_and_stop(int number) {
  if (unfinished_draft) unlink(unfinished_draft);
  signal(number, SIG_DFL);
  raise(number);
}

static int replace_file(destination *to, bool compress, file_writer *writer, const void *content,
                        const failure *why) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    if (signal(signals[i], remove_draft_and_stop) == SIG_IGN) signal(signals[i], SIG_IGN);
  int descriptor = open_draft(to);
  if (descriptor < 0) return errno;
  unfinished_draft = to->draft;
  fchmod(descriptor, to->mode);
  int error = fill_file(descriptor, compress, writer, content);
  if (why->exit_status) error = ECANCELED;
  if (!error && rename(to->draft, to->path) != 0) error = errno;
  if (error) unlink(to->draft);
  unfinished_draft = NULL;
  return error;
}

bool write_file(const char *path, file_writer *writer, const void *content, failure *why) {
  why->exit_status = 0;
  bool compress = span_ends(span_of(path), ".gz");
  destination to;
  int error = find_destination(path, &to) ? 0 : errno;
  if (!error && to.is_stream) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    error = descriptor < 0 ? errno : fill_file(descriptor, compress, writer, content);
  } else if (!error) {
    error = replace_file(&to, compress, writer, content, why);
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
