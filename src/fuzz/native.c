#include "fuzz/native.h"

/* Unlike the campaign's runs, these begin with the program's start-up. */
#define START_UP_MS 5000

int native_examine(struct native *native, struct bytes input, unsigned timeout_ms,
                   const struct finding **out, struct error *err)
{
    enum guard_use use = native->heap_guard == GUARD_OFF ? GUARD_OFF : GUARD_QUEUE;

    if (!native->finding)
        native->finding = mem_alloc(1, sizeof(*native->finding));
    *out = native->finding;
    if ((native->lab ||
         lab_open(&native->options, use, timeout_ms + START_UP_MS, &native->lab, err) == 0) &&
        lab_investigate(native->lab, input, native->finding, err) == 0)
        return 0;
    native->finding->seen.outcome = OUTCOME_EXITED;
    return -1;
}

void native_close(struct native *native)
{
    lab_close(native->lab);
    free(native->finding);
    native->lab = NULL;
    native->finding = NULL;
}
