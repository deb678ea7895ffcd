#include "triage/diagnose.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "target/remote.h"
#include "target/sanitizer.h"
#include "triage/access.h"
#include "triage/last_words.h"
#include "triage/run_time.h"

/* The default of vm.mmap_min_addr. */
#define NULL_REACH 65536
/* More than any frame that a compiler addresses from the stack pointer. */
#define FRAME_REACH (16 << 20)
#define BLOCKS_AT_ONCE 512

static bool find_block(const struct tracee *tracee, const struct guard_state *state,
                       uint64_t address, struct guard_block *out)
{
    struct guard_block blocks[BLOCKS_AT_ONCE];

    for (uint64_t first = 0; first < state->capacity; first += BLOCKS_AT_ONCE) {
        size_t count = MIN(state->capacity - first, BLOCKS_AT_ONCE), size = count * sizeof(*blocks);
        if (remote_read(tracee->tid, (uint64_t)state->blocks + first * sizeof(*blocks), blocks,
                        size) != size)
            return false;
        for (size_t i = 0; i < count; i++) {
            if (guard_block_is_near(&blocks[i], address)) {
                *out = blocks[i];
                return true;
            }
        }
    }
    return false;
}

static void note_block(const struct tracee *tracee, const struct guard_block *block,
                       struct crash *crash)
{
    crash->has_block = true;
    crash->block_start = block->span.start;
    crash->block_size = block->span.size;
    crash->block_site = block->site;
    for (size_t i = 0; i < GUARD_FRAMES && block->allocated_at[i]; i++)
        crash->allocated_at.of[crash->allocated_at.count++] =
            tracee_site(tracee, crash, block->allocated_at[i], true);
    for (size_t i = 0; i < GUARD_FRAMES && block->freed_at[i]; i++)
        crash->freed_at.of[crash->freed_at.count++] =
            tracee_site(tracee, crash, block->freed_at[i], true);
}

static bool read_guard(const struct tracee *tracee, struct guard_state *state)
{
    return remote_read(tracee->tid, GUARD_STRICT_BASE, state, sizeof(*state)) == sizeof(*state) &&
           state->magic == GUARD_STATE_MAGIC;
}

/* In the copy of a static program, the guard's code lies after the program's in one file. */
static void name_guards_frames(const struct tracee *tracee, struct crash *crash)
{
    struct guard_state state;

    if (!read_guard(tracee, &state))
        return;
    struct site end = tracee_site(tracee, crash, state.code_end, true);
    uint64_t start = end.vaddr - (state.code_end - state.code_start);
    for (struct site *site = crash->stack.of; start && site < crash->stack.of + crash->stack.count;
         site++)
        if (site->module == end.module && site->vaddr >= start)
            *site = (struct site){crash_module(crash, GUARD_LIBRARY_NAME), site->is_caller,
                                  site->vaddr - start, .slot = site->slot};
}

static bool is_guards_complaint(const struct tracee *tracee, struct crash *crash)
{
    static const enum crash_kind kinds[] = {
        [GUARD_WROTE_AFTER] = CRASH_HEAP_OVERFLOW,     [GUARD_WROTE_BEFORE] = CRASH_HEAP_UNDERFLOW,
        [GUARD_FREED_TWICE] = CRASH_DOUBLE_FREE,       [GUARD_FREED_NO_BLOCK] = CRASH_INVALID_FREE,
        [GUARD_WROTE_FREED] = CRASH_USE_AFTER_FREE,    [GUARD_LEAKED] = CRASH_MEMORY_LEAK,
        [GUARD_MADE_LAST] = CRASH_UNINITIALISED_VALUE,
    };
    struct guard_state state;
    struct guard_block block;

    if (!read_guard(tracee, &state) || state.complaint == GUARD_CONTENT ||
        state.complaint >= COUNT_OF(kinds))
        return false;
    crash->kind = kinds[state.complaint];
    crash->has_address = true;
    crash->address = state.address;
    crash->found_late =
        state.complaint == GUARD_WROTE_AFTER || state.complaint == GUARD_WROTE_BEFORE;
    crash->access = crash->found_late ? ACCESS_WRITE : ACCESS_NONE;
    if (find_block(tracee, &state, state.address, &block))
        note_block(tracee, &block, crash);
    if (crash->kind == CRASH_MEMORY_LEAK) {
        crash->found_late = true;
        crash->has_address = false;
        crash->stack = crash->allocated_at;
        snprintf(crash->message, sizeof(crash->message),
                 "nothing points to a block of %" PRIu64 " byte%s at exit", crash->block_size,
                 crash->block_size == 1 ? "" : "s");
    }
    return true;
}

