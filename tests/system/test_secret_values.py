import pytest

from jumar_actors.system.environment import Environment

RANDOM = "9f8Qz2Lm47Xw0Rt5Kp31"


def environment(variables, declared=()):
    made = Environment(())
    made.given = variables
    return made.also_hiding((), declared)


@pytest.mark.parametrize(
    "name",
    [
        *("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MYSQL_PWD", "SECRET_KEY_BASE", "STRIPE_KEY"),
        *("npm_config__authToken", "DB_PASS", "SLACK_WEBHOOK_URL", "GOOGLE_CREDENTIALS", "API_KEY_TEST_MODE"),
    ],
)
def test_a_secret_is_kept_from_agents_and_blanked(name):
    own = environment({name: RANDOM, "COPY": f"Bearer {RANDOM}", "PLAIN": "1"})
    assert own.for_agent() == {"PLAIN": "1"}
    assert own.allowing([name]).for_agent() == own.for_child() == own.given
    assert own.redact({"a": [f"<{RANDOM}>"]}) == {"a": ["<[credential]>"]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("ISSUE_KEY", "PROJ-12345"),
        ("CORS_ALLOW_HEADERS", "Content-Type,Authorization"),
        ("TOKENIZERS_PARALLELISM", "disabled-here"),
        ("MAX_OUTPUT_TOKENS", "10000000"),
        ("PASSWORD_STORE_DIR", "/srv/passwords"),
        ("OAUTH_TOKEN_URL", "https://login.example/token"),
        ("DATABASE_URL", "postgres://postgres:postgres@localhost/test"),
        ("REMOTE", "ssh://git@example.com/a.git"),
        ("SECRETS_ENV", "production"),
        ("JWT_TOKEN_HEADER_PREFIX", "JWT-Bearer"),
        ("ACCESS_TOKEN_ISSUER", "my-company"),
        ("AWS_SECRETS_REGION", "us-east-1"),
        ("PASSWORD_HASHER", "argon2id"),
        ("PWD", "/srv/some/folder"),
        ("OLDPWD", "/srv/some/folder"),
    ],
)
def test_an_ordinary_variable_is_left_alone(name, value):
    own = environment({name: value})
    assert (own.for_agent(), own.secrets()) == ({name: value}, [])


@pytest.mark.parametrize("value", ["true", "postgres", "changeme", "test-secret", "Password123", __file__])
def test_a_short_or_common_value_or_a_path_is_not_blanked(value):
    own = environment({"DB_PASSWORD": value})
    assert (own.for_agent(), own.secrets()) == ({}, [])


def test_a_password_in_a_url_is_blanked_and_a_proxy_still_reaches_the_agent():
    proxy = f"http://me:{RANDOM}@proxy.example"
    own = environment({"DATABASE_URL": "postgres://app:s3cr%40t-Zq81@db/app", "HTTPS_PROXY": proxy})
    assert own.for_agent() == {"HTTPS_PROXY": proxy}
    assert own.redact(f"{proxy} s3cr@t-Zq81") == "http://me:[credential]@proxy.example [credential]"


def test_a_known_form_or_a_declared_name_is_a_secret_whatever_it_is_called():
    own = environment({"A": f"ghp_{RANDOM}", "LICENCE": "plain-words-only", "SSH_AUTH_SOCK": "/s"}, ["LICENCE"])
    assert (own.for_agent(), own.secrets()) == ({}, [f"ghp_{RANDOM}", "plain-words-only"])


def test_a_key_of_several_lines_is_blanked_when_indented_or_quoted():
    own = environment({"DEPLOY": f"-----BEGIN PRIVATE KEY-----\n{RANDOM * 2}\nend\n-----END PRIVATE KEY-----"})
    assert own.redact(own.given["DEPLOY"].replace("\n", "\\n")) == "[credential]"
    assert RANDOM not in own.redact(own.given["DEPLOY"].replace("\n", "\n  "))
