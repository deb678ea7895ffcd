#include "compare/canaries.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MARK "triggered: "
#define MAX_OUTPUT (1 << 20)

struct canaries {
    struct tracer *tracer;
    char **argv;
    int output, own_outputs[2];
};

/* A target that shows its output gets ours, whenever it is started. */
static void lend_output(const struct canaries *canaries, bool lends)
{
    for (int i = 0; i < 2; i++)
        dup2(lends ? canaries->output : canaries->own_outputs[i], STDOUT_FILENO + i);
}

int canaries_open(const char *path, const struct tracer_options *options, struct canaries **out,
                  struct error *err)
{
    struct canaries *canaries = *out = mem_alloc(1, sizeof(*canaries));
    struct tracer_options own = *options;
    size_t n_words = 0;

    while (options->target.argv[n_words])
        n_words++;
    canaries->argv = mem_copy(options->target.argv, (n_words + 1) * sizeof(char *));
    canaries->argv[0] = (char *)path;
    own.target.argv = canaries->argv;
    own.kind = TRACER_NONE;
    own.exec_mode = EXEC_FORK;
    own.show_output = true;
    for (int i = 0; i < 2; i++)
        canaries->own_outputs[i] = fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, 0);
    canaries->output = memfd_create("canaries", MFD_CLOEXEC);
    if (canaries->output < 0 || fcntl(canaries->output, F_SETFL, O_APPEND))
        return error_errno(err, "cannot make a file for the output of %s", path);
    lend_output(canaries, true);
    int result = tracer_open(&own, &canaries->tracer, err);
    lend_output(canaries, false);
    return result;
}

void canaries_close(struct canaries *canaries)
{
    if (!canaries)
        return;
    tracer_close(canaries->tracer);
    file_close(canaries->output);
    file_close(canaries->own_outputs[0]);
    file_close(canaries->own_outputs[1]);
    free(canaries->argv);
    free(canaries);
}

int canaries_run(struct canaries *canaries, struct bytes input, unsigned timeout_ms, strings *names,
                 struct error *err)
{
    struct execution run;

    if (ftruncate(canaries->output, 0))
        return error_errno(err, "cannot empty the output of the canaries");
    lend_output(canaries, true);
    int result = tracer_run(canaries->tracer, input, timeout_ms, &run, err);
    lend_output(canaries, false);

    char *text = mem_resize(NULL, MAX_OUTPUT + 1, 1);
    ssize_t size = pread(canaries->output, text, MAX_OUTPUT, 0);
    char *end = text + MAX(size, 0);
    *end = '\0';
    for (char *at = text; (at = memmem(at, (size_t)(end - at), MARK, strlen(MARK)));) {
        bool starts_line = at == text || at[-1] == '\n';
        at += strlen(MARK);
        if (starts_line)
            array_push(names, mem_printf("%.*s", (int)strcspn(at, "\r\n"), at));
    }
    free(text);
    return result;
}
