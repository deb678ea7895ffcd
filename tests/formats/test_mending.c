/* Campaigns and tmin on formats with checksums and lengths. The program itself is the oracle. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/formats/campaigns.h"

static const char *campaign(const char *shape, const char *options)
{
    const char *out = new_out();

    succeeds(
        shell(FUZZ " %s -i %s -o %s -- " SEALED " %s @@", options, seeds_of(shape), out, shape));
    return out;
}

static const char *falls(const char *program, const char *shape)
{
    const char *out = new_out(), *command = format("%s %s", program, shape);

    succeeds(
        shell(UNTIL_CRASH FUZZ " -E 10000 -i %s -o %s -- %s @@", seeds_of(shape), out, command));
    return crash_of(out, command);
}

static void faults_behind_checksums_and_lengths_are_found(void **state)
{
    static const char *const shapes[] = {"crc",  "nested",   "residue", "opaque", "octal",
                                         "byte", "bytewise", "chunks",  "boxes",  "offset"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        falls(SEALED, shapes[i]);
    falls(FIXTURES "/formats/sealed-clang", "nested");
    falls(FIXTURES "/formats/sealed-clang", "boxes");
}

static void widened_and_folded_keywords_are_solved(void **state)
{
    static const char *const shapes[] = {"wide", "utf16", "folded", "narrowed"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_contains(falls(SEALED, shapes[i]), "op:solve");
}

static void without_mending_a_checksum_stands(void **state)
{
    const char *out = campaign("nested", "--no-mend -E 2000");

    (void)state;
    assert_int_equal(figure(out, "saved_crashes"), 0);
    assert_int_equal(figure(out, "mend_execs"), 0);
}

static void no_marker_or_copy_or_chance_match_is_kept_as_a_checksum(void **state)
{
    static const char *const shapes[] = {"marker", "grey", "tallied"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const char *out = campaign(shapes[i], "-E 1500");
        assert_true(figure(out, "mend_execs") > 0);
        assert_int_equal(figure(out, "most_checksums"), 0);
        assert_string_equal(shell("grep -r algorithm= %s/default/layouts", out).out, "");
    }
}

static void a_branch_that_outer_records_have_passed_proves_no_checksum(void **state)
{
    const char *out = campaign("parcels", "-E 1500");

    (void)state;
    assert_string_equal(
        succeeds(shell("grep -oh 'algorithm=[^ ]*' %s/default/layouts/* | sort -u", out)),
        "algorithm=CRC-32\n");
    crash_of(out, SEALED " parcels");
}

/* Of the check whose line has this text. */
static double share_rejected(const char *out, const char *text)
{
    char *rest;
    const char *counts = succeeds(
        shell("grep '%s' %s/default/checks | sed 's/.*sampled=//; s/rejected=//'", text, out));
    double sampled = strtod(counts, &rest);

    assert_true(sampled > 50);
    return strtod(rest, NULL) / sampled;
}

static void most_inputs_are_mended_and_the_report_says_what_was_learnt(void **state)
{
    const char *out = campaign("nested", "-E 4000");

    (void)state;
    assert_in_range(100 * share_rejected(out, "16-bit"), 1, 30);
    assert_in_range(100 * share_rejected(out, "CRC-32"), 0, 30);
    assert_int_equal(figure(out, "most_checksums"), 2);
    const char *page = succeeds(shell(PTORTOISE " report --no-run -o - %s", out));
    assert_contains(page, "<td>CRC-32</td>");
    assert_contains(page, "<td>16-bit sum</td>");
    assert_null(strstr(page, "still rejects"));
}

static void inputs_from_the_error_path_do_not_count_against_a_mended_check(void **state)
{
    const char *out = campaign("cached", "-E 15000");

    (void)state;
    assert_in_range(100 * share_rejected(out, "CRC-32"), 1, 45);
    assert_null(
        strstr(succeeds(shell(PTORTOISE " report --no-run -o - %s", out)), "still rejects"));
}

/* The shape must have one check, a CRC. Returns its branch and the instruction before that. */
static const char *code_of_check(const char *shape)
{
    const char *checks = format("%s/default/checks", campaign(shape, "-E 600"));
    const char *place = succeeds(shell("sed -n 's/.*vaddr=//; /CRC-32/p' %s", checks));

    assert_string_equal(succeeds(shell("wc -l <%s", checks)), "1\n");
    return succeeds(shell("objdump -d " SEALED " | grep -B1 '^ *%lx:'", strtoul(place, NULL, 10)));
}

static void a_check_is_the_branch_that_its_comparison_decides(void **state)
{
    (void)state;
    /* It tests what crc_fails returns, where the earlier branch compares a hash. */
    assert_contains(code_of_check("cached"), "test   %eax,%eax");
}

static void the_check_of_a_guessed_checksum_is_the_first_branch_that_rejects(void **state)
{
    (void)state;
    assert_contains(code_of_check("framed"), "cmp    $0x2144df1c,");
    assert_contains(code_of_check("late"), "cmp    $0x2144df1c,");
}

