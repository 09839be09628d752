# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Options that several modules share. This fragment is private to the collection."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  runtime:
    description: Leave this out. The action plugin uses it to send the collection's code to a host that lacks it.
    type: dict
    version_added: 2.0.0
requirements:
  - Linux, with Python 3.8 or later
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: Runs in check mode as it does otherwise.
    support: full
  diff_mode:
    description: It changes nothing, so there is no diff.
    support: none
"""

    BIN_DIR = r"""
options:
  bin_dir:
    description:
      - Where the guards are installed. The default is V(/usr/local/bin) for root, and V(~/.local/bin) otherwise.
      - A user who cannot write there, such as C(www-data), uses the guards that root put in V(/usr/local/bin).
      - Guards that are newer than the collection stay in place, with a warning.
    type: path
"""

    CRON_FILES = r"""
options:
  cron_files:
    description:
      - Files in the format of C(/etc/crontab) to read as well, for those that are kept outside C(/etc/cron.d).
    type: list
    elements: path
    default: []
attributes:
  action_group:
    description: Give O(cron_files) to C(group/ops.cronlock.tables) in C(module_defaults).
    support: full
    membership: [ops.cronlock.tables]
    version_added: 1.1.0
"""

    RECORDS = r"""
options:
  alert_after:
    description:
      - After this many runs in a row were skipped for overlap, the guard prints one message that names the holder,
        which cron mails. The default is 5, and V(0) turns it off.
    type: raw
  metrics_dir:
    description:
      - A folder that the Prometheus node exporter's textfile collector reads. Each job keeps one file there.
        The jobs' users must be able to enter it.
      - The task writes the file if it is missing or empty, so that an alert can fire for a job that never starts.
    type: path
attributes:
  action_group:
    description: Give defaults to C(group/ops.cronlock.entries) in C(module_defaults).
    support: full
    membership: [ops.cronlock.entries]
    version_added: 1.1.0
"""
