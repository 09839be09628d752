---
- name: Run, as an operator would, ops.cronlock.{{ typed }} # noqa: run-once[task]
  ansible.builtin.command:
    cmd: >-
      ansible-playbook -i {{ ansible_inventory_sources[0] | quote }} -i {{ (playbook_dir ~ '/vars/inventory.yml') | quote }}
      -e ansible_python_interpreter=/srv/python -e cronlock_canary=3 -e cronlock_job=billing ops.cronlock.{{ typed }}
    chdir: "{{ lab_shared }}"
  environment:
    ANSIBLE_FORCE_COLOR: "0"
  register: playbook
  delegate_to: localhost
  run_once: true
  changed_when: false
  failed_when: playbook.rc != 0 or (playbook.stdout ~ playbook.stderr) is not search(says)
