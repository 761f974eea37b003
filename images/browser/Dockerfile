# The image `browser`. hutch builds it on first use, with --allow @apt and --allow @pip.
ARG BASE=base
FROM $BASE

ARG FONTS="fonts-liberation fonts-dejavu-core fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji"
RUN <<'END'
set -e
packages="chromium python3-pip util-linux $FONTS"
if dpkg-query --show --showformat='${db:Status-Status}\n' $packages 2>&1 | grep -qvx installed; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update
    apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io $packages
    apt-get clean
    rm -rf /var/lib/apt/lists/*
fi
END

RUN python3 -m pip install --no-cache-dir --break-system-packages playwright==1.66.1

# Whatever Chromium asks of its maker by itself would be denied, and listed among a page's requests.
RUN <<'END'
set -e
mkdir -p /etc/chromium/policies/managed
cat >/etc/chromium/policies/managed/hutch.json <<'JSON'
{
  "AlternateErrorPagesEnabled": false,
  "AutofillAddressEnabled": false,
  "AutofillCreditCardEnabled": false,
  "BackgroundModeEnabled": false,
  "BrowserNetworkTimeQueriesEnabled": false,
  "BrowserSignin": 0,
  "ComponentUpdatesEnabled": false,
  "DNSInterceptionChecksEnabled": false,
  "DefaultSearchProviderEnabled": false,
  "DnsOverHttpsMode": "off",
  "DomainReliabilityAllowed": false,
  "EnableMediaRouter": false,
  "MetricsReportingEnabled": false,
  "NetworkPredictionOptions": 2,
  "NewTabPageLocation": "about:blank",
  "PasswordLeakDetectionEnabled": false,
  "PasswordManagerEnabled": false,
  "QuicAllowed": false,
  "SafeBrowsingProtectionLevel": 0,
  "SearchSuggestEnabled": false,
  "SpellcheckEnabled": false,
  "SyncDisabled": true,
  "TranslateEnabled": false
}
JSON

# This stands in for Debian's script, which gives up /dev/shm if it has less than 4 GB.
cat >/usr/local/bin/chromium <<'SCRIPT'
#!/bin/sh
# Chromium heeds only the last list of features, so the caller's are joined with ours.
off=AimEnabled,AutofillServerCommunication,MediaRouter,OptimizationHints,PreconnectToSearch
sandboxed=true
for word; do
    shift
    case $word in
    --disable-features=*) off=$off,${word#*=} && continue ;;
    --no-sandbox | --version | --product-version) sandboxed=false ;;
    esac
    set -- "$@" "$word"
done
if $sandboxed && ! unshare --user true 2>/dev/null; then
    echo "chromium: its sandbox needs \`nesting: true\`, which this box lacks." \
        "Make the box with --profile browser, or pass --no-sandbox." >&2
    exit 1
fi
# No setting stops these three services. Port 9 is one that Chromium never connects to.
nowhere=http://127.0.0.1:9/
exec /usr/lib/chromium/chromium --no-first-run --no-default-browser-check \
    --disable-background-networking --disable-component-update --password-store=basic \
    --gaia-url=$nowhere --gcm-checkin-url=$nowhere --component-updater=url-source=$nowhere \
    --disable-features="$off" "$@"
SCRIPT

# Playwright switches off the sandbox and /dev/shm unasked, for containers that have neither.
mkdir -p /opt/playwright
cat >/opt/playwright/chromium <<'SCRIPT'
#!/bin/sh
for word; do
    shift
    case $word in
    --disable-dev-shm-usage) continue ;;
    --no-sandbox) [ "$(id -u)" != 0 ] && unshare --user true 2>/dev/null && continue ;;
    esac
    set -- "$@" "$word"
done
exec /usr/local/bin/chromium "$@"
SCRIPT
chmod 755 /usr/local/bin/chromium /opt/playwright/chromium
END

# That script goes wherever Playwright would have downloaded its own builds to.
ENV PLAYWRIGHT_BROWSERS_PATH=/opt/playwright
RUN <<'END'
python3 - <<'PYTHON'
import pathlib
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    headed = pathlib.Path(playwright.chromium.executable_path)
top, build, platform = headed.parents[2], headed.parents[1].name, headed.parent.name
headless = top.joinpath(
    build.replace("chromium", "chromium_headless_shell"),
    platform.replace("chrome", "chrome-headless-shell"),
    "chrome-headless-shell",
)
for path in headed, headless:
    path.parent.mkdir(parents=True)
    path.symlink_to(top / "chromium")
PYTHON
END
