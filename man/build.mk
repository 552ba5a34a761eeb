# The pages and the completion both come from the programs' --help.
EXTRA_DIST += man/make-page man/page.awk man/completion.bash
completiondir = $(datadir)/bash-completion/completions
nodist_completion_DATA = man/motley
nodist_man1_MANS =

if MAKES_MAN_PAGES
nodist_man1_MANS += man/motley.1
if HAVE_CLIENT
nodist_man1_MANS += man/motley-remote.1
client_program = cli/motley-remote$(EXEEXT)
endif
if HAVE_DAEMON
nodist_man1_MANS += man/motleyd.1
endif
endif
if HAVE_DAEMON
nodist_completion_DATA += man/motleyd
endif
CLEANFILES += $(nodist_man1_MANS) $(nodist_completion_DATA)

make_page = $(MKDIR_P) man && AWK='$(AWK)' bash $(srcdir)/man/make-page $(VERSION)
man/motley.1: cli/motley$(EXEEXT) $(client_program) man/make-page man/page.awk
	$(AM_V_GEN)$(make_page) cli/motley >$@.new && mv $@.new $@
man/motleyd.1: daemon/motleyd$(EXEEXT) man/make-page man/page.awk
	$(AM_V_GEN)$(make_page) daemon/motleyd >$@.new && mv $@.new $@
man/motley-remote.1:
	$(AM_V_GEN)$(MKDIR_P) man && echo '.so man1/motley.1' >$@
man/motley man/motleyd: man/completion.bash
	$(AM_V_GEN)$(MKDIR_P) man && cp -f $(srcdir)/man/completion.bash $@
