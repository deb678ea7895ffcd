#include "target/environment.h"

#include <string.h>

/*
 * A sanitizer takes the last value that it is given. So the user's options stand between what we
 * merely prefer and what makes a report a crash. All sanitizers get theirs, since a launcher script
 * or a library may hide which one is there.
 */
static const char required[] =
    "abort_on_error=1:halt_on_error=1:print_stacktrace=1:log_path=stderr";
/* A fault then kills at once, at the faulting instruction, and needs no handler. */
static const char for_speed[] = ":symbolize=0:color=never:handle_segv=0:handle_sigbus=0:"
                                "handle_sigfpe=0:handle_sigill=0:handle_abort=0";

static bool is_for_sanitizer(const char *name)
{
    return strstr(name, "SAN_OPTIONS");
}

bool environment_detects_leaks(const struct target *target)
{
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++) {
        const char *name = target_variable_names[i], *value = target_variable(target, name);
        if (is_for_sanitizer(name) && value &&
            (strstr(value, "detect_leaks=1") || strstr(value, "detect_leaks=true") ||
             strstr(value, "detect_leaks=yes")))
            return true;
    }
    return false;
}

bool environment_forbids_ptrace(const struct target *target)
{
    return target_variable(target, "PTORTOISE_NO_WATCH") || environment_detects_leaks(target);
}

/*
 * AddressSanitizer reads LSAN_OPTIONS and UBSAN_OPTIONS after its own, so a preference of ours in
 * one variable would overrule the user's in another.
 */
static char *sanitizer_setting(const struct target *target, const char *name,
                               struct environment_options options)
{
    const char *own = target_variable(target, name);
    const char *asan = target_variable(target, "ASAN_OPTIONS");
    bool refuses_null = asan && (strstr(asan, "allocator_may_return_null=0") ||
                                 strstr(asan, "allocator_may_return_null=false"));
    bool leaks = environment_detects_leaks(target) && !options.is_under_ptrace;
    /* A shared AddressSanitizer wants to be loaded first. Ours pass its calls on to it. */
    bool is_behind_ours = options.preload && strcmp(name, "ASAN_OPTIONS") == 0;

    return mem_printf("%s=allocator_may_return_null=%d%s%s:detect_leaks=%d:%s%s%s", name,
                      !refuses_null, own ? ":" : "", own ? own : "", leaks, required,
                      options.for_people ? "" : for_speed,
                      is_behind_ours ? ":verify_asan_link_order=0" : "");
}

static void add_preloads(strings *settings, const struct target *target, const char *first)
{
    const char *others = target_variable(target, "AFL_PRELOAD");

    if (!others)
        others = target_variable(target, "LD_PRELOAD");
    if (first || others)
        array_push(settings, mem_printf("LD_PRELOAD=%s%s%s", first ? first : "",
                                        first && others ? ":" : "", others ? others : ""));
}

strings environment_for(const struct target *target, struct environment_options options)
{
    strings settings = {0};

    add_preloads(&settings, target, options.preload);
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++) {
        const char *name = target_variable_names[i], *value = target_variable(target, name);
        if (is_for_sanitizer(name) && !options.omit_run_times)
            array_push(&settings, sanitizer_setting(target, name, options));
        else if (value && strncmp(name, "AFL_", 4) != 0 && strcmp(name, "LD_PRELOAD") != 0)
            array_push(&settings, mem_printf("%s=%s", name, value));
    }
    /* Go's run-time turns a fault or a panic into an exit code. */
    if (!options.omit_run_times)
        array_push(&settings, mem_strdup("GOTRACEBACK=crash"));
    return settings;
}
