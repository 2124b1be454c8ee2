import pytest
from hypothesis import given
from hypothesis import strategies as st

from contemplator.core.text import tokens
from contemplator.core.text.clean import clean, clean_json

# Every credential here is put together from these, so that nobody and no scanner takes this file for a leak.
BODY = "Fake0Fake1Fake2Fake3Fake4Fake5Fake6x"
HEX = "0123456789abcdef" * 2
WORD = "notreal42"
RED, PLAIN = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"

PREFIXES = """
    sk- sk-ant-api03- sk-proj- sk-or-v1- ghp_ gho_ github_pat_ glpat- glrt- xoxb- xapp- AIza ya29. GOCSPX- hf_ npm_
    sk_live_ rk_test_ whsec_ gsk_ r8_ dop_v1_ shpat_ pypi-AgE xai- pplx- nvapi- lin_api_ dckr_pat_ sntrys_ hvs.
    glsa_ sb_secret_ tskey-auth- AGE-SECRET-KEY-1 ATATT3 dp.st. PMAK- ntn_ lsv2_pt_
""".split()  # noqa: SIM905

# Each has @@ where the secret is.
WITH_A_TOKEN = [
    *(f"{prefix}@@" for prefix in PREFIXES),
    "Bearer @@",
    "export MY_API_KEY=@@",
    "SECRET_KEY_BASE=@@",
    "AZURE_OPENAI_KEY=@@",
    "STRIPE_SECRET_PROD=@@",
    "mailgun_key: @@",
    "os.environ['X_API_KEY'] = '@@'",
    'os.environ.setdefault("X_API_KEY", "@@")',
    'process.env.AUTH_TOKEN = "@@";',
    'api_key: str = "@@"',
    'apiKey := "@@"',
    "'secret' => '@@',",
    '{"client_secret": "@@"}',
    r"{\"accessToken\": \"@@\"}",
    '{"auths": {"r.example": {"auth": "@@"}}}',
    "aws_secret_access_key = @@",
    "aws configure set aws_secret_access_key @@",
    "client-key-data: @@",
    "//r.example/:_authToken=@@",
    "ENV SERVICE_TOKEN @@",
    "deploy --api-key @@",
    "Authorization: Basic @@",
    'headers["Authorization"] = "Token @@"',
    "curl -H 'X-Api-Key: @@'",
    "Ocp-Apim-Subscription-Key: @@",
    "Cookie: theme=dark; sessionid=@@",
    "https://a.example/v1?page_token=abc&access_token=@@&x=1",
    "https://a.example/blob?sv=2024&sig=@@",
    "AccountName=a;AccountKey=@@==;EndpointSuffix=b",
    "https://hooks.slack.com/services/T0/B0/@@",
    "https://discord.com/api/webhooks/1234/@@",
    "123456789:AA@@",
    "SG.@@.@@",
    "eyJ@@.eyJ@@.@@",
    "-----BEGIN RSA PRIVATE KEY-----\n@@\n@@\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n@@\n@@",
    r"-----BEGIN PRIVATE KEY-----\n@@\n-----END PRIVATE KEY-----\n",
    f"{RED}ghp_{PLAIN}@@",
    f"token{RED}sk-@@{PLAIN}",
    r"first line\nghp_@@",
    r"first line\nsk-@@",
    r"\u001b[32mhf_@@\u001b[0m",
    "next=%2Fhome%3Fk%3Dsk-@@",
]
WITH_A_PASSWORD = [
    "DB_PASS=@@",
    "PGPASSWORD=@@ psql",
    "MYSQL_PWD='@@'",
    'BACKUP_PASSPHRASE="two words @@"',
    f".env:3:DB_{RED}PASSWORD{PLAIN}=@@",
    f"{RED}PASSWORD{PLAIN}={RED}@@{PLAIN}",
    r"HOST=a\nDB_PASS=@@\nPORT=1",
    "SECRET_KEY = 'django-insecure-(#$x^)@@'",
    "password: @@",
    "spring.datasource.password=@@",
    "connect(user='a', passwd='@@')",
    "define('DB_PASSWORD', '@@');",
    "<password>@@</password>",
    '<add key="SmtpPassword" value="@@" />',
    "- name: DB_PASSWORD\n  value: @@",
    "Server=db;Uid=sa;Pwd=@@;Database=app",
    "postgres://admin:@@@db.example/app",
    "redis://:@@@cache.example",
    "curl -s -u admin:@@ https://a.example",
    "curl https://a.example \\\n  --user 'admin:@@'",
    "login --password @@",
    "login --db-password=@@",
    "mysql -u root -p@@ app",
    "sshpass -p @@ ssh a.example",
    "docker login -u me -p @@",
    "redis-cli -h cache -a @@ ping",
    "\nrequirepass @@",
    "machine a.example login me password @@",
    "CREATE USER a IDENTIFIED BY '@@';",
    "ALTER ROLE a WITH PASSWORD '@@';",
    "requests.get(url, auth=('me', '@@'))",
]
CREDENTIALS = [
    *((form, BODY) for form in WITH_A_TOKEN),
    *((form, WORD) for form in WITH_A_PASSWORD),
    ("DB_PASSWORD=@@", "notreal"),
    ("DB_PASSWORD=@@", "000000"),
    ('{"password": "@@"}', "notreal"),
    ("AKIA@@", "FAKE" * 4),
    ("dapi@@", HEX),
    ("https://@@@errors.example/1", HEX),
]

