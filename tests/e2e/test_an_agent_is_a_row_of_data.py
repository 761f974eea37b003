"""`hutch agent` with a shell for an agent, so that each test says what the agent does."""

import json
import signal
import time

import pytest

from harness.agents import KEY, Model, box_to_apply, enter_repository, jwt
from harness.settings import until

pytestmark = pytest.mark.one_tier

ROWS = """\
version: 1
agents:
  shell:
    program: sh
    args: [-c]
    memory: 3G
    url: https://model.example/v1
    url_variable: MODEL_URL
    log_in: Run `shell login`
    logins:
      - secret: MODEL_KEY
      - secret: MODEL_TOKEN
        url: https://model.example/plan
        allow: [{host: model.example, port: 443, paths: [/plan/messages]}]
        file: {path: .shell/login.json, directory_variable: THERE, value: a.token, expires: a.end}
    env: {URL: "${url}", KEY: "${placeholder}"}
    pass: [MODEL_NAME]
    files: {.shell/settings: "${secret} ${HOME}"}
    history: [.shell/sessions, .shell/prompts]
"""
BODY = json.dumps({"model": "m", "messages": []})
ASK = f"""ask() {{ curl -so /dev/null -w '%{{http_code}} ' -H X-Api-Key:$KEY -d '{BODY}' $1; }}"""


def write_rows(hutch, text):
    hutch.configure("agents.yaml", text)


def log_in(hutch, token, **more):
    hutch.env.pop("MODEL_KEY", None)
    hutch.plant(".shell/login.json", json.dumps({"a": {"token": token, **more}}), 0o600)


def stored(hutch):
    return {path.name: path for path in hutch.home.glob("client/agents/shell/*/home*")}


@pytest.fixture
def agent(hutch):
    write_rows(hutch, ROWS)
    enter_repository(hutch)
    hutch.env["MODEL_KEY"] = KEY
    return lambda text, *options, **more: hutch("agent", "shell", *options, "--", text, **more)


def test_a_row_sets_up_the_box(hutch, agent):
    hutch.wrapper[-1] += "/src"
    hutch.env |= {"MODEL_NAME": "large", "UNRELATED": "private"}
    done = agent(
        "pwd; echo $URL $MODEL_KEY $MODEL_NAME$UNRELATED; cat ~/.shell/settings -; exit 3",
        stdin=b" and stdin",
        code=3,
    )
    assert done.out.splitlines() == [
        "/workspace/src",
        "https://model.example/v1 hutch-secret-MODEL_KEY-placeholder large",
        "MODEL_KEY ${HOME} and stdin",
    ]
    assert done.notes[-1] == "hutch: the agent changed nothing in the project"
    assert hutch.boxes() == []

    done = agent("echo x > ../.envrc; echo y > /out/y", "--json", "--out", hutch.work / "out")
    assert done.json["changes"]["files"] == 1
    assert "added    .envrc (runs by itself)" in done.err
    assert (hutch.work / "out/y").read_text() == "y\n"


@pytest.mark.once
def test_agents_are_listed_and_a_users_row_replaces_ours(hutch, agent):
    assert [row["name"] for row in hutch("agent", "--json").json] == ["claude", "codex", "shell"]
    hutch.refused("agent", "claud", mentions="Did you mean 'claude'?")
    hutch.refused("agent", "claude", "--continue", mentions="after `--`")
    hutch.refused("agent", "--", "-p", mentions="needs the name")
    without_agents = hutch.plant("empty/file").parent
    hutch.env["PATH"] = str(without_agents)
    hutch.wrapper[0] = "/usr/bin/env"
    assert "not installed" in hutch("agent").out
    assert "npm install -g @openai/codex" in hutch("agent", "codex", code=125).notes[-1]
    write_rows(hutch, ROWS.replace("  shell:", "  codex:").replace(": sh\n", ": /bin/sh\n"))
    assert hutch("agent", "codex", "--", "echo ours").out == "ours\n"


