/* The transport on MPI. Every operation is MPI's own, in its non-blocking form, so that a rank that
 * waits can give up its core and hear of another's failure. */
#include "library.h"
#include "support/arrays.h"
#include "support/clock.h"
#include "support/errors.h"

#include <motley/transport.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifndef MPI_LIBRARY
#define MPI_LIBRARY "libmpi.so.12"
#endif

enum { MAX_GROUPS = 16, TAG_DATA = 0, TAG_COMPLAINT = 1, POLLS = 16 };

/* MPICH 4.0 takes large counts, but past 2 GiB its broadcast fails and its gathering does not end.
 * So collectives go in pieces, which are small enough for a test to pass their size. */
#define PIECE_BYTES (UINT64_C(32) << 20)

/* In seconds, and bytes a second. A transfer moves only while both ends poll. */
#define EAGER_TIME 0.02
#define SLOWEST_LINK 50e6
#define LONGEST_NAP 0.005
#define COMPLAINT_TIME 10.0

typedef struct endpoint {
    const motley_host *host;
    double patience;
    int rank;
    MPI_Comm groups[MAX_GROUPS];
    uint32_t group_count;
    MPI_Count *counts; /* one for each rank, as are the offsets */
    MPI_Aint *offsets;
    float *piece;   /* PIECE_BYTES, once sum_parts has needed them */
    bool is_broken; /* an operation was left unfinished, and its buffer may be gone */
} endpoint;

static void nap(double seconds) {
    (void)nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static motley_status check(endpoint *self, int code, motley_error *error) {
    if (code == MPI_SUCCESS)
        return MOTLEY_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    (void)mpi.Error_string(code, text, &(int){0});
    self->is_broken = true;
    return MOTLEY_FAIL(error, MOTLEY_FAILED, "MPI: %s", text);
}

static motley_status hear_complaint(endpoint *self, motley_error *error) {
    int is_there = 0;
    MPI_Status found;
    MOTLEY_TRY(check(
        self, mpi.Iprobe(MPI_ANY_SOURCE, TAG_COMPLAINT, MPI_COMM_WORLD, &is_there, &found), error));
    if (!is_there)
        return MOTLEY_OK;
    motley_error cause = MOTLEY_ERROR_INIT;
    MOTLEY_TRY(check(self,
                     mpi.Recv(&cause, sizeof cause, MPI_BYTE, found.MPI_SOURCE, TAG_COMPLAINT,
                              MPI_COMM_WORLD, &found),
                     error));
    self->is_broken = true;
    return MOTLEY_FAIL(error, cause.status, "rank %d: %.990s", found.MPI_SOURCE, cause.message);
}

/* Only rank 0 keeps the time, since the others may rightly wait for it for ever. */
static motley_status watch_others(endpoint *self, double waited, motley_error *error) {
    MOTLEY_TRY(hear_complaint(self, error));
    if (self->patience <= 0 || waited < self->patience)
        return MOTLEY_OK;
    self->is_broken = true;
    return MOTLEY_FAIL(error, MOTLEY_TIMED_OUT,
                       "another rank has not answered for %g s, which is plugins.mpi.timeout",
                       self->patience);
}

/* `code` is that of the call that started the request. */
static motley_status await(endpoint *self, int code, MPI_Request *request, uint64_t bytes,
                           motley_error *error) {
    MOTLEY_TRY(check(self, code, error));
    for (const double start = steady_seconds();;) {
        for (int poll = 0, is_done = 0; poll < POLLS; poll++) {
            MOTLEY_TRY(check(self, mpi.Test(request, &is_done, &(MPI_Status){0}), error));
            if (is_done)
                return MOTLEY_OK;
        }
        const double waited = steady_seconds() - start;
        if (self->rank == 0)
            MOTLEY_TRY(watch_others(self, waited, error));
        if (waited < EAGER_TIME + (double)bytes / SLOWEST_LINK)
            (void)sched_yield();
        else
            nap(waited / 200 < LONGEST_NAP ? waited / 200 : LONGEST_NAP);
    }
}

static int32_t is_launched(void *instance) {
    (void)instance;
    return getenv("PMI_RANK") || getenv("PMI_PORT") || getenv("PMIX_RANK");
}

static motley_status join(void *instance, uint32_t *out_rank, uint32_t *out_count,
                          motley_error *error) {
    endpoint *self = instance;
    int count = 0;
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "Open MPI's launcher cannot start ranks of MPICH; use mpiexec.mpich");
    MOTLEY_TRY(library_start(self->host->setting_text(self->host, "library", 0), error));
    MOTLEY_TRY(check(self, mpi.Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), error));
    MOTLEY_TRY(check(self, mpi.Comm_rank(MPI_COMM_WORLD, &self->rank), error));
    MOTLEY_TRY(check(self, mpi.Comm_size(MPI_COMM_WORLD, &count), error));
    /* Under a launcher whose protocol it lacks, MPICH makes each process a world of its own. */
    const char *given = getenv("PMIX_RANK");
    if (count == 1 && given && strcmp(given, "0") != 0)
        return MOTLEY_FAIL(error, MOTLEY_UNSUPPORTED,
                           "the launcher speaks PMIx, and this MPI library does not; use "
                           "mpiexec.mpich, or srun --mpi=pmi2");
    self->groups[self->group_count++] = MPI_COMM_WORLD;
    self->counts = calloc((size_t)count, sizeof *self->counts);
    self->offsets = calloc((size_t)count, sizeof *self->offsets);
    *out_rank = (uint32_t)self->rank;
    *out_count = (uint32_t)count;
    return self->counts && self->offsets ? MOTLEY_OK : OUT_OF_MEMORY(error);
}

