#include "guard/setting.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *guard_setting_text(const struct guard_setting *setting)
{
    static const char *const layouts[] = GUARD_LAYOUT_NAMES;
    const struct guard_excuses *excuses = &setting->excuses;
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    fputs(layouts[setting->layout], out);
    if (setting->aligned)
        fprintf(out, ":%" PRIx64, setting->aligned);
    fprintf(out, "%s%s%s", setting->patterned ? ",pattern" : "",
            setting->finds_leaks ? ",leaks" : "", setting->starts_late ? ",late" : "");
    for (const struct guard_excuse *excuse = excuses->of; excuse < excuses->of + excuses->count;
         excuse++)
        fprintf(out, ",%x-%x-%x-%x", excuse->site, excuse->allowances, excuse->room_after,
                excuse->room_before);
    fclose(out);
    return text;
}

static uint32_t index_of(const struct guard_excuses *excuses, uint32_t site)
{
    uint32_t index = 0;

    while (index < excuses->count && excuses->of[index].site != site)
        index++;
    return index;
}

struct guard_excuse guard_excuses_get(const struct guard_excuses *excuses, uint32_t site)
{
    uint32_t index = index_of(excuses, site);

    return index < excuses->count ? excuses->of[index] : (struct guard_excuse){.site = site};
}

bool guard_excuses_add(struct guard_excuses *excuses, struct guard_excuse excuse)
{
    struct guard_excuse old = guard_excuses_get(excuses, excuse.site);
    uint32_t index = index_of(excuses, excuse.site);

    excuse.room_after = MAX(excuse.room_after, old.room_after);
    excuse.room_before = MAX(excuse.room_before, old.room_before);
    excuse.allowances |= old.allowances;
    if (index == GUARD_MAX_EXCUSES || memcmp(&excuse, &old, sizeof(old)) == 0)
        return false;
    excuses->of[index] = excuse;
    excuses->count += index == excuses->count;
    return true;
}

bool guard_excuses_add_all(struct guard_excuses *excuses, const struct guard_excuses *more)
{
    bool has_changed = false;

    for (uint32_t i = 0; i < more->count; i++)
        has_changed |= guard_excuses_add(excuses, more->of[i]);
    return has_changed;
}