HARMLESS = [
    "privateKey: Uint8Array",
    "signingKey: Ed25519PrivateKey,",
    "MAX_TOKEN=200000",
    "max_tokens=100000000",
    "PASSWORD=process.env.X",
    "apiKey: process.env.API_KEY_2",
    'API_KEY=os.environ["API_KEY"]',
    "const token = await getToken2(request)",
    "password = hash_password2(raw)",
    "password: string;",
    "secret: Option<Sha256>",
    "connect(password=password, token=access_token)",
    "self.api_key = config.oauth2.api_key",
    "if (token === previous2token) return",
    "export GITHUB_TOKEN=$MY_TOKEN",
    'DB_PASS="${DB_PASS:-}"',
    "token: ${{ secrets.DEPLOY_TOKEN }}",
    "password: '{{ vault_password }}'",
    "API_KEY=<your key>",
    "API_KEY=your_api_key_here",
    "OPENAI_API_KEY=sk-...",
    'apiKey: "OPENAI_API_KEY"',
    "USE_TOKEN=false",
    "PASSWORD_MIN_LENGTH=12345678",
    "PASSWORD_FILE=/run/secrets/db1",
    "TOKEN_URL=https://a.example/oauth2/token",
    "private_key = ~/.ssh/id_ed25519",
    "PWD=/home/me/project2",
    "--- PASS: TestLogin2 (0.01s)",
    "BYPASS=everything",
    "SORT_KEY=created_at",
    "STORAGE_KEY = 'settings-v2'",
    f"cache_key: {HEX}",
    f"PUBLIC_KEY={BODY}",
    '"password": "Enter your password"',
    '<input type="password" name="password">',
    "docker login --password-stdin < file",
    "--password PASSWORD  the account's password",
    "use the --password option",
    "docker run -u 1000:1000 -p 8080:80 image",
    "curl -u $USER:$PASS https://a.example",
    "mysql -u root -p --port=3306 app",
    "mkdir -p build/output2",
    "postgres://user:${PASSWORD}@db/app",
    "http://localhost:8080/users/@me and git@example.com:a/b.git",
    f"task-{HEX} at commit {HEX}",
    "from sklearn import hf_hub_download, npm_config_cache",
    "-----BEGIN PUBLIC KEY-----",
    f"{RED}PASSWORD{PLAIN} is not set",
]


@pytest.mark.parametrize(("form", "secret"), CREDENTIALS)
def test_credentials_are_redacted_and_their_surroundings_kept(form, secret):
    cleaned = clean(f"né {form.replace('@@', secret)} after")
    assert secret[:6] not in cleaned
    assert secret[-6:] not in cleaned
    assert cleaned.startswith("né ")
    assert cleaned.endswith(" after")
    assert clean(cleaned) == cleaned


@pytest.mark.parametrize("text", HARMLESS)
def test_look_alikes_are_left_alone(text):
    assert clean(text) == text


def test_only_the_value_goes():
    text = f"Server=db;Pwd={WORD};Database=app, ?api_key={BODY * 50}&page=2"
    assert clean(text) == "Server=db;Pwd=[redacted];Database=app, ?api_key=[redacted]&page=2"


def test_a_field_is_judged_by_its_name():
    harmless = {"key": BODY, "max_token": "20000000", "token": "$MY_TOKEN"}
    assert clean_json(harmless | {"dbPass": WORD}) == harmless | {"dbPass": "[redacted]"}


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
