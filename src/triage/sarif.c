/* Sections are those of OASIS's "Static Analysis Results Interchange Format Version 2.1.0". */
#include "triage/sarif.h"

#include <ctype.h>
#include <string.h>

#include "base/demangle.h"
#include "base/version.h"
#include "triage/json.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

static json_t *name_json(const char *name)
{
    char *safe = text_printable(name);
    json_t *json = text_json(safe);

    free(safe);
    return json;
}

/* Even a plain message has placeholders, "{0}" (3.11.5), and links, "[text](target)" (3.11.6). */
static json_t *message_json(const char *text)
{
    char *plain = NULL;
    size_t size;
    FILE *out = mem_stream(&plain, &size);

    for (; *text; text++) {
        fputc(*text, out);
        if (*text == '{' || *text == '}')
            fputc(*text, out);
        else if (*text == ']' && text[1] == '(')
            fputc(' ', out);
    }
    fclose(out);
    json_t *message = json_pack("{so}", "text", name_json(plain));
    free(plain);
    return message;
}

static json_t *artifact_json(const char *path, size_t length)
{
    char *uri = NULL;
    size_t size;
    FILE *out = mem_stream(&uri, &size);

    fputs(path[0] == '/' ? "file://" : "", out);
    for (size_t i = 0; i < length; i++)
        fprintf(out, isalnum((unsigned char)path[i]) || strchr("/-._~", path[i]) ? "%c" : "%%%02X",
                (unsigned char)path[i]);
    fclose(out);
    json_t *artifact = json_pack("{ss}", "uri", uri);
    free(uri);
    return artifact;
}

/* The line of the source if that is known, and else the module; the address is the module's. */
static json_t *physical_json(const struct bug_frame *frame)
{
    const char *colon = frame->source ? strrchr(frame->source, ':') : NULL;
    long line = colon ? strtol(colon + 1, NULL, 10) : 0;

    if (!frame->module)
        return NULL;
    /* A module goes by its name, which stays the same wherever a build is unpacked. */
    const char *path = line > 0 ? frame->source : file_name(frame->module);
    return json_pack("{so so* s{sI ss so}}", "artifactLocation",
                     artifact_json(path, line > 0 ? (size_t)(colon - path) : strlen(path)),
                     "region", line > 0 ? json_pack("{sI}", "startLine", (json_int_t)line) : NULL,
                     "address", "absoluteAddress", (json_int_t)(frame->vaddr & INT64_MAX), "kind",
                     "instruction", "name", name_json(file_name(frame->module)));
}

static json_t *location_json(const struct bug_frame *frame)
{
    json_t *logical = NULL;

    if (frame->function) {
        char *name = demangle(frame->function);
        logical = json_pack("[{so ss}]", "fullyQualifiedName", name_json(name), "kind", "function");
        free(name);
    }
    return json_pack("{so* so* so}", "physicalLocation", physical_json(frame), "logicalLocations",
                     logical, "message", message_json(frame->text));
}

static void add_stack(json_t *stacks, const char *title, const struct bug_stack *stack)
{
    if (stack->frames.count == 0)
        return;
    json_t *frames = json_array();
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct bug_frame *frame = &stack->frames.items[i];
        json_array_append_new(
            frames, json_pack("{so so*}", "location", location_json(frame), "module",
                              frame->module ? name_json(file_name(frame->module)) : NULL));
    }
    json_array_append_new(stacks,
                          json_pack("{so so}", "message", message_json(title), "frames", frames));
}

static json_t *other_places_json(const struct bug *bug)
{
    json_t *list = json_array();

    for (size_t i = 0; i < bug->places.count && bug->places.count > 1; i++) {
        if (strcmp(bug->places.items[i].frame.text, bug->place.text) == 0)
            continue;
        json_t *location = location_json(&bug->places.items[i].frame);
        json_object_set_new(location, "id", json_integer((json_int_t)i));
        json_array_append_new(list, location);
    }
    return list;
}

/* Each kind is a rule. Returns its index. */
static size_t add_rule(json_t *rules, const char *kind)
{
    size_t index = 0;

    for (; index < json_array_size(rules); index++)
        if (strcmp(json_string_value(json_object_get(json_array_get(rules, index), "id")), kind) ==
            0)
            return index;
    json_array_append_new(rules, json_pack("{ss so s{s[s]}}", "id", kind, "shortDescription",
                                           message_json(kind), "properties", "tags", "security"));
    return index;
}

static json_t *result_json(const struct bug *bug, json_t *rules)
{
    /* Importers read "security-severity" on the scale of CVSS; these lie inside its four bands. */
    static const struct {
        const char *level, *score;
    } grades[] = {[BUG_LOW] = {"note", "3.0"},
                  [BUG_MEDIUM] = {"warning", "5.5"},
                  [BUG_HIGH] = {"error", "8.0"},
                  [BUG_CRITICAL] = {"error", "9.5"}};
    static const char *const states[] = {[NOVELTY_NEW] = "new", [NOVELTY_KNOWN] = "unchanged"};
    const struct hash_text fingerprint = hash_text(bug->fingerprints.chief);
    char *text = mem_printf("%s at %s: %s", bug->kind, bug->place.text, bug->summary);
    char *input = file_absolute(bug->inputs.items[0].path, NULL);
    char *key = mem_printf("ptortoise/v%d", FINGERPRINT_VERSION);
    json_t *stacks = json_array();

    add_stack(stacks, "stack", &bug->stack);
    add_stack(stacks, "freed", &bug->freed_at);
    add_stack(stacks, "allocated", &bug->allocated_at);
    json_t *properties = json_pack(
        "{ss ss ss ss sb so}", "severity", severity_name(bug->rating.severity), "security-severity",
        grades[bug->rating.severity].score, "severityReason", bug->rating.reason, "id", bug->id,
        "needsGuard", bug->needs_guard, "command", text_json(bug->command));
    json_t *result = json_pack(
        "{ss sI ss so s[o] so so s{ss} s{ss} ss* sI s[{so so}] so}", "ruleId", bug->kind,
        "ruleIndex", (json_int_t)add_rule(rules, bug->kind), "level",
        grades[bug->rating.severity].level, "message", message_json(text), "locations",
        location_json(&bug->place), "relatedLocations", other_places_json(bug), "stacks", stacks,
        "fingerprints", key, fingerprint.text, "partialFingerprints", key, fingerprint.text,
        "baselineState", states[bug->novelty], "occurrenceCount", (json_int_t)bug->inputs.count,
        "attachments", "description", message_json("the smallest input"), "artifactLocation",
        artifact_json(input, strlen(input)), "properties", properties);
    free(key);
    free(input);
    free(text);
    return result;
}

/* A fixed bug is no result, since importers that ignore "baselineState" would open it again. */
json_t *triage_sarif(const struct triage *triage)
{
    json_t *rules = json_array(), *results = json_array();
    const struct bug *bug;

    for (size_t i = 0; (bug = triage_bug_at(triage, i)); i++)
        json_array_append_new(results, result_json(bug, rules));
    return json_pack(
        "{ss ss s[{s{s{ss ss so}} so so*}]}", "$schema", SCHEMA, "version", "2.1.0", "runs", "tool",
        "driver", "name", "ptortoise", "version", PTORTOISE_VERSION, "rules", rules, "results",
        results, "properties",
        triage->has_baseline ? json_pack("{so}", "baseline", triage_verdicts_json(triage)) : NULL);
}
