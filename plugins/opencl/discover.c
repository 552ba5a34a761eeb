#include "discover.h"

#include "process.h"

#include <glob.h>
#include <stdlib.h>

/* Queries of extensions, which not every release of the headers has. */
enum {
    PCI_BUS_INFO_KHR = 0x410F,
    PCI_BUS_ID_NV = 0x4008,
    PCI_SLOT_ID_NV = 0x4009,
    PCI_DOMAIN_ID_NV = 0x400A,
    TOPOLOGY_AMD = 0x4037,
    GLOBAL_FREE_MEMORY_AMD = 0x4039
};
enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, MAX_PLATFORMS = 16 };

#define SOFTWARE_HINT "plugins.opencl.software=true allows a device that runs on the CPU"

/* Listing the platforms loads every installed driver, PoCL's LLVM too. So first ask the kernel. */
static bool may_have_gpu(void) {
    static const char *const patterns[] = {"/dev/dri/renderD*", "/dev/nvidiactl", "/dev/kfd",
                                           "/dev/dxg",          "/dev/mali*",     "/dev/kgsl*",
                                           "/dev/galcore",      "/dev/pvr*",      "/dev/accel/*"};
    bool found = false;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns && !found; i++) {
        glob_t matches = {0};
        found = glob(patterns[i], GLOB_NOSORT, NULL, &matches) == 0;
        globfree(&matches);
    }
    return found;
}

static bool ask(const opencl_device *device, cl_device_info what, void *answer, size_t size) {
    return device->cl->clGetDeviceInfo(device->id, what, size, answer, NULL) == CL_SUCCESS;
}

static cl_uint ask_number(const opencl_device *device, cl_device_info what) {
    cl_uint number = 0;
    return ask(device, what, &number, sizeof number) ? number : 0;
}

typedef struct pci_address {
    cl_uint domain, bus, slot, function;
} pci_address;

static bool ask_address(const opencl_device *device, pci_address *out) {
    const cl_uint vendor = ask_number(device, CL_DEVICE_VENDOR_ID);
    struct {
        cl_uint type;
        cl_uchar unused[17], bus, slot, function;
    } topology = {0};
    if (ask(device, PCI_BUS_INFO_KHR, out, sizeof *out))
        return true;
    if (vendor == VENDOR_NVIDIA && ask(device, PCI_BUS_ID_NV, &out->bus, sizeof out->bus)) {
        const cl_uint place = ask_number(device, PCI_SLOT_ID_NV);
        *out = (pci_address){ask_number(device, PCI_DOMAIN_ID_NV), out->bus, place >> 3, place & 7};
        return true;
    }
    if (vendor != VENDOR_AMD || !ask(device, TOPOLOGY_AMD, &topology, sizeof topology))
        return false;
    *out = (pci_address){0, topology.bus, topology.slot, topology.function};
    return topology.type == 1;
}

/* Only AMD's driver tells what other programs hold. Elsewhere an allocation fails, and the core
 * evicts. */
static uint64_t usable_memory(const opencl_device *device) {
    const uint64_t limit = (uint64_t)device->host->setting_int(device->host, "memory_limit");
    cl_ulong bytes = 0;
    size_t free_kib[4] = {0};
    (void)ask(device, CL_DEVICE_GLOBAL_MEM_SIZE, &bytes, sizeof bytes);
    if (ask_number(device, CL_DEVICE_VENDOR_ID) == VENDOR_AMD &&
        ask(device, GLOBAL_FREE_MEMORY_AMD, free_kib, sizeof free_kib) && free_kib[0] &&
        free_kib[0] < bytes / 1024)
        bytes = free_kib[0] * 1024;
    return limit && limit < bytes ? limit : bytes;
}

/* OpenCL tells neither the lanes of a unit nor any bandwidth, so these are usual figures. */
static void estimate_profile(opencl_device *device, bool is_software) {
    const cl_uint vendor = ask_number(device, CL_DEVICE_VENDOR_ID);
    const double lanes = is_software ? 1 : vendor == VENDOR_NVIDIA || vendor == VENDOR_AMD ? 64 : 8;
    const double megahertz = ask_number(device, CL_DEVICE_MAX_CLOCK_FREQUENCY);
    const double flops = 2 * lanes * ask_number(device, CL_DEVICE_MAX_COMPUTE_UNITS) *
                         (megahertz > 100 ? megahertz : 1000) * 1e6;
    const bool is_unified = is_software || ask_number(device, CL_DEVICE_HOST_UNIFIED_MEMORY);
    device->profile = (motley_profile)MOTLEY_INIT(
        motley_profile, .name = device->model, .kind = is_software ? "cpu" : "gpu",
        .vendor = device->vendor,
        .source = "memory from the driver; speeds estimated from its units and clock",
        .float32_flops = flops, .memory_bytes = usable_memory(device),
        .memory_bandwidth = is_software  ? 1e9
                            : is_unified ? 25e9
                                         : 250e9,
        .link_bandwidth = 8e9, .link_seconds = 20e-6);
}

