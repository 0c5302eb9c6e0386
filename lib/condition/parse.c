/* The grammar, in which `not` binds tightest and `or` loosest:
 *
 *   either = both {or both}    both = factor {and factor}    factor = {not} ("(" either ")" | side (order side)+) */
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/base/utf8.h"
#include "lib/condition/condition.h"

enum { SHOWN = 40 }; /* bytes on each side of a place */

typedef enum { END, NAME, QUOTED, NUMBER, ORDER, AND, OR, NOT, OPEN, CLOSE, STRANGER } token_kind;

typedef struct {
    token_kind kind;
    const char *start, *end;
    unsigned accepts;
    pt_number number;
} token;

typedef struct {
    const char *text;
    token next;
    int depth;
    locale_t locale;
    pt_condition *condition;
    pt_namer namer;
    pt_error *err;
} parser;

/* A sign comes before those that it starts with. */
static const struct {
    const char *text;
    token_kind kind;
    unsigned accepts;
    double number;
} spellings[] = {{"<=", ORDER, .accepts = PT_LESS | PT_EQUAL},
                 {">=", ORDER, .accepts = PT_GREATER | PT_EQUAL},
                 {"=<", ORDER, .accepts = PT_LESS | PT_EQUAL},
                 {"=>", ORDER, .accepts = PT_GREATER | PT_EQUAL},
                 {"==", ORDER, .accepts = PT_EQUAL},
                 {"!=", ORDER, .accepts = PT_ANY_ORDER ^ PT_EQUAL},
                 {"/=", ORDER, .accepts = PT_ANY_ORDER ^ PT_EQUAL},
                 {"<>", ORDER, .accepts = PT_ANY_ORDER ^ PT_EQUAL},
                 {"<", ORDER, .accepts = PT_LESS},
                 {">", ORDER, .accepts = PT_GREATER},
                 {"=", ORDER, .accepts = PT_EQUAL},
                 {"&&", .kind = AND},
                 {"&", .kind = AND},
                 {"and", .kind = AND},
                 {"||", .kind = OR},
                 {"|", .kind = OR},
                 {"or", .kind = OR},
                 {"!", .kind = NOT},
                 {"~", .kind = NOT},
                 {"not", .kind = NOT},
                 {"(", .kind = OPEN},
                 {")", .kind = CLOSE},
                 {"true", NUMBER, .number = 1},
                 {"false", NUMBER, .number = 0}};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return c & 0x80 || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z');
}

static bool is_in_name(const char *at) {
    return is_letter(*at) || is_digit(*at) || *at == '.' || (*at == '/' && at[1] != '=');
}

/* Puts the text around a place before the error, on one line. */
static bool point_at(const parser *p, const char *place) {
    const char *first = place - pt_min(SHOWN, place - p->text), *end = place + strnlen(place, SHOWN);
    while (first < place && pt_utf8_continues(*first)) first++;
    while (end > place && pt_utf8_continues(*end)) end--;
    int column = 1;
    for (const char *at = p->text; at < place; at++) column += !pt_utf8_continues(*at);
    pt_error_prefix(p->err, "the condition, at column %d of \"%s%.*s[here]%.*s%s\"", column,
                    first > p->text ? "..." : "", (int)(place - first), first, (int)(end - place), place,
                    *end ? "..." : "");
    for (char *at = p->err->text; (at = strpbrk(at, "\t\r\n"));) *at = ' ';
    return false;
}

static bool refuse(const parser *p, const char *place, pt_status status, const char *format, ...) PT_PRINTF(4, 5);
static bool refuse(const parser *p, const char *place, pt_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->err->text, sizeof p->err->text, format, arguments);
    va_end(arguments);
    p->err->status = status;
    return point_at(p, place);
}

