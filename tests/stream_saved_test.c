/* Saved accumulators: resuming, damage, versions, and failures during a save. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/streams.h"

enum { ROOM = 4096, VERSION_AT = 8, LEVEL_AT = 28, COLS_AT = 32, WAITING_AT = 64 };

static skf_accumulator_info described(const skf_accumulator *accumulator) {
  skf_accumulator_info info = {.size = sizeof info};
  CHECK_OK(skf_accumulator_describe(context, accumulator, &info));
  return info;
}

typedef struct {
  char name[32], file[48];
} folder;

static folder new_folder(void) {
  folder made = {.name = "/tmp/sketchfit-test-XXXXXX"};
  CHECK(mkdtemp(made.name) != NULL);
  snprintf(made.file, sizeof made.file, "%s/saved", made.name);
  return made;
}

static void remove_folder(const folder *old) { CHECK(!unlink(old->file) && !rmdir(old->name)); }

TEST(a_loaded_accumulator_goes_on_where_it_stopped) {
  folder place = new_folder();
  shrink_stream_blocks();
  for (int trial = 0; trial < trial_count(16, 4); trial++) {
    describe_case("trial %d", trial);
    skf_dtype dtype = trial % 4;
    request asked = {.a = random_matrix(700, 5, dtype),
                     random_matrix(700, 2, dtype),
                     new_matrix(700, 1, skf_real_dtype(dtype)),
                     .statistics = true,
                     .options = {.intercept = trial % 3, .method = trial % 5 == 0}};
    for (int64_t i = 0; i < 700; i++) skf_set(asked.weights, i, 0, (double)(i % 7));
    skf_accumulator *accumulator = accumulator_for(asked);
    for (int64_t stop = 0; stop <= 700; stop += stop < 4 ? 4 : 348) {
      int64_t done = described(accumulator).rows;
      add_ragged(accumulator, asked, done, stop - done, 90);
      CHECK_OK(skf_accumulator_set_note(context, accumulator, &stop, sizeof stop));
      CHECK_OK(skf_accumulator_save(context, accumulator, place.file));
      skf_accumulator_destroy(accumulator);
      if (!CHECK_OK(skf_accumulator_load(context, place.file, &accumulator))) return;
      skf_accumulator_info info = described(accumulator);
      CHECK(info.rows == stop && info.used_rows == stop - skf_ceil_div(stop, 7));
      CHECK(info.note_bytes == sizeof stop && !memcmp(info.note, &stop, sizeof stop));
    }
    check_like_lstsq(solve_accumulator(accumulator, asked), asked);
    skf_accumulator_destroy(accumulator);
  }
  remove_folder(&place);
}

/* Rows (i, i^2) for i = 0 to 4 and b = (1, 2, 5, 10, 18), with an intercept. The file has them
 * 1,000 times in its triangle, and once more as waiting rows of weight 2. */
static size_t read_version_1(char *data) {
  FILE *file = fopen(FIXTURES "/accumulator_version_1.skf", "rb");
  if (!file) abort();
  size_t bytes = fread(data, 1, ROOM, file);
  fclose(file);
  return bytes;
}

TEST(a_version_1_file_still_loads) {
  char data[ROOM];
  skf_accumulator *loaded;
  if (!CHECK_OK(skf_accumulator_from_bytes(context, data, read_version_1(data), &loaded))) return;
  skf_accumulator_info info = described(loaded);
  CHECK(info.rows == 5005 && info.intercept && !memcmp(info.note, "fixture", info.note_bytes));
  answer got = solve_accumulator(loaded, (request){.a = new_matrix(0, 2, SKF_FLOAT64),
                                                   new_matrix(0, 1, SKF_FLOAT64),
                                                   .options.intercept = 1});
  CHECK_AT_MOST(relative_error(got.x, listed_matrix(3, 1, (double[]){38 / 35., -13 / 35., 8 / 7.})),
                1e-13);
  CHECK_AT_MOST(fabs(got.report.residual_norm / sqrt(1002 * 4 / 35.) - 1), 1e-13);
  uint64_t bytes = 10;
  CHECK_STATUS(skf_accumulator_to_bytes(context, loaded, data, &bytes), SKF_INVALID_ARGUMENT);
  CHECK_OK(skf_accumulator_to_bytes(context, loaded, NULL, &bytes));
  char again[ROOM];
  CHECK_OK(skf_accumulator_to_bytes(context, loaded, again, &bytes));
  CHECK(bytes == read_version_1(data) && !memcmp(again, data, bytes));
  skf_accumulator_destroy(loaded);
}

