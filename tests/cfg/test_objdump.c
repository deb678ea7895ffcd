/* Whole binaries against binutils: every branch, every instruction's weights, every function. */
#include <string.h>

#include "tests/cfg/subject.h"

static const char *const binaries[] = {
    "/usr/bin/readelf",
    "/usr/lib/x86_64-linux-gnu/libstdc++.so.6",
    CFG_FIXTURES "stripped/parser-clang-O0",
    CFG_FIXTURES "stripped/parser-gcc-ibt",
    CFG_FIXTURES "stripped/objects-gcc-O2",
    CFG_FIXTURES "stripped/parser-gcc-static",
    CFG_FIXTURES "stripped/words-rust",
    CFG_FIXTURES "stripped/words-go",
};

static struct {
    struct subject subject;
    struct disassembly objdump;
} opened[COUNT_OF(binaries)];

static int open_all(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        opened[i].subject = subject_open(binaries[i], NULL, NULL);
        opened[i].objdump = disassemble(binaries[i]);
    }
    return 0;
}

static int close_all(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        subject_close(&opened[i].subject);
        array_free(&opened[i].objdump.lines);
    }
    return 0;
}

static const struct line *line_at(const struct disassembly *objdump, uint64_t vaddr)
{
    return bsearch(&vaddr, objdump->lines.items, objdump->lines.count, sizeof(struct line),
                   by_address);
}

static bool has_edge(const struct cfg *cfg, uint64_t src, uint64_t dst)
{
    uint32_t block = cfg_block_at(cfg, src);
    size_t count = 0;
    const struct cfg_edge *edges = block == CFG_NONE ? NULL : cfg_successors(cfg, block, &count);

    for (size_t i = 0; i < count; i++)
        if (edges[i].src == src && edges[i].dst == dst)
            return true;
    return false;
}

static void every_direct_branch_is_an_edge(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        const struct cfg *cfg = opened[i].subject.cfg;
        const struct line *lines = opened[i].objdump.lines.items;
        for (size_t n = 0; n + 1 < opened[i].objdump.lines.count; n++) {
            uint64_t target = line_target(&lines[n]);
            bool conditional = *lines[n].text == 'j' && !starts_with(lines[n].text, "jmp");
            if (target && (!has_edge(cfg, lines[n].vaddr, target) ||
                           (conditional && !has_edge(cfg, lines[n].vaddr, lines[n + 1].vaddr))))
                test_fail("%s: no edge for %lx %s", binaries[i], lines[n].vaddr, lines[n].text);
        }
    }
}

static void every_edge_is_a_branch(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        const struct cfg *cfg = opened[i].subject.cfg;
        for (size_t e = 0; e < cfg->edges.count; e++) {
            const struct cfg_edge *edge = &cfg->edges.items[e];
            const struct line *src = line_at(&opened[i].objdump, edge->src);
            if (!cfg_edge_is_traced(edge))
                continue;
            bool right = src && (*src->text == 'j' || starts_with(src->text, "call"));
            if (right && edge->kind == EDGE_NOT_TAKEN)
                right = src[1].vaddr == edge->dst;
            else if (right && (line_target(src) || !edge->dst)) /* 0: an absent weak function */
                right = line_target(src) == edge->dst;
            else if (right)
                right = line_at(&opened[i].objdump, edge->dst);
            if (!right)
                test_fail("%s: false edge from %lx to %lx", binaries[i], edge->src, edge->dst);
        }
    }
}

enum answer {
    NO,
    YES,
    EITHER
};

/* The text does not tell a frame pointer, a slot of the GOT or a jump table from other memory. */
static enum answer accesses_memory(const struct line *line)
{
    static const char *const never[] = {"lea ", "nop", "prefetch", "call", "jmp"};
    const char *text = line->text;
    const char *address = strchr(text, '[');

    for (size_t i = 0; i < COUNT_OF(never); i++)
        if (starts_with(text, never[i]))
            return NO;
    if (!address || (strchr(text, '<') && strchr(text, '<') < address))
        return (strstr(text, "fs:") || strstr(text, "ds:")) && !strstr(text, "fs:0x28");
    bool indexed = strchr(address, '*') && !strstr(address, "riz");
    if (starts_with(address, "[rsp") && !indexed)
        return NO;
    if ((starts_with(address, "[rbp") && !indexed) || strstr(text, "QWORD PTR [rip"))
        return EITHER;
    return starts_with(text, "mov") && indexed && strstr(text, "WORD PTR") ? EITHER : YES;
}

static bool calls_risky(const struct line *line)
{
    static const char *const risky[] = {
        "calloc",  "malloc",  "realloc", "free",    "memcpy",   "memmove", "memchr",
        "memset",  "memcmp",  "strcpy",  "strncpy", "strerror", "strlen",  "strcat",
        "strncat", "strcmp",  "strspn",  "strcoll", "strncmp",  "strxfrm", "strstr",
        "strchr",  "strcspn", "strpbrk", "strrchr", "strtok",   "read",    "vsprintf"};
    const char *name = strchr(line->text, '<');

    if (starts_with(line->text, "rep") && strstr(line->text, "PTR"))
        return true;
    if (!name || !line_target(line) || !strstr(name, "@plt>"))
        return false;
    name += starts_with(name, "<__") && strstr(name, "_chk@") ? strlen("<__") : strlen("<");
    for (size_t i = 0; i < COUNT_OF(risky); i++)
        if (starts_with(name, risky[i]) &&
            (name[strlen(risky[i])] == '@' || starts_with(name + strlen(risky[i]), "_chk@")))
            return true;
    return false;
}