/* An index that is far out of range lands by another block; the pointer tells which was meant. */
static bool is_heap_fault(const struct tracee *tracee, uint64_t pointer, struct crash *crash)
{
    struct guard_state state;
    struct guard_block block, meant;

    if (!crash->has_address || !read_guard(tracee, &state) ||
        !find_block(tracee, &state, crash->address, &block))
        return false;
    if (find_block(tracee, &state, pointer, &meant) &&
        pointer - meant.span.start <= meant.span.size)
        block = meant;
    if (!block.span.freed && crash->address - block.span.start < block.span.size)
        return false;
    crash->kind = block.span.freed                    ? CRASH_USE_AFTER_FREE
                  : crash->address < block.span.start ? CRASH_HEAP_UNDERFLOW
                                                      : CRASH_HEAP_OVERFLOW;
    note_block(tracee, &block, crash);
    return true;
}

static bool exhausts_stack(const struct tracee *tracee, uint64_t address)
{
    uint64_t top = tracee->regs.rsp;

    return top - address - 1 < RED_ZONE ||
           (address - top < FRAME_REACH && !proc_maps_allow(&tracee->maps, top, PROT_WRITE));
}

static void classify_memory_fault(const struct tracee *tracee, uint64_t pointer,
                                  struct crash *crash)
{
    if (crash->access == ACCESS_EXECUTE)
        crash->kind = CRASH_WILD_JUMP;
    else if (is_heap_fault(tracee, pointer, crash))
        return;
    else if (crash->has_address && exhausts_stack(tracee, crash->address))
        crash->kind = CRASH_STACK_EXHAUSTION;
    else if (tracee_is_inside(tracee, crash, "alloc") || tracee_is_inside(tracee, crash, "free"))
        crash->kind = CRASH_HEAP_CORRUPTION;
    else if (crash->has_address && crash->address < NULL_REACH)
        crash->kind = CRASH_NULL_DEREFERENCE;
    else
        crash->kind = CRASH_INVALID_ACCESS;
}

/* glibc keeps its last words for core dumps, behind their size. */
static void read_abort_message(const struct tracee *tracee, struct crash *crash)
{
    uint64_t variable = tracee_symbol(tracee, "libc.so", "__abort_msg"), record = 0;

    if (variable && remote_read(tracee->tid, variable, &record, sizeof(record)) && record)
        remote_read(tracee->tid, record + sizeof(unsigned), crash->message,
                    sizeof(crash->message) - 1);
    crash->message[strcspn(crash->message, "\n")] = '\0';
}

static enum crash_kind classify_abort(const struct tracee *tracee, const struct crash *crash)
{
    if (tracee_is_inside(tracee, crash, "__assert_fail"))
        return CRASH_ASSERTION;
    if (crash->kind != CRASH_ABORT)
        return crash->kind;
    if (tracee_is_inside(tracee, crash, "terminate"))
        return CRASH_UNCAUGHT_EXCEPTION;
    if (tracee_is_inside(tracee, crash, "alloc") || tracee_is_inside(tracee, crash, "free"))
        return CRASH_HEAP_CORRUPTION;
    return CRASH_ABORT;
}

static void diagnose_abort(const struct tracee *tracee, const char *last_words, struct crash *crash)
{
    const char *report = sanitizer_find_report(last_words, true);

    if (report) {
        last_words_read_report(report, crash);
    } else if (!is_guards_complaint(tracee, crash)) {
        crash->kind = CRASH_ABORT;
        read_abort_message(tracee, crash);
        last_words_read_abort(last_words, crash);
        run_time_mark(tracee, crash);
        crash->kind = classify_abort(tracee, crash);
    }
}

void diagnose_signal(pid_t tid, const siginfo_t *info, const char *last_words, struct crash *out)
{
    int signal = info->si_signo;
    struct tracee tracee;

    memset(out, 0, sizeof(*out));
    out->kind = CRASH_SIGNAL;
    out->signal = signal;
    out->was_raised = info->si_code <= 0;
    tracee_open(&tracee, tid);
    tracee_unwind(&tracee, out);
    uint64_t pointer =
        out->was_raised || signal == SIGTRAP ? 0 : access_examine(&tracee, info, out);
    if (signal == SIGABRT)
        diagnose_abort(&tracee, last_words, out);
    run_time_mark(&tracee, out);
    if (!out->was_raised && (signal == SIGSEGV || signal == SIGBUS))
        classify_memory_fault(&tracee, pointer, out);
    else if (!out->was_raised && (signal == SIGFPE || signal == SIGILL))
        out->kind = signal == SIGFPE ? CRASH_ARITHMETIC : CRASH_ILLEGAL_INSTRUCTION;
    name_guards_frames(&tracee, out);
    tracee_close(&tracee);
}

void diagnose_exit(pid_t tid, const char *last_words, const char *report, struct crash *out)
{
    struct tracee tracee = {0};

    memset(out, 0, sizeof(*out));
    out->kind = CRASH_EXIT_CODE;
    if (tid) {
        tracee_open(&tracee, tid);
        tracee_unwind(&tracee, out);
    }
    if (report)
        last_words_read_report(report, out);
    else
        last_words_read_abort(last_words, out);
    run_time_mark(&tracee, out);
    tracee_close(&tracee);
}
