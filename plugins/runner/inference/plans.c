/* Keeps loaded models and their plans, so that only the first of many jobs pays for them. */
#include "inference.h"

#include <stdlib.h>

/* A model with more plans than this is dropped once no job uses it. */
enum { MAX_MODELS = 16, MAX_PLANS = 4 };

static void free_models(const motley_api *api, model *list) {
    for (model *next; list; list = next) {
        next = list->next;
        for (kept_plan *kept; (kept = list->plans);) {
            list->plans = kept->next;
            api->plan_release(kept->plan);
            free(kept->key);
            free(kept);
        }
        api->graph_release(list->graph);
        free(list->key);
        free(list);
    }
}

/* Frees the unused models past the first `most` and `most_bytes`, outside the lock. */
static void trim(runner *owner, uint32_t most, uint64_t most_bytes) {
    model *dropped = NULL;
    (void)pthread_mutex_lock(&owner->lock);
    for (model **place = &owner->models, *each; (each = *place);) {
        uint64_t bytes = each->info->constant_bytes;
        bool fits = most && bytes <= most_bytes && each->plan_count <= MAX_PLANS;
        if (fits) {
            most--;
            most_bytes -= bytes;
        }
        if (fits || each->users) {
            place = &each->next;
            continue;
        }
        *place = each->next;
        each->next = dropped;
        dropped = each;
    }
    (void)pthread_mutex_unlock(&owner->lock);
    free_models(owner->api, dropped);
}

void models_forget(void *owner) {
    trim(owner, 0, 0);
}

void model_give_back(runner *owner, model *used) {
    (void)pthread_mutex_lock(&owner->lock);
    used->users--;
    (void)pthread_mutex_unlock(&owner->lock);
    trim(owner, MAX_MODELS, (uint64_t)owner->host->setting_int(owner->host, "memory_limit"));
}

/* Takes the text of `stream`; NULL when memory was out. */
static char *finish_key(FILE *stream, char **text) {
    bool has_failed = ferror(stream);
    if (fclose(stream) == 0 && !has_failed)
        return *text;
    free(*text);
    return NULL;
}

/* The inputs' names decide which of the model's defaults become constants. */
static char *model_key(const motley_job_request *request) {
    char *text = NULL;
    size_t size;
    FILE *key = open_memstream(&text, &size);
    if (!key)
        return NULL;
    (void)fputs(request->model, key);
    for (uint32_t i = 0; i < request->input_count; i++)
        (void)fprintf(key, " %zu:%s", strlen(request->input_names[i]), request->input_names[i]);
    return finish_key(key, &text);
}

static bool is_pure(const motley_graph_info *graph) {
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const motley_node *node = graph->nodes[i];
        if (node->flags & MOTLEY_NODE_IMPURE)
            return false;
        for (uint32_t child = 0; child < node->child_count; child++)
            if (node->children[child] && !is_pure(node->children[child]))
                return false;
    }
    return true;
}

static motley_status load(runner *owner, motley_job *job, model *loaded, motley_error *error) {
    const char *path;
    MOTLEY_TRY(job->model_path(job, &path, error));
    motley_load_options options =
        MOTLEY_INIT(motley_load_options, .overrides = job->request->input_names,
                    .override_count = job->request->input_count);
    MOTLEY_TRY(owner->api->graph_load(owner->host->runtime, path, &options, &loaded->graph, error));
    loaded->info = owner->api->graph_describe(loaded->graph);
    loaded->is_pure = is_pure(loaded->info);
    motley_status rows = owner->api->graph_check_rows(loaded->graph, &loaded->rows);
    return rows == MOTLEY_NO_MEMORY ? OUT_OF_MEMORY(error) : MOTLEY_OK;
}

/* With the lock held. */
static void put_first(runner *owner, model *used) {
    used->users++;
    used->next = owner->models;
    owner->models = used;
}

static model *take_kept(runner *owner, const char *key) {
    (void)pthread_mutex_lock(&owner->lock);
    model **place = &owner->models;
    while (*place && strcmp((*place)->key, key) != 0)
        place = &(*place)->next;
    model *found = *place;
    if (found) {
        *place = found->next;
        put_first(owner, found);
    }
    (void)pthread_mutex_unlock(&owner->lock);
    return found;
}

