"""What is hidden in diffs, results and mail, and what is not."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.variables import redacted_table
from ansible_collections.ops.cronlock.plugins.module_utils._model.secrets import redacted, redacted_command


@pytest.mark.parametrize(
    "name",
    ["STRIPE_KEY", "stripe_key", "KEY", "API_KEY_PROD", "TOKEN2", "appKey", "GITHUB_PAT", "SENTRY_DSN", "DB_PW"],
)
def test_the_value_of_a_secret_name_is_hidden_in_a_table_and_in_a_command(name):
    table = f"{name} = a b\n@daily {name}=abc bill --all\n"
    assert redacted_table(table) == f"{name} = ********\n@daily {name}=******** bill --all\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("bill sk_live_1 now", "bill ******** now"),
        (f"clone ghp_{'a' * 36}", "clone ********"),
        (f"sync AKIA{'A' * 16}", "sync ********"),
        (f"call eyJ{'a' * 12}.bbb.ccc", "call ********"),
        ("curl -H 'Authorization: Bearer abc' example.org", "curl -H 'Authorization: ********' example.org"),
        ('curl -H "x-api-key:abc" example.org', 'curl -H "x-api-key:********" example.org'),
        (r"-c 'curl -H '\''PRIVATE-TOKEN: abc'\'' x'", r"-c 'curl -H '\''PRIVATE-TOKEN: ********'\'' x'"),
        ("tool --api-key=abc --access-token def", "tool --api-key=******** --access-token ********"),
        ("wget example.org/?key=abc&page=2", "wget example.org/?key=********&page=2"),
        ("curl https://hooks.slack.com/services/T0/B0/abc", "curl https://hooks.slack.com/services/********"),
        ("PGPASSWORD='cut sho", "PGPASSWORD=********"),
    ],
)
def test_tokens_headers_and_flags_are_hidden(text, shown):
    assert redacted(text) == shown
    assert redacted(shown) == shown


@pytest.mark.parametrize(
    "line",
    [
        "CRONLOCK_KEY=backup",
        "CRONLOCK_TLS_KEY=/etc/redis/client.key",
        "@daily CRONLOCK_KEY=backup cronlock --key=backup -key=backup --tls-key=/etc/client.key dump",
        "@daily SSH_KEY_FILE=/root/id MONKEY=1 PWD=/srv sort --key 2 task-list-of-the-last-twenty-days",
    ],
)
def test_keys_of_locks_and_names_of_files_stay(line):
    assert redacted_table(line) == line


def test_a_secret_with_spaces_is_hidden_whole_in_a_processs_arguments():
    argv = ["env", "DB_KEY=a b", "tool", "--password", "c d", "sh", "-c", "TOKEN=e dump all"]
    assert redacted_command(argv) == "env DB_KEY=******** tool --password ******** sh -c TOKEN=******** dump all"
