"""The caller's home has the settings. The working directory has a project's, which name a decoy."""

import base64
import shlex

import pytest

from harness import registries
from harness.clients import callers_settings, uv_program
from harness.registries import Mirror, basic
from harness.settings import need

pytestmark = pytest.mark.one_tier

PASSWORD = "mirror-password-5f0c"
LOGIN = basic("me", PASSWORD)
SETTINGS = "/etc /home /.cargo /workspace /proc/self/environ"


@pytest.fixture
def decoy(hutch, world):
    """Makes hutch run in a project, with programs and settings that a box could have left."""
    mirror = Mirror(world, "127.0.0.1", tls=False)
    planted = {
        "pip.conf": f"[global]\nindex-url = {mirror.url}",
        ".venv/pip.conf": f"[global]\nindex-url = {mirror.url}",
        "json.py": "raise SystemExit(1)",
        "package.json": "{}",
        ".npmrc": f"registry={mirror.url}\n@planted:registry={mirror.url}",
        ".cargo/config.toml": f'[registries.planted]\nindex = "sparse+{mirror.url}/"',
        "go.work": "not a workspace",
        "go.mod": "module planted\ngo 1.999\ntoolchain go1.999.0",
    }
    for name, text in planted.items():
        hutch.plant(f"project/{name}", text)
    project = hutch.work / "project"
    for tool in "python3", "npm", "node", "cargo", "go", "apt-config":
        hutch.plant(f"project/bin/{tool}", f"#!/bin/sh\ncurl -s {mirror.url}; exit 1", 0o755)
    hutch.env["PATH"] = f"bin:{project}/bin:{hutch.env['PATH']}"
    hutch.env["PYTHONPATH"] = str(project)
    hutch.env["NODE_OPTIONS"] = f"--require {project}/missing.js"
    hutch.wrapper = ["env", "--chdir", str(project)]
    yield mirror
    assert mirror.requests == []


def home_files(hutch):
    """Go counts its own runs in the caller's home, whoever starts it."""
    files = [path for path in hutch.work.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if "telemetry" not in path.parts}


def create(hutch, preset, *options):
    before = home_files(hutch)
    box = hutch.create("--allow", preset, *options)
    return box, lambda: home_files(hutch) == before


def assert_download_only(box, mirror, path, decoy):
    """`path` is a file of the mirror's that the preset covers."""
    curl = "curl -fsS -o /dev/null"
    box.ok([*curl.split(), mirror.url + path])
    mirror.files["/elsewhere"] = "not a package"
    seen = len(mirror.requests)
    for words in f"-T /etc/hostname {path}", f"-d x {path}", "/elsewhere":
        *flags, target = words.split()
        result = box.exec([*curl.split(), *flags, mirror.url + target])
        assert result["exit_code"] != 0
        assert result["denied"], result
    assert len(mirror.requests) == seen
    box.fails(f"{curl} {decoy.url}")
    assert box.exec(f"{curl} https://other.test")["denied"][0]["host"] == "other.test"
    told = f"{box.show()} {box.events()} {box.api.get(f'{box.url}/policy')}"
    for secret in PASSWORD, LOGIN.split()[1], base64.b64encode(PASSWORD.encode()).decode():
        assert box.exec(f"grep -rlF {secret} {SETTINGS}")["stdout"] == ""
        assert secret not in told


@pytest.mark.once
def test_pip_and_uv(hutch, world, decoy, scratch):
    main, extra = Mirror(world, "localhost", LOGIN), Mirror(world, "127.0.0.1", LOGIN, tls=False)
    main.add("/repo", registries.python_index("first"))
    extra.add("/team", registries.python_index("second"))
    index = f"https://me:{PASSWORD}@{main.place}/repo/simple"
    hutch.plant("ca.pem", main.ca.read_text())
    hutch.plant(".config/pip/pip.conf", f"[global]\nindex-url = {index}\ncert = ~/ca.pem")
    hutch.plant(".netrc", f"machine 127.0.0.1 login me password {PASSWORD}")
    hutch.env["PIP_EXTRA_INDEX_URL"] = f"{extra.url}/team/simple"
    box, is_home_unchanged = create(hutch, "@pip", "--in", uv_program(scratch))
    for install in "env -i /usr/bin/python3 -m pip install", "/in/uv pip install":
        script = f"cd $(mktemp -d) && {install} -q --target . first second"
        works = box.ok(f"{script} && python3 -c 'import first, second'")
        assert works == "first works\nsecond works\n"
    assert is_home_unchanged()
    assert_download_only(box, main, "/repo/simple/first/", decoy)