/* A software device is hardware of its own, or the core would never run it beside `cpu`. */
static void describe(opencl_device *device, uint32_t index, bool is_software) {
    pci_address at = {0};
    (void)ask(device, CL_DEVICE_NAME, device->model, sizeof device->model - 1);
    (void)ask(device, CL_DEVICE_VENDOR, device->vendor, sizeof device->vendor - 1);
    (void)snprintf(device->name, sizeof device->name, index ? "opencl-%u" : "opencl", index + 1);
    if (!is_software && ask_address(device, &at))
        (void)snprintf(device->hardware, sizeof device->hardware, "pci-%04x:%02x:%02x.%x",
                       at.domain, at.bus, at.slot, at.function);
    else
        (void)snprintf(device->hardware, sizeof device->hardware, "%s", device->name);
    (void)snprintf(device->description, sizeof device->description, "%s, through OpenCL%s",
                   device->model, is_software ? " (a software device)" : "");
    estimate_profile(device, is_software);
    device->buffer_alignment = (ask_number(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) + 7) / 8;
    device->buffer_alignment += !device->buffer_alignment;
    device->largest_buffer = UINT64_MAX;
    (void)ask(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &device->largest_buffer, sizeof(cl_ulong));
    cl_device_fp_config floats = 0;
    (void)ask(device, CL_DEVICE_SINGLE_FP_CONFIG, &floats, sizeof floats);
    device->can_divide_exactly = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    device->info = (motley_device_info)MOTLEY_INIT(
        motley_device_info, .flags = MOTLEY_DEVICE_MERGES | MOTLEY_DEVICE_ASYNCHRONOUS,
        .name = device->name, .kind = device->profile.kind, .hardware = device->hardware,
        .description = device->description, .space = index + 1, .profile = &device->profile);
}

/* The embedded profile makes them an extension. */
static bool has_wide_integers(const opencl_device *device) {
    char text[16384] = "";
    (void)ask(device, CL_DEVICE_PROFILE, text, sizeof text - 1);
    return strcmp(text, "EMBEDDED_PROFILE") != 0 ||
           (ask(device, CL_DEVICE_EXTENSIONS, text, sizeof text - 1) &&
            strstr(text, "cles_khr_int64"));
}

static bool can_run_kernels(const opencl_device *device) {
    size_t group = 0;
    char version[256] = "";
    (void)ask(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, &group, sizeof group);
    (void)ask(device, CL_DEVICE_OPENCL_C_VERSION, version, sizeof version - 1);
    return ask_number(device, CL_DEVICE_AVAILABLE) &&
           ask_number(device, CL_DEVICE_COMPILER_AVAILABLE) &&
           ask_number(device, CL_DEVICE_ENDIAN_LITTLE) && group >= GPU_GROUP_SIZE &&
           strcmp(version, "OpenCL C 1.2") >= 0 && has_wide_integers(device);
}

/* Two drivers may offer one card. */
static bool is_known(const opencl_plugin *self, const opencl_device *device) {
    for (uint32_t i = 0; i < self->device_count; i++)
        if (strcmp(self->devices[i]->hardware, device->hardware) == 0)
            return true;
    return false;
}

static motley_status add_device(opencl_plugin *self, cl_device_id id, uint32_t *unfit,
                                motley_error *error) {
    opencl_device *device = malloc(sizeof *device);
    if (!device)
        return OUT_OF_MEMORY(error);
    *device = (opencl_device){
        .host = self->host, .cl = &self->cl, .id = id, .lock = PTHREAD_MUTEX_INITIALIZER};
    cl_device_type type = 0;
    (void)ask(device, CL_DEVICE_TYPE, &type, sizeof type);
    describe(device, self->device_count, type & CL_DEVICE_TYPE_CPU);
    if (!can_run_kernels(device) || is_known(self, device)) {
        ++*unfit;
        free(device);
        return MOTLEY_OK;
    }
    self->devices[self->device_count++] = device;
    /* CLBlast reaches about half of a device's peak. */
    const gpu_device_options options = {self->host,
                                        &opencl_backend,
                                        device,
                                        device->profile.float32_flops / 2 + 1,
                                        device->profile.memory_bandwidth,
                                        .launch_seconds = 10e-6};
    return gpu_device_create(&options, &device->gpu, error);
}

static motley_status add_devices(opencl_plugin *self, cl_device_type types, uint32_t *unfit,
                                 motley_error *error) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (self->cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return MOTLEY_OK;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS; i++) {
        cl_device_id ids[MAX_DEVICES];
        cl_uint count = 0;
        if (self->cl.clGetDeviceIDs(platforms[i], types, MAX_DEVICES, ids, &count) != CL_SUCCESS)
            continue;
        for (cl_uint k = 0; k < count && k < MAX_DEVICES && self->device_count < MAX_DEVICES; k++)
            MOTLEY_TRY(add_device(self, ids[k], unfit, error));
    }
    return MOTLEY_OK;
}

static motley_status start_drivers(opencl_plugin *self, bool allows_software, uint32_t *unfit,
                                   motley_error *error) {
    MOTLEY_TRY(library_load_opencl(&self->cl, error));
    MOTLEY_TRY(add_devices(self, CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR, unfit, error));
    if (allows_software)
        MOTLEY_TRY(add_devices(self, CL_DEVICE_TYPE_CPU, unfit, error));
    return MOTLEY_OK;
}

motley_status discover_devices(opencl_plugin *self, motley_error *error) {
    const bool allows_software = self->host->setting_int(self->host, "software");
    uint32_t unfit = 0;
    if (!allows_software && !may_have_gpu())
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no GPU; " SOFTWARE_HINT);
    process_state before;
    if (!process_save(&before))
        return OUT_OF_MEMORY(error);
    const motley_status status = start_drivers(self, allows_software, &unfit, error);
    process_restore(&before);
    MOTLEY_TRY(status);
    if (self->device_count)
        return library_load_clblast(&self->cl, error);
    if (unfit)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "no device has a compiler for OpenCL C 1.2, 64-bit integers, and groups "
                           "of %d threads",
                           GPU_GROUP_SIZE);
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "no OpenCL driver offers a %s",
                       allows_software ? "device" : "GPU; " SOFTWARE_HINT);
}
