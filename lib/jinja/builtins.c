/* Functions, filters, methods and tests. */
#include "internal.h"

#include <time.h>

enum { MAX_RANGE = 100000 };

/* `name` tells apart the builtins that share a function. */
typedef struct builtin_use {
    jinja *self;
    const char *name;
    arguments given;
    json_t *subject; /* the first argument */
    bool is_method;
} builtin_use;

static json_t *argument(const builtin_use *use, size_t place) {
    return json_array_get(use->given.list, place);
}

static span text_argument(const builtin_use *use, size_t place) {
    if (!json_is_string(argument(use, place)))
        UNSUPPORTED(use->self, "\"%s\" is supported only on strings", use->name);
    return value_text(use->self, argument(use, place));
}

static bool is_named(const builtin_use *use, const char *name) {
    return strcmp(use->name, name) == 0;
}

/* Functions */

static json_t *raise_exception(const builtin_use *use) {
    return jinja_fail(use->self, MOTLEY_INVALID, "%s", value_text(use->self, use->subject).data);
}

static json_t *make_namespace(const builtin_use *use) {
    json_t *result = value_keep(use->self, json_object()), *value = NULL;
    const char *key = NULL;
    json_object_foreach (use->given.named, key, value)
        value_put(use->self, result, key, value);
    return json_array_append(use->self->namespaces, result) == 0 ? result
                                                                 : value_keep(use->self, NULL);
}

static json_t *make_range(const builtin_use *use) {
    jinja *self = use->self;
    const bool has_start = argument(use, 1) != NULL;
    const json_int_t stop = value_integer(self, argument(use, has_start));
    const json_int_t step = argument(use, 2) ? value_integer(self, argument(use, 2)) : 1;
    json_t *list = value_keep(self, json_array());
    for (json_int_t i = has_start ? value_integer(self, use->subject) : 0;
         (step < 0 ? i > stop : i < stop) && self->status == MOTLEY_OK;) {
        value_put(self, list, NULL, value_of_integer(self, i));
        if (json_array_size(list) > MAX_RANGE || __builtin_add_overflow(i, step, &i))
            return jinja_fail(self, MOTLEY_LIMIT, "a range has more than %d numbers", MAX_RANGE);
    }
    return list;
}

static json_t *strftime_now(const builtin_use *use) {
    char text[256];
    struct tm now;
    (void)localtime_r(&(time_t){time(NULL)}, &now);
    return value_of_text(
        use->self, (span){text, strftime(text, sizeof text, text_argument(use, 0).data, &now)});
}

/* Text */

/* `set` is a string of characters, or anything else for Python's white space. */
static bool is_among(int32_t character, const json_t *set) {
    const span members = span_of_json(set);
    for (size_t at = 0; at < members.size;)
        if (span_next(members, &at) == character)
            return true;
    return !json_is_string(set) &&
           (is_white_space(character) || (character >= 0x1c && character <= 0x1f));
}

static json_t *strip(const builtin_use *use) {
    const span text = value_text(use->self, use->subject);
    const json_t *set = argument(use, 1);
    size_t start = 0, end = text.size;
    for (size_t at = 0; *use->name != 'r' && at < end && is_among(span_next(text, &at), set);)
        start = at;
    for (size_t at = end;
         *use->name != 'l' && at > start && is_among(span_previous(text, &at), set);)
        end = at;
    return value_of_text(use->self, span_part(text, start, end));
}

static json_t *change_case(const builtin_use *use) {
    const span text = value_text(use->self, use->subject);
    text_buffer result = {0};
    bool starts_word = true;
    for (size_t at = 0; at < text.size;) {
        const bool is_first = at == 0;
        const int32_t character = span_next(text, &at);
        const bool is_upper = is_named(use, "upper") || (is_named(use, "capitalize") && is_first) ||
                              (is_named(use, "title") && starts_word);
        text_add_character(&result,
                           is_upper ? utf8proc_toupper(character) : utf8proc_tolower(character));
        starts_word = use->is_method
                          ? utf8proc_toupper(character) == utf8proc_tolower(character)
                          : is_white_space(character) ||
                                (character > 0 && character < 128 && strchr("-({[<", character));
    }
    return value_of_buffer(use->self, &result);
}

static json_t *has_end(const builtin_use *use) {
    const span text = text_argument(use, 0), end = text_argument(use, 1);
    const size_t start =
        is_named(use, "endswith") && end.size < text.size ? text.size - end.size : 0;
    return json_boolean(span_starts(span_part(text, start, text.size), end));
}

static json_t *replace(const builtin_use *use) {
    const span text = text_argument(use, 0), old = text_argument(use, 1);
    const span with = text_argument(use, 2);
    if (!old.size || !jinja_charge(use->self, text.size / old.size * with.size))
        return UNSUPPORTED(use->self, "replacing an empty string is not supported");
    text_buffer result = {0};
    text_add_replaced(&result, text, old, with);
    return value_of_buffer(use->self, &result);
}

