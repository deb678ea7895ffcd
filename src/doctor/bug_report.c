#include "doctor/bug_report.h"

#include <dirent.h>
#include <gnu/libc-version.h>
#include <intel-pt.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/version.h"
#include "doctor/settings.h"
#include "trace/pt/pmu.h"

/* These keep the report small enough to attach. */
#define MOST_BYTES_OF_A_FILE (256 << 10)
#define MOST_EVIDENCE 3
#define BYTES_PER_LINE 57

static void put_base64_line(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
    fputc('\n', out);
}

static void put_base64(FILE *out, const char *folder, const char *name)
{
    char *path = mem_printf("%s/%s", folder, name);
    FILE *in = fopen(path, "re");
    uint8_t bytes[BYTES_PER_LINE];

    fprintf(out, "begin-base64 644 %s\n", name);
    for (size_t done = 0, size = 0;
         in && done < MOST_BYTES_OF_A_FILE && (size = fread(bytes, 1, sizeof(bytes), in)) > 0;
         done += size)
        put_base64_line(out, bytes, size);
    fputs("====\n", out);
    if (in)
        fclose(in);
    free(path);
}

static void put_value(FILE *out, const char *folder, const char *name)
{
    char *value = settings_read("%s/%s", folder, name);

    if (value)
        fprintf(out, "%s/%s: %s\n", file_name(folder), name, value);
    free(value);
}

static void put_folder(FILE *out, const char *folder,
                       void (*put_file)(FILE *, const char *, const char *))
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);

    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            put_file(out, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

char *bug_report_evidence(const char *stepped, const char *traced, const char *folder)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = mem_stream(&text, &size);

    fprintf(out, "single-stepped:\n%s\ntraced:\n%s\n", stepped, traced);
    put_folder(out, folder, put_base64);
    fclose(out);
    return text;
}

static void put_system(FILE *out)
{
    struct pt_version libipt = pt_library_version();
    struct utsname system = {0};

    uname(&system);
    fprintf(out, "ptortoise %s, libipt %u.%u.%u, glibc %s\n", PTORTOISE_VERSION, libipt.major,
            libipt.minor, libipt.patch, gnu_get_libc_version());
    fprintf(out, "Linux %s %s\n", system.release, system.version);
    fprintf(out, "%ld CPUs, run by %s\n", sysconf(_SC_NPROCESSORS_ONLN),
            geteuid() == 0 ? "root" : "a plain user");
    put_value(out, "/sys/devices/system/cpu/cpu0/microcode", "version");
    put_value(out, "/proc/sys/kernel", "perf_event_paranoid");
    put_value(out, "/proc/sys/kernel", "perf_event_mlock_kb");
    put_value(out, PMU_FOLDER, "nr_addr_filters");
    put_folder(out, PMU_FOLDER "/caps", put_value);
    put_folder(out, PMU_FOLDER "/format", put_value);
}

int bug_report_write(const char *path, const struct diagnosis *diagnosis, struct error *err)
{
    FILE *out = fopen(path, "we");

    if (out) {
        put_system(out);
        fputc('\n', out);
        for (size_t i = 0; i < diagnosis->remarks.count; i++) {
            char *row = remark_text(&diagnosis->remarks.items[i]);
            fputs(row, out);
            free(row);
        }
        for (size_t i = 0, written = 0; i < diagnosis->remarks.count; i++) {
            const struct remark *remark = &diagnosis->remarks.items[i];
            if (remark->evidence && written++ < MOST_EVIDENCE)
                fprintf(out, "\n== %s\n%s", remark->topic, remark->evidence);
        }
        bool failed = ferror(out);
        if (fclose(out) == 0 && !failed)
            return 0;
    }
    error_errno(err, "cannot write the report to %s", path);
    return error_remedy(err, "name a file that can be written with -o");
}
