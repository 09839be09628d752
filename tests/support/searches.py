"""Lines of /shared/sync.sh, which alice's job `nightly` runs. Each prints the pids or lines that it finds."""

FIND_THE_GUARD = [
    "pgrep -f sync.sh",
    'pgrep -u alice -f "$(basename "$0")"',
    'ME=${0##*/}; echo "$(pgrep --full -- "$ME")"',
    "echo `pgrep -f $(basename ${BASH_SOURCE[0]} .sh)`",
    "pgrep -fi 'NIGHT(ly|s)'",
    "pgrep -f 'python.*sync'",
    "pgrep watchdog",
    "pidof python3",
    "ps aux | grep '[s]ync.sh' | grep -v grep",
    "/bin/ps -ef |\n  grep -w -e other -e nightly",
    r"ps -eo pid,args | grep 'other\|nightly'",
    "ps ax | awk '/sync.sh/ && !/awk/ {print $1}'",
]
MISS_THE_GUARD = [
    "pidof -x sync.sh",
    "pgrep sync.sh",
    "pgrep -f '^/bin/bash /shared/sync.sh'",
    'pgrep -fx "/bin/bash $0"',
    "pgrep -f queue-worker",
    'NAME=queue-worker; pgrep -f "$NAME"',
    "pgrep -u bob -f sync.sh",
    "pgrep -P $$ -f sync.sh",
    "ps -e | grep sync.sh",
    "ps -eo pid,comm | grep sync.sh",
    "ps -fp $$ | grep sync.sh",
    "ps ax | grep sync.sh | grep -v 'sh -c'",
    "ps ax | grep 'other|nightly'",
    "ps ax | grep -F 'sync.*'",
    'OLD_PID=4194305; ps ax | grep "$OLD_PID"',
    "# pgrep -f sync.sh",
]
