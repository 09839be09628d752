---
# ansible-playbook -i INVENTORY ops.cronlock.pause -e cronlock_job=NAME
# Or choose jobs with cronlock_names=A,B, cronlock_set=SET or cronlock_all=true, and say why with cronlock_reason.
# No new run starts until ops.cronlock.resume. A run that is going goes on: cronlock_wait=10m waits for its end.
# A fleet job is paused on unreachable and new hosts too, unless the play leaves hosts out or cronlock_scope=host.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Pause jobs
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: pause

    - name: Pause them
      ops.cronlock.cronlock_control: {action: pause, step: act}
      register: __cronlock_act

    # A task of its own, as a host that is not yet paused could start a fleet job just after another had seen it idle.
    - name: Wait for their runs, if asked to
      ops.cronlock.cronlock_control: {action: pause, step: wait}
      register: __cronlock_wait

    - name: Sum up
      ops.cronlock.cronlock_control: {action: pause, step: sum_up}
