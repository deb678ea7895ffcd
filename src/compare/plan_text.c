#include "compare/plan_text.h"

#include <iconv.h>
#include <stdbool.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

#define MAX_PLAN_SIZE (1 << 20)

/* Replaces the file's bytes with UTF-8. Says whether they were text. */
static bool decode(struct bytes *file)
{
    bool is_utf16 = file->size >= 2 && file->data[0] >= 0xfe;
    size_t in_left = file->size, out_left = 2 * file->size;
    char *text = mem_alloc(out_left + 1, 1), *in = (char *)file->data, *out = text;
    iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
    bool is_text = iconv(converter, &in, &in_left, &out, &out_left) == 0;

    iconv_close(converter);
    free(file->data);
    *file = (struct bytes){(uint8_t *)text, (size_t)(out - text)};
    return is_text && strlen(text) == file->size;
}

int plan_text_read(const char *path, struct plan_text *out, struct error *err)
{
    struct bytes file;

    if (file_read(path, MAX_PLAN_SIZE, &file, err))
        return error_remedy(err, "a plan is a text file; `ptortoise compare --help` shows one");
    if (!decode(&file)) {
        free(file.data);
        error_set(err, "%s is not text in UTF-8 or UTF-16", path);
        return error_remedy(err, "save the plan as UTF-8");
    }
    char *text = (char *)file.data;
    *out = (struct plan_text){text, .next = text + (strncmp(text, "\ufeff", 3) == 0 ? 3 : 0)};
    for (; *text; text++)
        if (*text == '\t' || *text == '\r')
            *text = *text == '\t' || text[1] == '\n' ? ' ' : '\n';
    return 0;
}

int plan_text_check(const char *line, struct error *err)
{
    static const char *const lookalikes[] = {"\u00a0", "\u200b", "\u2018",
                                             "\u2019", "\u201c", "\u201d"};

    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (strstr(line, lookalikes[i])) {
            error_set(err, "the line has a typographic quote or space");
            return error_remedy(err, "type it again in a plain text editor");
        }
    return 0;
}

char *plan_text_trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' '; length--)
        text[length - 1] = '\0';
    return text;
}

static void cut_comment(char *line)
{
    char quote = 0;

    if (line[strspn(line, " ")] == ';')
        line[0] = '\0';
    for (char *at = line; *at; at++) {
        if (*at == '\\' && at[1] && quote != '\'') {
            at++;
        } else if (*at == quote) {
            quote = 0;
        } else if (!quote && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (!quote && *at == '#' && (at == line || at[-1] == ' ')) {
            *at = '\0';
            return;
        }
    }
}

char *plan_text_next(struct plan_text *text)
{
    char *joined = NULL, *end = NULL;

    while (text->next) {
        char *line = strsep(&text->next, "\n");
        text->n_read++;
        cut_comment(line);
        line = plan_text_trim(line);
        size_t length = strlen(line);
        if (length == 0)
            continue;
        if (!joined) {
            joined = end = line;
            text->line = text->n_read;
        }
        end = (char *)memmove(end, line, length + 1) + length;
        if (end[-1] != '\\')
            break;
        end[-1] = ' ';
    }
    return joined ? plan_text_trim(joined) : NULL;
}