static struct weights weigh_line(const struct cfg *cfg, const struct line *line)
{
    struct insn insn;
    bool last = false;

    if (!insn_read(&cfg->reader, line->vaddr, &insn))
        test_fail("cannot decode %lx %s", line->vaddr, line->text);
    return cfg_weigh_insn(cfg, line->vaddr, &insn, &last);
}

static void memory_accesses_are_those_that_objdump_shows(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(binaries); i++) {
        for (size_t n = 0; n < opened[i].objdump.lines.count; n++) {
            const struct line *line = &opened[i].objdump.lines.items[n];
            enum answer answer = accesses_memory(line);
            if (answer != EITHER && weigh_line(opened[i].subject.cfg, line).of[METRIC_BB] != answer)
                test_fail("%s: wrong bb for %lx %s", binaries[i], line->vaddr, line->text);
        }
    }
}

static void risky_calls_in_readelf_are_those_that_objdump_names(void **state)
{
    unsigned calls = 0;

    (void)state;
    for (size_t n = 0; n < opened[0].objdump.lines.count; n++) {
        const struct line *line = &opened[0].objdump.lines.items[n];
        if (weigh_line(opened[0].subject.cfg, line).of[METRIC_FUNC] != calls_risky(line))
            test_fail("wrong func for %lx %s", line->vaddr, line->text);
        calls += calls_risky(line);
    }
    assert_true(calls > 100);
    assert_int_equal(opened[0].subject.survey.all.of[METRIC_FUNC], calls);
}

static void stubs_in_readelf_have_the_names_that_objdump_gives(void **state)
{
    const struct outline *outline = opened[0].subject.outline;
    unsigned calls = 0;

    (void)state;
    for (size_t n = 0; n < opened[0].objdump.lines.count; n++) {
        const struct line *line = &opened[0].objdump.lines.items[n];
        if (!line_target(line) || !strstr(line->text, "@plt>"))
            continue;
        uint32_t stub = outline_function_at(outline, line_target(line));
        assert_int_not_equal(stub, CFG_NONE);
        assert_contains(line->text, format("<%s>", outline->functions[stub].name));
        calls++;
    }
    assert_true(calls > 1000);
}

/* How a position-independent switch ends: movsxd, add, jmp. */
static void every_switch_in_readelf_is_resolved(void **state)
{
    const struct line *lines = opened[0].objdump.lines.items;
    const struct cfg *cfg = opened[0].subject.cfg;
    unsigned switches = 0;

    (void)state;
    for (size_t n = 2; n < opened[0].objdump.lines.count; n++) {
        if (!starts_with(lines[n - 2].text, "movsxd") || !starts_with(lines[n - 1].text, "add") ||
            !starts_with(lines[n].text, "jmp    r"))
            continue;
        size_t count = 0;
        const struct cfg_edge *edges =
            cfg_successors(cfg, cfg_block_at(cfg, lines[n].vaddr), &count);
        assert_true(count >= 1 && edges[count - 1].kind == EDGE_TABLE);
        switches++;
    }
    assert_true(switches > 100);
}

/* A few of libc's functions share their code with another, which makes them one to us. */
static void stripping_loses_hardly_a_function(void **state)
{
    static const char *const programs[] = {"parser-gcc-static", "words-rust", "words-go"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        const char *named = format(CFG_FIXTURES "%s", programs[i]);
        struct subject s =
            subject_open(format(CFG_FIXTURES "stripped/%s", programs[i]), NULL, NULL);
        const char *line = shell("nm -S '%s' | grep ' .* [tT] ' | grep -v '[.]cold'", named).out;
        unsigned all = 0;
        unsigned lost = 0;
        for (; *line; line = strchr(line, '\n') + 1, all++) {
            uint64_t vaddr = strtoull(line, NULL, 16);
            uint32_t found = outline_function_at(s.outline, vaddr);
            lost += found == CFG_NONE || s.outline->functions[found].start != vaddr;
        }
        print_message("%s: %u of %u functions lost\n", programs[i], lost, all);
        expect(&s, all > 300 && lost * 100 <= all);
        subject_close(&s);
    }
}

static void section_headers_change_no_edge(void **state)
{
    struct subject bare = subject_open(without_sections(binaries[0]), NULL, NULL);
    const struct subject *whole = &opened[0].subject;

    (void)state;
    for (size_t e = 0; e < whole->cfg->edges.count; e++) {
        const struct cfg_edge *edge = &whole->cfg->edges.items[e];
        struct weights weights = cfg_weigh(bare.cfg, edge->src, edge->dst);
        expect(&bare, has_edge(bare.cfg, edge->src, edge->dst));
        if (cfg_edge_is_traced(edge))
            assert_memory_equal(&weights, &whole->survey.edge_weights[e], sizeof(weights));
    }
    subject_close(&bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_direct_branch_is_an_edge),
        cmocka_unit_test(every_edge_is_a_branch),
        cmocka_unit_test(memory_accesses_are_those_that_objdump_shows),
        cmocka_unit_test(risky_calls_in_readelf_are_those_that_objdump_names),
        cmocka_unit_test(stubs_in_readelf_have_the_names_that_objdump_gives),
        cmocka_unit_test(every_switch_in_readelf_is_resolved),
        cmocka_unit_test(stripping_loses_hardly_a_function),
        cmocka_unit_test(section_headers_change_no_edge),
    };

    return cmocka_run_group_tests(tests, open_all, close_all);
}
