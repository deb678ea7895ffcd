#include "trace/soft/generated.h"

#include "trace/soft/instruction.h"

#define MAX_EXTENT 128

size_t generated_extent(uint64_t pc, const uint8_t *bytes, size_t size)
{
    struct instruction instruction;
    size_t extent = 0;

    while (extent < MAX_EXTENT && ZYAN_SUCCESS(instruction_decode(&instruction, pc + extent,
                                                                  bytes + extent, size - extent))) {
        extent += instruction.is.length;
        if (instruction.is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
            instruction.is.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
            instruction_may_write_code(&instruction))
            break;
    }
    return extent ? extent : MIN(size, ZYDIS_MAX_INSTRUCTION_LENGTH);
}

uint64_t generated_version(uint64_t pc, const uint8_t *bytes, size_t size)
{
    uint64_t hash = hash_mix(pc);

    for (size_t i = 0; i < size; i++)
        hash = hash_mix(hash + bytes[i] + 1);
    return hash;
}

static void emit_unspill(struct emitter *out)
{
    emit_load(out, RAX, THREAD_SPILL0);
    emit_load(out, RCX, THREAD_SPILL1);
}

/* Reads no byte beyond the ones compared, since the next page may not be there. */
static void emit_comparison(struct code_cache *cache, uint64_t address, const uint8_t *bytes,
                            size_t width, uint64_t stale)
{
    struct emitter *out = &cache->code;
    uint64_t expected = 0;

    memcpy(&expected, bytes, width);
    emit_constant(out, RAX, address);
    cache_add_mark(cache, (struct code_mark){.flags = MARK_REDIRECT, .pc = stale});
    if (width == 8)
        EMIT(out, 0x48, 0x8b, 0x00); /* mov rax, [rax] */
    else if (width == 4)
        EMIT(out, 0x8b, 0x00);
    else
        EMIT(out, 0x0f, width == 2 ? 0xb7 : 0xb6, 0x00); /* movzx */
    emit_constant(out, RCX, -expected);
    EMIT(out, 0x48, 0x8d, 0x0c, 0x01); /* lea rcx, [rcx + rax] */
    EMIT(out, 0xe3, 5, 0xe9);          /* jrcxz past a jump */
    emit_relative(out, stale);
}

void generated_emit_check(struct code_cache *cache, uint64_t pc, const uint8_t *bytes, size_t size)
{
    uint64_t stale = cache_address(cache->exits.at);
    size_t width = 8;

    emit_unspill(&cache->exits);
    emit_pad_call(&cache->exits, PAD_DIRECT_UNTRACED, pc);

    emit_save(&cache->code, RAX, THREAD_SPILL0);
    emit_save(&cache->code, RCX, THREAD_SPILL1);
    while (width > size)
        width /= 2;
    for (size_t done = 0; done < size; done += width) {
        size_t at = MIN(done, size - width);
        emit_comparison(cache, pc + at, bytes + at, width, stale);
    }
    emit_unspill(&cache->code);
}
