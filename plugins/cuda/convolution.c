/* Convolutions on cuDNN, with the bias, a residual and ReLU in one call. cuDNN cannot be asked
 * whether it has a fused kernel for a shape, so a plan is tried once on spare memory before it is
 * accepted. */
#include "backend.h"

#include <stdlib.h>

#define MOST_WORKSPACE_BYTES ((uint64_t)128 << 20)

enum { MOST_AXES = 5 };

/* Repeated, it is a small positive number in each of the three types. */
enum { TRIAL_BIAS_BYTE = 0x3c };

/* The high 16 bits of the output's first element, and of its last. */
typedef uint16_t trial_result[2];

typedef struct convolution {
    library_plan shown;
    cudnnTensorDescriptor_t input, bias, output;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t window;
    cudnnActivationDescriptor_t activation;
    cudnnConvolutionFwdAlgo_t algorithm;
    uint32_t element_bytes;
} convolution;

/* Whether the answer is about this convolution, rather than about cuDNN or the GPU. */
static bool is_refusal(cudnnStatus_t result) {
    switch (result) {
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART:
    case CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING:
    case CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE:
        return false;
    default:
        return CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_NOT_SUPPORTED ||
               CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_BAD_PARAM;
    }
}

static motley_status check(const cuda_device *device, cudnnStatus_t result, const char *call,
                           motley_error *error) {
    if (result == CUDNN_STATUS_SUCCESS)
        return MOTLEY_OK;
    return MOTLEY_FAIL(error, is_refusal(result) ? MOTLEY_UNSUPPORTED : MOTLEY_FAILED, "%s gave %s",
                       call, device->api->cudnnGetErrorString(result));
}

#define DNN(call, ...) check(device, device->api->call(__VA_ARGS__), #call, error)

static motley_status make_handle(cuda_device *device, CUstream stream, cudnnHandle_t *handle,
                                 motley_error *error) {
    if (!*handle) {
        cudnnHandle_t made;
        MOTLEY_TRY(DNN(cudnnCreate, &made));
        *handle = made;
    }
    return DNN(cudnnSetStream, *handle, stream);
}

/* A handle serves one thread at a time, so trials have their own. */
static motley_status start_library(cuda_device *device, motley_error *error) {
    cuda_handles *handles = &device->handles;
    MOTLEY_TRY(library_load(&device->owner->libraries, LIBRARY_CUDNN, error));
    if (!handles->trial_stream)
        MOTLEY_TRY(
            DRIVER(device, error, cuStreamCreate, &handles->trial_stream, CU_STREAM_NON_BLOCKING));
    if (!handles->trial_result)
        MOTLEY_TRY(
            DRIVER(device, error, cuMemHostAlloc, &handles->trial_result, sizeof(trial_result), 0));
    MOTLEY_TRY(make_handle(device, handles->trial_stream, &handles->trial_cudnn, error));
    MOTLEY_TRY(make_handle(device, device->compute.stream, &handles->cudnn, error));
    handles->has_cudnn = true;
    return MOTLEY_OK;
}

static motley_status enqueue(cuda_device *device, cudnnHandle_t handle, const convolution *self,
                             void *const operands[OPERANDS], motley_error *error) {
    const float one = 1, zero = 0;
    const size_t workspace_bytes = self->shown.bytes[WORKSPACE];
    if (!operands[BIAS])
        return DNN(cudnnConvolutionForward, handle, &one, self->input, operands[OPERAND_A],
                   self->filters, operands[OPERAND_B], self->window, self->algorithm,
                   operands[WORKSPACE], workspace_bytes, &zero, self->output, operands[OUTPUT]);
    return DNN(cudnnConvolutionBiasActivationForward, handle, &one, self->input,
               operands[OPERAND_A], self->filters, operands[OPERAND_B], self->window,
               self->algorithm, operands[WORKSPACE], workspace_bytes,
               operands[ADDEND] ? &one : &zero, self->output,
               operands[operands[ADDEND] ? ADDEND : OUTPUT], self->bias, operands[BIAS],
               self->activation, self->output, operands[OUTPUT]);
}

static bool overlap(const library_plan *plan, void *const operands[OPERANDS], operand one,
                    operand other) {
    const uintptr_t first = (uintptr_t)operands[one], second = (uintptr_t)operands[other];
    return first < second + plan->bytes[other] && second < first + plan->bytes[one];
}

