PYTHON ?= python3
VENV ?= .venv
# More for pip, such as ansible-core==2.16.*. Give it a VENV of its own.
PIP_ARGS ?=
PYTEST_ARGS ?=
CHAOS_ARGS ?=
BENCH_ARGS ?=

COLLECTION := collections/ansible_collections/ops/cronlock
SCENARIOS := default fleet adopt
IS_ROOT := $(filter 0,$(shell id -u))

export PATH := $(abspath $(VENV))/bin:$(PATH):/usr/sbin:/sbin
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/collections

.PHONY: run test lint pytest molecule redis-py-versions chaos bench sanity build packages $(SCENARIOS:%=molecule-%)

run: export ANSIBLE_DISPLAY_SKIPPED_HOSTS = false
run: export ANSIBLE_CALLBACK_RESULT_FORMAT = yaml
run: $(VENV)/.requirements
ifdef INVENTORY
	ansible-playbook -i "$(INVENTORY)" examples/demo.yml </dev/null
else
	@examples/demo.sh
endif

test: lint pytest redis-py-versions molecule
ifndef IS_ROOT
	@echo "Left out, as throwaway hosts need root: molecule, and the tests that pytest lists above as skipped."
endif

lint: $(VENV)/.requirements-dev
	ruff check .
	ruff format --check .
	mypy
	ansible-lint --offline </dev/null
	cd $(COLLECTION) && PYTHONPATH=$(ANSIBLE_COLLECTIONS_PATH) python \
	  "$$(python -c 'import ansible_test; print(*ansible_test.__path__)')"/_util/controller/sanity/validate-modules/validate.py \
	  --arg-spec --collection ansible_collections/ops/cronlock plugins/modules/*.py

# Most tests wait rather than compute, so there are more workers than cores.
pytest: $(VENV)/.requirements-dev packages
	pytest -q -n 6 --dist worksteal $(PYTEST_ARGS)

# `pytest` uses the system's redis-py. These are the oldest that is supported, and the newest.
redis-py-versions: $(VENV)/.requirements-dev packages
	@set -e; for wanted in redis==3.5.3 redis; do \
	  echo "cronlock on $$wanted"; folder="$(abspath $(VENV))/for-$$wanted"; \
	  python -m venv --without-pip "$$folder"; pip --python "$$folder/bin/python" install -qU "$$wanted"; \
	  GUARD_VENV="$$folder" pytest -q -n 8 --dist worksteal -m "redis and not hosts" tests/guards; \
	done

molecule: $(VENV)/.requirements-dev packages
ifdef IS_ROOT
	$(MAKE) -j 3 --output-sync $(SCENARIOS:%=molecule-%)
endif

$(SCENARIOS:%=molecule-%): molecule-%:
	molecule test -s $* </dev/null

chaos: $(VENV)/.requirements-dev packages
	PYTHONPATH=tests:collections python -m chaos $(CHAOS_ARGS)

bench: $(VENV)/.requirements-dev packages
	PYTHONPATH=tests:collections python -m benchmarks $(BENCH_ARGS) \
	  $(ORIGINAL_SOLO:%=--original-solo=%) $(ORIGINAL_CRONLOCK:%=--original-cronlock=%)

sanity: $(VENV)/.requirements
	cd $(COLLECTION) && ansible-test sanity --venv --python "$$(python -c 'import sys; print(*sys.version_info[:2], sep=".")')"

build: $(VENV)/.requirements
	ansible-galaxy collection build --force --output-path build $(COLLECTION) </dev/null

packages:
ifdef IS_ROOT
	@.ci/install-packages
endif

$(VENV)/.%: %.txt requirements.txt
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV) || { echo "On Debian, install python3-venv first."; exit 1; }
	$(VENV)/bin/pip install --quiet --no-cache-dir --disable-pip-version-check -r $< $(PIP_ARGS)
	touch $@
