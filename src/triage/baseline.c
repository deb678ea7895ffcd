#include "triage/baseline.h"

#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"

#define MAX_BASELINE_SIZE ((size_t)1 << 30)
/* The room for the contents of one bug's inputs. The first needs none of it, up to MAX_INPUT_SIZE.
 */
#define ROOM_FOR_INPUTS (256 << 10)
#define HASH_DIGITS 16

static const char digits[] = "0123456789abcdef";

static json_t *hashes_json(const hash_set *set)
{
    json_t *list = json_array();

    for (size_t i = 0; i < set->count; i++)
        json_array_append_new(list, json_string(hash_text(set->items[i]).text));
    return list;
}

/* NULL if the file is not what it was when it ran. */
static json_t *content_json(const struct bug_input *input)
{
    struct bytes content;
    struct error gone;
    json_t *json = NULL;

    if (file_read(input->path, input->size, &content, &gone))
        return NULL;
    char *text = mem_alloc(content.size + 1, 2);
    for (size_t i = 0; i < content.size; i++) {
        text[2 * i] = digits[content.data[i] >> 4];
        text[2 * i + 1] = digits[content.data[i] & 15];
    }
    if (hash_bytes(content.data, content.size) == input->hash)
        json = json_string(text);
    free(text);
    free(content.data);
    return json;
}

json_t *baseline_evidence(const struct bug *bug)
{
    json_t *inputs = json_object();
    uint64_t used = 0;

    for (size_t i = 0; i < bug->inputs.count; i++) {
        const struct bug_input *input = &bug->inputs.items[i];
        if (json_object_get(inputs, hash_text(input->hash).text))
            continue;
        used += i ? input->size : 0;
        json_t *content =
            used <= ROOM_FOR_INPUTS && input->size <= MAX_INPUT_SIZE ? content_json(input) : NULL;
        json_object_set_new(inputs, hash_text(input->hash).text, content ? content : json_null());
    }
    return json_pack("{so so so}", "fingerprints", hashes_json(&bug->fingerprints.all),
                     "likenesses", hashes_json(&bug->fingerprints.likenesses), "inputs", inputs);
}

static bool read_hash(const char *text, uint64_t *hash)
{
    if (!text || strlen(text) != HASH_DIGITS || text[strspn(text, digits)])
        return false;
    *hash = strtoull(text, NULL, 16);
    return true;
}

static bool read_hashes(const json_t *list, hash_set *set)
{
    uint64_t hash;

    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!read_hash(json_string_value(json_array_get(list, i)), &hash))
            return false;
        array_push(set, hash);
    }
    return json_is_array(list);
}

static bool read_content(const char *text, struct earlier_input *input)
{
    size_t size = strlen(text) / 2;

    if (text[2 * size] || text[strspn(text, digits)] || size > MAX_INPUT_SIZE)
        return false;
    input->content = (struct bytes){mem_alloc(size + 1, 1), size};
    for (size_t i = 0; i < size; i++)
        input->content.data[i] = (uint8_t)((strchr(digits, text[2 * i]) - digits) << 4 |
                                           (strchr(digits, text[2 * i + 1]) - digits));
    return hash_bytes(input->content.data, size) == input->hash;
}

static bool read_bug(json_t *object, struct earlier_bug *bug)
{
    json_t *all, *likenesses, *inputs, *content;
    const char *chief, *hash;
    int needs_guard;

    if (json_unpack(object, "{ss ss ss sb s{so so so}}", "fingerprint", &chief, "kind", &bug->kind,
                    "place", &bug->place, "needs_guard", &needs_guard, BASELINE_KEY, "fingerprints",
                    &all, "likenesses", &likenesses, "inputs", &inputs) ||
        !read_hash(chief, &bug->fingerprints.chief) || !read_hashes(all, &bug->fingerprints.all) ||
        !read_hashes(likenesses, &bug->fingerprints.likenesses))
        return false;
    bug->needs_guard = needs_guard;
    json_object_foreach(inputs, hash, content)
    {
        array_push(&bug->inputs, (struct earlier_input){0});
        struct earlier_input *input = &bug->inputs.items[bug->inputs.count - 1];
        if (!read_hash(hash, &input->hash) ||
            (json_is_string(content) && !read_content(json_string_value(content), input)))
            return false;
    }
    return json_is_object(inputs);
}

