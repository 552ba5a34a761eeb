/* Tensors in files: raw, typed, sparse and external. */
#include "proto.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* More than fits in the reader's arena, so that the tensor is not copied. */
enum { LARGE = 5000 };
static int32_t ramp[LARGE];

static void fill_ramp(void) {
    for (int32_t i = 0; i < LARGE; i++)
        ramp[i] = i * 7919 - 3;
}

static void assert_bytes(const motley_view *view, motley_dtype dtype, const void *bytes,
                         size_t size) {
    ck_assert_uint_eq(view->dtype, dtype);
    ck_assert_uint_eq(motley_view_bytes(view), size);
    ck_assert_uint_eq((uintptr_t)view->data % (motley_dtype_bits(dtype) / 8), 0);
    ck_assert_mem_eq(view->data, bytes, size);
}

static void assert_reads_as(const Onnx__TensorProto *message, motley_dtype dtype, const void *bytes,
                            size_t size) {
    motley_tensor *tensor = NULL;
    ASSERT_OK(motley_tensor_load(runtime, proto_save("t.pb", message), &tensor, &test_error));
    ck_assert_str_eq(motley_tensor_name(tensor), message->name);
    ck_assert_int_eq(motley_tensor_view(tensor)->rank, message->n_dims);
    assert_bytes(motley_tensor_view(tensor), dtype, bytes, size);
    memset(motley_tensor_view(tensor)->data, 0, size); /* it is the caller's to write */
    motley_tensor_release(tensor);
}

#define ASSERT_READS_AS(message, dtype, type, ...)                                                 \
    assert_reads_as(message, dtype, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static motley_status try_tensor(const Onnx__TensorProto *message) {
    motley_tensor *tensor = NULL;
    motley_status status =
        motley_tensor_load(runtime, proto_save("t.pb", message), &tensor, &test_error);
    motley_tensor_release(tensor);
    return status;
}

static Onnx__TensorProto *pair_in_int32_data(int32_t type, int32_t first, int32_t second) {
    Onnx__TensorProto *tensor = proto_tensor("pair", type, "2");
    APPEND(tensor, int32_data, first);
    APPEND(tensor, int32_data, second);
    return tensor;
}

START_TEST(raw_data_of_any_size_reads_with_its_name) {
    assert_reads_as(proto_raw("a/b:0 é", ONNX_TYPE(INT32), "2,3", ramp, 24), MOTLEY_INT32, ramp,
                    24);
    assert_reads_as(proto_raw("", ONNX_TYPE(FLOAT), "", ramp, 4), MOTLEY_FLOAT32, ramp, 4);
    assert_reads_as(proto_raw("none", ONNX_TYPE(FLOAT), "3,0", ramp, 0), MOTLEY_FLOAT32, ramp, 0);
    assert_reads_as(proto_raw("large", ONNX_TYPE(INT32), "50,100", ramp, sizeof ramp), MOTLEY_INT32,
                    ramp, sizeof ramp);
}
END_TEST

START_TEST(narrow_types_read_from_int32_data) {
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(INT8), -128, 127), MOTLEY_INT8, int8_t, -128, 127);
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(UINT8), 1, 255), MOTLEY_UINT8, uint8_t, 1, 255);
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(INT16), -2, 300), MOTLEY_INT16, int16_t, -2, 300);
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(INT32), -2, 1 << 30), MOTLEY_INT32, int32_t, -2,
                    1 << 30);
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(FLOAT16), 0x3c00, 0xc000), MOTLEY_FLOAT16,
                    uint16_t, 0x3c00, 0xc000);
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(BFLOAT16), 0x3f80, -0x4000), MOTLEY_BFLOAT16,
                    uint16_t, 0x3f80, 0xc000);
    ASSERT_FAILS(try_tensor(pair_in_int32_data(ONNX_TYPE(UINT8), 1, 256)), MOTLEY_INVALID,
                 "element 1 is 256");
}
END_TEST

