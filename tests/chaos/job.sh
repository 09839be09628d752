#!/bin/sh
# The job of every entry. Its arguments are its traits. /proc/uptime is one true clock on all hosts.
log() {
    read -r now rest </proc/uptime
    echo "$now $*" >>"/shared/runs/$CHAOS_LAUNCH"
}

case "$*" in *ignores_term*) trap '' TERM ;; esac

# Children inherit the flock, so the kernel keeps it until the last process of this run is gone, frozen or not.
exec 9>>"/shared/locks/$CHAOS_LOCK"
if flock --nonblock 9; then company=alone; else company=overlapping; fi
log start "$company" $$ $PPID "${CRONLOCK_TICK:-0}" "${CRONLOCK_FENCE:-0}"

case "$*" in
*leaves_group*) setsid sleep "$CHAOS_SECONDS" & ;;
*) sleep "$CHAOS_SECONDS" & ;;
esac
wait
log end
