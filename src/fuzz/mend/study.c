#include "fuzz/mend/study.h"

#include <ctype.h>
#include <string.h>

#include "fuzz/mutate/mutate.h"

/* Above this size, a few bytes outside ASCII are taken for UTF-8. */
#define SMALL_INPUT 256

bool study_begin(struct study *study, struct mender *mender, struct bytes input,
                 struct input_layout *layout, bool thorough)
{
    *study = (struct study){mender, input, layout, .thorough = thorough};
    study->copy.data = mem_alloc(input.size + STUDY_MAX_GROWTH, 1);
    study_reset(study);
    const struct hits *hits = study_run(study);
    if (hits)
        hits_copy(&study->path, hits);
    return hits;
}

void study_end(struct study *study)
{
    hits_free(&study->path);
    layout_free(&study->copy_layout);
    free(study->copy.data);
}

void study_reset(struct study *study)
{
    study->copy.size = study->input.size;
    memcpy(study->copy.data, study->input.data, study->input.size);
    layout_copy(&study->copy_layout, study->layout);
}

const struct hits *study_run(struct study *study)
{
    if (!study_goes_on(study) || study->copy.size > study->mender->max_size)
        return NULL;
    study->n_runs++;
    return mender_run(study->mender, study->copy, &study->copy_layout, MEND_ALL, true);
}

bool study_may_be_binary(const struct study *study)
{
    struct bytes input = study->input;

    if (!mutate_looks_like_text(input))
        return true;
    for (size_t i = 0; i < input.size; i++)
        if (!isprint(input.data[i]) && !isspace(input.data[i]) &&
            (input.data[i] < ' ' || input.size <= SMALL_INPUT))
            return true;
    return false;
}
