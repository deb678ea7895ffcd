#include "fuzz/guard_notes.h"

#include <string.h>

#include "guard/library.h"
#include "guard/reproduce.h"

#define NOTES_FILE "crashes/README.txt"

static const char heading[] =
    "The files whose names end in \"" GUARD_MARK "\" crash the program under the heap guard, and\n"
    "may not without it. These commands reproduce them. `ptortoise triage` says what each does.\n";

void guard_notes_add(const struct executor *executor, const char *name,
                     struct guard_setting setting)
{
    struct folder *folder = executor->folder;
    char *top = folder_path(folder, "."), *input_path = folder_path(folder, name), *copy = NULL;
    struct reproduction reproduction = {
        &executor->native.options.target, input_path,
        executor->guard ? guard_library_path(executor->guard) : NULL, .setting = setting};
    struct error err;

    /* A copy in the folder outlasts the cache. */
    if (guard_library_write(top, &copy, &err) == 0)
        reproduction.library = copy;
    char *command = reproduce_command(&reproduction);
    char *text = mem_printf("%s\n%s\n", folder_has(folder, NOTES_FILE) ? "" : heading, command);
    if (folder_append(folder, NOTES_FILE, text, strlen(text), &err))
        listener_warn_of(executor->listener, &err);
    free(text);
    free(command);
    free(copy);
    free(input_path);
    free(top);
}
