#include "fuzz/findings.h"

#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "fuzz/guard_notes.h"

void findings_free(struct findings *findings)
{
    map_free(&findings->contents);
}

bool findings_have(const struct findings *findings, struct bytes input)
{
    return map_get(&findings->contents, hash_bytes(input.data, input.size)) != MAP_NONE;
}

static void count_file(struct findings *findings, enum shelf shelf, uint32_t id, bool unconfirmed)
{
    struct stats *stats = findings->executor->stats;

    findings->next_id[shelf] = MAX(findings->next_id[shelf], id + 1);
    stats->saved_crashes += shelf == SHELF_CRASHES;
    stats->saved_hangs += shelf == SHELF_HANGS;
    stats->unconfirmed_crashes += unconfirmed;
}

int findings_save(struct findings *findings, enum shelf shelf, struct dossier dossier,
                  struct bytes input, struct guard_setting setting, struct error *err)
{
    struct executor *executor = findings->executor;
    char *name;

    dossier.id = findings->next_id[shelf];
    if (journal_save(executor->folder, shelf, &dossier, input, &name, err))
        return -1;
    folder_flush(executor->folder, name);
    map_put(&findings->contents, hash_bytes(input.data, input.size), 0);
    count_file(findings, shelf, dossier.id, dossier.unconfirmed);
    if (dossier.guarded)
        guard_notes_add(executor, name, setting);
    if (shelf == SHELF_HANGS) {
        executor->stats->last_hang = (uint64_t)time(NULL);
    } else {
        char *path = folder_path(executor->folder, name);
        executor->stats->last_crash = (uint64_t)time(NULL);
        findings->n_confirmed_now += !dossier.unconfirmed;
        executor->listener->crash(executor->listener->context, path);
        free(path);
    }
    free(name);
    return 0;
}

void findings_adopt(struct findings *findings, enum shelf shelf, const struct saved_file *file,
                    struct bytes *input)
{
    char *name = mem_printf("%s/%s", shelf_name(shelf), file->name);
    struct error unreadable;

    count_file(findings, shelf, file->id, strstr(file->name, ",unconfirmed"));
    if (folder_read(findings->executor->folder, name, MAX_INPUT_SIZE, input, &unreadable) == 0 &&
        input->data)
        map_put(&findings->contents, hash_bytes(input->data, input->size), 0);
    free(name);
}
