---
- name: Wait for a run to end
  ansible.builtin.wait_for:
    path: /shared/{{ case }}
    search_regex: ^end
    timeout: 120
