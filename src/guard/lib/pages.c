#include "guard/lib/pages.h"

#define DEFAULT_MAP_COUNT 65530
#define FIRST_ARENA_SIZE (UINT64_C(1) << 20)
#define LARGEST_ARENA_SIZE (UINT64_C(32) << 20)
#define LARGE_BLOCK_SIZE (256 << 10)
/* Giving memory back takes a system call, which a short run can do without. */
#define KEPT_AFTER_FREE (4 << 20)

enum fence {
    FENCE_PROTECTION, /* two mappings for each live block, but a snapshot can undo it */
    FENCE_REGION,
    FENCE_ALONE, /* protection, in a mapping that is counted against the memory as malloc's is */
};

static struct arena {
    uint64_t next, end, size;
    uint32_t run;
} arenas[FENCE_ALONE];

static uint64_t n_protected, most_protected, reserved, freed;
static bool lacks_regions;

/* Leaves the program more than half of vm.max_map_count. */
static void take_map_count(const char *line)
{
    uint64_t count = 0;

    for (; *line; line++)
        count = count * 10 + (uint64_t)(*line - '0');
    most_protected = count / 5 + 1;
}

/* All lie in one range, which tells them from the program's own memory. */
static uint64_t map(uint64_t size, int protection, int flags)
{
    uint64_t start = size < GUARD_STRICT_SIZE - reserved
                         ? map_memory(GUARD_STRICT_BASE + 2 * GUARD_PAGE + reserved, size,
                                      protection, MAP_PRIVATE | flags)
                         : 0;

    reserved += start ? round_up(size, GUARD_PAGE) : 0;
    return start;
}

void *pages_for_us(uint64_t size)
{
    uint64_t start = map(size, PROT_READ | PROT_WRITE, 0);

    reserved += GUARD_PAGE;
    return (void *)start;
}

static bool renew(struct arena *arena, enum fence fence, uint32_t run)
{
    uint64_t size = arena->size && arena->run == run ? arena->size * 2 : FIRST_ARENA_SIZE;

    size = size < LARGEST_ARENA_SIZE ? size : LARGEST_ARENA_SIZE;
    uint64_t start = map(size, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    if (!start)
        return false;
    if (size > FIRST_ARENA_SIZE)
        sys(__NR_madvise, start, size, MADV_NOHUGEPAGE);
    /* Only the pieces of a mapping that was written to before it was split can merge again. */
    if (fence == FENCE_PROTECTION)
        *(volatile char *)start = 0;
    if (fence == FENCE_PROTECTION ? sys(__NR_mprotect, start, size, PROT_NONE)
                                  : sys(__NR_madvise, start, size, ADVICE_GUARD_INSTALL)) {
        lacks_regions |= fence == FENCE_REGION;
        sys(__NR_munmap, start, size);
        return false;
    }
    *arena = (struct arena){start, start + size, size, run};
    return true;
}

/* Each run has arenas of its own, since a snapshot cannot undo much in older mappings. */
static uint64_t reserve(enum fence fence, uint64_t size, uint32_t run)
{
    if (fence == FENCE_ALONE)
        return map(size, PROT_NONE, 0);

    struct arena *arena = &arenas[fence];
    if ((arena->run != run || size > arena->end - arena->next) && !renew(arena, fence, run))
        return 0;
    arena->next += size;
    return arena->next - size;
}

bool pages_open(struct guard_block *block)
{
    uint64_t size = block->pages_size + 2 * GUARD_PAGE;

    if (!most_protected) {
        char line[24];
        most_protected = DEFAULT_MAP_COUNT / 5;
        read_lines("/proc/sys/vm/max_map_count", '\n', line, sizeof(line), take_map_count);
    }
    bool is_crowded = n_protected >= most_protected, is_large = size > LARGE_BLOCK_SIZE;
    enum fence fence = is_large ? FENCE_ALONE : is_crowded ? FENCE_REGION : FENCE_PROTECTION;
    if ((fence == FENCE_REGION && lacks_regions) ||
        (is_large && n_protected >= most_protected + most_protected / 4))
        return false;

    uint64_t start = reserve(fence, size, block->run);
    uint64_t pages = start + GUARD_PAGE;
    if (!start)
        return false;
    if (fence == FENCE_REGION
            ? sys(__NR_madvise, pages, block->pages_size, ADVICE_GUARD_REMOVE)
            : sys(__NR_mprotect, pages, block->pages_size, PROT_READ | PROT_WRITE)) {
        if (is_large)
            sys(__NR_munmap, start, size);
        return false;
    }
    block->pages = pages;
    block->fence = (uint8_t)fence;
    n_protected += fence != FENCE_REGION;
    return true;
}

void pages_close(const struct guard_block *block, uint32_t run)
{
    uint64_t pages = block->pages;

    if (block->fence == FENCE_REGION) {
        sys(__NR_madvise, pages, block->pages_size, ADVICE_GUARD_INSTALL);
        return;
    }
    freed += block->pages_size;
    bool gives_back = freed > KEPT_AFTER_FREE && block->run == run;
    if (gives_back && block->fence == FENCE_ALONE) {
        /* A new mapping is no longer counted, and so merges with its neighbours. */
        n_protected -=
            map_memory(pages, block->pages_size, PROT_NONE, MAP_PRIVATE | MAP_FIXED) == pages;
        return;
    }
    n_protected -= sys(__NR_mprotect, pages, block->pages_size, PROT_NONE) == 0;
    if (gives_back)
        sys(__NR_madvise, pages, block->pages_size, MADV_DONTNEED);
}
