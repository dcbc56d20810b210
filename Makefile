# make demo [PICTURE=photo.jpg]   enlarge a picture on every backend
# make test [ENVS=core,ruff]      run the tox matrix, or part of it
# make corpus                     check real models against onnxruntime
# make examples                   run the examples that need real models
# make dist                       build the sdists and the manylinux wheels into dist/
# make bench [ARGS='--threads 4'] race against onnxruntime and OpenVINO
# make applications               race four unedited applications

PYTHON ?= python3
PROJECTS := . plugins/cl plugins/neon
TOOLS := .cache/tools
WHEELS := .cache/wheels
ARM := .cache/arm
TOX := $(TOOLS)/bin/tox
SOURCES := setup.cfg pyproject.toml MANIFEST.in LICENSE \
	$(shell find core plugins \( -name __pycache__ -o -name build -o -name '*.egg-info' \) -prune -o -type f -print)

# An Arm machine runs the NEON kernels natively, in the `neon` environment.
ifeq ($(shell uname -m),x86_64)
EMULATED := arm
else
export TOX_SKIP_ENV := arm-.*|neon-avx2
endif

.PHONY: demo test corpus examples dist bench applications wheels arm clean FORCE
.NOTPARALLEL:

demo: needs-compiler .venv/ready
	@.venv/bin/python examples/super_resolution/demo.py $(if $(PICTURE),"$(PICTURE)")

test: needs-compiler needs-opencl needs-git needs-browser needs-llvm dist
	NEWEST_PYTHON="$$(tools/newest_python.sh)" $(TOX) run-parallel --parallel-no-spinner --no-list-dependencies $(ENVS:%=-e %)

corpus: needs-compiler needs-opencl wheels
	$(TOX) run -e corpus

examples: needs-compiler wheels
	$(TOX) run -e examples

bench: needs-compiler wheels
	$(TOX) run -q -e bench -- $(ARGS)

applications: needs-compiler wheels
	$(TOX) run -q -e applications -- $(ARGS)

dist: needs-compiler $(EMULATED:%=needs-%) .cache/dist-ready

wheels: $(WHEELS)/ready

arm: $(ARM)/site/ready

clean:
	rm -rf .venv .tox .cache dist before_after.png

needs-%: FORCE
	@tools/system_packages.sh $*

$(TOOLS)/ready: tools/requirements.txt
	$(PYTHON) -m venv --clear $(TOOLS)
	$(TOOLS)/bin/pip install -q -r $<
	@touch $@

# Rewritten only when it differs, so that adding or removing a source file also rebuilds the wheels.
.cache/sources: FORCE
	@mkdir -p $(@D)
	@echo $(sort $(SOURCES)) | cmp -s - $@ || echo $(sort $(SOURCES)) > $@

# Each wheel is built from its sdist, which leaves out build/ and shows any file that the sdist lacks.
$(WHEELS)/ready: $(SOURCES) .cache/sources $(TOOLS)/ready
	rm -rf $(WHEELS)
	for project in $(PROJECTS); do $(TOOLS)/bin/python -m build -qq -o $(WHEELS) $$project || exit; done
	@touch $@

# auditwheel checks which C library each Neon wheel needs, and tags it to say so.
.cache/dist-ready: $(WHEELS)/ready $(EMULATED:%=$(ARM)/site/ready) $(if $(wildcard dist/*.whl),,FORCE)
	rm -rf dist
	mkdir dist
	cp $(WHEELS)/*.tar.gz $(WHEELS)/*-any.whl dist
	for wheel in $(WHEELS)/ferrule_neon-*.whl $(EMULATED:%=$(ARM)/wheels/*.whl); do \
		PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" auditwheel repair -w dist $$wheel || exit; \
	done
	@touch $@

.venv/ready: examples/super_resolution/requirements.txt $(WHEELS)/ready
	$(PYTHON) -m venv .venv
	PATH="$(CURDIR)/.venv/bin:$$PATH" tools/install_wheels.sh cl,neon
	.venv/bin/pip install -q --no-deps -r $<
	@touch $@

$(ARM)/python: tools/arm_python.sh $(TOOLS)/ready
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" tools/arm_python.sh $(ARM)

$(ARM)/site/ready: tools/arm_build.sh $(ARM)/python $(WHEELS)/ready
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" tools/arm_build.sh $(ARM) $(WHEELS)
	@touch $@
