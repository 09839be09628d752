#!/bin/sh
# The job of every entry. Its arguments are its name and its traits. /proc/uptime is one true clock on all hosts.
log() {
    read -r now rest </proc/uptime
    echo "$now $*" >>"/shared/runs/$CHAOS_LAUNCH"
}

# cronctl hands on none of its own variables.
[ -n "$CHAOS_LAUNCH" ] || . "/run/$1.by-hand"

case "$*" in *ignores_term*) trap '' TERM ;; esac

# Children inherit the flocks, so the kernel keeps them until the last process of this run is gone, frozen or not.
exec 9>>"/shared/locks/$CHAOS_LOCK" 8>>"/shared/locks/${CHAOS_GROUP:-launch-$CHAOS_LAUNCH}"
if flock --nonblock 9; then lock=free; else lock=taken; fi
if [ -z "$CHAOS_GROUP" ] || flock --nonblock 8; then group=free; else group=taken; fi
log start "$lock" "$group" $$ $PPID "${CRONLOCK_TICK:-0}" "${CRONLOCK_FENCE:-0}" "$CRONLOCK_ATTEMPT"

if [ "$CRONLOCK_ATTEMPT" -le "$CHAOS_FAILURES" ]; then
    log failure
    exit 1
fi
case "$*" in
*leaves_group*) setsid sleep "$CHAOS_SECONDS" & ;;
*) sleep "$CHAOS_SECONDS" & ;;
esac
wait
while [ -e "/shared/prolonged/$CHAOS_LAUNCH" ]; do sleep 0.2; done
log end
