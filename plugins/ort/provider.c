#include "provider.h"

#include "session.h"

#include <strings.h>

#define SUFFIX "ExecutionProvider"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SETTING(type, ...) MOTLEY_INIT(motley_setting, MOTLEY_SETTING_##type, __VA_ARGS__)

const motley_setting provider_settings[PROVIDER_SETTING_COUNT] = {
    SETTING(TEXT, "provider", "CPU", "the execution provider, such as QNN or OpenVINO", NULL),
    SETTING(TEXTS, "options", "", "the provider's options, each as KEY=VALUE", NULL),
    SETTING(TEXTS, "session_options", "", "ONNX Runtime's session keys, each as KEY=VALUE", NULL),
    SETTING(PATH, "library", "", "libonnxruntime.so, if not the one that configure found", NULL),
    SETTING(PATH, "provider_library", "", "the provider's library, if it comes on its own", NULL),
    SETTING(TEXT, "kind", "auto", "what the provider computes on", "auto cpu gpu npu dsp fpga"),
    SETTING(TEXT, "precision", "auto", "whether the provider keeps to the model's precision",
            "auto full lower"),
    SETTING(TEXT, "shapes", "auto", "whether the provider compiles for each size on its own",
            "auto fixed free")};

/* What each computes on unless its options say otherwise. */
static const struct known_provider {
    const char *name, *kind;
    const char *kind_option; /* its value may name another kind */
    bool has_full_precision; /* off the CPU too */
} known_providers[] = {{"CPU", "cpu", NULL, true},
                       {"XNNPACK", "cpu", NULL, true},
                       {"OpenVINO", "cpu", "device_type", false},
                       {"QNN", "npu", "backend_type", false},
                       {"CoreML", "npu", NULL, false},
                       {"VitisAI", "npu", NULL, false},
                       {"MIGraphX", "gpu", NULL, true},
                       {"WebGPU", "gpu", NULL, true},
                       {NULL, "npu", NULL, false}};

/* Settings */

static bool setting_is(const provider *self, const char *name, const char *value) {
    return strcmp(self->host->setting_text(self->host, name, 0), value) == 0;
}

static const char *path_if_set(const motley_host *host, const char *name) {
    const char *path = host->setting_text(host, name, 0);
    return path && *path ? path : NULL;
}

/* Takes "openvino" and "OpenVINOExecutionProvider" alike. */
static motley_status read_name(provider *self, const struct known_provider **out_known,
                               motley_error *error) {
    const char *given = self->host->setting_text(self->host, "provider", 0);
    size_t length = strlen(given);
    if (length > strlen(SUFFIX) && strcasecmp(given + length - strlen(SUFFIX), SUFFIX) == 0)
        length -= strlen(SUFFIX);
    if (!length || length >= sizeof self->name || given[strspn(given, NAME_CHARACTERS)])
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "plugins.ort.provider takes a name such as CPU or QNN, not \"%s\"",
                           given);
    memcpy(self->name, given, length);
    const struct known_provider *known = known_providers;
    while (known->name && strcasecmp(known->name, self->name) != 0)
        known++;
    if (known->name)
        memcpy(self->name, known->name, length);
    (void)snprintf(self->full_name, sizeof self->full_name, "%.*s" SUFFIX, (int)length,
                   known->name ? known->name : given);
    self->is_default = known == known_providers;
    *out_known = known;
    return MOTLEY_OK;
}

static const char *kind_of(const provider *self, const struct known_provider *known) {
    static const char *const kinds[] = {"npu", "gpu", "cpu"};
    if (!setting_is(self, "kind", "auto"))
        return self->host->setting_text(self->host, "kind", 0);
    const char *option =
        known->kind_option ? options_find(&self->provider_options, known->kind_option) : NULL;
    for (size_t i = 0; option && i < sizeof kinds / sizeof *kinds; i++)
        if (strcasestr(option, kinds[i]))
            return kinds[i];
    return option ? "npu" : known->kind;
}

