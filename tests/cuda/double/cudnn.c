/* y = activation(alpha1 conv(x, w) + alpha2 z + bias). Every tensor is dense, with three spatial
 * axes here: the first of two has size 1. */
#include "double.h"

enum { WORKSPACE_BYTES = 2048 };

struct cudnnContext {
    CUcontext context;
    CUstream stream;
};

typedef struct tensor {
    int type, rank;
    int64_t outer, inner, sides[3], area;
} tensor;

struct cudnnConvolutionStruct {
    int groups, pads[3], strides[3], dilations[3];
    cudnnMathType_t math;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `made` is a name */
#define LIFE(Kind, made, held)                                                                     \
    cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t *made) {                 \
        CALLED;                                                                                    \
        *made = make(sizeof(held));                                                                \
        return 0;                                                                                  \
    }                                                                                              \
    cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t made) {                 \
        CALLED;                                                                                    \
        return unmake(made);                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

LIFE(Tensor, tensorDesc, tensor)
LIFE(Filter, filterDesc, tensor)
LIFE(Convolution, convDesc, struct cudnnConvolutionStruct)
LIFE(Activation, activationDesc, cudnnActivationMode_t)

const char *cudnnGetErrorString(cudnnStatus_t status) {
    (void)status;
    return "CUDNN_STATUS_OTHER";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
    CALLED;
    *handle = make(sizeof **handle);
    (*handle)->context = current_context();
    return 0;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
    CALLED;
    return unmake(handle);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
    CALLED;
    RULE(context_of(streamId) == handle->context);
    handle->stream = streamId;
    return 0;
}

static tensor tensor_of(cudnnDataType_t type, int rank, const int *dims) {
    RULE(rank == 4 || rank == 5);
    tensor made = {.type = type == CUDNN_DATA_FLOAT  ? CUDA_R_32F
                           : type == CUDNN_DATA_HALF ? CUDA_R_16F
                                                     : CUDA_R_16BF,
                   .rank = rank,
                   .outer = dims[0],
                   .inner = dims[1],
                   .sides = {rank == 5 ? dims[2] : 1, dims[rank - 2], dims[rank - 1]}};
    made.area = made.sides[0] * made.sides[1] * made.sides[2];
    return made;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnDataType_t dataType, int nbDims, const int dimA[],
                                         const int strideA[]) {
    for (int axis = nbDims - 1, count = 1; axis >= 0; count *= dimA[axis--])
        RULE(dimA[axis] > 0 && strideA[axis] == count);
    *(tensor *)tensorDesc = tensor_of(dataType, nbDims, dimA);
    return 0;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int nbDims, const int filterDimA[]) {
    RULE(format == CUDNN_TENSOR_NCHW);
    *(tensor *)filterDesc = tensor_of(dataType, nbDims, filterDimA);
    return 0;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
    RULE(mode == CUDNN_CROSS_CORRELATION && computeType == CUDNN_DATA_FLOAT);
    *convDesc = (struct cudnnConvolutionStruct){1, {0}, {1}, {1}, CUDNN_DEFAULT_MATH};
    for (int i = 0, axis = 3 - arrayLength; i < arrayLength; i++, axis++) {
        RULE(padA[i] >= 0 && filterStrideA[i] > 0 && dilationA[i] > 0);
        convDesc->pads[axis] = padA[i];
        convDesc->strides[axis] = filterStrideA[i];
        convDesc->dilations[axis] = dilationA[i];
    }
    return 0;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
    convDesc->groups = groupCount;
    return 0;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType) {
    convDesc->math = mathType;
    return 0;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t reluNanOpt, double coef) {
    (void)coef;
    /* All that the fused call takes. */
    RULE(mode == CUDNN_ACTIVATION_RELU || mode == CUDNN_ACTIVATION_IDENTITY);
    RULE(reluNanOpt == CUDNN_NOT_PROPAGATE_NAN);
    *(cudnnActivationMode_t *)activationDesc = mode;
    return 0;
}

/* An inaccurate algorithm comes first, and a grouped convolution has only the plainest. */
cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnFilterDescriptor_t filterDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t destDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t *perfResults) {
    CALLED;
    RULE(handle->context == current_context() && srcDesc && filterDesc && destDesc);
    const cudnnConvolutionFwdAlgoPerf_t ranked[] = {
        {.algo = CUDNN_CONVOLUTION_FWD_ALGO_FFT},
        {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
         .status = convDesc->groups > 1 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS},
        {.algo = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM}};
    *returnedAlgoCount = sizeof ranked / sizeof *ranked;
    RULE(requestedAlgoCount >= *returnedAlgoCount);
    memcpy(perfResults, ranked, sizeof ranked);
    return 0;
}

static size_t workspace_of(cudnnConvolutionFwdAlgo_t algorithm) {
    return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM ? 0 : WORKSPACE_BYTES;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t *sizeInBytes) {
    CALLED;
    RULE(handle && xDesc && wDesc && convDesc && yDesc);
    *sizeInBytes = workspace_of(algo);
    return 0;
}

typedef struct convolution {
    struct cudnnConvolutionStruct window;
    tensor input, filters, output;
    const void *x, *w, *z, *bias;
    void *y, *workspace;
    size_t workspace_bytes;
    float z_scale;
    bool has_relu;
} convolution;

static void check_operand(CUcontext context, const tensor *shape, const void *data) {
    RULE((uintptr_t)data % 16 == 0);
    (void)on_device(context, data,
                    shape->outer * shape->inner * shape->area * element_size(shape->type));
}

