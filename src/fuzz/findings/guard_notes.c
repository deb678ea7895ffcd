#include "fuzz/findings/guard_notes.h"

#include <string.h>

#include "guard/library.h"
#include "triage/commands.h"

#define NOTES_FILE "crashes/README.txt"

static const char heading[] =
    "The files whose names end in \"" GUARD_MARK "\" crash the program under the heap guard, and\n"
    "may not without it. These commands reproduce them. `ptortoise triage` says what each does.\n";

void guard_notes_add(const struct output *output, const char *name, struct guard_setting setting)
{
    struct folder *folder = output->folder;
    char *top = folder_path(folder, "."), *input_path = folder_path(folder, name), *copy = NULL;
    struct error err;

    /* A copy in the folder outlasts the cache. */
    if (guard_library_write(top, &copy, &err))
        guard_library_install(&copy, &err);
    struct reproduction reproduction = {&output->manifest.target, input_path, copy,
                                        .setting = setting};
    char *command = reproduce_command(&reproduction);
    char *text = mem_printf("%s\n%s\n", folder_has(folder, NOTES_FILE) ? "" : heading, command);
    if (folder_append(folder, NOTES_FILE, text, strlen(text), &err))
        listener_warn_of(output->listener, &err);
    free(text);
    free(command);
    free(copy);
    free(input_path);
    free(top);
}