@pytest.mark.once
def test_a_bad_row_is_refused_with_its_place(hutch, agent):
    for old, new, message in [
        ("history:", "histroy:", "19:5: unknown key 'histroy'"),
        ("[.shell/sessions", "[../sessions", "19:15: this path must lead plainly down"),
        ("{.shell/settings", "{/etc/settings", "18:13: this path"),
        ("${url}", "${uri}", "16:16: there is no ${uri}"),
        ("program: sh", "program: sh -x", "4:14: program must be one name"),
        ("https://model.example/v1", "http://model.example", "7:10: url would send the key"),
        ("    program: sh\n", "", "has no `program`"),
        ("        url: https://model.example/plan\n", "", "12:9: a login has both"),
    ]:
        write_rows(hutch, ROWS.replace(old, new))
        assert "agents.yaml:" in hutch.refused("agent", "shell", mentions=message).err
    for text in "\ufeff" + ROWS.replace("\n", " \r\n"), ROWS.replace("version: 1\n", ""):
        write_rows(hutch, text)
        assert len(hutch("agent", "--json").json) == 3
    write_rows(hutch, "# none yet\n")
    assert len(hutch("agent", "--json").json) == 2


@pytest.mark.once
def test_the_key_comes_from_a_variable_the_store_or_a_profile(hutch, world, agent):
    model = Model(world, {}, names=["model.example"])
    ask = (f"{ASK}; ask $URL/messages", "--allow", f"model.example:443={model.address}")
    assert agent(*ask).out == "200 "
    assert "would put the secret" in agent("true", "-e", "MODEL_KEY", code=125).notes[-1]

    hutch.env["MODEL_KEY"] = ""
    assert (
        agent(*ask, code=125)
        .notes[-1]
        .endswith("Run `shell login`, or set one of MODEL_KEY, MODEL_TOKEN.")
    )
    hutch("secret", "set", "MODEL_KEY", stdin=KEY.encode())
    assert agent(*ask).out == "200 "

    hutch("secret", "rm", "MODEL_KEY")
    secret = f"{{hosts: [model.example], from: {{command: [echo, {KEY}]}}}}"
    policy = hutch.plant("p.yaml", f"profiles: {{p: {{secrets: {{MODEL_KEY: {secret}}}}}}}")
    assert agent(*ask, "--policy", policy).out == "200 "


@pytest.mark.once
def test_a_base_url_gets_the_key_but_no_subscription(hutch, world, agent):
    model = Model(world, {}, names=["localhost"])
    hutch.env["MODEL_URL"] = model.url.replace("127.0.0.1", "localhost")
    assert agent(f"{ASK}; ask $MODEL_URL/messages").out == "200 "
    for url, message in [
        ("http://gateway.example", "without TLS"),
        ("https://me:hunter2@gateway.example", "no password"),
        ('https://gateway.example/"', "not a plain https URL"),
    ]:
        done = agent("true", env={"MODEL_URL": url}, code=125)
        assert message in done.notes[-1]
        assert "hunter2" not in done.err
    log_in(hutch, KEY)
    assert "goes only to its provider" in agent("true", code=125).notes[-1]


@pytest.mark.once
def test_a_secret_goes_without_tls_only_to_loopback(hutch, world):
    model = Model(world, {}, names=())
    hutch.env["KEY"] = KEY

    def ask(host, plain, **options):
        rule = f'{{host: {host}, port: 8000, to: "{model.address}"}}'
        secret = f'{{hosts: ["{host}:8000"], plain_http: {plain}}}'
        policy = hutch.plant("p.yaml", f"profiles: {{p: {{secrets: {{KEY: {secret}}}}}}}")
        text = f"{ASK}; ask http://{host}:8000/messages"
        return hutch("run", "--policy", policy, "--allow", rule, "-c", text, **options)

    assert ask("localhost", "true").out == "200 "
    assert ask("localhost", "false").out != "200 "
    assert "no TLS" in ask("model.example", "true", code=125).err

    pin = f"localhost:8000={model.address}"
    secrets = '{KEY: {hosts: ["localhost:8000"]}}'
    manifest = f'ceiling: {{network: {{allow: ["{pin}"]}}, secrets: {secrets}}}'
    (hutch.home / "manifest.yaml").write_text(manifest)
    assert "only over TLS" in ask("localhost", "true", code=125).err
    assert ask("localhost", "false").code == 0


