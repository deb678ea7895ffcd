#include "cfg/risky.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cfg/elf/facts.h"

#define MAX_LIST_SIZE (4U << 20)
#define MAX_SHOWN_ENTRIES 8
#define BLANKS " \t\r\v\f"

/* TortoiseFuzz's 26 libc functions, then the rest of Table I in its paper (NDSS 2020). */
static const char built_in[] =
    "calloc malloc realloc free memcpy memmove memchr memset memcmp strcpy strncpy strerror strlen "
    "strcat strncat strcmp strspn strcoll strncmp strxfrm strstr strchr strcspn strpbrk strrchr "
    "strtok read vsprintf new delete ReadImage getString GET_COLOR load_bmp huffcode getName "
    "png_load";

struct name {
    const char *text;
    size_t length;
};

struct address {
    const char *module; /* NULL: any */
    uint64_t vaddr;
};

struct risky_list {
    char *text; /* what the entries point into */
    ARRAY(struct name) names;
    ARRAY(struct address) addresses;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Compilers add these to the copies of a function. Other dots belong to the name, as in Go. */
static bool is_copy_suffix(const char *text)
{
    static const char *const suffixes[] = {".isra.", ".part.",   ".constprop.",  ".lto_priv.",
                                           ".llvm.", ".__uniq.", ".specialized."};

    for (size_t i = 0; *text == '.' && i < COUNT_OF(suffixes); i++)
        if (starts_with(text, suffixes[i]))
            return true;
    return strcmp(text, ".localalias") == 0 || strcmp(text, ".abi0") == 0;
}

static struct name normalise(const char *symbol)
{
    size_t length = strcspn(symbol, "@.");

    while (symbol[length] == '.' && !is_copy_suffix(symbol + length))
        length += 1 + strcspn(symbol + length + 1, "@.");

    if (starts_with(symbol, "_Znw") || starts_with(symbol, "_Zna"))
        return (struct name){"new", strlen("new")};
    if (starts_with(symbol, "_Zdl") || starts_with(symbol, "_Zda"))
        return (struct name){"delete", strlen("delete")};
    if (length > strlen("___chk") && starts_with(symbol, "__") &&
        starts_with(symbol + length - strlen("_chk"), "_chk"))
        return (struct name){symbol + strlen("__"), length - strlen("___chk")};
    return (struct name){symbol, length};
}

static int by_name(const void *left, const void *right)
{
    const struct name *a = left;
    const struct name *b = right;

    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->text, b->text, a->length);
}

/* Go's names, which always hold a dot, may look like encoding/json.(*Decoder).Decode. */
static bool is_symbol(const char *text)
{
    const char *marks = strchr(text, '.') && text[strlen(text) - 1] != ')' ? "$.@/-%(*)" : "$@";

    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        bool digit = *at >= '0' && *at <= '9';
        if (!letter && *at != '_' && ((const char *)at == text || !(digit || strchr(marks, *at))))
            return false;
    }
    return true;
}

static bool add_entry(struct risky_list *list, char *entry)
{
    char *plus = strrchr(entry, '+');
    const char *number = plus ? plus + 1 : entry;
    uint64_t vaddr = 0;

    if (is_symbol(entry)) {
        array_push(&list->names, normalise(entry));
        return true;
    }
    if (plus == entry || strncasecmp(number, "0x", 2) != 0 || !text_to_u64(number, &vaddr))
        return false;
    if (plus)
        *plus = '\0';
    array_push(&list->addresses, (struct address){plus ? file_name(entry) : NULL, vaddr});
    return true;
}

static char *trim(char *line)
{
    size_t length = strcspn(line, "#");

    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    return line + strspn(line, BLANKS);
}

static int parse(struct risky_list *list, const char *path, size_t size, struct error *err)
{
    static const char bom[] = "\xef\xbb\xbf";
    char *line = list->text;

    if (strlen(line) != size) {
        error_set(err, "%s holds NUL bytes: it is UTF-16, or not text", path);
        return error_remedy(err, "save the list of risky functions as UTF-8");
    }
    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + starts_with(end, "\r\n");
        *end = '\0';
        char *entry = trim(starts_with(line, bom) ? line + strlen(bom) : line);
        if (*entry && !add_entry(list, entry)) {
            error_set(err, "%s, line %zu: '%.200s' is neither a function's name nor an address",
                      path, number, entry);
            return error_remedy(err, "write one entry a line: a name as nm prints it (memcpy), an\n"
                                     "address (0x401a30), or both module and address "
                                     "(libz.so.1+0x3a70)");
        }
        line = next;
    }
    if (list->names.count + list->addresses.count == 0) {
        error_set(err, "%s lists no function", path);
        return error_remedy(err, "write one name a line, or leave out --risky for the usual list");
    }
    return 0;
}

