#include "target/socket/dialogue.h"

#include <string.h>

static void skip(struct bytes *rest, size_t size)
{
    rest->data += size;
    rest->size -= size;
}

static bool skip_text(struct bytes *rest, const char *text)
{
    size_t length = strlen(text);
    bool is_there = rest->size >= length && memcmp(rest->data, text, length) == 0;

    skip(rest, is_there ? length : 0);
    return is_there;
}

bool dialogue_next(struct bytes *rest, struct bytes *message)
{
    message->size = 0;
    while (rest->size && !message->size) {
        const uint8_t *marker =
            memmem(rest->data, rest->size, DIALOGUE_MARKER, strlen(DIALOGUE_MARKER));
        *message = (struct bytes){rest->data, marker ? (size_t)(marker - rest->data) : rest->size};
        skip(rest, message->size);
        if (skip_text(rest, DIALOGUE_MARKER) && !skip_text(rest, "\n"))
            skip_text(rest, "\r\n");
    }
    return message->size > 0;
}