@pytest.mark.once
def test_a_subscription_opens_only_the_models_paths(hutch, world, agent):
    model = Model(world, {}, names=["model.example"])
    log_in(hutch, KEY)
    text = f"{ASK}; ask $URL/messages; ask https://model.example/keys/messages"
    done = agent(text, *model.pin("model.example"))
    assert done.out == "200 403 "
    assert "opens all" not in done.err
    assert "opens all" not in agent("true", "--allow", "@public").err
    done = agent(text, "--allow", f"model.example:443={model.address}")
    assert done.out == "200 200 "
    assert "a rule opens all of model.example" in done.err


@pytest.mark.once
def test_a_login_that_cannot_be_used_has_a_remedy(hutch, agent):
    now = int(time.time())
    for token, more in (KEY, {"end": now - 9}), (KEY, {"end": 1000 * now}), (jwt(exp=now), {}):
        log_in(hutch, token, **more)
        assert "expired at" in (note := agent("true", code=125).notes[-1])
        assert "Run `shell login`" in note
    hutch.plant(".shell/login.json", f'{{"a": {KEY}')
    done = agent("true", code=125)
    assert "is not JSON. Run `shell login` again." in done.err
    assert "made" not in done.err

    log_in(hutch, jwt(exp=now + 600))
    assert "warning: it expires in" in agent("true").err
    assert "would see your login" in agent("true", "--in", hutch.work / ".shell", code=125).err
    inside = hutch.plant("app/settings/login.json", json.dumps({"a": {"token": KEY}}))
    assert "through the project" in agent("true", env={"THERE": inside.parent}, code=125).err


@pytest.mark.once
def test_the_box_follows_a_login_that_is_renewed(hutch, world, agent):
    model = Model(world, {}, names=["model.example"])
    log_in(hutch, "made-up-old-token")
    text = f'{ASK}; until [ "$(ask $URL/messages)" = "200 " ]; do sleep 0.2; done'
    client = hutch.spawn("agent", "shell", *model.pin("model.example"), "--", text)
    until("the old token is tried", model.requests)
    log_in(hutch, KEY)
    assert hutch.finish(client).code == 0
    assert model.requests()[0]["headers"]["x-api-key"] == "made-up-old-token"


@pytest.mark.every_tier
def test_history_goes_to_the_next_box_on_that_project_as_plain_files(hutch, agent):
    walls = hutch.isolation(hutch.tier)
    agent(
        "cd ~/.shell; mkdir -p sessions/.git; echo one > sessions/a; echo b > sessions/b; "
        "echo ask > prompts; touch sessions/.git/config; chmod 777 sessions/a; "
        "ln -s /etc/passwd sessions/link; mkfifo sessions/fifo; echo hook >> settings; touch other",
        *walls,
    )
    assert {path.lstat().st_mode for path in stored(hutch).values()} == {0o100600}
    assert len(stored(hutch)) == 4
    assert not (hutch.work / ".shell").exists()
    look = "cd ~/.shell; grep -r '' . | sort"
    assert agent(f"{look}; rm sessions/b; echo two >> sessions/a", *walls).out.splitlines() == [
        "./prompts:ask",
        "./sessions/a:one",
        "./sessions/b:b",
        "./settings:MODEL_KEY ${HOME}",
    ]
    assert agent("cat ~/.shell/sessions/*", *walls).out == "one\ntwo\n"
    enter_repository(hutch, "other")
    assert agent("ls ~/.shell", *walls).out == "settings\n"


@pytest.mark.once
def test_history_is_bounded(hutch, agent):
    done = agent("cd ~/.shell; mkdir sessions; cd sessions; echo a > a; touch $(printf %0250d 0)")
    assert "left out" in done.err
    done = agent("truncate -s 1T ~/.shell/prompts; echo b > ~/.shell/sessions/b")
    assert "left out" in done.err
    assert sorted(name[-1] for name in stored(hutch)) == ["a", "b"]


