/* Values and operators, as Python has them. */
#include "internal.h"

enum { MAX_WORK = 1 << 28, VALUE_WORK = 64, MAX_VALUE_DEPTH = 32 };

json_t *jinja_fail(jinja *self, motley_status status, const char *format, ...) {
    if (self->status != MOTLEY_OK)
        return self->undefined;
    char message[sizeof self->error->message];
    va_list list;
    va_start(list, format);
    (void)vsnprintf(message, sizeof message, format, list);
    va_end(list);
    int line = 1;
    for (const char *at = self->source; at < self->at; at++)
        line += *at == '\n';
    self->status = status;
    if (status == MOTLEY_INVALID)
        motley_error_set(self->error, status, "%s", message);
    else
        motley_error_set(self->error, status, "line %d: %s", line, message);
    return self->undefined;
}

bool jinja_charge(jinja *self, size_t work) {
    self->work += work;
    if (self->work > MAX_WORK)
        jinja_fail(self, MOTLEY_LIMIT, "it takes more than %d Mi steps and bytes", MAX_WORK >> 20);
    return self->status == MOTLEY_OK;
}

bool jinja_descend(jinja *self) {
    if (self->nesting == MAX_NESTING)
        jinja_fail(self, MOTLEY_LIMIT, "it nests more than %d deep", MAX_NESTING);
    const bool may = jinja_charge(self, VALUE_WORK / 8);
    self->nesting += may;
    return may;
}

json_t *value_keep(jinja *self, json_t *made) {
    if (json_array_append_new(self->values, made) != 0)
        return jinja_fail(self, MOTLEY_NO_MEMORY, "out of memory");
    (void)jinja_charge(self, VALUE_WORK + json_string_length(made));
    return made;
}

json_t *value_of_text(jinja *self, span text) {
    return value_keep(self, json_stringn_nocheck(text.data, text.size));
}

json_t *value_of_buffer(jinja *self, text_buffer *text) {
    json_t *value =
        text->failed ? value_keep(self, NULL) : value_of_text(self, span_of_buffer(text));
    free(text->data);
    return value;
}

json_t *value_of_integer(jinja *self, json_int_t number) {
    return value_keep(self, json_integer(number));
}

bool value_is_namespace(const jinja *self, const json_t *value) {
    for (size_t i = 0; json_is_object(value) && i < json_array_size(self->namespaces); i++)
        if (json_array_get(self->namespaces, i) == value)
            return true;
    return false;
}

/* Namespaces alone can change, so keeping them out of other values keeps cycles out. With the
 * limit on depth, Jansson's recursion is safe. */
static void check_storable(jinja *self, json_t *value, int depth) {
    const char *key = NULL;
    json_t *member = NULL;
    if (depth > MAX_VALUE_DEPTH || value_is_namespace(self, value))
        UNSUPPORTED(self, "a value nests more than %d deep, or holds a namespace", MAX_VALUE_DEPTH);
    if (!jinja_charge(self, 8 + json_array_size(self->namespaces)))
        return;
    for (size_t i = 0; i < json_array_size(value); i++)
        check_storable(self, json_array_get(value, i), depth + 1);
    json_object_foreach (value, key, member)
        check_storable(self, member, depth + 1);
}

void value_put(jinja *self, json_t *container, const char *key, json_t *item) {
    check_storable(self, item, 0);
    if (self->status == MOTLEY_OK &&
        (key ? json_object_set_nocheck(container, key, item) : json_array_append(container, item)))
        (void)value_keep(self, NULL);
}

bool value_is_true(const jinja *self, const json_t *value) {
    return json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
           json_array_size(value) || json_object_size(value) || value_is_namespace(self, value);
}

bool value_is_mapping(const jinja *self, const json_t *value) {
    return json_is_object(value) && value != self->undefined && !value_is_namespace(self, value);
}

