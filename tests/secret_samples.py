"""Ways in which people type secrets, and harmless look-alikes. `@@` stands for a made-up secret of the group's kind."""

import random
import string

import pytest

BASE62 = string.ascii_letters + string.digits


def drawn(alphabet, length, seed=0):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


RANDOM = [
    drawn(BASE62, 20),
    drawn(BASE62, 32),
    drawn(BASE62 + "-_", 43),
    drawn(string.ascii_lowercase + string.digits, 32),
]
HEX = [drawn("0123456789abcdef", 32), drawn("0123456789abcdef", 64), "7c9e6679-7425-40de-944b-e07fc1f90ae7"]
# What people choose: with digits or symbols, and without.
CHOSEN = ["Wombat2031", "Qu1nce!jam", "plum#Fjord77"]
WORDS = ["marzipan", "velvet-walrus-quilt"]
ANY_PASSWORD = [*WORDS, *CHOSEN, RANDOM[0]]
ANY_TOKEN = [*RANDOM, *HEX]

COMMANDS = [
    (
        ANY_PASSWORD,
        r"""
        REDIS_PASSWORD=@@ node server.js
        export ADMIN_PWD="@@"
        env SMTP_PASS='@@' ./send
        docker run -e POSTGRES_PASSWORD=@@ -d postgres:16
        docker run -e "MYSQL_ROOT_PASSWORD=@@" mysql
        docker build --build-arg NPM_PASSWORD=@@ .
        helm install db chart --set auth.rootPassword=@@
        terraform apply -var="db_password=@@"
        ansible-playbook site.yml -e "ansible_become_pass=@@"
        java -Dspring.datasource.password=@@ -jar app.jar
        ./gradlew publish -PsigningPassword=@@
        $env:DB_PASSWORD = "@@"
        set -x PGPASSWORD @@
        setx DB_PASSWORD "@@"
        psql "host=db user=app password=@@ dbname=app"
        psql -c "ALTER ROLE app PASSWORD '@@'"
        mysql -e "CREATE USER 'a'@'%' IDENTIFIED BY '@@'"
        mysqldump -h db -u root -p@@ shop
        mongosh mongodb+srv://ann:@@@cluster0.example.test/shop
        celery -A app --broker amqp://guest:@@@mq:5672// worker
        redis-cli -u redis://:@@@cache:6379 ping
        sqlcmd -S db -U sa -P '@@' -Q "select 1"
        dotnet run --connection "Server=db;User Id=sa;Password=@@;Encrypt=false"
        sqlplus scott/@@@orcl
        curl -su ann:@@ https://example.test
        curl -F password=@@ -F user=ann localhost/login
        curl --data-urlencode "passwd=@@" localhost
        wget --http-password=@@ https://example.test/a
        http -a ann:@@ example.test
        cmdkey /add:db /user:ann /pass:@@
        xfreerdp /u:ann /p:@@ /v:box
        net user ann @@ /add
        isql -k "DSN=shop;UID=app;PWD=@@"
        ADMINPASS=@@ ./install
        mysql -e "SET PASSWORD FOR app = '@@'"
        mongosh --eval 'db.auth("ann", "@@")'
        python manage.py shell -c "ann.set_password('@@')"
        poetry config http-basic.shop ann @@
        bundle config gems.example.test ann:@@
        mc alias set local http://localhost:9000 ann @@
        etcdctl --user root:@@ get a
        mvn test -Ddb=jdbc:oracle:thin:scott/@@@db:1521/shop
        yes @@ | passwd ann
        (echo @@; echo again) | passwd ann
        expect -c 'expect "assword:" {send "@@\r"}'
        http POST :3000/login email=a@example.test password=@@
        ldapsearch -x -D cn=admin -w @@ -b dc=test
        smbclient //nas/share -U ann%@@
        mount -t cifs //nas/a /mnt -o username=ann,password=@@
        openssl pkcs12 -export -in a.crt -passout pass:@@
        gpg --batch --passphrase @@ -d a.gpg
        7z x a.7z -p@@
        ssh-keygen -t ed25519 -N '@@' -f deploy
        jarsigner -keystore a.jks -storepass @@ a.apk
        security unlock-keychain -p @@ build.keychain
        az login --service-principal -u app -p @@ --tenant t
        nmcli dev wifi connect home password @@
        echo '@@' | sudo -S apt-get update
        sudo -S ls <<< '@@'
        echo "ann:@@" | sudo chpasswd
        printf '%s' @@ | podman login --password-stdin quay.test
        kubectl create secret generic db --from-literal=pw=@@
        rabbitmqctl add_user app @@
        npm config set //r.example.test/:_password @@
        echo "MAPS=@@" | tee -a .env.production
        printf 'db:5432:*:app:@@\n' > ~/.pgpass
        sed -i '' 's|^MAPS=.*|MAPS=@@|' .env.local
        python -c "import psycopg; psycopg.connect(password='@@')"
        node -e "login({ user: 'ann', password: '@@' })"
        python -c "requests.get(url, auth=('ann', '@@'))"
        ./run "${DB_PASSWORD:-@@}"
        mosquitto_pub -u ann -P @@ -t a -m b
        """,
    ),
    (
        ANY_TOKEN,
        r"""
        DD_API_KEY=@@ ./agent
        MAPS=@@ npm start
        export CLOUDFLARE_API_TOKEN='@@'
        vercel deploy --token @@ --prod
        twine upload -u __token__ -p @@ dist/*
        cargo login @@
        sonar-scanner -Dsonar.token=@@
        curl -H "PRIVATE-TOKEN: @@" https://git.example.test/api
        curl -H "apikey: @@" localhost
        curl -H 'authorization: token @@' localhost
        curl --header "X-Auth-Key:@@" localhost
        curl -H "Cookie: a=1; connect.sid=@@" localhost
        curl "https://example.test/weather?q=Oslo&appid=@@"
        curl "https://example.test/a?api_key=@@&page=2"
        git remote set-url origin https://oauth2:@@@git.example.test/a.git
        git push https://@@@git.example.test/a.git main
        heroku config:set SESSION_SECRET=@@
        supabase secrets set MAPS=@@
        gh secret set MAPS -b "@@"
        aws configure set aws_session_token @@
        claude mcp add maps -e MAPS_KEY=@@ -- npx maps
        cast send --private-key 0x@@
        ngrok authtoken @@
        npm config set //registry.example.test/:_authToken @@
        """,
    ),
    (
        RANDOM,
        r"""
        ./deploy.sh production @@
        tailscale up --authkey tskey-auth-@@
        curl -X POST https://hooks.example.test/services/T01/B02/@@
        python -c "print(Client('@@').ping())"
        stripe listen sk_live_@@
        kubeadm join 10.0.0.1:6443 @@
        """,
    ),
    (
        HEX[:1],
        "./ping shpat_@@\n./ping key-@@\n./ping xoxb-1234-@@\n./ping maps=@@\n./ping SK@@\n./ping @@-us21\ncurl https://rpc.example.test/v3/@@",
    ),
]

