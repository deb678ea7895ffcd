#include "target/call/script.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/memory.h"

#define MAX_NAMES 32
#define MAX_NESTING 16

struct word {
    const char *start;
    size_t length;
};

struct parser {
    const char *at;
    struct call_plan *plan;
    struct error *err;
    struct {
        struct word word;
        int cell;
    } names[MAX_NAMES];
    unsigned n_names, nesting;
};

static const char *const input_names[CALL_INPUT_CELLS] = {"data", "size", "string", "path"};

static int refuse(struct parser *parser, const char *what)
{
    if (*parser->at)
        error_set(parser->err, "--call: %s at '%.40s'", what, parser->at);
    else
        error_set(parser->err, "--call: %s at its end", what);
    return error_remedy(
        parser->err, "write calls as in C: 'p = open_parser(0); parse(p, data, size)'\n"
                     "an argument is data, size, string, path, a number, \"text\", buffer(BYTES),\n"
                     "a call, a name that was set, or & before any of these");
}

static char peek(struct parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

static bool take(struct parser *parser, char mark)
{
    bool is_there = peek(parser) == mark;

    parser->at += is_there;
    return is_there;
}

/* A name or a number; empty if neither follows. */
static struct word take_word(struct parser *parser)
{
    bool is_negative = peek(parser) == '-';
    const char *start = parser->at;

    parser->at += is_negative;
    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("_.$", *parser->at)))
        parser->at++;
    return (struct word){start, (size_t)(parser->at - start)};
}

static bool is_word(struct word word, const char *text)
{
    return strlen(text) == word.length && memcmp(word.start, text, word.length) == 0;
}

static int add_cell(struct parser *parser, enum call_cell_kind kind, uint64_t value)
{
    struct call_plan *plan = parser->plan;

    if (plan->n_cells == CALL_MAX_CELLS)
        return refuse(parser, "there are too many values");
    plan->cells[plan->n_cells] = (struct call_cell){value, kind};
    return (int)plan->n_cells++;
}

/* Returns the text's offset. Any script fits, since its length is checked first. */
static uint16_t add_text(struct call_plan *plan, struct word word)
{
    unsigned offset = plan->text_size;

    memcpy(plan->text + offset, word.start, word.length);
    plan->text_size += (unsigned)word.length + 1;
    return (uint16_t)offset;
}

static int parse_text(struct parser *parser)
{
    static const char escapes[] = "nrt0\"\\", meanings[] = "\n\r\t\0\"\\";
    char text[CALL_TEXT_SIZE];
    size_t length = 0;

    for (; *parser->at != '"'; parser->at++) {
        const char *escape =
            parser->at[0] == '\\' && parser->at[1] ? strchr(escapes, parser->at[1]) : NULL;
        if (!*parser->at)
            return refuse(parser, "a closing quote is missing");
        if (*parser->at == '\\' && !escape)
            return refuse(parser, "there is an unknown escape");
        text[length++] = *(escape ? &meanings[escape - escapes] : parser->at);
        parser->at += escape != NULL;
    }
    parser->at++;
    return add_cell(parser, CELL_TEXT, add_text(parser->plan, (struct word){text, length}));
}

static int parse_word(struct parser *parser, struct word word)
{
    char *end = NULL;

    for (unsigned i = parser->n_names; i-- > 0;)
        if (parser->names[i].word.length == word.length &&
            memcmp(parser->names[i].word.start, word.start, word.length) == 0)
            return parser->names[i].cell;
    for (int i = 0; i < CALL_INPUT_CELLS; i++)
        if (is_word(word, input_names[i]))
            return i;
    if (is_word(word, "NULL"))
        return add_cell(parser, CELL_NUMBER, 0);
    errno = 0;
    uint64_t number = strtoull(word.start, &end, 0);
    if (word.length && end == parser->at && !errno)
        return add_cell(parser, CELL_NUMBER, number);
    parser->at = word.start;
    return refuse(parser,
                  !word.length ? "a value is missing" : "there is an unknown name or a bad number");
}

/* The bit of the input's form that a cell holds or points to; or 0. */
static unsigned form_of(const struct call_plan *plan, uint64_t cell)
{
    while (plan->cells[cell].kind == CELL_POINTER)
        cell = plan->cells[cell].value;
    return cell < CALL_INPUT_CELLS ? 1U << cell : 0;
}