static json_t *split(const builtin_use *use) {
    jinja *self = use->self;
    span text = text_argument(use, 0);
    const span separator = text_argument(use, 1);
    json_int_t cuts = argument(use, 2) ? value_integer(self, argument(use, 2)) : -1;
    json_t *list = value_keep(self, json_array());
    if (!separator.size)
        UNSUPPORTED(self, "splitting at an empty string is not supported");
    for (const char *found = text.data; found && self->status == MOTLEY_OK; cuts -= cuts > 0) {
        found = cuts ? memmem(text.data, text.size, separator.data, separator.size) : NULL;
        const size_t end = found ? (size_t)(found - text.data) : text.size;
        value_put(self, list, NULL, value_of_text(self, span_part(text, 0, end)));
        text = span_part(text, found ? end + separator.size : end, text.size);
    }
    return list;
}

static json_t *to_string(const builtin_use *use) {
    return value_of_text(use->self, value_text(use->self, use->subject));
}

static json_t *to_json(const builtin_use *use) {
    const json_t *stated = json_object_get(use->given.named, "indent");
    const json_int_t indent = json_integer_value(stated);
    if (use->subject == use->self->undefined)
        return UNSUPPORTED(use->self, "an undefined value has no JSON");
    if (stated && !json_is_null(stated) && (indent < 1 || indent > JSON_MAX_INDENT))
        return UNSUPPORTED(use->self, "only an indent from 1 to %d is supported", JSON_MAX_INDENT);
    char *text = json_dumps(use->subject, JSON_ENCODE_ANY | JSON_INDENT((size_t)indent));
    json_t *value = value_keep(use->self, text ? json_string_nocheck(text) : NULL);
    free(text);
    return value;
}

/* Lists and mappings */

static json_t *to_list(const builtin_use *use) {
    return value_items(use->self, use->subject);
}

static json_t *length(const builtin_use *use) {
    return value_of_integer(use->self, (json_int_t)json_array_size(to_list(use)));
}

static json_t *first_or_last(const builtin_use *use) {
    return value_item(use->self, to_list(use),
                      value_of_integer(use->self, is_named(use, "first") ? 0 : -1));
}

static json_t *reverse(const builtin_use *use) {
    return value_slice(use->self, use->subject, json_null(), json_null(),
                       value_of_integer(use->self, -1));
}

static json_t *join(const builtin_use *use) {
    const json_t *items = to_list(use);
    text_buffer result = {0};
    for (size_t i = 0; i < json_array_size(items) && use->self->status == MOTLEY_OK; i++) {
        text_add_span(&result, i && argument(use, 1) ? text_argument(use, 1) : span_of(""));
        text_add_span(&result, value_text(use->self, json_array_get(items, i)));
    }
    return value_of_buffer(use->self, &result);
}

/* select, reject, selectattr and rejectattr */
static json_t *pick(const builtin_use *use) {
    jinja *self = use->self;
    const bool by_attribute = strstr(use->name, "attr") != NULL;
    const json_t *items = to_list(use), *test = argument(use, 1 + by_attribute);
    json_t *list = value_keep(self, json_array());
    for (size_t i = 0; i < json_array_size(items) && self->status == MOTLEY_OK; i++) {
        json_t *item = json_array_get(items, i);
        json_t *value = by_attribute ? value_item(self, item, argument(use, 1)) : item;
        json_t *operands =
            value_keep(self, json_pack("[O O*]", value, argument(use, 2 + by_attribute)));
        if (test)
            value =
                builtin_call(self, N_TEST, span_of_json(test).data, (arguments){operands, NULL});
        if (value_is_true(self, value) == (*use->name == 's'))
            value_put(self, list, NULL, item);
    }
    return list;
}

static json_t *members(const builtin_use *use) {
    json_t *list = value_keep(use->self, json_array()), *value = NULL;
    const char *key = NULL;
    if (!json_is_object(use->subject))
        return UNSUPPORTED(use->self, "\"%s\" is supported only on mappings", use->name);
    json_object_foreach (use->subject, key, value) {
        json_t *pair = value_keep(use->self, json_pack("[s O]", key, value));
        value_put(use->self, list, NULL,
                  is_named(use, "items") ? pair : json_array_get(pair, is_named(use, "values")));
    }
    return list;
}

static json_t *get(const builtin_use *use) {
    json_t *value = value_item(use->self, use->subject, argument(use, 1));
    return value != use->self->undefined ? value
           : argument(use, 2)            ? argument(use, 2)
                                         : json_null();
}

static json_t *or_default(const builtin_use *use) {
    const bool is_missing =
        use->subject == use->self->undefined ||
        (value_is_true(use->self, argument(use, 2)) && !value_is_true(use->self, use->subject));
    return !is_missing        ? use->subject
           : argument(use, 1) ? argument(use, 1)
                              : value_of_text(use->self, span_of(""));
}

/* Tests */

