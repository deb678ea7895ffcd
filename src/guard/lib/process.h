/* The library's place in the process: its setting, its lock, and the program's start and end. */
#ifndef GUARD_LIB_PROCESS_H
#define GUARD_LIB_PROCESS_H

#include "guard/lib/basics.h"

#define STATE ((struct guard_state *)GUARD_STRICT_BASE)

enum form {
    FORM_UNKNOWN, /* process_begin is due */
    FORM_PASSIVE, /* every call is passed on */
    FORM_ARENA,
    FORM_STRICT,
};

extern enum form form;
extern struct guard_control *control;

/* The allocator that the program would have had, for the blocks that are not guarded. All NULL in a
 * static program. */
extern struct allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    size_t (*usable_size)(void *);
} next;

/* Whether there is nothing left for process_begin to do. */
extern bool process_has_begun;
/* Whether our constructor has run, which in a static program goes without saying. */
extern bool process_is_ready;
/* Before anything else, whoever calls first. */
void process_begin(void);

/* A thread may take it again, as a signal handler or a handler of fork does. */
void process_lock(void);
void process_unlock(void);

bool process_is_libc(uint64_t address);
void process_set_errno(int value);

/*
 * Gives the site of the call whose return address lies at `frame`, and that address and, if stacks
 * are wanted, those of its callers. Not under the lock.
 */
uint32_t process_note_stack(uint64_t frames[GUARD_FRAMES], const uint64_t *frame);

/* Checks the heap as at exit, for whoever ends a run in another way. */
EXPORTED void ptortoise_guard_check(void);

#endif
