#include "trace/soft/emit.h"

#include "agent/image.h"

#define CACHE_LINE 64
#define GS 0x65
#define REX_W 0x48

void emit_u32(struct emitter *out, uint32_t value)
{
    emit_bytes(out, &value, sizeof(value));
}

void emit_u64(struct emitter *out, uint64_t value)
{
    emit_bytes(out, &value, sizeof(value));
}

void emit_relative(struct emitter *out, uint64_t address)
{
    emit_u32(out, (uint32_t)(address - cache_address(out->at + 4)));
}

void emit_nops(struct emitter *out, unsigned size)
{
    static const uint8_t nops[3][3] = {{0x90}, {0x66, 0x90}, {0x0f, 0x1f, 0x00}};

    for (unsigned part; size; size -= part) {
        part = size < 3 ? size : 3;
        emit_bytes(out, nops[part - 1], part);
    }
}

void emit_constant(struct emitter *out, enum reg reg, uint64_t value)
{
    if (value >> 32) {
        EMIT(out, REX_W | reg >> 3, 0xb8 | (reg & 7));
        emit_u64(out, value);
        return;
    }
    if (reg >= R8)
        EMIT(out, 0x41);
    EMIT(out, 0xb8 | (reg & 7));
    emit_u32(out, (uint32_t)value);
}

static void emit_thread_access(struct emitter *out, uint8_t opcode, enum reg reg, unsigned field)
{
    EMIT(out, GS, REX_W | (reg >> 3) << 2, opcode, (reg & 7) << 3 | 4, 0x25);
    emit_u32(out, field);
}

void emit_save(struct emitter *out, enum reg reg, unsigned field)
{
    emit_thread_access(out, 0x89, reg, field);
}

void emit_load(struct emitter *out, enum reg reg, unsigned field)
{
    emit_thread_access(out, 0x8b, reg, field);
}

uint32_t emit_jump(struct emitter *out, int condition, uint64_t address)
{
    /* Within one cache line, a running thread sees a new displacement whole or not at all. */
    unsigned left = CACHE_LINE - (out->at + (condition == ALWAYS ? 1 : 2)) % CACHE_LINE;

    if (left < sizeof(uint32_t))
        emit_nops(out, left);
    if (condition == ALWAYS)
        EMIT(out, 0xe9);
    else
        EMIT(out, 0x0f, 0x80 | condition);
    uint32_t site = out->at;
    emit_relative(out, address);
    return site;
}

void emit_retarget(uint8_t *cache, uint32_t site, uint64_t address)
{
    uint32_t displacement = (uint32_t)(address - cache_address(site + 4));
    uint8_t *place = cache + site;

    __asm__ volatile("movl %1, (%0)" : : "r"(place), "r"(displacement) : "memory");
}

void emit_swap(struct emitter *out)
{
    emit_save(out, R11, THREAD_R11);
    emit_load(out, R11, THREAD_TRACE);
}

void emit_unswap(struct emitter *out)
{
    emit_save(out, R11, THREAD_TRACE);
    emit_load(out, R11, THREAD_R11);
}

void emit_byte_packet(struct emitter *out, uint8_t packet)
{
    EMIT(out, 0x41, 0xc6, 0x03, packet); /* mov byte [r11], packet */
    EMIT(out, 0x4d, 0x8d, 0x5b, 1);      /* lea r11, [r11 + 1] */
}

void emit_ip_packet(struct emitter *out, enum ip_packet packet, uint64_t ip, enum reg scratch)
{
    emit_constant(out, scratch, ip_packet_word(packet, ip));
    EMIT(out, 0x49, 0x89, scratch << 3 | 3);     /* mov [r11], scratch */
    EMIT(out, 0x4d, 0x8d, 0x5b, IP_PACKET_SIZE); /* lea r11, [r11 + size] */
}

void emit_pad_call(struct emitter *out, enum pad pad, uint64_t pc)
{
    for (unsigned half = 0; half < 2; half++) {
        EMIT(out, GS, 0xc7, 0x04, 0x25); /* mov dword gs:[field], value */
        emit_u32(out, THREAD_NEXT_PC + half * 4);
        emit_u32(out, (uint32_t)(pc >> half * 32));
    }
    EMIT(out, 0xe9);
    emit_relative(out, agent_header()->pads[pad]);
}

void emit_lookup(struct emitter *out, enum pad table)
{
    emit_save(out, RCX, THREAD_SPILL1);
    emit_save(out, RAX, THREAD_NEXT_PC);
    EMIT(out, 0x0f, 0xb6, 0xcc);             /* movzx ecx, ah: see table_index */
    EMIT(out, 0x8d, 0x0c, 0x08);             /* lea ecx, [rax + rcx] */
    EMIT(out, 0x8d, 0x0c, 0xcd, 0, 0, 0, 0); /* lea ecx, [rcx * 8] */
    EMIT(out, 0x0f, 0xb7, 0xc9);             /* movzx ecx, cx */
    EMIT(out, REX_W, 0x8d, 0x05);            /* lea rax, [table] */
    emit_relative(out, cache_address(CACHE_TABLES + table * CACHE_TABLE_SIZE));
    EMIT(out, 0xff, 0x24, 0x08); /* jmp [rax + rcx] */
}