static int read_bugs(const char *path, struct baseline *out, struct error *err)
{
    static const char *const lists[] = {"bugs", "hangs"};

    for (size_t is_hang = 0; is_hang < COUNT_OF(lists); is_hang++) {
        const json_t *list = json_object_get(out->document, lists[is_hang]);
        for (size_t i = 0; i < json_array_size(list); i++) {
            array_push(&out->bugs, (struct earlier_bug){.is_hang = is_hang});
            if (read_bug(json_array_get(list, i), &out->bugs.items[out->bugs.count - 1]))
                continue;
            error_set(err, "entry %zu of \"%s\" in the baseline %s is damaged", i + 1,
                      lists[is_hang], path);
            return error_remedy(err, "an entry may be removed, but must otherwise stay as "
                                     "`ptortoise triage --json` wrote it");
        }
    }
    return 0;
}

static int parse(const char *path, struct bytes file, struct baseline *out, struct error *err)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *text = (const char *)file.data;
    size_t skipped = strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    json_error_t why;

    if (!text[strspn(text, " \t\r\n")] && strlen(text) == file.size) {
        error_set(err, "the baseline %s is empty", path);
        return error_remedy(err, "the shell empties a file that follows >, so write the new result "
                                 "to another one");
    }
    if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0) {
        error_set(err, "the baseline %s is in UTF-16", path);
        return error_remedy(err, "convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    out->document = json_loadb(text + skipped, file.size - skipped, 0, &why);
    if (!out->document)
        error_set(err, "the baseline %s is not JSON: line %d: %s", path, why.line, why.text);
    else if (!json_is_array(json_object_get(out->document, "bugs")))
        error_set(err, "the baseline %s has no list of bugs", path);
    else
        return 0;
    return error_remedy(err, "give a file that `ptortoise triage --json` wrote");
}

int baseline_read(const char *path, struct baseline *out, struct error *err)
{
    struct bytes file;
    int version = 0, depth = 0;

    *out = (struct baseline){0};
    if (file_read(path, MAX_BASELINE_SIZE, &file, err))
        return error_remedy(err, "give --baseline a file that `ptortoise triage --json` wrote");
    int result = parse(path, file, out, err);
    free(file.data);
    if (result)
        return -1;
    json_unpack(out->document, "{si si}", "fingerprint_version", &version, "depth", &depth);
    if (version != FINGERPRINT_VERSION || depth < 1 || depth > MAX_TRIAGE_DEPTH) {
        error_set(err, "the baseline %s is from another version of ptortoise", path);
        return error_remedy(err, "write it again: run `ptortoise triage --json` on the old build");
    }
    out->depth = (unsigned)depth;
    return read_bugs(path, out, err);
}

void baseline_free(struct baseline *baseline)
{
    for (size_t i = 0; i < baseline->bugs.count; i++) {
        struct earlier_bug *bug = &baseline->bugs.items[i];
        for (size_t k = 0; k < bug->inputs.count; k++)
            free(bug->inputs.items[k].content.data);
        array_free(&bug->inputs);
        fingerprints_free(&bug->fingerprints);
    }
    array_free(&baseline->bugs);
    json_decref(baseline->document);
}

/* Inputs that show bugs are secrets, so both folders are closed to others. NULL on failure. */
static char *make_private_folder(void)
{
    const char *scratch = getenv("TMPDIR");
    char *cache = file_cache_folder();
    char *folder = cache ? mem_printf("%s/inputs", cache) : NULL;
    struct error unwritable;
    bool is_made = cache && file_make_dirs(folder, &unwritable) == 0 && chmod(folder, 0700) == 0;

    free(cache);
    if (is_made)
        return folder;
    free(folder);
    folder = mem_printf("%s/ptortoise-input-XXXXXX", scratch && *scratch ? scratch : "/tmp");
    if (mkdtemp(folder))
        return folder;
    free(folder);
    return NULL;
}

int baseline_save_input(struct bytes input, char **path, struct error *err)
{
    char *folder = make_private_folder();

    if (!folder) {
        error_errno(err, "cannot make a folder for the baseline's inputs");
        return error_remedy(err, "set PTORTOISE_CACHE or TMPDIR to one that can be written");
    }
    *path = mem_printf("%s/%s", folder, hash_text(hash_bytes(input.data, input.size)).text);
    free(folder);
    if (file_write_atomic(*path, NULL, input.data, input.size, err) == 0)
        return 0;
    free(*path);
    return -1;
}
