#include "io/signals.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
enum { ENDINGS = sizeof endings / sizeof *endings };

/* A signal handler can reach nothing but globals. */
static pthread_t main_thread;
static const char *volatile unfinished;
static sigset_t usual_mask;

/* Any thread may get the signal. Only the main one knows that it is not making a file just now. */
static void end_program(int number) {
  if (pthread_self() != main_thread) {
    pthread_kill(main_thread, number);
    return;
  }
  if (unfinished) unlink(unfinished);
  signal(number, SIG_DFL);
  raise(number);
}

void catch_signals(void) {
  main_thread = pthread_self();
  for (int i = 0; i < ENDINGS; i++)
    if (signal(endings[i], end_program) == SIG_IGN) signal(endings[i], SIG_IGN);
}

void hold_signals(void) {
  sigset_t held;
  sigemptyset(&held);
  for (int i = 0; i < ENDINGS; i++) sigaddset(&held, endings[i]);
  pthread_sigmask(SIG_BLOCK, &held, &usual_mask);
}

void release_signals(void) { pthread_sigmask(SIG_SETMASK, &usual_mask, NULL); }

void remove_on_signal(const char *path) { unfinished = path; }
