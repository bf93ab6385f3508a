/* How the values of options are read. */
#ifndef CLI_OPTION_VALUES_H
#define CLI_OPTION_VALUES_H

/* Each stores a value. It returns NULL, or what the text should have been. */
typedef const char *value_parser(const char *text, void *value);

value_parser parse_flag, parse_text, parse_count, parse_degree, parse_header, parse_no_header,
    parse_seed, parse_penalty, parse_bytes, parse_positive, parse_probability, parse_size,
    parse_levels, parse_sides, parse_method, parse_scheme, parse_sketch_kind, parse_model,
    parse_measurement, parse_device, parse_delimiter, parse_decimal_mark;

/* For a parser: finds the text in a list such as "a, b or c", and stores its position. */
const char *choose_word(const char *text, const char *words, int *position);

#endif