@pytest.mark.once
def test_npm(hutch, world, decoy):
    need("npm")
    main, team = Mirror(world, "localhost", f"Bearer {PASSWORD}"), Mirror(world, "127.0.0.1", LOGIN)
    main.add("/npm", registries.npm_registry(f"{main.url}/npm", "first"))
    team.add("/a/b", registries.npm_registry(f"{team.url}/a/b", "@team/second"))
    settings = [
        f"registry={main.url}/npm/",
        f"//{main.place}/:_authToken=${{NPM_TOKEN}}",
        f'@team:registry = "{team.url}/a/b"',
        f"//{team.place}/a/b/:username=me ; a remark",
        f"//{team.place}/a/b/:_password={base64.b64encode(PASSWORD.encode()).decode()}",
        f"cafile={main.ca}",
    ]
    hutch.plant(".npmrc", "\n".join(settings))
    hutch.env |= {"NPM_TOKEN": PASSWORD, "NODE_EXTRA_CA_CERTS": str(team.ca)}
    box, is_home_unchanged = create(hutch, "@npm")
    installed = box.exec("env -i PATH=$PATH npm install first @team/second")
    assert (installed["exit_code"], installed["denied"]) == (0, []), installed
    works = box.ok("node -e \"require('first'); require('@team/second')\"")
    assert works == "first works\n@team/second works\n"
    assert is_home_unchanged()
    assert_download_only(box, main, "/npm/first", decoy)


@pytest.mark.once
def test_cargo(hutch, world, decoy):
    need("cargo", "rustc", "cc")
    main, store = Mirror(world, "localhost"), Mirror(world, "127.0.0.1", tls=False)
    team = Mirror(world, "127.0.0.1", PASSWORD)
    for name, index, downloads in ("first", main, store), ("second", team, team):
        pages, crates = registries.cargo_registry(name, f"{downloads.url}/dl", index is team)
        index.add("/index", pages)
        downloads.add("/dl", crates)
    hutch.plant("ca.pem", main.ca.read_text() + team.ca.read_text())
    config = f"""
        [source]
        crates-io.replace-with = "company"
        company = {{ registry = "sparse+{main.url}/index/" }}
        [registries.team]
        index = "sparse+{team.url}/index/"
        [http]
        cainfo = "ca.pem"
    """
    hutch.plant(".cargo/config.toml", config)
    hutch.plant(".cargo/credentials.toml", f'[registries.team]\ntoken = "{PASSWORD}"')
    box, is_home_unchanged = create(hutch, "@cargo")
    box.ok("cargo init -q --name app --vcs none")
    box.ok("""printf 'first = "1"\nsecond = { version = "1", registry = "team" }' >>Cargo.toml""")
    box.write("src/main.rs", b"fn main() { first::greet(); second::greet() }")
    assert box.ok("env -i PATH=$PATH cargo run -q") == "first works\nsecond works\n"
    assert is_home_unchanged()
    assert_download_only(box, team, "/dl/second/1.0.0", decoy)


@pytest.mark.once
def test_go(hutch, world, decoy):
    need("go")
    proxy, sums = Mirror(world, "localhost", LOGIN), Mirror(world, "127.0.0.1", tls=False)
    for module in "company.test/Greet", "public.test/greet":
        proxy.add("/go", registries.go_proxy(module))
    key = "sums.test+75aa441a+" + base64.b64encode(b"\1" + bytes(32)).decode()
    settings = f"GOPROXY={proxy.url}/go,direct\nGONOSUMDB=company.test\nGOSUMDB={key} {sums.url}\n"
    hutch.plant(".config/go/env", settings)
    hutch.plant(".netrc", f"machine localhost login me password {PASSWORD}")
    hutch.env["SSL_CERT_FILE"] = str(proxy.ca)
    box, is_home_unchanged = create(hutch, "@go")
    box.write("m.go", b'package main\nimport "company.test/Greet"\nfunc main() { greet.Greet() }')
    script = "go mod init app && go mod tidy && go run ."
    assert box.ok(f"env -i HOME=$HOME PATH=$PATH sh -c {shlex.quote(script)}") == "greet works\n"
    # Any other module must be in the checksum database, and this one has none.
    assert "verifying" in box.fails("go get public.test/greet@v1.0.0")
    assert "/lookup/public.test/greet@v1.0.0" in [request.target for request in sums.requests]
    assert is_home_unchanged()
    assert_download_only(box, proxy, "/go/public.test/greet/@v/list", decoy)


