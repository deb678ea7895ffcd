#include "cli/afl_variables.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/commands.h"

/* Names without "AFL_", between blanks. One that ends with '_' stands for all that begin so. */
static const char honoured[] =
    " AUTORESUME BENCH_UNTIL_CRASH CRASH_EXITCODE EXIT_ON_TIME HANG_TMOUT INPUT_LEN_MAX "
    "INPUT_LEN_MIN NO_AFFINITY NO_UI PRELOAD SYNC_TIME TMPDIR "
    "CUSTOM_MUTATOR_LIBRARY CUSTOM_MUTATOR_ONLY DISABLE_TRIM NO_TRIM ";
/* They ask for what we do anyway, lift a check that we lack, or are for other tools of AFL++. */
static const char harmless[] =
    " CRASHING_SEEDS_AS_NEW_CRASH IGNORE_SEED_PROBLEMS SKIP_CRASHES TRY_AFFINITY IMPORT_FIRST "
    "INST_LIBS SKIP_BIN_CHECK SKIP_CPUFREQ I_DONT_CARE_ABOUT_MISSING_CRASHES IGNORE_PROBLEMS "
    "IGNORE_PROBLEMS_COVERAGE IGNORE_UNKNOWN_ENVS NO_WARN_INSTABILITY NO_CPU_RED NO_CRASH_README "
    "MAP_SIZE MAPSIZE TESTCACHE_ FORKSRV_INIT_TMOUT NO_FASTRESUME PATH QUIET PIZZA_MODE CC CXX AS "
    "CC_COMPILER REAL_ LLVM_ GCC_ HARDEN DONT_OPTIMIZE NO_BUILTIN USE_ASAN USE_MSAN USE_TSAN "
    "USE_UBSAN USE_LSAN USE_CFISAN CMIN_ TMIN_ POST_PROCESS_KEEP_ORIGINAL ";

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1) {
        size_t size = strcspn(at, " ");
        if ((size == length || (size < length && at[size - 1] == '_')) &&
            memcmp(at, name, size) == 0)
            return true;
    }
    return false;
}

static const char *advice_for(const char *name, size_t length)
{
    static const struct {
        const char *names, *advice;
    } table[] = {
        {" ENTRYPOINT QEMU_PERSISTENT_ FRIDA_PERSISTENT_ QEMU_SNAPSHOT DEFER_FORKSRV PERSISTENT ",
         "; runs begin at the input by themselves, or at --start-at"},
        {" QEMU_INST_RANGES QEMU_EXCLUDE_RANGES FRIDA_INST_RANGES CODE_START CODE_END ",
         "; --module chooses what is traced"},
        {" USE_QASAN USE_FASAN ", "; the heap guard is on by default"},
        {" COMPCOV_LEVEL QEMU_COMPCOV CMPLOG_ ", "; comparisons are solved by default"},
        {" TARGET_ENV ", "; the target has our environment, so set its variables there"},
        {" NO_FORKSRV ", "; --exec spawn does that"},
        {" NO_COLOR NO_COLOUR ", "; NO_COLOR does that"},
    };

    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (is_listed(table[i].names, name, length))
            return table[i].advice;
    return "";
}

void afl_variables_warn(void)
{
    const char *module = getenv("AFL_PYTHON_MODULE");

    /* Its seeds may be in a format of its own, so to go on without it would waste the campaign. */
    if (module && module[0])
        cli_misuse(&fuzz_command, "AFL_PYTHON_MODULE cannot be honoured: only mutators in shared "
                                  "libraries run, from AFL_CUSTOM_MUTATOR_LIBRARY");
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "AFL_", 4) != 0)
            continue;
        const char *name = *variable + 4;
        size_t length = strcspn(name, "=");
        if (name[length] && name[length + 1] && !is_listed(honoured, name, length) &&
            !is_listed(harmless, name, length))
            cli_warn("AFL_%.*s is ignored%s", (int)length, name, advice_for(name, length));
    }
}
