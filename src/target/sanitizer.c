#include "target/sanitizer.h"

#include <string.h>

#include "base/memory.h"

const char *sanitizer_find_report(const char *text, bool with_leaks)
{
    static const char *const openings[] = {
        "ERROR: LeakSanitizer: ",
        "ERROR: AddressSanitizer: ",
        "WARNING: MemorySanitizer: ",
        "WARNING: ThreadSanitizer: ",
        "ERROR: UndefinedBehaviorSanitizer: ",
        ": runtime error: ",
    };
    const char *first = NULL;

    for (size_t i = !with_leaks; i < COUNT_OF(openings); i++) {
        const char *found = strstr(text, openings[i]);
        /* UndefinedBehaviorSanitizer's follows FILE:LINE:COLUMN, and other programs' do not. */
        if (found && openings[i][0] == ':' && (found == text || !strchr("0123456789", found[-1])))
            continue;
        if (found && (!first || found < first))
            first = found;
    }
    while (first && first > text && first[-1] != '\n')
        first--;
    return first;
}
