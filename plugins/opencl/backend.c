/* The shared kernels on OpenCL, and float32 products on CLBlast. */
#include "device.h"

#include <stdlib.h>

static motley_status explain_build(const opencl_device *device, motley_error *error) {
    const opencl_library *cl = device->cl;
    size_t size = 0;
    (void)cl->clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size);
    char *log = calloc(size + 1, 1);
    if (log)
        (void)cl->clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, size,
                                        log, NULL);
    motley_error_set(error, MOTLEY_FAILED, "the driver cannot build the kernels: %s",
                     log ? log : "");
    free(log);
    return MOTLEY_FAILED;
}

/* Unless told otherwise, a driver may make 6 / 3 a little less than 2, which Floor turns into 1. */
static const char *build_options(const opencl_device *device) {
    return device->can_divide_exactly ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                      : "-cl-std=CL1.2 -w";
}

static motley_status build(opencl_device *device, const char *source, motley_error *error) {
    const opencl_library *cl = device->cl;
    cl_int code = CL_SUCCESS;
    if (!device->program)
        device->program = cl->clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
    if (code == CL_SUCCESS)
        code =
            cl->clBuildProgram(device->program, 1, &device->id, build_options(device), NULL, NULL);
    return code == CL_BUILD_PROGRAM_FAILURE ? explain_build(device, error)
                                            : library_check(code, "building the kernels", error);
}

/* A later call goes on from where a failed one stopped. */
static motley_status compile(void *context, const char *source, const char *const *names,
                             uint32_t count, void **out_kernels, motley_error *error) {
    opencl_device *device = context;
    MOTLEY_TRY(device_open(device, error));
    if (!device->kernels) {
        MOTLEY_TRY(build(device, source, error));
        if (!(device->kernels = calloc(count, sizeof(cl_kernel))))
            return OUT_OF_MEMORY(error);
    }
    for (uint32_t i = device->kernel_count; i < count; i = ++device->kernel_count) {
        cl_int code = CL_SUCCESS;
        out_kernels[i] = device->kernels[i] =
            device->cl->clCreateKernel(device->program, names[i], &code);
        MOTLEY_TRY(library_check(code, names[i], error));
    }
    return MOTLEY_OK;
}

/* A kernel object holds its arguments, which is safe since one submit has the queue at a time. */
static motley_status launch(void *context, void *queue, const gpu_launch *wanted,
                            motley_error *error) {
    const opencl_library *cl = ((opencl_device *)context)->cl;
    const size_t group = GPU_GROUP_SIZE, threads = wanted->groups * group;
    cl_int code =
        cl->clSetKernelArg(wanted->kernel, GPU_PORTS, wanted->argument_bytes, wanted->arguments);
    for (cl_uint i = 0; i < GPU_PORTS && code == CL_SUCCESS; i++) {
        cl_mem memory = memory_of(wanted->handles[i]);
        code = cl->clSetKernelArg(wanted->kernel, i, sizeof(cl_mem), &memory);
    }
    if (code == CL_SUCCESS)
        code = cl->clEnqueueNDRangeKernel(queue, wanted->kernel, 1, NULL, &threads, &group, 0, NULL,
                                          NULL);
    return library_check(code, "launching a kernel", error);
}

static motley_status upload(void *context, const void *data, uint64_t bytes, void **out_handle,
                            motley_error *error) {
    const opencl_device *device = context;
    opencl_buffer *buffer = calloc(1, sizeof *buffer);
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (buffer)
        buffer->memory = device->cl->clCreateBuffer(
            device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, (void *)data, &code);
    if (code == CL_SUCCESS)
        *out_handle = buffer;
    else
        free(buffer);
    return library_check(code, "uploading a table", error);
}

static void free_table(void *context, void *handle) {
    device_free(context, handle);
}

/* Products */

typedef struct product_plan {
    gpu_product product;
    size_t workspace_bytes; /* 0 where CLBlast reads the matrices as they lie */
} product_plan;

