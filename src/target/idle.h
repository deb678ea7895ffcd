/*
 * The waits in which a program that never exits comes to rest once it has dealt with its input. A
 * run that reaches them has ended.
 */
#ifndef TARGET_IDLE_H
#define TARGET_IDLE_H

#include "target/tasks.h"

#define MAX_IDLE_WAITS 16
#define IDLE_FRAMES 6

/*
 * A system call and its callers. Each is the place of a return address above the stack pointer, and
 * that address within its page: neither depends on the tracer, or on where anything is loaded.
 */
struct idle_wait {
    uint16_t call, n_frames;
    struct idle_frame {
        uint32_t slot, page_offset;
    } frames[IDLE_FRAMES];
};

/* A zeroed one is that of a program that exits. */
struct idle_waits {
    struct idle_wait of[MAX_IDLE_WAITS];
    unsigned count;
};

/* Adds it unless it is there, or there is no room. */
void idle_add(struct idle_waits *waits, const struct idle_wait *wait);

/* Whether each of the sleeping tasks is in one of these waits, or waits for a child that is. */
bool idle_has_all(const struct idle_waits *waits, const struct tasks *tasks);

/* As text, such as "7,8:1d5,48:24a". The caller frees it. */
char *idle_format(const struct idle_wait *wait);
/* Takes any text, and passes over what it cannot read. */
void idle_parse(struct idle_waits *waits, const char *text);

#endif
