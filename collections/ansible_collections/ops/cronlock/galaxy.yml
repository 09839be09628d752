---
namespace: ops
name: cronlock
version: 2.0.0
readme: README.md
authors:
  - The ops.cronlock maintainers
description: Cron jobs that never overlap on a host, and run once across a fleet.
license:
  - GPL-3.0-or-later
tags:
  - cron
  - linux
  - locking
  - redis
  - system
# Galaxy requires this field. The project has no public home yet.
repository: https://example.org/ops/cronlock
build_ignore:
  - "*.tar.gz"
  - .ansible
  - .ci
  - .github
  - .hypothesis
  - .*_cache
  - .venv
  - build
