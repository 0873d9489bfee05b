"""What counts as a secret in text. Every key here is made up when the test runs."""

import random
import re
import string

import pytest

from bench_history.model.redaction import vendors
from bench_history.model.redaction.text import REDACTED, may_hold_secret, redact_key, redact_text


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


HEX = "0123456789abcdef"
KEYS = {
    "openai": f"sk-proj-{made_up(120)}",
    "anthropic": f"sk-ant-api03-{made_up(93)}AA",
    "hugging face": f"hf_{made_up(34, string.ascii_letters)}",
    "github": f"ghp_{made_up(36)}",
    "github, fine-grained": f"github_pat_{made_up(22)}_{made_up(59)}",
    "gitlab": f"glpat-{made_up(9)}-{made_up(10)}",
    "groq": f"gsk_{made_up(52)}",
    "xai": f"xai-{made_up(80)}",
    "replicate": f"r8_{made_up(37)}",
    "perplexity": f"pplx-{made_up(48)}",
    "nvidia": f"nvapi-{made_up(20)}_{made_up(21)}-{made_up(22)}",
    "langsmith": f"lsv2_pt_{made_up(32, HEX)}_{made_up(10, HEX)}",
    "slack": f"xoxb-{made_up(12, string.digits)}-{made_up(34)}",
    "stripe": f"sk_live_{made_up(24)}",
    "google": f"AIza{made_up(35)}",
    "google oauth": f"ya29.{made_up(100)}",
    "aws": f"AKIA{made_up(16, string.ascii_uppercase)}",
    "databricks": f"dapi{made_up(32, HEX)}",
    "jwt": f"ey{made_up(20)}.ey{made_up(30)}.{made_up(43)}",
}
PROSE = [
    "1. Prior Authorization: Some treatments need approval first.",
    "Prior authorization: 48-hour wait. Authorization: Basic care is covered. Authorization: **None**",
    "The secret: 30-minute walks. Basic Object-Oriented design, and Basic HTML/CSS.",
    "Discord: 123456789012345678, LinkedIn: johnsmith12345",
    "test_ShouldReturn404WhenTheUserIsNotFoundInTheDatabase",
    "meta-llama/Meta-Llama-3.1-405B-Instruct-AWQ-INT4-GPTQ",
    f"2026-01-01T10-00-00+00-00_mmlu-pro-biology_{made_up(22)}.eval",
    f"chatcmpl-{made_up(29)} call_{made_up(24)} toolu_{made_up(24)} resp_{made_up(48, HEX)}",
    f"commit {made_up(40, HEX)}, sha256:{made_up(64, HEX)}",
    "users.getAllActiveSubscription() and s.getAllActiveSubscription()",
    "ghp_" + "x" * 36,
]


@pytest.mark.parametrize("vendor", KEYS)
def test_a_vendors_key_goes_and_the_text_around_it_stays(vendor):
    for around in (
        "{}",
        "Wrong: {}.",
        "({}), so",
        "密钥是{}。",
        r'"a\n{}\nb"',
        "q%20{}",
        "\x1b[31m{}\x1b[0m",
    ):
        assert may_hold_secret(["other", around.format(KEYS[vendor])])
        assert redact_text(around.format(KEYS[vendor])) == around.format(REDACTED)


@pytest.mark.parametrize("text", PROSE)
def test_prose_and_ids_are_kept_to_the_letter(text):
    assert redact_text(text) == text == redact_key(text)


@pytest.mark.parametrize("text", ["Authorization: Bearer {}", "secret: {}\nnext: 1", "password: {} and"])
def test_a_setting_may_be_made_of_plain_words(text):
    assert redact_text(text.format("my-word-123")) == text.format(REDACTED)


def test_keys_stay_distinct_and_a_second_pass_changes_none():
    secrets = [*KEYS.values(), "password=try1", "password=try2", "https://me:pw1@host", "Bearer a1b2c3d4e5"]
    once = [redact_key(f"why {each}") for each in secrets]
    assert len(set(once)) == len(secrets) and all(REDACTED in each for each in once)
    assert list(map(redact_key, once)) == once


def test_a_key_stored_under_older_rules_becomes_todays(monkeypatch):
    key = f"password=try1 {KEYS['groq']}"
    with monkeypatch.context() as older:
        older.setattr("bench_history.model.redaction.text.keys_in", lambda text: set())
        stored = redact_key(key)
    assert stored != redact_key(stored) == redact_key(key)


@pytest.mark.filterwarnings("error")
def test_every_rule_of_the_dependency_compiles():
    rules = {rule for each in vendors.rules().values() for rule in each}
    assert len(rules) > 100
    for regex in (regex for rule in rules for regex in (rule.regex, *rule.allowed)):
        assert isinstance(vendors.compiled(regex), re.Pattern)


@pytest.mark.parametrize("vendor", ["groq", "xai", "replicate", "hugging face"])
def test_a_key_after_an_underscore(vendor):
    assert redact_text(f"OPENAI_{KEYS[vendor]}") == f"OPENAI_{REDACTED}"
