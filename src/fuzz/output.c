#include "fuzz/output.h"

#include "base/clock.h"

void output_close(struct output *output)
{
    folder_close(output->folder);
    manifest_free(&output->manifest);
    journal_free(&output->journal);
    free(output->command_line);
}

uint64_t output_age_ms(const struct output *output)
{
    return output->earlier_ms + (clock_now_us() - output->start_us) / 1000;
}

struct input_meta output_meta(const struct output *output, const struct origin *origin)
{
    return (struct input_meta){
        .origin = *origin, .time_ms = output_age_ms(output), .execs = output->stats.execs_done};
}

int output_write_manifest(struct output *output, struct error *err)
{
    fields_writer text = manifest_format(&output->manifest);
    int result = folder_write(output->folder, MANIFEST_FILE, text.items, text.count, err);

    array_free(&text);
    return result;
}

int output_note_stage(struct output *output, uint32_t id, const char *stage, struct error *err)
{
    return journal_note_stage(output->folder, &output->journal, id, stage, err);
}