/* cuDNN's addend may be its output, but not its input, as in x + conv(x). */
static motley_status call(cuda_device *device, library_plan *plan, void *const operands[OPERANDS],
                          motley_error *error) {
    void *apart[OPERANDS];
    memcpy(apart, operands, sizeof apart);
    if (operands[ADDEND] && overlap(plan, operands, ADDEND, OPERAND_A)) {
        apart[ADDEND] = operands[OUTPUT];
        MOTLEY_TRY(DRIVER(device, error, cuMemcpyDtoDAsync, (uintptr_t)operands[OUTPUT],
                          (uintptr_t)operands[ADDEND], plan->bytes[ADDEND],
                          device->compute.stream));
    }
    if (enqueue(device, device->handles.cudnn, (convolution *)plan, apart, error) == MOTLEY_OK)
        return MOTLEY_OK;
    /* It passed its trial, so even a refusal is a fault. */
    return error ? error->status = MOTLEY_FAILED : MOTLEY_FAILED;
}

static void drop(cuda_device *device, library_plan *plan) {
    const cuda_api *api = device->api;
    convolution *self = (convolution *)plan;
    const cudnnTensorDescriptor_t tensors[] = {self->input, self->bias, self->output};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        if (tensors[i])
            (void)api->cudnnDestroyTensorDescriptor(tensors[i]);
    if (self->filters)
        (void)api->cudnnDestroyFilterDescriptor(self->filters);
    if (self->window)
        (void)api->cudnnDestroyConvolutionDescriptor(self->window);
    if (self->activation)
        (void)api->cudnnDestroyActivationDescriptor(self->activation);
    free(self);
}

/* Describing */

typedef struct shape {
    cudnnDataType_t type;
    int rank, dims[MOST_AXES], strides[MOST_AXES];
    uint64_t bytes; /* 0 if it has more elements than cuDNN can count */
} shape;

static shape shape_of(const gpu_convolution *asked, int64_t first, int64_t second,
                      const int64_t *spatial) {
    shape made = {.type = asked->dtype == MOTLEY_FLOAT32   ? CUDNN_DATA_FLOAT
                          : asked->dtype == MOTLEY_FLOAT16 ? CUDNN_DATA_HALF
                                                           : CUDNN_DATA_BFLOAT16,
                  .rank = asked->rank + 2};
    int64_t count = 1;
    for (int axis = made.rank - 1; axis >= 0; axis--) {
        const int64_t dim = axis == 0 ? first : axis == 1 ? second : spatial[axis - 2];
        if (dim > INT32_MAX / count)
            return made;
        made.dims[axis] = (int)dim;
        made.strides[axis] = (int)count;
        count *= dim;
    }
    made.bytes = (uint64_t)count * (motley_dtype_bits(asked->dtype) / 8);
    return made;
}

static motley_status describe_tensor(cuda_device *device, const shape *from,
                                     cudnnTensorDescriptor_t *out_tensor, motley_error *error) {
    MOTLEY_TRY(DNN(cudnnCreateTensorDescriptor, out_tensor));
    return DNN(cudnnSetTensorNdDescriptor, *out_tensor, from->type, from->rank, from->dims,
               from->strides);
}

static motley_status describe_operands(cuda_device *device, const gpu_convolution *asked,
                                       convolution *self, motley_error *error) {
    const shape input = shape_of(asked, asked->batch, asked->channels, asked->input);
    const shape filters =
        shape_of(asked, asked->filters, asked->channels / asked->groups, asked->kernel);
    const shape output = shape_of(asked, asked->batch, asked->filters, asked->output);
    const shape bias = shape_of(asked, 1, asked->filters, (const int64_t[]){1, 1, 1});
    if (!input.bytes || !filters.bytes || !output.bytes)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "it is too large for cuDNN");
    self->element_bytes = motley_dtype_bits(asked->dtype) / 8;
    uint64_t *bytes = self->shown.bytes;
    bytes[OPERAND_A] = input.bytes;
    bytes[OPERAND_B] = filters.bytes;
    bytes[OUTPUT] = output.bytes;
    bytes[BIAS] = asked->epilogue.bias ? bias.bytes : 0;
    bytes[ADDEND] = asked->epilogue.adds ? output.bytes : 0;
    MOTLEY_TRY(describe_tensor(device, &input, &self->input, error));
    MOTLEY_TRY(describe_tensor(device, &output, &self->output, error));
    MOTLEY_TRY(describe_tensor(device, &bias, &self->bias, error));
    MOTLEY_TRY(DNN(cudnnCreateFilterDescriptor, &self->filters));
    return DNN(cudnnSetFilterNdDescriptor, self->filters, filters.type, CUDNN_TENSOR_NCHW,
               filters.rank, filters.dims);
}

