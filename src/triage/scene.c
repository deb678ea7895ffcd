#include "triage/scene.h"

#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/remote.h"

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

void scene_open(struct scene *scene, pid_t tid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debuginfo};

    *scene = (struct scene){.tid = tid, .modules = dwfl_begin(&callbacks)};
    ptrace(PTRACE_GETREGS, tid, 0, &scene->regs);
    if (scene->modules && (dwfl_linux_proc_report(scene->modules, tid) ||
                           dwfl_report_end(scene->modules, NULL, NULL) ||
                           dwfl_linux_proc_attach(scene->modules, tid, true)))
        scene_close(scene);
}

void scene_close(struct scene *scene)
{
    dwfl_end(scene->modules);
    scene->modules = NULL;
}

bool scene_allows(const struct scene *scene, uint64_t address, char permission)
{
    char path[32], *line = NULL;
    size_t capacity = 0;
    bool allows = false;

    snprintf(path, sizeof(path), "/proc/%d/maps", (int)scene->tid);
    FILE *maps = fopen(path, "re");
    while (maps && getline(&line, &capacity, maps) > 0) {
        char *at = line;
        uint64_t start = strtoull(at, &at, 16), end = strtoull(at + 1, &at, 16);
        if (address < end) {
            allows = address >= start && memchr(at + 1, permission, 3);
            break;
        }
    }
    if (maps)
        fclose(maps);
    free(line);
    return allows;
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

    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_GNU_EH_FRAME && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset)
            return search_frame_index(file + segment.p_offset, &segment, vaddr);
    return 0;
}

static bool is_code(Elf *elf, uint64_t vaddr)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            vaddr - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}

static const char *name_of(Dwfl_Module *module)
{
    return dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

struct site scene_site(const struct scene *scene, struct crash *crash, uint64_t address,
                       bool is_caller)
{
    Dwfl_Module *module = scene->modules ? dwfl_addrmodule(scene->modules, address) : NULL;
    GElf_Addr bias = 0;
    Elf *elf = module ? dwfl_module_getelf(module, &bias) : NULL;

    if (!elf || !is_code(elf, address - bias - is_caller))
        return (struct site){NO_MODULE, is_caller, .vaddr = address};
    /* libdw has the process's id in the name of the vDSO. */
    const char *name = name_of(module)[0] == '/' ? name_of(module) : "[vdso]";
    return (struct site){crash_module(crash, name), is_caller, address - bias,
                         .function = function_at(elf, address - bias - is_caller)};
}

struct walk {
    const struct scene *scene;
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
        scene_site(walk->scene, walk->crash, pc, stack->count == 1 || !is_interrupted);
    if (site.module == NO_MODULE && stack->count > 0)
        return DWARF_CB_ABORT;
    Dwarf_Word sp = 0;
    site.slot = dwfl_frame_reg(frame, DWARF_RSP, &sp) == 0 ? sp - sizeof(pc) - walk->scene->regs.rsp
                                                           : UINT64_MAX;
    stack->of[stack->count++] = site;
    return stack->count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void scene_unwind(const struct scene *scene, struct crash *crash)
{
    struct user_regs_struct regs = scene->regs;
    struct walk walk = {scene, crash};
    bool is_astray = !scene_allows(scene, regs.rip, 'x');

    crash->stack.count = 0;
    /* If a call led astray, its return address is still on top. */
    if (is_astray) {
        crash->stack.of[crash->stack.count++] = (struct site){NO_MODULE, false, .vaddr = regs.rip};
        remote_read(scene->tid, regs.rsp, &regs.rip, sizeof(regs.rip));
        regs.rsp += sizeof(regs.rip);
        ptrace(PTRACE_SETREGS, scene->tid, 0, &regs);
    }
    if (scene->modules)
        dwfl_getthread_frames(scene->modules, scene->tid, add_frame, &walk);
    if (is_astray)
        ptrace(PTRACE_SETREGS, scene->tid, 0, &scene->regs);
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

static Dwfl_Module *find_module(const struct scene *scene, const char *prefix)
{
    struct search search = {prefix, NULL};

    if (scene->modules)
        dwfl_getmodules(scene->modules, match_module, &search, 0);
    return search.found;
}

uint64_t scene_symbol(const struct scene *scene, const char *module_prefix, const char *name)
{
    Dwfl_Module *module = find_module(scene, module_prefix);

    for (int i = module ? dwfl_module_getsymtab(module) : 0; i-- > 0;) {
        GElf_Addr address = 0;
        GElf_Sym symbol;
        const char *found = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (found && strcmp(found, name) == 0)
            return address;
    }
    return 0;
}

Elf *scene_elf(const struct scene *scene, const char *path)
{
    Dwfl_Module *module = find_module(scene, path);
    GElf_Addr bias = 0;

    return module ? dwfl_module_getelf(module, &bias) : NULL;
}

uint64_t scene_symbol_vaddr(const struct scene *scene, const char *path, const char *name)
{
    uint64_t address = scene_symbol(scene, path, name);
    GElf_Addr bias = 0;

    return address && dwfl_module_getelf(find_module(scene, path), &bias) ? address - bias : 0;
}

const char *scene_function_name(const struct scene *scene, const struct crash *crash,
                                const struct site *site)
{
    Dwfl_Module *module =
        site->module == NO_MODULE ? NULL : find_module(scene, crash->modules[site->module]);
    GElf_Addr bias = 0;

    return module && dwfl_module_getelf(module, &bias)
               ? dwfl_module_addrname(module, site->vaddr + bias - site->is_caller)
               : NULL;
}

bool scene_is_inside(const struct scene *scene, const struct crash *crash, const char *part)
{
    for (size_t i = 0; i < crash->stack.count; i++) {
        const struct site *site = &crash->stack.of[i];
        if (site->module == NO_MODULE || crash_site_is_own(crash, site))
            break;
        const char *name = scene_function_name(scene, crash, site);
        if (name && strstr(name, part))
            return true;
    }
    return false;
}