/* Decimal digits are kept exactly, well beyond the range of any cell. */
static bool scan_number(const parser *p, token *t) {
    char *end;
    t->number = (pt_number){.real = strtod_l(t->start, &end, p->locale)};
    if (end == t->start || is_in_name(end)) return false;
    const char *digits = t->start + (*t->start == '-' || *t->start == '+');
    t->number.is_whole = digits + strspn(digits, "0123456789") == end && fabs(t->number.real) < 0x1p100;
    for (; t->number.is_whole && digits < end; digits++)
        t->number.whole = 10 * t->number.whole + (*t->start == '-' ? '0' - *digits : *digits - '0');
    t->kind = NUMBER;
    t->end = end;
    return true;
}

static bool scan_spelling(token *t) {
    for (int i = 0; i < PT_COUNT(spellings); i++) {
        size_t length = strlen(spellings[i].text);
        if (strncasecmp(t->start, spellings[i].text, length) != 0) continue;
        if (is_letter(*t->start) && is_in_name(t->start + length)) continue;
        *t = (token){
            spellings[i].kind, t->start, t->start + length, spellings[i].accepts, {.real = spellings[i].number}};
        return true;
    }
    return false;
}

static bool advance(parser *p) {
    token *t = &p->next;
    const char *start = t->end + strspn(t->end, " \t\r\n\v\f");
    *t = (token){END, start, .end = start};
    if (!*start || scan_spelling(t) || scan_number(p, t)) return true;
    if (strchr("\"'`", *start)) {
        const char *closing = strchr(start + 1, *start);
        if (!closing) return refuse(p, start, PT_E_ARGUMENT, "this quote is never closed");
        *t = (token){QUOTED, start, .end = closing + 1};
        return true;
    }
    if (is_digit(*start) || *start == '.')
        return refuse(p, start, PT_E_ARGUMENT, "this is no number; a name that starts so needs quotes");
    while (is_in_name(t->end)) t->end++;
    t->kind = t->end > start ? NAME : STRANGER;
    return true;
}

static bool is_word(const token *t, const char *word) {
    return t->kind == NAME && (size_t)(t->end - t->start) == strlen(word) && !strncasecmp(t->start, word, strlen(word));
}

/* Says what to type for what other languages have. */
static bool refuse_next(const parser *p, const char *expected) {
    const token *t = &p->next;
    const char *advice = "";
    if (*t->start && strchr("+-*/%^", *t->start)) advice = "; there is no arithmetic, and an odd name needs quotes";
    if (is_word(t, "between")) advice = "; write a range as 0 <= x <= 1";
    if (is_word(t, "in")) advice = "; write a choice as x == 1 or x == 2";
    if (is_word(t, "is") || t->kind == OPEN) advice = "; there are no functions, and x != x finds missing cells";
    return refuse(p, t->start, PT_E_ARGUMENT, "expected %s%s", expected, advice);
}

static bool take_side(parser *p, token *side) {
    *side = p->next;
    if (side->kind == NAME || side->kind == QUOTED || side->kind == NUMBER) return advance(p);
    return refuse_next(p, "a number, value or the name of an array, as in value > 0");
}

static bool find_operand(const parser *p, const token *side, int *operand) {
    *operand = PT_LITERAL;
    if (side->kind == NUMBER)
        return !isnan(side->number.real) ||
               refuse(p, side->start, PT_E_ARGUMENT, "nothing compares with NaN; x != x finds missing cells");
    int quoted = side->kind == QUOTED, length = (int)(side->end - side->start) - 2 * quoted;
    char name[PT_MAX_CONDITION + 1];
    snprintf(name, sizeof name, "%.*s", length, side->start + quoted);
    return p->namer.find(p->namer.user, name, quoted, operand, p->err) || point_at(p, side->start);
}

static void emit(const parser *p, int step) {
    pt_formula *formula = &p->condition->formula;
    formula->steps[formula->count++] = (int8_t)step;
}

