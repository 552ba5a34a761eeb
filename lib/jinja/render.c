/* Walks the tree. */
#include "internal.h"

typedef enum outcome { GO_ON, BROKE, CONTINUED } outcome;

static json_t *evaluate(jinja *self, const node *tree, const scope *names);
static outcome execute(jinja *self, const node *tree, const scope *names, text_buffer *output);

static scope inner_scope(jinja *self, const scope *outer) {
    return (scope){value_keep(self, json_object()), outer};
}

static void assign(jinja *self, const scope *names, const char *name, json_t *value) {
    if (self->status == MOTLEY_OK && json_object_set_nocheck(names->variables, name, value) != 0)
        (void)value_keep(self, NULL);
}

static json_t *look_up(jinja *self, const char *name, const scope *names) {
    for (; names; names = names->outer)
        if (json_object_get(names->variables, name))
            return json_object_get(names->variables, name);
    return builtin_is_function(name) ? json_true() : self->undefined; /* templates ask for them */
}

/* A subject may be a namespace, so these are not stored as values are. */
static arguments evaluate_all(jinja *self, const node *first, const scope *names) {
    const scope keywords = inner_scope(self, NULL);
    const arguments given = {value_keep(self, json_array()), keywords.variables};
    for (const node *item = first; item && self->status == MOTLEY_OK; item = item->next) {
        json_t *value = evaluate(self, item->kind == N_KEYWORD ? item->first : item, names);
        if (item->kind == N_KEYWORD)
            assign(self, &keywords, item->name, value);
        else if (json_array_append(given.list, value) != 0)
            (void)value_keep(self, NULL);
    }
    return given;
}

static json_t *call(jinja *self, const node *tree, arguments given) {
    const node *macro = NULL;
    for (size_t i = 0; tree->kind == N_CALL && i < self->macro_count; i++)
        if (strcmp(self->macros[i]->name, tree->name) == 0)
            macro = self->macros[i];
    if (!macro)
        return builtin_call(self, tree->kind, tree->name, given);
    const scope names = inner_scope(self, self->globals);
    size_t place = 0, left = json_array_size(given.list) + json_object_size(given.named);
    for (const node *parameter = macro->first->first; parameter; parameter = parameter->next) {
        json_t *value = json_array_get(given.list, place++);
        value = value ? value : json_object_get(given.named, parameter->name);
        left -= value != NULL;
        if (!value && parameter->kind == N_KEYWORD)
            value = evaluate(self, parameter->first, &names);
        assign(self, &names, parameter->name, value ? value : self->undefined);
    }
    if (left)
        return UNSUPPORTED(self, "the macro \"%s\" does not take these arguments", macro->name);
    return evaluate(self, macro->last, &names);
}

static json_t *collect(jinja *self, node_kind kind, const json_t *items) {
    json_t *result = value_keep(self, kind == N_DICT ? json_object() : json_array());
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *key = kind == N_DICT ? json_string_value(json_array_get(items, i++)) : NULL;
        if (kind == N_DICT && !key)
            return UNSUPPORTED(self, "a key that is no string is not supported");
        value_put(self, result, key, json_array_get(items, i));
    }
    return result;
}

/* The kinds that need the values of all their children. */
static json_t *apply(jinja *self, const node *tree, const scope *names) {
    const arguments given = evaluate_all(self, tree->first, names);
    const json_t *list = given.list;
    if (self->status != MOTLEY_OK)
        return self->undefined;
    self->at = tree->at;
    if (tree->kind == N_LIST || tree->kind == N_DICT)
        return collect(self, tree->kind, list);
    if (tree->kind == N_SLICE)
        return value_slice(self, json_array_get(list, 0), json_array_get(list, 1),
                           json_array_get(list, 2), json_array_get(list, 3));
    return call(self, tree, given);
}

static json_t *combine(jinja *self, const node *tree, const scope *names) {
    json_t *left = evaluate(self, tree->first, names);
    const bool is_or = strcmp(tree->name, "or") == 0;
    if (is_or || strcmp(tree->name, "and") == 0)
        return value_is_true(self, left) == is_or ? left : evaluate(self, tree->last, names);
    json_t *right = evaluate(self, tree->last, names);
    self->at = tree->at;
    return tree->kind == N_ITEM ? value_item(self, left, right)
                                : value_operate(self, tree->name, left, right);
}

/* The child that an N_CHOICE or N_IF picks, or NULL. */
static const node *choose(jinja *self, const node *tree, const scope *names) {
    const node *then = tree->first->next;
    return value_is_true(self, evaluate(self, tree->first, names)) ? then : then->next;
}

static json_t *evaluate(jinja *self, const node *tree, const scope *names) {
    if (!tree || !jinja_descend(self))
        return self->undefined;
    json_t *value = NULL;
    if (tree->kind == N_LITERAL) {
        value = tree->value;
    } else if (tree->kind == N_VARIABLE) {
        value = look_up(self, tree->name, names);
    } else if (tree->kind == N_NOT) {
        value = json_boolean(!value_is_true(self, evaluate(self, tree->first, names)));
    } else if (tree->kind == N_CHOICE) {
        value = evaluate(self, choose(self, tree, names), names);
    } else if (tree->kind == N_OPERATOR || tree->kind == N_ITEM) {
        value = combine(self, tree, names);
    } else if (tree->kind == N_BLOCK) {
        const scope inner = inner_scope(self, names);
        text_buffer text = {0};
        (void)execute(self, tree, &inner, &text);
        value = value_of_buffer(self, &text);
    } else {
        value = apply(self, tree, names);
    }
    self->nesting--;
    return value;
}

