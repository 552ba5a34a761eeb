/* Keeps OpenBLAS to its caller's thread, since products are tiled over the runtime's own. */
#ifndef CPU_BLAS_THREADS_H
#define CPU_BLAS_THREADS_H

/* It holds for the whole process. Any thread may call it. */
void blas_use_one_thread(void);

#endif
