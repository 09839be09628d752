---
# Settings common to all scenarios. Each describes its hosts in lab.yml: see `python -m lab --help`.

# A prerun would install the collection under ~/.ansible, and later runs would test that stale copy.
prerun: false

dependency:
  name: galaxy
  enabled: false

ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_CALLBACK_PLUGINS: ${MOLECULE_PROJECT_DIRECTORY}/tests/lab/callbacks
  playbooks:
    create: ${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/create.yml
    destroy: ${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/destroy.yml

scenario:
  test_sequence:
    - destroy
    - create
    - prepare
    - converge
    - idempotence
    - side_effect
    - verify
    - destroy
