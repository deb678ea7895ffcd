/* Any bytes as each of the files that a resume reads: `campaign`, `journal` and `fuzzer_stats`. */
#include <assert.h>
#include <string.h>

#include "store/journal.h"
#include "store/manifest.h"
#include "store/stats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is read must be written so that it reads the same again. */
static void check_manifest(const uint8_t *data, size_t size)
{
    struct bytes text = {mem_copy(data, size), size};
    struct manifest first, second;
    struct error err;

    if (manifest_parse(text, "input", &first, &err) == 0) {
        assert(manifest_tracer_options(&first).target.argv[0]);
        fields_writer once = manifest_format(&first);
        struct bytes copy = {mem_copy(once.items, once.count), once.count};
        int failed = manifest_parse(copy, "copy", &second, &err);
        assert(!failed);
        fields_writer twice = manifest_format(&second);
        assert(once.count == twice.count && memcmp(once.items, twice.items, once.count) == 0);
        array_free(&twice);
        array_free(&once);
        free(copy.data);
        manifest_free(&second);
        manifest_free(&first);
    }
    free(text.data);
}

static void check_journal(const uint8_t *data, size_t size)
{
    struct journal journal;

    journal_parse(&journal, (struct bytes){mem_copy(data, size), size});
    for (int kind = 0; kind < SAVED_KIND_COUNT; kind++)
        for (size_t i = 0; i < journal.kinds[kind].inputs.count; i++) {
            uint32_t id = journal.kinds[kind].inputs.items[i].id;
            const struct input_meta *found = journal_find(&journal, kind, id);
            assert(found && found->id == id && id != ID_NONE);
            assert(strlen(found->origin.op) <= size + strlen("unknown"));
        }
    journal_free(&journal);
}

/* afl-whatsup loads the file as shell, so nothing read may come out as more than text. */
static void check_stats(const uint8_t *data, size_t size)
{
    char *text = memcpy(mem_alloc(size + 1, 1), data, size);
    struct stats stats = {0}, total = {0};

    stats_parse(&stats, text);
    stats_merge(&total, &stats);
    char *written = stats_format(&stats, "");
    assert(!strpbrk(written, "\"'`$\\"));
    free(stats_plot_row(&total));
    free(written);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_manifest(data, size);
    check_journal(data, size);
    check_stats(data, size);
    return 0;
}