/* Before a call that has no non-blocking form. */
static motley_status meet(endpoint *self, motley_error *error) {
    MPI_Request request;
    return await(self, mpi.Ibarrier(MPI_COMM_WORLD, &request), &request, 0, error);
}

static motley_status leave(void *instance, motley_error *error) {
    MOTLEY_TRY(meet(instance, error));
    return check(instance, mpi.Finalize(), error);
}

static motley_status split(void *instance, uint32_t colour, uint32_t *out_group,
                           motley_error *error) {
    endpoint *self = instance;
    if (self->group_count == MAX_GROUPS)
        return MOTLEY_FAIL(error, MOTLEY_LIMIT, "a rank may be in %d groups", MAX_GROUPS);
    MOTLEY_TRY(meet(self, error));
    *out_group = self->group_count++;
    return check(self,
                 mpi.Comm_split(MPI_COMM_WORLD, (int)colour, self->rank, &self->groups[*out_group]),
                 error);
}

static motley_status send_to(void *instance, uint32_t to, const void *data, uint64_t bytes,
                             motley_error *error) {
    MPI_Request request;
    const int code =
        mpi.Isend_c(data, (MPI_Count)bytes, MPI_BYTE, (int)to, TAG_DATA, MPI_COMM_WORLD, &request);
    return await(instance, code, &request, bytes, error);
}

static motley_status receive(void *instance, uint32_t from, void *data, uint64_t bytes,
                             motley_error *error) {
    MPI_Request request;
    const int code = mpi.Irecv_c(data, (MPI_Count)bytes, MPI_BYTE, (int)from, TAG_DATA,
                                 MPI_COMM_WORLD, &request);
    return await(instance, code, &request, bytes, error);
}

static motley_status broadcast(void *instance, uint32_t group, uint32_t member, void *data,
                               uint64_t bytes, motley_error *error) {
    endpoint *self = instance;
    for (uint64_t done = 0; done < bytes; done += PIECE_BYTES) {
        const uint64_t size = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
        MPI_Request request;
        const int code = mpi.Ibcast_c((char *)data + done, (MPI_Count)size, MPI_BYTE, (int)member,
                                      self->groups[group], &request);
        MOTLEY_TRY(await(self, code, &request, size, error));
    }
    return MOTLEY_OK;
}

static motley_status gather(void *instance, uint32_t group, void *data, const uint64_t *part_bytes,
                            motley_error *error) {
    endpoint *self = instance;
    int members = 0;
    uint64_t bytes = 0;
    MOTLEY_TRY(check(self, mpi.Comm_size(self->groups[group], &members), error));
    for (int i = 0; i < members; bytes += part_bytes[i++]) {
        self->counts[i] = (MPI_Count)part_bytes[i];
        self->offsets[i] = (MPI_Aint)bytes;
    }
    if (bytes > PIECE_BYTES) {
        for (int i = 0; i < members; i++)
            MOTLEY_TRY(broadcast(self, group, (uint32_t)i, (char *)data + self->offsets[i],
                                 part_bytes[i], error));
        return MOTLEY_OK;
    }
    MPI_Request request;
    const int code = mpi.Iallgatherv_c(MPI_IN_PLACE, /* NOLINT: MPI makes it of an integer */
                                       0, MPI_BYTE, data, self->counts, self->offsets, MPI_BYTE,
                                       self->groups[group], &request);
    return await(self, code, &request, bytes, error);
}

