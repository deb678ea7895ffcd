/* `ptortoise decode`, on a program and traces that are small enough to read. */
#include <elf.h>
#include <string.h>

#include "base/memory.h"
#include "decoder/psb.h"
#include "tests/support/test.h"

/*
 * 1000: call 1009
 * 1005: jne 1000
 * 1007: syscall
 * 1009: ret
 */
#define CODE "\xe8\x04\0\0\0\x75\xf9\x0f\x05\xc3"

#define START PSB_BYTES "\x99\x01\x02\x23"
#define PGE_1000 "\x31\x00\x10"
#define TIP_1005 "\x2d\x05\x10"
#define TAKEN "\x06"
#define NOT_TAKEN "\x04"
#define PGD "\x01"
#define OVF "\x02\xf3"
#define TWO_TURNS TIP_1005 TAKEN TIP_1005 NOT_TAKEN PGD

#define EDGES "0x1000 0x1009 2\n0x1005 0x1000 1\n0x1005 0x1007 1\n0x1009 0x1005 2\n"

#define DECODE(options, packets) decode(options, packets, sizeof(packets) - 1)

static const char *write_program(void)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        char code[sizeof(CODE)];
    } file = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = EM_X86_64,
         .e_version = EV_CURRENT,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_ehsize = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 1},
        {PT_LOAD, PF_R | PF_X, sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr), 0x1000, 0x1000,
         sizeof(CODE) - 1, sizeof(CODE) - 1, 1},
        CODE,
    };

    return scratch_file("a pro@gram", &file, sizeof(file));
}

/* `options` directly follows the program's name. Both engines must say the same. */
static struct shell_result decode(const char *options, const char *packets, size_t size)
{
    const char *command = format(PTORTOISE " decode --elf '%s'%s '%s'", write_program(), options,
                                 scratch_file("trace.pt", packets, size));
    struct shell_result fast = shell("%s", command), libipt = shell("%s --engine libipt", command);

    assert_int_equal(fast.code, libipt.code);
    assert_string_equal(fast.out, libipt.out);
    return fast;
}

static void assert_refused(struct shell_result result, const char *cause, const char *remedy)
{
    assert_int_equal(result.code, 1);
    assert_string_equal(result.out, "");
    assert_contains(result.err, cause);
    assert_contains(result.err, remedy);
}

static void test_prints_sorted_edges_and_a_summary(void **state)
{
    (void)state;
    struct shell_result result = DECODE(" --repeat 3", START PGE_1000 TWO_TURNS);

    assert_int_equal(result.code, 0);
    assert_string_equal(result.out, EDGES);
    assert_string_equal(result.err, "verdict: complete, bytes: 32, edges: 4, transfers: 6, "
                                    "overflows: 0, errors: 0, engine: fast\n");
    assert_string_equal(DECODE("", START PGE_1000 TAKEN TAKEN TAKEN NOT_TAKEN PGD).out, EDGES);
}

static void test_bias_moves_the_code(void **state)
{
    (void)state;
    assert_string_equal(DECODE("@0x400000", START "\x51\x05\x10\x40\x00" NOT_TAKEN PGD).out,
                        "0x401005 0x401007 1\n");
}

static void test_tells_the_kinds_of_damage_apart(void **state)
{
    (void)state;
    struct shell_result result = DECODE("", START PGE_1000 TIP_1005 TAKEN "\x2d\x05");
    assert_int_equal(result.code, 0);
    assert_string_equal(result.out, "0x1000 0x1009 1\n0x1009 0x1005 1\n");
    assert_contains(result.err, "verdict: truncated");
    assert_contains(result.err, "ends inside a packet");

    result = DECODE("", START PGE_1000 TIP_1005 TAKEN OVF PGE_1000 TIP_1005 NOT_TAKEN PGD);
    assert_string_equal(result.out, "0x1000 0x1009 2\n0x1005 0x1007 1\n0x1009 0x1005 2\n");
    assert_contains(result.err, "verdict: gapped");
    assert_contains(result.err, "the CPU dropped packets");

    result = DECODE("", START PGE_1000 TIP_1005 TIP_1005);
    assert_contains(result.err, "verdict: desynced");
    assert_contains(result.err, "the first is at offset 26");

    result = DECODE("", START PGE_1000 "\x2d\x00\x70" TAKEN);
    assert_contains(result.err, "no --elf covers 0x7000");

    result = DECODE("", "abc" START PGE_1000 TWO_TURNS);
    assert_string_equal(result.out, EDGES);
    assert_contains(result.err, "began at the first PSB, at offset 3");
}

static void test_explains_a_trace_with_no_edges(void **state)
{
    (void)state;
    assert_refused(DECODE("", ""), "is empty", "--save-trace");
    assert_refused(DECODE("", "plain text, with no packet"), "has no PSB", "--save-trace");
    assert_refused(DECODE("", "PERFILE2" START), "is a perf.data file", "perf-read-aux");
    assert_refused(DECODE("", START), "no branch was traced", "address filter");
    assert_refused(DECODE("@0x5000", START PGE_1000 TWO_TURNS), "runs at 0x1000", "FILE@BIAS");
    assert_refused(DECODE("", START TAKEN), "has no edges: at offset", "the very file that ran");
}

static void test_refuses_bad_arguments(void **state)
{
    static const char *const cases[][2] = {
        {" --range 5-5", "--range takes LO-HI"},
        {" --range 0x10", "--range takes LO-HI"},
        {" --range 1-2 --range 1-2 --range 1-2 --range 1-2 --range 1-2", "4 times"},
        {" --cpu skylake", "FAMILY/MODEL"},
        {" --engine xdc", "--engine"},
        {" --repeat 0", "--repeat"},
        {" another.pt", "one trace file"},
        {"@zero", "a BIAS is one number"},
        {"@0xffffffffffffeffc", "past the last address"},
        {" --elf Makefile", "ELF"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(DECODE(cases[i][0], START PGE_1000 TWO_TURNS), cases[i][1], "");
    assert_refused(DECODE(format(" --elf '%s'@4", write_program()), START), "overlaps",
                   "give each file once");
    assert_refused(shell(PTORTOISE " decode trace.pt"), "--elf", "");
    assert_refused(shell(PTORTOISE " decode --elf '%s' absent.pt", write_program()), "absent.pt",
                   "No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_prints_sorted_edges_and_a_summary),
        cmocka_unit_test(test_bias_moves_the_code),
        cmocka_unit_test(test_tells_the_kinds_of_damage_apart),
        cmocka_unit_test(test_explains_a_trace_with_no_edges),
        cmocka_unit_test(test_refuses_bad_arguments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
