#include <math.h>
#include <sketchfit/regression.h>
#include <stdbool.h>

typedef struct {
  const char *at, *end;
} cursor;

static bool take_sign(cursor *text, char sign) {
  bool found = text->at < text->end && *text->at == sign;
  text->at += found;
  return found;
}

static bool take_digits(cursor *text, int count, int most, int *value) {
  if (text->end - text->at < count) return false;
  *value = 0;
  for (int i = 0; i < count; i++) {
    if (text->at[i] < '0' || text->at[i] > '9') return false;
    *value = 10 * *value + text->at[i] - '0';
  }
  text->at += count;
  return *value <= most;
}

static bool take_day(cursor *text, int *days) {
  static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  const int days_to_1970 = 719528; /* from the start of year 0, a leap year */
  int year, month, day;
  if (!take_digits(text, 4, 9999, &year) || !take_sign(text, '-') ||
      !take_digits(text, 2, 12, &month) || !take_sign(text, '-') ||
      !take_digits(text, 2, 31, &day) || !month || !day)
    return false;
  bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  int leap_days = (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400 + (leap && month > 2);
  *days = 365 * year + leap_days + before[month - 1] + day - 1 - days_to_1970;
  return day <= before[month] - before[month - 1] + (leap && month == 2);
}

static bool take_time(cursor *text, double *seconds) {
  int hour, minute, second = 0, digit;
  if (!take_digits(text, 2, 24, &hour) || !take_sign(text, ':') ||
      !take_digits(text, 2, 59, &minute))
    return false;
  double fraction = 0, unit = 1;
  if (take_sign(text, ':')) {
    if (!take_digits(text, 2, 60, &second)) return false;
    if (take_sign(text, '.') || take_sign(text, ',')) {
      while (take_digits(text, 1, 9, &digit)) {
        unit /= 10;
        fraction += digit * unit;
      }
      if (unit == 1) return false;
    }
  }
  *seconds = 3600 * hour + 60 * minute + second + fraction;
  return hour < 24 || *seconds == 86400;
}

static bool take_zone(cursor *text, double *seconds) {
  int hours, minutes = 0;
  if (text->at == text->end || take_sign(text, 'Z')) return true;
  bool west = take_sign(text, '-');
  if ((!west && !take_sign(text, '+')) || !take_digits(text, 2, 23, &hours)) return false;
  if ((take_sign(text, ':') || text->at < text->end) && !take_digits(text, 2, 59, &minutes))
    return false;
  *seconds += (west ? 60 : -60) * (60 * hours + minutes);
  return true;
}

double skf_parse_date(const char *text, size_t bytes) {
  if (!text) return NAN;
  cursor rest = {text, text + bytes};
  int days;
  double seconds = 0;
  if (!take_day(&rest, &days)) return NAN;
  if (take_sign(&rest, 'T') || take_sign(&rest, ' '))
    if (!take_time(&rest, &seconds) || !take_zone(&rest, &seconds)) return NAN;
  return rest.at == rest.end ? days + seconds / 86400 : NAN;
}
