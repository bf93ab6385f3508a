/* Keeps a signal that ends the program from leaving a draft behind. Only the main thread may call
 * these. */
#ifndef CLI_IO_SIGNALS_H
#define CLI_IO_SIGNALS_H

/* Takes over SIGINT, SIGTERM and SIGHUP, unless they are ignored. They still end the program. */
void catch_signals(void);

/* Bracket a short step during which a file exists that a signal would not remove. */
void hold_signals(void);
void release_signals(void);

/* Names the file that a signal removes first, or NULL. The text is not copied. */
void remove_on_signal(const char *path);

#endif
