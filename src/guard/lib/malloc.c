/* The allocator's functions. C++'s operators and the rest of the C library call these. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "guard/lib/blocks.h"
#include "guard/lib/pages.h"
#include "guard/lib/process.h"

#define MALLOC_ALIGNMENT 16
#define MAX_SIZE (UINT64_C(1) << 46)
#define CALLER ((uint64_t)__builtin_return_address(0))

static uint64_t live_bytes;
static bool has_spilled;

/* By the place in its page, which is the same wherever a module is loaded. */
static unsigned class_of(uint64_t caller)
{
    return (unsigned)(caller % GUARD_PAGE * 0x9e3779b97f4a7c15 >> 32) % GUARD_CLASS_COUNT;
}

static void *refuse(int reason)
{
    errno = reason;
    return NULL;
}

/* An `alignment` of 0 is malloc's. The block is zeroed. */
static void *allocate(uint64_t size, uint64_t alignment, uint64_t caller)
{
    struct guard_control *control = process_desk();
    struct guard_setting setting = control->setting;
    struct guard_block block = {.size = size, .run = control->run};
    bool is_aligned = setting.aligned >> class_of(caller) & 1;
    int saved_errno = errno;

    if (size > MAX_SIZE || alignment > MAX_SIZE ||
        (control->limit_bytes && live_bytes + size > control->limit_bytes))
        return refuse(ENOMEM);
    process_note_stack(block.allocated_at, caller);
    /* Pages are asked for on behalf of the kernel, which refuses others without a fault. */
    uint64_t granted = alignment > MALLOC_ALIGNMENT ? alignment : MALLOC_ALIGNMENT;
    if (!is_aligned && alignment < GUARD_PAGE)
        granted = 1;
    uint64_t gap = setting.layout == GUARD_LOOSE && !is_aligned ? MALLOC_ALIGNMENT : 0;

    process_lock();
    bool guarded = blocks_add(&block, granted, gap, setting.layout == GUARD_START);
    live_bytes += guarded ? size : 0;
    control->n_blocks++;
    control->n_own_blocks += !process_is_libc(caller);
    process_unlock();
    errno = saved_errno;
    if (guarded)
        return (void *)block.start;

    void *plain = alignment ? libc_memalign(alignment, size) : libc_calloc(1, size);
    if (plain)
        has_spilled = control->has_spilled = true;
    return plain;
}

/* Under the lock. NULL for a block of the C library's, which then has to judge it. */
static struct guard_block *find_live(void *pointer)
{
    struct guard_block *block = blocks_find((uint64_t)pointer);

    if (block && block->freed)
        blocks_complain(GUARD_FREED_TWICE, block->start);
    if (!block && !has_spilled)
        blocks_complain(GUARD_FREED_NO_BLOCK, (uint64_t)pointer);
    return block;
}

static void release(void *pointer, uint64_t caller)
{
    uint64_t frames[GUARD_FRAMES] = {0};
    int saved_errno = errno;

    if (!pointer)
        return;
    process_note_stack(frames, caller);
    process_lock();
    struct guard_block *block = find_live(pointer);
    if (block) {
        blocks_check(block);
        block->freed = true;
        memcpy(block->freed_at, frames, sizeof(frames));
        live_bytes -= block->size;
        pages_close(block, process_desk()->run);
    }
    process_unlock();
    if (!block)
        libc_free(pointer);
    errno = saved_errno;
}

/* A block always moves, so that a pointer into the old one is caught. */
static void *resize(void *pointer, uint64_t size, uint64_t caller)
{
    if (!pointer)
        return allocate(size, 0, caller);
    if (size == 0) {
        release(pointer, caller);
        return NULL;
    }
    process_lock();
    const struct guard_block *block = find_live(pointer);
    uint64_t old_size = block ? block->size : 0;
    process_unlock();
    if (!block)
        return libc_realloc(pointer, size);

    void *moved = allocate(size, 0, caller);
    if (moved) {
        memcpy(moved, pointer, size < old_size ? size : old_size);
        release(pointer, caller);
    }
    return moved;
}

static void *allocate_aligned(uint64_t alignment, uint64_t size, uint64_t caller)
{
    uint64_t power = 1;

    if (alignment > MAX_SIZE)
        return refuse(EINVAL);
    while (power < alignment)
        power *= 2;
    return allocate(size, power, caller);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORTED void *malloc(size_t size)
{
    return allocate(size, 0, CALLER);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? refuse(ENOMEM) : allocate(size, 0, CALLER);
}

EXPORTED void free(void *pointer)
{
    release(pointer, CALLER);
}

EXPORTED void *realloc(void *pointer, size_t size)
{
    return resize(pointer, size, CALLER);
}

EXPORTED void *reallocarray(void *pointer, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? refuse(ENOMEM)
                                                      : resize(pointer, size, CALLER);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(size, alignment, CALLER);
    if (!block)
        return ENOMEM;
    *out = block;
    return 0;
}

EXPORTED void *valloc(size_t size)
{
    return allocate(size, GUARD_PAGE, CALLER);
}

EXPORTED void *pvalloc(size_t size)
{
    uint64_t whole = size > MAX_SIZE ? size : (size + GUARD_PAGE - 1) / GUARD_PAGE * GUARD_PAGE;

    return allocate(whole, GUARD_PAGE, CALLER);
}

EXPORTED size_t malloc_usable_size(void *pointer)
{
    if (!pointer)
        return 0;
    process_lock();
    const struct guard_block *block = blocks_find((uint64_t)pointer);
    uint64_t size = block ? block->size : 0;
    process_unlock();
    return block || !has_spilled ? size : process_libc_usable_size(pointer);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
