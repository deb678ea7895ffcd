#include "triage/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <string.h>

#include "base/demangle.h"
#include "base/file.h"
#include "target/sysroot.h"

struct symbol_file {
    char *path;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
};

void symbols_free(struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->files.count; i++) {
        dwfl_end(symbols->files.items[i].session);
        free(symbols->files.items[i].path);
    }
    array_free(&symbols->files);
}

static Dwfl_Module *module_for(struct symbols *symbols, const char *path)
{
    /* The standard search would also ask the servers in DEBUGINFOD_URLS; we stay on this machine.
     */
    static const Dwfl_Callbacks standard = {.find_debuginfo = dwfl_standard_find_debuginfo},
                                by_build_id = {.find_debuginfo = dwfl_build_id_find_debuginfo};

    for (size_t i = 0; i < symbols->files.count; i++)
        if (strcmp(symbols->files.items[i].path, path) == 0)
            return symbols->files.items[i].module;
    struct symbol_file file = {
        mem_strdup(path), dwfl_begin(getenv("DEBUGINFOD_URLS") ? &by_build_id : &standard), NULL};
    if (file.session && path[0] == '/') {
        file.module = dwfl_report_elf(file.session, path, path, -1, 0, true);
        dwfl_report_end(file.session, NULL, NULL);
    }
    array_push(&symbols->files, file);
    return file.module;
}

/* clang writes no index of addresses, which libdw's own search needs. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t vaddr, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, vaddr, bias);

    if (unit && dwarf_haspc(unit, vaddr - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, vaddr - *bias) > 0)
            break;
    return unit;
}

/* The function to which the source line belongs, even if it was inlined. */
static void read_debug_information(Dwfl_Module *module, uint64_t vaddr, struct bug_frame *frame)
{
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = unit_at(module, vaddr, &bias), *scopes = NULL;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, vaddr - bias) : NULL;
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    int number = 0, count = unit ? dwarf_getscopes(unit, vaddr - bias, &scopes) : 0;

    if (file && dwarf_lineno(line, &number) == 0)
        frame->source = mem_printf("%s:%d", file, number);
    for (int i = 0; i < count && !frame->function; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            dwarf_diename(&scopes[i]))
            frame->function = mem_strdup(dwarf_diename(&scopes[i]));
    }
    free(scopes);
}

static void read_symbol(Dwfl_Module *module, uint64_t vaddr, struct bug_frame *frame)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, vaddr, &offset, &symbol, NULL, NULL, NULL);

    if (name && offset < symbol.st_size)
        frame->function = mem_printf("%.*s", (int)strcspn(name, "@"), name);
}

struct bug_frame symbols_frame(struct symbols *symbols, const struct crash *crash,
                               const struct site *site)
{
    struct bug_frame frame = {.vaddr = site ? site->vaddr : 0};

    if (!site || site->module == NO_MODULE) {
        frame.text = site ? mem_printf("0x%" PRIx64, site->vaddr) : mem_strdup("an unknown place");
        return frame;
    }
    frame.module = sysroot_outside(NULL, crash->modules[site->module]);
    Dwfl_Module *module = module_for(symbols, frame.module);
    if (module)
        read_debug_information(module, site->vaddr - site->is_caller, &frame);
    if (module && !frame.function)
        read_symbol(module, site->vaddr - site->is_caller, &frame);
    char *name = demangle(frame.function ? frame.function : "");
    frame.text = mem_printf("%s+0x%" PRIx64 "%s%s%s%s", file_name(frame.module), site->vaddr,
                            frame.function ? " in " : "", name, frame.source ? " at " : "",
                            frame.source ? frame.source : "");
    free(name);
    return frame;
}

void symbols_free_frame(struct bug_frame *frame)
{
    free(frame->text);
    free(frame->module);
    free(frame->function);
    free(frame->source);
}
