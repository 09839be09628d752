---
- name: Create the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the hosts of the scenario's lab.yml
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - lab
          - up
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/lab.yml"
        chdir: "{{ playbook_dir }}/../../tests"
      changed_when: true