@pytest.mark.once
def test_runs_at_once_keep_each_others_history_even_after_a_hang_up(hutch, agent):
    agent("mkdir ~/.shell/sessions; echo old > ~/.shell/sessions/a")
    text = "echo slow > ~/.shell/sessions/b; echo work > new.txt; echo ready; exec sleep 1000"
    slow = hutch.spawn("agent", "shell", "--", text)
    assert slow.stdout.readline() == b"ready\n"
    agent("echo newer >> ~/.shell/sessions/a")
    slow.send_signal(signal.SIGHUP)
    hutch("apply", box_to_apply(hutch.finish(slow).err))
    assert agent("cat ~/.shell/sessions/* new.txt").out == "old\nnewer\nslow\nwork\n"


@pytest.mark.full
@pytest.mark.once
def test_history_is_saved_while_the_agent_runs(hutch, agent):
    hutch.spawn("agent", "shell", "--", "echo a > ~/.shell/prompts; exec sleep 1000")
    until("the history is saved", lambda: stored(hutch))


def test_an_agent_runs_from_wherever_it_is_installed(hutch, agent):
    def install(program, on_path, first_line="#!/bin/sh"):
        """Beside its link on PATH lies a file that the box has no need of."""
        text = (
            f'{first_line}\necho runs; cat "$(dirname "$(realpath "$0")")/part" {on_path}/diary\n'
        )
        path = hutch.plant(program, text.replace(on_path, f"{hutch.work}/{on_path}"), 0o755)
        hutch.plant(f"{on_path}/diary", "private\n")
        (path.parent / "part").write_text("part\n")
        if path.parent != hutch.work / on_path:
            (hutch.work / on_path / "tool").symlink_to(path)
        search = f"{hutch.work / on_path}:{hutch.work}/runtime:/usr/bin:/bin"
        return hutch("agent", "shell", env={"PATH": search}, code=None).out.split()

    write_rows(hutch, ROWS.replace("program: sh", "program: tool\n    package: tool.json"))
    hutch.plant("runtime/interpreter", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    hutch.plant("release/tool.json")
    script = "#!/usr/bin/env interpreter"
    assert install("prefix/lib/node_modules/t/cli", "prefix/bin", script) == ["runs", "part"]
    assert install("release/bin/tool", "links") == ["runs", "part"]
    assert install("Downloads/tool", "Downloads") == ["runs"]
    assert install("app/node_modules/t/cli", "app/node_modules/.bin") == ["runs", "part"]
    nvm = ".nvm/versions/node/v22.0.0"
    assert install(f"{nvm}/lib/node_modules/t/cli", f"{nvm}/bin")[:2] == ["runs", "part"]


@pytest.mark.cgroups
@pytest.mark.once
def test_the_rows_memory_gives_way_to_options_profiles_and_the_ceiling(hutch, agent):
    def memory(*options):
        return int(agent("grep MemTotal /proc/meminfo", *options).out.split()[1]) >> 10

    assert memory() == 3072
    assert memory("--memory", "256M") == 256
    assert (
        memory("--policy", hutch.plant("p.yaml", "profiles: {p: {limits: {memory: 1G}}}")) == 1024
    )
    ceiling = "ceiling: {limits: {memory: 2560M}, network: {allow: [model.example]}}"
    (hutch.home / "manifest.yaml").write_text(ceiling)
    assert memory() == 2560


@pytest.mark.once
@pytest.mark.static_guest
def test_another_image_brings_its_own_agent(hutch, agent, busybox):
    agent("echo kept > ~/.shell/prompts", "--image", busybox)
    done = agent("cat ~/.shell/prompts; test -e /bin/busybox", "--image", busybox)
    assert done.out == "kept\n"
    assert "toolchain" not in done.err


@pytest.mark.once
def test_a_box_cannot_write_the_rows(hutch, agent):
    rows = hutch.plant("dotfiles/agents.yaml", ROWS)
    (hutch.home / "agents.yaml").unlink()
    (hutch.home / "agents.yaml").symlink_to(rows)
    agent("true", "--mount", f"{rows.parent}:/dotfiles:ro")
    done = agent("true", "--mount", f"{rows.parent}:/dotfiles:rw", code=125)
    assert "the box could change" in done.notes[-1]
