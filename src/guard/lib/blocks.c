#include "guard/lib/blocks.h"

#include "guard/lib/pages.h"
#include "guard/lib/process.h"

#define FIRST_CAPACITY 128
/* A live block takes a page, so this many take a gigabyte. */
#define MAX_BLOCKS (1 << 18)

static struct guard_block *place_of(struct guard_block *blocks, uint64_t capacity, uint64_t start)
{
    uint64_t at = start / GUARD_PAGE * 0x9e3779b97f4a7c15 >> 32;

    while (blocks[at % capacity].span.start && blocks[at % capacity].span.start != start)
        at++;
    return &blocks[at % capacity];
}

/* The old table stays mapped, because a snapshot may return to it. */
static bool make_room(void)
{
    if (STATE->count * 2 < STATE->capacity)
        return true;
    uint64_t capacity = STATE->capacity ? STATE->capacity * 4 : FIRST_CAPACITY;
    struct guard_block *blocks =
        STATE->count < MAX_BLOCKS ? pages_for_us(capacity * sizeof(*blocks)) : NULL;
    if (!blocks)
        return false;
    for (uint64_t i = 0; i < STATE->capacity; i++)
        if (STATE->blocks[i].span.start)
            *place_of(blocks, capacity, STATE->blocks[i].span.start) = STATE->blocks[i];
    STATE->blocks = blocks;
    STATE->capacity = capacity;
    return true;
}

uint64_t blocks_add(struct guard_block *block, const struct wish *wish)
{
    block->pages_size = round_up(round_up(wish_size(wish), wish->alignment), GUARD_PAGE);
    if (!make_room() || !pages_open(block))
        return 0;
    span_place(&block->span, wish, block->pages, block->pages_size, GUARD_PAGE);
    if (wish->content)
        bytes_fill(block->span.start, wish->content, LESSER(block->span.size, MOST_PATTERNED));
    *place_of(STATE->blocks, STATE->capacity, block->span.start) = *block;
    STATE->count++;
    return block->span.start;
}

struct guard_block *blocks_find(uint64_t start)
{
    struct guard_block *block =
        STATE->capacity ? place_of(STATE->blocks, STATE->capacity, start) : NULL;

    return block && block->span.start ? block : NULL;
}

void blocks_remove(struct guard_block *block, const uint64_t frames[GUARD_FRAMES])
{
    for (int i = 0; i < GUARD_FRAMES; i++)
        block->freed_at[i] = frames[i];
    if (block->span.allowances & GUARD_MAY_WRITE_FREED)
        return;
    if (block->span.allowances & GUARD_MAY_READ_FREED)
        sys(__NR_mprotect, block->pages, block->pages_size, PROT_READ);
    else
        pages_close(block, control->run);
}

void blocks_check_all(void)
{
    for (uint64_t i = 0; i < STATE->capacity; i++)
        if (STATE->blocks[i].span.start && !STATE->blocks[i].span.freed)
            span_check(&STATE->blocks[i].span);
}
