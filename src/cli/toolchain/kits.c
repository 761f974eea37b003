#include "cli/toolchain/kits.h"

#include "base/mem.h"

#define CONDA(directories)                                                                         \
    {                                                                                              \
        "conda", .places = (directories), .sign = "conda-meta", .programs = "bin condabin",        \
                 .hidden = "pkgs", .copied = "CONDA_PREFIX CONDA_DEFAULT_ENV"                      \
    }

const struct kit KITS[] = {
    {"nvm", "NVM_DIR", ".nvm .config/nvm", "versions/node/*", .programs = "versions/node/*/bin"},
    {"fnm", "FNM_DIR", ".local/share/fnm .fnm", "node-versions",
     .programs = "aliases/default/bin node-versions/*/installation/bin"},
    {"volta", "VOLTA_HOME", ".volta", "bin", .programs = "bin", .hidden = "hooks.json log"},
    {"nodenv", "NODENV_ROOT", ".nodenv", "versions", .programs = "shims bin",
     .copied = "NODENV_VERSION"},
    {"n", "N_PREFIX", "n .n", "n/versions", "bin lib include n", .programs = "bin"},
    {"npm", NULL, ".npm-global .npm-packages", "bin", "bin lib", .programs = "bin"},
    {"pnpm", "PNPM_HOME", ".local/share/pnpm", "*", .programs = ".", .hidden = "store"},
    {"bun", "BUN_INSTALL", ".bun", "bin", "bin install/global", "bin", .box_has_own = true},
    {"deno", "DENO_INSTALL", ".deno", "bin", "bin", "bin", .box_has_own = true},

    {"pyenv", "PYENV_ROOT", ".pyenv", "versions", .programs = "shims bin",
     .copied = "PYENV_VERSION"},
    {"uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", .sign = "*/bin"},
    {"uv", "UV_TOOL_DIR", ".local/share/uv/tools", .sign = "*/bin"},
    {"pipx", "PIPX_HOME", ".local/share/pipx .local/pipx", "venvs", .parts = "venvs shared"},
    {"poetry", "POETRY_HOME", ".local/share/pypoetry", "venv", "venv bin", .box_has_own = true},
    {"pixi", "PIXI_HOME", ".pixi", "bin", "bin envs", "bin", .box_has_own = true},
    CONDA("miniconda3 miniconda"),
    CONDA("anaconda3"),
    CONDA("miniforge3 mambaforge"),
    {"conda", NULL, ".conda", "envs/*", .parts = "envs"},
    {"micromamba", "MAMBA_ROOT_PREFIX", "micromamba .local/share/mamba", "envs", .hidden = "pkgs",
     .copied = "CONDA_PREFIX CONDA_DEFAULT_ENV"},

    {"rustup", "RUSTUP_HOME", ".rustup", "toolchains", .copied = "RUSTUP_TOOLCHAIN"},
    {"cargo", "CARGO_HOME", ".cargo", "bin", "bin", "bin", .box_has_own = true},
    {"go", "GOROOT", ".go .local/go", "pkg/tool", .programs = "bin"},
    {"go", NULL, "sdk", "go*/pkg/tool", "go*", .programs = "go*/bin"},
    {"go", "GOPATH", "go", "bin", "bin", "bin", .box_has_own = true},
    {"goenv", "GOENV_ROOT", ".goenv", "versions", .programs = "shims bin",
     .copied = "GOENV_VERSION"},

    {"sdkman", "SDKMAN_DIR", ".sdkman", "candidates", .programs = "candidates/*/current/bin",
     .hidden = "tmp"},
    {"java", "JAVA_HOME", "", "bin/java", .programs = "bin"},
    {"dotnet", "DOTNET_ROOT", ".dotnet", "dotnet", .programs = ". tools", .hidden = "corefx"},
    {"rbenv", "RBENV_ROOT", ".rbenv", "versions", .programs = "shims bin",
     .copied = "RBENV_VERSION"},
    {"ghcup", NULL, ".ghcup", "bin", .programs = "bin", .hidden = "config.yaml logs cache"},
    {"elan", "ELAN_HOME", ".elan", "toolchains", .programs = "bin"},
    {"juliaup", NULL, ".juliaup", "bin", .programs = "bin"},

    {"asdf", "ASDF_DATA_DIR", ".asdf", "installs", .programs = "shims bin", .hidden = "downloads",
     .pins = "ASDF"},
    {"mise", "MISE_DATA_DIR", ".local/share/mise", "installs", .parts = "installs shims plugins",
     .programs = "installs/*/latest/bin", .pins = "MISE"},
    {"homebrew", "HOMEBREW_PREFIX", ".linuxbrew", "Cellar", .programs = "bin sbin",
     .hidden = "var"},

    {"~/.local", "PYTHONUSERBASE", ".local", "bin", "bin lib lib64 libexec include", "bin",
     .only_programs = true},
};
const size_t KIT_COUNT = ARRAY_LEN(KITS);
