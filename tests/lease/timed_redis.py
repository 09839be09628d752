"""A real Redis whose time, as the scripts see it, moves only when a test says so."""

import json
from dataclasses import dataclass
from functools import cache

from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import scripts
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis.messages import new_request
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import keys_of
from ansible_collections.ops.cronlock.plugins.module_utils._store.settings import Settings

LOCK = keys_of("cronlock.", "job").lock
STATE = keys_of("cronlock.", "job").state
KEYS = (LOCK, STATE)
FOLLOWERS_KEYS = keys_of("cronlock.", "follower").lock, keys_of("cronlock.", "follower").state
LEASE_MS = 20_000
RELEASE_SECONDS = 100
START_MS = 1_800_000_000_000

# Stands before a script, and answers its TIME and INFO. TTLs are real, but stretched so that a millisecond lasts
# 100 s: no key expires by itself, and `pass_time` takes the milliseconds off.
PRELUDE = """
local real = redis
local STRETCH = 100000
local function stretched(ms) return string.format('%.0f', ms * STRETCH) end
local function call(command, key, ...)
  local more = {...}
  if command == 'TIME' then return {ARGV[2], ARGV[3]} end
  if command == 'INFO' then return ARGV[4] end
  if command == 'PEXPIRE' then more[1] = stretched(more[1]) end
  if command == 'SET' then more[3] = stretched(more[3]) end
  local reply = real.call(command, key, unpack(more))
  if command == 'PTTL' and reply > 0 then return math.ceil(reply / STRETCH) end
  return reply
end
local redis = {call = call, pcall = call}
"""
COPY = """
real.call('DEL', KEYS[1], KEYS[2])
real.call('COPY', KEYS[3], KEYS[1])
real.call('COPY', KEYS[4], KEYS[2])
"""
AGE = """
for _, key in ipairs(KEYS) do
  local ttl = redis.call('PTTL', key)
  if ttl > 0 then redis.call('PEXPIRE', key, ttl - ARGV[#ARGV]) end
end
"""


text_of = scripts.Script.text


@cache
def loaded(client, *lua):
    return client.script_load(PRELUDE + "".join(lua))


@cache
def connection_of(client):
    return client.connection_pool.make_connection()


def run_lua(client, lua, keys, arguments):
    """On a bare connection, as the client's own work would take longer than the script."""
    connection = connection_of(client)
    connection.send_command("EVALSHA", loaded(client, *lua), len(keys), *keys, *arguments)
    return connection.read_response()


@dataclass
class Snapshot:
    taken_at: int
    keys: dict


class TimedRedis:
    def __init__(self, client, keys=KEYS):
        self._client = client
        self.keys = keys
        self._unaged_ms = 0  # The next script takes them off the keys' lives, which spares a round trip.
        self.now = START_MS
        self._started_at = START_MS - 3_600_000
        self.is_append_only = True
        self.overhear = lambda script, request, reply: None
        self._replid = 1
        self._earlier_replid = 0
        client.delete(*keys)

    @property
    def client(self):
        if self._unaged_ms:
            run_lua(self._client, (AGE,), self.keys, [self._take_unaged_ms()])
        return self._client

    @property
    def seconds(self):
        return self.now // 1000

    def send(self, script, request, keys=KEYS):
        """A script takes a millisecond."""
        self.pass_time(1)
        only_aged = [key for key in self.keys if key not in keys]
        reply = self._evaluate(AGE, script, (*keys, *only_aged), request)
        if keys == KEYS:
            self.overhear(script, request, reply)
        return reply

    def what_if(self, script, request):
        """The reply that a request would get now. It works on copies of the keys."""
        return self._evaluate(AGE + COPY, script, ("copy of lock", "copy of state", *KEYS), request)

    def status(self):
        return self.send(scripts.STATUS, {})

    def pass_time(self, ms):
        self.now += ms
        self._unaged_ms += ms

    def snapshot(self):
        dumps = {key: (self.client.pttl(key), self._dump(key)) for key in self.keys if self.client.exists(key)}
        return Snapshot(self.now, dumps)

    def restart(self, snapshot):
        self._started_at = self.now
        self._earlier_replid = 0
        self._come_back_with(snapshot)

    def fail_over(self, snapshot):
        """To a replica that has been up for long, and has only what was written until the snapshot."""
        self._earlier_replid = self._replid
        self._come_back_with(snapshot)

    def _evaluate(self, first, script, keys, request):
        info = (
            f"\nuptime_in_seconds:{self.seconds - self._started_at // 1000}\r"
            f"\nrun_id:{self._started_at}\r\naof_enabled:{int(self.is_append_only)}\r"
            f"\nmaster_replid:{self._replid}\r\nmaster_replid2:{self._earlier_replid}\r"
        )
        arguments = json.dumps(request), self.seconds, self.now % 1000 * 1000, info, self._take_unaged_ms()
        return json.loads(run_lua(self._client, (first, text_of(script)), keys, arguments))

    def _come_back_with(self, snapshot):
        self._replid += 1
        self.client.delete(*self.keys)
        for key, (ttl, dump) in snapshot.keys.items():
            self.client.restore(key, max(ttl, 0), dump)
        self._unaged_ms = self.now - snapshot.taken_at

    def _dump(self, key):
        return self.client.execute_command("DUMP", key, NEVER_DECODE=True)

    def _take_unaged_ms(self):
        ms, self._unaged_ms = self._unaged_ms, 0
        return ms


@cache
def settings_with(by_hand, grace):
    variables = {"LEASE": LEASE_MS // 1000, "RELEASE": RELEASE_SECONDS, "GRACE": grace, "NOW": by_hand}
    return Settings({f"CRONLOCK_{name}": str(value) for name, value in variables.items()})


class Caller:
    """Sends what one launch sends. Each method returns the reply."""

    def __init__(self, redis, tick=None, by_hand=False, grace=-1):
        self._redis = redis
        self.tick = tick
        self.request = new_request(settings_with(by_hand, grace), tick).as_dict()
        self.sent = []

    def acquire(self, is_reply_lost=False):
        reply = self._send(scripts.ACQUIRE)
        if reply["verdict"] == "granted" and not is_reply_lost:
            self.request |= {name: reply[name] for name in ("fence", "since", "attempt", "losses")}
        return reply

    def renew(self, **more):
        return self._send(scripts.RENEW, **more)

    def release(self, outcome="ran"):
        return self._send(scripts.RELEASE, outcome=outcome, exit_code=0)

    def give_back(self):
        return self.release(outcome=None)

    def reset(self):
        return self._send(scripts.RESET)

    def _send(self, script, **more):
        self.sent.append((script, self.request | more))
        return self._redis.send(*self.sent[-1])