/* cuDNN pads both ends alike. That serves whenever it gives as many outputs. */
static bool has_window(const gpu_convolution *asked, int axis) {
    const int64_t reach = (asked->kernel[axis] - 1) * asked->dilation[axis] + 1;
    const int64_t padded = asked->input[axis] + 2 * asked->pad_begin[axis];
    return asked->pad_begin[axis] >= 0 && padded <= INT32_MAX && padded >= reach &&
           asked->stride[axis] <= INT32_MAX && asked->dilation[axis] <= INT32_MAX &&
           (padded - reach) / asked->stride[axis] + 1 == asked->output[axis];
}

static motley_status describe_window(cuda_device *device, const gpu_convolution *asked,
                                     convolution *self, motley_error *error) {
    int pads[3], strides[3], dilations[3];
    for (int axis = 0; axis < asked->rank; axis++) {
        if (!has_window(asked, axis))
            return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "cuDNN has no such padding");
        pads[axis] = (int)asked->pad_begin[axis];
        strides[axis] = (int)asked->stride[axis];
        dilations[axis] = (int)asked->dilation[axis];
    }
    /* cuDNN's default would allow TF32. */
    const bool is_precise = asked->dtype == MOTLEY_FLOAT32 && !device->owner->allows_tf32;
    const bool has_relu = asked->epilogue.activation == GPU_ACTIVATION_RELU;
    MOTLEY_TRY(DNN(cudnnCreateConvolutionDescriptor, &self->window));
    MOTLEY_TRY(DNN(cudnnSetConvolutionNdDescriptor, self->window, asked->rank, pads, strides,
                   dilations, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    MOTLEY_TRY(DNN(cudnnSetConvolutionGroupCount, self->window, (int)asked->groups));
    MOTLEY_TRY(DNN(cudnnSetConvolutionMathType, self->window,
                   is_precise ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
    MOTLEY_TRY(DNN(cudnnCreateActivationDescriptor, &self->activation));
    return DNN(cudnnSetActivationDescriptor, self->activation,
               has_relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
               CUDNN_NOT_PROPAGATE_NAN, 0);
}

/* Choosing */

/* The others lose more bits than a plain sum does. */
static bool is_accurate(cudnnConvolutionFwdAlgo_t algorithm) {
    return algorithm != CUDNN_CONVOLUTION_FWD_ALGO_FFT &&
           algorithm != CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING &&
           algorithm != CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED;
}

static motley_status choose(cuda_device *device, convolution *self, motley_error *error) {
    cudnnHandle_t handle = device->handles.trial_cudnn;
    cudnnConvolutionFwdAlgoPerf_t ranked[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    MOTLEY_TRY(DNN(cudnnGetConvolutionForwardAlgorithm_v7, handle, self->input, self->filters,
                   self->window, self->output, COUNT_OF(ranked), &count, ranked));
    for (int i = 0; i < count; i++) {
        size_t bytes;
        /* The size in the ranking may be for another math type than ours. */
        if (ranked[i].status != CUDNN_STATUS_SUCCESS || !is_accurate(ranked[i].algo) ||
            DNN(cudnnGetConvolutionForwardWorkspaceSize, handle, self->input, self->filters,
                self->window, self->output, ranked[i].algo, &bytes) != MOTLEY_OK ||
            bytes > workspace_limit(device, MOST_WORKSPACE_BYTES))
            continue;
        self->algorithm = ranked[i].algo;
        self->shown.bytes[WORKSPACE] = bytes;
        return MOTLEY_OK;
    }
    return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "cuDNN has no algorithm for it");
}

/* Zeros and a bias. The output and the workspace, which a run finds as others left them, are NaN.
 */
static motley_status enqueue_trial(cuda_device *device, const convolution *self,
                                   void *const operands[OPERANDS], motley_error *error) {
    static const unsigned char fillings[OPERANDS] = {
        [BIAS] = TRIAL_BIAS_BYTE, [OUTPUT] = 0xff, [WORKSPACE] = 0xff};
    const cuda_handles *handles = &device->handles;
    for (int i = 0; i < OPERANDS; i++)
        if (operands[i])
            MOTLEY_TRY(DRIVER(device, error, cuMemsetD8Async, (uintptr_t)operands[i], fillings[i],
                              self->shown.bytes[i], handles->trial_stream));
    MOTLEY_TRY(enqueue(device, handles->trial_cudnn, self, operands, error));
    const uint64_t ends[] = {self->element_bytes, self->shown.bytes[OUTPUT]};
    uint16_t *result = handles->trial_result;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        MOTLEY_TRY(DRIVER(device, error, cuMemcpyDtoHAsync, &result[i],
                          (uintptr_t)operands[OUTPUT] + ends[i] - sizeof *result, sizeof *result,
                          handles->trial_stream));
    return MOTLEY_OK;
}

/* The fused call needs an addend, so without one it gets the output, times 0. NVIDIA does not
 * promise that it is then unread, and a NaN that lay there would come out as NaN or 0. And the
 * plain call has been seen to succeed in bfloat16, and give NaN. */
static motley_status check_trial(const cuda_device *device, const convolution *self,
                                 motley_error *error) {
    enum { SIGN = 0x8000 };
    const uint16_t *result = device->handles.trial_result;
    const bool has_bias = self->shown.bytes[BIAS] != 0;
    for (size_t i = 0; i < sizeof(trial_result) / sizeof *result; i++)
        if (has_bias ? result[i] != TRIAL_BIAS_BYTE * 0x101 : result[i] & ~SIGN)
            return MOTLEY_FAIL(error, MOTLEY_FAILED, "on zeros, cuDNN does not give %s",
                               has_bias ? "the bias" : "zeros");
    return MOTLEY_OK;
}

static motley_status try_out(cuda_device *device, const convolution *self, motley_error *error) {
    cuda_block *blocks[OPERANDS] = {0};
    void *operands[OPERANDS] = {0};
    motley_status status = MOTLEY_OK;
    for (int i = 0; status == MOTLEY_OK && i < OPERANDS; i++) {
        if (self->shown.bytes[i])
            status = pool_take(device, self->shown.bytes[i], &blocks[i], error);
        operands[i] = as_pointer(address_of(blocks[i], 0));
    }
    if (status == MOTLEY_OK)
        status = enqueue_trial(device, self, operands, error);
    const motley_status ended =
        DRIVER(device, error, cuStreamSynchronize, device->handles.trial_stream);
    for (int i = 0; i < OPERANDS; i++)
        pool_give(device, blocks[i]);
    MOTLEY_TRY(ended);
    MOTLEY_TRY(status);
    return check_trial(device, self, error);
}

static motley_status make_plan(cuda_device *device, const gpu_convolution *asked, convolution *self,
                               motley_error *error) {
    MOTLEY_TRY(describe_operands(device, asked, self, error));
    MOTLEY_TRY(describe_window(device, asked, self, error));
    MOTLEY_TRY(choose(device, self, error));
    if (asked->epilogue.bias && asked->epilogue.activation == GPU_ACTIVATION_NONE &&
        self->algorithm != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "its best algorithm adds no bias alone");
    return try_out(device, self, error);
}

/* cuDNN fuses nothing without a bias. */
static bool has_epilogue(const gpu_epilogue *asked) {
    if (asked->activation == GPU_ACTIVATION_NONE && !asked->adds)
        return true;
    return asked->bias &&
           (asked->activation == GPU_ACTIVATION_NONE || asked->activation == GPU_ACTIVATION_RELU);
}

/* A fused plan that fails is asked for again with less, so only a plain one needs a warning. */
static motley_status plan_or_warn(cuda_device *device, const gpu_convolution *asked,
                                  convolution *self, motley_error *error) {
    if (!device->handles.has_cudnn && start_library(device, error) != MOTLEY_OK)
        return device_do_without(device, LIBRARY_CUDNN, error);
    const motley_status status = make_plan(device, asked, self, error);
    if (!asked->epilogue.bias && (status == MOTLEY_FAILED || status == MOTLEY_NO_MEMORY))
        return device_do_without(device, LIBRARY_CUDNN, error);
    return status;
}

motley_status convolution_plan(cuda_device *device, const gpu_convolution *asked,
                               library_plan **out_plan, motley_error *error) {
    if (!has_epilogue(&asked->epilogue))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "cuDNN has no such epilogue");
    convolution *self = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    *self = (convolution){.shown = {.call = call, .drop = drop}};
    *out_plan = &self->shown;
    (void)pthread_mutex_lock(&device->handles.lock);
    const motley_status status = plan_or_warn(device, asked, self, error);
    (void)pthread_mutex_unlock(&device->handles.lock);
    if (status == MOTLEY_OK || status == MOTLEY_DEVICE_LOST)
        return status;
    cuda_log(device->owner, MOTLEY_LOG_DEBUG, "a convolution is not planned: %s", error->message);
    return error->status = MOTLEY_UNSUPPORTED;
}
