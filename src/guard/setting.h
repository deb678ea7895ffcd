/* Settings of the guard as text, and the excuses in them. */
#ifndef GUARD_SETTING_H
#define GUARD_SETTING_H

#include "guard/abi.h"

/* The value of GUARD_VARIABLE, such as "end:40,pattern,3a1b2c4-1-10-0". The caller frees it. */
char *guard_setting_text(const struct guard_setting *setting);

/* With no room and no allowance if the site has none. */
struct guard_excuse guard_excuses_get(const struct guard_excuses *excuses, uint32_t site);
/* Widens the site's excuse to cover this one too. False if it did so already, or there is no room.
 */
bool guard_excuses_add(struct guard_excuses *excuses, struct guard_excuse excuse);
/* Adds each of `more`, and says whether any changed something. */
bool guard_excuses_add_all(struct guard_excuses *excuses, const struct guard_excuses *more);

static inline bool guard_excuse_is_empty(struct guard_excuse excuse)
{
    return !(excuse.allowances | excuse.room_after | excuse.room_before);
}

#endif
