/* motley-wasm FUEL ENTRY MODULE [ARGUMENT...], in a sandbox. A fuel of 0 is no limit. The last line
 * that it prints becomes the reason of a failure. Its exit frees all. */
#include "plugins/runner/sandbox/sandbox.h"
#include "wasmtime.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VALUES = 64 };

#define DECLARE(result, name, parameters)                                                          \
    static result(*name) parameters; /* NOLINT: a declarator */
WASMTIME_CALLS(DECLARE)

static void *context;
static uint64_t fuel;

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    _exit(1);
}

static void *find_call(void *library, const char *name) {
    void *found = library ? dlsym(library, name) : NULL;
    if (!found)
        fail("Wasmtime's library cannot be used: %s", dlerror());
    return found;
}

static void check(void *error, void *trap, const char *doing) {
    wasm_bytes text;
    int status;
    uint64_t left = 1;
    if (!error && !trap)
        return;
    if (error && wasmtime_error_exit_status(error, &status))
        _exit(status);
    (error ? wasmtime_error_message : wasm_trap_message)(error ? error : trap, &text);
    size_t end = strnlen(text.data, text.size);
    while (end && text.data[end - 1] == '\n')
        end--;
    /* Wasmtime gives a backtrace, and then the cause. */
    const char *cause = memrchr(text.data, '\n', end);
    if (cause)
        (void)fprintf(stderr, "%.*s\n", (int)(cause - text.data), text.data);
    cause = cause ? cause + strspn(cause, "\n ") : text.data;
    if (fuel && context && !wasmtime_context_get_fuel(context, &left) && !left)
        fail("it used all of its fuel, %" PRIu64, fuel);
    fail("%s: %.*s", doing, (int)(text.data + end - cause), cause);
}

static void *compile(void *engine, const char *path) {
    struct stat info;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    char *bytes = file >= 0 && fstat(file, &info) == 0
                      ? mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        fail("the module is empty, or cannot be read");
    wasm_bytes binary = {(size_t)info.st_size, bytes};
    const char *first = bytes;
    while (first < bytes + binary.size - 1 && isspace((unsigned char)*first))
        first++;
    if (*first == '(' || *first == ';')
        check(wasmtime_wat2wasm(bytes, binary.size, &binary), NULL, "the module's text is wrong");
    else if (binary.size < 4 || memcmp(bytes, "\0asm", 4) != 0)
        fail("the module is not WebAssembly");
    void *module = NULL;
    check(wasmtime_module_new(engine, binary.data, binary.size, &module), NULL,
          "the module cannot be compiled");
    return module;
}

/* It sees the job's folders where any other program does, and relative paths lead to its output. */
static void grant_wasi(int count, char **arguments) {
    static const char *const folders[] = {INPUT_FOLDER, "/job/model", OUTPUT_FOLDER,
                                          "/job/checkpoints", "/tmp"};
    enum { FIRST_WRITABLE = 2 };
    void *wasi = wasi_config_new();
    bool is_granted = wasi_config_set_argv(wasi, (size_t)count, arguments) &&
                      wasi_config_preopen_dir(wasi, OUTPUT_FOLDER, ".", true);
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        is_granted &= access(folders[i], F_OK) != 0 ||
                      wasi_config_preopen_dir(wasi, folders[i], folders[i], i >= FIRST_WRITABLE);
    if (!is_granted)
        fail("Wasmtime cannot give the module its arguments and folders");
    wasi_config_inherit_env(wasi);
    wasi_config_inherit_stdout(wasi);
    wasi_config_inherit_stderr(wasi);
    check(wasmtime_context_set_wasi(context, wasi), NULL, "WASI");
}

static wasm_value read_value(uint8_t kind, const char *text) {
    wasm_value value = {.kind = kind};
    char *end = NULL;
    errno = 0;
    if (kind == KIND_F32 || kind == KIND_F64)
        value.of.f64 = strtod(text, &end);
    else if (kind == KIND_I32 || kind == KIND_I64)
        value.of.i64 = strtoll(text, &end, 10);
    if (!end || end == text || *end || errno ||
        (kind == KIND_I32 && (value.of.i64 < INT32_MIN || value.of.i64 > UINT32_MAX)))
        fail("the argument \"%.100s\" does not suit its parameter", text);
    if (kind == KIND_F32)
        value.of.f32 = (float)value.of.f64;
    if (kind == KIND_I32)
        value.of.i32 = (int32_t)(uint32_t)value.of.i64;
    return value;
}

