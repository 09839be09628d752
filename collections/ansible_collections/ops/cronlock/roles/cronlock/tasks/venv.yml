---
- name: Install what Debian leaves out of Python
  ansible.builtin.include_tasks: package.yml
  vars:
    __cronlock_package: python3-venv
  when: cronlock_manage_packages | bool and ansible_facts.os_family == 'Debian'

# The pip module would need setuptools on the host. Every job's user must be able to read the result.
- name: Install redis-py into cronlock's own virtual environment
  ansible.builtin.shell: |
    set -e
    umask 022
    {{ ansible_facts.python.executable | quote }} -m venv {{ __cronlock_host.venv | quote }}
    {{ __cronlock_host.venv | quote }}/bin/python3 -m pip install --quiet {{ cronlock_pip_args | map('quote') | join(' ') }}
  changed_when: true
