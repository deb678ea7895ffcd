#include "guard/lib/arena.h"

#include "guard/lib/process.h"

#define PAGE ((uint64_t)GUARD_PAGE)
#define REDZONE 32
#define POISON 0xdd
#define MAX_SLOTS 16384
/* Each slot is then two mappings, which every fork has to copy. */
#define MAX_SLOTS_WITHOUT_REGIONS 4096
#define MAX_LARGE (GUARD_MAX_EARLY + 64)
/* Filling and checking this much takes some milliseconds. The C library serves the rest of a run.
 */
#define MAX_WORK (32 << 20)
#define WORK_PER_BLOCK 256
#define NO_SLOT UINT32_MAX

struct slot {
    struct guard_span span;
    uint32_t next_freed;
};

/*
 * The slots of one size. They lie an odd number of pages apart, so a wild index that is a power of
 * two does not land in another block.
 */
static const struct size_class {
    uint32_t pages, stride, count, quarantine;
    uint32_t first_slot, first_page;
} classes[GUARD_SLOT_SIZES] = {
    {1, 3, MAX_SLOTS, 512, 0, 256}, {2, 5, 1024, 32, 16384, 49664}, {4, 7, 512, 16, 17408, 55040},
    {8, 11, 256, 8, 17920, 58880},  {16, 19, 128, 4, 18176, 61952}, {32, 35, 64, 4, 18304, 64512},
};
#define SLOT_COUNT_IN_ALL 18368

/* The first page belongs to each process, and outlasts its snapshots. The table of slots follows.
 */
struct lasting {
    uint32_t built[GUARD_SLOT_SIZES];
    bool lacks_regions, is_shared;
    uint32_t n_revoked;
    struct {
        uint64_t start, size;
    } revoked[GUARD_MAX_REVOKED];
};
#define LASTING ((struct lasting *)GUARD_ARENA_BASE)
#define SLOTS ((struct slot *)(GUARD_ARENA_BASE + 2 * PAGE))
#define SLOTS_SIZE round_up(SLOT_COUNT_IN_ALL * sizeof(struct slot), PAGE)

/* A snapshot sets all of this back, which empties the arena. */
static struct use {
    uint32_t n_used, n_freed, oldest_freed, newest_freed;
} uses[GUARD_SLOT_SIZES];
/* Blocks too large for a slot have a mapping each, as in glibc. */
static struct large {
    struct guard_span span;
    uint64_t pages, size;
    bool is_early;
} larges[MAX_LARGE];
static unsigned n_larges, n_frees;
static uint64_t work, fork_copy, fork_copy_size;

static uint64_t pages_of(const struct size_class *class, uint32_t index)
{
    return GUARD_ARENA_BASE + (class->first_page + (uint64_t)index * class->stride) * PAGE;
}

static bool open_pages(uint64_t start, uint64_t size)
{
    return sys(__NR_mprotect, start, size, PROT_READ | PROT_WRITE) == 0;
}

/* Slots that no run has needed stay closed, so that a wild pointer faults there. */
static bool build(unsigned number, uint32_t wanted)
{
    const struct size_class *class = &classes[number];
    uint64_t size = class->pages * PAGE, fence = (class->stride - class->pages) * PAGE;
    uint32_t *built = &LASTING->built[number], first = *built;
    uint32_t most = LASTING->lacks_regions ? class->count / (MAX_SLOTS / MAX_SLOTS_WITHOUT_REGIONS)
                                           : class->count;

    wanted = LESSER(wanted, most);
    for (; *built < wanted; ++*built)
        if (LASTING->lacks_regions
                ? !open_pages(pages_of(class, *built), size)
                : sys(__NR_madvise, pages_of(class, *built) + size, fence, ADVICE_GUARD_INSTALL))
            break;
    if (!LASTING->lacks_regions && *built > first &&
        !open_pages(pages_of(class, first), (*built - first) * (size + fence)))
        *built = first;
    return *built > first;
}

static bool map_slots(int flags)
{
    uint64_t start = (uint64_t)SLOTS;

    for (unsigned i = 0; i < GUARD_SLOT_SIZES; i++)
        LASTING->built[i] = 0;
    LASTING->is_shared = flags & MAP_SHARED;
    if (map_memory(start, GUARD_ARENA_SIZE - 2 * PAGE, PROT_NONE, MAP_NORESERVE | flags) != start)
        return false;
    sys(__NR_madvise, start, GUARD_ARENA_SIZE - 2 * PAGE, MADV_NOHUGEPAGE);
    sys(__NR_madvise, start, GUARD_ARENA_SIZE - 2 * PAGE, MADV_DONTDUMP);
    LASTING->lacks_regions =
        control->lacks_regions || sys(__NR_madvise, start + SLOTS_SIZE, PAGE, ADVICE_GUARD_INSTALL);
    return open_pages(start, SLOTS_SIZE);
}

