/* Teams of ranks for tests. Every rank draws the same random numbers, so each can build the whole
 * problem, solve it alone on `context`, and then take its own part. */
#ifndef TEST_TEAM_H
#define TEST_TEAM_H

#include <sketchfit/mpi.h>

#include "support/solving.h"

enum { MOST_RANKS = 4 };

/* What this rank has handed to its reducer. */
typedef struct {
  int64_t collectives, bytes;
} traffic;

typedef struct {
  MPI_Comm comm;
  int rank, ranks;
  skf_context *ctx;
  bool on_cpu;
} team;

/* The world cut into teams of `size`, of which the last may be smaller. With `mixed`, the odd ranks
 * use the CPU whatever the back end. */
team open_team(int size, bool mixed);
team open_team_with(int size, bool mixed, skf_context_options options);
void close_team(team *self);

/* Opens a team of each size in turn, and runs a share of the trials on it. */
void try_on_teams(int trials, void (*body)(const team *self, int trial));

/* Counts the team's traffic from now on, into a total that must outlive it. */
void count_traffic(const team *self, traffic *total);

typedef struct {
  int64_t first, count;
} part;

/* This rank's rows under a random split, in which empty and tiny parts are common. */
part random_part(const team *self, int64_t rows);
part even_part(const team *self, int64_t rows);

/* A host copy of those rows, in this rank's own choice of layout; with none, its data is NULL. */
skf_matrix own_rows(const team *self, skf_matrix whole, part own);

/* The same, in the memory of this rank's device. */
skf_matrix own_placed(const team *self, skf_matrix whole, part own);

/* Solves together, and checks that all ranks get the same bits and message. */
answer solve_together(const team *self, request whole, part own);

/* Whether all ranks have the same entries in a host matrix, or the same message. */
bool same_on_all_ranks(const team *self, skf_matrix host);
bool same_message(const team *self);

/* Checks a collective call's status, and that all ranks have one message with these words. */
#define CHECK_TOGETHER(self, call, wanted, words)                                                  \
  check_together((self), (call), (wanted), (words), __FILE__, __LINE__)
bool check_together(const team *self, skf_status got, skf_status wanted, const char *words,
                    const char *file, int line);

#endif
