python_files = \
	python/motley/__init__.py \
	python/motley/_abi.py \
	python/motley/_arrays.py \
	python/motley/_binding.py \
	python/motley/_errors.py \
	python/motley/_graph.py \
	python/motley/_lifetimes.py \
	python/motley/_options.py \
	python/motley/_plan.py \
	python/motley/_profile.py \
	python/motley/_run_options.py \
	python/motley/_runtime.py \
	python/motley/_session.py \
	python/motley/py.typed
EXTRA_DIST += python/pyproject.toml $(python_files)

python_packagedir = $(pythondir)/motley
if HAVE_PYTHON
python_package_DATA = $(python_files)
endif

# The package loads the library that was installed with it, wherever the prefix is moved.
install-python-link: install-python_packageDATA
if HAVE_PYTHON
	ln -sf "$$(realpath -ms --relative-to="$(python_packagedir)" "$(libdir)")/libmotley.so.1" \
	    "$(DESTDIR)$(python_packagedir)/libmotley.so.1"
endif

uninstall-python-link:
	rm -rf "$(DESTDIR)$(python_packagedir)/libmotley.so.1" "$(DESTDIR)$(python_packagedir)/__pycache__"
