#include "base/text.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

bool text_to_u64(const char *text, uint64_t *value)
{
    bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *digits = hex ? text + 2 : text;

    if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(digits, NULL, hex ? 16 : 10);
    return errno == 0;
}

/* The length of the printable UTF-8 character at `s`, or 0 if there is none. */
static size_t printable_length(const unsigned char *s)
{
    static const uint32_t least[] = {0, 0, 0xa0 /* past the C1 controls */, 0x800, 0x10000};

    if (s[0] < 0x80)
        return s[0] >= 0x20 && s[0] != 0x7f;
    size_t length = s[0] >= 0xf8 ? 0 : s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : s[0] >= 0xc0 ? 2 : 0;
    uint32_t code = s[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3f);
    }
    if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        return 0;
    return length;
}

char *text_printable(const char *text)
{
    char *copy = mem_strdup(text);

    for (char *at = copy; *at;) {
        size_t length = printable_length((unsigned char *)at);
        if (length)
            at += length;
        else
            *at++ = '?';
    }
    return copy;
}

json_t *text_json(const char *text)
{
    if (!text)
        return json_null();
    json_t *json = json_string(text);
    if (json)
        return json;
    char *safe = text_printable(text);
    json = json_string(safe);
    free(safe);
    return json;
}

char *text_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./@:,=";

    if (text[0] && !text[strspn(text, plain)])
        return mem_strdup(text);
    char *word = mem_alloc(strlen(text) + 1, 4), *at = word;
    *at++ = '\'';
    for (; *text; text++)
        at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    *at = '\'';
    return word;
}