static bool add_comparison(const parser *p, const token *left, unsigned accepts, const token *right) {
    pt_condition *condition = p->condition;
    if (condition->count == PT_MAX_COMPARISONS)
        return refuse(p, left->start, PT_E_LIMIT, "more comparisons than the limit of %d", PT_MAX_COMPARISONS);
    pt_comparison c = {.accepts = accepts, .literal = right->number};
    if (!find_operand(p, left, &c.left) || !find_operand(p, right, &c.right)) return false;
    if (c.left == PT_LITERAL) {
        if (c.right == PT_LITERAL)
            return refuse(p, left->start, PT_E_ARGUMENT, "this compares two numbers; one side has to be an array");
        unsigned mirrored = (accepts & PT_LESS ? PT_GREATER : 0) | (accepts & PT_GREATER ? PT_LESS : 0);
        c = (pt_comparison){c.right, PT_LITERAL, (accepts & (PT_EQUAL | PT_UNORDERED)) | mirrored,
                            .literal = left->number};
    }
    condition->formula.operands |= 1U << c.left | (c.right == PT_LITERAL ? 0 : 1U << c.right);
    emit(p, condition->count);
    condition->comparisons[condition->count++] = c;
    return true;
}

static bool take_chain(parser *p) {
    token left, right;
    if (!take_side(p, &left)) return false;
    if (p->next.kind != ORDER) return refuse_next(p, "one of < <= == != >= >, as in land != 0");
    for (bool first = true; p->next.kind == ORDER; first = false, left = right) {
        unsigned accepts = p->next.accepts;
        if (!advance(p) || !take_side(p, &right) || !add_comparison(p, &left, accepts, &right)) return false;
        if (!first) emit(p, PT_AND);
    }
    return true;
}

/* By De Morgan's laws. */
static void negate_from(pt_condition *condition, int first) {
    pt_formula *formula = &condition->formula;
    for (int8_t *step = formula->steps + first; step < formula->steps + formula->count; step++) {
        if (*step >= 0)
            condition->comparisons[*step].accepts ^= PT_ANY_ORDER;
        else
            *step = *step == PT_AND ? PT_OR : PT_AND;
    }
}

static bool take_joined(parser *p, token_kind joint);

static bool take_group(parser *p) {
    const char *opening = p->next.start;
    if (++p->depth > PT_MAX_PARENTHESES)
        return refuse(p, opening, PT_E_LIMIT, "parentheses nest deeper than the limit of %d", PT_MAX_PARENTHESES);
    if (!advance(p) || !take_joined(p, OR)) return false;
    if (p->next.kind == END) return refuse(p, opening, PT_E_ARGUMENT, "this parenthesis is never closed");
    p->depth--;
    return p->next.kind == CLOSE ? advance(p) : refuse_next(p, "'and', 'or' or ')'");
}

static bool take_factor(parser *p) {
    int first = p->condition->formula.count;
    bool negated = false;
    for (; p->next.kind == NOT; negated = !negated)
        if (!advance(p)) return false;
    if (!(p->next.kind == OPEN ? take_group(p) : take_chain(p))) return false;
    if (negated) negate_from(p->condition, first);
    return true;
}

static bool take_joined(parser *p, token_kind joint) {
    for (bool first = true;; first = false) {
        if (!(joint == OR ? take_joined(p, AND) : take_factor(p))) return false;
        if (!first) emit(p, joint == OR ? PT_OR : PT_AND);
        if (p->next.kind != joint) return true;
        if (!advance(p)) return false;
    }
}

static bool take_all(parser *p) {
    if (!advance(p) || !take_joined(p, OR)) return false;
    if (p->next.kind == CLOSE) return refuse(p, p->next.start, PT_E_ARGUMENT, "this parenthesis was never opened");
    return p->next.kind == END || refuse_next(p, "'and', 'or' or the end");
}

bool pt_condition_parse(pt_condition *condition, const char *text, pt_namer namer, pt_error *err) {
    if (strlen(text) > PT_MAX_CONDITION)
        return pt_fail(err, PT_E_LIMIT, "the condition is longer than the limit of %d bytes", PT_MAX_CONDITION);
    /* The caller's locale may write a decimal comma. */
    parser p = {text, {.end = text}, 0, newlocale(LC_ALL_MASK, "C", (locale_t)0), condition, namer, err};
    if (!p.locale) return pt_fail_memory(err);
    bool adds = condition->count > 0, ok = take_all(&p);
    if (ok && adds) emit(&p, PT_AND);
    freelocale(p.locale);
    return ok;
}
