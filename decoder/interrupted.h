/*
 * The entries at which flow was interrupted and has not resumed. Resuming at one looks like
 * entering it, and a page fault on a function's first instruction is common. It is a multiset
 * because threads interleave in one stream. A zeroed one is empty.
 */
#ifndef DECODER_INTERRUPTED_H
#define DECODER_INTERRUPTED_H

#include <string.h>

#include "decoder/space.h"

/* Beyond this the oldest is forgotten: its thread has probably died. */
#define INTERRUPTED_MAX 64

struct interrupted {
    size_t count;
    uint64_t ips[INTERRUPTED_MAX]; /* oldest first */
};

static inline void interrupted_remove(struct interrupted *set, size_t i)
{
    memmove(&set->ips[i], &set->ips[i + 1], (--set->count - i) * sizeof(set->ips[0]));
}

static inline void interrupted_add(struct interrupted *set, struct space *space, uint64_t ip)
{
    if (!space_is_entry(space, ip))
        return;
    if (set->count == INTERRUPTED_MAX)
        interrupted_remove(set, 0);
    set->ips[set->count++] = ip;
}

/* Whether arriving at `ip` resumes an interruption, which is then over. */
static inline bool interrupted_resume(struct interrupted *set, uint64_t ip)
{
    for (size_t i = set->count; i-- > 0;) {
        if (set->ips[i] == ip) {
            interrupted_remove(set, i);
            return true;
        }
    }
    return false;
}

static inline bool interrupted_equal(const struct interrupted *a, const struct interrupted *b)
{
    return a->count == b->count && memcmp(a->ips, b->ips, a->count * sizeof(a->ips[0])) == 0;
}

#endif
