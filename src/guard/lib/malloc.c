/* The allocator's functions. C++'s operators and the rest of the C library call these. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "guard/lib/arena.h"
#include "guard/lib/blocks.h"
#include "guard/lib/process.h"

#define MALLOC_ALIGNMENT 16
#define MAX_SIZE (UINT64_C(1) << 46)
#define TAG_WORDS 12
#define TAG_REACH (UINT64_C(16) << 20)
/* Where the caller's return address lies. */
#define FRAME ((const uint64_t *)__builtin_frame_address(0) + 1)

struct call {
    const uint64_t *frame;
    uint64_t size, alignment; /* an `alignment` of 0 is malloc's */
    bool wants_zeroes;
};

/* `n_blocks` leaves out those before our constructor, which differ from one kind of run to another.
 */
static uint64_t live_bytes, n_blocks, n_early;
static bool has_unguarded;

static uint64_t mix(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15 >> 32;
}

static void *refuse(int reason)
{
    process_set_errno(reason);
    return NULL;
}

/* By the places in their pages, which are the same wherever a module is loaded. */
static void apply_excuses(struct guard_span *span, const struct guard_excuses *excuses,
                          const uint64_t *frame)
{
    for (uint32_t i = 0; i < LESSER(excuses->count, GUARD_MAX_EXCUSES); i++) {
        const struct guard_excuse *excuse = &excuses->of[i];
        uint32_t words = excuse->site >> 24;
        if ((excuse->site ^ *frame) % GUARD_PAGE ||
            (words && (excuse->site >> 12 ^ frame[words]) % GUARD_PAGE))
            continue;
        span->room_after = LESSER(GREATER(span->room_after, excuse->room_after), GUARD_MAX_ROOM);
        span->room_before = LESSER(GREATER(span->room_before, excuse->room_before), GUARD_MAX_ROOM);
        span->allowances |= (uint8_t)excuse->allowances;
    }
}

/* The next word on the stack that lies near the return address is most likely the caller's own. */
static uint16_t tag_of(const uint64_t *frame)
{
    uint64_t outer = 0;

    for (int i = 1; i <= TAG_WORDS && !outer; i++)
        if (frame[i] - *frame + TAG_REACH < 2 * TAG_REACH)
            outer = frame[i];
    return (uint16_t)(mix(*frame ^ outer << 24) % GUARD_TAG_COUNT);
}

static bool is_start_up(void)
{
    return control->has_start_up && control->run % 2 == 0;
}

static struct wish wish_for(const struct call *call, const struct guard_setting *setting)
{
    uint64_t caller = *call->frame % GUARD_PAGE;
    /* Libraries start before any experiment could show what they need, and the arena makes none. */
    bool is_aligned = setting->aligned >> mix(caller) % GUARD_CLASS_COUNT & 1 ||
                      !process_is_ready || (form == FORM_ARENA && call->alignment);
    struct wish wish = {
        .span = {.size = call->size, .tag = tag_of(call->frame)},
        /* Pages are asked for on behalf of the kernel, which refuses others without a fault. */
        .alignment = is_aligned || setting->layout == GUARD_START || call->alignment >= GUARD_PAGE
                         ? GREATER(call->alignment, MALLOC_ALIGNMENT)
                         : 1,
        /* A multiple of what the caller expects, so that the block is no better aligned for it. */
        .gap = setting->layout == GUARD_LOOSE && !is_aligned
                   ? LESSER(GREATER(call->alignment, MALLOC_ALIGNMENT), GUARD_PAGE)
                   : 0,
        .at_start = setting->layout == GUARD_START,
    };

    if (setting->excuses.count)
        apply_excuses(&wish.span, &setting->excuses, call->frame);
    if (wish.at_start)
        wish.span.room_before =
            (uint16_t)LESSER(round_up(wish.span.room_before, wish.alignment),
                             wish.alignment > GUARD_MAX_ROOM ? 0 : GUARD_MAX_ROOM);
    if (setting->patterned && process_is_ready &&
        (!control->last_patterned || n_blocks <= control->last_patterned) && !call->wants_zeroes &&
        !(wish.span.allowances & GUARD_MAY_READ_UNSET))
        wish.content = FILLER;
    return wish;
}

/* NULL if it cannot be guarded. */
static void *allocate_guarded(const struct call *call, const struct guard_setting *setting)
{
    struct guard_block block;

    if (form == FORM_STRICT) {
        block = (struct guard_block){.run = control->run};
        block.site = process_note_stack(block.allocated_at, call->frame);
    }
    struct wish wish = wish_for(call, setting);
    process_lock();
    uint64_t start = form == FORM_STRICT ? blocks_add(&block, &wish)
                     : is_start_up()     ? arena_add_early(&wish)
                                         : arena_add(&wish);
    live_bytes += start ? call->size : 0;
    process_unlock();
    if (!start && !is_start_up())
        control->has_spilled = true;
    if (start && control->wants_stacks && n_blocks && n_blocks == control->last_patterned)
        span_complain(NULL, GUARD_MADE_LAST, start);
    return (void *)start;
}

static void *allocate_unguarded(const struct call *call)
{
    has_unguarded = true;
    if (!next.malloc)
        return refuse(ENOMEM);
    if (call->alignment)
        return next.memalign(call->alignment, call->size);
    return call->wants_zeroes ? next.calloc(1, call->size) : next.malloc(call->size);
}

