#include "trace/pt/strands.h"

#include "trace/pt/stretch.h"

static struct strand *strand_for(struct strands *strands, struct map *index, uint32_t tid,
                                 era_id era)
{
    uint64_t key = (uint64_t)tid << 32 | era;
    uint32_t known = map_get(index, key);

    if (known != MAP_NONE)
        return &strands->list.items[known];
    map_put(index, key, (uint32_t)strands->list.count);
    array_reserve(&strands->list, strands->list.count + 1);
    struct strand *strand = &strands->list.items[strands->list.count++];
    strand->era = era;
    strand->tid = tid;
    stretch_begin_stream(&strand->packets);
    return strand;
}

void strands_part(struct strands *strands, const uint8_t *packets, size_t size,
                  const struct timeline *timeline, bool drop_generated)
{
    struct scanner scanner = scanner_open(packets, size, 0);
    const struct chunk *chunk = timeline->chunks.items;
    const struct chunk *last_chunk = chunk + timeline->chunks.count - 1;
    struct map index = {0};
    era_id era = chunk->era;
    size_t fault = 0;

    strands->list.count = 0;
    while (scanner.offset < size) {
        struct stretch stretch = scanner_next(&scanner);
        while (chunk < last_chunk && chunk->end < stretch.end) {
            fault = MAX(fault, chunk->faults_end);
            era = (++chunk)->era;
        }
        if (fault < timeline->faults.count && stretch.interrupted_ip &&
            timeline->faults.items[fault].ip == stretch.interrupted_ip)
            era = timeline->faults.items[fault++].era;
        byte_array *stream = &strand_for(strands, &index, chunk->tid, era)->packets;
        if (drop_generated)
            stretch_append_known(stream, packets, stretch, &timeline->eras.items[era]);
        else
            stretch_append(stream, packets, stretch);
    }
    map_free(&index);
    scanner_close(&scanner);
}

void strands_free(struct strands *strands)
{
    for (size_t i = 0; i < strands->list.capacity; i++)
        array_free(&strands->list.items[i].packets);
    array_free(&strands->list);
}