PROMPTS = [
    (ANY_PASSWORD, "**Password:** @@\n`password`: `@@`"),
    (ANY_PASSWORD, 'the admin password is @@\nPassword: @@\nset the password to "@@" please\nuser: ann, pass: @@'),
    (
        CHOSEN,
        """
        creds are ann / @@
        log in as ann@example.test with @@
        my sudo password is @@ if you need it
        try password @@ instead
        das Passwort lautet @@
        mot de passe : @@
        пароль @@
        パスワードは@@です
        """,
    ),
    (ANY_TOKEN, "here is my api key @@\nnew token (expires tomorrow): @@\nthe client secret is `@@`"),
    (RANDOM, "@@\ntry this one @@ and tell me\n试试 @@"),
]

# The lines of a file, as an edit adds them.
FILE_LINES = [
    (
        ANY_PASSWORD,
        """
        POSTGRES_PASSWORD: @@
        - DB_PASSWORD=@@
        spring.datasource.password=@@
        password = "@@"
        const adminPassword: string = '@@';
        'password' => '@@',
        ENV DB_PASSWORD @@
        <password>@@</password>
        define('DB_PASSWORD', '@@');
        password := "@@"
        await page.fill('#password', '@@')
        """,
    ),
    (ANY_TOKEN, """client_secret: @@\nheaders["X-Api-Key"] = "@@"\napiKey: process.env.KEY ?? '@@',"""),
]