static const char *type_name(const jinja *self, const json_t *value) {
    static const char *const names[] = {
        [JSON_OBJECT] = "a mapping", [JSON_ARRAY] = "a list",    [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a fraction", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "none"};
    return value && value != self->undefined ? names[json_typeof(value)] : "an undefined value";
}

static bool is_whole(const json_t *value) {
    return json_is_integer(value) || json_is_boolean(value);
}

json_int_t value_integer(jinja *self, const json_t *value) {
    if (!is_whole(value))
        UNSUPPORTED(self, "%s stands where a whole number is needed", type_name(self, value));
    return json_is_true(value) ? 1 : json_integer_value(value);
}

span value_text(jinja *self, json_t *value) {
    if (json_is_integer(value))
        value = value_keep(self, json_sprintf("%lld", json_integer_value(value)));
    if (json_is_boolean(value) || json_is_null(value))
        return span_of(json_is_null(value) ? "None" : json_is_true(value) ? "True" : "False");
    if (!json_is_string(value) && value != self->undefined)
        UNSUPPORTED(self, "writing %s as text is not supported", type_name(self, value));
    (void)jinja_charge(self, json_string_length(value));
    return span_of_json(value);
}

json_t *value_items(jinja *self, json_t *value) {
    if (json_is_array(value))
        return value;
    if (!json_is_string(value) && !json_is_object(value))
        return UNSUPPORTED(self, "%s has no items", type_name(self, value));
    json_t *items = value_keep(self, json_array()), *member = NULL;
    const char *key = NULL;
    json_object_foreach (value, key, member)
        value_put(self, items, NULL, value_of_text(self, span_of(key)));
    const span text = span_of_json(value);
    for (size_t start = 0, end = 0; start < text.size && self->status == MOTLEY_OK; start = end) {
        (void)span_next(text, &end);
        value_put(self, items, NULL, value_of_text(self, span_part(text, start, end)));
    }
    return items;
}

json_t *value_item(jinja *self, json_t *subject, json_t *key) {
    json_t *item = NULL;
    if (subject == self->undefined)
        return UNSUPPORTED(self, "an undefined value has no \"%s\"", value_text(self, key).data);
    if (json_is_string(key)) {
        item = json_object_get(subject, json_string_value(key));
    } else if (json_is_integer(key) && (json_is_array(subject) || json_is_string(subject))) {
        const json_t *items = value_items(self, subject);
        const json_int_t index = json_integer_value(key);
        item = json_array_get(items, (size_t)index + (index < 0 ? json_array_size(items) : 0));
    }
    return item ? item : self->undefined;
}

static json_int_t slice_end(jinja *self, const json_t *given, json_int_t count, bool is_backward,
                            json_int_t otherwise) {
    if (json_is_null(given))
        return otherwise;
    json_int_t index = value_integer(self, given);
    index += index < 0 ? count : 0;
    return index < 0 ? -(json_int_t)is_backward : index >= count ? count - is_backward : index;
}

json_t *value_slice(jinja *self, json_t *subject, json_t *start, json_t *stop, json_t *step) {
    const json_int_t stride = json_is_null(step) ? 1 : value_integer(self, step);
    if (json_is_object(subject) || !stride || stride < INT32_MIN || stride > INT32_MAX)
        return UNSUPPORTED(self, "%s cannot be sliced so", type_name(self, subject));
    const json_t *items = value_items(self, subject);
    const json_int_t count = (json_int_t)json_array_size(items);
    const bool is_backward = stride < 0;
    const json_int_t end = slice_end(self, stop, count, is_backward, is_backward ? -1 : count);
    json_t *list = value_keep(self, json_array());
    text_buffer text = {0};
    for (json_int_t i = slice_end(self, start, count, is_backward, is_backward ? count - 1 : 0);
         is_backward ? i > end : i < end; i += stride) {
        if (json_is_string(subject))
            text_add_span(&text, span_of_json(json_array_get(items, (size_t)i)));
        else
            value_put(self, list, NULL, json_array_get(items, (size_t)i));
    }
    return json_is_string(subject) ? value_of_buffer(self, &text) : list;
}

static bool are_equal(jinja *self, const json_t *left, const json_t *right) {
    if (is_whole(left) && is_whole(right))
        return value_integer(self, left) == value_integer(self, right);
    if (left == self->undefined || right == self->undefined)
        return left == right;
    (void)jinja_charge(self, 1 + json_string_length(left) / 16 + json_array_size(left));
    return json_equal(left, right);
}

static bool contains(jinja *self, json_t *whole, json_t *part) {
    if (json_is_string(whole) && json_is_string(part)) {
        const span text = value_text(self, whole), sought = span_of_json(part);
        return memmem(text.data, text.size, sought.data, sought.size) != NULL;
    }
    if (json_is_string(whole))
        UNSUPPORTED(self, "%s cannot be in a string", type_name(self, part));
    const json_t *items = value_items(self, whole);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (are_equal(self, json_array_get(items, i), part))
            return true;
    return false;
}

static json_t *calculate(jinja *self, const char *name, json_int_t a, json_int_t b) {
    json_int_t result = 0;
    bool overflows = false;
    if (*name == '<' || *name == '>')
        return json_boolean((*name == '<' ? a < b : a > b) || (name[1] == '=' && a == b));
    if (*name == '+' || *name == '-' || *name == '*')
        overflows = *name == '+'   ? __builtin_add_overflow(a, b, &result)
                    : *name == '-' ? __builtin_sub_overflow(a, b, &result)
                                   : __builtin_mul_overflow(a, b, &result);
    else if (b <= 0 || strcmp(name, "/") == 0)
        overflows = true;
    else /* Python rounds down */
        result = *name == '%' ? a % b + (a % b < 0 ? b : 0) : a / b - (a % b < 0);
    return overflows ? UNSUPPORTED(self, "%lld %s %lld is not supported", a, name, b)
                     : value_of_integer(self, result);
}

json_t *value_operate(jinja *self, const char *name, json_t *left, json_t *right) {
    if (strcmp(name, "==") == 0 || strcmp(name, "!=") == 0)
        return json_boolean(are_equal(self, left, right) == (*name == '='));
    if (strcmp(name, "in") == 0)
        return json_boolean(contains(self, right, left));
    if (*name == '~' || (*name == '+' && json_is_string(left) && json_is_string(right))) {
        text_buffer text = {0};
        text_add_span(&text, value_text(self, left));
        text_add_span(&text, value_text(self, right));
        return value_of_buffer(self, &text);
    }
    if (*name == '+' && json_is_array(left) && json_is_array(right)) {
        json_t *list = value_keep(self, json_copy(left));
        if (jinja_charge(self, 8 * (json_array_size(left) + json_array_size(right))) &&
            json_array_extend(list, right) != 0)
            return value_keep(self, NULL);
        return list;
    }
    if (is_whole(left) && is_whole(right))
        return calculate(self, name, value_integer(self, left), value_integer(self, right));
    return UNSUPPORTED(self, "%s %s %s is not supported", type_name(self, left), name,
                       type_name(self, right));
}
