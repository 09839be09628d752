---
# The role has no rescue. Under any_errors_fatal, ansible-core 2.17 and later drop the other hosts of the batch when one
# is rescued, and count none of them as failed. An ignored error does no such harm.
- name: Refuse a distribution whose packages the role does not know
  ansible.builtin.fail:
    msg: >-
      The role installs packages on the Debian and Red Hat families, and this host is {{ ansible_facts.os_family }}.
      Install cron yourself, and set cronlock_manage_packages to false.
  register: __cronlock_refusal
  ignore_errors: "{{ __cronlock_package_is_optional | default(false) }}"
  when: ansible_facts.os_family not in __cronlock_cron_packages

# A fresh host has no package lists, and check mode cannot fetch them.
- name: Report what would be installed
  ansible.builtin.debug:
    msg: "{{ __cronlock_package }} would be installed."
  changed_when: true
  when: ansible_check_mode and __cronlock_refusal is skipped

- name: Install the package
  when: not ansible_check_mode and __cronlock_refusal is skipped
  block:
    - name: Install {{ __cronlock_package }}
      ansible.builtin.package:
        name: "{{ __cronlock_package }}"
      register: __cronlock_first_try
      ignore_errors: true

    - name: Fetch the package lists, and try again # noqa: ignore-errors
      ansible.builtin.package:
        name: "{{ __cronlock_package }}"
        update_cache: true
      ignore_errors: "{{ __cronlock_package_is_optional | default(false) }}"
      when: __cronlock_first_try is failed
