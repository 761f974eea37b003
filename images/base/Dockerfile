# The image `base`, also called `agent`. hutch builds it on first use, with --allow @apt.
ARG BASE=debian:12-slim
FROM $BASE

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
        bash ca-certificates curl git openssh-client \
        python3 python3-dev python3-pip python3-venv python-is-python3 \
        nodejs npm \
        build-essential pkg-config \
        file jq less procps ripgrep unzip xz-utils \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*

# A box is disposable, so pip may install outside a virtual environment.
ENV PIP_BREAK_SYSTEM_PACKAGES=1
CMD ["bash"]