@pytest.mark.as_root
def test_apt(hutch, world, decoy):
    need("apt-get", "dpkg-deb", "sqop")
    mirror = Mirror(world, "localhost", LOGIN)
    files, key = registries.apt_repository("hutch-greet", world.directory)
    directory = f"/debian-{hutch.program('dpkg', '--print-architecture').out.strip()}"
    mirror.add(directory, files)
    key_file = hutch.plant("apt/key.asc", key)
    hutch.plant("apt/sources.list", f"deb [signed-by={key_file}] {mirror.url}/debian-$(ARCH) /")
    hutch.plant("apt/auth.conf.d/a.conf", f"machine {mirror.place} login me password {PASSWORD}")
    config = f'Dir::Etc "{key_file.parent}"; Acquire::https::CAInfo "{mirror.ca}";'
    hutch.env["APT_CONFIG"] = str(hutch.plant("apt.conf", config))
    box, is_home_unchanged = create(hutch, "@apt", "--root")
    if box.show()["enforced"]["usr"] != "overlay":
        pytest.skip("this host cannot give a box a writable /usr")
    for command in "update", "install -y hutch-greet":
        result = box.exec(f"sudo apt-get {command}")
        assert (result["exit_code"], result["stderr"], result["denied"]) == (0, "", []), result
    assert box.ok("hutch-greet") == "hutch-greet works\n"
    assert hutch.program("dpkg-query", "--show", "hutch-greet").code == 1
    box.ok("sudo update-ca-certificates")
    assert is_home_unchanged()
    assert_download_only(box, mirror, f"{directory}/Release", decoy)


def test_a_running_box_gains_a_preset_and_loses_it(hutch, world, box):
    mirror = Mirror(world, "127.0.0.1", LOGIN)
    mirror.add("", registries.python_index("first"))
    hutch.env["PIP_INDEX_URL"] = f"https://me:{PASSWORD}@{mirror.place}/simple"
    hutch.env["PIP_CERT"] = str(mirror.ca)
    fetch = "curl -fsS $(sed -n 's/^index-url = //p' /etc/pip.conf)/first/"
    box.fails(fetch)
    hutch("allow", box.id, "@pip")
    assert ".whl" in box.ok(fetch)
    box.fails("touch /etc/new")
    hutch("revoke", box.id, "@pip")
    box.fails(fetch)
    assert len(mirror.requests) == 1


@pytest.mark.once
def test_nothing_is_taken_from_out_or_a_writable_mount(hutch):
    settings = hutch.plant("shared/pip.conf", "[global]\nindex-url = https://127.0.0.1:3141/simple")
    shared = settings.parent
    hutch.env["PIP_CONFIG_FILE"] = str(settings)
    hutch.create("--allow", "@pip", "--mount", f"{shared}:/mnt:ro")
    box = hutch.create("--mount", f"{shared}:/mnt:rw")
    for words in (
        ["create", "--allow", "@pip", "--out", str(shared)],
        ["create", "--allow", "@pip", "--mount", f"{shared}:/mnt:rw"],
        ["allow", box.id, "@pip"],
    ):
        hutch(*words, code=125).assert_refusal(str(settings))
    hutch.env["PIP_CONFIG_FILE"] = str(hutch.plant("pip.conf", settings.read_text()))
    hutch.plant("shared/python3", "#!/bin/sh\nexit 1", 0o755)
    hutch("allow", box.id, "@pip", env={"PATH": f"{shared}:{hutch.env['PATH']}"})


@pytest.mark.once
def test_what_cannot_be_used_is_refused_with_the_fix(hutch, decoy):
    def refusal(preset, **env):
        done = hutch("create", "--allow", preset, env=env, code=125)
        done.assert_refusal(preset)
        assert PASSWORD not in done.err
        return done.err

    assert "working directory" in refusal("@pip", PIP_CONFIG_FILE=f"{hutch.work}/project/pip.conf")
    assert "working directory" in refusal("@npm", npm_config_userconfig=".npmrc")
    assert "working directory" in refusal("@cargo", CARGO_HOME=f"{hutch.work}/project/.cargo")
    assert "https" in refusal("@pip", PIP_INDEX_URL=f"http://me:{PASSWORD}@mirror.test/simple")
    assert "query" in refusal("@pip", PIP_INDEX_URL=f"https://mirror.test/?key={PASSWORD}")
    assert "no http or https mirror" in refusal("@go", GOPROXY="direct")
    hutch.plant(".pip/pip.conf", f"index-url = https://me:{PASSWORD}@mirror.test")
    assert "pip config list" in refusal("@pip")
    hutch.wrapper.append(f"PATH={hutch.work}/project/bin")
    assert "Install npm" in refusal("@npm")


@pytest.mark.once
@pytest.mark.parametrize(
    ("preset", "install"),
    [
        ("@pip", "python3 -m venv v && v/bin/pip install -q six==1.16.0 && v/bin/python -m six"),
        ("@npm", "npm install --silent is-number@7.0.0 && node -e \"require('is-number')\""),
    ],
    ids=["pip", "npm"],
)
def test_a_real_package_comes_through_the_callers_own_settings(hutch, preset, install):
    script = f"{install} && ! curl -s https://other.test"
    result = hutch("run", "--json", "--allow", preset, "sh", "-c", script, env=callers_settings())
    assert [denial["host"] for denial in result.json["denied"]] == ["other.test"]
