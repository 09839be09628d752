import json

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import messages as replies
from ansible_collections.ops.cronlock.plugins.module_utils._model.errors import RedisTrouble


@pytest.mark.parametrize("data", [b'{"verdict": "perhaps"}', b"{}"])
def test_an_unknown_verdict_is_an_error(data):
    with pytest.raises(RedisTrouble, match="does not know"):
        replies.parse_reply(data)


def test_the_reply_to_another_request_is_an_error():
    with pytest.raises(RedisTrouble, match="does not fit the request"):
        replies.expect(replies.Released, replies.parse_reply(b'{"verdict": "lost"}'))


def test_a_holder_may_say_more_about_itself_than_this_guard_knows():
    holder = {"host": "web1", "pid": 7, "name": "", "command": "true", "age": 1, "fence": 2, "expires_in": 3}
    reply = replies.parse_reply(json.dumps({"verdict": "reset", "holder": holder | {"colour": 2}}).encode())
    assert reply == replies.WasReset(holder=replies.Holder(**holder))
