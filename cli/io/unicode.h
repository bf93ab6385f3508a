/* Text that Unicode can spell in several ways. */
#ifndef CLI_IO_UNICODE_H
#define CLI_IO_UNICODE_H

#include "io/text.h"

/* Each gives a new string, or NULL if the text is not UTF-8 or there is no memory. */

/* With each accent joined to its letter (NFC). */
char *composed(span text);

/* Also without letter case, invisible characters and variants such as the no-break space. */
char *case_folded(span text);

/* Whether they are equal once folded. */
bool same_but_for_case(span first, span second);

#endif
