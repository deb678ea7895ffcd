/* Files that are not what they should be: ELF files and lists of risky functions. */
#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/rng.h"
#include "cfg/risky.h"
#include "cfg/tokens.h"
#include "tests/cfg/subject.h"

#define PROGRAM CFG_FIXTURES "rules-gcc-O2"

static struct bytes read_program(const char *path)
{
    struct bytes file;
    struct error err;

    assert_ok(file_read(path, 1 << 24, &file, &err), &err);
    return file;
}

static const char *patched(size_t offset, uint64_t value, size_t size)
{
    struct bytes file = read_program(PROGRAM);

    memcpy(file.data + offset, &value, size);
    const char *path = scratch_file("patched", file.data, file.size);
    free(file.data);
    return path;
}

static size_t code_header_offset(void)
{
    struct bytes file = read_program(PROGRAM);
    size_t offset = ((Elf64_Ehdr *)file.data)->e_phoff;

    while (!(((Elf64_Phdr *)(file.data + offset))->p_flags & PF_X))
        offset += sizeof(Elf64_Phdr);
    free(file.data);
    return offset;
}

static void expect_refusal(const char *path, const char *cause, const char *remedy)
{
    struct image *image = NULL;
    struct error err;

    assert_int_equal(image_open(path, &image, &err), -1);
    assert_null(image);
    assert_contains(err.cause, path);
    assert_contains(err.cause, cause);
    assert_contains(err.remedy, remedy);
}

static void what_is_no_program_is_named(void **state)
{
    (void)state;
    expect_refusal(scratch_path("absent"), "No such file", "check the path");
    expect_refusal(scratch_path(""), "is a folder", "name the file");
    assert_int_equal(mkfifo(scratch_path("pipe"), 0600), 0);
    expect_refusal(scratch_path("pipe"), "not a regular file", "name the file");
    expect_refusal(scratch_text("empty", ""), "it is empty", "x86-64 Linux");
    expect_refusal(scratch_text("text", "hello"), "not an ELF file", "x86-64 Linux");
    expect_refusal(scratch_text("script", "#!/bin/sh\n"), "a script", "its interpreter");
    expect_refusal(scratch_text("exe", "MZ\x90"), "a Windows program", "Linux");
    expect_refusal(patched(offsetof(Elf64_Ehdr, e_type), ET_REL, 2), "object file", "link it");
}

static void other_architectures_are_named(void **state)
{
    const size_t machine = offsetof(Elf64_Ehdr, e_machine);

    (void)state;
    expect_refusal(patched(machine, EM_AARCH64, 2), "AArch64", "x86-64 Linux");
    expect_refusal(patched(machine, 9999, 2), "machine 9999", "x86-64 Linux");
    expect_refusal(patched(machine, EM_386, 2), "32-bit", "x86-64 Linux");
    expect_refusal(patched(EI_CLASS, ELFCLASS32, 1), "32-bit", "x86-64 Linux");
}

static void damaged_segments_are_refused(void **state)
{
    size_t code = code_header_offset();

    (void)state;
    expect_refusal(scratch_text("short", "\177ELF\2\1"), "ends inside", "incomplete");
    expect_refusal(patched(offsetof(Elf64_Ehdr, e_phoff), 1UL << 40, 8), "program headers",
                   "damaged");
    expect_refusal(patched(code + offsetof(Elf64_Phdr, p_filesz), UINT64_MAX, 8), "past the end",
                   "damaged");
    expect_refusal(patched(code + offsetof(Elf64_Phdr, p_vaddr), UINT64_MAX, 8), "last address",
                   "damaged");
    expect_refusal(patched(code + offsetof(Elf64_Phdr, p_vaddr), 8, 8), "overlap", "damaged");
}