START_TEST(wide_types_read_from_their_own_fields) {
    Onnx__TensorProto *tensor = proto_tensor("t", ONNX_TYPE(FLOAT), "1");
    APPEND(tensor, float_data, 1.5F);
    ASSERT_READS_AS(tensor, MOTLEY_FLOAT32, float, 1.5F);
    tensor = proto_tensor("t", ONNX_TYPE(DOUBLE), "1");
    APPEND(tensor, double_data, 0.1);
    ASSERT_READS_AS(tensor, MOTLEY_FLOAT64, double, 0.1);
    tensor = proto_tensor("t", ONNX_TYPE(UINT32), "2");
    APPEND(tensor, uint64_data, UINT32_MAX);
    APPEND(tensor, uint64_data, 5);
    ASSERT_READS_AS(tensor, MOTLEY_UINT32, uint32_t, UINT32_MAX, 5);
    tensor->data_type = ONNX_TYPE(UINT64);
    ASSERT_READS_AS(tensor, MOTLEY_UINT64, uint64_t, UINT32_MAX, 5);

    static int64_t wide[LARGE];
    tensor = proto_tensor("t", ONNX_TYPE(INT64), "5000");
    for (int i = 0; i < LARGE; i++)
        APPEND(tensor, int64_data, wide[i] = (int64_t)ramp[i] * -ramp[i]);
    assert_reads_as(tensor, MOTLEY_INT64, wide, sizeof wide);
}
END_TEST

START_TEST(a_bool_is_0_or_1_however_it_is_stored) {
    ASSERT_READS_AS(pair_in_int32_data(ONNX_TYPE(BOOL), 0, 2), MOTLEY_BOOL, uint8_t, 0, 1);
    ASSERT_READS_AS(proto_raw("b", ONNX_TYPE(BOOL), "2", "\xff", 2), MOTLEY_BOOL, uint8_t, 1, 0);
    scratch_file("b.bin", "\x02", 2);
    ASSERT_READS_AS(proto_external("b", ONNX_TYPE(BOOL), "2", "location=b.bin"), MOTLEY_BOOL,
                    uint8_t, 1, 0);
}
END_TEST

START_TEST(a_tensor_that_contradicts_itself_is_refused) {
    ASSERT_FAILS(try_tensor(proto_raw("t", ONNX_TYPE(FLOAT), "2,3", ramp, 20)), MOTLEY_INVALID,
                 "20 bytes, but float32 [2,3] calls for 24");
    ASSERT_FAILS(try_tensor(pair_in_int32_data(ONNX_TYPE(FLOAT), 1, 2)), MOTLEY_INVALID,
                 "0 elements");
    ASSERT_FAILS(try_tensor(proto_tensor("t", ONNX_TYPE(FLOAT), "-1,0")), MOTLEY_INVALID,
                 "negative dimension");
    ASSERT_FAILS(try_tensor(proto_tensor("t", ONNX_TYPE(FLOAT), "4294967296,4294967296")),
                 MOTLEY_INVALID, "64 bits");
    ASSERT_FAILS(try_tensor(proto_tensor("t", ONNX_TYPE(STRING), "0")), MOTLEY_UNSUPPORTED,
                 "a tensor of strings is not supported");
    ASSERT_FAILS(try_tensor(proto_tensor("t", ONNX_TYPE(FLOAT), "0,1,1,1,1,1,1,1,1,1,1,1,1")),
                 MOTLEY_UNSUPPORTED, "12 dimensions");
}
END_TEST

static motley_status load_sparse(const char *index_shape, const int64_t *indices, size_t count) {
    Onnx__SparseTensorProto *sparse = NEW(sparse_tensor_proto);
    sparse->values =
        proto_raw("w", ONNX_TYPE(FLOAT), count ? "2" : "0", (float[]){7, 8}, count ? 8 : 0);
    if (indices)
        sparse->indices = proto_raw("", ONNX_TYPE(INT64), index_shape, indices, count * 8);
    APPEND(sparse, dims, 2);
    APPEND(sparse, dims, 3);
    Onnx__GraphProto *graph = proto_graph("w");
    APPEND(graph, sparse_initializer, sparse);
    return load_graph(graph);
}