/* JSON has no infinity and no reference, so those are null. */
static void write_results(const wasm_value *results, size_t count) {
    FILE *file = fopen(OUTPUT_FOLDER "/result.json", "we");
    for (const wasm_value *each = results; file && each < results + count; each++) {
        const double real = each->kind == KIND_F32   ? each->of.f32
                            : each->kind == KIND_F64 ? each->of.f64
                                                     : NAN;
        (void)fputs(each == results ? "[" : ", ", file);
        if (each->kind == KIND_I32 || each->kind == KIND_I64)
            (void)fprintf(file, "%" PRId64, each->kind == KIND_I32 ? each->of.i32 : each->of.i64);
        else if (isfinite(real))
            (void)fprintf(file, "%.17g", real);
        else
            (void)fputs("null", file);
    }
    if (!file || fputs("]\n", file) < 0 || fclose(file) != 0)
        fail("cannot write result.json: %s", strerror(errno));
}

/* False if there is no such function. One without parameters has its arguments from WASI alone. */
static bool call(const wasm_handle *instance, const char *name, size_t count, char **texts) {
    wasm_export found;
    if (!wasmtime_instance_export_get(context, instance, name, strlen(name), &found) ||
        found.kind != EXTERN_FUNCTION)
        return false;
    void *type = wasmtime_func_type(context, &found.of), *trap = NULL;
    const wasm_types *takes = wasm_functype_params(type), *gives = wasm_functype_results(type);
    wasm_value arguments[MAX_VALUES], results[MAX_VALUES];
    if ((takes->size && takes->size != count) || takes->size > MAX_VALUES ||
        gives->size > MAX_VALUES)
        fail("\"%s\" takes %zu arguments, not %zu; and at most %d are passed either way", name,
             takes->size, count, MAX_VALUES);
    for (size_t i = 0; i < takes->size; i++)
        arguments[i] = read_value(wasm_valtype_kind(takes->data[i]), texts[i]);
    void *error =
        wasmtime_func_call(context, &found.of, arguments, takes->size, results, gives->size, &trap);
    check(error, trap, "it was stopped");
    if (gives->size)
        write_results(results, gives->size);
    return true;
}

int main(int argc, char **argv) {
    if (argc < 4)
        fail("motley-wasm: motleyd runs this; it is no command");
    void *library = dlopen("/job/library", RTLD_NOW), *trap = NULL;
#define LOAD(result, name, parameters) *(void **)&(name) = find_call(library, #name);
    WASMTIME_CALLS(LOAD)
    const char *entry = argv[2];
    fuel = strtoull(argv[1], NULL, 10);
    void *config = wasm_config_new();
    wasmtime_config_consume_fuel_set(config, fuel != 0);
    /* Its threads would count against the job's. */
    wasmtime_config_parallel_compilation_set(config, false);
    void *engine = wasm_engine_new_with_config(config), *module = compile(engine, argv[3]);
    void *linker = wasmtime_linker_new(engine);
    context = wasmtime_store_context(wasmtime_store_new(engine, NULL, NULL));
    if (fuel)
        check(wasmtime_context_set_fuel(context, fuel), NULL, "fuel");
    grant_wasi(argc - 3, argv + 3);
    check(wasmtime_linker_define_wasi(linker), NULL, "WASI");
    wasm_handle instance;
    void *error = wasmtime_linker_instantiate(linker, context, module, &instance, &trap);
    check(error, trap, "the module cannot start");
    if (strcmp(entry, "_start") != 0 && strcmp(entry, "_initialize") != 0)
        (void)call(&instance, "_initialize", 0, argv);
    if (!call(&instance, entry, (size_t)argc - 4, argv + 4))
        fail("the module exports no function \"%s\"", entry);
    _exit(0);
}
