#include "guard/lib/span.h"

#include <signal.h>

#include "guard/lib/process.h"

/* 1 does no harm as an index or a length, and shows the commonest stray write, of a zero. */
static uint8_t room_filler(const struct guard_span *span)
{
    return span->allowances & GUARD_MAY_SEEK_ZERO ? 0 : 1;
}

void span_place(struct guard_span *span, const struct wish *wish, uint64_t pages, uint64_t size,
                uint16_t most_filler)
{
    *span = wish->span;
    span->start = wish->at_start ? round_up(pages + span->room_before, wish->alignment)
                                 : (pages + size - wish->gap - span->room_after - span->size) &
                                       -wish->alignment;
    uint64_t end = span->start + span->size;
    span->before = (uint16_t)LESSER(span->start - pages, (uint64_t)span->room_before + most_filler);
    span->after = (uint16_t)LESSER(pages + size - end, (uint64_t)span->room_after + most_filler);
    bytes_fill(span->start - span->before, FILLER, span->before);
    if (span->after)
        bytes_fill(end, FILLER, span->after);
    if (span->room_before | span->room_after) {
        span->room_before = LESSER(span->room_before, span->before);
        bytes_fill(span->start - span->room_before, room_filler(span), span->room_before);
        bytes_fill(end, room_filler(span), span->room_after);
    }
}

static void check(const struct guard_span *span, uint64_t address, uint8_t value, uint64_t size)
{
    uint64_t other = size ? bytes_find_other(address, value, size) : 0;

    if (other && other >= span->start)
        span_complain(span, GUARD_WROTE_AFTER, other);
    for (uint64_t last = address + size - 1; other; last--)
        if (*(const uint8_t *)last != value || last == other)
            span_complain(span, GUARD_WROTE_BEFORE, last);
}

void span_check(const struct guard_span *span)
{
    uint64_t end = span->start + span->size;

    if (span->room_after && !(span->allowances & GUARD_MAY_WRITE_AFTER))
        check(span, end, room_filler(span), span->room_after);
    check(span, end + span->room_after, FILLER, span->after - span->room_after);
    if (span->room_before && !(span->allowances & GUARD_MAY_WRITE_BEFORE))
        check(span, span->start - span->room_before, room_filler(span), span->room_before);
    check(span, span->start - span->before, FILLER, span->before - span->room_before);
}

static char *append(char *to, const char *text)
{
    while (*text)
        *to++ = *text++;
    return to;
}

void span_complain(const struct guard_span *span, enum guard_complaint complaint, uint64_t address)
{
    static const char texts[][40] = {
        [GUARD_WROTE_AFTER] = "a write past the end of a block",
        [GUARD_WROTE_BEFORE] = "a write before the start of a block",
        [GUARD_FREED_TWICE] = "a double free",
        [GUARD_FREED_NO_BLOCK] = "a free of what is not a block",
        [GUARD_WROTE_FREED] = "a write to a freed block",
        [GUARD_LEAKED] = "a block that nothing points to",
        [GUARD_MADE_LAST] = "the block that was looked for",
    };
    const uint64_t default_action[4] = {0}, abort_only = UINT64_C(1) << (SIGABRT - 1);
    char line[128],
        *end = append(append(append(line, "ptortoise heap guard: "), texts[complaint]), ", at 0x");

    for (int shift = (63 - __builtin_clzll(address | 1)) & ~3; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[address >> shift & 15];
    *end++ = '\n';
    sys(__NR_write, 2, line, end - line);
    control->complaint = complaint * GUARD_TAG_COUNT + (span ? span->tag : 0);
    if (form == FORM_STRICT) {
        STATE->complaint = complaint;
        STATE->address = address;
    }
    for (;;) {
        sys(__NR_rt_sigaction, SIGABRT, default_action, 0, sizeof(abort_only));
        sys(__NR_rt_sigprocmask, SIG_UNBLOCK, &abort_only, 0, sizeof(abort_only));
        sys(__NR_tgkill, sys(__NR_getpid), sys(__NR_gettid), SIGABRT);
    }
}