static bool is_wanted(const struct guard_setting *setting, bool is_own)
{
    if (form == FORM_PASSIVE || (next.malloc && (setting->layout == GUARD_UNCHECKED ||
                                                 (setting->starts_late && !process_is_ready))))
        return false;
    if (form == FORM_STRICT || !is_start_up())
        return true;
    if (!is_own || !process_is_ready)
        return false;
    control->n_early = ++n_early;
    return n_early > control->n_early_skipped;
}

static void *allocate(struct call call)
{
    if (!process_has_begun)
        process_begin();
    const struct guard_setting *setting = is_start_up() ? &control->start_up : &control->setting;
    bool is_own = !process_is_libc(*call.frame);

    n_blocks += process_is_ready;
    control->n_blocks++;
    control->n_own_blocks += is_own;
    if (!is_wanted(setting, is_own))
        return allocate_unguarded(&call);
    if (call.size > MAX_SIZE || call.alignment > MAX_SIZE ||
        (control->limit_bytes && live_bytes + call.size > control->limit_bytes))
        return refuse(ENOMEM);
    void *block = allocate_guarded(&call, setting);
    return block ? block : allocate_unguarded(&call);
}

/* Under the lock. NULL for an unguarded block, which its own allocator then has to judge. */
static struct guard_span *find(const void *pointer)
{
    if (form == FORM_ARENA)
        return arena_find((uint64_t)pointer);
    struct guard_block *block = form == FORM_STRICT ? blocks_find((uint64_t)pointer) : NULL;
    bool is_ours = (uint64_t)pointer - GUARD_STRICT_BASE < GUARD_STRICT_SIZE;
    if (!block && form == FORM_STRICT && (is_ours || !has_unguarded || !next.free))
        span_complain(NULL, GUARD_FREED_NO_BLOCK, (uint64_t)pointer);
    return block ? &block->span : NULL;
}

static void release(void *pointer, const uint64_t *frame)
{
    uint64_t frames[GUARD_FRAMES] = {0};

    if (!pointer)
        return;
    if (!process_has_begun)
        process_begin();
    if (form == FORM_STRICT)
        process_note_stack(frames, frame);
    process_lock();
    struct guard_span *span = find(pointer);
    if (span && span->freed && !(span->allowances & GUARD_MAY_FREE_TWICE))
        span_complain(span, GUARD_FREED_TWICE, span->start);
    if (span && !span->freed) {
        span_check(span);
        span->freed = true;
        live_bytes -= span->size;
        if (form == FORM_ARENA)
            arena_remove(span);
        else
            blocks_remove((struct guard_block *)span, frames);
    }
    process_unlock();
    if (!span)
        next.free(pointer);
}

/* A block always moves, so that a pointer into the old one is caught. */
static void *resize(void *pointer, uint64_t size, const uint64_t *frame)
{
    if (!pointer)
        return allocate((struct call){frame, .size = size});
    process_lock();
    const struct guard_span *span = find(pointer);
    if (span && span->freed)
        span_complain(span, GUARD_FREED_TWICE, span->start);
    uint64_t old_size = span ? span->size : 0;
    process_unlock();
    if (!span)
        return next.realloc(pointer, size);

    void *moved = size ? allocate((struct call){frame, .size = size}) : NULL;
    if (moved)
        bytes_copy((uint64_t)moved, (uint64_t)pointer, LESSER(size, old_size));
    if (moved || !size)
        release(pointer, frame);
    return moved;
}

static void *allocate_aligned(uint64_t alignment, uint64_t size, const uint64_t *frame)
{
    uint64_t power = 1;

    if (alignment > MAX_SIZE)
        return refuse(EINVAL);
    while (power < alignment)
        power *= 2;
    return allocate((struct call){frame, size, .alignment = power});
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORTED void *malloc(size_t size)
{
    return allocate((struct call){FRAME, .size = size});
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size)
               ? refuse(ENOMEM)
               : allocate((struct call){FRAME, size, .wants_zeroes = true});
}

EXPORTED void free(void *pointer)
{
    release(pointer, FRAME);
}

EXPORTED void *realloc(void *pointer, size_t size)
{
    return resize(pointer, size, FRAME);
}

EXPORTED void *reallocarray(void *pointer, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? refuse(ENOMEM)
                                                      : resize(pointer, size, FRAME);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, FRAME);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, FRAME);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate((struct call){FRAME, size, .alignment = alignment});
    if (!block)
        return ENOMEM;
    *out = block;
    return 0;
}

EXPORTED void *valloc(size_t size)
{
    return allocate_aligned(GUARD_PAGE, size, FRAME);
}

EXPORTED void *pvalloc(size_t size)
{
    return allocate_aligned(GUARD_PAGE, size > MAX_SIZE ? size : round_up(size, GUARD_PAGE), FRAME);
}

EXPORTED size_t malloc_usable_size(void *pointer)
{
    if (!pointer)
        return 0;
    process_lock();
    const struct guard_span *span = find(pointer);
    uint64_t size = span ? span->size : 0;
    process_unlock();
    return span ? size : next.usable_size(pointer);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