bool arena_open(void)
{
    /* A program that a run has started has no forks to prepare for. */
    bool is_server = control->run % 2 == 0;

    if (map_memory(GUARD_ARENA_BASE, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE) !=
            GUARD_ARENA_BASE ||
        !map_slots(is_server ? MAP_SHARED : MAP_PRIVATE))
        return false;
    for (unsigned number = 0; is_server && number < GUARD_SLOT_SIZES; number++) {
        const struct size_class *class = &classes[number];
        build(number, control->prebuilt[number]);
        /* A fork inherits the pages that are mapped by then, for less than a fault would cost it.
         */
        for (uint32_t i = 0; i < LASTING->built[number]; i++) {
            *(volatile uint8_t *)(pages_of(class, i) + class->pages * PAGE - 1) = 0;
            SLOTS[class->first_slot + i].next_freed = NO_SLOT;
        }
    }
    return true;
}

static void revoke_pages(uint64_t start, uint64_t size)
{
    if (LASTING->n_revoked == GUARD_MAX_REVOKED)
        return;
    LASTING->revoked[LASTING->n_revoked].start = start;
    LASTING->revoked[LASTING->n_revoked++].size = size;
    sys(__NR_mprotect, start, size, PROT_NONE);
}

/* The slot whose pages start there, or with 0 all. */
static void restore_revoked(uint64_t start)
{
    for (uint32_t i = LASTING->n_revoked; i-- > 0;) {
        if (start && LASTING->revoked[i].start != start)
            continue;
        open_pages(LASTING->revoked[i].start, LASTING->revoked[i].size);
        LASTING->revoked[i] = LASTING->revoked[--LASTING->n_revoked];
    }
}

static bool is_poisoned(const struct guard_span *span)
{
    return span->freed && !(span->allowances & (GUARD_MAY_READ_FREED | GUARD_MAY_WRITE_FREED));
}

static void check(const struct guard_span *span)
{
    uint64_t other = is_poisoned(span) ? bytes_find_other(span->start, POISON, span->size) : 0;

    if (other)
        span_complain(span, GUARD_WROTE_FREED, other);
    if (!span->freed) {
        span_check(span);
        control->live_tags[span->tag / 64 % (GUARD_TAG_COUNT / 64)] |= UINT64_C(1)
                                                                       << span->tag % 64;
    }
}

/* A freed slot is used again only when enough others wait behind it, or there is no new one. */
static uint32_t take_slot(unsigned number)
{
    const struct size_class *class = &classes[number];
    struct use *use = &uses[number];

    if (use->n_freed <= class->quarantine && (use->n_used < LASTING->built[number] ||
                                              build(number, use->n_used + use->n_used / 8 + 2))) {
        control->used[number] = use->n_used + 1;
        return use->n_used++;
    }
    if (use->n_freed == 0)
        return NO_SLOT;
    uint32_t index = use->oldest_freed % class->count;
    restore_revoked(pages_of(class, index));
    check(&SLOTS[class->first_slot + index].span);
    use->oldest_freed = SLOTS[class->first_slot + index].next_freed;
    use->n_freed--;
    return index;
}

static uint64_t add_large(const struct wish *wish)
{
    uint64_t size = round_up(wish_size(wish), PAGE);
    uint64_t start =
        n_larges < MAX_LARGE ? map_memory(0, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE) : 0;

    if (start && !open_pages(start + PAGE, size)) {
        sys(__NR_munmap, start, size + 2 * PAGE);
        return 0;
    }
    if (!start)
        return 0;
    struct large *large = &larges[n_larges++];
    *large =
        (struct large){.pages = start, .size = size + 2 * PAGE, .is_early = control->run % 2 == 0};
    span_place(&large->span, wish, start + PAGE, size, REDZONE);
    if (wish->content)
        bytes_fill(large->span.start, wish->content, LESSER(large->span.size, MOST_PATTERNED));
    return large->span.start;
}

uint64_t arena_add_early(const struct wish *wish)
{
    return n_larges < GUARD_MAX_EARLY ? add_large(wish) : 0;
}

uint64_t arena_add(const struct wish *wish)
{
    uint64_t size = round_up(wish_size(wish) + REDZONE, wish->alignment);
    unsigned number = 0;

    while (number < GUARD_SLOT_SIZES && size > classes[number].pages * PAGE)
        number++;
    if (work == 0) /* the run before may have ended with no check */
        restore_revoked(0);
    work += WORK_PER_BLOCK + LESSER(size, MOST_PATTERNED);
    if (work > MAX_WORK)
        return 0;
    if (number == GUARD_SLOT_SIZES)
        return add_large(wish);
    const struct size_class *class = &classes[number];
    uint32_t index = take_slot(number);
    if (index == NO_SLOT)
        return 0;
    struct guard_span *span = &SLOTS[class->first_slot + index].span;
    span_place(span, wish, pages_of(class, index), class->pages * PAGE, REDZONE);
    bytes_fill(span->start, wish->content, span->size);
    return span->start;
}