static motley_status sum(void *instance, uint32_t group, float *numbers, uint64_t count,
                         motley_error *error) {
    endpoint *self = instance;
    const uint64_t most = PIECE_BYTES / sizeof *numbers;
    for (uint64_t done = 0; done < count; done += most) {
        const uint64_t size = count - done < most ? count - done : most;
        MPI_Request request;
        const int code = mpi.Iallreduce_c(MPI_IN_PLACE, /* NOLINT: as above */
                                          numbers + done, (MPI_Count)size, MPI_FLOAT, MPI_SUM,
                                          self->groups[group], &request);
        MOTLEY_TRY(await(self, code, &request, size * sizeof *numbers, error));
    }
    return MOTLEY_OK;
}

/* A piece has a stretch of each member's part, so they are copied side by side. */
static motley_status sum_parts(void *instance, uint32_t group, const float *numbers, uint64_t count,
                               float *out_sums, motley_error *error) {
    endpoint *self = instance;
    int members = 0;
    MOTLEY_TRY(check(self, mpi.Comm_size(self->groups[group], &members), error));
    const uint64_t most = PIECE_BYTES / sizeof *numbers / (uint64_t)members;
    const bool is_cut = count > most;
    if (is_cut && !self->piece && !(self->piece = malloc(PIECE_BYTES)))
        return OUT_OF_MEMORY(error);
    for (uint64_t done = 0; done < count; done += most) {
        const uint64_t size = count - done < most ? count - done : most;
        for (uint64_t i = 0; is_cut && i < (uint64_t)members; i++)
            memcpy(self->piece + i * size, numbers + i * count + done, size * sizeof *numbers);
        MPI_Request request;
        const int code = mpi.Ireduce_scatter_block_c(is_cut ? self->piece : numbers,
                                                     out_sums + done, (MPI_Count)size, MPI_FLOAT,
                                                     MPI_SUM, self->groups[group], &request);
        MOTLEY_TRY(await(self, code, &request, (uint64_t)members * size * sizeof *numbers, error));
    }
    return MOTLEY_OK;
}

static void complain(void *instance, const motley_error *cause) {
    const endpoint *self = instance;
    MPI_Request request;
    if (self->is_broken || mpi.Isend_c(cause, sizeof *cause, MPI_BYTE, 0, TAG_COMPLAINT,
                                       MPI_COMM_WORLD, &request) != MPI_SUCCESS)
        return;
    for (const double start = steady_seconds(); steady_seconds() - start < COMPLAINT_TIME;
         nap(LONGEST_NAP))
        (void)mpi.Test(&request, &(int){0}, &(MPI_Status){0});
}

static void abort_all(int32_t exit_status) {
    (void)mpi.Abort(MPI_COMM_WORLD, exit_status);
}

static motley_status create(const motley_host *host, void **out_instance, motley_error *error) {
    endpoint *self = *out_instance = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY(error);
    self->host = host;
    self->patience = (double)host->setting_int(host, "timeout") / 1e9;
    return MOTLEY_OK;
}

static void destroy(void *instance) {
    endpoint *self = instance;
    free(self->counts);
    free(self->offsets);
    free(self->piece);
    free(self);
}

static const motley_transport transport = MOTLEY_INIT(
    motley_transport, .is_launched = is_launched, .join = join, .leave = leave, .split = split,
    .send = send_to, .receive = receive, .broadcast = broadcast, .gather = gather, .sum = sum,
    .sum_parts = sum_parts, .complain = complain, .abort = abort_all);

static const motley_interface interfaces[] = {
    MOTLEY_INIT(motley_interface, .name = MOTLEY_TRANSPORT_INTERFACE, .table = &transport)};

static const motley_setting settings[] = {
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_TEXT, .name = "library",
                .default_value = MPI_LIBRARY,
                .help = "MPICH's library, or another with its ABI, by name or by path"),
    MOTLEY_INIT(motley_setting, .type = MOTLEY_SETTING_DURATION, .name = "timeout",
                .default_value = "10min",
                .help = "the longest that rank 0 waits for another; 0s is for ever")};

const motley_plugin *motley_plugin_v1(void) {
    static const motley_plugin plugin = MOTLEY_INIT(
        motley_plugin, .name = "mpi", .version = PACKAGE_VERSION,
        .summary = "Carries a mesh's messages over MPI", .interface_count = COUNT_OF(interfaces),
        .interfaces = interfaces, .setting_count = COUNT_OF(settings), .settings = settings,
        .create = create, .destroy = destroy);
    return &plugin;
}