static CLBlastTranspose turn_of(const gpu_matrix *matrix) {
    return matrix->transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

static motley_status plan_product(void *context, const gpu_product *product, void **out_plan,
                                  uint64_t *out_workspace_bytes, motley_error *error) {
    opencl_device *device = context;
    const gpu_epilogue *epilogue = &product->epilogue;
    if (product->dtype != MOTLEY_FLOAT32 || epilogue->bias || epilogue->adds ||
        epilogue->activation)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED, "CLBlast takes plain float32 products");
    device->has_used_clblast = true;
    size_t bytes = 0;
    /* Offsets other than 0 give the most that any run can need. */
    const cl_int code = device->cl->CLBlastSGemmTempBufferSize(
        CLBlastLayoutRowMajor, turn_of(&product->a), turn_of(&product->b), (size_t)product->m,
        (size_t)product->n, (size_t)product->k, 1, (size_t)product->a.leading, 1,
        (size_t)product->b.leading, 1, (size_t)product->output.leading,
        &device->queues[QUEUE_COMPUTE].handle, &bytes);
    MOTLEY_TRY(library_check(code, "planning a product", error));
    product_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return OUT_OF_MEMORY(error);
    *plan = (product_plan){*product, bytes};
    *out_plan = plan;
    *out_workspace_bytes = bytes ? bytes + device->buffer_alignment : 0;
    return MOTLEY_OK;
}

static size_t start_of(gpu_buffer buffer, const gpu_matrix *matrix, int64_t item) {
    return buffer.offset / sizeof(float) + (size_t)(item * matrix->batch_stride);
}

static cl_int multiply_batch(const opencl_library *cl, cl_command_queue queue,
                             const gpu_product *product, const gpu_operands *operands) {
    const gpu_matrix *a = &product->a, *b = &product->b, *c = &product->output;
    return cl->CLBlastSgemmStridedBatched(
        CLBlastLayoutRowMajor, turn_of(a), turn_of(b), (size_t)product->m, (size_t)product->n,
        (size_t)product->k, product->alpha, memory_of(operands->a.handle),
        start_of(operands->a, a, 0), (size_t)a->leading, (size_t)a->batch_stride,
        memory_of(operands->b.handle), start_of(operands->b, b, 0), (size_t)b->leading,
        (size_t)b->batch_stride, 0, memory_of(operands->output.handle),
        start_of(operands->output, c, 0), (size_t)c->leading, (size_t)c->batch_stride,
        (size_t)product->batch, &queue, NULL);
}

static cl_int multiply_each(const opencl_library *cl, cl_command_queue queue,
                            const gpu_product *product, const gpu_operands *operands,
                            cl_mem workspace) {
    const gpu_matrix *a = &product->a, *b = &product->b, *c = &product->output;
    cl_int code = CL_SUCCESS;
    for (int64_t i = 0; i < product->batch && code == CL_SUCCESS; i++)
        code = cl->CLBlastSgemmWithTempBuffer(
            CLBlastLayoutRowMajor, turn_of(a), turn_of(b), (size_t)product->m, (size_t)product->n,
            (size_t)product->k, product->alpha, memory_of(operands->a.handle),
            start_of(operands->a, a, i), (size_t)a->leading, memory_of(operands->b.handle),
            start_of(operands->b, b, i), (size_t)b->leading, 0, memory_of(operands->output.handle),
            start_of(operands->output, c, i), (size_t)c->leading, &queue, NULL, workspace);
    return code;
}

/* Large matrices go one by one, since a batch of them would take its workspace from the driver,
 * past the memory limit. */
static motley_status call(void *context, void *queue, void *planned, const gpu_operands *operands,
                          motley_error *error) {
    const opencl_device *device = context;
    const opencl_library *cl = device->cl;
    const product_plan *plan = planned;
    cl_int code = CL_SUCCESS;
    cl_mem workspace = NULL;
    if (plan->workspace_bytes) {
        const size_t unit = device->buffer_alignment;
        const cl_buffer_region part = {(operands->workspace.offset + unit - 1) / unit * unit,
                                       plan->workspace_bytes};
        workspace = cl->clCreateSubBuffer(memory_of(operands->workspace.handle), CL_MEM_READ_WRITE,
                                          CL_BUFFER_CREATE_TYPE_REGION, &part, &code);
    }
    if (code == CL_SUCCESS)
        code = !workspace && plan->product.batch > 1
                   ? multiply_batch(cl, queue, &plan->product, operands)
                   : multiply_each(cl, queue, &plan->product, operands, workspace);
    if (workspace)
        (void)cl->clReleaseMemObject(workspace);
    return library_check(code, "multiplying with CLBlast", error);
}

static void drop_plan(void *context, void *plan) {
    (void)context;
    free(plan);
}

const gpu_backend opencl_backend = {.prelude = gpu_opencl_prelude,
                                    .compile = compile,
                                    .launch = launch,
                                    .upload = upload,
                                    .free = free_table,
                                    .plan_product = plan_product,
                                    .call = call,
                                    .drop_plan = drop_plan};
