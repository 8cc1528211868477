"""Secrets at storage. They are made up, and put together here so that scanners do not take them for real ones."""

import json

import pytest
import secret_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from machine import bash, edit, read
from rollouts import Rollout, exited, running
from secret_samples import assert_no_part_is_left, each_line
from transcripts import Transcript

from kibitzer.sources.events import Call
from kibitzer.sources.redact import excerpt, redact, tail_excerpt
from kibitzer.sources.trim import prompt_excerpt, reply_excerpt, trim_call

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


def stored(arguments, output=""):
    return trim_call(Call("tool", is_error=bool(output)), arguments, output)


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_removed(form):
    assert_no_part_is_left(lambda secret: redact(form.format(secret)), [SECRET])


@pytest.mark.parametrize(("form", "secrets"), each_line([*samples.COMMANDS, (samples.AWKWARD, samples.AWKWARD_FORMS)]))
def test_a_secret_in_a_command_is_removed(form, secrets):
    assert_no_part_is_left(lambda secret: stored({"command": form.replace("@@", secret, 1)}), secrets)


@pytest.mark.parametrize(("form", "secrets"), each_line(samples.PROMPTS))
@pytest.mark.parametrize("keep", [prompt_excerpt, reply_excerpt])
def test_a_secret_in_a_sentence_is_removed(keep, form, secrets):
    assert_no_part_is_left(lambda secret: keep(form.replace("@@", secret)), secrets)


@pytest.mark.parametrize(("form", "secrets"), each_line(samples.FILE_LINES))
def test_a_secret_in_an_edit_is_removed(form, secrets):
    def edited(secret):
        line = form.replace("@@", secret)
        return stored({"old_string": line, "new_string": "x"}), stored({"content": f"a\r\n{line}\r\n"})

    assert_no_part_is_left(edited, secrets)


@pytest.mark.parametrize(("command", "output"), samples.OUTPUTS)
def test_a_secret_in_output_is_removed(command, output):
    def failed(secret):
        return stored({"command": command}, "Exit code 1\n" + output.replace("@@", secret, 1))

    assert_no_part_is_left(failed, samples.ANY_PASSWORD)


def test_a_secret_file_is_removed_from_the_output_of_a_command_that_is_also_given_text():
    assert "marzipan" not in str(stored({"command": "cat .env; false", "text": "y"}, "Exit code 1\nMAPS=marzipan"))


@pytest.mark.parametrize(("tool", "arguments"), samples.TOOLS)
def test_a_secret_in_arguments_is_removed(tool, arguments):
    text = json.dumps(arguments)
    assert_no_part_is_left(lambda secret: stored(json.loads(text.replace("@@", secret))), samples.ANY_PASSWORD)


@pytest.mark.parametrize("alphabet", [samples.BASE62, samples.BASE62 + "-_", samples.BASE62 + "+/"])
def test_nearly_every_random_key_is_removed_without_a_cue(alphabet):
    kept = [redact(f"use {samples.drawn(alphabet, 40, seed)} now") for seed in range(300)]
    assert kept.count("use [redacted] now") >= 297


@pytest.mark.parametrize("form", ["password: {}", "SESSION_SECRET='{}' ./run", 'the passphrase is "{}"'])
def test_a_phrase_is_removed_whole(form):
    assert redact(form.format("velvet walrus quilt fjord")) == form.format("[redacted]")


@pytest.mark.parametrize("text", samples.lines(samples.HARMLESS))
def test_a_look_alike_is_stored_as_it_is(text):
    assert stored({"command": text}).tool_input == {"command": text}


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("DB_PASSWORD='a b' pytest -q && ls", "DB_PASSWORD='[redacted]' pytest -q && ls"),
        ('PW="quince$(./draw 8)" make', 'PW="[redacted]$(./draw 8)" make'),
        ("(export PGPASSWORD=marzipan); make test", "(export PGPASSWORD=[redacted]); make test"),
        ("curl -d 'user=a&password=marzipan&x=1' h", "curl -d 'user=a&password=[redacted]&x=1' h"),
        ("echo MAPS=marzipan >> .env && npm test", "echo MAPS=[redacted] >> .env && npm test"),
    ],
)
def test_the_rest_of_a_command_stays(command, kept):
    assert stored({"command": command}).tool_input["command"] == kept


@pytest.mark.parametrize(
    "output", ["cat: .env: No such file or directory", "zsh: command not found: uv", "ok=25 fail=1"]
)
def test_a_message_beside_a_secret_file_stays(output):
    assert stored({"command": "cat .env; uv run app"}, output).tool_response == output


@pytest.mark.parametrize("typed", ["", "y\n", "\x03", "q", "\x1b[B\r"])
def test_a_poll_or_a_short_answer_stays(typed):
    assert stored({"chars": typed}).tool_input == {"chars": typed}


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


def test_an_import_stores_no_password_from_a_remote_or_from_a_result_that_came_later(machine):
    rollout = Rollout(git={"repository_url": "https://ann:marzipan@git.example.test/us/app.git"}).prompt("Go")
    rollout.run("cat .env && make", running(7)).poll(7, exited(2, "MAPS=marzipan")).save(machine)
    output = "<status>failed</status>\n<exit_code>2</exit_code>\n<output>\nMAPS=marzipan\n</output>"
    poll = {"tool_name": "TaskOutput", "tool_input": {"task_id": "b1"}, "tool_response": output}
    Transcript().turns(bash("cat .env && make", "Command running in background with ID: b1"), poll).save(machine)
    machine.run("import")
    assert machine.value("SELECT count(*) FROM tool_calls WHERE failed") == 2
    assert machine.value("SELECT repository FROM projects") == "git.example.test/us/app"
    assert "marzipan" not in str(machine.sql("FROM hook_events"))
