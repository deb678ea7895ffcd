#include "target/call/call.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "target/call/script.h"
#include "target/environment.h"

extern const uint8_t call_driver_image[];
extern const uint64_t call_driver_size;

_Static_assert(sizeof(CALL_MUSL_LOADER) <= sizeof(CALL_GLIBC_LOADER), "it takes the other's place");

/* Debuggers find a program's libraries by this tag. The linker leaves only room for it in a
 * library. */
static void add_debug_tag(uint8_t *image)
{
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(image + ((const Elf64_Ehdr *)image)->e_phoff);

    while (segment->p_type != PT_DYNAMIC)
        segment++;
    Elf64_Dyn *entry = (Elf64_Dyn *)(image + segment->p_offset);
    while (entry->d_tag != DT_NULL)
        entry++;
    entry->d_tag = DT_DEBUG;
}

int call_open(struct call *call, const struct target *target, const char *file, const char *path,
              struct error *err)
{
    if (shared_file_create(&call->driver, CALL_DRIVER_NAME, call_driver_size, err) ||
        shared_file_create(&call->shared, "ptortoise-input", sizeof(*call->file), err))
        return -1;
    call->file = (struct call_file *)call->shared.bytes;
    struct call_plan *plan = &call->file->plan;
    if (script_parse(target->call, plan, err) || callee_read(file, path, plan, &call->callee, err))
        return -1;
    plan->frees_input = target->detections & DETECT_LEAKS || environment_detects_leaks(target);
    memcpy(call->driver.bytes, call_driver_image, call_driver_size);
    add_debug_tag(call->driver.bytes);
    if (call->callee.needs_musl)
        strncpy(memmem(call->driver.bytes, call_driver_size, CALL_GLIBC_LOADER,
                       sizeof(CALL_GLIBC_LOADER)),
                CALL_MUSL_LOADER, sizeof(CALL_GLIBC_LOADER));
    return 0;
}

void call_close(struct call *call)
{
    shared_file_close(&call->driver);
    shared_file_close(&call->shared);
    call->file = NULL;
}

bool call_needs_path(const struct call *call)
{
    return call->file && call->file->plan.forms >> CELL_PATH & 1;
}

void call_set_paths(struct call *call, const char *path, const char *input_path)
{
    struct call_plan *plan = &call->file->plan;

    snprintf(plan->library, sizeof(plan->library), "%s", call->callee.is_library ? path : "");
    snprintf(plan->input_path, sizeof(plan->input_path), "%s", input_path ? input_path : "");
}

int call_feed(struct call *call, struct bytes input, struct error *err)
{
    if (input.size > CALL_MAX_INPUT) {
        error_set(err, "a called function takes an input of at most 1 MiB");
        return error_remedy(err, "use a smaller one");
    }
    call->file->size = input.size;
    if (input.size)
        memcpy(call->file->input, input.data, input.size);
    return 0;
}

const char *call_prepare_exec(const struct call *call, const char *program, const char *seen_as)
{
    const char *driver = mem_printf("/proc/%d/fd/%d", (int)getppid(), call->driver.fd);
    const char *first = getenv("LD_PRELOAD");
    bool is_loaded = call->callee.is_library || call->callee.is_static;
    const char *last = is_loaded ? call->callee.sanitizer : driver;

    putenv(mem_printf(CALL_VARIABLE "=/proc/%d/fd/%d", (int)getppid(), call->shared.fd));
    if (last[0])
        putenv(mem_printf("LD_PRELOAD=%s%s%s", first ? first : "", first ? ":" : "", last));
    if (call->callee.is_static) {
        setenv(CALL_STATIC_VARIABLE, seen_as, 1);
        unsetenv("LD_PRELOAD"); /* it is not meant for the driver: the program has its own guard */
    }
    return is_loaded ? driver : program;
}

int call_check(const struct call *call, const char *path, struct error *err)
{
    if (!call->file || call->file->report.failure == CALL_WORKS)
        return 0;
    struct call_report report = call->file->report;
    report.detail[sizeof(report.detail) - 1] = '\0';
    if (report.failure == CALL_NO_FUNCTION)
        return callee_explain_missing(path, report.detail, err);
    error_set(err, "cannot load %s: %s", path, report.detail);
    return error_remedy(err, "LD_LIBRARY_PATH can supply a missing library, AFL_PRELOAD one that "
                             "defines a missing symbol,\nand --sysroot those of another system");
}
