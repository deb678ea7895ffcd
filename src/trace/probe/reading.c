#include "trace/probe/reading.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "target/remote.h"

/* The standard form of the XSAVE area (Intel SDM, volume 1, chapter 13). */
#define XMM_OFFSET 160
#define YMM_HIGH_OFFSET 576
#define XMM_SIZE 16
#define XMM_COUNT 16

#define LOWEST_POINTER 0x10000

static size_t read_vector(pid_t tid, size_t number, size_t width, uint8_t *out)
{
    uint8_t area[YMM_HIGH_OFFSET + XMM_COUNT * XMM_SIZE] = {0};
    struct iovec place = {area, sizeof(area)};

    if (width > XMM_SIZE ? ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &place)
                         : ptrace(PTRACE_GETFPREGS, tid, 0, area))
        return 0;
    memcpy(out, area + XMM_OFFSET + number * XMM_SIZE, XMM_SIZE);
    memcpy(out + XMM_SIZE, area + YMM_HIGH_OFFSET + number * XMM_SIZE, XMM_SIZE);
    return width;
}

static size_t read_operand(pid_t tid, const struct probe_point *point,
                           const struct operand *operand, const struct user_regs_struct *registers,
                           uint8_t *out)
{
    uint64_t bias = registers->rip - point->vaddr;

    if (point->kind == PROBE_POINTEES) {
        uint64_t length = point->length == INSN_NO_REGISTER
                              ? PROBE_MAX_BYTES
                              : register_read(registers, point->length);
        return remote_read(tid, register_read(registers, operand->base), out,
                           MIN(length, PROBE_MAX_BYTES));
    }
    uint64_t value = operand_evaluate(operand, point->width, registers, bias);
    if (operand_is_memory(operand))
        return remote_read(tid, value, out, point->width);
    if (point->kind == PROBE_VECTORS)
        return read_vector(tid, (size_t)operand->base, point->width, out);
    memcpy(out, &value, sizeof(value));
    return point->width;
}

/* A pointer and a length, as in a std::string or a slice, stand for the bytes that they name. */
static size_t read_argument(pid_t tid, uint64_t pointer, uint8_t *out)
{
    size_t size = pointer < LOWEST_POINTER ? 0 : remote_read(tid, pointer, out, PROBE_MAX_BYTES);
    uint64_t string[2];

    memcpy(string, out, sizeof(string));
    if (size < sizeof(string) || string[0] < LOWEST_POINTER || string[1] > MAX_INPUT_SIZE)
        return size;
    size_t inner = remote_read(tid, string[0], out, MIN(string[1], PROBE_MAX_BYTES));
    return inner ? inner : size;
}

void reading_take(pid_t tid, const struct probe_point *point,
                  const struct user_regs_struct *registers, struct probe_reading *out)
{
    const uint64_t arguments[] = {registers->rdi, registers->rsi, registers->rdx, registers->rcx};

    if (point->kind == PROBE_SIZES) {
        out->size[0] = 3 * sizeof(*arguments);
        memcpy(out->data[0], arguments, out->size[0]);
        return;
    }
    if (point->kind != PROBE_ARGUMENTS) {
        for (int side = 0; side < 2; side++)
            out->size[side] = (uint8_t)read_operand(tid, point, &point->operands[side], registers,
                                                    out->data[side]);
        return;
    }
    for (size_t i = 0, side = 0; i < COUNT_OF(arguments) && side < 2; i++) {
        out->size[side] = (uint8_t)read_argument(tid, arguments[i], out->data[side]);
        side += out->size[side] > 0;
    }
}
