#include "fuzz/mutate/dictionary.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file_list.h"
#include "base/hash.h"
#include "base/text.h"

#define MAX_LINE_WARNINGS 10

struct cursor {
    const uint8_t *at, *end;
};

struct token {
    uint8_t data[MAX_TOKEN_SIZE];
    size_t size;
    uint64_t level;
};

void dictionary_free(struct dictionary *dictionary)
{
    for (size_t i = 0; i < dictionary->tokens.count; i++)
        free(dictionary->tokens.items[i].data);
    array_free(&dictionary->tokens);
    map_free(&dictionary->known);
}

void dictionary_add(struct dictionary *dictionary, const uint8_t *data, size_t size)
{
    uint64_t hash = hash_bytes(data, size);

    if (map_get(&dictionary->known, hash) != MAP_NONE)
        return;
    map_put(&dictionary->known, hash, 0);
    array_push(&dictionary->tokens, (struct bytes){mem_copy(data, size), size});
}

static bool take(struct cursor *cursor, const char *text)
{
    size_t length = strlen(text);

    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, text, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

/* Editors and web pages leave no-break spaces behind, and joined files a byte order mark. */
static void skip_blanks(struct cursor *line)
{
    while (take(line, " ") || take(line, "\t") || take(line, "\xc2\xa0") ||
           take(line, "\xef\xbb\xbf"))
        ;
}

static bool only_comment_follows(struct cursor line)
{
    skip_blanks(&line);
    return line.at == line.end || *line.at == '#';
}

/* Reads what follows a backslash. Returns the byte, or -1. */
static int read_escape(struct cursor *line)
{
    static const char *const escapes[][2] = {
        {"\\", "\\"}, {"\"", "\""}, {"n", "\n"}, {"r", "\r"}, {"t", "\t"},
    };

    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (take(line, escapes[i][0]))
            return escapes[i][1][0];
    if (!take(line, "x") || line->end - line->at < 2 || !isxdigit(line->at[0]) ||
        !isxdigit(line->at[1]))
        return -1;
    char digits[] = {(char)line->at[0], (char)line->at[1], '\0'};
    line->at += 2;
    return (int)strtol(digits, NULL, 16);
}

/* These return NULL, or what is wrong with the line. */

static const char *read_value(struct cursor *line, struct token *token)
{
    /* As in AFL, a quote inside the value needs no backslash. */
    bool closed_at_end = line->at < line->end && line->end[-1] == '"';

    while (line->at < line->end) {
        int byte = *line->at++;
        bool comment_could_follow = !closed_at_end || line->at == line->end || isblank(*line->at);
        if (byte == '"' && comment_could_follow && only_comment_follows(*line))
            return token->size ? NULL : "the token is empty";
        if (byte == '\\' && (byte = read_escape(line)) < 0)
            return "a backslash must start \\\\, \\\", \\n, \\r, \\t or \\xNN";
        if (token->size == MAX_TOKEN_SIZE)
            return "the token is longer than 128 bytes";
        token->data[token->size++] = (uint8_t)byte;
    }
    return "the line does not end with a closing \"";
}

static const char *read_line(struct cursor line, struct token *token)
{
    while (line.at < line.end && !strchr("\"=@ \t", *line.at))
        line.at++;
    if (take(&line, "@"))
        for (; line.at < line.end && isdigit(*line.at); line.at++)
            token->level = MIN(token->level, UINT32_MAX) * 10 + (uint64_t)(*line.at - '0');
    skip_blanks(&line);
    take(&line, "=");
    skip_blanks(&line);
    if (!take(&line, "\""))
        return "expected \"token\" or name=\"token\", with straight double quotes";
    return read_value(&line, token);
}

static struct cursor next_line(struct cursor *text)
{
    struct cursor line = {text->at, text->at};

    while (line.end < text->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    text->at = line.end;
    take(text, "\r");
    take(text, "\n");
    while (line.end > line.at && isspace(line.end[-1]))
        line.end--;
    skip_blanks(&line);
    return line;
}

size_t dictionary_parse(struct dictionary *dictionary, struct bytes text, const char *name,
                        uint64_t level, const struct listener *listener)
{
    struct cursor rest = {text.data, text.data + text.size};
    size_t good = 0, bad = 0;

    for (size_t number = 1; rest.at < rest.end; number++) {
        struct cursor line = next_line(&rest);
        struct token token = {0};

        /* DOS editors end a file with Ctrl-Z. */
        if (only_comment_follows(line) || *line.at == 0x1a)
            continue;
        const char *problem = read_line(line, &token);
        if (problem && ++bad <= MAX_LINE_WARNINGS)
            listener_say(listener, SEVERITY_WARNING, "%s, line %zu is left out: %s", name, number,
                         problem);
        if (!problem && token.level <= level)
            dictionary_add(dictionary, token.data, token.size);
        good += !problem;
    }
    if (bad > MAX_LINE_WARNINGS)
        listener_say(listener, SEVERITY_WARNING, "%s: %zu more bad lines are left out", name,
                     bad - MAX_LINE_WARNINGS);
    return good;
}

static int load_file(struct dictionary *dictionary, const char *path, uint64_t level,
                     const struct listener *listener, struct error *err)
{
    struct bytes text;
    int result = 0;

    if (file_read(path, MAX_DICTIONARY_SIZE, &text, err))
        return error_remedy(err,
                            "-x takes a dictionary file, or a folder with a token in each file");
    if (text.size >= 2 && (!memcmp(text.data, "\xff\xfe", 2) || !memcmp(text.data, "\xfe\xff", 2) ||
                           !text.data[0] || !text.data[1])) {
        error_set(err, "the dictionary %s is UTF-16 or binary, not plain text", path);
        result = error_remedy(err, "save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8");
    } else if (dictionary_parse(dictionary, text, path, level, listener) == 0) {
        error_set(err, "the dictionary %s holds no token", path);
        result = error_remedy(err, "write one on each line, as \"token\" or name=\"token\"");
    }
    free(text.data);
    return result;
}

static int load_folder(struct dictionary *dictionary, const char *path,
                       const struct listener *listener, struct error *err)
{
    struct file_list listing;
    size_t good = 0;

    if (file_list_read(path, NULL, &listing, err))
        return -1;
    for (size_t i = 0; i < listing.paths.count; i++) {
        struct bytes token;
        if (file_read(listing.paths.items[i], MAX_TOKEN_SIZE, &token, err)) {
            listener_say(listener, SEVERITY_WARNING, "a token is left out: %s", err->cause);
        } else if (token.size > 0) {
            dictionary_add(dictionary, token.data, token.size);
            good++;
        }
        free(token.data);
    }
    strings_free(&listing.paths);
    if (good > 0)
        return 0;
    error_set(err, "the folder %s holds no token", path);
    return error_remedy(err,
                        "each file in it is one token of up to %d bytes;\n"
                        "to use a dictionary file, give that file to -x",
                        MAX_TOKEN_SIZE);
}

int dictionary_load(struct dictionary *dictionary, const char *argument,
                    const struct listener *listener, struct error *err)
{
    char *path = mem_strdup(argument);
    char *at_sign = strrchr(path, '@');
    uint64_t level = 0;
    struct stat st;

    if (at_sign && stat(path, &st) != 0 && text_to_u64(at_sign + 1, &level))
        *at_sign = '\0';
    int result = stat(path, &st) == 0 && S_ISDIR(st.st_mode)
                     ? load_folder(dictionary, path, listener, err)
                     : load_file(dictionary, path, level, listener, err);
    free(path);
    return result;
}