static int add_step(struct parser *parser, struct word function, struct call_step step)
{
    struct call_plan *plan = parser->plan;
    int result = add_cell(parser, CELL_NUMBER, 0);

    if (result < 0)
        return -1;
    if (plan->n_steps == CALL_MAX_STEPS)
        return refuse(parser, "there are too many calls");
    for (unsigned i = 0; i < step.n_arguments; i++)
        plan->forms |= form_of(plan, step.arguments[i]);
    step.result = (uint8_t)result;
    step.name = add_text(plan, function);
    plan->steps[plan->n_steps++] = step;
    plan->n_set_up_steps += !plan->forms;
    return result;
}

static int parse_value(struct parser *parser);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static int parse_call(struct parser *parser, struct word function)
{
    struct call_step step = {0};

    while (!take(parser, ')')) {
        if (step.n_arguments && !take(parser, ','))
            return refuse(parser, "a comma or a closing bracket is missing");
        if (step.n_arguments == CALL_MAX_ARGUMENTS)
            return refuse(parser, "a call has more than 12 arguments");
        int cell = parse_value(parser);
        if (cell < 0)
            return -1;
        step.arguments[step.n_arguments++] = (uint8_t)cell;
    }
    if (!is_word(function, "buffer"))
        return add_step(parser, function, step);
    if (step.n_arguments != 1)
        return refuse(parser, "buffer takes one size, and ends");
    int one = add_cell(parser, CELL_NUMBER, 1);
    step.arguments[step.n_arguments++] = (uint8_t)one;
    return one < 0 ? -1 : add_step(parser, (struct word){"calloc", strlen("calloc")}, step);
}

/* Returns the value's cell. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it */
static int parse_value(struct parser *parser)
{
    int cell;

    if (++parser->nesting > MAX_NESTING)
        return refuse(parser, "the nesting is too deep");
    if (take(parser, '&')) {
        cell = parse_value(parser);
        cell = cell < 0 ? -1 : add_cell(parser, CELL_POINTER, (uint64_t)cell);
    } else if (take(parser, '"')) {
        cell = parse_text(parser);
    } else {
        struct word word = take_word(parser);
        const char *end = parser->at;
        bool is_call = word.length && take(parser, '(');
        parser->at = is_call ? parser->at : end;
        cell = is_call ? parse_call(parser, word) : parse_word(parser, word);
    }
    parser->nesting--;
    return cell;
}

static int parse_statement(struct parser *parser)
{
    struct word name = take_word(parser);

    if (name.length && (peek(parser) == '\0' || peek(parser) == ';')) {
        struct call_step plain = {.arguments = {CELL_DATA, CELL_SIZE}, .n_arguments = 2};
        return add_step(parser, name, plain);
    }
    if (!name.length || !take(parser, '=')) {
        parser->at = name.start;
        return parse_value(parser);
    }
    int cell = parse_value(parser);
    if (cell >= 0 && parser->n_names == MAX_NAMES)
        return refuse(parser, "there are too many names");
    if (cell >= 0) {
        parser->names[parser->n_names].word = name;
        parser->names[parser->n_names++].cell = cell;
    }
    return cell;
}

int script_parse(const char *script, struct call_plan *plan, struct error *err)
{
    struct parser parser = {script, plan, .err = err};

    *plan = (struct call_plan){.n_cells = CALL_INPUT_CELLS};
    if (strlen(script) >= CALL_TEXT_SIZE) {
        error_set(err, "--call takes fewer than %d characters", CALL_TEXT_SIZE);
        return error_remedy(err, "make fewer calls, or write a driver in C");
    }
    while (peek(&parser)) {
        if (parse_statement(&parser) < 0)
            return -1;
        if (!take(&parser, ';') && peek(&parser))
            return refuse(&parser, "a semicolon is missing");
    }
    if (plan->forms & ~(1U << CELL_SIZE))
        return 0;
    error_set(err, "--call: no function in '%.200s' gets the input", script);
    return error_remedy(err, "pass it as data and size, as string or as path");
}
