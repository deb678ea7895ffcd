#include "triage/describe.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

#define MAX_SHOWN_FRAMES 32

static const char *const access_names[] = {NULL, "read", "write", "execute"};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static char *describe_action(const struct crash *crash)
{
    if (crash->access == ACCESS_NONE)
        return mem_strdup(crash->kind == CRASH_DOUBLE_FREE || crash->kind == CRASH_INVALID_FREE
                              ? "free"
                              : "fault");
    if (!crash->access_size)
        return mem_strdup(access_names[crash->access]);
    return mem_printf("%s of %u byte%s", access_names[crash->access], crash->access_size,
                      plural(crash->access_size));
}

static char *summarise(const struct crash *crash)
{
    if (crash->message[0] && crash->access != ACCESS_NONE)
        return mem_printf("%s, by a %s of %u byte%s", crash->message, access_names[crash->access],
                          crash->access_size, plural(crash->access_size));
    if (crash->message[0])
        return mem_strdup(crash->message);
    if (crash->kind == CRASH_EXIT_CODE)
        return mem_strdup("exit with the code in AFL_CRASH_EXITCODE");
    if (!crash->has_address)
        return mem_strdup(strsignal(crash->signal));
    if (crash->access == ACCESS_EXECUTE)
        return mem_printf("jump to 0x%" PRIx64, crash->address);

    char *action = describe_action(crash), *text = NULL;
    uint64_t start = crash->access_start ? crash->access_start : crash->address;
    if (crash->has_block)
        text = mem_printf("%s at offset %" PRId64 " of a %sblock of %" PRIu64 " byte%s%s", action,
                          (int64_t)(start - crash->block_start),
                          crash->freed_at.count ? "freed " : "", crash->block_size,
                          plural(crash->block_size), crash->found_late ? ", noticed later" : "");
    else
        text = mem_printf("%s at 0x%" PRIx64, action, start);
    free(action);
    return text;
}

static bool is_guards_own(const struct crash *crash, const struct site *site)
{
    return site->module != NO_MODULE &&
           strcmp(file_name(crash->modules[site->module]), GUARD_LIBRARY_NAME) == 0;
}

/* How the guard or a sanitizer came to abort is of no interest, but which function was called is.
 */
static void describe_stack(struct symbols *symbols, const struct crash *crash,
                           const struct sites *sites, struct bug_stack *out)
{
    size_t first = 0;

    for (size_t i = 0; i < sites->count && !crash_site_is_own(crash, &sites->of[i]); i++)
        if (is_guards_own(crash, &sites->of[i]) || crash->is_sanitized)
            first = i;
    for (size_t i = first; i < sites->count && out->frames.count < MAX_SHOWN_FRAMES; i++)
        array_push(&out->frames, symbols_frame(symbols, crash, &sites->of[i]));
}

void describe_finding(struct symbols *symbols, const struct finding *finding, struct bug *bug)
{
    const struct crash *crash = &finding->seen.crash;

    bug->kind = crash_kind_name(crash->kind);
    bug->summary = summarise(crash);
    bug->access = access_names[crash->access];
    bug->has_address = crash->has_address;
    bug->address = crash->address;
    bug->signal = crash->signal;
    bug->instruction = crash->instruction[0] ? mem_strdup(crash->instruction) : NULL;
    bug->needs_guard = !finding->is_native;
    bug->allocated = crash->kind == CRASH_MEMORY_BLOW_UP ? crash->block_size : 0;
    bug->place = symbols_frame(symbols, crash, crash_place(crash));
    describe_stack(symbols, crash, &crash->stack, &bug->stack);
    describe_stack(symbols, crash, &crash->allocated_at, &bug->allocated_at);
    describe_stack(symbols, crash, &crash->freed_at, &bug->freed_at);
}

void describe_branches(struct symbols *symbols, const struct crash *crash,
                       const struct branches *branches, struct bug *bug)
{
    static const char *const kinds[] = {
        [TRANSFER_CONDITIONAL] = "branch", [TRANSFER_JUMP] = "jump", [TRANSFER_CALL] = "call",
        [TRANSFER_RETURN] = "return",      [TRANSFER_FAR] = "far",
    };

    for (const struct crash_branch *branch = branches->of; branch < branches->of + branches->count;
         branch++)
        array_push(&bug->branches, (struct bug_branch){kinds[branch->kind],
                                                       symbols_frame(symbols, crash, &branch->from),
                                                       symbols_frame(symbols, crash, &branch->to)});
}

static void free_stack(struct bug_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++)
        symbols_free_frame(&stack->frames.items[i]);
    array_free(&stack->frames);
}

void describe_free_bug(struct bug *bug)
{
    for (size_t i = 0; i < bug->branches.count; i++) {
        symbols_free_frame(&bug->branches.items[i].from);
        symbols_free_frame(&bug->branches.items[i].to);
    }
    for (size_t i = 0; i < bug->inputs.count; i++)
        free(bug->inputs.items[i].path);
    for (size_t i = 0; i < bug->places.count; i++)
        symbols_free_frame(&bug->places.items[i].frame);
    array_free(&bug->places);
    fingerprints_free(&bug->fingerprints);
    free(bug->example.input.data);
    free(bug->example.finding);
    array_free(&bug->branches);
    array_free(&bug->inputs);
    symbols_free_frame(&bug->place);
    free_stack(&bug->stack);
    free_stack(&bug->allocated_at);
    free_stack(&bug->freed_at);
    free(bug->summary);
    free(bug->instruction);
    free(bug->command);
    free(bug->gdb_command);
}

char *describe_in_one_line(const struct finding *finding)
{
    const struct crash *crash = &finding->seen.crash;
    struct symbols symbols = {0};
    struct bug_frame place = symbols_frame(&symbols, crash, crash_place(crash));
    char *summary = summarise(crash);
    char *line = mem_printf("%s at %s: %s", crash_kind_name(crash->kind), place.text, summary);

    free(summary);
    symbols_free_frame(&place);
    symbols_free(&symbols);
    return line;
}