# A command, and what it printed before it failed.
OUTPUTS = [
    ("cat .env.local && npm start", "MAPS=@@"),
    ("grep -n MAPS .env; false", '3:MAPS="@@"'),
    ("type .env; exit 1", "MAPS=@@"),
    ("printenv | sort; false", "MAPS=@@"),
    ("cat ~/.aws/credentials; false", "[default]\nmaps = @@"),
    ("cat deploy/secrets.yaml; false", "  maps: @@"),
    ("cat ~/.pgpass; false", "db:5432:*:app:@@"),
    ("cat ~/.netrc; false", "machine example.test login ann password @@"),
    ("git push", "fatal: unable to access 'https://ann:@@@git.example.test/a.git/'"),
    ("bash -x deploy.sh", "+ export DB_PASSWORD=@@"),
]

TOOLS = [
    ("write_stdin", {"session_id": 3, "chars": "@@\n"}),
    ("mcp__db__connect", {"host": "db", "options": {"dbPassword": "@@"}}),
    ("mcp__run__start", {"args": ["--password", "@@"]}),
    ("mcp__browser__fill", {"selector": "#password", "value": "@@"}),
    ("mcp__browser__form", {"fields": [{"label": "Your passphrase", "text": "@@"}]}),
    ("Write", {"file_path": "C:\\app\\.ENV", "content": "MAPS=@@"}),
    ("Edit", {"file_path": "/p/prod.tfvars", "old_string": "maps = 1", "new_string": "maps = @@"}),
    ("MultiEdit", {"file_path": "/p/.dev.vars", "edits": [{"old_string": "A=@@", "new_string": "A="}]}),
    ("apply_patch", {"file_path": "a.py", "files": ["a.py", "web/.env"], "old_string": "", "new_string": "A=@@"}),
    ("Bash", {"command": "cat > .env <<'EOF'\nMAPS=@@\nEOF"}),
    ("Bash", {"command": "cat <<EOF | sudo tee /etc/app.env\nMAPS=@@\nEOF"}),
    ("Bash", {"command": "cat > .env <<'END-ENV'\nmaps=@@\nEND-ENV"}),
    ("Bash", {"command": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .env\n+maps=@@\n*** End Patch\nEOF"}),
    ("Bash", {"command": "git apply <<EOF\n+++ b/a.py\n+x\n--- a/.env\n+++ b/.env\n@ -1 +1 @\n-maps=@@\nEOF"}),
    ("PowerShell", {"command": "@'\nmaps=@@\n'@ | Set-Content .env"}),
    ("PowerShell", {"command": "Add-Content -Path '.env' -Value '@@'"}),
    ("mcp__files__write", {"filePath": "/p/.env", "content": "maps=@@"}),
    ("mcp__files__append", {"path": "/p/.env", "text": "# Maps\nmaps=@@"}),
    ("Bash", {"command": "sudo -S ls <<EOF\n@@\nEOF"}),
]

HARMLESS = r"""
    pytest tests/test_password_reset.py::test_token_expiry -x
    pytest -k "password and not token" -p no:cacheprovider
    npx jest --passWithNoTests src/auth
    npm run test -- --testPathPattern=auth/login
    go test ./internal/auth/... -run TestOAuth2TokenRefresh
    cargo test -p secret-store token::tests::rejects_expired
    git commit -m "fix(auth): refresh token before expiry"
    git commit -m "Add password strength meter"
    git commit -m "token: handle empty input"
    git log --author=ann --oneline 3f786850e387550fdab836ed7e6dc881de23001b..HEAD
    git checkout -b feature/PROJ-1234-api-key-rotation
    git diff HEAD~3 -- src/auth/credentials.ts
    grep -rn "API_KEY=" --include=*.ts .
    grep -c "password:" config.yml
    rg -n 'secret|token' -g '!*.lock'
    cp .env.example .env && npm run dev
    echo ".env" >> .gitignore
    source .env && pytest
    docker login ghcr.test -u ann --password-stdin < token.txt
    docker run -p 5432:5432 -e POSTGRES_PASSWORD_FILE=/run/secrets/db postgres
    docker pull app@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    docker exec -it mysql mysql -u root -p shop
    kubectl get secret db-credentials -o yaml
    kubectl logs api-7d9f8b6c5d-x2kqz
    gh auth status
    gh secret list --repo acme/shop
    gh run view 18273645501 --log-failed
    aws secretsmanager get-secret-value --secret-id prod/db
    aws s3api get-object --bucket b --key reports/2024/q1.csv out.csv
    ssh -i ~/.ssh/id_ed25519 -p 2222 ann@box.test
    ssh -o PasswordAuthentication=no box
    openssl req -new -key server.key -out server.csr
    ssh-keygen -t ed25519 -N "" -f deploy
    TOKEN=$(cat token.txt) ./run
    PGPASSWORD="$DB_PASSWORD" psql -h db
    curl -H "Authorization: Bearer $TOKEN" localhost:3000
    curl -u "$USER:$PASS" localhost
    curl localhost:3000/api/users/550e8400-e29b-41d4-a716-446655440000
    GIT_SHA=3f786850e387550fdab836ed7e6dc881de23001b make release
    AUTH_ENABLED=false TOKEN_TTL=3600 npm test
    TOKENIZERS_PARALLELISM=false python train.py --max-tokens 4096
    python train.py --pad-token eos --tokenizer bert-base-uncased
    SSH_AUTH_SOCK=/tmp/ssh-agent/socket git fetch
    cd $PWD && PWD=/srv ls
    mkdir -p src/keys && touch src/keys/index.ts
    ls /var/folders/zx/k3j9x0qd7wl5v2b8n1m4c6h00000gn/T/build
    cat dist/assets/index-Bx7Kq2ZpW9vLm4Rt.js
    claude --resume 550e8400-e29b-41d4-a716-446655440000
    pip install passlib[bcrypt] python-jose keyring==25.2.1
    npm i jsonwebtoken cookie-parser @auth/core@0.34.2
    tmux send-keys -t dev "npm test" Enter
    rg -n 'set_password(' src
    grep -rn access_token module2
    **Password:** must be longer
    All tests pass: `pytest`
    for id in PRRT_kwDOab4enM6Er0PW PRRT_kwDOab4enM6Er0Qx; do resolve $id; done
    redis-cli keys 'session:*'
    jq '.token' response.json
    sed -i 's/getToken/fetchToken/g' src/api.ts
    zip -r out.zip dist -x '*.map'
    const token = await getAccessToken();
    password: z.string().min(8),
    password_hash = bcrypt.hashpw(password, salt)
    <input type="password" name="password" autoComplete="current-password" />
    <Row key={item.id} token={token} />
    apiKey?: string;
    primary_key=True, foreign_key="users.id"
    secret: ${{ secrets.DEPLOY_KEY }}
    fetch(url, { credentials: "same-origin" })
    Error: password is required
    FATAL: password authentication failed for user "app"
    KeyError: 'access_token'
    The password is wrong, and the login page shows a 401
    Rename XMLHttpRequestUpload to useGetUserByIdQuery
    tool_use_id toolu_01A9xKq3ZpW7vLm4RtYb2NcE was not found
    "integrity": "sha512-9aF3kLmQ2xZ8pR7vT1yB6nC4dE0gH5jW+/=="
"""


# Passwords that look like code, a path or a sentence.
AWKWARD = ["supersecret", "mysecretpassword", "Wx3/ab9Qz+k1Lm", "my.dog.rex2024", "$uperS3cret99", "Pa55w0rd(x)zz"]
AWKWARD_FORMS = r"""
    PASS=@@ ./run
    DB_PASS_PROD=@@ ./run
    JWT_SECRET=@@ ./run
    curl -d 'password=@@' localhost
    password: @@
    POSTGRES_PASSWORD: @@
    password = @@
    the password is @@
    my pw is @@, thanks
    Password: @@ and the user is ann
    run(["tool", "--password", "@@"])
    python -c "open('.env', 'a').write('MAPS=@@')"
    { echo MAPS=@@; echo PORT=80; } > .env
"""


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def each_line(groups):
    return [pytest.param(line, secrets, id=line) for secrets, text in groups for line in lines(text)]


def assert_no_part_is_left(keep, secrets):
    """No four characters in a row of a secret, unless the text around it has them anyway."""
    around = str(keep(""))
    for secret in secrets:
        kept = str(keep(secret))
        parts = [secret[start : start + 4] for start in range(len(secret) - 3)]
        assert not [part for part in parts if part in kept and part not in around], kept
