/* What a sanitizer writes to standard error when it finds an error. */
#ifndef TARGET_SANITIZER_H
#define TARGET_SANITIZER_H

#include <stdbool.h>

/* The start of the line that opens the first report in `text`, or NULL. Leaks count if asked. */
const char *sanitizer_find_report(const char *text, bool with_leaks);

#endif
