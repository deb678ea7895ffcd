#include "triage/json.h"

#include <inttypes.h>

static json_t *stack_json(const struct bug_stack *stack)
{
    json_t *frames = json_array();

    for (size_t i = 0; i < stack->frames.count; i++)
        json_array_append_new(frames, text_json(stack->frames.items[i].text));
    return frames;
}

static json_t *bug_json(const struct bug *bug)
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

static json_t *paths_json(const strings *paths)
{
    json_t *list = json_array();

    for (size_t i = 0; i < paths->count; i++)
        json_array_append_new(list, text_json(paths->items[i]));
    return list;
}

json_t *triage_json(const struct triage *triage)
{
    json_t *bugs = json_array();

    for (size_t i = 0; i < triage->bugs.count; i++)
        json_array_append_new(bugs, bug_json(&triage->bugs.items[i]));
    return json_pack("{sI so so so so}", "files", (json_int_t)triage->n_files, "bugs", bugs,
                     "unreproduced", paths_json(&triage->unreproduced), "timed_out",
                     paths_json(&triage->timed_out), "out_of_memory",
                     paths_json(&triage->out_of_memory));
}