/* The file is sparse. Reading a terabyte of it, or making room for it, would never end well. */
static void too_much_code_is_refused_unread(void **state)
{
    const uint64_t sizes[] = {IMAGE_MAX_CODE_SIZE + 1, 1UL << 40};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct bytes file = read_program(PROGRAM);
        Elf64_Phdr *code = (Elf64_Phdr *)(file.data + code_header_offset());
        code->p_vaddr = 1UL << 30;
        code->p_filesz = sizes[i];
        const char *path = scratch_file("huge", file.data, file.size);
        assert_int_equal(truncate(path, (off_t)(code->p_offset + sizes[i])), 0);
        expect_refusal(path, "limit of 256 MiB", "smaller");
        free(file.data);
    }
}

/* Returns the number of blocks, or 0 if the file is refused. */
static size_t try_file(const uint8_t *data, size_t size)
{
    const char *path = scratch_file("damaged", data, size);
    struct image *image = NULL;
    struct error err;
    size_t tokens = 0;

    if (image_open(path, &image, &err)) {
        assert_true(*err.cause && *err.remedy);
        return 0;
    }
    image_close(image);
    struct subject s = subject_open(path, NULL, NULL);
    struct compares *compares = compares_find(s.cfg);
    size_t blocks = s.cfg->blocks.count;
    free(cfg_tokens(s.cfg, compares, &tokens));
    compares_free(compares);
    subject_close(&s);
    return blocks;
}

static void a_truncated_file_is_refused_until_its_segments_are_whole(void **state)
{
    struct bytes file = read_program(PROGRAM);
    struct subject whole = subject_open(PROGRAM, NULL, NULL);
    size_t count = 0;
    const struct image_segment *last = image_segments(whole.image, &count);

    (void)state;
    last += count - 1;
    for (size_t size = 0; size < file.size; size += 97) {
        size_t blocks = try_file(file.data, size);
        if (size < last->file_offset + last->size)
            assert_int_equal(blocks, 0);
        else
            assert_int_equal(blocks, whole.cfg->blocks.count);
    }
    subject_close(&whole);
    free(file.data);
}

static void random_damage_is_survived(void **state)
{
    struct bytes file = read_program(CFG_FIXTURES "objects-gcc-O2");
    struct rng rng = {1};
    unsigned analysed = 0;

    (void)state;
    for (int round = 0; round < 500; round++) {
        uint8_t *copy = mem_copy(file.data, file.size);
        for (int changed = 0; changed < 20;) {
            size_t at = rng_below(&rng, file.size);
            changed += copy[at] != 0; /* most of the file is padding */
            copy[at] = copy[at] ? (uint8_t)rng_next(&rng) : 0;
        }
        analysed += try_file(copy, file.size) > 0;
        free(copy);
    }
    assert_true(analysed > 250);
    free(file.data);
}

static void bare_code_is_analysed(void **state)
{
    /* 0: mov eax, [rdi]; 2: dec esi; 4: jne 0; 6: ret */
    static const uint8_t code[] = {0x8b, 0x07, 0xff, 0xce, 0x75, 0xfa, 0xc3};
    struct image *image = image_from_code("[vdso]", code, sizeof(code));
    struct risky_list *risky = NULL;
    struct error err;

    (void)state;
    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    struct cfg *cfg = cfg_build(image, risky);
    assert_int_equal(cfg_weigh(cfg, 4, 0).of[METRIC_LOOP], 1);
    assert_int_equal(cfg_weigh(cfg, 4, 0).of[METRIC_BB], 1);
    assert_int_equal(cfg_weigh(cfg, 4, 6).of[METRIC_LOOP], 0);
    assert_int_equal(cfg_weigh(cfg, 4, 1000).of[METRIC_BB], 0);
    cfg_free(cfg);
    risky_list_free(risky);
    image_close(image);
}

