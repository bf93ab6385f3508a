#include "replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves st_mode 0 if there is no such file yet. */
static int examine(const char *path, struct stat *about) {
  if (stat(path, about) != 0) {
    about->st_mode = 0;
    return errno == ENOENT && *path ? 0 : errno;
  }
  if (S_ISDIR(about->st_mode)) return EISDIR;
  return access(path, W_OK) == 0 ? 0 : errno;
}

static bool is_stream(const struct stat *about) {
  return about->st_mode && !S_ISREG(about->st_mode);
}

/* mkstemp would not apply the umask, which cannot be read without changing it for all threads. */
static int create_beside(const char *path, mode_t old_mode, skf_draft *draft) {
  snprintf(draft->target, sizeof draft->target, "%s", path);
  if (old_mode && !realpath(path, draft->target)) return errno;
  uint64_t tag;
  if (getentropy(&tag, sizeof tag) != 0) return errno;
  const char *slash = strrchr(draft->target, '/');
  snprintf(draft->name, sizeof draft->name, "%.*s.sketchfit-%016" PRIx64,
           slash ? (int)(slash + 1 - draft->target) : 0, draft->target, tag);
  mode_t mode = old_mode ? old_mode & ACCESSPERMS : DEFFILEMODE;
  draft->descriptor = open(draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (draft->descriptor < 0) return errno;
  if (old_mode) fchmod(draft->descriptor, mode);
  return 0;
}

int skf_open_draft(const char *path, skf_draft *draft) {
  struct stat about;
  int error = examine(path, &about);
  draft->name[0] = '\0';
  draft->descriptor = -1;
  if (error) return error;
  if (!is_stream(&about)) return create_beside(path, about.st_mode, draft);
  draft->descriptor = open(path, O_WRONLY | O_CLOEXEC);
  return draft->descriptor < 0 ? errno : 0;
}

int skf_finish_draft(const skf_draft *draft, int error) {
  if (!draft->name[0]) return error;
  if (!error && rename(draft->name, draft->target) != 0) error = errno;
  if (error) unlink(draft->name);
  return error;
}

int skf_check_replaceable(const char *path) {
  struct stat about;
  int error = examine(path, &about);
  if (error || is_stream(&about)) return error;
  skf_draft draft;
  error = skf_open_draft(path, &draft);
  if (error) return error;
  close(draft.descriptor);
  unlink(draft.name);
  return 0;
}

int skf_write_all(int descriptor, const char *data, size_t bytes) {
  while (bytes) {
    ssize_t written = write(descriptor, data, bytes);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return errno;
    data += written;
    bytes -= written;
  }
  return 0;
}

int skf_replace_file(const char *path, const void *data, size_t bytes) {
  skf_draft draft;
  int error = skf_open_draft(path, &draft);
  if (error) return error;
  error = skf_write_all(draft.descriptor, data, bytes);
  if (!error && draft.name[0] && fsync(draft.descriptor) != 0) error = errno;
  if (close(draft.descriptor) != 0 && !error) error = errno;
  return skf_finish_draft(&draft, error);
}
