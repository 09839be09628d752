---
galaxy_info:
  author: The ops.cronlock maintainers
  description: Install cron and its guards, apply guarded jobs, and verify them.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - {name: Debian, versions: [all]}
    - {name: Ubuntu, versions: [all]}
    - {name: EL, versions: [all]}
dependencies: []