START_TEST(a_sparse_initializer_becomes_dense) {
    const float dense[] = {0, 7, 0, 0, 0, 8};
    ASSERT_OK(load_sparse("2", (int64_t[]){1, 5}, 2));
    assert_bytes(loaded_output(0), MOTLEY_FLOAT32, dense, sizeof dense);
    ASSERT_OK(load_sparse("2,2", (int64_t[]){0, 1, 1, 2}, 4));
    assert_bytes(loaded_output(0), MOTLEY_FLOAT32, dense, sizeof dense);
    ASSERT_FAILS(load_sparse("2", (int64_t[]){1, 6}, 2), MOTLEY_INVALID, "index 1 is out of range");
    ASSERT_FAILS(load_sparse("2,2", (int64_t[]){0, 3, 1, 2}, 4), MOTLEY_INVALID, "index 0 is out");
    ASSERT_FAILS(load_sparse("3", (int64_t[]){0, 1, 2}, 3), MOTLEY_INVALID, "do not match");
    ASSERT_FAILS(load_sparse(NULL, NULL, 2), MOTLEY_INVALID, "needs indices");
    ASSERT_OK(load_sparse(NULL, NULL, 0));
    assert_bytes(loaded_output(0), MOTLEY_FLOAT32, (float[6]){0}, sizeof dense);
}
END_TEST

/* Saves, as `name`, a model whose output is the ramp in external data. */
static const char *save_external(const char *name, const char *entries) {
    Onnx__GraphProto *graph = proto_graph("w");
    APPEND(graph, initializer, proto_external("w", ONNX_TYPE(INT32), "5000", entries));
    return proto_save(name, proto_model(graph, 18));
}

static void assert_loads_ramp(const char *path) {
    ASSERT_OK(load_file(path));
    assert_bytes(loaded_output(0), MOTLEY_INT32, ramp, sizeof ramp);
}

static void make_folder(const char *name) {
    ck_assert_int_eq(mkdir(scratch_path(name), 0700), 0);
}

static void make_link(const char *target, const char *name) {
    ck_assert_int_eq(symlink(target, scratch_path(name)), 0);
}

static const long long offsets[] = {0, 3, 4096, (1LL << 32) + 8, (1LL << 32) + 1};

