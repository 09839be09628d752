#!/bin/sh
# Runs demo.yml on this machine, inside a scratch folder that no cron reads. `make run` calls it.
set -eu

scratch=$(mktemp -d)
redis_pid=""
trap '[ -z "$redis_pid" ] || { kill "$redis_pid"; wait; }; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

# Without root, Debian's build can still be unpacked into the scratch folder.
find_redis() {
  command -v redis-server || command -v valkey-server || (
    cd "$scratch" && apt-get download redis-server redis-tools libjemalloc2 liblzf1 libatomic1 >&2 &&
      for package in ./*.deb; do dpkg-deb -x "$package" unpacked; done &&
      echo "$scratch/unpacked/usr/bin/redis-server"
  ) 2>/dev/null
}

redis_host="" redis_port=6379
if redis=$(find_redis); then
  redis_host=127.0.0.1
  redis_port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
  LD_LIBRARY_PATH=$(echo "$scratch"/unpacked/usr/lib/*-gnu*) \
    "$redis" --bind $redis_host --port "$redis_port" --dir "$scratch" --save '' --appendonly yes >"$scratch/redis.log" &
  redis_pid=$!
else
  echo "The fleet job is left out: redis-server is not installed, and could not be downloaded."
fi

cat >"$scratch/inventory.yml" <<END
all:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      demo_become: false
      demo_place: {cron_file: "$scratch/crontab", user: "$(id -un)"}
      cronlock_bin_dir: "$scratch/bin"
      cronlock_config_path: "$scratch/bin/cronlock.conf"
      cronlock_manage_packages: false
      cronlock_manage_service: false
      cronlock_redis_host: "$redis_host"
      cronlock_redis_port: $redis_port
END

export ANSIBLE_HOME="$scratch/ansible" ANSIBLE_REMOTE_TMP="$scratch/ansible/tmp" PYTHONDONTWRITEBYTECODE=1
ansible-playbook -i "$scratch/inventory.yml" "$(dirname "$0")/demo.yml" </dev/null
