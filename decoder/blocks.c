#include "decoder/blocks.h"

#include "decoder/direct.h"
#include "decoder/psb.h"

/* PSB, MODE.Exec for 64 bits, a FUP with a full IP, PSBEND, and a TNT with one taken branch. */
#define PROBE PSB_BYTES "\x99\x01\xdd\0\0\0\0\0\0\0\0\x02\x23\x06"
#define PROBE_SIZE (sizeof(PROBE) - 1)
#define PROBE_IP_OFFSET (PSB_SIZE + 3)

void blocks_init(struct blocks *blocks, struct space *space)
{
    struct pt_config config;

    _Static_assert(PROBE_SIZE <= sizeof(blocks->probe), "the probe fits");
    memcpy(blocks->probe, PROBE, PROBE_SIZE);
    pt_config_init(&config);
    config.begin = blocks->probe;
    config.end = blocks->probe + PROBE_SIZE;
    blocks->space = space;
    blocks->libipt = pt_insn_alloc_decoder(&config);
    if (!blocks->libipt)
        abort(); /* out of memory, as in base/memory.h */
    space_serve(space, blocks->libipt);
}

void blocks_clear(struct blocks *blocks)
{
    array_free(&blocks->all);
    map_free(&blocks->by_ip);
}

void blocks_free(struct blocks *blocks)
{
    blocks_clear(blocks);
    pt_insn_free_decoder(blocks->libipt);
}

static void probe_from(struct blocks *blocks, uint64_t ip)
{
    struct pt_event event;

    memcpy(blocks->probe + PROBE_IP_OFFSET, &ip, sizeof(ip));
    int status = pt_insn_sync_set(blocks->libipt, 0);
    while (status >= 0 && (status & pts_event_pending))
        status = pt_insn_event(blocks->libipt, &event, sizeof(event));
}

/* Returns whether libipt knows where flow goes next. It fills in `insn->ip` in any case. */
static bool probe_next(struct blocks *blocks, struct pt_insn *insn)
{
    return pt_insn_next(blocks->libipt, insn, sizeof(*insn)) >= 0;
}

static bool is_plain(const struct pt_insn *insn)
{
    return insn->iclass == ptic_other || insn->iclass == ptic_ptwrite;
}

static bool is_privileged(const struct pt_insn *insn)
{
    const uint8_t *at = direct_opcode(insn), *end = insn->raw + insn->size;

    return end - at >= 3 && at[0] == 0x0f &&
           (at[1] == 0x22 || (at[1] == 0x01 && insn->iclass == ptic_far_return));
}

static enum branch classify(const struct pt_insn *insn)
{
    switch (insn->iclass) {
    case ptic_cond_jump:
        return BRANCH_CONDITIONAL;
    case ptic_call:
    case ptic_jump:
        return direct_needs_no_packet(insn) ? BRANCH_DIRECT : BRANCH_INDIRECT;
    case ptic_return:
        return BRANCH_RETURN;
    case ptic_far_call:
    case ptic_far_return:
    case ptic_far_jump:
        return BRANCH_FAR;
    default:
        return BRANCH_NONE;
    }
}

static struct block read_block(struct blocks *blocks, uint64_t ip)
{
    struct block block = {.exits = {{.block = MAP_NONE}, {.block = MAP_NONE}}};
    struct pt_insn insn;
    bool goes_on = false;

    probe_from(blocks, ip);
    do {
        goes_on = probe_next(blocks, &insn);
        block.privileged |= insn.iclass != ptic_error && is_privileged(&insn);
    } while (goes_on && is_plain(&insn));

    block.last_ip = insn.ip;
    block.branch = classify(&insn);
    block.exits[0].ip = insn.ip + insn.size;
    if (block.branch == BRANCH_DIRECT || block.branch == BRANCH_CONDITIONAL)
        block.exits[1].ip = direct_target(&insn);
    /* A call to the next instruction only fetches the IP, and the CPU expects no return. */
    block.calls = insn.iclass == ptic_call && block.exits[1].ip != block.exits[0].ip;
    block.counted = space_counts(blocks->space, insn.ip);
    return block;
}

block_id blocks_at(struct blocks *blocks, uint64_t ip)
{
    block_id id = map_get(&blocks->by_ip, ip);

    if (id == MAP_NONE) {
        struct block block = read_block(blocks, ip);
        id = (block_id)blocks->all.count;
        array_push(&blocks->all, block);
        map_put(&blocks->by_ip, ip, id);
    }
    return id;
}

bool blocks_pass(struct blocks *blocks, uint64_t start, uint64_t ip)
{
    struct pt_insn insn;
    bool goes_on = true;

    probe_from(blocks, start);
    while (goes_on) {
        goes_on = probe_next(blocks, &insn) && is_plain(&insn);
        if (insn.ip == ip)
            return true;
    }
    return false;
}
