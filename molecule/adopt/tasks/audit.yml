---
- name: Run the audit, which fails on errors
  ansible.builtin.import_tasks: playbook.yml
  vars:
    arguments: "{{ more_inventory | default('') }} ops.cronlock.audit"
    exit_code: 2

- name: Read its report # noqa: run-once[task]
  ansible.builtin.set_fact:
    audit: "{{ lookup('ansible.builtin.file', lab_shared ~ '/cronlock-audit.json') | from_json }}"
  run_once: true

# Cron's fast clock is far ahead of the audit's, by which a tick may have had no launch.
- name: It reports what is expected, and no more # noqa: run-once[task]
  ansible.builtin.assert:
    that: audit.problems | map(attribute='kind') | reject('eq', 'missed') | unique | sort == expected
    fail_msg: "{{ playbook.stdout }}"
  run_once: true