static void the_report_names_a_check_that_cannot_be_mended(void **state)
{
    const char *out = campaign("wall", "-E 2500");

    (void)state;
    assert_true(share_rejected(out, "check") > 0.9);
    const char *page = succeeds(shell(PTORTOISE " report --no-run -o - %s", out));
    assert_contains(page, "<code>sealed-gcc</code> still rejects");
    const char *place = strstr(page, "The check at <code>0x") + strlen("The check at <code>0x");
    succeeds(
        shell("objdump -d " SEALED " | grep -E '^ *%lx:.*\\sj(e|ne) '", strtoul(place, NULL, 16)));
}

static void fields_survive_a_resume(void **state)
{
    (void)state;
    for (int is_opaque = 0; is_opaque < 2; is_opaque++) {
        const char *shape = is_opaque ? "opaque" : "nested", *out = campaign(shape, "-E 1");
        /* It is stopped as soon as both studies of the seed are done. */
        for (int runs = 40; shell("grep -q study-lengths %s/default/journal", out).code; runs += 10)
            succeeds(shell(FUZZ " -E %d -i - -o %s", runs, out));
        assert_int_equal(figure(out, "saved_crashes"), 0);
        succeeds(shell(UNTIL_CRASH FUZZ " -E 10000 -i - -o %s", out));
        crash_of(out, format(SEALED " %s", shape));
    }
}

static void a_peer_takes_over_the_fields(void **state)
{
    const char *out = campaign("chunks", "-E 600");

    (void)state;
    scratch_text("other/seed", "x");
    succeeds(shell(FUZZ " -S second --no-mend -E 50 -i %s -o %s -- " SEALED " chunks @@",
                   scratch_path("other"), out));
    succeeds(shell("grep -q CRC-32 %s/second/layouts/*", out));
}

static void damaged_layouts_do_no_harm(void **state)
{
    const char *out = campaign("chunks", "-E 400");
    const char *junk = scratch_text(
        "junk", "length at=4294967295 width=4 encoding=be start=0 end=9\n"
                "length at=0 width=64 encoding=le start=3 end=99999999999\n"
                "checksum at=1 width=60 encoding=hex start=0 end=70 algorithm=CRC-32 spaces=1\n"
                "checksum at=1 width=4 encoding=le start=0 end=7 algorithm=none\n"
                "opaque at=2 width=64 encoding=decimal start=0 end=5 check=1\n"
                "check key=1 module=<b> sampled=50 rejected=900\n\xff\xfe=\n");

    (void)state;
    succeeds(shell("tee %s/default/layouts/* %s/default/checks <%s", out, out, junk));
    assert_contains(succeeds(shell(PTORTOISE " report --no-run -o - %s", out)),
                    "<code>&#60;b&#62;</code> still rejects 100%");
    succeeds(shell(FUZZ " -E 800 -i - -o %s", out));
}

static long size_of(const char *path)
{
    return strtol(succeeds(shell("cat %s | wc -c", path)), NULL, 10);
}

static void trimming_keeps_the_fields_right(void **state)
{
    const char *out = campaign("boxes", "-E 1500");
    const char *entry = format("%s/default/queue/id:000000*", out);

    (void)state;
    assert_true(size_of(entry) < size_of(format("%s/seed", seeds_of("boxes"))));
    succeeds(shell("cat %s | " SEALED " boxes", entry));
}

static void tmin_keeps_the_fields_right(void **state)
{
    static const struct {
        const char *shape;
        long size; /* the least that can crash it */
    } cases[] = {{"nested", 2 + 12 + 4}, {"opaque", 4 + 12}, {"chunks", 12 + 12}};
    const char *small = scratch_path("small");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *shape = cases[i].shape;
        succeeds(shell(PTORTOISE " tmin -t 5000 --heap-guard off -i '%s' -o %s -- " SEALED " %s @@",
                       falls(SEALED, shape), small, shape));
        assert_int_equal(shell(SEALED " %s %s", shape, small).code, 128 + SIGABRT);
        assert_int_equal(size_of(small), cases[i].size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_behind_checksums_and_lengths_are_found),
        cmocka_unit_test(widened_and_folded_keywords_are_solved),
        cmocka_unit_test(without_mending_a_checksum_stands),
        cmocka_unit_test(no_marker_or_copy_or_chance_match_is_kept_as_a_checksum),
        cmocka_unit_test(a_branch_that_outer_records_have_passed_proves_no_checksum),
        cmocka_unit_test(most_inputs_are_mended_and_the_report_says_what_was_learnt),
        cmocka_unit_test(inputs_from_the_error_path_do_not_count_against_a_mended_check),
        cmocka_unit_test(a_check_is_the_branch_that_its_comparison_decides),
        cmocka_unit_test(the_check_of_a_guessed_checksum_is_the_first_branch_that_rejects),
        cmocka_unit_test(the_report_names_a_check_that_cannot_be_mended),
        cmocka_unit_test(fields_survive_a_resume),
        cmocka_unit_test(a_peer_takes_over_the_fields),
        cmocka_unit_test(damaged_layouts_do_no_harm),
        cmocka_unit_test(trimming_keeps_the_fields_right),
        cmocka_unit_test(tmin_keeps_the_fields_right),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
