/*
 * A block runs on past conditional branches, and through direct jumps and calls to code that has no
 * translation yet. It ends at an indirect branch or where it meets another block.
 */
#include "trace/soft/translate.h"

#include "agent/image.h"
#include "target/remote.h"
#include "trace/soft/generated.h"
#include "trace/soft/instruction.h"

#define WINDOW_SIZE 1024

struct translation_unit {
    struct writer writer;
    const struct code_source *source;
    uint64_t pc;          /* of the next instruction to translate */
    uint64_t entrance_pc; /* the last place that was made an entrance */
    unsigned n_instructions;
    bool ended;

    uint8_t window[WINDOW_SIZE]; /* the code last read from the process */
    uint64_t window_start, window_size;

    uint64_t keys[MAX_BLOCK_INSTRUCTIONS + 1]; /* the places where it can be entered */
    size_t n_keys;
    struct {
        uint32_t site;
        uint64_t value;
    } return_addresses[MAX_BLOCK_INSTRUCTIONS];
    size_t n_return_addresses;
};

static const struct code_region *region_of(const struct translation_unit *block)
{
    return block->source->region;
}

static bool is_inside(const struct translation_unit *block, uint64_t pc)
{
    return pc >= region_of(block)->start && pc < region_of(block)->end;
}

static ZyanStatus fetch(struct translation_unit *block, struct instruction *instruction)
{
    uint64_t offset = block->pc - block->window_start;

    if (region_of(block)->id != REGION_GENERATED &&
        (offset >= block->window_size ||
         offset + ZYDIS_MAX_INSTRUCTION_LENGTH > block->window_size)) {
        block->window_start = block->pc;
        block->window_size = remote_read(block->source->tid, block->pc, block->window, WINDOW_SIZE);
        offset = 0;
    }
    return instruction_decode(instruction, block->pc, block->window + offset,
                              block->window_size - offset);
}

/* Between blocks, traced code always has r11 swapped. */
static void settle(struct translation_unit *block)
{
    writer_set_swapped(&block->writer, region_of(block)->traced);
}

static void jump(struct translation_unit *block, int condition, uint64_t pc)
{
    const struct code_region *region = region_of(block);
    struct code_cache *cache = block->writer.cache;
    enum pad pad = region->traced ? PAD_DIRECT_TRACED : PAD_DIRECT_UNTRACED;

    settle(block);
    block->ended = condition == ALWAYS;
    if (is_inside(block, pc) && pc != block->source->stop_pc) {
        cache_jump(cache, condition, region->id, pc, pad);
        return;
    }
    /* Never linked: what lies outside the region may be other code next time. */
    emit_jump(&cache->code, condition, cache_address(cache->exits.at));
    emit_save(&cache->exits, RAX, THREAD_SPILL0);
    emit_constant(&cache->exits, RAX, pc);
    emit_lookup(&cache->exits, region->traced ? PAD_LOOKUP_FAR : PAD_LOOKUP_UNTRACED);
}

static void add_entrance(struct translation_unit *block)
{
    uint64_t key = place_key(region_of(block)->id, block->pc);

    cache_add_block(block->writer.cache, key);
    block->keys[block->n_keys++] = key;
    block->entrance_pc = block->pc;
}

static bool is_translated(const struct translation_unit *block, uint64_t pc)
{
    return map_get(&block->writer.cache->blocks, place_key(region_of(block)->id, pc)) != MAP_NONE;
}

/* Control goes to `pc`: translate that here, as a place that others may jump to as well. */
static void go_on_at(struct translation_unit *block, uint64_t pc)
{
    struct instruction next;

    block->pc = pc;
    if (region_of(block)->id == REGION_GENERATED || !is_inside(block, pc) ||
        block->n_instructions == MAX_BLOCK_INSTRUCTIONS || pc == block->source->stop_pc ||
        is_translated(block, pc) || !ZYAN_SUCCESS(fetch(block, &next))) {
        jump(block, ALWAYS, pc);
        return;
    }
    settle(block);
    add_entrance(block);
}

