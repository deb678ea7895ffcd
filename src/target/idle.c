#include "target/idle.h"

#include <string.h>
#include <sys/syscall.h>

#include "agent/abi.h"
#include "target/remote.h"

void idle_add(struct idle_waits *waits, const struct idle_wait *wait)
{
    for (unsigned i = 0; i < waits->count; i++)
        if (memcmp(&waits->of[i], wait, sizeof(*wait)) == 0)
            return;
    if (waits->count < MAX_IDLE_WAITS)
        waits->of[waits->count++] = *wait;
}

static bool is_in(const struct sleeper *sleeper, const struct idle_wait *wait)
{
    uint64_t stack[256];
    size_t wanted = wait->n_frames ? wait->frames[wait->n_frames - 1].slot + sizeof(*stack) : 0;

    if (sleeper->call != wait->call && sleeper->call != SYS_restart_syscall)
        return false;
    size_t size = remote_read(sleeper->tid, sleeper->sp, stack, MIN(wanted, sizeof(stack)));
    for (const struct idle_frame *frame = wait->frames; frame < wait->frames + wait->n_frames;
         frame++) {
        uint64_t address = 0;
        if (frame->slot + sizeof(address) <= size)
            address = stack[frame->slot / sizeof(address)];
        else
            remote_read(sleeper->tid, sleeper->sp + frame->slot, &address, sizeof(address));
        if (address % AGENT_PAGE != frame->page_offset)
            return false;
    }
    return true;
}

bool idle_has_all(const struct idle_waits *waits, const struct tasks *tasks)
{
    bool has_any = false;

    for (size_t i = 0; i < tasks->sleepers.count; i++) {
        const struct sleeper *sleeper = &tasks->sleepers.items[i];
        unsigned known = 0;
        if (sleeper->kind == SLEEP_CHILD)
            continue;
        while (known < waits->count && !is_in(sleeper, &waits->of[known]))
            known++;
        if (known == waits->count || sleeper->kind == SLEEP_LOCK)
            return false;
        has_any = true;
    }
    return has_any;
}

char *idle_format(const struct idle_wait *wait)
{
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    fprintf(out, "%u", wait->call);
    for (unsigned i = 0; i < wait->n_frames; i++)
        fprintf(out, ",%x:%x", wait->frames[i].slot, wait->frames[i].page_offset);
    fclose(out);
    return text;
}

void idle_parse(struct idle_waits *waits, const char *text)
{
    char *at = NULL;
    struct idle_wait wait = {.call = (uint16_t)strtoul(text, &at, 10)};

    while (at != text && *at == ',' && wait.n_frames < IDLE_FRAMES) {
        struct idle_frame *frame = &wait.frames[wait.n_frames++];
        frame->slot = (uint32_t)strtoul(at + 1, &at, 16);
        frame->page_offset = (uint32_t)strtoul(at + (*at == ':'), &at, 16);
    }
    if (at != text && !*at)
        idle_add(waits, &wait);
}
