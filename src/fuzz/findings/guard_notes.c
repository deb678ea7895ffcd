#include "fuzz/findings/guard_notes.h"

#include <string.h>

#include "guard/library.h"
#include "guard/static_copy.h"
#include "triage/commands.h"

#define NOTES_FILE "crashes/README.txt"

static const char heading[] =
    "The files whose names end in \"" GUARD_MARK "\" crash the program under the heap guard, and\n"
    "may not without it. These commands reproduce them. `ptortoise triage` says what each does.\n";

void guard_notes_add(const struct output *output, const struct guard *guard, const char *name,
                     const struct guard_setting *setting, bool is_unset)
{
    struct folder *folder = output->folder;
    char *top = folder_path(folder, "."), *input_path = folder_path(folder, name), *copy = NULL,
         *program = NULL;
    struct error err;

    /* A copy in the folder outlasts the cache. */
    if (guard_library_write(top, &copy, &err))
        guard_library_install(&copy, &err);
    if (guard_preload(guard)->program)
        static_copy_write(guard_program_path(guard), top, &program, &err);
    struct reproduction reproduction = {&output->manifest.target,
                                        input_path,
                                        is_unset ? NULL : copy,
                                        *setting,
                                        .program =
                                            program ? program : guard_preload(guard)->program,
                                        .is_silent = is_unset};
    char *command = reproduce_command(&reproduction);
    char *text = mem_printf("%s\n%s\n", folder_has(folder, NOTES_FILE) ? "" : heading, command);
    if (folder_append(folder, NOTES_FILE, text, strlen(text), &err))
        listener_warn_of(output->listener, &err);
    free(text);
    free(command);
    free(program);
    free(copy);
    free(input_path);
    free(top);
}