static motley_status check_settings(const provider *self, motley_error *error) {
    if (options_find(&self->session_options, SESSION_NO_FALLBACK))
        return MOTLEY_FAIL(
            error, MOTLEY_USAGE,
            "plugins.ort.session_options may not have " SESSION_NO_FALLBACK
            "; with --prefer ort, Motley's own devices take what the provider leaves");
    const char *needless = self->provider_options.count ? "options"
                           : self->provider_path        ? "provider_library"
                           : !self->is_on_host          ? "kind"
                                                        : NULL;
    if (self->is_default && needless)
        return MOTLEY_FAIL(error, MOTLEY_USAGE,
                           "plugins.ort.%s does not go with the CPU provider; name another in "
                           "plugins.ort.provider",
                           needless);
    return MOTLEY_OK;
}

static motley_status read_settings(provider *self, motley_error *error) {
    const motley_host *host = self->host;
    const struct known_provider *known;
    MOTLEY_TRY(read_name(self, &known, error));
    self->library_path = path_if_set(host, "library");
    self->provider_path = path_if_set(host, "provider_library");
    MOTLEY_TRY(options_read(host, "options", &self->provider_options, error));
    MOTLEY_TRY(options_read(host, "session_options", &self->session_options, error));
    self->info.kind = kind_of(self, known);
    self->is_on_host = strcmp(self->info.kind, "cpu") == 0;
    /* A provider made for other hardware only emulates that on a CPU. */
    bool is_at_home = self->is_on_host && strcmp(known->kind, "cpu") == 0;
    self->takes_empty_tensors = is_at_home;
    self->has_full_precision = setting_is(self, "precision", "auto")
                                   ? is_at_home || known->has_full_precision
                                   : setting_is(self, "precision", "full");
    self->needs_fixed_shapes =
        setting_is(self, "shapes", "auto") ? !is_at_home : setting_is(self, "shapes", "fixed");
    return check_settings(self, error);
}

/* Finding the provider */

static void list_name(char *list, size_t size, const char *name, const char *detail) {
    const char *suffix = strstr(name, SUFFIX);
    int stem = (int)(suffix ? (size_t)(suffix - name) : strlen(name));
    size_t used = strlen(list);
    (void)snprintf(list + used, size - used, "%s%.*s%s", used ? ", " : "", stem, name, detail);
}

static motley_status find_built_in(provider *self, motley_error *error) {
    const library *ort = &self->ort;
    char **names, found[256] = "";
    int count;
    bool is_there = false;
    MOTLEY_TRY(library_check(ort, ort->api->GetAvailableProviders(&names, &count),
                             MOTLEY_UNSUPPORTED, error));
    for (int i = 0; i < count; i++) {
        list_name(found, sizeof found, names[i], "");
        if (strcasecmp(names[i], self->full_name) != 0)
            continue;
        memcpy(self->full_name, names[i], strlen(names[i]));
        is_there = true;
    }
    (void)library_check(ort, ort->api->ReleaseAvailableProviders(names, count), MOTLEY_OK, NULL);
    if (is_there)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                       "ONNX Runtime %s at %s has no provider %s, only %s; set plugins.ort.library "
                       "to a build with it, or plugins.ort.provider_library to the provider's own",
                       ort->version, self->library_path, self->name, found);
}

/* It stays registered as long as the process's environment lasts, which other runtimes share. */
static motley_status register_library(const provider *self, motley_error *error) {
    const library *ort = &self->ort;
    if (ort->release < PROVIDER_LIBRARY_RELEASE)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "plugins.ort.provider_library needs ONNX Runtime 1.%d, but %s is %s",
                           PROVIDER_LIBRARY_RELEASE, self->library_path, ort->version);
    MOTLEY_TRY(library_refuse_telemetry(self->provider_path, error));
    char *absolute = realpath(self->provider_path, NULL); /* else it is sought beside the library */
    if (!absolute)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "plugins.ort.provider_library: %s: %m",
                           self->provider_path);
    motley_error problem = MOTLEY_ERROR_INIT;
    OrtStatus *result =
        ort->api->RegisterExecutionProviderLibrary(ort->environment, self->full_name, absolute);
    free(absolute);
    if (library_check(ort, result, MOTLEY_UNSUPPORTED, &problem) == MOTLEY_OK ||
        strstr(problem.message, "already registered"))
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "plugins.ort.provider_library: %s: %s",
                       self->provider_path, problem.message);
}