static double sum_at(const convolution *self, int64_t item, int64_t filter, int64_t place) {
    const tensor *in = &self->input, *w = &self->filters, *out = &self->output;
    const int64_t first_channel = filter / (w->outer / self->window.groups) * w->inner;
    double sum = 0;
    for (int64_t tap = 0; tap < w->area; tap++) {
        int64_t at = 0, step = 1, outputs = place, taps = tap;
        bool is_inside = true;
        for (int axis = 2; axis >= 0; axis--) {
            const int64_t along = outputs % out->sides[axis] * self->window.strides[axis] +
                                  taps % w->sides[axis] * self->window.dilations[axis] -
                                  self->window.pads[axis];
            is_inside &= along >= 0 && along < in->sides[axis];
            at += along * step;
            step *= in->sides[axis];
            outputs /= out->sides[axis];
            taps /= w->sides[axis];
        }
        for (int64_t c = 0; is_inside && c < w->inner; c++)
            sum += element_get(in->type, self->x,
                               (item * in->inner + first_channel + c) * in->area + at) *
                   element_get(w->type, self->w, (filter * w->inner + c) * w->area + tap);
    }
    return sum;
}

static void convolve(CUcontext context, void *arguments) {
    const convolution *self = arguments;
    const tensor *out = &self->output;
    check_operand(context, &self->input, self->x);
    check_operand(context, &self->filters, self->w);
    check_operand(context, out, self->y);
    if (self->z)
        check_operand(context, out, self->z);
    if (self->bias)
        (void)on_device(context, self->bias, out->inner * element_size(out->type));
    double stale = 0;
    if (self->workspace_bytes) {
        void *workspace = on_device(context, self->workspace, self->workspace_bytes);
        stale = setting("DOUBLE_READS_WORKSPACE", 0) ? element_get(out->type, workspace, 0) : 0;
        memset(workspace, 0xff, self->workspace_bytes);
    }
    const int64_t count = out->outer * out->inner * out->area;
    for (int64_t at = 0; at < count; at++) {
        const int64_t filter = at / out->area % out->inner;
        const double sum = sum_at(self, at / out->area / out->inner, filter, at % out->area) +
                           (at == count - 1 ? 0 * stale : 0) +
                           (self->z ? self->z_scale * element_get(out->type, self->z, at) : 0) +
                           (self->bias ? element_get(out->type, self->bias, filter) : 0);
        element_set(out->type, self->y, at, self->has_relu && !(sum > 0) ? 0 : sum);
    }
}

static cudnnStatus_t start(cudnnHandle_t handle, const convolution *asked,
                           cudnnConvolutionFwdAlgo_t algorithm) {
    const struct cudnnConvolutionStruct *window = &asked->window;
    const tensor *in = &asked->input, *w = &asked->filters, *out = &asked->output;
    RULE(algorithm != CUDNN_CONVOLUTION_FWD_ALGO_FFT);
    RULE(asked->workspace_bytes >= workspace_of(algorithm));
    RULE(in->rank == w->rank && in->rank == out->rank && in->outer == out->outer);
    RULE(in->type == w->type && in->type == out->type && asked->x != asked->y);
    RULE(w->outer % window->groups == 0);
    RULE(in->inner == w->inner * window->groups && out->inner == w->outer);
    for (int axis = 0; axis < 3; axis++) {
        const int reach = (int)(w->sides[axis] - 1) * window->dilations[axis] + 1;
        const int padded = (int)in->sides[axis] + 2 * window->pads[axis];
        RULE(out->sides[axis] == 1 + (padded - reach) / window->strides[axis]);
    }
    tally("tf32", in->type == CUDA_R_32F && window->math != CUDNN_FMA_MATH);
    enqueue(handle->stream, convolve, asked, sizeof *asked);
    return 0;
}

#define COMMON_OPERANDS                                                                            \
    .window = *convDesc, .input = *(tensor *)xDesc, .filters = *(tensor *)wDesc,                   \
    .output = *(tensor *)yDesc, .x = x, .w = w, .y = y, .workspace = workSpace,                    \
    .workspace_bytes = workSpaceSizeInBytes

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                      size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y) {
    CALLED;
    RULE(*(const float *)alpha == 1 && *(const float *)beta == 0);
    return start(handle, &(convolution){COMMON_OPERANDS}, algo);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnConvolutionFwdAlgo_t algo, void *workSpace, size_t workSpaceSizeInBytes,
    const void *alpha2, cudnnTensorDescriptor_t zDesc, const void *z,
    cudnnTensorDescriptor_t biasDesc, const void *bias, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t yDesc, void *y) {
    CALLED;
    const tensor *shift = (tensor *)biasDesc, *out = (tensor *)yDesc;
    const bool has_relu = *(cudnnActivationMode_t *)activationDesc == CUDNN_ACTIVATION_RELU;
    RULE(*(const float *)alpha1 == 1 && z && z != x && bias && zDesc == yDesc);
    RULE(shift->type == out->type);
    RULE(shift->rank == out->rank && shift->inner == out->inner && shift->outer * shift->area == 1);
    RULE(has_relu || algo == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
    const float z_scale = *(const float *)alpha2;
    tally("added_in_place", z_scale != 0 && z == y);
    return start(handle,
                 &(convolution){COMMON_OPERANDS,
                                .z = z_scale != 0 || setting("DOUBLE_READS_ADDEND", 0) ? z : NULL,
                                .z_scale = z_scale, .bias = bias, .has_relu = has_relu},
                 algo);
}
