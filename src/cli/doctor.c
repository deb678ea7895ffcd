#include <stdio.h>

#include "cli/commands.h"
#include "doctor/bug_report.h"
#include "doctor/selftest.h"
#include "doctor/settings.h"

#define DEFAULT_REPORT "ptortoise-selftest.txt"

static const char help[] =
    "usage: ptortoise doctor [--selftest [-o FILE]]\n"
    "\n"
    "Says whether Intel PT can be used here and, if not, why and what to do; and what else would\n"
    "slow fuzzing down. It changes no setting. Exits with 1 if no tracer works or a test fails.\n"
    "\n"
    "  --selftest  also trace built-in programs with each tracer that works, compare the edges\n"
    "              with single-stepping, measure speed and overflows, and write a report\n"
    "  -o FILE     that file (default: " DEFAULT_REPORT ")\n"
    "\n"
    "example:\n"
    "  ptortoise doctor --selftest\n";

struct visit {
    struct diagnosis diagnosis;
    size_t printed;
    bool pt_works, soft_works;
};

/* Returns where to write the self-test's report, or NULL for no self-test. */
static const char *parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"selftest", no_argument, NULL, 's'}, {0}};
    const char *path = NULL;
    bool selftest = false;

    for (int option; (option = cli_next_option(&doctor_command, argc, argv, "o:", known)) != -1;) {
        if (option == 'o')
            path = optarg;
        else
            selftest = true;
    }
    if (optind < argc)
        cli_misuse(&doctor_command, "'%s' is not an option", argv[optind]);
    if (path && !selftest)
        cli_misuse(&doctor_command, "-o names the report of --selftest");
    return selftest && !path ? DEFAULT_REPORT : path;
}

/* Says whether any of the new remarks is a failure. */
static bool print_new_remarks(struct visit *visit)
{
    bool failed = false;

    for (; visit->printed < visit->diagnosis.remarks.count; visit->printed++) {
        const struct remark *remark = &visit->diagnosis.remarks.items[visit->printed];
        char *text = remark_text(remark);
        fputs(text, stdout);
        free(text);
        failed |= remark->grade == GRADE_FAILED;
    }
    fflush(stdout);
    return failed;
}

static int run_selftest(struct visit *visit, const char *path)
{
    struct error err;

    if (visit->pt_works && selftest_run(&visit->diagnosis, TRACER_PT, &err))
        return cli_fail(&err);
    bool failed = print_new_remarks(visit);
    if (visit->soft_works && selftest_run(&visit->diagnosis, TRACER_SOFT, &err))
        return cli_fail(&err);
    failed |= print_new_remarks(visit);
    if (bug_report_write(path, &visit->diagnosis, &err))
        return cli_fail(&err);

    if (failed)
        printf("\nThe self-test FAILED. Please report this, with %s.\n", path);
    else if (visit->pt_works || visit->soft_works)
        printf("\nThe self-test passed%s. Its report is in %s.\n",
               visit->pt_works ? "" : ", without Intel PT", path);
    else
        printf("\nNo tracer works here, so nothing was tested. The report is in %s.\n", path);
    return failed;
}

static int run_doctor(int argc, char **argv)
{
    const char *report_path = parse_options(argc, argv);
    struct visit visit = {0};
    int code = 0;

    visit.pt_works =
        settings_check_pt(&visit.diagnosis) && selftest_try(&visit.diagnosis, TRACER_PT);
    visit.soft_works = selftest_try(&visit.diagnosis, TRACER_SOFT);
    settings_check_others(&visit.diagnosis, "");
    print_new_remarks(&visit);

    if (report_path)
        code = run_selftest(&visit, report_path);
    else if (visit.pt_works)
        puts("\nptortoise will use Intel PT. `ptortoise doctor --selftest` checks its edges.");
    else if (visit.soft_works)
        puts("\nptortoise will use the soft tracer, which needs no Intel PT.");
    else
        puts("\nNo tracer works here.");
    diagnosis_free(&visit.diagnosis);
    return code || !(visit.pt_works || visit.soft_works);
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "check this machine, and say what keeps Intel PT from working",
    .help = help,
    .run = run_doctor,
};
