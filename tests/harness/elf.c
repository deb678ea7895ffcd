/*
 * Loads any bytes as an ELF file and asks everything of its graph. Then it damages the graph's
 * packed form, as the cache would meet it had the checksum held, and asks everything of that.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cfg/pack.h"
#include "cfg/survey.h"
#include "cfg/tokens.h"
#include "cfg/x86/disassembly.h"

#define MAX_DAMAGES 8
#define PROBES 16

/* The last bytes of the input. The rest of it is a file in which they mean little. */
struct damage {
    uint16_t place; /* in 65,536ths of the size */
    uint8_t offset, flip;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* Edges that the graph does not know, at any alignment. */
static void probe(struct cfg *cfg, const struct outline *outline, uint64_t start)
{
    char text[INSN_TEXT_SIZE];

    for (uint64_t i = 0; i < PROBES; i++) {
        uint64_t vaddr = start + i * i * 7;
        cfg_weigh(cfg, vaddr + i, vaddr);
        cfg_weigh(cfg, CFG_OUTSIDE, vaddr);
        cfg_is_entry(cfg, vaddr);
        uint32_t function = outline_function_at(outline, vaddr);
        require(function == CFG_NONE || function < outline->function_count);
        disassemble_at(cfg->reader.image, vaddr, text);
    }
}

static void ask_everything(struct cfg *cfg)
{
    struct outline *outline = outline_build(cfg);
    struct compares *compares = compares_find(cfg);
    const struct user_regs_struct registers = {0};
    struct survey survey;
    size_t count = 0;

    survey_take(&survey, cfg, outline);
    outline_function_named(outline, "absent");
    probe(cfg, outline, cfg->blocks.count ? cfg->blocks.items[0].start : 0);
    for (size_t i = 0; i < compares->switches.count; i++)
        operand_evaluate(&compares->switches.items[i].index, compares->switches.items[i].width,
                         &registers, 0);
    free(cfg_tokens(cfg, compares, &count));
    survey_free(&survey);
    compares_free(compares);
    outline_free(outline);
}

static void check_round_trip(struct bytes packed, const struct image *image)
{
    struct cfg *copy = cfg_unpack(packed.data, packed.size, image);

    require(copy);
    struct bytes again = cfg_pack(copy);
    require(again.size == packed.size && memcmp(again.data, packed.data, packed.size) == 0);
    free(again.data);
    cfg_free(copy);
}

static void unpack_and_ask(const uint8_t *data, size_t size, const struct image *image)
{
    struct cfg *cfg = cfg_unpack(data, size, image);

    if (cfg)
        ask_everything(cfg);
    cfg_free(cfg);
}

static void examine(const struct image *image, const struct risky_list *risky, const uint8_t *data,
                    size_t size)
{
    struct cfg *cfg = cfg_analyse(image, risky);
    struct bytes packed = cfg_pack(cfg);
    struct damage damage;

    ask_everything(cfg);
    cfg_free(cfg);
    check_round_trip(packed, image);
    for (size_t i = 1; i <= MIN(MAX_DAMAGES, size / sizeof(damage)); i++) {
        memcpy(&damage, data + size - i * sizeof(damage), sizeof(damage));
        packed.data[((damage.place * packed.size >> 16) + damage.offset) % packed.size] ^=
            damage.flip;
    }
    unpack_and_ask(packed.data, packed.size, image);
    unpack_and_ask(data, size, image);
    free(packed.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("elf", 0);
    struct risky_list *risky = NULL;
    struct image *image = NULL;
    struct error err;
    char path[32];

    require(fd >= 0 && file_write_all(fd, data, size) == 0);
    require(risky_list_load(NULL, &risky, &err) == 0);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    /* What is refused as a file can still be met as bare code. */
    if (image_open(path, &image, &err))
        image = image_from_code("code", data, MIN(size, 512));
    examine(image, risky, data, size);
    image_close(image);
    risky_list_free(risky);
    close(fd);
    return 0;
}
