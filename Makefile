PYTHON ?= python3
VENV ?= .venv
# More for pip, such as ansible-core==2.16.*. Give it a VENV of its own.
PIP_ARGS ?=
PYTEST_ARGS ?=
CHAOS_ARGS ?=
BENCH_ARGS ?=

COLLECTION := collections/ansible_collections/ops/cronlock
SCENARIOS := month catch_up default fleet adopt cronie
IS_ROOT := $(filter 0,$(shell id -u))

export PATH := $(abspath $(VENV))/bin:$(PATH):/usr/sbin:/sbin
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/collections
# Container images often set this, and each of pytest's workers would then compile all the tests anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test check quick-tests lint offline-sanity pytest long-tests molecule redis-py-versions chaos bench sanity docsite build packages $(SCENARIOS:%=molecule-%)

run: export ANSIBLE_DISPLAY_SKIPPED_HOSTS = false
run: export ANSIBLE_CALLBACK_RESULT_FORMAT = yaml
run: $(VENV)/.requirements
ifdef INVENTORY
	ansible-playbook -i "$(INVENTORY)" examples/demo.yml </dev/null
else
	@examples/demo.sh
endif

# Most parts spend much of their time waiting, so four run at once. pytest keeps two cores busy alone, and goes last.
# Without -o, the parts that need `packages` would lose their place in this order.
test:
	$(MAKE) -j 2 packages $(VENV)/.sanity-checkers
	$(MAKE) -j 4 -o packages --output-sync \
	  redis-py-versions $(if $(IS_ROOT),$(SCENARIOS:%=molecule-%)) lint offline-sanity pytest
ifndef IS_ROOT
	@echo "Left out, as throwaway hosts need root: molecule, and the tests that pytest lists above as skipped."
endif

# For while you work: it needs no root, and no throwaway hosts.
check: $(VENV)/.requirements-dev
	$(MAKE) -j 2 --output-sync lint quick-tests

quick-tests: $(VENV)/.requirements-dev
	pytest -q -n 12 --dist worksteal -m "not hosts"

lint: $(VENV)/.requirements-dev
	ruff check .
	ruff format --check .
	mypy
	ansible-lint --offline </dev/null
	antsibull-docs lint-collection-docs --plugin-docs --check-extra-docs-refs --validate-collection-refs self $(COLLECTION) </dev/null

offline-sanity: $(VENV)/.sanity-checkers
	cd $(COLLECTION) && python $(CURDIR)/.ci/sanity.py </dev/null

# Most tests wait rather than compute, so there are more workers than cores.
pytest: $(VENV)/.requirements-dev packages
	pytest -q -n 6 --dist worksteal -m "not long" $(PYTEST_ARGS)

# What does not fit into the 25 minutes of `make test` on two cores. Run it before a release.
long-tests: $(VENV)/.requirements-dev packages
	pytest -q -n 6 --dist worksteal -m long
	$(MAKE) redis-py-versions REDIS_PY=redis

# `pytest` uses the system's redis-py. This is the oldest that is supported, and `long-tests` has the newest.
# The files left out test what is built on a reply, which is the same whichever release has read it.
REDIS_PY := redis==3.5.3
ABOVE_REDIS_PY := alerts edits_and_restarts fleet_catch_up options_of_both supervisor ticks where_promises_end
redis-py-versions: $(VENV)/.requirements-dev packages
	@set -e; for wanted in $(REDIS_PY); do \
	  echo "cronlock on $$wanted"; folder="$(abspath $(VENV))/for-$$wanted"; \
	  python -m venv --without-pip "$$folder"; pip --python "$$folder/bin/python" install -qU "$$wanted"; \
	  GUARD_VENV="$$folder" pytest -q -n 4 --dist worksteal -m "redis and not hosts" tests/guards \
	    $(ABOVE_REDIS_PY:%=--ignore=tests/guards/test_%.py); \
	done

molecule: $(VENV)/.requirements-dev packages
ifdef IS_ROOT
	$(MAKE) -j 3 --output-sync $(SCENARIOS:%=molecule-%)
endif

# Molecule prints much after a failure, so the last failed task is repeated, where a clipped log still shows it.
$(SCENARIOS:%=molecule-%): molecule-%:
	@log=$(VENV)/molecule-$*.log; molecule test -s $* </dev/null >"$$log" 2>&1; status=$$?; cat "$$log"; \
	  [ $$status = 0 ] || grep -aE -A 12 '(fatal|failed): \[' "$$log" | tail -n 26; exit $$status

chaos: $(VENV)/.requirements-dev packages
	PYTHONPATH=tests:collections python -m chaos $(CHAOS_ARGS)

bench: $(VENV)/.requirements-dev packages
	PYTHONPATH=tests:collections python -m benchmarks $(BENCH_ARGS) \
	  $(ORIGINAL_SOLO:%=--original-solo=%) $(ORIGINAL_CRONLOCK:%=--original-cronlock=%)

# `offline-sanity` runs the same checks. This is ansible-test unchanged, which downloads its own tools.
sanity: $(VENV)/.requirements
	cd $(COLLECTION) && ansible-test sanity --venv --python "$$(python -c 'import sys; print(*sys.version_info[:2], sep=".")')"

# The guide, and the reference of every module and the role, in build/docsite/build/html.
docsite: $(VENV)/.requirements-dev
	mkdir -p -m 755 build/docsite
	antsibull-docs sphinx-init --use-current --squash-hierarchy --lenient --dest-dir build/docsite ops.cronlock
	pip install --quiet --no-cache-dir --disable-pip-version-check -r build/docsite/requirements.txt
	build/docsite/build.sh </dev/null

build: $(VENV)/.requirements
	ansible-galaxy collection build --force --output-path build $(COLLECTION) </dev/null

packages:
ifdef IS_ROOT
	@.ci/install-packages
endif

# ansible-test's rules are written for the releases of these that it names.
$(VENV)/.sanity-checkers: $(VENV)/.requirements-dev
	$(VENV)/bin/pip install --quiet --no-cache-dir --disable-pip-version-check $$(grep -hE '^(astroid|pycodestyle|pylint)==' \
	  $(VENV)/lib/python*/site-packages/ansible_test/_data/requirements/sanity.*.txt)
	touch $@

$(VENV)/.%: %.txt requirements.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV) || { echo "On Debian, install python3-venv first."; exit 1; }
	$(VENV)/bin/pip install --quiet --no-cache-dir --disable-pip-version-check -r $< $(PIP_ARGS)
	touch $@
