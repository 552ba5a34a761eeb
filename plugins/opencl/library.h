/* OpenCL and CLBlast are loaded at run time, so a machine without a GPU never maps them. */
#ifndef OPENCL_LIBRARY_H
#define OPENCL_LIBRARY_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clblast_c.h>
#include <motley/base.h>

/* clang-format off */
#define OPENCL_FUNCTIONS(X) \
    X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) \
    X(clCreateKernel) X(clCreateProgramWithSource) X(clCreateSubBuffer) \
    X(clEnqueueBarrierWithWaitList) X(clEnqueueMarkerWithWaitList) \
    X(clEnqueueMigrateMemObjects) X(clEnqueueNDRangeKernel) \
    X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clFinish) X(clFlush) X(clGetDeviceIDs) \
    X(clGetDeviceInfo) X(clGetEventInfo) X(clGetPlatformIDs) X(clGetProgramBuildInfo) \
    X(clReleaseCommandQueue) X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) \
    X(clReleaseMemObject) X(clReleaseProgram) X(clSetKernelArg) X(clWaitForEvents)
#define CLBLAST_FUNCTIONS(X) \
    X(CLBlastClearCache) X(CLBlastSGemmTempBufferSize) X(CLBlastSgemmStridedBatched) \
    X(CLBlastSgemmWithTempBuffer)
/* clang-format on */

typedef struct opencl_library {
#define LIBRARY_FIELD(name) __typeof__(&(name)) name; /* NOLINT: a declarator */
    OPENCL_FUNCTIONS(LIBRARY_FIELD)
    CLBLAST_FUNCTIONS(LIBRARY_FIELD)
#undef LIBRARY_FIELD
} opencl_library;

/* MOTLEY_UNSUPPORTED if it is missing. Neither is ever unloaded: drivers leave threads behind. */
motley_status library_load_opencl(opencl_library *cl, motley_error *error);
motley_status library_load_clblast(opencl_library *cl, motley_error *error);

/* Turns the code of a failed call, of either library, into a status and a message. */
motley_status library_check(cl_int code, const char *doing, motley_error *error);

#endif
