---
cronlock_jobs:
  - {name: of-root, job: /srv/slow root}
  - {name: of-alice, job: /srv/slow alice, user: alice}
  - {name: in-a-file, job: /srv/slow file, user: alice, cron_file: app}
