#include "run/trace_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

static void put_quoted(FILE *script, const char *text)
{
    fputc('\'', script);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", script);
        fputc(*text, script);
    }
    fputc('\'', script);
}

static void put_command(FILE *script, const char *name, const struct layout *layout,
                        struct decoders *decoders)
{
    struct error unreadable;

    fputs("\"${PTORTOISE:-ptortoise}\" decode", script);
    for (size_t i = 0; i < layout->n_mappings; i++) {
        const struct code_mapping *mapping = &layout->mappings[i];
        module_id module = 0;
        uint64_t bias = 0;
        if (mapping->bytes || (!mapping->traced && layout->skips_untraced) ||
            decoders_locate(decoders, mapping, &module, &bias, &unreadable) ||
            module == MODULE_UNTRACED)
            continue;
        fputs(" \\\n    --elf ", script);
        put_quoted(script, mapping->path);
        fprintf(script, "@0x%" PRIx64, bias);
    }
    for (size_t i = 0; i < layout->n_filters; i++)
        fprintf(script, " \\\n    --range 0x%" PRIx64 "-0x%" PRIx64, layout->filters[i].start,
                layout->filters[i].end);
    if (layout->cpu_family)
        fprintf(script, " --cpu %u/%u/%u", layout->cpu_family, layout->cpu_model,
                layout->cpu_stepping);
    fprintf(script, " \\\n    \"$@\" \"$(dirname \"$0\")/%s\"\n", name);
}

static int write_into(const char *folder, const char *name, const void *data, size_t size,
                      mode_t mode, struct error *err)
{
    char *path = mem_printf("%s/%s", folder, name);
    int result = file_write_atomic(path, NULL, data, size, err);

    if (result == 0 && mode)
        chmod(path, mode);
    free(path);
    return result;
}

int trace_folder_write(const char *folder, const struct packet_stream *streams, size_t n_streams,
                       struct decoders *decoders, struct error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *script = mem_stream(&text, &size);

    int result = file_make_dirs(folder, err);
    fputs("#!/bin/sh\n# Decodes the packets in this folder. Options go to `ptortoise decode`.\n",
          script);
    for (size_t i = 0; result == 0 && i < n_streams; i++) {
        char *name = i ? mem_printf("trace-%zu.pt", i + 1) : mem_strdup("trace.pt");
        result = write_into(folder, name, streams[i].packets, streams[i].size, 0, err);
        put_command(script, name, streams[i].layout, decoders);
        free(name);
    }
    fclose(script);
    if (result == 0)
        result = write_into(folder, "decode.sh", text, size, 0755, err);
    free(text);
    return result;
}
