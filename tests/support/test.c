#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"

static ARRAY(char *) texts;
static char *scratch_folder;
static pid_t owner;

static void clean_up(void)
{
    if (scratch_folder && owner == getpid())
        file_remove_tree(scratch_folder);
    for (size_t i = 0; i < texts.count; i++)
        free(texts.items[i]);
    array_free(&texts);
}

static char *keep(char *text)
{
    if (texts.count == 0) {
        owner = getpid();
        atexit(clean_up);
    }
    array_push(&texts, text);
    return text;
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *pattern, va_list args)
{
    char *text = NULL;

    if (vasprintf(&text, pattern, args) < 0)
        abort();
    return keep(text);
}

const char *format(const char *pattern, ...)
{
    va_list args;

    va_start(args, pattern);
    const char *text = format_list(pattern, args);
    va_end(args);
    return text;
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fprintf(stderr, "%s\n", format_list(format, args));
    va_end(args);
    _fail(file, line);
    abort();
}

void test_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part))
        test_fail_at(file, line, "\"%s\" is not in:\n%.4000s", part, text);
}

const char *scratch_path(const char *name)
{
    if (!scratch_folder) {
        const char *base = getenv("TMPDIR");
        scratch_folder =
            mkdtemp(keep(mem_printf("%s/ptortoise-test-XXXXXX", base ? base : "/tmp")));
        if (!scratch_folder)
            test_fail("cannot create a scratch folder");
    }
    return format("%s/%s", scratch_folder, name);
}

const char *const *scratch_writable(void)
{
    static const char *list[2];

    list[0] = keep(realpath(scratch_path(""), NULL));
    return list;
}

const char *scratch_file(const char *name, const void *data, size_t size)
{
    const char *path = scratch_path(name);
    struct error err;

    assert_ok(file_make_dirs(format("%.*s", (int)(file_name(path) - path), path), &err), &err);
    assert_ok(file_write_atomic(path, NULL, data, size, &err), &err);
    return path;
}

const char *scratch_text(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

const char *read_text(const char *path)
{
    struct bytes bytes;
    struct error err;

    assert_ok(file_read(path, 1 << 30, &bytes, &err), &err);
    return keep((char *)bytes.data);
}

struct shell_result shell(const char *pattern, ...)
{
    const char *out = scratch_path(".stdout");
    const char *err = scratch_path(".stderr");
    va_list args;

    va_start(args, pattern);
    const char *command = format_list(pattern, args);
    va_end(args);
    int status = system(format("exec </dev/null >'%s' 2>'%s'; %s", out, err, command));
    return (struct shell_result){
        .code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = read_text(out),
        .err = read_text(err),
    };
}