struct guard_span *arena_find(uint64_t start)
{
    uint32_t page = (uint32_t)((start - GUARD_ARENA_BASE) / PAGE);
    unsigned number = 0;

    if (start - GUARD_ARENA_BASE >= GUARD_ARENA_SIZE) {
        for (unsigned i = 0; i < n_larges; i++)
            if (larges[i].span.start == start)
                return &larges[i].span;
        return NULL;
    }
    while (number + 1 < GUARD_SLOT_SIZES && page >= classes[number + 1].first_page)
        number++;
    const struct size_class *class = &classes[number];
    uint32_t index =
        number ? (page - class->first_page) / class->stride : (page - classes[0].first_page) / 3;
    if (index >= uses[number].n_used || SLOTS[class->first_slot + index].span.start != start)
        span_complain(NULL, GUARD_FREED_NO_BLOCK, start);
    return &SLOTS[class->first_slot + index].span;
}

/* A small one from before the start point stays, which saves each run two system calls. */
static void remove_large(struct large *large)
{
    if (large->span.allowances &
            (GUARD_MAY_READ_FREED | GUARD_MAY_WRITE_FREED | GUARD_MAY_FREE_TWICE) ||
        (large->is_early && control->run % 2 && large->span.size <= PAGE)) {
        if (is_poisoned(&large->span))
            bytes_fill(large->span.start, POISON, large->span.size);
        return;
    }
    sys(__NR_munmap, large->pages, large->size);
    *large = larges[--n_larges];
}

void arena_remove(struct guard_span *span)
{
    if (span->start - GUARD_ARENA_BASE >= GUARD_ARENA_SIZE) {
        remove_large((struct large *)span);
        return;
    }
    uint32_t index = (uint32_t)((struct slot *)span - SLOTS);
    unsigned number = 0;
    while (index >= classes[number].count)
        index -= classes[number++].count;
    struct use *use = &uses[number];
    if (is_poisoned(span))
        bytes_fill(span->start, POISON, span->size);
    control->n_frees = ++n_frees;
    if (control->first_revoked && n_frees - control->first_revoked < GUARD_MAX_REVOKED &&
        is_poisoned(span))
        revoke_pages(pages_of(&classes[number], index), classes[number].pages * PAGE);
    if (use->n_freed++)
        SLOTS[classes[number].first_slot + use->newest_freed].next_freed = index;
    else
        use->oldest_freed = index;
    use->newest_freed = index;
}

void arena_check_all(void)
{
    restore_revoked(0);
    for (unsigned number = 0; number < GUARD_SLOT_SIZES; number++)
        for (uint32_t i = 0; i < uses[number].n_used; i++)
            check(&SLOTS[classes[number].first_slot + i].span);
    for (unsigned i = 0; i < n_larges; i++)
        check(&larges[i].span);
}

enum direction {
    MEASURE,
    SAVE,
    RESTORE
};

static uint64_t move(enum direction direction, uint64_t offset, uint64_t address, uint64_t size)
{
    if (direction == SAVE)
        bytes_copy(fork_copy + offset, address, size);
    else if (direction == RESTORE)
        bytes_copy(address, fork_copy + offset, size);
    return offset + size;
}

/* Goes through all slots that are in use, and returns the size of their copy. */
static uint64_t move_all(enum direction direction)
{
    uint64_t offset = 0;

    for (unsigned number = 0; number < GUARD_SLOT_SIZES; number++) {
        const struct slot *slots = &SLOTS[classes[number].first_slot];
        if (direction == RESTORE)
            build(number, uses[number].n_used);
        offset = move(direction, offset, (uint64_t)slots, uses[number].n_used * sizeof(*slots));
        for (uint32_t i = 0; i < uses[number].n_used; i++) {
            const struct guard_span *span = &slots[i].span;
            offset = move(direction, offset, span->start - span->before,
                          span->before + span->size + span->after);
        }
    }
    return offset;
}

void arena_before_fork(void)
{
    restore_revoked(0);
    fork_copy_size = LASTING->is_shared ? move_all(MEASURE) + 1 : 0;
    fork_copy =
        fork_copy_size ? map_memory(0, fork_copy_size, PROT_READ | PROT_WRITE, MAP_PRIVATE) : 0;
    if (fork_copy)
        move_all(SAVE);
}

void arena_after_fork(bool is_child)
{
    if (!fork_copy)
        return;
    if (is_child && map_slots(MAP_PRIVATE | MAP_FIXED))
        move_all(RESTORE);
    sys(__NR_munmap, fork_copy, fork_copy_size);
}