static motley_status choose_device(provider *self, motley_error *error) {
    static const char *const on[] = {[OrtHardwareDeviceType_CPU] = " on a cpu",
                                     [OrtHardwareDeviceType_GPU] = " on a gpu",
                                     [OrtHardwareDeviceType_NPU] = " on an npu"};
    const OrtApi *api = self->ort.api;
    OrtHardwareDeviceType wanted = self->is_on_host ? OrtHardwareDeviceType_CPU
                                   : strcmp(self->info.kind, "gpu") == 0
                                       ? OrtHardwareDeviceType_GPU
                                       : OrtHardwareDeviceType_NPU;
    const OrtEpDevice *const *devices;
    size_t count;
    char found[256] = "";
    MOTLEY_TRY(library_check(&self->ort, api->GetEpDevices(self->ort.environment, &devices, &count),
                             MOTLEY_UNSUPPORTED, error));
    for (size_t i = 0; i < count; i++) {
        const char *name = api->EpDevice_EpName(devices[i]);
        OrtHardwareDeviceType type = api->HardwareDevice_Type(api->EpDevice_Device(devices[i]));
        if (type == wanted && strcasecmp(name, self->full_name) == 0) {
            self->chosen = devices[i];
            return MOTLEY_OK;
        }
        list_name(found, sizeof found, name, type <= OrtHardwareDeviceType_NPU ? on[type] : "");
    }
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                       "%s does not offer %s%s; found: %s; see plugins.ort.provider and .kind",
                       self->provider_path, self->name, on[wanted], found);
}

static motley_status find_provider(provider *self, motley_error *error) {
    if (!self->provider_path)
        return find_built_in(self, error);
    MOTLEY_TRY(register_library(self, error));
    return choose_device(self, error);
}

motley_status provider_start(provider *self, motley_error *error) {
    motley_status status = MOTLEY_OK;
    pthread_mutex_lock(&self->lock);
    if (!self->ort.api) {
        status = library_open(self->library_path, &self->ort, error);
        if (status == MOTLEY_OK)
            status = find_provider(self, error);
        if (status == MOTLEY_OK)
            status = session_try_options(self, error);
        if (status != MOTLEY_OK)
            library_close(&self->ort);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

/* The device */

static void lower_case(char *text) {
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text += 'a' - 'A';
}

static const char *pci_address(const provider *self) {
    if (!self->chosen)
        return NULL;
    const OrtApi *api = self->ort.api;
    return api->GetKeyValue(api->HardwareDevice_Metadata(api->EpDevice_Device(self->chosen)),
                            "pci_bus_id");
}

/* The provider is in the name, so that none inherits the costs learned of another. */
static void describe(provider *self) {
    const char *address = pci_address(self), *kind = self->info.kind;
    (void)snprintf(self->device_name, sizeof self->device_name, "ort-%s%s%s", self->name,
                   self->is_on_host ? "" : "-", self->is_on_host ? "" : kind);
    (void)snprintf(self->hardware, sizeof self->hardware, "pci-%s", address ? address : "");
    lower_case(self->device_name);
    lower_case(self->hardware);
    (void)snprintf(self->description, sizeof self->description, "%s provider of ONNX Runtime%s%s",
                   self->name, self->ort.api ? " " : "", self->ort.api ? self->ort.version : "");
    self->info = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .flags = MOTLEY_DEVICE_MERGES | MOTLEY_DEVICE_ON_REQUEST,
        .name = self->device_name, .kind = kind, .description = self->description,
        .hardware = self->is_on_host ? "host"
                    : address        ? self->hardware
                                     : self->device_name);
}

static motley_status set_up(provider *self, motley_error *error) {
    MOTLEY_TRY(read_settings(self, error));
    bool is_configured = self->library_path || !self->is_default;
    if (!self->library_path)
        self->library_path = ORT_LIBRARY;
    MOTLEY_TRY(is_configured ? provider_start(self, error)
                             : library_find(self->library_path, error));
    describe(self);
    return MOTLEY_OK;
}

motley_status provider_create(const motley_host *host, provider **out_provider,
                              motley_error *error) {
    provider *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (provider){.host = host, .lock = PTHREAD_MUTEX_INITIALIZER, .helpers = CREW_INIT};
    motley_status status = set_up(self, error);
    if (status == MOTLEY_OK)
        *out_provider = self;
    else
        provider_destroy(self);
    return status;
}

void provider_destroy(provider *self) {
    crew_dismiss(&self->helpers);
    model_free(&self->last_accepted);
    library_close(&self->ort);
    options_free(&self->provider_options);
    options_free(&self->session_options);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
