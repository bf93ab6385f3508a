/* Numbers to and from text, exactly and whatever the locale. */
#ifndef CLI_IO_NUMBER_H
#define CLI_IO_NUMBER_H

#ifdef __cplusplus
extern "C" {
#endif

/* Reads the number that the text starts with. Returns where it ends, or NULL if there is none. A
 * leading + and Fortran's D for E are allowed; so are nan and inf. */
const char *parse_number(const char *text, const char *end, char decimal_mark, double *value);

enum { NUMBER_CHARS = 24 };

/* Writes the shortest text that reads back as `value`, and returns where it ends. */
char *format_number(char *text, double value);
char *format_integer(char *text, long long value);

#ifdef __cplusplus
}
#endif
#endif