static scope scope_of_item(jinja *self, const node *variables, json_t *item, const scope *outer) {
    const scope names = inner_scope(self, outer);
    const bool unpacks = variables->first != variables->last;
    size_t place = 0;
    for (const node *variable = variables->first; variable; variable = variable->next) {
        json_t *value = unpacks ? json_array_get(item, place++) : item;
        if (!value)
            UNSUPPORTED(self, "an item has too few values to unpack");
        assign(self, &names, variable->name, value);
    }
    if (unpacks && place < json_array_size(item))
        UNSUPPORTED(self, "an item has too many values to unpack");
    return names;
}

static json_t *describe_turn(jinja *self, const json_t *items, size_t turn) {
    const json_int_t index = (json_int_t)turn, count = (json_int_t)json_array_size(items);
    (void)jinja_charge(self, 1024);
    return value_keep(self, json_pack("{si si sI sI sI sI sI sb sb sO* sO*}", "depth", 1, "depth0",
                                      0, "index0", index, "index", index + 1, "revindex0",
                                      count - index - 1, "revindex", count - index, "length", count,
                                      "first", index == 0, "last", index + 1 == count, "previtem",
                                      json_array_get(items, turn - 1), "nextitem",
                                      json_array_get(items, turn + 1)));
}

static outcome run_loop(jinja *self, const node *loop, const scope *outer, text_buffer *output) {
    const node *variables = loop->first, *condition = variables->next->next,
               *body = condition->next;
    const json_t *all = value_items(self, evaluate(self, variables->next, outer));
    json_t *items = value_keep(self, json_array());
    for (size_t i = 0; i < json_array_size(all) && self->status == MOTLEY_OK; i++) {
        const scope names = scope_of_item(self, variables, json_array_get(all, i), outer);
        if (value_is_true(self, evaluate(self, condition, &names)))
            value_put(self, items, NULL, json_array_get(all, i));
    }
    for (size_t i = 0; i < json_array_size(items) && self->status == MOTLEY_OK; i++) {
        const scope names = scope_of_item(self, variables, json_array_get(items, i), outer);
        assign(self, &names, "loop", describe_turn(self, items, i));
        if (execute(self, body, &names, output) == BROKE)
            break;
    }
    return json_array_size(items) ? GO_ON : execute(self, body->next, outer, output);
}

static void run_set(jinja *self, const node *target, json_t *value, const scope *names) {
    if (target->kind == N_VARIABLE) {
        assign(self, names, target->name, value);
        return;
    }
    json_t *subject = evaluate(self, target->first, names);
    if (!value_is_namespace(self, subject))
        UNSUPPORTED(self, "\"%s\" is no namespace", target->first->name);
    value_put(self, subject, json_string_value(target->last->value), value);
}

static outcome execute(jinja *self, const node *tree, const scope *names, text_buffer *output) {
    if (!tree || !jinja_descend(self))
        return GO_ON;
    outcome result = tree->kind == N_BREAK ? BROKE : tree->kind == N_CONTINUE ? CONTINUED : GO_ON;
    self->at = tree->at;
    if (tree->kind == N_BLOCK)
        for (const node *child = tree->first; child && result == GO_ON; child = child->next)
            result = execute(self, child, names, output);
    else if (tree->kind == N_OUTPUT)
        text_add_span(output, value_text(self, evaluate(self, tree->first, names)));
    else if (tree->kind == N_IF)
        result = execute(self, choose(self, tree, names), names, output);
    else if (tree->kind == N_FOR)
        result = run_loop(self, tree, names, output);
    else if (tree->kind == N_SET)
        run_set(self, tree->first, evaluate(self, tree->last, names), names);
    else if (tree->kind == N_MACRO && self->macro_count == MAX_MACROS)
        jinja_fail(self, MOTLEY_LIMIT, "it has more than %d macros", MAX_MACROS);
    else if (tree->kind == N_MACRO)
        self->macros[self->macro_count++] = tree;
    self->nesting--;
    return result;
}

static void render(jinja *self, const json_t *variables, text_buffer *output) {
    const node *tree = parse_template(self);
    const scope given = {(json_t *)variables, NULL}, globals = inner_scope(self, &given);
    self->globals = &globals;
    text_clear(output);
    (void)execute(self, tree, &globals, output);
    self->globals = NULL;
    if (output->failed)
        (void)value_keep(self, NULL);
    else if (strlen(output->data) != output->size)
        jinja_fail(self, MOTLEY_INVALID, "the text holds a NUL character");
}

motley_status jinja_render(const char *source, const json_t *variables, char **out_text,
                           motley_error *error) {
    /* Jinja reads any ending of a line as \n, and drops the last. */
    text_buffer lines = {0}, output = {0};
    text_add_replaced(&lines, span_of(source), span_of("\r\n"), span_of("\n"));
    for (size_t i = 0; i < lines.size; i++)
        if (lines.data[i] == '\r')
            lines.data[i] = '\n';
    if (lines.size && lines.data[lines.size - 1] == '\n')
        lines.data[--lines.size] = '\0';

    jinja self = {.error = error,
                  .source = lines.data,
                  .at = lines.data,
                  .spare.name = "",
                  .values = json_array(),
                  .namespaces = json_array(),
                  .undefined = json_object()};
    if (lines.failed || !self.values || !self.namespaces || !self.undefined)
        self.status = MOTLEY_FAIL(error, MOTLEY_NO_MEMORY, "out of memory");
    else
        render(&self, variables, &output);
    for (node *made = self.newest, *before = NULL; made; made = before) {
        before = made->made_before;
        free(made);
    }
    json_decref(self.values);
    json_decref(self.namespaces);
    json_decref(self.undefined);
    free(lines.data);
    if (self.status == MOTLEY_OK)
        *out_text = output.data;
    else
        free(output.data);
    return self.status;
}