static json_t *test_kind(const builtin_use *use) {
    const json_t *value = use->subject;
    const bool is_iterable = json_is_array(value) || json_is_string(value) || json_is_object(value);
    const struct {
        const char *name;
        bool holds;
    } kinds[] = {{"defined", value != use->self->undefined},
                 {"undefined", value == use->self->undefined},
                 {"none", json_is_null(value)},
                 {"true", json_is_true(value)},
                 {"false", json_is_false(value)},
                 {"boolean", json_is_boolean(value)},
                 {"integer", json_is_integer(value)},
                 {"number", json_is_number(value) || json_is_boolean(value)},
                 {"string", json_is_string(value)},
                 {"mapping", value_is_mapping(use->self, value)},
                 {"iterable", is_iterable},
                 {"sequence", is_iterable}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (is_named(use, kinds[i].name))
            return json_boolean(kinds[i].holds);
    return UNSUPPORTED(use->self, "the test \"%s\" is not supported", use->name);
}

static json_t *test_parity(const builtin_use *use) {
    return json_boolean((value_integer(use->self, use->subject) % 2 != 0) == is_named(use, "odd"));
}

static json_t *test_relation(const builtin_use *use) {
    const char *name = is_named(use, "in") ? "in" : strchr("n!", *use->name) ? "!=" : "==";
    return value_operate(use->self, name, use->subject, argument(use, 1));
}

static const struct builtin {
    node_kind kind;
    const char *names; /* each between spaces */
    json_t *(*run)(const builtin_use *use);
    size_t least, most;  /* arguments by place, with the subject */
    const char *keyword; /* the one that it takes, or "" for any */
} builtins[] = {{N_CALL, " raise_exception ", raise_exception, 1, 1, NULL},
                {N_CALL, " namespace ", make_namespace, 0, 0, ""},
                {N_CALL, " range ", make_range, 1, 3, NULL},
                {N_CALL, " strftime_now ", strftime_now, 1, 1, NULL},
                {N_METHOD, " strip lstrip rstrip ", strip, 1, 2, NULL},
                {N_METHOD, " upper lower capitalize title ", change_case, 1, 1, NULL},
                {N_METHOD, " startswith endswith ", has_end, 2, 2, NULL},
                {N_METHOD, " replace ", replace, 3, 3, NULL},
                {N_METHOD, " split ", split, 2, 3, NULL},
                {N_METHOD, " items keys values ", members, 1, 1, NULL},
                {N_METHOD, " get ", get, 2, 3, NULL},
                {N_FILTER, " trim ", strip, 1, 2, NULL},
                {N_FILTER, " upper lower capitalize title ", change_case, 1, 1, NULL},
                {N_FILTER, " replace ", replace, 3, 3, NULL},
                {N_FILTER, " string safe ", to_string, 1, 1, NULL},
                {N_FILTER, " tojson ", to_json, 1, 1, "indent"},
                {N_FILTER, " list ", to_list, 1, 1, NULL},
                {N_FILTER, " length count ", length, 1, 1, NULL},
                {N_FILTER, " first last ", first_or_last, 1, 1, NULL},
                {N_FILTER, " reverse ", reverse, 1, 1, NULL},
                {N_FILTER, " join ", join, 1, 2, NULL},
                {N_FILTER, " select reject ", pick, 1, 3, NULL},
                {N_FILTER, " selectattr rejectattr ", pick, 2, 4, NULL},
                {N_FILTER, " items ", members, 1, 1, NULL},
                {N_FILTER, " default d ", or_default, 1, 3, NULL},
                {N_TEST, " odd even ", test_parity, 1, 1, NULL},
                {N_TEST, " equalto eq == ne != in ", test_relation, 2, 2, NULL},
                {N_TEST, NULL, test_kind, 1, 1, NULL}};

static const struct builtin *find(node_kind kind, const char *name) {
    char spaced[64];
    (void)snprintf(spaced, sizeof spaced, " %s ", name);
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (builtins[i].kind == kind && (!builtins[i].names || strstr(builtins[i].names, spaced)))
            return &builtins[i];
    return NULL;
}

bool builtin_is_function(const char *name) {
    return find(N_CALL, name) != NULL;
}

json_t *builtin_call(jinja *self, node_kind kind, const char *name, arguments given) {
    const char *what = kind == N_CALL     ? "function"
                       : kind == N_METHOD ? "method"
                       : kind == N_FILTER ? "filter"
                                          : "test";
    const struct builtin *found = find(kind, name);
    if (!found)
        return UNSUPPORTED(self, "the %s \"%s\" is not supported", what, name);
    const size_t count = json_array_size(given.list);
    const size_t keywords = !found->keyword ? 0
                            : !*found->keyword
                                ? SIZE_MAX
                                : json_object_get(given.named, found->keyword) != NULL;
    if (count < found->least || count > found->most || json_object_size(given.named) > keywords)
        return UNSUPPORTED(self, "the %s \"%s\" is not supported with these arguments", what, name);
    return found->run(
        &(builtin_use){self, name, given, json_array_get(given.list, 0), kind == N_METHOD});
}
