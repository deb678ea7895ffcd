/* Any bytes as each of the files that a resume reads: `campaign`, `journal` and `fuzzer_stats`. */
#include <assert.h>
#include <string.h>

#include "fuzz/journal.h"
#include "fuzz/manifest.h"
#include "fuzz/stats.h"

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
    struct chronicle chronicle;

    chronicle_parse(&chronicle, (struct bytes){mem_copy(data, size), size});
    for (int shelf = 0; shelf < SHELF_COUNT; shelf++)
        for (size_t i = 0; i < chronicle.shelves[shelf].dossiers.count; i++) {
            uint32_t id = chronicle.shelves[shelf].dossiers.items[i].id;
            const struct dossier *found = chronicle_find(&chronicle, shelf, id);
            assert(found && found->id == id && id != ID_NONE);
            assert(strlen(found->origin.op) <= size + strlen("unknown"));
        }
    chronicle_free(&chronicle);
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
