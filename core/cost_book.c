/* Opens and closes the book, and gives devices the keys that their costs are kept under. */
#include "cost_book.h"

#include "support/hash.h"

/* A plugin's settings may choose its kernels or, for a simulated device, its speed. */
static uint64_t hash_plugin(uint64_t hash, const plugin *owner) {
    hash = hash_text(hash_text(hash, owner->info.name), owner->info.version);
    for (uint32_t i = 0; i < owner->settings.all.count; i++) {
        const setting *value = &owner->settings.all.items[i];
        hash = hash_real(hash_word(hash, (uint64_t)value->integer), value->real);
        bool is_number = value->declared.type != MOTLEY_SETTING_TEXT &&
                         value->declared.type < MOTLEY_SETTING_TEXTS;
        for (uint32_t k = 0; !is_number && k < value->texts.count; k++)
            hash = hash_text(hash, value->texts.items[k]);
    }
    return hash;
}

static uint64_t hardware_key(const motley_runtime *runtime, const device *first) {
    const motley_profile *profile = first->info.profile;
    uint64_t hash = hash_text(hash_text(0, first->info.hardware), profile->name);
    if (!(first->info.flags & MOTLEY_DEVICE_SIMULATED))
        return hash_word(hash, runtime->threads); /* the host's figures are its budget's */
    for (uint32_t i = 0; i < SPEED_FIGURE_COUNT; i++)
        hash = hash_real(hash, profile_figure(profile, i));
    return hash_plugin(hash, first->owner);
}

static uint64_t device_key(const motley_runtime *runtime, const device *where) {
    const device *first = runtime->devices.items[where->info.hardware_index];
    uint64_t hash = hash_text(hash_text(0, where->info.name), where->info.description);
    if (where->info.flags & MOTLEY_DEVICE_SIMULATED)
        hash = hash_word(hash, hardware_key(runtime, first));
    hash = hash_word(hash_text(hash, where->info.profile->name), runtime->allow_lower_precision);
    return hash_plugin(hash, where->owner);
}

motley_status costs_create(motley_runtime *runtime, motley_error *error) {
    const char *path = settings_find(&runtime->settings, "costs_file")->texts.items[0];
    cost_book *book;
    if (!ARENA_NEW(&runtime->memory, book, 1) ||
        !ARENA_NEW(&runtime->memory, book->device_keys, runtime->devices.count) ||
        !ARENA_NEW(&runtime->memory, book->hardware, runtime->devices.count) ||
        pthread_mutex_init(&book->lock, NULL) != 0)
        return OUT_OF_MEMORY(error);
    book->path = *path ? path : NULL;
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        const device *each = runtime->devices.items[i];
        book->device_keys[i] = device_key(runtime, each);
        book->hardware[i].key = each->info.hardware_index == i ? hardware_key(runtime, each) : 0;
        book->hardware[i].correction = 1;
        book->hardware[i].weight = OVERHEAD_SECONDS;
    }
    runtime->costs = book;
    cost_file_load(runtime);
    return MOTLEY_OK;
}

void costs_destroy(motley_runtime *runtime) {
    if (!runtime->costs)
        return;
    cost_file_save(runtime);
    (void)pthread_mutex_destroy(&runtime->costs->lock);
    arena_free(&runtime->costs->memory);
}