int risky_list_load(const char *path, struct risky_list **out, struct error *err)
{
    struct bytes file = {0};

    *out = NULL;
    if (path && file_read(path, MAX_LIST_SIZE, &file, err))
        return error_remedy(err, "--risky takes a text file with one function's name a line");

    struct risky_list *list = mem_alloc(1, sizeof(*list));
    list->text = path ? (char *)file.data : mem_strdup(built_in);
    array_reserve(&list->names, 1);
    if (!path) {
        for (char *rest = list->text; rest;)
            add_entry(list, strsep(&rest, " "));
    } else if (parse(list, path, file.size, err)) {
        risky_list_free(list);
        return -1;
    }
    qsort(list->names.items, list->names.count, sizeof(struct name), by_name);
    *out = list;
    return 0;
}

void risky_list_free(struct risky_list *list)
{
    if (!list)
        return;
    array_free(&list->names);
    array_free(&list->addresses);
    free(list->text);
    free(list);
}

char *risky_describe(const struct risky_list *list, const char *path)
{
    size_t count = 0;
    size_t size = 1;
    uint64_t *vaddrs = risky_addresses(list, path, &count);

    for (size_t i = 0; i < list->names.count; i++)
        size += list->names.items[i].length + 1;
    char *text = mem_alloc(size + count * sizeof("18446744073709551615"), 1);
    char *end = text;
    for (size_t i = 0; i < list->names.count; i++)
        end = stpcpy(mempcpy(end, list->names.items[i].text, list->names.items[i].length), " ");
    for (size_t i = 0; i < count; i++)
        end += sprintf(end, "%" PRIu64 " ", vaddrs[i]);
    free(vaddrs);
    return text;
}

bool risky_has_name(const struct risky_list *list, const char *symbol)
{
    struct name name = normalise(symbol);

    return bsearch(&name, list->names.items, list->names.count, sizeof(name), by_name);
}

/* libz.so.1 also names libz.so.1.2.13, the file that the loader's link leads to. */
static bool names_module(const char *module, const char *path)
{
    const char *name = file_name(path);

    if (!starts_with(name, module))
        return false;
    const char *rest = name + strlen(module);
    return !*rest || (*rest == '.' && strstr(module, ".so"));
}

uint64_t *risky_addresses(const struct risky_list *list, const char *path, size_t *count)
{
    uint64_t *vaddrs = mem_alloc(list->addresses.count, sizeof(*vaddrs));

    *count = 0;
    for (size_t i = 0; i < list->addresses.count; i++) {
        const struct address *address = &list->addresses.items[i];
        if (!address->module || names_module(address->module, path))
            vaddrs[(*count)++] = address->vaddr;
    }
    return vaddrs;
}

static void note_match(const struct risky_list *list, const char *symbol, bool *is_matched)
{
    const struct name name = normalise(symbol ? symbol : ""), *first = list->names.items;
    const struct name *found = bsearch(&name, first, list->names.count, sizeof(name), by_name);

    /* A name may be listed twice. */
    while (found && found > first && by_name(found - 1, &name) == 0)
        found--;
    for (; found && found < first + list->names.count && by_name(found, &name) == 0; found++)
        is_matched[found - first] = true;
}

/* `is_matched` has the names, and then the addresses. */
static void note_matches(const struct risky_list *list, const struct image *image, bool *is_matched)
{
    struct facts facts = {0};

    facts_read(&facts, image);
    for (size_t i = 0; i < facts.symbols.count; i++)
        note_match(list, facts.symbols.items[i].name, is_matched);
    for (size_t i = 0; i < facts.slots.count; i++)
        note_match(list, facts.slots.items[i].name, is_matched);
    facts_free(&facts);
    for (size_t i = 0; i < list->addresses.count; i++) {
        const struct address *address = &list->addresses.items[i];
        const uint8_t *code;
        is_matched[list->names.count + i] |=
            (!address->module || names_module(address->module, image_path(image))) &&
            image_code(image, address->vaddr, &code);
    }
}

char *risky_list_unmatched(const struct risky_list *list, const struct image *const *images,
                           size_t n_images)
{
    size_t count = list->names.count + list->addresses.count, n_shown = 0;
    bool *is_matched = mem_alloc(count, sizeof(*is_matched));
    char *text = NULL;

    for (size_t i = 0; i < n_images; i++)
        if (image_elf(images[i]))
            note_matches(list, images[i], is_matched);
    for (size_t i = 0; i < count && n_shown <= MAX_SHOWN_ENTRIES; i++) {
        if (is_matched[i])
            continue;
        char *entry =
            n_shown++ == MAX_SHOWN_ENTRIES ? mem_strdup("...")
            : i < list->names.count
                ? mem_printf("%.*s", (int)list->names.items[i].length, list->names.items[i].text)
                : mem_printf("0x%" PRIx64, list->addresses.items[i - list->names.count].vaddr);
        char *longer = mem_printf("%s%s%s", text ? text : "", text ? ", " : "", entry);
        free(entry);
        free(text);
        text = longer;
    }
    free(is_matched);
    return text;
}
