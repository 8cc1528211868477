"""Secrets. They are made up, and put together here so that scanners do not take them for real ones."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from machine import bash, edit, read

from kibitzer.sources.redact import excerpt, redact, tail_excerpt

SECRET = "Zq8" + "xV3mK9pL2wR7tY4nB6cD1fG5hJ0sA"
FORMS = [
    "export API_KEY={}",
    "DB_PASSWORD='{}' ./migrate",
    'config = {{"client_secret": "{}"}}',
    "password: {}",
    'api_key: str = "{}"',
    "AWS_SECRET_ACCESS_KEY = {}",
    "psql postgres://app:{}@db/app",
    "curl -H 'Authorization: Bearer {}' localhost",
    "curl -H 'X-Api-Key: {}' localhost",
    "curl -u admin:{} localhost",
    "curl 'localhost/a?access_token={}&page=2'",
    "mysql -u root -p{} app",
    "sshpass -p {} ssh box",
    "deploy --password {} --force",
    "deploy --auth-token={}",
    "my password is {}, use it",
    "use the token {} for this",
    "CREATE USER app WITH PASSWORD '{}'",
    "aws configure set aws_secret_access_key {}/abc",
    "echo {} | docker login -u me --password-stdin",
    "printf '%s' '{}' | sudo -S ls",
    "echo 'root:{}' | chpasswd",
    "echo SMTP={} >> .env.local",
    "gh secret set DEPLOY --body {}",
    "fly secrets set A=1 SMTP={}",
    "kubectl create secret generic x --from-literal=db={}",
    "keytool -list -storepass {}",
    "vault login {}",
    "htpasswd -b .htpasswd bob {}",
    "sqlcmd -S db -U sa -P {}",
    "curl -b 'sessionid={}' localhost",
    "curl localhost/map?q=1&key={}",
    "<db.password>{}</db.password>",
    "- name: DB_PASSWORD\n  value: {}",
    '<add key="ApiKey" value="{}" />',
    "gh" + "p_{}",
    "sk-" + "ant-api03-{}",
    "ey" + "JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
    "-----BEGIN RSA PRIVATE " + "KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_removed(form):
    assert SECRET[:8] not in redact(form.format(SECRET))
    assert "[redacted]" in redact(form.format(SECRET))


@pytest.mark.parametrize("text", ["PGPASSWORD=opensesame psql", "password=hunter", 'password = "two words"'])
def test_a_password_of_plain_words_is_removed(text):
    assert "[redacted]" in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token(stream)",
        "def login(password: str, token: Token) -> None:",
        "self.password = password",
        "connect(password=password, api_key=settings.api_key)",
        "max_tokens=4096, input_tokens: 12",
        'api_key = os.environ["API_KEY"]',
        "export GITHUB_TOKEN=$(gh auth token) PASSWORD=$PASSWORD",
        "if password == other: pass",
        "sorted(rows, key=len)",
        "git show 3f786850e387550fdab836ed7e6dc881de23001b",
        "sha512-9aF3kLmQ2xZ8pR7vT1yB6nC4dE0gH5jW+/==",
        "/srv/app/src/auth/token_store.py",
        "src/task-scheduler-configuration/sk-learn-examples-folder",
        "550e8400-e29b-41d4-a716-446655440000",
        "--- PASS: TestLogin (0.01s)",
        "mkdir -p build && docker run -p 8080:80 app",
        "http://localhost:8080/path",
        "echo $TOKEN | docker login --password-stdin",
        "echo done | tee log && cat /etc/passwd",
        "curl -b cookies.txt localhost",
        "- name: DB_PASSWORD\n  valueFrom: {}",
        "<password>${env.PASSWORD}</password>",
        "git config set user.name Ann",
        "Fix the password reset page and the token refresh",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


@given(st.sampled_from(FORMS[:18]), st.integers(0, 300), st.integers(1, 300))
def test_a_secret_across_a_cut_leaves_nothing_behind(form, padding, limit):
    text = "x " * padding + form.format(SECRET) + " y" * (300 - padding)
    for kept in (excerpt(text, limit), tail_excerpt(text, limit)):
        assert SECRET[:5] not in kept
        assert SECRET[-5:] not in kept


@given(
    st.text()
    | st.lists(st.sampled_from([*"=:'\"\\ \n@", "password", "sk-", "://", SECRET, "\ud800", "İ"])).map("".join)
)
def test_any_text_comes_back_encodable(text):
    assert redact(text).encode().decode() == redact(text)


@pytest.mark.parametrize(
    "unit",
    [
        "password",
        "token=",
        "a://",
        "sk-",
        "eyJ",
        "-",
        "--a",
        "mysql ",
        "PRIVATE KEY-----",
        "curl -u ",
        'key="',
        "pass ",
        "echo a | -stdin ",
        "<token>",
        "secret set ",
        "config set a",
        "echo a=.env",
        "htpasswd -b ",
    ],
)
def test_time_is_linear(unit):
    def seconds(repeats):
        started = time.process_time()
        redact(unit * repeats + " password=1")
        return time.process_time() - started

    assert seconds(40_000) < 30 * seconds(4000) + 0.1  # quadratic would be a hundred times


@pytest.mark.parametrize("runner", ["warm", "inline"])
def test_no_secret_and_no_file_content_reaches_the_disk_or_the_advice(machine, runner):
    header = '-- due = ["error"]\n-- message = "{{ command }} {{ output }}"'
    machine.pattern("quote", f"{header}\nFROM moment WHERE contains(command, 'deploy')")
    agent = machine.session(env={"KIBITZER_RUNNER": runner})
    agent.send("UserPromptSubmit", prompt=f"Log in, my password is {SECRET}")
    agent.send("Mystery", nested={"api_key": SECRET})
    agent.turn(edit("settings.py", old=f'token = "{SECRET}"', new=f'token = "{SECRET}x"'))
    agent.turn(edit(".env", new=f"ANYTHING={SECRET}"), bash(f"cat > .env <<EOF\nANYTHING={SECRET}\nEOF"))
    agent.turn(read("a.txt", f"1\t{SECRET}"), bash("cat a.txt", SECRET))
    agent.turn({"tool_name": "Write", "tool_input": {"file_path": "b.txt", "content": SECRET}})
    quoting = f"<tool_use_error>String to replace not found in file.\nString: SMTP={SECRET}</tool_use_error>"
    agent.turn(edit(".env", old=f"SMTP={SECRET}") | {"tool_response": quoting})
    agent.turn(bash("cat .env gone", f"Exit code 1\nSMTP={SECRET}"))
    agent.turn({"tool_name": "mcp__web__type", "tool_input": {"element": "Password field", "text": SECRET}})
    agent.turn({"tool_name": "mcp__web__fill", "tool_input": {"fields": [{"name": "API key", "value": SECRET}]}})
    machine.hook(f'{{"password": "{SECRET}"'.encode())
    said = agent.turn(bash(f"API_TOKEN={SECRET} deploy", f"Exit code 1\nerror: bad secret: {SECRET}"))

    assert "API_TOKEN=[redacted] deploy" in said
    assert SECRET not in said
    assert machine.value("SELECT count(*) FROM tool_calls") == 11
    assert SECRET not in machine.run("sql", "FROM hook_events", "--format", "csv").stdout
    assert SECRET.encode() not in machine.stored_bytes()
