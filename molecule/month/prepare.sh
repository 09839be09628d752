#!/bin/sh
set -eu
cat >/etc/lab-clock <<END
LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1)
FAKETIME_TIMESTAMP_FILE=/shared/clock
NO_FAKE_STAT=1
END
# A run by hand gets its table's variables, and not PAM's.
crontab /etc/lab-clock

cat >/srv/python <<'END'
#!/bin/sh
set -a; . /etc/lab-clock
exec /usr/bin/python3 "$@"
END

cat >/srv/set-clock <<'END'
#!/bin/sh
echo "+$(($(date -ud "$1" +%s) - $(date +%s)))" >"/shared/clock.$(hostname)"
mv "/shared/clock.$(hostname)" /shared/clock
END

# Runs cron until it has launched the job, and the launch has ended.
cat >/srv/cron-once <<'END'
#!/bin/sh
launches() { grep -c 'CMD .*--name=billing ' /var/log/syslog; }
before=$(launches)
/etc/init.d/cron start
while [ "$(launches)" = "$before" ] || [ "$(pgrep -cx cron)" != 1 ]; do sleep 0.2; done
/etc/init.d/cron stop
END

cat >/srv/bill <<'END'
#!/bin/sh
day=$(date -ud "@$1" +%d)
echo "$day" >>/shared/billed
if [ -e /shared/bank-is-down ]; then echo "the bank is down"; exit 1; fi
END
chmod +x /srv/python /srv/set-clock /srv/cron-once /srv/bill
