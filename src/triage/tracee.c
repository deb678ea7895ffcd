#include "triage/tracee.h"

#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/memory.h"
#include "cfg/elf/lookup.h"
#include "target/remote.h"

#define DWARF_RSP 7

/* How every linker writes .eh_frame_hdr: the version, and the encodings of its three parts. */
static const uint8_t usual_frame_index[] = {1, 0x1b, 0x03, 0x3b};

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *found = NULL;
    return -1;
}

void tracee_open(struct tracee *tracee, pid_t tid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debuginfo};

    *tracee = (struct tracee){.tid = tid, .modules = dwfl_begin(&callbacks)};
    ptrace(PTRACE_GETREGS, tid, 0, &tracee->regs);
    proc_maps_read(tid, &tracee->maps);
    if (tracee->modules && (dwfl_linux_proc_report(tracee->modules, tid) ||
                            dwfl_report_end(tracee->modules, NULL, NULL) ||
                            dwfl_linux_proc_attach(tracee->modules, tid, true))) {
        dwfl_end(tracee->modules);
        tracee->modules = NULL;
    }
}

void tracee_close(struct tracee *tracee)
{
    dwfl_end(tracee->modules);
    proc_maps_free(&tracee->maps);
}

static int32_t read_32(const char *at)
{
    int32_t value;

    memcpy(&value, at, sizeof(value));
    return value;
}

/* The greatest start in the sorted table of unwind entries that is not above `vaddr`. */
static uint64_t search_frame_index(const char *index, const GElf_Phdr *segment, uint64_t vaddr)
{
    const size_t header_size = 12, entry_size = 8;

    if (segment->p_filesz < header_size ||
        memcmp(index, usual_frame_index, sizeof(usual_frame_index)) != 0)
        return 0;
    size_t low = 0;
    size_t high = MIN((uint32_t)read_32(index + 8), (segment->p_filesz - header_size) / entry_size);
    uint64_t found = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start =
            segment->p_vaddr + (uint64_t)read_32(index + header_size + middle * entry_size);
        if (start <= vaddr) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static uint64_t function_at(Elf *elf, uint64_t vaddr)
{
    size_t size = 0;
    const char *file = elf_rawfile(elf, &size);
    GElf_Phdr segment;

    if (!file || !lookup_segment(elf, PT_GNU_EH_FRAME, &segment) || segment.p_offset > size ||
        segment.p_filesz > size - segment.p_offset)
        return 0;
    return search_frame_index(file + segment.p_offset, &segment, vaddr);
}

static const char *name_of(Dwfl_Module *module)
{
    return dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

struct site tracee_site(const struct tracee *tracee, struct crash *crash, uint64_t address,
                        bool is_caller)
{
    Dwfl_Module *module = tracee->modules ? dwfl_addrmodule(tracee->modules, address) : NULL;
    GElf_Addr bias = 0;
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;

    if (!elf || !lookup_is_code(elf, address - bias - is_caller))
        return (struct site){NO_MODULE, is_caller, .vaddr = address};
    /* libdw has the process's id in the name of the vDSO. */
    const char *name = name_of(module)[0] == '/' ? name_of(module) : "[vdso]";
    return (struct site){crash_module(crash, name), is_caller, address - bias,
                         .function = function_at(elf, address - bias - is_caller)};
}

struct walk {
    const struct tracee *tracee;
    struct crash *crash;
};

static int add_frame(Dwfl_Frame *frame, void *context)
{
    const struct walk *walk = context;
    struct sites *stack = &walk->crash->stack;
    bool is_interrupted = false;
    Dwarf_Addr pc = 0;

    if (!dwfl_frame_pc(frame, &pc, &is_interrupted))
        return DWARF_CB_ABORT;
    struct site site =
        tracee_site(walk->tracee, walk->crash, pc, stack->count == 1 || !is_interrupted);
    if (site.module == NO_MODULE && stack->count > 0)
        return DWARF_CB_ABORT;
    Dwarf_Word sp = 0;
    site.slot = dwfl_frame_reg(frame, DWARF_RSP, &sp) == 0
                    ? sp - sizeof(pc) - walk->tracee->regs.rsp
                    : UINT64_MAX;
    stack->of[stack->count++] = site;
    return stack->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void tracee_unwind(const struct tracee *tracee, struct crash *crash)
{
    struct user_regs_struct regs = tracee->regs;
    struct walk walk = {tracee, crash};
    bool is_astray = !proc_maps_allow(&tracee->maps, regs.rip, PROT_EXEC);

    crash->stack.count = 0;
    /* If a call led astray, its return address is still on top. */
    if (is_astray) {
        crash->stack.of[crash->stack.count++] = (struct site){NO_MODULE, false, .vaddr = regs.rip};
        remote_read(tracee->tid, regs.rsp, &regs.rip, sizeof(regs.rip));
        regs.rsp += sizeof(regs.rip);
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs);
    }
    if (tracee->modules)
        dwfl_getthread_frames(tracee->modules, tracee->tid, add_frame, &walk);
    if (is_astray)
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->regs);
}

struct search {
    const char *prefix;
    Dwfl_Module *found;
};

static int match_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        void *context)
{
    struct search *search = context;
    const char *compared = search->prefix[0] == '/' ? name : file_name(name);

    (void)data, (void)base;
    if (strncmp(compared, search->prefix, strlen(search->prefix)) != 0)
        return DWARF_CB_OK;
    search->found = module;
    return DWARF_CB_ABORT;
}

static Dwfl_Module *find_module(const struct tracee *tracee, const char *prefix)
{
    struct search search = {prefix, NULL};

    if (tracee->modules)
        dwfl_getmodules(tracee->modules, match_module, &search, 0);
    return search.found;
}

uint64_t tracee_symbol(const struct tracee *tracee, const char *module_prefix, const char *name)
{
    Dwfl_Module *module = find_module(tracee, module_prefix);
    GElf_Addr bias = 0;
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    uint64_t vaddr = elf ? lookup_symbol(elf, name) : 0;

    return vaddr ? vaddr + bias : 0;
}

Elf *tracee_elf(const struct tracee *tracee, const char *path)
{
    Dwfl_Module *module = find_module(tracee, path);
    GElf_Addr bias = 0;

    return module ? dwfl_module_getelf(module, &bias) : NULL;
}

const char *tracee_function_name(const struct tracee *tracee, const struct crash *crash,
                                 const struct site *site)
{
    Dwfl_Module *module =
        site->module == NO_MODULE ? NULL : find_module(tracee, crash->modules[site->module]);
    GElf_Addr bias = 0;

    return module && dwfl_module_getelf(module, &bias)
               ? dwfl_module_addrname(module, site->vaddr + bias - site->is_caller)
               : NULL;
}

bool tracee_is_inside(const struct tracee *tracee, const struct crash *crash, const char *part)
{
    for (size_t i = 0; i < crash->stack.count; i++) {
        const struct site *site = &crash->stack.of[i];
        if (site->module == NO_MODULE || crash_site_is_own(crash, site))
            break;
        const char *name = tracee_function_name(tracee, crash, site);
        if (name && strstr(name, part))
            return true;
    }
    return false;
}
