/* One block as both forms of the guard see it: what was asked for, and the filler around it. */
#ifndef GUARD_LIB_SPAN_H
#define GUARD_LIB_SPAN_H

#include "guard/lib/basics.h"

/* Not 0, so that a string without an end runs on to the page that faults; and not text. */
#define FILLER 0xd7
/* The rest of a larger block holds zeroes, and so takes no memory. */
#define MOST_PATTERNED (UINT64_C(1) << 20)

/* A call of malloc. Of the span, all is set but its place and the lengths of filler. */
struct wish {
    struct guard_span span;
    uint64_t alignment;
    uint16_t gap; /* to leave after the block, beyond its room */
    bool at_start;
    uint8_t content;
};

/* The least size of the pages that can hold it. */
static inline uint64_t wish_size(const struct wish *wish)
{
    return wish->span.room_before + wish->span.size + wish->span.room_after + wish->gap +
           (wish->alignment > GUARD_PAGE ? wish->alignment : 0);
}

/* Puts the block on these pages, with up to `most_filler` bytes of filler beyond its room on each
 * side. */
void span_place(struct guard_span *span, const struct wish *wish, uint64_t pages, uint64_t size,
                uint16_t most_filler);
/* Aborts if the filler has been written to. */
void span_check(const struct guard_span *span);

/* `span` may be NULL. */
_Noreturn void span_complain(const struct guard_span *span, enum guard_complaint complaint,
                             uint64_t address);

#endif