START_TEST(external_data_reads_from_any_offset) {
    int file = open(scratch_path("w.bin"), O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(pwrite(file, ramp, sizeof ramp, offsets[_i]), sizeof ramp);
    ck_assert_int_eq(close(file), 0);
    char entries[80];
    (void)snprintf(entries, sizeof entries, "location=w.bin,length=20000,offset=%lld", offsets[_i]);
    assert_loads_ramp(save_external("model.onnx", entries));
    assert_reads_as(proto_external("w", ONNX_TYPE(INT32), "5000", entries), MOTLEY_INT32, ramp,
                    sizeof ramp);
}
END_TEST

START_TEST(external_data_is_relative_to_the_model_and_not_the_working_folder) {
    make_folder("weights");
    scratch_file("weights/w.bin", ramp, sizeof ramp);
    assert_loads_ramp(save_external("model.onnx", "location=./weights/w.bin"));
    ck_assert_int_eq(chdir(scratch_path("")), 0);
    assert_loads_ramp("model.onnx");
}
END_TEST

START_TEST(external_data_may_be_linked_into_a_cache_beside_the_model) {
    make_folder("blobs");
    make_folder("snapshot");
    scratch_file("blobs/1111", ramp, sizeof ramp);
    save_external("blobs/2222", "location=model.onnx_data");
    make_link("../blobs/1111", "snapshot/model.onnx_data");
    make_link("../blobs/2222", "snapshot/model.onnx");
    assert_loads_ramp(scratch_path("snapshot/model.onnx"));
}
END_TEST

START_TEST(external_data_cannot_leave_the_folder) {
    make_folder("m");
    make_folder("m2");
    char absolute[PATH_MAX + 16];
    (void)snprintf(absolute, sizeof absolute, "location=%s",
                   scratch_file("m2/w.bin", ramp, sizeof ramp));
    make_link("../m2/w.bin", "m/link.bin");
    make_link("../m2", "m/door");
    ASSERT_FAILS(load_file(save_external("m/a.onnx", absolute)), MOTLEY_INVALID, "relative");
    const char *escapes[] = {"location=../m2/w.bin", "location=link.bin", "location=door/w.bin"};
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        ASSERT_FAILS(load_file(save_external("m/a.onnx", escapes[i])), MOTLEY_INVALID, "outside");
}
END_TEST

static const struct {
    const char *entries, *cause;
} bad_references[] = {
    {"offset=0", "no location"},
    {"location=gone.bin", "tensor \"w\": external data \"gone.bin\": no such file"},
    {"location=w.bin,length=16", "the length is 16 bytes, but the shape calls for 20000"},
    {"location=w.bin,offset=4", "has 20000 bytes, too few for 20000 at offset 4"},
    {"location=w.bin,offset=18446744073709551615", "too few"},
    {"location=w.bin,offset=18446744073709551616", "not a number"},
    {"location=w.bin,offset=-0", "not a number"},
    {"location=w.bin,length=", "not a number"},
    {"location=pipe", "a pipe"},
    {"location=folder", "a folder"},
    {"location=pointer", "git lfs pull"},
};

START_TEST(a_bad_reference_to_external_data_is_explained) {
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\n";
    scratch_file("w.bin", ramp, sizeof ramp);
    scratch_file("pointer", pointer, sizeof pointer);
    make_folder("folder");
    ck_assert_int_eq(mkfifo(scratch_path("pipe"), 0600), 0);
    for (size_t i = 0; i < COUNT_OF(bad_references); i++)
        ASSERT_FAILS(load_file(save_external("model.onnx", bad_references[i].entries)),
                     MOTLEY_INVALID, bad_references[i].cause);
}
END_TEST

/* The sanitizers' shadow memory would drown what this measures. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define MEASURES_MEMORY

typedef struct file_buffer {
    ProtobufCBuffer base;
    FILE *file;
} file_buffer;

static void append_to_file(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    ck_assert_uint_eq(fwrite(bytes, 1, size, ((file_buffer *)buffer)->file), size);
}

static long peak_mebibytes(void) {
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss / 1024;
}

START_TEST(loading_holds_the_weights_only_once) {
    enum { MEBIBYTES = 48 };
    static uint8_t mebibyte[1 << 20];
    Onnx__GraphProto *graph = NEW(graph_proto);
    for (int i = 0; i < MEBIBYTES; i++) {
        char name[] = {(char)('A' + i), '\0'};
        Onnx__TensorProto *weights = proto_raw(name, ONNX_TYPE(UINT8), "1024,1024", "", 0);
        weights->raw_data = (ProtobufCBinaryData){sizeof mebibyte, mebibyte};
        APPEND(graph, initializer, weights);
        APPEND(graph, output, proto_value(name, ONNX_TYPE(UINT8), NULL));
    }
    file_buffer buffer = {{append_to_file}, fopen(scratch_path("model.onnx"), "wb")};
    ck_assert_ptr_nonnull(buffer.file);
    protobuf_c_message_pack_to_buffer(&proto_model(graph, 18)->base, &buffer.base);
    ck_assert_int_eq(fclose(buffer.file), 0);

    long before = peak_mebibytes();
    ASSERT_OK(load_file(scratch_path("model.onnx")));
    ck_assert_int_gt(peak_mebibytes() - before, MEBIBYTES / 2);
    ck_assert_int_lt(peak_mebibytes() - before, MEBIBYTES * 3 / 2);
}
END_TEST
#endif

void add_tests(TCase *tests) {
    fill_ramp();
    tcase_add_checked_fixture(tests, start_runtime, stop_runtime);
    tcase_add_test(tests, raw_data_of_any_size_reads_with_its_name);
    tcase_add_test(tests, narrow_types_read_from_int32_data);
    tcase_add_test(tests, wide_types_read_from_their_own_fields);
    tcase_add_test(tests, a_bool_is_0_or_1_however_it_is_stored);
    tcase_add_test(tests, a_tensor_that_contradicts_itself_is_refused);
    tcase_add_test(tests, a_sparse_initializer_becomes_dense);
    tcase_add_loop_test(tests, external_data_reads_from_any_offset, 0, COUNT_OF(offsets));
    tcase_add_test(tests, external_data_is_relative_to_the_model_and_not_the_working_folder);
    tcase_add_test(tests, external_data_may_be_linked_into_a_cache_beside_the_model);
    tcase_add_test(tests, external_data_cannot_leave_the_folder);
    tcase_add_test(tests, a_bad_reference_to_external_data_is_explained);
#ifdef MEASURES_MEMORY
    tcase_add_test(tests, loading_holds_the_weights_only_once);
#endif
}
