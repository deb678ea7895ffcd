#include "triage/severity.h"

#include <endian.h>
#include <string.h>

#include "triage/crash.h"

/* Fewer bytes, or ones such as 00 and ff, are in many an input by chance. */
#define TELLING_BYTES 3

const char *severity_name(enum bug_severity severity)
{
    static const char *const names[] = {"low", "medium", "high", "critical"};

    return names[severity];
}

/* The lowest byte is left out, since the offset of a field may have been added to it. */
static bool is_address_from_input(const struct crash *crash, struct bytes input)
{
    uint64_t upper = crash->address >> CHAR_BIT;
    size_t size = 0, n_telling = 0;

    for (uint64_t rest = upper; rest; rest >>= CHAR_BIT, size++)
        n_telling += (uint8_t)rest != 0 && (uint8_t)rest != UINT8_MAX;
    if (!crash->has_address || crash->has_block || n_telling < TELLING_BYTES || !input.size)
        return false;
    uint64_t reversed = htobe64(upper) >> (sizeof(upper) - size) * CHAR_BIT;
    return memmem(input.data, input.size, &upper, size) ||
           memmem(input.data, input.size, &reversed, size);
}

static struct rating rate_access(const struct crash *crash, bool is_controlled)
{
    if (crash->access == ACCESS_WRITE)
        return is_controlled ? (struct rating){BUG_CRITICAL, "a write to an address from the input"}
                             : (struct rating){BUG_HIGH, "a write out of bounds"};
    if (is_controlled)
        return (struct rating){BUG_HIGH, "a read at an address from the input"};
    if (crash->access == ACCESS_READ)
        return (struct rating){BUG_MEDIUM, "a read out of bounds"};
    return crash->kind == CRASH_INVALID_ACCESS
               ? (struct rating){BUG_MEDIUM, "a bad access of an unknown kind"}
               : (struct rating){BUG_HIGH, "an overflow of a buffer"};
}

struct rating severity_rate(const struct crash *crash, struct bytes input)
{
    bool is_controlled = is_address_from_input(crash, input);

    switch (crash->kind) {
    case CRASH_WILD_JUMP:
        if (is_controlled)
            return (struct rating){BUG_CRITICAL, "a jump to an address from the input"};
        return crash->has_address && crash->address == 0
                   ? (struct rating){BUG_MEDIUM, "a jump to a null pointer"}
                   : (struct rating){BUG_HIGH, "a wild jump"};
    case CRASH_STACK_SMASHING:
        return (struct rating){BUG_HIGH, "a write over a frame of the stack"};
    case CRASH_USE_AFTER_FREE:
        return crash->access == ACCESS_WRITE
                   ? (struct rating){BUG_CRITICAL, "a write to a freed block"}
                   : (struct rating){BUG_HIGH, "a read of a freed block"};
    case CRASH_DOUBLE_FREE:
    case CRASH_INVALID_FREE:
    case CRASH_HEAP_CORRUPTION:
        return (struct rating){BUG_HIGH, "damage to the allocator"};
    case CRASH_BUFFER_OVERFLOW:
    case CRASH_HEAP_OVERFLOW:
    case CRASH_HEAP_UNDERFLOW:
    case CRASH_INVALID_ACCESS:
        return rate_access(crash, is_controlled);
    case CRASH_UNINITIALISED_VALUE:
        return (struct rating){BUG_MEDIUM, "old contents of memory are used"};
    case CRASH_DATA_RACE:
    case CRASH_UNDEFINED_BEHAVIOUR:
    case CRASH_SANITIZER_REPORT:
        return (struct rating){BUG_MEDIUM, "the program's behaviour is undefined"};
    case CRASH_NULL_DEREFERENCE:
    case CRASH_STACK_EXHAUSTION:
    case CRASH_ARITHMETIC:
    case CRASH_ILLEGAL_INSTRUCTION:
    case CRASH_ASSERTION:
    case CRASH_UNCAUGHT_EXCEPTION:
    case CRASH_ABORT:
    case CRASH_SIGNAL:
    case CRASH_EXIT_CODE:
        break;
    case CRASH_MEMORY_LEAK:
    case CRASH_MEMORY_BLOW_UP:
    case CRASH_HANG:
        return (struct rating){BUG_LOW, "it uses up memory or time"};
    }
    return (struct rating){BUG_LOW, "it only ends the program"};
}
