# Programs get it through lib/generate/libgenerate.la, with the libraries that it needs.
noinst_LTLIBRARIES += lib/mesh/libmesh.la
lib_mesh_libmesh_la_SOURCES = \
	lib/mesh/batch.c lib/mesh/batch.h \
	lib/mesh/choose.c \
	lib/mesh/cuts.c \
	lib/mesh/gauge.c lib/mesh/gauge.h \
	lib/mesh/internal.h \
	lib/mesh/layout.c lib/mesh/layout.h \
	lib/mesh/mesh.c lib/mesh/mesh.h \
	lib/mesh/program.c lib/mesh/program.h \
	lib/mesh/report.c \
	lib/mesh/script.c lib/mesh/script.h \
	lib/mesh/segment.c lib/mesh/segment.h \
	lib/mesh/sizes.c \
	lib/mesh/stages.c \
	lib/mesh/tensors.c lib/mesh/tensors.h \
	lib/mesh/threads.c \
	lib/mesh/tiles.c lib/mesh/tiles.h
lib_mesh_libmesh_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
lib_mesh_libmesh_la_LIBADD = $(JANSSON_LIBS) -lm
