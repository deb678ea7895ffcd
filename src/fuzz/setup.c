#include "fuzz/setup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "fuzz/intake.h"
#include "store/instances.h"

int setup_check(const struct campaign_options *options, struct error *err)
{
    const char *out = options->out_path, *name = options->name;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", out, name);
    bool has_campaign = instance_is_ours(path);
    if (instance_is_ours(out) && file_exists(out, "queue")) {
        error_set(err, "%s is the folder of one instance, not a whole output folder", out);
        return error_remedy(err, "give -o the folder above it");
    }
    if (options->seeds_path)
        return options->may_resume && has_campaign
                   ? 0
                   : seeds_check(options->seeds_path, out, options->cuts_seeds, err);
    if (has_campaign)
        return 0;
    error_set(err, "there is no ptortoise campaign to resume in %s/%s", out, name);
    if (file_exists(path, "queue"))
        return error_remedy(err, "to carry on from that queue, give it to -i, with a new -o");
    return error_remedy(err,
                        "give -o, and -M or -S, as the first time; or start one with -i SEEDS");
}

static int count_inputs(const struct folder *folder, size_t counts[SAVED_KIND_COUNT],
                        struct error *err)
{
    for (int kind = 0; kind < SAVED_KIND_COUNT; kind++) {
        struct saved_files saved;
        if (folder_list(folder, kind, &saved, err))
            return -1;
        counts[kind] = saved.files.count + saved.n_strangers;
        saved_files_free(&saved);
    }
    return 0;
}

static int claim(struct output *output, const struct campaign_options *options, const char *path,
                 bool *resumes, struct error *err)
{
    size_t counts[SAVED_KIND_COUNT];

    if (folder_open(path, &output->folder, err) || count_inputs(output->folder, counts, err))
        return -1;
    bool is_ours = folder_has(output->folder, MANIFEST_FILE);
    bool in_use = counts[SAVED_QUEUE] || counts[SAVED_CRASHES] || counts[SAVED_HANGS];
    /* A start whose seeds all crashed goes on with the new ones, and keeps those crashes. */
    bool never_fuzzed = counts[SAVED_QUEUE] == 0 && !folder_has(output->folder, STATS_FILE);
    *resumes = !options->seeds_path || ((options->may_resume || never_fuzzed) && is_ours && in_use);
    if (*resumes)
        return 0;
    if (in_use) {
        error_set(err, "%s already holds a campaign, which a new one will not overwrite", path);
        return error_remedy(err, "%s another -o, or remove the folder",
                            is_ours ? "resume it with -i -, choose" : "choose");
    }
    /* A start that failed before its first entry left nothing worth keeping. */
    folder_remove(output->folder, JOURNAL_FILE);
    folder_remove(output->folder, STATS_FILE);
    folder_remove(output->folder, PLOT_FILE);
    return 0;
}

int setup_claim(struct output *output, const struct campaign_options *options, bool *resumes,
                struct error *err)
{
    char *path = mem_printf("%s/%s", options->out_path, options->name);
    int result = claim(output, options, path, resumes, err);

    free(path);
    return result;
}

void setup_describe(struct manifest *manifest, const struct campaign_options *options,
                    const char *program_path)
{
    manifest_set_target(manifest, &options->tracer, program_path);
    manifest->seeds_path = options->seeds_path ? realpath(options->seeds_path, NULL) : NULL;
    manifest->risky_path = options->risky_path ? realpath(options->risky_path, NULL) : NULL;
    manifest->metric = mem_strdup(accounting_name(options->accounting));
    manifest->focus = options->focus ? mem_strdup(options->focus) : NULL;
    manifest->thresholds = options->thresholds;
}

/* Each word as it is, or quoted for a shell, and followed by `joint` or at last by `end`. */
static char *join(char *const *words, bool quotes, const char *joint, const char *end)
{
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    for (size_t i = 0; words && words[i]; i++) {
        char *word = quotes ? text_shell_word(words[i]) : mem_strdup(words[i]);
        fprintf(out, "%s%s", word, words[i + 1] ? joint : end);
        free(word);
    }
    fclose(out);
    return text;
}

static char *describe_setup(const char *command_line)
{
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    fputs("# environment variables:\n", out);
    for (char **variable = environ; *variable; variable++) {
        char *line = text_printable(*variable);
        if (strncmp(line, "AFL_", 4) == 0)
            fprintf(out, "%s\n", line);
        free(line);
    }
    fprintf(out, "# command line:\n%s\n", command_line);
    fclose(out);
    return text;
}

int setup_write(struct output *output, const struct campaign_options *options, struct error *err)
{
    struct folder *folder = output->folder;

    output->command_line = join(options->command, true, " ", "");
    char *setup = describe_setup(output->command_line),
         *cmdline = join(output->manifest.target.argv, false, "\n", "\n");
    folder_remove(folder, MAIN_NODE_FILE);
    bool failed = folder_prepare(folder, err) || output_write_manifest(output, err) ||
                  folder_write(folder, "cmdline", cmdline, strlen(cmdline), err) ||
                  folder_write(folder, SETUP_FILE, setup, strlen(setup), err) ||
                  (options->is_main && folder_write(folder, MAIN_NODE_FILE, "", 0, err));
    free(cmdline);
    free(setup);
    return failed ? -1 : 0;
}
