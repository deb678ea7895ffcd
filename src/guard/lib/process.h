/* The library's place in the process: its setting, its lock, and the program's start and end. */
#ifndef GUARD_LIB_PROCESS_H
#define GUARD_LIB_PROCESS_H

#include "guard/abi.h"

/* The C library's own, for the blocks that cannot be guarded. */
void *libc_malloc(uint64_t size) __asm__("__libc_malloc");
void *libc_calloc(uint64_t count, uint64_t size) __asm__("__libc_calloc");
void *libc_memalign(uint64_t alignment, uint64_t size) __asm__("__libc_memalign");
void *libc_realloc(void *block, uint64_t size) __asm__("__libc_realloc");
void libc_free(void *block) __asm__("__libc_free");
uint64_t process_libc_usable_size(void *block);

struct guard_control *process_desk(void);

/* A thread may take it again, as a signal handler or a handler of fork does. */
void process_lock(void);
void process_unlock(void);

bool process_is_libc(uint64_t address);
/* The caller, and if the control asks for them its callers. Not under the lock. */
void process_note_stack(uint64_t frames[GUARD_FRAMES], uint64_t caller);

#endif
