/* The output folder's format, which later versions must go on reading. */
#include <string.h>

#include "fuzz/queue.h"
#include "store/manifest.h"
#include "tests/support/campaigns.h"

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(uint8_t *)mem_strdup(text), strlen(text)};
}

static struct folder *open_folder(const char *path)
{
    struct folder *folder;
    struct error err;

    assert_ok(folder_open(path, &folder, &err), &err);
    assert_ok(folder_prepare(folder, &err), &err);
    return folder;
}

static void reads_a_journal_with_lines_and_keys_of_the_future(void **state)
{
    struct journal journal;

    (void)state;
    journal_parse(&journal,
                  bytes_of("entry id=0 op=seed source=a%20b%25 depth=1 run_us=40\n"
                           "entry id=1 op=havoc parent=9\n"
                           "entry id=1 colour=red op=splice parent=0 donor=0 favoured=x,loop,bb "
                           "time_ms=70 execs=900 depth=2 run_us=50 new_edge=1\n"
                           "prophecy id=0 run_us=1 rounds=7\n\n"
                           "stage id=1 name=trim\ntimed id=1 run_us=45\nfuzzed id=1 rounds=2\n"
                           "crash id=0 op=havoc parent=1 signal=11 unconfirmed=1\nseeded\n"
                           "fuzzed id=0 rounds=4"));
    const struct input_meta *seed = journal_find(&journal, SAVED_QUEUE, 0);
    const struct input_meta *find = journal_find(&journal, SAVED_QUEUE, 1);
    const struct input_meta *crash = journal_find(&journal, SAVED_CRASHES, 0);
    assert_string_equal(seed->origin.source, "a b%");
    assert_true(seed->origin.parent == ID_NONE && seed->run_us == 40 && seed->rounds == 0);
    assert_true(find->origin.parent == 0 && find->run_us == 45 && find->rounds == 2);
    assert_int_equal(find->origin.favour, 1 << METRIC_LOOP | 1 << METRIC_BB);
    assert_true(crash->signal == 11 && crash->unconfirmed && crash->origin.parent == 1);
    assert_true(journal.seeded && journal.execs == 900 && journal.time_ms == 70);
    assert_true(journal_has_stage(&journal, 1, "trim"));
    assert_false(journal_has_stage(&journal, 0, "trim"));
    assert_null(journal_find(&journal, SAVED_HANGS, 0));
    journal_free(&journal);
}

static void drops_a_torn_line_before_adding_to_a_log(void **state)
{
    const char *log = scratch_text("torn/journal", "whole line\nentry id=1");
    struct folder *folder = open_folder(scratch_path("torn"));
    struct error err;

    (void)state;
    assert_ok(journal_note_seeded(folder, &err), &err);
    assert_string_equal(read_text(log), "whole line\nseeded\n");
    folder_close(folder);
}

static void names_files_as_afl_does(void **state)
{
    struct origin havoc = {"havoc", NULL, 3, ID_NONE, .stacked = 4};
    struct origin splice = {"splice", NULL, 3, .donor = 12};
    const struct {
        enum saved_kind kind;
        struct input_meta meta;
        const char *name;
    } cases[] = {
        {SAVED_QUEUE,
         {.origin = origin_outside("seed", "in/$(x), y.png")},
         "queue/id:000000,time:0,execs:0,orig:__x___y.png"},
        {SAVED_QUEUE,
         {299, havoc, 15, 1200, .new_edge = true},
         "queue/id:000299,src:000003,time:15,execs:1200,op:havoc,rep:4,+cov"},
        {SAVED_QUEUE,
         {1, .origin = {"sync", "main", 7, .donor = ID_NONE}},
         "queue/id:000001,sync:main,src:000007"},
        {SAVED_CRASHES,
         {2, splice, 1, 2, .signal = 6, .unconfirmed = true},
         "crashes/id:000002,sig:06,src:000003+000012,time:1,execs:2,op:splice,unconfirmed"},
        {SAVED_HANGS,
         {.origin = havoc},
         "hangs/id:000000,src:000003,time:0,execs:0,op:havoc,rep:4"},
    };
    const char *path = scratch_path("names");
    struct folder *folder = open_folder(path);
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name;
        assert_ok(journal_save(folder, cases[i].kind, &cases[i].meta,
                               (struct bytes){(uint8_t *)"data", 4}, &name, &err),
                  &err);
        free(name);
        assert_string_equal(read_text(format("%s/%s", path, cases[i].name)), "data");
    }
    folder_close(folder);
}

static void the_manifest_keeps_any_command_line(void **state)
{
    char *const argv[] = {"name", "two words", "", "new\nline=100%", "\xff@@", NULL};
    struct tracer_options options = {
        .target.argv = argv, .target.input_extension = "png", .target.memory_limit_mb = 9};
    struct manifest written = {0}, read;
    struct error err;

    (void)state;
    manifest_set_target(&written, &options, TARGET);
    fields_writer text = manifest_format(&written);
    fields_begin(&text, "novelty of=tomorrow\n");
    assert_ok(manifest_parse((struct bytes){(uint8_t *)text.items, text.count}, "", &read, &err),
              &err);
    options = manifest_tracer_options(&read);
    assert_string_equal(options.target.argv[0], TARGET);
    for (size_t i = 1; argv[i]; i++)
        assert_string_equal(options.target.argv[i], argv[i]);
    assert_null(options.target.argv[COUNT_OF(argv) - 1]);
    assert_string_equal(options.target.input_extension, "png");
    assert_int_equal(options.target.memory_limit_mb, 9);
    assert_null(manifest_change(&read, &written));

    const char *library = scratch_text("library.so", "old code");
    assert_true(manifest_add_library(&read, library));
    assert_null(manifest_change(&read, &written));
    scratch_text("library.so", "new code");
    assert_string_equal(manifest_change(&read, &written), library);
    written.target.argv[1][0] = 'T';
    assert_contains(manifest_change(&read, &written), "command line");
    array_free(&text);
    manifest_free(&read);
    manifest_free(&written);
}

static void the_queues_cache_is_bounded(void **state)
{
    static struct mutators none;
    struct queue queue = {open_folder(scratch_path("cache")), &none, .cache_limit = 1000};
    struct input_meta meta = {.origin = origin_outside("seed", "seed")};
    struct bytes input;
    struct error err;

    (void)state;
    for (int i = 0; i < 50; i++) {
        input = (struct bytes){(uint8_t *)format("%0100d", i), 100};
        assert_ok(queue_save(&queue, meta, input, &err), &err);
    }
    for (entry_id i = 0; i < 200; i++) {
        size_t held = 0;
        assert_ok(queue_read(&queue, i * 7 % 50, &input, &err), &err);
        assert_memory_equal(input.data, format("%0100u", i * 7 % 50), 100);
        for (size_t k = 0; k < queue.entries.count; k++)
            held += queue.entries.items[k].cached ? 100 : 0;
        assert_in_range(held, 100, 1000);
    }
    folder_close(queue.folder);
    queue_free(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_journal_with_lines_and_keys_of_the_future),
        cmocka_unit_test(drops_a_torn_line_before_adding_to_a_log),
        cmocka_unit_test(names_files_as_afl_does),
        cmocka_unit_test(the_manifest_keeps_any_command_line),
        cmocka_unit_test(the_queues_cache_is_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
