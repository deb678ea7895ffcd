#include "guard/link.h"

#include "guard/library.h"

_Static_assert(sizeof(struct guard_control) <= GUARD_PAGE, "it is given one page");

int guard_link_open(struct guard_link *link, const struct target *target, struct error *err)
{
    if (guard_library_install(&link->library, err) ||
        shared_file_create(&link->memory, "guard", GUARD_PAGE, err))
        return -1;
    link->control = (struct guard_control *)link->memory.bytes;
    link->control->limit_bytes = target->memory_limit_mb << 20;
    link->preload =
        (struct preload){link->library, GUARD_VARIABLE, link->memory.fd, &link->control->run,
                         .wants_restart = &link->control->wants_restart};
    return 0;
}

void guard_link_close(struct guard_link *link)
{
    shared_file_close(&link->memory);
    free(link->library);
    *link = (struct guard_link){0};
}
