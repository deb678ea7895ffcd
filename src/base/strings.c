#include "base/strings.h"

#include <string.h>

bool strings_have(const strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strings_add_once(strings *list, char *text)
{
    if (strings_have(list, text))
        free(text);
    else
        array_push(list, text);
}

void strings_free(strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    array_free(list);
}
