noinst_LTLIBRARIES += lib/jinja/libjinja.la
lib_jinja_libjinja_la_SOURCES = \
	lib/jinja/builtins.c \
	lib/jinja/expression.c \
	lib/jinja/internal.h \
	lib/jinja/jinja.h \
	lib/jinja/render.c \
	lib/jinja/statement.c \
	lib/jinja/values.c
lib_jinja_libjinja_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(PCRE2_CFLAGS) $(UTF8PROC_CFLAGS)

# A program that links it also links lib/text/libtext.la.
noinst_LTLIBRARIES += lib/tokenizer/libtokenizer.la
lib_tokenizer_libtokenizer_la_SOURCES = \
	lib/tokenizer/added.c \
	lib/tokenizer/bpe.c \
	lib/tokenizer/decode.c \
	lib/tokenizer/dialect.c \
	lib/tokenizer/encode.c \
	lib/tokenizer/frame.c \
	lib/tokenizer/internal.h \
	lib/tokenizer/normalizer.c \
	lib/tokenizer/parts.c \
	lib/tokenizer/pattern.c \
	lib/tokenizer/splitter.c \
	lib/tokenizer/tokenizer.c lib/tokenizer/tokenizer.h \
	lib/tokenizer/vocabulary.c \
	lib/tokenizer/wordpiece.c
lib_tokenizer_libtokenizer_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(PCRE2_CFLAGS) $(UTF8PROC_CFLAGS)
lib_tokenizer_libtokenizer_la_LIBADD = lib/jinja/libjinja.la $(PCRE2_LIBS) $(UTF8PROC_LIBS) \
	$(JANSSON_LIBS)
