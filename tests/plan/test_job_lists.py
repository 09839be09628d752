"""Lists of jobs that add up."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.plugin_utils._job_lists import list_names, merged

BILLING = {"name": "billing", "job": "bill", "minute": 5}
SITEMAP = {"name": "sitemap", "job": "map"}


def test_the_main_list_comes_first_and_the_others_by_name():
    variables = ["cronlock_jobs_web", "cronlock_job_set", "cronlock_jobsite", "cronlock_jobs_db", "cronlock_jobs"]
    assert list_names(variables) == ["cronlock_jobs", "cronlock_jobs_db", "cronlock_jobs_web"]


def test_a_job_that_two_lists_define_alike_counts_once():
    again = {"minute": 5, "user": None, "ping": "__omit_place_holder__5f", "job": "bill", "name": "billing "}
    assert merged({"a": [BILLING], "empty": None, "b": [SITEMAP, again]}) == [BILLING, SITEMAP]


def test_two_definitions_are_refused_without_their_values():
    other = {**BILLING, "job": "bill s3cret", "ping": "https://monitor.example/s3cret"}
    with pytest.raises(Refusal, match=r"'billing' is defined in both a and c, which differ in 'job', 'ping'") as caught:
        merged({"a": [BILLING], "b": [SITEMAP], "c": [other]})
    assert "s3cret" not in str(caught.value)


def test_what_the_module_would_refuse_is_not_hidden_from_it():
    nameless = {"job": "true"}
    assert merged({"a": [BILLING, BILLING, nameless], "b": [nameless]}) == [BILLING, BILLING, nameless, nameless]


@pytest.mark.parametrize("value", [BILLING, "s3cret", ["s3cret"], [[BILLING]], False, {}])
def test_a_variable_that_is_not_a_list_of_jobs_is_named(value):
    with pytest.raises(Refusal, match=r"^cronlock_jobs_web is not a list of jobs") as caught:
        merged({"cronlock_jobs_web": value})
    assert "s3cret" not in str(caught.value)