static uint64_t direct_target(const struct instruction *instruction)
{
    return instruction_end(instruction) + (uint64_t)instruction->is.raw.imm[0].value.s;
}

/* The packet says "taken" before the branch, and is corrected if control falls through. */
static void translate_conditional(struct translation_unit *block,
                                  const struct instruction *instruction)
{
    const ZydisDecodedInstruction *is = &instruction->is;
    struct emitter *out = block->writer.out;
    bool traced = region_of(block)->traced;

    settle(block);
    if (traced)
        emit_byte_packet(out, PACKET_TAKEN);
    if (is->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && is->opcode >= 0xe0) {
        /* loop and jrcxz reach 127 bytes at most: they skip a jump over the far one. */
        emit_bytes(out, instruction->bytes, is->length - 1U);
        EMIT(out, 2, 0xeb, 0);
        uint32_t from = out->at;
        jump(block, ALWAYS, direct_target(instruction));
        out->cache[from - 1] = (uint8_t)(out->at - from);
        block->ended = false;
    } else {
        jump(block, is->opcode & 0xf, direct_target(instruction));
    }
    if (traced)
        EMIT(out, 0x41, 0xc6, 0x43, 0xff, PACKET_NOT_TAKEN); /* mov byte [r11 - 1] */
    go_on_at(block, instruction_end(instruction));
}

/* The program's own address, so that unwinders and longjmp find what they expect. */
static void push_return_address(struct translation_unit *block, uint64_t address)
{
    struct emitter *out = block->writer.out;

    if (address <= INT32_MAX) {
        EMIT(out, 0x68);
        emit_u32(out, (uint32_t)address);
        return;
    }
    EMIT(out, 0xff, 0x35); /* push [constant], in one store that the return can forward */
    block->return_addresses[block->n_return_addresses].site = out->at;
    block->return_addresses[block->n_return_addresses++].value = address;
    emit_u32(out, 0);
}

static void end_with_lookup(struct translation_unit *block)
{
    settle(block);
    emit_lookup(block->writer.out,
                region_of(block)->traced ? PAD_LOOKUP_TRACED : PAD_LOOKUP_UNTRACED);
    block->ended = true;
}

static void translate_transfer(struct translation_unit *block,
                               const struct instruction *instruction)
{
    bool is_call = instruction->is.meta.category == ZYDIS_CATEGORY_CALL;
    bool is_direct = instruction->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    if (!is_direct)
        instruction_load_target(&block->writer, instruction);
    if (is_call) {
        writer_mark_fault(&block->writer, instruction->pc, is_direct ? NO_REG : RAX, NO_REG);
        push_return_address(block, instruction_end(instruction));
    }
    if (is_direct)
        go_on_at(block, direct_target(instruction));
    else
        end_with_lookup(block);
}

static void translate_return(struct translation_unit *block, const struct instruction *instruction)
{
    struct emitter *out = block->writer.out;

    emit_save(out, RAX, THREAD_SPILL0);
    writer_mark_fault(&block->writer, instruction->pc, NO_REG, NO_REG);
    EMIT(out, 0x58); /* pop rax */
    if (instruction->is.operand_count_visible) {
        EMIT(out, 0x48, 0x8d, 0xa4, 0x24); /* lea rsp, [rsp + n] */
        emit_u32(out, (uint32_t)instruction->operands[0].imm.value.u);
    }
    end_with_lookup(block);
}

/* Packets stop in the kernel, as they do with hardware that traces user code only. */
static void enter_kernel(struct translation_unit *block)
{
    if (block->writer.tracing) {
        settle(block);
        emit_byte_packet(block->writer.out, PACKET_PGD_NO_IP);
        writer_set_swapped(&block->writer, false);
    }
    block->writer.tracing = false;
}

