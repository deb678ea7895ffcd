#include "triage/json.h"

#include <inttypes.h>

#include "triage/baseline.h"
#include "triage/verdicts.h"

static json_t *stack_json(const struct bug_stack *stack)
{
    json_t *frames = json_array();

    for (size_t i = 0; i < stack->frames.count; i++)
        json_array_append_new(frames, text_json(stack->frames.items[i].text));
    return frames;
}

static json_t *places_json(const struct bug *bug)
{
    json_t *list = json_array();

    for (const struct bug_place *place = bug->places.items;
         place && place < bug->places.items + bug->places.count; place++)
        json_array_append_new(list, json_pack("{ss so}", "id", hash_text(place->id).text, "place",
                                              text_json(place->frame.text)));
    return list;
}

static json_t *fault_json(const struct bug *bug)
{
    json_t *inputs = json_array(), *branches = json_array();

    for (size_t i = 0; i < bug->inputs.count; i++)
        json_array_append_new(inputs, text_json(bug->inputs.items[i].path));
    for (size_t i = 0; i < bug->branches.count; i++) {
        const struct bug_branch *branch = &bug->branches.items[i];
        json_array_append_new(branches, json_pack("{ss so so}", "kind", branch->kind, "from",
                                                  text_json(branch->from.text), "to",
                                                  text_json(branch->to.text)));
    }
    return json_pack(
        "{ss ss so so ss? so? ss? si sb si si si so so so so so so so so}", "kind", bug->kind, "id",
        bug->id, "place", text_json(bug->place.text), "summary", text_json(bug->summary), "access",
        bug->access, "address", bug->has_address ? json_sprintf("0x%" PRIx64, bug->address) : NULL,
        "instruction", bug->instruction, "signal", bug->signal, "needs_guard", bug->needs_guard,
        "reproduced", bug->n_reproduced, "tries", bug->n_tries, "stacks", (int)bug->n_stacks,
        "smallest", text_json(bug->inputs.items[0].path), "inputs", inputs, "frames",
        stack_json(&bug->stack), "freed_at", stack_json(&bug->freed_at), "allocated_at",
        stack_json(&bug->allocated_at), "branches", branches, "command", text_json(bug->command),
        "gdb", text_json(bug->gdb_command));
}

static json_t *bugs_json(const triage_list *bugs)
{
    json_t *list = json_array();

    for (size_t i = 0; i < bugs->count; i++) {
        const struct bug *bug = &bugs->items[i];
        json_t *object = json_pack(
            "{ss ss? ss ss so? so}", "fingerprint", hash_text(bug->fingerprints.chief).text,
            "state", verdicts_novelty_name(bug->novelty), "severity",
            severity_name(bug->rating.severity), "severity_reason", bug->rating.reason, "allocated",
            bug->allocated ? json_integer((json_int_t)bug->allocated) : NULL, "places",
            places_json(bug));
        json_t *whole = fault_json(bug);
        json_object_update_new(whole, object);
        json_object_set_new(whole, BASELINE_KEY, baseline_evidence(bug));
        json_array_append_new(list, whole);
    }
    return list;
}

json_t *triage_verdicts_json(const struct triage *triage)
{
    json_t *list = json_array();

    for (size_t i = 0; i < triage->verdicts.count; i++) {
        const struct bug_verdict *verdict = &triage->verdicts.items[i];
        const struct earlier_bug *earlier = verdict->earlier;
        json_array_append_new(
            list,
            json_pack("{ss so so ss ss?}", "fingerprint",
                      hash_text(earlier->fingerprints.chief).text, "kind", text_json(earlier->kind),
                      "place", text_json(earlier->place), "verdict",
                      verdicts_fate_name(verdict->fate), "now",
                      verdict->now ? hash_text(verdict->now->fingerprints.chief).text : NULL));
    }
    return list;
}

static json_t *paths_json(const strings *paths)
{
    json_t *list = json_array();

    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(list, text_json(paths->items[i]));
    return list;
}

json_t *triage_json(const struct triage *triage)
{
    return json_pack(
        "{sI sI si si so so so? so so so so}", "files", (json_int_t)triage->n_files, "hang_files",
        (json_int_t)triage->n_hang_files, "depth", triage->depth, "fingerprint_version",
        FINGERPRINT_VERSION, "bugs", bugs_json(&triage->bugs), "hangs", bugs_json(&triage->hangs),
        "baseline", triage->has_baseline ? triage_verdicts_json(triage) : NULL, "unreproduced",
        paths_json(&triage->unreproduced), "timed_out", paths_json(&triage->timed_out),
        "out_of_memory", paths_json(&triage->out_of_memory), "ended", paths_json(&triage->ended));
}