motley_status model_take(runner *owner, motley_job *job, model **out_model, motley_error *error) {
    char *key = model_key(job->request);
    *out_model = key ? take_kept(owner, key) : NULL;
    model *loaded = key && !*out_model ? malloc(sizeof *loaded) : NULL;
    if (!loaded) {
        free(key);
        return *out_model ? MOTLEY_OK : OUT_OF_MEMORY(error);
    }
    *loaded = (model){.key = key, .rows = MOTLEY_ERROR_INIT};
    motley_status status = load(owner, job, loaded, error);
    if (status != MOTLEY_OK) {
        free_models(owner->api, loaded);
        return status;
    }
    (void)pthread_mutex_lock(&owner->lock);
    put_first(owner, loaded);
    (void)pthread_mutex_unlock(&owner->lock);
    *out_model = loaded;
    return MOTLEY_OK;
}

static bool is_listed(const char *list, const char *name) {
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

/* Only then does a plan gain from knowing the shapes: it can share a batch among the devices. */
static bool spans_hardware(const inference *work) {
    const motley_device_info *device, *first = NULL;
    for (uint32_t i = 0; (device = work->owner->api->runtime_device(work->owner->host->runtime, i));
         i++) {
        if (!is_listed(work->job->devices, device->name))
            continue;
        if (first && device->hardware_index != first->hardware_index)
            return true;
        first = device;
    }
    return false;
}

static char *plan_key(const motley_plan_options *options) {
    char *text = NULL, shape[MOTLEY_SHAPE_TEXT_SIZE];
    size_t size;
    FILE *key = open_memstream(&text, &size);
    if (!key)
        return NULL;
    (void)fprintf(key, "%s %s ", options->devices, options->prefer);
    for (uint32_t i = 0; i < options->input_shape_count; i++)
        (void)fputs(motley_shape_text(options->input_shapes[i], NULL, shape), key);
    return finish_key(key, &text);
}

static motley_status find_plan(const inference *work, const motley_plan_options *options,
                               motley_plan **out_plan, motley_error *error) {
    runner *owner = work->owner;
    char *key = plan_key(options);
    (void)pthread_mutex_lock(&owner->lock);
    kept_plan *found = work->used->plans;
    while (key && found && strcmp(found->key, key) != 0)
        found = found->next;
    (void)pthread_mutex_unlock(&owner->lock);
    if (key && found) {
        free(key);
        *out_plan = found->plan;
        return MOTLEY_OK;
    }
    kept_plan *kept = key ? malloc(sizeof *kept) : NULL;
    motley_status status =
        kept ? owner->api->plan_create(work->used->graph, options, out_plan, error)
             : OUT_OF_MEMORY(error);
    if (status != MOTLEY_OK) {
        free(key);
        free(kept);
        return status;
    }
    (void)pthread_mutex_lock(&owner->lock);
    *kept = (kept_plan){work->used->plans, key, *out_plan};
    work->used->plans = kept;
    work->used->plan_count++;
    (void)pthread_mutex_unlock(&owner->lock);
    return MOTLEY_OK;
}

static void tell_placement(const inference *work, const motley_plan *plan) {
    char line[256] = "placed on ";
    char *list = line + strlen(line);
    const motley_region_info *region;
    for (uint32_t i = 0; (region = work->owner->api->plan_region(plan, i)); i++)
        if (!is_listed(list, region->device->name))
            (void)snprintf(list + strlen(list), sizeof line - strlen(line), "%s%s",
                           *list ? "," : "", region->device->name);
    if (*list)
        work->job->log(work->job, line);
}

motley_status open_session(const inference *work, motley_tensor *const *batch,
                           motley_session **out_session, motley_error *error) {
    const motley_api *api = work->owner->api;
    uint32_t count = spans_hardware(work) ? work->used->info->input_count : 0;
    const motley_view **shapes = calloc(count + 1, sizeof *shapes);
    if (!shapes)
        return OUT_OF_MEMORY(error);
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = api->tensor_view(batch[i]);
    motley_plan_options options =
        MOTLEY_INIT(motley_plan_options, .devices = work->job->devices, .prefer = work->job->prefer,
                    .input_shapes = shapes, .input_shape_count = count);
    motley_plan *plan;
    motley_status status = find_plan(work, &options, &plan, error);
    free(shapes);
    if (status != MOTLEY_OK)
        return status;
    tell_placement(work, plan);
    uint32_t budget = api->runtime_threads(work->owner->host->runtime);
    motley_session_options limits = MOTLEY_INIT(
        motley_session_options, .threads = work->job->threads < budget ? work->job->threads : 0,
        .priority = work->job->priority);
    return api->session_create(plan, &limits, out_session, error);
}
