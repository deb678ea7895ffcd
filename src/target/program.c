#include "target/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cfg/elf/identify.h"

#define MAX_SCRIPT_DEPTH 4 /* as in Linux */

static char *search_path(const char *name)
{
    const char *folders = getenv("PATH");
    struct stat st;

    for (const char *at = folders ? folders : "/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        char *path = length ? mem_printf("%.*s/%s", length, at, name) : mem_strdup(name);
        if (access(path, X_OK) == 0 && stat(path, &st) == 0 && S_ISREG(st.st_mode))
            return path;
        free(path);
        at += length;
        if (!*at)
            return NULL;
    }
}

static int check_elf(const char *path, const Elf64_Ehdr *header, struct error *err)
{
    if (identify_file(path, header->e_ident, sizeof(*header), err))
        return -1;
    if ((header->e_type != ET_EXEC && header->e_type != ET_DYN) || header->e_entry == 0) {
        error_set(err, "%s is a library, not a program", path);
        return error_remedy(
            err, "name one of its functions with --call; `ptortoise analyze` suggests some;\n"
                 "or name a program that uses it, and add --module to trace it alone");
    }
    return 0;
}

static int check_permissions(const char *path, const struct stat *st, struct error *err)
{
    if (access(path, X_OK)) {
        error_errno(err, "cannot execute %s", path);
        return error_remedy(err, "run `chmod +x` on it, or copy it off a file system that is "
                                 "mounted noexec");
    }
    if (st->st_mode & S_ISUID || (st->st_mode & S_ISGID && st->st_mode & S_IXGRP)) {
        error_set(err, "%s is set-uid or set-gid, and Linux does not let such a program be traced",
                  path);
        return error_remedy(err, "use a copy without that bit: `cp` drops it");
    }
    return 0;
}

union file_start {
    Elf64_Ehdr elf;
    char text[256];
};

static int read_start(const char *path, struct stat *st, union file_start *start, struct error *err)
{
    if (stat(path, st)) {
        error_errno(err, "cannot find the program %s", path);
        return error_remedy(err, "check the path");
    }
    if (!S_ISREG(st->st_mode)) {
        error_set(err, "%s is %s, not a program", path,
                  S_ISDIR(st->st_mode) ? "a folder" : "a special file");
        return error_remedy(err, "name the executable file itself");
    }
    memset(start, 0, sizeof(*start));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int result = 0;
    if (fd < 0 || read(fd, start, sizeof(*start) - 1) < 0) {
        error_errno(err, "cannot read %s", path);
        result = error_remedy(err, "decoding needs the program's code: make the file readable");
    }
    if (fd >= 0)
        close(fd);
    return result;
}

static int check_program(const char *program, struct error *err)
{
    char path[4096];
    union file_start start;
    struct stat st;

    *(char *)mempcpy(path, program, strnlen(program, sizeof(path) - 1)) = '\0';
    for (int depth = 0; depth <= MAX_SCRIPT_DEPTH; depth++) {
        if (read_start(path, &st, &start, err)) {
            if (depth == 0)
                return -1;
            error_set(err, "%s is a script whose interpreter is unusable: %s", program, err->cause);
            return error_remedy(err, "correct its #! line, or name the program that it starts");
        }
        if (memcmp(start.text, ELFMAG, SELFMAG) == 0 && st.st_size >= (off_t)sizeof(Elf32_Ehdr))
            return check_elf(path, &start.elf, err) || check_permissions(path, &st, err) ? -1 : 0;
        if (memcmp(start.text, "#!", 2) != 0)
            break;
        if (check_permissions(path, &st, err))
            return -1;
        const char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        *(char *)mempcpy(path, interpreter, strcspn(interpreter, " \t\n")) = '\0';
    }
    error_set(err, "%s is not an ELF program%s", path,
              memcmp(start.text, "MZ", 2) == 0 ? ": it looks like one for Windows" : "");
    return error_remedy(err, "name a Linux x86-64 executable, or a #! script that starts one");
}

static int check_readable(const char *path, struct error *err)
{
    union file_start start;
    struct stat st;

    return read_start(path, &st, &start, err);
}

static int find(const char *name, int (*check)(const char *, struct error *), char **path,
                struct error *err)
{
    char *found = strchr(name, '/') ? mem_strdup(name) : search_path(name);

    if (!found) {
        error_set(err, "cannot find the program '%s' in PATH", name);
        if (access(name, F_OK) == 0)
            return error_remedy(err, "for the file in this folder, write ./%s", name);
        return error_remedy(err, "install it, or give its path");
    }
    if (check(found, err)) {
        free(found);
        return -1;
    }
    /* Links stay unresolved: a script may look at the name by which it was called. */
    *path = file_absolute(found, NULL);
    free(found);
    return 0;
}

int program_find(const char *name, char **path, struct error *err)
{
    return find(name, check_program, path, err);
}

int program_find_file(const char *name, char **path, struct error *err)
{
    return find(name, check_readable, path, err);
}

char **program_command(const char *path)
{
    char **words = mem_alloc(2 * MAX_SCRIPT_DEPTH + 2, sizeof(*words));
    size_t count = 1;
    union file_start start;
    struct stat st;
    struct error unreadable;

    words[0] = mem_strdup(path);
    for (int depth = 0;
         depth < MAX_SCRIPT_DEPTH && read_start(words[0], &st, &start, &unreadable) == 0 &&
         memcmp(start.text, "#!", 2) == 0;
         depth++) {
        char *line = start.text + 2 + strspn(start.text + 2, " \t");
        line[strcspn(line, "\n")] = '\0';
        int length = (int)strcspn(line, " \t");
        const char *argument = line + length + strspn(line + length, " \t");
        size_t added = argument[0] ? 2 : 1;
        memmove(words + added, words, count * sizeof(*words));
        count += added;
        words[0] = mem_printf("%.*s", length, line);
        if (argument[0])
            words[1] = mem_strdup(argument);
    }
    return words;
}
