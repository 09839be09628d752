---
- name: Run, as an operator would, ansible-playbook {{ arguments }} # noqa: run-once[task]
  ansible.builtin.command:
    cmd: >-
      ansible-playbook -i {{ ansible_inventory_sources[0] | quote }} -i {{ (playbook_dir ~ '/vars/inventory.yml') | quote }}
      {{ arguments }}
    chdir: "{{ lab_shared }}"
  environment:
    ANSIBLE_FORCE_COLOR: "0" # Molecule turns it on in CI, and the recap is to be read as plain text.
  register: playbook
  delegate_to: localhost
  run_once: true
  changed_when: false
  failed_when: playbook.rc != exit_code | default(0)