static void leave_kernel(struct translation_unit *block, uint64_t pc)
{
    const struct code_region *region = region_of(block);
    struct emitter *out = block->writer.out;

    if (region->traced) {
        settle(block);
        emit_save(out, RAX, THREAD_SPILL0);
        emit_ip_packet(out, SOFT_PGE, pc + region->alias, RAX);
        emit_load(out, RAX, THREAD_SPILL0);
        block->writer.tracing = true;
    }
    go_on_at(block, pc);
}

/* rcx and r11 are free: the instruction overwrites them. */
static void translate_syscall(struct translation_unit *block, const struct instruction *instruction)
{
    struct emitter *out = block->writer.out;
    uint64_t next = instruction_end(instruction);

    enter_kernel(block);
    EMIT(out, 0x0f, 0xb7, 0xc8); /* movzx ecx, ax */
    EMIT(out, 0x4c, 0x8d, 0x1d); /* lea r11, [table] */
    emit_relative(out, agent_header()->syscall_filter);
    EMIT(out, 0x41, 0x0f, 0xb6, 0x0c, 0x0b); /* movzx ecx, byte [r11 + rcx] */
    EMIT(out, 0xe3, 0);                      /* jrcxz */
    uint32_t from = out->at;
    emit_pad_call(out, PAD_SYSCALL, next);
    out->cache[from - 1] = (uint8_t)(out->at - from);

    writer_mark_boundary(&block->writer, next - 2); /* a restarted call comes back to here */
    EMIT(out, 0x0f, 0x05);
    writer_mark_boundary(&block->writer, next);
    emit_constant(out, RCX, next);
    leave_kernel(block, next);
}

static void translate_interrupt(struct translation_unit *block,
                                const struct instruction *instruction)
{
    uint64_t next = instruction_end(instruction);

    enter_kernel(block);
    writer_mark_boundary(&block->writer, instruction->pc);
    emit_bytes(block->writer.out, instruction->bytes, instruction->is.length);
    writer_mark_boundary(&block->writer, next);
    emit_nops(block->writer.out, 1); /* keeps that mark apart from the next */
    leave_kernel(block, next);
}

/* Every transaction aborts at once, which the architecture allows and programs must expect. */
static void translate_xbegin(struct translation_unit *block, const struct instruction *instruction)
{
    const struct code_region *region = region_of(block);
    uint64_t fallback = direct_target(instruction);

    if (region->traced) {
        settle(block);
        emit_ip_packet(block->writer.out, SOFT_FUP, instruction->pc + region->alias, RAX);
        emit_ip_packet(block->writer.out, SOFT_TIP, fallback + region->alias, RAX);
    }
    emit_constant(block->writer.out, RAX, 0);
    jump(block, ALWAYS, fallback);
}

static bool is_far(const ZydisDecodedInstruction *is)
{
    return is->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || is->mnemonic == ZYDIS_MNEMONIC_IRET ||
           is->mnemonic == ZYDIS_MNEMONIC_IRETD || is->mnemonic == ZYDIS_MNEMONIC_IRETQ;
}

static bool never_returns(const ZydisDecodedInstruction *is)
{
    return is->mnemonic == ZYDIS_MNEMONIC_HLT || is->mnemonic == ZYDIS_MNEMONIC_UD2;
}

static void translate_instruction(struct translation_unit *block,
                                  const struct instruction *instruction)
{
    const ZydisDecodedInstruction *is = &instruction->is;

    writer_mark_boundary(&block->writer, instruction->pc);
    block->pc = instruction_end(instruction);
    if (is->mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
        translate_syscall(block, instruction);
    } else if (is->meta.category == ZYDIS_CATEGORY_INTERRUPT) {
        translate_interrupt(block, instruction);
    } else if (is->mnemonic == ZYDIS_MNEMONIC_XBEGIN) {
        translate_xbegin(block, instruction);
    } else if (is_far(is)) { /* leaves the cache: the thread goes on natively */
        enter_kernel(block);
        instruction_copy(&block->writer, instruction);
        jump(block, ALWAYS, block->pc);
    } else if (is->meta.category == ZYDIS_CATEGORY_COND_BR && is->raw.imm[0].is_relative) {
        translate_conditional(block, instruction);
    } else if (is->mnemonic == ZYDIS_MNEMONIC_JMP || is->mnemonic == ZYDIS_MNEMONIC_CALL) {
        translate_transfer(block, instruction);
    } else if (is->mnemonic == ZYDIS_MNEMONIC_RET) {
        translate_return(block, instruction);
    } else {
        instruction_copy(&block->writer, instruction);
        block->ended = never_returns(is);
    }
}

