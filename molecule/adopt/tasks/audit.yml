---
- name: Run the audit, which fails on errors # noqa: run-once[task]
  ansible.builtin.command:
    argv: [ansible-playbook, -i, "{{ ansible_inventory_sources[0] }}", ops.cronlock.audit]
    chdir: "{{ lab_shared }}"
  register: audit
  delegate_to: localhost
  run_once: true
  changed_when: false
  failed_when: audit.rc != 2

- name: It reports what is expected, and no more # noqa: run-once[task]
  ansible.builtin.assert:
    that: (lookup('ansible.builtin.file', lab_shared ~ '/cronlock-audit.json') | from_json).problems | map(attribute='kind') | unique | sort == expected
    fail_msg: "{{ audit.stdout }}"
  run_once: true