static void check_refused(const char *data, size_t bytes, const char *words) {
  skf_accumulator *loaded;
  CHECK_STATUS(skf_accumulator_from_bytes(context, data, bytes, &loaded), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
  CHECK(loaded == NULL);
}

/* Changes a byte, and mends the checksum. */
static void check_forgery_refused(size_t at, char value, const char *words) {
  char data[ROOM];
  size_t bytes = read_version_1(data);
  uint64_t sum = UINT64_C(0xcbf29ce484222325);
  data[at] = value;
  for (size_t i = 0; i < bytes - sizeof sum; i++) sum = (sum ^ (uint8_t)data[i]) * 0x100000001b3;
  memcpy(data + bytes - sizeof sum, &sum, sizeof sum);
  check_refused(data, bytes, words);
}

TEST(damaged_and_newer_files_are_refused) {
  char data[ROOM];
  size_t bytes = read_version_1(data);
  for (size_t at = 0; at < bytes; at++) {
    describe_case("byte %zu", at);
    check_refused(data, at, at < VERSION_AT ? "is not a saved accumulator" : "is damaged");
    data[at] ^= 1 << at % 7 << 1;
    check_refused(data, bytes, at < VERSION_AT ? "is not a" : at < 12 ? "version" : "checksum");
    data[at] ^= 1 << at % 7 << 1;
  }
  check_forgery_refused(VERSION_AT, 2, "format version 2");
  check_forgery_refused(LEVEL_AT, 99, "contradicts");
  check_forgery_refused(COLS_AT, 3, "length");
  check_forgery_refused(COLS_AT + 7, 1, "impossible");
  check_forgery_refused(WAITING_AT, 6, "length");
  skf_accumulator *loaded;
  CHECK_STATUS(skf_accumulator_load(context, FIXTURES "/absent", &loaded), SKF_IO_ERROR);
  CHECK_MESSAGE("absent: cannot read it: No such file");
  CHECK_STATUS(skf_accumulator_load(context, FIXTURES, &loaded), SKF_IO_ERROR);
}

/* Returns how many there were. */
static size_t remove_drafts(const folder *place) {
  char pattern[64];
  glob_t found = {0};
  snprintf(pattern, sizeof pattern, "%s/.sketchfit-*", place->name);
  glob(pattern, 0, NULL, &found);
  size_t count = found.gl_pathc;
  for (size_t i = 0; i < count; i++) unlink(found.gl_pathv[i]);
  globfree(&found);
  return count;
}

/* The child may write only half the file. It is then killed, or told that there is no room. */
static int save_in_child(const skf_accumulator *accumulator, const char *path, bool killed) {
  pid_t child = fork();
  if (!child) {
    signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200, 200});
    _exit(skf_accumulator_save(context, accumulator, path));
  }
  int status;
  waitpid(child, &status, 0);
  return status;
}

TEST(a_full_disk_or_a_kill_leaves_the_old_file) {
  if (backend != TEST_CPU) {
    skip_test("forks");
    return;
  }
  request asked = {.a = random_matrix(20, 3, SKF_FLOAT64), random_matrix(20, 1, SKF_FLOAT64)};
  skf_accumulator *accumulator = accumulator_for(asked), *loaded;
  folder place = new_folder();
  CHECK_OK(add_block(accumulator, asked, 0, 10));
  CHECK_OK(skf_accumulator_save(context, accumulator, place.file));
  CHECK_OK(add_block(accumulator, asked, 10, 10));
  int status = save_in_child(accumulator, place.file, false);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == SKF_IO_ERROR);
  CHECK(remove_drafts(&place) == 0);
  status = save_in_child(accumulator, place.file, true);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
  CHECK(remove_drafts(&place) == 1);
  if (CHECK_OK(skf_accumulator_load(context, place.file, &loaded)))
    CHECK(described(loaded).rows == 10);
  CHECK_STATUS(skf_accumulator_save(context, accumulator, "/dev/full"), SKF_IO_ERROR);
  CHECK_MESSAGE("No space left");
  skf_accumulator_destroy(loaded);
  skf_accumulator_destroy(accumulator);
  remove_folder(&place);
}
