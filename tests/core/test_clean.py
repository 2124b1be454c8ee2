import pytest
from hypothesis import given
from hypothesis import strategies as st

from contemplator.core.text import tokens
from contemplator.core.text.clean import clean, clean_json

BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"  # built here, so that no scanner takes this file for a leak
SECRETS = [
    *(
        f"{start}{BODY}"
        for start in ("sk-", "sk-ant-api03-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "xoxb-")
    ),
    *(
        f"{start}{BODY}"
        for start in ("AIza", "hf_", "npm_", "sk_live_", "Bearer ", "export MY_API_KEY=", "password: ")
    ),
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"postgres://admin:{BODY}@db.example/app",
    f'{{"client_secret": "{BODY}"}}',
    f"aws_secret_access_key = {BODY}",
    f"Authorization: Basic {BODY}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{BODY}\n{BODY}",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_credentials_are_redacted_and_their_surroundings_kept(secret):
    cleaned = clean(f"né {secret} after")
    assert BODY not in cleaned
    assert cleaned.startswith("né ")
    assert cleaned.endswith(" after")
    assert clean(cleaned) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "const token = await getToken2(request)",
        "apiKey: process.env.API_KEY_2",
        "password = hash_password2(raw)",
        "max_tokens=100000000",
        "export GITHUB_TOKEN=$MY_TOKEN",
        "task-0123456789abcdef0123456789 at commit 45ffe0a17d213a45ffe0a17d213a45ffe0a17d21",
        "http://localhost:8080/users/@me and git@example.com:a/b.git",
        "private_key = ~/.ssh/id_ed25519",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert clean(text) == text


def test_arguments_are_cleaned_at_any_depth():
    nested = {"note": f"ghp_{BODY}"}
    for _ in range(300):
        nested = [nested]
    assert BODY not in str(clean_json({"password": BODY, "deep": nested}))


def test_an_inline_image_becomes_a_marker():
    assert clean(f"![](data:image/png;base64,{'A' * 500})") == "![]([image: image/png])"


@given(st.text(st.characters(exclude_categories=())))
def test_cleaned_text_is_valid_unicode(text):
    assert clean(text).encode().decode() == clean(text)


def test_tokens_are_counted_for_any_text():
    assert tokens.count("<|endoftext|>") > 1
    assert tokens.count("数据库连接失败" * 10) >= 30
    assert 1000 < tokens.estimate(" " * 2_000_000) < 100_000
