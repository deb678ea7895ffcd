/* Lists of strings that own their items. A zeroed one is empty. */
#ifndef BASE_STRINGS_H
#define BASE_STRINGS_H

#include <stdbool.h>

#include "base/array.h"

typedef ARRAY(char *) strings;

bool strings_have(const strings *list, const char *text);
/* Takes `text` over, and adds it unless it is there. */
void strings_add_once(strings *list, char *text);
void strings_free(strings *list);

#endif
