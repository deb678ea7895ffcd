#include "fuzz/setup.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "fuzz/intake.h"

static bool exists(const char *folder, const char *subfolder, const char *name)
{
    char *path = mem_printf("%s/%s/%s", folder, subfolder, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

int setup_check(const struct campaign_options *options, struct error *err)
{
    const char *out = options->out_path, *name = options->name;
    bool has_campaign = exists(out, name, MANIFEST_FILE);

    if (exists(out, ".", MANIFEST_FILE) && exists(out, ".", "queue")) {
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
    if (exists(out, name, "queue"))
        return error_remedy(err, "to carry on from that queue, give it to -i, with a new -o");
    return error_remedy(err,
                        "give -o, and -M or -S, as the first time; or start one with -i SEEDS");
}

static int count_inputs(const struct folder *folder, size_t counts[SHELF_COUNT], struct error *err)
{
    for (int shelf = 0; shelf < SHELF_COUNT; shelf++) {
        struct saved_files saved;
        if (folder_list(folder, shelf, &saved, err))
            return -1;
        counts[shelf] = saved.files.count + saved.n_strangers;
        saved_files_free(&saved);
    }
    return 0;
}

static int claim(struct campaign *campaign, const char *path, bool *resumes, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    size_t counts[SHELF_COUNT];

    if (folder_open(path, &campaign->folder, err) || count_inputs(campaign->folder, counts, err))
        return -1;
    bool is_ours = folder_has(campaign->folder, MANIFEST_FILE);
    bool in_use = counts[SHELF_QUEUE] || counts[SHELF_CRASHES] || counts[SHELF_HANGS];
    /* A start whose seeds all crashed goes on with the new ones, and keeps those crashes. */
    bool never_fuzzed = counts[SHELF_QUEUE] == 0 && !folder_has(campaign->folder, STATS_FILE);
    *resumes = !options->seeds_path || ((options->may_resume || never_fuzzed) && is_ours && in_use);
    if (*resumes)
        return 0;
    if (in_use) {
        error_set(err, "%s already holds a campaign, which a new one will not overwrite", path);
        return error_remedy(err, "%s another -o, or remove the folder",
                            is_ours ? "resume it with -i -, choose" : "choose");
    }
    /* A start that failed before its first entry left nothing worth keeping. */
    folder_remove(campaign->folder, JOURNAL_FILE);
    folder_remove(campaign->folder, STATS_FILE);
    folder_remove(campaign->folder, PLOT_FILE);
    return 0;
}

int setup_claim(struct campaign *campaign, bool *resumes, struct error *err)
{
    char *path = mem_printf("%s/%s", campaign->options->out_path, campaign->options->name);
    int result = claim(campaign, path, resumes, err);

    free(path);
    return result;
}

void setup_describe(struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;
    struct manifest *manifest = &campaign->manifest;

    manifest_set_target(manifest, &options->tracer,
                        runner_choice(campaign->executor.runner)->program_path);
    campaign->executor.native.options.target.argv = manifest->target.argv;
    manifest->seeds_path = options->seeds_path ? realpath(options->seeds_path, NULL) : NULL;
    manifest->risky_path = options->risky_path ? realpath(options->risky_path, NULL) : NULL;
    manifest->metric = mem_strdup(accounting_name(options->accounting));
    manifest->thresholds = options->thresholds;
}

static void put_command(FILE *out, const struct campaign *campaign)
{
    char *const *command = campaign->options->command;

    for (size_t i = 0; command && command[i]; i++) {
        char *word = text_shell_word(command[i]);
        fprintf(out, "%s%s", i ? " " : "", word);
        free(word);
    }
}

static void put_setup(FILE *out, const struct campaign *campaign)
{
    fputs("# environment variables:\n", out);
    for (char **variable = environ; *variable; variable++) {
        char *line = text_printable(*variable);
        if (strncmp(line, "AFL_", 4) == 0)
            fprintf(out, "%s\n", line);
        free(line);
    }
    fputs("# command line:\n", out);
    put_command(out, campaign);
    fputc('\n', out);
}

static void put_cmdline(FILE *out, const struct campaign *campaign)
{
    for (size_t i = 0; campaign->manifest.target.argv[i]; i++)
        fprintf(out, "%s\n", campaign->manifest.target.argv[i]);
}

static char *compose(void (*put)(FILE *, const struct campaign *), const struct campaign *campaign)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        abort();
    put(out, campaign);
    fclose(out);
    return text;
}

int setup_write(struct campaign *campaign, struct error *err)
{
    struct folder *folder = campaign->folder;
    char *setup = compose(put_setup, campaign), *cmdline = compose(put_cmdline, campaign);

    campaign->progress.command_line = compose(put_command, campaign);
    folder_remove(folder, MAIN_NODE_FILE);
    bool failed = folder_prepare(folder, err) || progress_write_manifest(campaign, err) ||
                  folder_write(folder, "cmdline", cmdline, strlen(cmdline), err) ||
                  folder_write(folder, SETUP_FILE, setup, strlen(setup), err) ||
                  (campaign->options->is_main && folder_write(folder, MAIN_NODE_FILE, "", 0, err));
    free(cmdline);
    free(setup);
    return failed ? -1 : 0;
}
