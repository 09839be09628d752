---
- name: Destroy the lab
  hosts: localhost
  gather_facts: false
  vars:
    folder: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  tasks:
    - name: End all hosts
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab, down, "{{ folder }}"]
        chdir: "{{ playbook_dir }}/../../tests"
        removes: "{{ folder }}/lab.json"
