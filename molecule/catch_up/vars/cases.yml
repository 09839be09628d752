---
midnight: 2115608400 # When 15 January 2037 begins in New York.
# Each job is due at half past its hour. Four hours are four real minutes, so no case runs into the next.
hours: {hosts-down: 2, redis-down: 6, paused: 10, winner-lost: 14, redis-emptied: 18}
start_redis: redis-server --daemonize yes --protected-mode no --dir /srv/redis --appendonly yes --appendfsync always
