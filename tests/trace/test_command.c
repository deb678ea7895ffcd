/* `ptortoise trace` as a user meets it. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/trace/traced.h"
#include "trace/selection.h"

static struct shell_result trace(const char *input, const char *options, const char *command)
{
    return shell("cd " FIXTURES "/traced && \"$OLDPWD\"/" PTORTOISE
                 " trace --tracer soft -i '%s' %s -- %s",
                 scratch_text("an input", input), options, command);
}

static void require_refusal(const char *options, const char *command, const char *cause,
                            const char *remedy)
{
    struct shell_result result = trace(PLAIN_INPUT, options, command);

    assert_contains(result.err, cause);
    assert_contains(result.err, remedy);
    assert_int_equal(result.code, 1);
}

static void the_exit_code_tells_the_outcome(void **state)
{
    (void)state;
    assert_int_equal(trace(PLAIN_INPUT, "", "./pie plain @@").code, 0);
    assert_int_equal(trace(PLAIN_INPUT, "", "./pie nonsense @@").code, 0);
    assert_int_equal(trace(CRASHING_INPUT, "", "./pie plain").code, 2);
    assert_int_equal(trace(PLAIN_INPUT, "-t 100", "./pie spin @@").code, 3);
    assert_int_equal(trace(PLAIN_INPUT, "-t 100 --repeat 2", "sleep 100").code, 3);
}

static void edges_go_to_a_file_and_output_passes_through(void **state)
{
    const char *path = scratch_path("edges");
    struct shell_result to_file = trace(PLAIN_INPUT, format("-o %s", path), "./pie plain @@");

    (void)state;
    assert_string_equal(to_file.out,
                        shell("printf '" PLAIN_INPUT "' | %s plain", traced_path("pie")).out);
    assert_string_equal(read_text(path), trace(PLAIN_INPUT, "", "./pie plain @@").out);
    assert_int_equal(
        shell("! grep -Ev '^pie\\+0x[0-9a-f]+ pie\\+0x[0-9a-f]+ [0-9]+$' %s", path).code, 0);
    assert_int_equal(
        shell("printf BOOM | " PTORTOISE " trace -- %s plain", traced_path("pie")).code, 2);
}

static void a_saved_trace_decodes_to_the_same_counts(void **state)
{
    const char *folder = scratch_path("saved");
    const char *edges =
        trace(PLAIN_INPUT, format("--save-trace %s", folder), "./non-pie plain").out;

    (void)state;
    assert_string_equal(shell("PTORTOISE=" PTORTOISE " %s/decode.sh --engine libipt", folder).out,
                        shell("sed 's/non-pie+//g' %s", scratch_text("edges", edges)).out);
}

static void module_picks_what_is_traced(void **state)
{
    const char *command = "./plugins dlopen @@ ./liba-b.so ./libvariant.so";
    const char *edges = trace(PLAIN_INPUT, "--module liba-b.so", command).out;

    (void)state;
    assert_contains(edges, "liba-b.so+0x");
    assert_null(strstr(edges, "plugins+"));
    assert_null(strstr(edges, "libvariant"));
    assert_contains(trace(PLAIN_INPUT, "--module libc", command).out, "libc.so.6+0x");
    require_refusal("--module libnone.so", command, "--module libnone.so matches nothing",
                    "liba-b.so");
    struct shell_result partly = trace(PLAIN_INPUT, "--module plugins --module liba", command);
    assert_int_equal(partly.code, 0);
    assert_contains(partly.err, "--module liba matches nothing");
}

static void module_names_follow_the_spelling_of_libraries(void **state)
{
    (void)state;
    assert_true(selection_name_matches("libz", "/lib/libz.so.1.2.13"));
    assert_true(selection_name_matches("libz.so.1", "/lib/libz.so.1.2.13"));
    assert_true(selection_name_matches("libbfd", "/lib/libbfd-2.40.so"));
    assert_true(selection_name_matches("readelf",
                                       format("%s", shell("readlink -fn /usr/bin/readelf").out)));
    assert_false(selection_name_matches("libz", "/lib/libzstd.so.1"));
    assert_false(selection_includes(&(struct selection){0}, "/lib/libc.so.6"));
    assert_true(selection_includes(&(struct selection){0}, "/lib/libc-client.so.2007"));
}

static const char *altered_program(const char *name, unsigned machine, unsigned class)
{
    struct bytes program;
    struct error err;

    assert_ok(file_read(traced_path("pie"), 1 << 24, &program, &err), &err);
    ((Elf64_Ehdr *)program.data)->e_machine = (Elf64_Half)machine;
    program.data[EI_CLASS] = (uint8_t) class;
    const char *path = scratch_file(name, program.data, program.size);
    free(program.data);
    assert_int_equal(shell("chmod +x %s", path).code, 0);
    return path;
}

static void what_cannot_run_is_refused_by_name(void **state)
{
    const char *copy = altered_program("copy", EM_X86_64, ELFCLASS64);
    const char *script = scratch_text("script", "#!/no/such/shell\n");

    (void)state;
    require_refusal("", "no-such-program", "cannot find the program", "install it");
    require_refusal("", "pie", "in PATH", "write ./pie");
    require_refusal("", "/usr", "is a folder", "name the executable");
    require_refusal("", scratch_text("text", "words\n"), "is not an ELF program",
                    "x86-64 executable");
    require_refusal("", altered_program("arm", EM_AARCH64, ELFCLASS64), "AArch64", "x86-64 Linux");
    require_refusal("", altered_program("old", EM_386, ELFCLASS32), "32-bit x86", "x86-64 Linux");
    require_refusal("", "./libparser.so", "is a library", "--module");
    assert_int_equal(shell("chmod +x %s && chmod u+s %s", script, copy).code, 0);
    require_refusal("", script, "interpreter is unusable", "#! line");
    require_refusal("", copy, "set-uid", "use a copy");
    assert_int_equal(shell("cp %s %s", traced_path("linked"), scratch_path("")).code, 0);
    require_refusal("", scratch_path("linked"), "before its own code began", "missing library");
}

static void a_program_may_have_any_name(void **state)
{
    const char *path = scratch_path("two\nlines and a blank");

    (void)state;
    assert_int_equal(shell("cp %s '%s'", traced_path("pie"), path).code, 0);
    assert_contains(trace(PLAIN_INPUT, "", format("'%s' plain", path)).out,
                    "two?lines and a blank+0x");
}

static void a_trace_without_edges_is_explained(void **state)
{
    const char *source = scratch_text("bare.s", ".globl _start\n_start: mov $60, %eax; syscall\n");

    (void)state;
    assert_int_equal(shell("cc -nostdlib -static -o %s.out %s", source, source).code, 0);
    require_refusal("", format("%s.out", source), "shows no edges", "runs by hand");
}

static void auto_says_why_it_takes_soft_and_pt_says_why_not(void **state)
{
    struct shell_result wanted = trace(PLAIN_INPUT, "--tracer pt", "./pie plain");
    struct shell_result automatic = trace(PLAIN_INPUT, "--tracer auto", "./pie plain");

    (void)state;
    assert_int_equal(automatic.code, 0);
    if (wanted.code == 0) {
        assert_contains(automatic.err, "(pt, ");
        return;
    }
    assert_int_equal(wanted.code, 1);
    assert_contains(wanted.err, "--tracer soft");
    assert_contains(automatic.err, "using the soft tracer: ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exit_code_tells_the_outcome),
        cmocka_unit_test(edges_go_to_a_file_and_output_passes_through),
        cmocka_unit_test(a_saved_trace_decodes_to_the_same_counts),
        cmocka_unit_test(module_picks_what_is_traced),
        cmocka_unit_test(module_names_follow_the_spelling_of_libraries),
        cmocka_unit_test(what_cannot_run_is_refused_by_name),
        cmocka_unit_test(a_program_may_have_any_name),
        cmocka_unit_test(a_trace_without_edges_is_explained),
        cmocka_unit_test(auto_says_why_it_takes_soft_and_pt_says_why_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
