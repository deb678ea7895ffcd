#include "triage/run_time.h"

#include <signal.h>
#include <string.h>

#include "base/memory.h"
#include "cfg/elf/lookup.h"

#define START_CODE_SIZE 64
#define CALL 0xe8
#define HLT 0xf4
/* pthread_kill and raise. */
#define FRAMES_BELOW_ABORT 2
/* The handler, __terminate, std::terminate and __cxa_throw. */
#define FRAMES_OF_THROW 4

static bool has_run_time_name(const char *name)
{
    static const char *const prefixes[] = {
        "__asan_",
        "__ubsan_",
        "__msan_",
        "__tsan_",
        "__lsan_",
        "__sanitizer_",
        "_ZN6__asan",
        "_ZN7__ubsan",
        "_ZN6__msan",
        "_ZN6__tsan",
        "_ZN6__lsan",
        "_ZN11__sanitizer",
        "__interceptor_",
        "___interceptor_",
        "_Znw",
        "_Zna",
        "_Zdl",
        "_Zda",
        "__cxa_",
        "_ZN10__cxxabiv1",
        "_ZN9__gnu_cxx27__verbose",
        "_ZSt9terminate",
    };

    for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return name && (strstr(name, "InterceptorCommon") ||
                    (strncmp(name, "_ZSt", 4) == 0 && strstr(name, "__throw_")));
}

/* Its helper has no name in a stripped program. Such interceptors call none of the program's code.
 */
static bool is_comparing_interceptor(const char *name)
{
    return name && strstr(name, "__interceptor_") && strstr(name, "cmp");
}

static void mark_by_name(const struct tracee *tracee, struct crash *crash)
{
    struct site *site = crash->stack.of, *end = site + crash->stack.count;

    for (; site < end; site++) {
        if (!crash_site_is_own(crash, site))
            continue;
        if (!has_run_time_name(tracee_function_name(tracee, crash, site)) &&
            !(site + 1 < end &&
              is_comparing_interceptor(tracee_function_name(tracee, crash, site + 1))))
            return;
        site->is_run_time = true;
    }
}

/* glibc's _start ends with a call of __libc_start_main and hlt. 0 if it does not. */
static uint64_t callee_of_start(Elf *elf, uint64_t entry)
{
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);
    GElf_Phdr segment;

    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = entry - segment.p_vaddr + segment.p_offset;
        if (segment.p_type != PT_LOAD || entry - segment.p_vaddr >= segment.p_filesz ||
            offset >= size || size - offset < START_CODE_SIZE)
            continue;
        for (size_t end = 5; end < START_CODE_SIZE; end++) {
            int32_t distance;
            memcpy(&distance, file + offset + end - 4, sizeof(distance));
            if (file[offset + end - 5] == CALL && file[offset + end] == HLT)
                return entry + end + (uint64_t)distance;
        }
    }
    return 0;
}

/*
 * A linker lays code out in the order of its inputs, so the C library comes last, and begins with
 * __libc_start_main. Only cold code, the program's and the library's alike, lies before the entry
 * point. For an assertion that fails:
 *
 *     pthread_kill, raise             library
 *     abort, __assert_fail_base.cold  cold, and the library's since more of it follows
 *     __assert_fail                   library
 *     parse                           the program's
 */
static void mark_by_address(const struct tracee *tracee, struct crash *crash)
{
    struct sites *stack = &crash->stack;
    int module = stack->of[0].module;
    Elf *elf = module == NO_MODULE ? NULL : tracee_elf(tracee, crash->modules[module]);
    GElf_Ehdr header;
    GElf_Phdr interpreter;
    size_t count = 0;

    if (!elf || !crash_site_is_own(crash, stack->of) ||
        lookup_segment(elf, PT_INTERP, &interpreter) || !gelf_getehdr(elf, &header))
        return;
    uint64_t library = callee_of_start(elf, header.e_entry);
    if (!library)
        library = lookup_symbol(elf, "__libc_start_main");
    for (size_t i = 0; library && stack->of[0].vaddr >= library && i < stack->count; i++) {
        const struct site *site = &stack->of[i];
        if (site->function == library || (site->vaddr >= header.e_entry && site->vaddr < library))
            break;
        if (site->vaddr >= library ||
            (count == i && i <= FRAMES_BELOW_ABORT && crash->signal == SIGABRT))
            count = i + 1;
    }
    /* Of a run-time system that we do not know, at least these are not the program's. */
    if (!library && crash->signal == SIGABRT && crash->was_raised)
        count = FRAMES_BELOW_ABORT + 1;
    if (count && crash->kind == CRASH_UNCAUGHT_EXCEPTION &&
        !tracee_function_name(tracee, crash, stack->of))
        count += FRAMES_OF_THROW;
    for (size_t i = 0; i < count && i + 1 < stack->count; i++)
        stack->of[i].is_run_time = true;
}

void run_time_mark(const struct tracee *tracee, struct crash *crash)
{
    if (crash->stack.count == 0)
        return;
    mark_by_address(tracee, crash);
    mark_by_name(tracee, crash);
}