/* Discovery takes a run with a privileged instruction for data, but a trace may lead there. */
static void a_loop_in_code_that_was_missed_is_still_a_loop(void **state)
{
    /* dec esi; jne back; in al, dx; (bad) */
    static const uint8_t loop[] = {0xff, 0xce, 0x75, 0xfc, 0xec, 0x06};
    struct subject named = subject_open(PROGRAM, PROGRAM, NULL);
    uint64_t start = address_of(&named, "computed_branch") + 2; /* the constants after it */
    const struct image_segment *code = image_segment_at(named.image, start);
    uint64_t bytes = 0;

    (void)state;
    memcpy(&bytes, loop, sizeof(loop));
    struct subject s = subject_open(
        patched(start - code->vaddr + code->file_offset, bytes, sizeof(loop)), NULL, NULL);
    assert_int_equal(cfg_block_at(s.cfg, start), CFG_NONE);
    assert_true(cfg_is_entry(s.cfg, start));
    assert_int_equal(cfg_weigh(s.cfg, start + 2, start).of[METRIC_LOOP], 1);
    assert_int_equal(cfg_weigh(s.cfg, start + 2, start + 4).of[METRIC_LOOP], 0);
    subject_close(&s);
    subject_close(&named);
}

static bool is_listed(const char *text, const char *symbol)
{
    struct risky_list *list = NULL;
    struct error err;

    assert_ok(risky_list_load(text ? scratch_text("list", text) : NULL, &list, &err), &err);
    bool listed = risky_has_name(list, symbol);
    risky_list_free(list);
    return listed;
}

static void names_are_normalised(void **state)
{
    static const char *const risky[] = {"memcpy",
                                        "memcpy@GLIBC_2.14",
                                        "__memcpy_chk",
                                        "_Znwm",
                                        "_ZnamSt11align_val_t",
                                        "_ZdlPvm",
                                        "_ZdaPv",
                                        "read",
                                        "png_load",
                                        "load_bmp.isra.0",
                                        "huffcode.part.0.constprop.1"};
    static const char *const harmless[] = {"memcpy_s", "freeaddrinfo",     "readdir",     "mem",
                                           "___chk",   "__stack_chk_fail", "read.Header", ""};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(risky); i++)
        assert_true(is_listed(NULL, risky[i]));
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        assert_false(is_listed(NULL, harmless[i]));
    assert_false(is_listed("runtime.memmove", "runtime.gopark"));
}

static void a_list_is_read_as_people_save_it(void **state)
{
    static const char *const lists[] = {
        "first\nparse\n",      "first\r\nparse",      "first\rparse\r",
        "\xef\xbb\xbfparse\n", "\n\n \tparse \t\n\n", "# ours\nparse # the reader\n",
        "parse@plt\n",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_true(is_listed(lists[i], "parse"));
        assert_false(is_listed(lists[i], "memcpy"));
    }
}

static void expect_bad_list(const char *path, const char *cause)
{
    struct risky_list *list = NULL;
    struct error err;

    assert_int_equal(risky_list_load(path, &list, &err), -1);
    assert_contains(err.cause, cause);
    assert_true(*err.remedy);
}

static void a_bad_list_is_refused_by_line(void **state)
{
    (void)state;
    expect_bad_list(scratch_text("list", "free\r\n\r\nmemcpy, memset\r\n"), "line 3: 'memcpy, m");
    expect_bad_list(scratch_text("list", "memcpy()\n"), "line 1");
    expect_bad_list(scratch_text("list", "401a30\n"), "line 1");
    expect_bad_list(scratch_text("list", "+0x10\n"), "line 1");
    expect_bad_list(scratch_text("list", "# nothing\n"), "lists no function");
    expect_bad_list(scratch_file("list",
                                 "\xff\xfe"
                                 "f\0r\0",
                                 6),
                    "UTF-16");
    expect_bad_list(scratch_path("absent"), "No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_program_is_named),
        cmocka_unit_test(other_architectures_are_named),
        cmocka_unit_test(damaged_segments_are_refused),
        cmocka_unit_test(too_much_code_is_refused_unread),
        cmocka_unit_test(a_truncated_file_is_refused_until_its_segments_are_whole),
        cmocka_unit_test(random_damage_is_survived),
        cmocka_unit_test(bare_code_is_analysed),
        cmocka_unit_test(a_loop_in_code_that_was_missed_is_still_a_loop),
        cmocka_unit_test(names_are_normalised),
        cmocka_unit_test(a_list_is_read_as_people_save_it),
        cmocka_unit_test(a_bad_list_is_refused_by_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