static bool must_end(const struct translation_unit *block)
{
    return block->n_instructions == MAX_BLOCK_INSTRUCTIONS || !is_inside(block, block->pc) ||
           block->pc == block->source->stop_pc ||
           (block->entrance_pc != block->pc && is_translated(block, block->pc));
}

static void translate_block(struct translation_unit *block)
{
    struct emitter *out = block->writer.out;
    struct instruction instruction;

    while (!block->ended) {
        bool decoded = ZYAN_SUCCESS(fetch(block, &instruction));
        if (!decoded && block->n_instructions == 0) {
            writer_mark_boundary(&block->writer, block->pc);
            EMIT(out, 0x0f, 0x0b); /* ud2 */
            break;
        }
        if (block->n_instructions > 0 && (!decoded || must_end(block))) {
            jump(block, ALWAYS, block->pc);
            break;
        }
        block->n_instructions++;
        translate_instruction(block, &instruction);
    }
    if (block->n_return_addresses)
        out->at += -out->at % sizeof(uint64_t);
    for (size_t i = 0; i < block->n_return_addresses; i++) {
        emit_retarget(out->cache, block->return_addresses[i].site, cache_address(out->at));
        emit_u64(out, block->return_addresses[i].value);
    }
}

static struct translation translate_generated(struct translation_unit *block)
{
    struct code_cache *cache = block->writer.cache;
    uint64_t pc = block->pc, key = place_key(REGION_GENERATED, pc);

    block->window_size = generated_extent(pc, block->window, block->window_size);
    uint64_t version = generated_version(pc, block->window, block->window_size);
    struct translation result = {map_get(&cache->versions, version), map_get(&cache->blocks, key)};
    if (result.code == MAP_NONE) {
        result.code = cache->code.at;
        map_put(&cache->versions, version, result.code);
        generated_emit_check(cache, pc, block->window, block->window_size);
        translate_block(block);
    }
    /* Branches go through one jump, which leads to whichever version was asked for last. */
    if (result.entry == MAP_NONE) {
        result.entry = emit_jump(&cache->code, ALWAYS, cache_address(result.code)) - 1;
        map_put(&cache->blocks, key, result.entry);
    }
    cache_publish(cache, &key, 1);
    emit_retarget(cache->file.bytes, result.entry + 1, cache_address(result.code));
    return result;
}

struct translation translate(struct code_cache *cache, const struct code_source *source,
                             uint64_t pc)
{
    const struct code_region *region = source->region;
    uint32_t known = map_get(&cache->blocks, place_key(region->id, pc));
    struct instruction first;

    if (known != MAP_NONE && region->id != REGION_GENERATED)
        return (struct translation){known, known};

    struct translation_unit block = {
        .writer = {cache, &cache->code, region->traced, region->traced},
        .source = source,
        .pc = pc,
        .window_start = pc,
    };
    block.window_size = remote_read(source->tid, pc, block.window, WINDOW_SIZE);
    if (fetch(&block, &first) == ZYDIS_STATUS_NO_MORE_DATA)
        return (struct translation){0, 0};
    if (region->id == REGION_GENERATED)
        return translate_generated(&block);

    uint32_t code = cache->code.at;
    add_entrance(&block);
    translate_block(&block);
    cache_publish(cache, block.keys, block.n_keys);
    return (struct translation){code, code};
}
