#include "cli/review/rules_table.h"

const struct rule RULES[] = {
    {.what = "git hooks",
     .patterns = ".githooks .git-hooks git-hooks githooks .hooks .husky .huskyrc* husky.config.* "
                 ".pre-commit-config.y*ml .pre-commit-hooks.y*ml prek.toml lefthook.* "
                 "lefthook-local.* .lefthook* .overcommit.yml .git_hooks .lintstagedrc* "
                 "lint-staged.config.* .simple-git-hooks* simple-git-hooks.* .cargo-husky "
                 "captainhook.json grumphp.yml hk.pkl"},
    {.what = "git settings", .patterns = ".gitattributes .gitmodules .gitconfig .lfsconfig"},
    {.what = "another version control system's settings", .patterns = ".hg .jj .sl .svn"},
    {.what = "CI configuration",
     .patterns = ".github/workflows .github/actions action.yml action.yaml .github/dependabot.y*ml "
                 ".gitlab-ci.yml *.gitlab-ci.yml .gitlab/ci .gitea/workflows .forgejo/workflows "
                 ".circleci .travis.yml .buildkite jenkinsfile jenkinsfile.* azure-pipelines*.y*ml "
                 ".azure-pipelines bitbucket-pipelines.yml .drone.yml .woodpecker* appveyor.yml "
                 ".appveyor.yml .cirrus.* .semaphore .teamcity .tekton .builds .build.yml .ci "
                 "cloudbuild.y*ml buildspec.y*ml .readthedocs.y*ml netlify.toml vercel.json "
                 "renovate.json* .renovaterc* codemagic.yaml bitrise.yml"},
    {.what = "editor settings",
     .patterns = ".vscode *.code-workspace .idea .run .fleet .zed .helix .vim .vimrc .lvimrc .exrc "
                 ".nvimrc .nvim.lua .lazy.lua .neoconf.json .dir-locals*.el *.sublime-project "
                 ".ycm_extra_conf.py .externaltoolbuilders .theia"},
    {.what = "an agent's settings or instructions",
     .patterns = ".claude .claude.json .claude-plugin claude.md claude.local.md agents.md agent.md "
                 "agents.override.md .agents gemini.md .gemini .codex .cursor .cursorrules "
                 ".windsurf .windsurfrules .clinerules .roo .roomodes .roorules .continue .aider* "
                 ".amazonq .kiro .junie .openhands .opencode opencode.json* .goosehints .rules "
                 ".mcp.json mcp.json .github/copilot* .github/instructions .github/prompts "
                 ".github/agents .github/chatmodes .github/hooks .github/skills"},
    {.what = "read by a shell or a tool that starts in this directory",
     .patterns = ".envrc .envrc.* .direnv .autoenv* .env .env.local .env.leave mise.toml "
                 "mise.*.toml .mise* .config/mise* mise/config.toml .rtx.toml .rvmrc devbox.json "
                 "devenv.nix shell.nix flake.nix .flox .bashrc .bash_profile .bash_login "
                 ".bash_logout .profile .zshrc .zshenv .zprofile .zlogin .config/fish "
                 ".config/autostart .config/systemd .ssh .gdbinit .lldbinit .pdbrc .rprofile "
                 ".irbrc .pryrc .ghci .iex.exs sitecustomize.py usercustomize.py site-packages "
                 "pyvenv.cfg .venv node_modules"},
    {.what = "a development container",
     .patterns = ".devcontainer .devcontainer.json .gitpod.* .replit vagrantfile"},
    {.what = "a package manager's settings",
     .patterns = ".npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases .yarn/sdks .pnp.*js "
                 ".pnpmfile.*js bunfig.toml pip.conf pip.ini .pypirc uv.toml poetry.toml "
                 ".pdm.toml pdm.toml .pdm-plugins .condarc .cargo/config .cargo/config.toml "
                 ".bundle/config .gemrc nuget.config .mvn gradle/wrapper init.gradle*"},
    {.what = "an install script",
     .patterns = "setup.py build.rs binding.gyp extconf.rb hatch_build.py pdm_build.py "
                 "makefile.pl build.pl"},
    {.what = "a hutch policy",
     .patterns = ".hutch .hutch.y*ml hutch.y*ml hutch[-.]policy.y*ml *.hutch.y*ml"},
    {.what = "scripts that run at install",
     .patterns = "package.json",
     .test = RULE_JSON,
     .watched = "scripts.preinstall scripts.install scripts.postinstall scripts.prepublish "
                "scripts.preprepare scripts.prepare scripts.postprepare scripts.prepack "
                "scripts.postpack scripts.prepublishOnly scripts.publish scripts.postpublish "
                "scripts.preuninstall scripts.uninstall scripts.postuninstall "
                "scripts.dependencies scripts.preversion scripts.version scripts.postversion "
                "scripts.pnpm:devPreinstall husky lint-staged simple-git-hooks gitHooks "
                "pre-commit trustedDependencies pnpm.onlyBuiltDependencies"},
    {.what = "scripts that run at install",
     .patterns = "composer.json",
     .test = RULE_JSON,
     .watched = "scripts config.allow-plugins"},
    {.what = "code that runs at install",
     .patterns = "pyproject.toml",
     .test = RULE_LINES,
     .watched = "build-backend backend-path build.hooks metadata.hooks cmdclass poetry.build"},
    {.what = "code that runs at install",
     .patterns = "cargo.toml",
     .test = RULE_LINES,
     .watched = "build= proc-macro= proc_macro="},
    {.what = "code that runs at install",
     .patterns = "rust-toolchain rust-toolchain.toml",
     .test = RULE_LINES,
     .watched = "path="},
    {0},
};
